"""The bundled model, the one really trained network that the tests have."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import darkpy
from darkpy.cli import cli
from darkpy.loading.registry import KNOWN
from darkpy.paths import PATHS

SAMPLE = Path(__file__).parents[1] / "docs/sample.jpg"
TRUTH = {"qr": (448, 169, 613, 334), "barcode": (197, 259, 419, 366)}  # as scripts/codes/sample.py prints
CODES = KNOWN["codes"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=PATHS)
def path(request):
    if request.param == "fused":
        pytest.importorskip("llvmlite")
    return request.param


@pytest.fixture(scope="module")
def net():
    return darkpy.load("codes", path="im2row")


def assert_fit(labels, boxes, truth=TRUTH):
    assert sorted(labels) == sorted(truth)
    for label, box in zip(labels, boxes, strict=True):
        pair = np.array([box, truth[label]])
        shared = (pair[:, 2:].min(0) - pair[:, :2].max(0)).clip(0).prod()
        assert shared / ((pair[:, 2:] - pair[:, :2]).prod(1).sum() - shared) > 0.8


def test_the_library_finds_both_codes(path):
    found = darkpy.load("codes", path=path).detect(SAMPLE)
    assert_fit(found.labels, found.xyxy)
    assert found.confidence.min() > 0.8


def test_the_command_finds_both_codes(path):
    result = CliRunner().invoke(
        cli, ["detect", str(SAMPLE), "-m", "codes", "--path", path, "--format", "json"]
    )
    found = json.loads(result.stdout)["detections"]
    assert_fit([each["label"] for each in found], [each["xyxy"] for each in found])


def test_the_first_command_saves_a_drawing():
    result = CliRunner().invoke(cli, ["detect", str(SAMPLE), "-m", "codes"])
    assert result.exit_code == 0
    assert all(label in result.stdout for label in TRUTH)
    with Image.open("predictions/sample.jpg") as drawing:
        assert drawing.size == (800, 500)


@pytest.mark.parametrize("label", TRUTH)
def test_a_code_may_fill_the_frame(net, label):
    with Image.open(SAMPLE) as sample:
        close_up = sample.crop(TRUTH[label])
    found = net.detect(close_up)
    assert_fit(found.labels, found.xyxy, {label: (0, 0, *close_up.size)})


@pytest.mark.parametrize("part", [(150, 90, 440, 255), (0, 0, 170, 500)], ids=["text", "wood"])
def test_the_rest_of_the_sample_holds_nothing(net, part):
    with Image.open(SAMPLE) as sample:
        assert not net.detect(sample.crop(part)).labels


def test_the_name_takes_other_weights():
    shutil.copy(CODES.weights, "own.weights")
    Path("own.names").write_text("square\nstriped\n")
    assert set(darkpy.load("codes", "own.weights", path="im2row").detect(SAMPLE).labels) == {
        "square",
        "striped",
    }


def test_it_is_listed_as_on_disk():
    assert CliRunner().invoke(cli, ["models"]).stdout.endswith(f"{CODES.weights}\n")
    assert CliRunner().invoke(cli, ["models", "codes"]).stdout == f"{CODES.weights}\n"
    assert CODES.weights.stat().st_size == CODES.size <= 1_500_000


def test_it_is_offered_only_when_the_default_cannot_be_downloaded(tmp_path, monkeypatch):
    with pytest.raises(darkpy.DarkpyError, match=r"cannot download yolov4-tiny.*-m codes$"):
        darkpy.load()
    with pytest.raises(darkpy.DarkpyError, match=r"cannot download yolov3(?!.*-m codes)"):
        darkpy.load("yolov3")
    monkeypatch.setenv("DARKPY_MODELS", str(tmp_path))
    Path("yolov4-tiny.weights").write_bytes(bytes(100))
    with pytest.raises(darkpy.DarkpyError, match=r"checksum(?!.*-m codes)"):
        darkpy.load()
