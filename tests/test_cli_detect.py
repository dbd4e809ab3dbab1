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

DETECT = ["detect", "-m", "m.cfg", "--path", "im2row", "--threshold", "0.05"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's file names and devices")


def photo(name, form=None):
    Path(name).parent.mkdir(exist_ok=True)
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


def spawn(*arguments, stdout=subprocess.PIPE):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "darkpy", *DETECT, *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=env)


def files(folder):
    return {file.relative_to(folder).as_posix() for file in Path(folder).rglob("*") if file.is_file()}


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
    assert [json.loads(line)["image"] for line in Path("r.json").read_bytes().splitlines()] == good
    assert files("out") == {"a/x.jpg", "b/x.jpg", "a/x.png", "a/x.gif.png", "a/x.gif.boxes.png"}


def test_no_input_is_replaced():
    inputs = [Path(name) for name in (photo("predictions/x.jpg"), "x.jpg", "m.cfg", "m.weights", "m.names")]
    before = [file.read_bytes() for file in inputs]
    run("predictions/x.jpg")
    run("x.jpg", "--save", ".")
    for name in "./x.jpg", "m.cfg", "m.weights", "m.names":
        assert "would replace" in run("x.jpg", "-o", name, status=2).stderr
    assert [file.read_bytes() for file in inputs] == before
    assert {"x.boxes.jpg", "predictions/x.boxes.jpg"} <= files(".")


def test_a_missing_image_is_reported_before_the_model_is_loaded():
    assert (
        run("gone.jpg", "-m", "gone.cfg", status=1).stderr == "Error: gone.jpg: No such file or directory\n"
    )


@pytest.mark.parametrize(
    "arguments", [["m.cfg"], ["x.jpg", "-m", "gone.cfg"], ["x.jpg", "--classes", "cafe"]]
)
def test_a_failure_is_one_line_and_writes_nothing(arguments):
    Path("r.txt").write_text("earlier")
    before = files(".")
    assert run(*arguments, "-o", "r.txt", status=1).stderr.count("\n") == 1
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
