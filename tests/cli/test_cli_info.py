import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from helpers import DETECTOR, net, write_model

from darkpy.cli import cli

PARAMETERS = 8 * (4 + 27) + 8 * (4 + 72) + 14 * (1 + 8)
FLOPS = 2 * (16 * 16 * 8 * 27 + 4 * 4 * 8 * 72 + 4 * 4 * 14 * 8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path, DETECTOR, names=["猫", "café"])


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, ["info", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def record(*arguments, status=0):
    return json.loads(run(*arguments, "--format", "json", status=status).stdout)


def test_the_text():
    assert run("m.cfg").stdout.splitlines() == [
        "layer  kind           details           output   parameters  MFLOPs",
        "    0  convolutional  3x3/2 norm leaky  16x16x8         248     0.1",
        "    1  maxpool        2x2/2             8x8x8             0     0.0",
        "    2  convolutional  3x3/2 norm leaky  4x4x8           608     0.0",
        "    3  convolutional  1x1/1             4x4x14          126     0.0",
        "    4  yolo           2 classes         4x4x14            0     0.0",
        "",
        "cfg      m.cfg (a detector of 2 classes)",
        "input    32x32x3, stretched",
        "total    982 parameters, 0.000 GFLOPs",
        "weights  m.weights (version 0.2.5, 0 images seen)",
        "names    m.names",
        "verdict  the weights and the names fit the cfg",
    ]


@pytest.mark.parametrize(
    "words", ["m.cfg", "m.weights", ".", "m.weights m.cfg", "-m m.cfg --weights m.weights", "m.npz"]
)
def test_every_way_to_name_a_model(words):
    assert CliRunner().invoke(cli, ["convert", "m.cfg", "m.npz"]).exit_code == 0
    found = record(*words.split())
    assert (found["parameters"], found["flops"]) == (PARAMETERS, FLOPS)
    assert (found["names"], found["problems"]) == (["猫", "café"], [])
    assert found["header"] == {"major": 0, "minor": 2, "revision": 5, "seen": 0}


def test_a_cfg_alone_at_another_size():
    Path("c.cfg").write_text(net((3, 8, 8), "[conv] filters=6 [route] layers=0,0 groups=2 [avgpool]"))
    found = record("c.cfg", "--size", "12x10")
    assert (found["task"], found["input"], found["classes"]) == ("classify", [3, 10, 12], 6)
    assert found["files"] == {"cfg": "c.cfg", "weights": None, "names": None}
    assert found["verdict"] == "the cfg is valid; no weights were checked"
    assert [found["layers"][1][key] for key in ("inputs", "shape")] == [[0, 0], [6, 10, 12]]


def test_a_known_name_is_not_downloaded():
    found = record()  # the tests run offline, where a download is an error
    assert (found["parameters"], found["files"]["weights"]) == (6_062_814, None)


def test_every_misfit_is_reported_after_the_table():
    write_model(".", DETECTOR.replace("classes=2", "classes=1").replace("=14", "=12"), "one", ["a", "b", "c"])
    result = run("m.cfg", "one.weights", status=1)
    assert "4x4x14" in result.stdout
    assert "one.weights (version 0.2.5" in result.stdout
    assert result.stdout.endswith("these files do not work together\n")
    weights, names = result.stderr.splitlines()
    assert "fit classes=1" in weights
    assert "has 3 names" in names
    assert len(record("m.cfg", "one.weights", status=1)["problems"]) == 2


def test_the_values_are_checked_too():
    Path("m.weights").write_bytes(Path("m.weights").read_bytes()[:-4] + b"\xff" * 4)
    assert "layer 3 [convolutional] has nan" in run("m.cfg", status=1).stderr


def test_a_bad_cfg_gives_no_table():
    Path("m.cfg").write_text(DETECTOR.replace("leaky", "leeky"))
    result = run("m.cfg", status=1)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_three_files_are_misuse():
    assert "at most" in run("m.cfg", "m.weights", "m.names", status=2).stderr


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_the_plan_has_every_convolution_and_its_precision(precision):
    pytest.importorskip("llvmlite")
    arguments = ["info", "yolov4-tiny", "--plan", "--precision", precision]
    text, record = (CliRunner().invoke(cli, arguments + more).stdout for more in ([], ["--format=json"]))
    steps = json.loads(record)["steps"]
    assert {0, 1, 2, 35, 36} <= {number for step in steps for number in step["layers"]}
    assert all(" + ".join(step["kernels"]) in text for step in steps)
    used = {each for step in steps for each in step["precisions"]}
    assert precision != "float32" or used == {"float32"}
    assert all(each in text for each in used - {"float32"})


@pytest.mark.parametrize(("flag", "word"), [("--ir", 'define void @"input_direct'), ("--asm", "lead:")])
def test_the_generated_code_can_be_read(flag, word, tmp_path):
    pytest.importorskip("llvmlite")
    result = CliRunner().invoke(cli, ["info", str(write_model(tmp_path, DETECTOR)), flag])
    assert result.exit_code == 0
    assert word in result.stdout
