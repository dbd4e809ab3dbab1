import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DETECTOR, write_model
from PIL import Image

import darkpy
from darkpy.cli import cli
from darkpy.cli.table import table
from darkpy.pipeline.writers.records import Coco
from darkpy.system import bundled

DETECT = ["detect", "-m", "m.cfg", "--path", "im2row", "--threshold", "0.05"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's file names and devices")


def photo(name, form=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 80, 3), np.uint8)).save(name, form)
    return name


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path, DETECTOR, names=["猫", "café"])
    photo("x.jpg")


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, [*DETECT, *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def spawn(*arguments, stdout=subprocess.PIPE, **options):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "darkpy", *DETECT, *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=env, **options)


def is_journal(file):
    return file.name.endswith(".darkpy-journal")


def files(folder):
    return {
        file.relative_to(folder).as_posix()
        for file in Path(folder).rglob("*")
        if file.is_file() and not is_journal(file)
    }


def test_one_image_gives_a_table_and_a_drawing():
    result = run("x.jpg")
    assert result.stdout.splitlines()[1].split() == ["label", "confidence", "x1", "y1", "x2", "y2"]
    assert "猫" in result.stdout and "Saved" in result.stderr
    with Image.open("predictions/x.jpg") as drawing:
        assert drawing.size == (80, 48)


@pytest.mark.parametrize(
    ("options", "loading", "detecting"),
    [
        ([], {}, {}),
        (["--size", "64X32", "--threads", "1"], {"size": (64, 32)}, {}),
        (["--letterbox", "--nms", "0.1"], {}, {"letterbox": True, "nms": 0.1}),
        (["--agnostic-nms"], {}, {"agnostic_nms": True}),
        (["--classes", "café"], {}, {"classes": [1]}),
        (["--classes", "0, café"], {}, {}),
    ],
)
def test_json_equals_the_library(options, loading, detecting):
    record = json.loads(run("x.jpg", "--format", "json", *options).stdout)
    found = darkpy.load("m.cfg", path="im2row", **loading).detect("x.jpg", 0.05, **detecting)
    assert len(found) and (record["image"], record["width"], record["height"]) == ("x.jpg", 80, 48)
    for key, expected in ("class_id", found.class_id), ("confidence", found.confidence), ("xyxy", found.xyxy):
        np.testing.assert_allclose([one[key] for one in record["detections"]], expected, atol=1e-3)
    assert [one["label"] for one in record["detections"]] == found.labels
    assert not Path("predictions").exists()


def test_an_image_with_no_objects_has_a_record():
    assert json.loads(run("x.jpg", "--threshold=1", "--format=json").stdout)["detections"] == []
    assert run("x.jpg", "--threshold=1").stdout == "x.jpg (80x48): no objects\n"


def test_a_bad_file_is_reported_and_drawings_do_not_collide():
    Path("bad.jpg").write_text("text")
    good = [photo(name) for name in ("a/x.jpg", "b/x.jpg", "a/x.png", "a/x.gif", "a/x.gif.png")]
    result = run("bad.jpg", "gone.jpg", *good, "--save", "out", "-o", "r.json", status=1)
    assert [line.split(": ")[1] for line in result.stderr.splitlines()] == ["gone.jpg", "bad.jpg"]
    assert [record["image"] for record in json.loads(Path("r.json").read_bytes())] == good
    assert files("out") == {"a/x.jpg", "b/x.jpg", "a/x.png", "a/x.gif.png", "a/x.gif.boxes.png"}


def test_no_input_is_replaced():
    Path("x.txt").write_text("0 0.5 0.5 0.2 0.2")
    inputs = list(map(Path, (photo("predictions/x.jpg"), "x.jpg", "x.txt", "m.cfg", "m.weights", "m.names")))
    before = [file.read_bytes() for file in inputs]
    run("predictions/x.jpg")
    run("x.jpg", "--save", ".")
    for name in "./x.jpg", "x.txt", "m.cfg", "m.weights", "m.names":
        assert "would replace" in run("x.jpg", "-o", name, status=2).stderr
    assert [file.read_bytes() for file in inputs] == before
    assert {"x.boxes.jpg", "predictions/x.boxes.jpg"} <= files(".")


def test_a_missing_image_is_reported_before_the_model_is_loaded():
    result = run("gone.jpg", "--weights", "gone.weights", status=1)
    assert result.stderr == "Error: gone.jpg: No such file or directory\n"


@pytest.mark.parametrize("output", [[], ["-o", "r.csv"]])
def test_an_empty_list_is_reported(output):
    assert run("-", *output, status=1).stderr == "Error: stdin: no images or videos found\n"


def test_an_empty_image_is_not_taken_for_an_earlier_drawing():
    Path("empty.jpg").touch()
    assert "empty.jpg: the file is empty" in run(".", "--save=.", status=1).stderr


def test_outputs_may_start_with_a_tilde_and_must_be_of_the_right_kind(tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    run("x.jpg", "--save=~/out", "--output=~/out/r.csv")
    assert files("home") == {"out/x.jpg", "out/r.csv"}
    assert "is a folder" in run("x.jpg", "-o", "home", status=2).stderr
    assert "is a file" in run("x.jpg", "--labels=x.jpg", status=2).stderr


@pytest.mark.parametrize(
    "arguments", [["m.cfg"], ["x.jpg", "--weights", "gone.weights"], ["x.jpg", "--classes", "cafe"]]
)
def test_a_failure_is_one_line_and_writes_nothing(arguments):
    Path("r.txt").write_text("earlier")
    before = files(".")
    assert run(*arguments, "-o", "r.txt", "--force", status=1).stderr.count("\n") == 1
    assert files(".") == before and Path("r.txt").read_text() == "earlier"


def test_ctrl_c_ends_quietly_and_writes_nothing(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(darkpy.Model, "detect", interrupt)
    before = files(".")
    assert run("x.jpg", "-o", "r.txt", status=130).output == ""
    assert files(".") == before


@pytest.mark.parametrize("option", ["--size=0", "--size=3x", "--nms=2", "--threads=0", "--path=gpu"])
def test_misuse(option):
    assert option.split("=")[0] in run("x.jpg", option, status=2).stderr


def test_a_warning_is_one_line():
    Path("m.cfg").write_text(DETECTOR.replace("[maxpool]", "[maxpool]\nstrides=2"))
    (line,) = run("x.jpg", "--format=json").stderr.splitlines()
    assert line.startswith("Warning: ") and "strides" in line


@linux_only
def test_odd_names_survive_the_c_locale():
    names = [photo(name) for name in ('é "a\\b".jpg', os.fsdecode(b"\xff.jpg"))]
    done = spawn(*names, "--format=json", "--save=out")
    assert [json.loads(line)["image"] for line in done.stdout.decode().splitlines()] == names
    assert "猫" in done.stdout.decode() and files("out") == set(names)
    assert spawn(names[1]).stdout.startswith(b"\xff.jpg")


@linux_only
def test_a_closed_pipe_and_a_full_disk_end_cleanly():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert spawn("x.jpg", stdout=pipe).stderr == b""
    with Path("/dev/full").open("w") as full:
        done = spawn("x.jpg", stdout=full)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1) and b"No space" in done.stderr


def test_a_table_aligns_wide_letters_and_numbers():
    lines = table(["name", "n"], [["猫", 5], ["horse", "10.5"]]).splitlines()
    assert lines == ["name      n", "猫        5", "horse  10.5"]


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def contents(folder):
    return {name: Path(folder, name).read_bytes() for name in files(folder)}


def test_a_list_on_stdin_equals_the_folder_on_any_number_of_threads():
    names = [photo(str(Path("in", f"{i}.png"))) for i in range(9)]
    listing = "\ufeff" + "\r\n".join(names) + "\r\n\r\n"
    listed = CliRunner().invoke(cli, [*DETECT, "-", "--format=json", "--threads=3"], input=listing.encode())
    assert listed.stdout == run("in", "--format=json", "--threads=1").stdout
    assert [record["image"] for record in records(listed.stdout)] == names


def test_csv_keeps_text_as_text_and_has_a_row_for_an_empty_image():
    Path("m.names").write_text('=1+1\na,"b"\n')
    run(photo("@x, y.jpg"), "-o", "r.csv")
    rows = list(csv.DictReader(Path("r.csv").read_text().splitlines()))
    assert {row["label"] for row in rows} == {"'=1+1", 'a,"b"'} and rows[0]["image"] == "'@x, y.jpg"
    header, empty = csv.reader(run("x.jpg", "--threshold=1", "--format=csv").stdout.splitlines())
    assert len(header) == len(empty) and empty[:6] == ["x.jpg", "", "", "80", "48", ""]


def test_csv_quotes_what_a_spreadsheet_may_split_at():
    output = run(photo("a;=1.jpg"), "--threshold=1", "--format=csv").stdout
    assert output.splitlines()[1] == '"a;=1.jpg",,,80,48,,,,,,,'


def test_coco_results_have_distinct_image_ids_and_sizes_for_corners():
    names = [photo(name) for name in ("a/007.jpg", "b/007.jpg", "a/COCO_val2014_0042.jpg")]
    entries = json.loads(run(*names, "--format=coco").stdout)
    assert list(dict.fromkeys(entry["image_id"] for entry in entries)) == [7, "b/007.jpg", 42]
    x1, y1, x2, y2 = darkpy.load("m.cfg", path="im2row").detect(names[0], 0.05).xyxy[0]
    np.testing.assert_allclose(entries[0]["bbox"], [x1, y1, x2 - x1, y2 - y1], atol=1e-3)
    assert json.loads(run("x.jpg", "--format=coco", "--threshold=1").stdout) == []


def test_coco_classes_get_cocos_category_numbers():
    names = bundled("cfg/coco.names").read_text().splitlines()
    found = darkpy.Detections(np.array([0, 16, 79]), np.ones(3), [""] * 3, np.ones((3, 4)), (9, 9))
    entries = json.loads(f"[{Coco(names).record(darkpy.Frame('1.jpg', None), found)}]")
    assert [entry["category_id"] for entry in entries] == [1, 18, 90]


def test_labels_and_crops_match_the_boxes():
    Path("m.names").write_text("../up\n猫\n", "utf-8")
    run(photo("in/a/x.png"), photo("in/a/x.jpg"), photo("in/y.jpg"), "--labels=labels", "--crops=crops")
    found = darkpy.load("m.cfg", path="im2row").detect("in/a/x.png", 0.05)
    assert files("labels") == {"a/x.txt", "a/x.jpg.txt", "y.txt"}
    rows = np.loadtxt("labels/a/x.txt")
    corners = np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2]) * [80, 48, 80, 48]
    np.testing.assert_allclose(corners, found.xyxy, atol=1e-3)
    assert rows[:, 0].tolist() == found.class_id.tolist()
    assert len(list(Path("crops/a").glob("x.[0-9]*"))) == len(found)
    with Image.open(next(Path("crops/a").glob("x.0-*.jpg"))) as crop:
        assert crop.size == tuple(np.ceil(found.xyxy[0, 2:]) - np.floor(found.xyxy[0, :2]))


def test_crops_take_a_margin_as_the_library_does():
    run("x.jpg", "--crops=crops", "--margin=0.5")
    found = darkpy.load("m.cfg", path="im2row").detect("x.jpg", 0.05)
    with Image.open(next(Path("crops").glob("x.0-*.jpg"))) as crop:
        assert crop.size == found.crops("x.jpg", 0.5)[0].size != found.crops("x.jpg")[0].size
    assert "needs --crops" in run("x.jpg", "--margin=1", status=2).stderr


def test_a_users_labels_and_pictures_are_never_replaced():
    photo("in/x.jpg"), photo("in/y.jpg"), photo("mine/x.jpg")
    Path("in/x.txt").write_text("0 .5 .5 .1 .1\n")
    before = contents(".")
    for _ in range(2):
        assert run("in", "--labels=in", "--save=mine", status=1).stderr.count("x.txt") == 1
    assert before.items() <= contents(".").items()
    assert files(".") - before.keys() == {"in/y.txt", "mine/x.boxes.jpg", "mine/y.jpg"}


@pytest.mark.parametrize("out", ["in", "in/out"])
def test_a_folder_does_not_feed_on_its_own_outputs(out):
    for suffix in "jpg", "png", "webp", "tif", "bmp":
        photo(f"in/x.{suffix}")
    command = "in", "--save", out, "--crops", out, "--format=json", "--threshold=0.25"
    first, saved = run(*command).stdout, contents("in")
    assert len(saved) >= 10 and (run(*command).stdout, contents("in")) == (first, saved)


@linux_only
def test_a_file_that_cannot_grow_keeps_its_whole_records():
    import resource

    for i in range(9):
        photo(f"in/{i}.png")
    command = "in", "--format=coco", "-o", "r"
    run(*command)
    whole = Path("r").read_bytes()
    done = spawn(
        *command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, [len(whole) // 2] * 2)
    )
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1) and json.loads(Path("r").read_bytes())
    run(*command, "--resume")
    assert Path("r").read_bytes() == whole


def test_a_list_is_answered_as_it_comes_and_a_closed_pipe_ends_it():
    command = [sys.executable, "-m", "darkpy", *DETECT, "-", "--format=json", "--threads=2"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        process.stdin.write(b"x.jpg\n")
        assert json.loads(process.stdout.readline())["image"] == "x.jpg"
        process.stdout.close()
        process.stdin.write(b"x.jpg\n")
        assert (process.stderr.read(), process.wait()) == (b"", 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_it_runs_with_its_standard_streams_closed():
    command = '"$0" -m darkpy detect x.jpg -m m.cfg --path im2row <&- >&- 2>&-'
    assert subprocess.run(["sh", "-c", command, sys.executable]).returncode == 0
    assert Path("predictions/x.jpg").exists()
