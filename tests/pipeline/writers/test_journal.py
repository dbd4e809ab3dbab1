import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import DETECTOR, write_model
from PIL import Image
from runs import DETECT, clip, contents, noise, photo, run, three_photos  # noqa: F401

import darkpy
from darkpy.system import locked

FORMS = [["-o", "r.txt"], ["-o", "r.json"], ["-o", "r.jsonl"], ["-o", "r.csv"], ["-o", "r", "--format=coco"]]


@pytest.fixture
def passes(monkeypatch):
    """Counts the passes of the network. Ctrl-C comes at the one whose number is `passes.stop`."""

    class Passes:
        count, stop = 0, None

    def counted(*arguments, detect=darkpy.Model.detect, **options):
        Passes.count += 1
        if Passes.count == Passes.stop:
            raise KeyboardInterrupt
        return detect(*arguments, **options)

    monkeypatch.setattr(darkpy.Model, "detect", counted)
    return Passes


def refused(*arguments, status):
    before = contents(".")
    message = run(*arguments, status=status).stderr
    assert contents(".") == before
    return message


@pytest.mark.parametrize(
    "truth", ["0 .3 .6 .2 .5\n", '{"images": []}', '{"image": "a.jpg", "label": 1}\n', "image,label\n", "[1]"]
)
def test_a_users_file_is_replaced_only_by_force(truth):
    Path("truth").write_text(truth)
    assert "--force" in refused("in", "-o", "truth", status=2)
    assert "--force" in refused("in/1.png", "-o", "truth", status=2)
    refused("in", "-o", "truth", "--resume", status=1)
    run("in", "-o", "truth", "--force")
    assert Path("truth").read_text("utf-8") == run("in").stdout


@pytest.mark.parametrize("form", FORMS)
def test_darkpys_results_are_replaced_and_one_photo_leaves_no_journal(form):
    for source in "in", "in", "in/1.png", "in/1.png":
        run(source, *form)
        assert Path(f".{form[1]}.darkpy-journal").exists() == (source == "in")
    run("in")
    assert not list(Path().rglob(".*"))


@pytest.mark.parametrize("edit", [(b"0.", b"1."), (b"c.png", b"c"), (b"]}]}\n", b"]}]}\nmy note\n")])
def test_edited_results_are_the_users(edit):
    run("in", "-o", "r.jsonl")
    Path("r.jsonl").write_bytes(Path("r.jsonl").read_bytes().replace(*edit))
    assert "edited" in refused("in", "-o", "r.jsonl", status=2)
    assert "edited" in refused("in", "-o", "r.jsonl", "--resume", status=1)


@pytest.mark.parametrize("outputs", [["-o", "r.jsonl"], ["--save=out"]])
def test_results_without_a_journal_are_left_whole(outputs):
    run("in", *outputs)
    next(Path().rglob("*journal")).unlink()
    assert "without --resume" in refused("in", *outputs, "--resume", status=1)
    run("in", *outputs)


@pytest.mark.parametrize(("text", "said"), [('{"darkpy journal":2}\n', "later version"), ("x\n", "damaged")])
def test_a_journal_that_cannot_be_read_is_named(text, said):
    run("in", "-o", "r")
    Path(".r.darkpy-journal").write_text(text)
    assert said in refused("in", "-o", "r", "--resume", status=1)


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--threshold=0.5", "--threshold 0.05 (now 0.5)"),
        ("--size=64", "--size 32x32 (now 64x64)"),
        ("--classes=1", "--classes"),
        ("--format=csv", "--format"),
        ("--every=2", "--every"),
        ("--crops=out", "--crops unset (now out)"),
        ("--weights=other.weights", "another model"),
        ("--names=other.names", "another model"),
    ],
)
def test_another_model_or_option_is_named(option, said):
    write_model(".", DETECTOR, "other", ["a", "b"])
    Path("other.weights").write_bytes(Path("m.weights").read_bytes()[:-4] + bytes(4))
    run("in", "-o", "r")
    assert said in refused("in", "-o", "r", "--resume", option, status=1)
    Path("r").unlink()
    run("in", "-o", "r", "--resume", option)


def test_other_anchors_are_another_model():
    run("in", "-o", "r")
    Path("m.cfg").write_text(DETECTOR.replace("6,8", "7,8"))
    assert "another model" in refused("in", "-o", "r", "--resume", status=1)


def test_another_precision_is_named():
    pytest.importorskip("llvmlite")
    run("in", "-o", "r")
    said = run("in", "-o", "r", "--resume", "--path=fused", "--precision=int8", status=1).stderr
    assert "--precision float32 (now int8);" in said


def test_other_sources_are_refused():
    run("in", "-o", "r")
    assert "1.png is not among" in refused("in/c.png", "in/a, b.jpg", "-o", "r", "--resume", status=1)
    assert "needs" in refused("in", "--resume", status=2)


@pytest.mark.parametrize("form", FORMS)
def test_a_changed_source_is_done_again_and_no_other(form, passes):
    run("in", *form, "--labels=out", "--crops=out")
    photo("in/1.png", 9, height=20)
    assert "1.png has changed" in run("in", *form, "--labels=out", "--crops=out", "--resume").stderr
    assert passes.count == 4
    resumed = Path(form[1]).read_bytes()
    run(
        *(os.path.join("in", name) for name in ("a, b.jpg", "c.png", "1.png")),
        *form,
        "--labels=new",
        "--crops=new",
    )
    assert (resumed, contents("out")) == (Path(form[1]).read_bytes(), contents("new"))


def test_a_missing_drawing_is_made_again_and_a_corrected_label_stays(passes):
    run("in", "--save=out", "--labels=out")
    Path("out/1.png").unlink(), Path("out/c.txt").write_text("")
    run("in", "--save=out", "--labels=out", "--resume")
    assert passes.count == 4 and Path("out/1.png").exists() and not Path("out/c.txt").read_text()


def test_a_video_that_broke_off_is_never_taken_for_done():
    clip("whole.mp4")
    Path("in/b.mp4").write_bytes(Path("whole.mp4").read_bytes()[:-600])
    for _ in range(2):
        run("in", "-o", "r.json", "--resume", status=1)
    shutil.copy("whole.mp4", "in/b.mp4")
    run("in", "-o", "r.json", "--resume")
    assert [record.get("frame") for record in json.loads(Path("r.json").read_bytes())][3:] == [*range(10)]


@pytest.mark.parametrize("form", FORMS)
def test_records_that_a_power_cut_lost_are_made_again(form):
    run("in", *form)
    whole = contents(".")
    for length in 0, *range(141, len(whole[form[1]]), len(whole[form[1]]) // 4):
        Path(form[1]).write_bytes(whole[form[1]][:length].rstrip(b"\n"))
        run("in", *form, "--resume")
        assert contents(".") == whole


@pytest.mark.parametrize(
    ("outputs", "again"),
    [(["-o", "out/r.json", "--crops=out"], 0), (["--export=out"], 0), (["--save=out", "--labels=out"], 4)],
)
def test_after_ctrl_c_in_a_video_only_the_rest_is_done(passes, outputs, again):
    clip("in/b.mp4")
    passes.stop = 7
    run("in", *outputs, "--threads=1", status=130)
    if "-o" in outputs:
        assert len(json.loads(Path("out/r.json").read_bytes())) == 6
    for _ in range(2):
        run("in", *outputs, "--resume")
    assert passes.count == 13 + 1 + again
    Path("out").rename("resumed")
    run("in", *outputs)
    assert contents("resumed") == contents("out")


@pytest.mark.parametrize("length", [0, 36])
def test_the_stub_of_a_drawn_video_is_replaced_and_is_no_source(passes, length):
    clip("in/b.mp4")
    passes.stop = 5
    run("in", "--save=in/out", "--threads=1", status=130)
    os.truncate("in/out/b.mp4", length)
    run("in", "--save=in/out", "--resume")
    assert list(Path("in/out").glob("*.mp4")) == [Path("in/out/b.mp4")]
    assert len(list(darkpy.frames("in/out/b.mp4"))) == 10


def test_a_tiffs_pages_are_numbered_in_every_output():
    pages = [Image.fromarray(noise(seed)) for seed in range(2)]
    pages[0].save("scan.tif", save_all=True, append_images=pages[1:])
    run("scan.tif", "-o", "r.json", "--save=out", "--labels=out")
    records = json.loads(Path("r.json").read_bytes())
    assert [(record["frame"], "time" in record) for record in records] == [(0, False), (1, False)]
    assert {"scan.tif.frames/000001.tif", "scan/000001.txt"} <= contents("out").keys()
    assert "\nscan.tif,1,,80,48," in run("scan.tif", "--format=csv").stdout


@pytest.mark.parametrize(
    "second", [["in", "-o", "r"], ["in/1.png", "-o", "r", "--force"], ["in", "--save=out"]]
)
def test_a_second_run_is_refused(second):
    Path("out").mkdir()
    with locked(Path(".r.darkpy-lock")), locked(Path("out/.darkpy-lock")):
        assert "another run" in run(*second, status=1).stderr
    assert not Path("r").exists() and not os.listdir("out")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM that a process can catch")
def test_sigterm_ends_a_run_as_ctrl_c_does():
    command = [sys.executable, "-m", "darkpy", *DETECT, "-", "--format=coco"]
    with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"in/1.png\n")
        start = process.stdout.readline()
        process.terminate()
        assert json.loads(start + process.stdout.read()) and process.wait() == 143


@pytest.mark.parametrize("seed", range(2))
def test_runs_that_are_killed_at_random_moments_add_up_to_an_unbroken_one(seed):
    for number in range(25):
        photo(f"in/p{number}.jpg", number)
    clip("in/b.mp4", 30)
    outputs = [["--save=out/drawn", "--labels=out/labels"], ["--crops=out/crops", "--export=out/set"]][
        seed % 2
    ]
    command = "in", "-o", "out/r.json", "--threads=2", "--resume", *outputs
    Path("out").mkdir()
    run(*command)
    Path("out").rename("whole")
    Path("out").mkdir()

    chance, results, size = random.Random(seed), Path("out/r.json"), Path("whole/r.json").stat().st_size
    for reached in 0, *sorted(chance.sample(range(size), 4)):
        with subprocess.Popen([sys.executable, "-m", "darkpy", *DETECT, *command]) as process:
            while process.poll() is None and not (results.exists() and results.stat().st_size >= reached):
                time.sleep(0.001)
            time.sleep(chance.random() / 200)
            chance.choice([process.kill, process.terminate])()
        assert process.returncode not in (1, 2) or sys.platform == "win32"  # where a kill gives 1
    run(*command)
    assert contents("out") == contents("whole")
