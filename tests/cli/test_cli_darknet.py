import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DETECTOR, net, write_model
from PIL import Image

import darkpy
from darkpy.cli import cli

TEST = "detector test m.data m.cfg m.weights --path im2row"
MAP = "detector map m.data m.cfg m.weights --path im2row"
PREDICT = "classifier predict c.data c.cfg c.weights --path im2row"
PROMPT = "Enter Image Path: "
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals, names and devices")

# One cell and no weights but biases, so every picture gives these boxes: x, y, objectness and three classes.
SLOTS = [(0.75, 0.5, 1, 0.875, 0, 0), (0.125, 0.25, 1, 0.3, 0.4, 0.625)]
FIXED = net(
    (3, 32, 32),
    "[maxpool] size=32 stride=32 [convolutional] filters=16 size=1 activation=linear "
    "[yolo] mask=0,1 anchors=8,16,16,8 classes=3 num=2 new_coords=1",
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.cfg").write_text(FIXED)
    biases = [value for x, y, *scores in SLOTS for value in (x, y, 0.5, 0.5, *scores)]
    header = np.array([0, 2, 5, 0, 0], "<i4").tobytes()
    Path("m.weights").write_bytes(header + np.array(biases + [0] * 48, "<f4").tobytes())
    Path("obj.names").write_text("dog\ncat\nhot dog\n")
    Path("m.data").write_text("classes= 3\nvalid = valid.txt\nnames = obj.names\n")
    photo("x.jpg")


def photo(name, seed=0):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (40, 100, 3), np.uint8)).save(name, "JPEG")
    return Path(name).read_bytes()


def run(line, *more, stdin=None, status=0):
    result = CliRunner().invoke(cli, [*line.split(" "), *more], stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def answer(*arguments, **options):
    return re.sub(r"in \d+\.\d{6} milli", "in T milli", run(*arguments, **options).stdout)


def start(line, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONUNBUFFERED": ""}
    command = [sys.executable, "-m", "darkpy", *line.split()]
    return subprocess.Popen(command, bufsize=0, env=env, **pipes | options)


def ask(process, line):
    """Send a line, and read as far as the next prompt."""
    process.stdin.write(line)
    heard = b""
    while not heard.endswith(PROMPT.encode()):
        byte = process.stdout.read(1)
        assert byte, process.stderr.read()
        heard += byte
    return heard


def frames(file="r.json"):
    return [(frame["frame_id"], frame["filename"]) for frame in json.loads(Path(file).read_bytes())]


def test_boxes_go_left_to_right_unclipped_with_the_best_class_first():
    assert answer(f"{TEST} x.jpg -ext_output") == (
        "x.jpg: Predicted in T milli-seconds.\n"
        "hot dog: 62%\t(left_x:  -13   top_y:    5   width:   50   height:   10)\n"
        "dog: 30%\t(left_x:  -13   top_y:    5   width:   50   height:   10)\n"
        "cat: 40%\t(left_x:  -13   top_y:    5   width:   50   height:   10)\n"
        "dog: 88%\t(left_x:   63   top_y:   10   width:   25   height:   20)\n"
    )
    with Image.open("predictions.jpg") as drawing:
        assert drawing.size == (100, 40)


def test_flags_go_anywhere_and_idle_ones_change_nothing():
    plain = answer(f"{TEST} x.jpg -thresh .5")
    assert plain.splitlines()[1:] == ["hot dog: 62%", "dog: 88%"]
    assert answer(f"-i 0 -nogpu {TEST} -dont_show -gpus 0,1 -thresh 0.5 -i -1 x.jpg -hier .5") == plain
    assert answer(f"{TEST} -thresh .5 x.jpg\r") == answer(f"{TEST} x.jpg -thresh .5 \r") == plain


@pytest.mark.parametrize(
    "line",
    [
        "detector -dont_show test m.data m.cfg m.weights x.jpg -thresh .5 -ext_output",
        "-thresh .5 detector --ext-output test m.data m.cfg m.weights x.jpg --dont-show",
        "detector test -extoutput --threshold=.5 -noshow --verbose x.jpg m.weights m.cfg m.data",
        "detector dontshow test m.data m.cfg m.weights x.jpg extoutput --thresh 0.5",
        "detector test obj.txt net.txt model x.jpg -thresh .5 -ext-output",
        "detect -thresh .5 -ext_output m.cfg m.weights x.jpg",
        "-i 0 detect --ext_output net.txt -thresh .5 model x.jpg",
    ],
)
def test_any_place_spelling_and_file_name_gives_the_same(line):
    Path("cfg").mkdir()
    for old, new in (
        ("m.data", "obj.txt"),
        ("m.data", "cfg/coco.data"),
        ("m.cfg", "net.txt"),
        ("m.weights", "model"),
    ):
        Path(new).write_bytes(Path(old).read_bytes())
    assert answer(line, "--path", "im2row") == answer(f"{TEST} x.jpg -thresh .5 -ext_output")


def test_letter_box_gives_the_models_own_boxes():
    write_model(".", DETECTOR, names=["a", "b"])
    Path("m.data").write_text("names=m.names")
    run(f"{TEST} x.jpg -letter_box -thresh 0.05 -out r.json")
    objects = json.loads(Path("r.json").read_text())[0]["objects"]
    found = darkpy.load("m.cfg", path="im2row").detect("x.jpg", 0.05, letterbox=True, clip=False)
    assert len(found) > 1
    assert [each["confidence"] for each in objects] == pytest.approx(found.confidence, abs=1e-6)
    heights = [40 * each["relative_coordinates"]["height"] for each in objects]
    assert heights == pytest.approx(found.xyxy[:, 3] - found.xyxy[:, 1], abs=1e-4)


def test_detect_takes_names_from_cfg_coco_data_if_it_is_there():
    line = "detect m.cfg m.weights x.jpg -thresh 0.7 --path im2row"
    assert answer(line).splitlines()[1:] == ["0: 88%"]
    Path("cfg").mkdir()
    Path("cfg/coco.data").write_text("names = obj.names")
    assert answer(line).splitlines()[1:] == ["dog: 88%"]
    assert run("detect x.jpg -m m.cfg --path im2row").stdout.startswith("x.jpg (100x40)")


def test_the_json_has_darknets_layout():
    run(f"{TEST} -thresh 0.5 -out r.json", stdin="x.jpg\nx.jpg\n")
    frame = (
        '{\n "frame_id":%d, \n "filename":"x.jpg", \n "objects": [ \n'
        '  {"class_id":0, "name":"dog", "relative_coordinates":{"center_x":0.750000, "center_y":0.500000,'
        ' "width":0.250000, "height":0.500000}, "confidence":0.875000}, \n'
        '  {"class_id":2, "name":"hot dog", "relative_coordinates":{"center_x":0.125000, "center_y":0.250000,'
        ' "width":0.500000, "height":0.250000}, "confidence":0.625000}\n ] \n}'
    )
    assert Path("r.json").read_bytes().decode() == f"[\n{frame % 1}, \n{frame % 2}\n]"
    run(f"{TEST} x.jpg -thresh 0.9 -out r.json")
    assert json.loads(Path("r.json").read_text()) == [{"frame_id": 1, "filename": "x.jpg", "objects": []}]


def test_a_list_from_windows_with_bad_images_in_it():
    photo("my dog.jpg")
    lines = "\ufeffx.jpg\r\nnone.jpg\r\n\r\nm.cfg\r\na\0b\r\nmy dog.jpg \r\n"
    result = run(f"{TEST} -out r.json", stdin=lines, status=1)
    assert frames() == [(1, "x.jpg"), (5, "my dog.jpg")]
    assert [line.split(": ")[1] for line in result.stderr.splitlines()] == ["none.jpg", "m.cfg", "a\0b"]
    run(f"{TEST} none.jpg -out r.json", status=1)
    assert frames() == []  # and not the answer for another image


@linux_only
@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_program_gets_each_answer_before_it_asks_again(ending, status):
    name = 'a\\"猫'.encode() + b"\xff.jpg"
    photo(os.fsdecode(name))
    with start(
        f"{TEST} -out r.json", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as child:
        assert ask(child, b"") == PROMPT.encode()
        assert b"dog: 88%" in ask(child, b"x.jpg\n")
        assert frames() == [(1, "x.jpg")] and Path("predictions.jpg").exists()
        assert ask(child, b"none.jpg\n") == PROMPT.encode()
        assert ask(child, name + b"\n").startswith(name + b": Predicted in ")
        child.send_signal(ending)
        assert child.wait() == status
        assert child.stderr.read() == b"Error: none.jpg: No such file or directory\n"
    assert frames() == [(1, "x.jpg"), (3, 'a\\"猫\udcff.jpg')]


@linux_only
def test_a_closed_pipe_ends_the_run_quietly():
    with start(f"{TEST} -out r.json") as child:
        ask(child, b"")
        child.stdout.close()
        child.stdin.write(b"x.jpg\nx.jpg\n")
        assert (child.wait(), child.stderr.read()) == (1, b"")
    assert frames() == [(1, "x.jpg")]


@linux_only
def test_the_json_can_go_down_a_pipe():
    with start(f"{TEST} -out /dev/stderr") as child:
        assert len(json.loads(child.communicate(b"x.jpg\nx.jpg\n")[1])) == 2


@pytest.mark.parametrize("name", ["m.cfg", "m.weights", "m.data", "obj.names", "x.jpg", "truth.json"])
def test_out_replaces_only_results(name):
    Path("truth.json").write_text('[{"image_id": 1}]')
    before = Path(name).read_bytes()
    assert f"-out {name} would replace" in run(f"{TEST} x.jpg -out {name}", status=1).stderr
    assert Path(name).read_bytes() == before


def test_out_replaces_earlier_results_of_any_name():
    for _ in range(2):
        run(f"{TEST} x.jpg -out result.txt")
    assert frames("result.txt") == [(1, "x.jpg")]
    Path("notes.txt").write_text("mine")
    run(f"{TEST} x.jpg -out notes.txt --force")
    assert frames("notes.txt") == [(1, "x.jpg")]


@pytest.mark.parametrize("images", ["./predictions.jpg", "x.jpg predictions.jpg x.jpg"])
def test_the_drawing_replaces_no_input_even_one_named_later(images):
    before = photo("predictions.jpg", seed=1)
    run(TEST, stdin=images.replace(" ", "\n"))
    assert Path("predictions.jpg").read_bytes() == before
    assert Path("predictions.boxes.jpg").exists()


def test_an_earlier_drawing_is_replaced_and_any_other_picture_is_kept():
    before = photo("predictions.jpg", seed=1)
    assert "kept as predictions.kept1.jpg" in run(f"{TEST} x.jpg").stderr
    first = Path("predictions.jpg").read_bytes()
    assert not run(f"{TEST} x.jpg -thresh 0.9").stderr
    assert before != first != Path("predictions.jpg").read_bytes()
    assert [file.read_bytes() for file in Path().glob("*kept*")] == [before]


def test_labels_have_each_boxs_best_class_and_replace_nothing():
    photo("voc/JPEGImages/y.webp")
    Path("x.txt").write_text("mine")
    result = run(f"{TEST} -save_labels", stdin="x.jpg\nvoc/JPEGImages/y.webp")
    assert (
        Path("voc/labels/y.txt").read_text()
        == "2 0.1250 0.2500 0.5000 0.2500\n0 0.7500 0.5000 0.2500 0.5000\n"
    )
    assert Path("x.txt").read_text() == "mine"
    assert re.fullmatch(r"Warning: .*x\.txt exists .*\n", result.stderr)


def test_dont_show_names_are_hidden():
    Path("obj.names").write_text("dont_show dog\ncat\ndont_show\n")
    assert answer(f"{TEST} x.jpg -out r.json").splitlines()[1:] == ["cat: 40%"]
    assert "dont_show" not in Path("r.json").read_text()


def test_map_has_darknets_layout():
    # The first dog is found with an IoU of 0.8 and the second is missed; there is no cat.
    Path("x.txt").write_text("0 .75 .5 .25 .4\n0 .5 .9 .1 .1\n2 .125 .25 .5 .25\n")
    Path("valid.txt").write_text("x.jpg\n")
    assert run(f"{MAP} -dont_show").stdout == (
        "\n detections_count = 4, unique_truth_count = 3  \n"
        "class_id = 0, name = dog, ap = 50.00%   \t (TP = 1, FP = 1) \n"
        "class_id = 1, name = cat, ap = 0.00%   \t (TP = 0, FP = 1) \n"
        "class_id = 2, name = hot dog, ap = 100.00%   \t (TP = 1, FP = 0) \n"
        "\n for conf_thresh = 0.25, precision = 0.50, recall = 0.67, F1-score = 0.57 \n"
        " for conf_thresh = 0.25, TP = 2, FP = 2, FN = 1, average IoU = 45.00 % \n"
        "\n IoU threshold = 50 %, used Area-Under-Curve for each unique Recall \n"
        " mean average precision (mAP@0.50) = 0.500000, or 50.00 % \n"
    )
    Path("obj.txt").write_text(Path("m.data").read_text())
    assert run(MAP.replace("m.data", "obj.txt"), "--iou-thresh", ".5").stdout == run(MAP).stdout
    sampled = run(f"{MAP} -points 11 -thresh 0.5").stdout
    assert "ap = 54.55%" in sampled and "used 11 Recall-points" in sampled and "TP = 2, FP = 0" in sampled
    assert "(mAP@0.90) = 0.333333" in run(f"{MAP} -iou_thresh 0.9").stdout


def test_classifier_predict():
    write_model(".", net((3, 8, 8), "[convolutional] filters=3 [avgpool] [softmax]"), "c")
    Path("c.data").write_text("labels = obj.names\ntop = 2\n")
    best = darkpy.load("c.cfg", names="obj.names", path="im2row").classify("x.jpg")
    lines = [f"{label}: {score:.6f}\n" for label, score in zip(best.labels, best.confidence, strict=True)]
    head = "x.jpg: Predicted in T milli-seconds.\n"
    assert answer(f"{PREDICT} x.jpg") == head + "".join(lines[:2])
    assert answer(f"{PREDICT} -t 1", stdin="no\nx.jpg", status=1) == PROMPT * 2 + head + lines[0] + PROMPT
    assert "classifier predict" in run("detect c.cfg c.weights x.jpg", status=1).stderr
    Path("c.data").write_text("labels = obj.names\ntop = five\n")
    assert "top must be a whole number from 1 up, not 'five'" in run(f"{PREDICT} x.jpg", status=1).stderr


def test_partial_writes_the_first_layers():
    write_model(".", DETECTOR)
    run("partial m.cfg m.weights m.conv.2 2")
    assert Path("m.conv.2").read_bytes()[20:] == Path("m.weights").read_bytes()[20 : 20 + 4 * 8 * (4 + 27)]
    assert "--force" in run("partial m.cfg m.weights m.conv.2 2", status=1).stderr
    run("partial m.cfg m.weights m.conv.2 2 --force")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        (f"{TEST} x.jpg -tresh 0.5", 2, "no flag '-tresh'; did you mean '-thresh'?"),
        ("detector -ext_out test m.data m.cfg m.weights", 2, "did you mean '-ext_output'?"),
        (f"{TEST} x.jpg -thresh", 2, "-thresh needs a value"),
        (f"{TEST} x.jpg -out -dont_show", 2, "-out needs a value"),
        (f"{TEST} x.jpg -thresh 0,5", 2, "'0,5'"),
        (f"{TEST} x.jpg -thresh 25", 2, "25"),
        (f"{TEST} x.jpg -out no/r.json", 1, "r.json: No such file"),
        (f"{TEST} x.jpg y.jpg", 2, "y.jpg"),
        ("detector test m.cfg m.weights x.jpg", 2, "m.cfg is a cfg; the file with the line `names = ...`"),
        ("detector test no.data m.cfg m.weights x.jpg", 1, "no.data: No such file"),
        ("detector train m.data m.cfg -map", 1, "darkpy does not train"),
        ("detector valid m.data m.cfg m.weights", 2, "no `detector valid`; darkpy has demo, test, map"),
        ("classifier predict m.data m.cfg m.weights x.jpg --path im2row", 1, "use `detector test`"),
        (f"{TEST} ", 2, "an argument is empty"),
        ("partial m.cfg m.weights m.conv.0 0", 2, "0 is not in the range"),
        ("detecter test", 2, "did you mean 'detector'?"),
    ],
)
def test_mistakes_are_named(line, status, message):
    assert message in run(line, status=status).stderr


def test_help_mentions_the_forms_without_loading_them():
    code = "import sys; from darkpy.cli import cli; cli(['-h'], standalone_mode=False); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"detector test DATA CFG WEIGHTS" in output
    assert b"darkpy.cli.darknet.detect" not in output
