import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DETECTOR, net, write_model
from PIL import Image

from darkpy.cli import cli

MEAN_COLOUR = net((3, 8, 8), "[avgpool]")  # its three scores are the means of red, green and blue


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path, MEAN_COLOUR, names=["赤", "vert clair", "blue", "one too many"])
    pixels = np.full((8, 32, 3), (255, 0, 0), np.uint8)
    pixels[:, 12:20] = 0, 204, 51
    Image.fromarray(pixels).save("x.png")


def run(*arguments, model=("-m", "m.cfg"), status=0, stdin=None):
    words = ["classify", "--path", "im2row", *model, *arguments]
    result = CliRunner().invoke(cli, words, stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_middle_of_the_image_is_classified():
    assert run("x.png").stdout.splitlines() == [
        "x.png",
        "label       confidence",
        "vert clair       0.800",
        "blue             0.200",
        "赤               0.000",
        "",
    ]


def test_json():
    best = {"class_id": 1, "label": "vert clair", "confidence": 0.8}
    assert records(run("x.png", "--top", "1", "--format", "json")) == [{"image": "x.png", "classes": [best]}]


def test_letterbox_shows_the_sides_too():
    [record] = records(run("x.png", "--letterbox", "--format", "json"))
    assert record["classes"][0]["label"] == "赤"


def test_a_bad_file_is_reported_and_the_others_go_on():
    Path("bad.png").write_text("no picture")
    result = run("gone.png", ".", "-", "--format", "json", status=1, stdin="x.png\n")
    assert [Path(record["image"]).name for record in records(result)] == ["x.png", "x.png"]
    gone, bad = result.stderr.splitlines()
    assert "gone.png: No such file" in gone
    assert "bad.png: not an image" in bad


def test_scores_that_overflow_are_an_error():
    write_model(".", net((3, 8, 8), "[avgpool] " + "[upsample] stride=1 scale=1e30 " * 2))
    result = run("x.png", status=1)
    assert not result.stdout
    assert "x.png: the network's values overflowed" in result.stderr


def test_a_detector_or_no_model_is_refused():
    write_model(".", DETECTOR, "d")
    assert "use `darkpy detect`" in run("x.png", model=("-m", "d.cfg"), status=1).stderr
    assert "name a classifier with -m" in run("x.png", model=(), status=2).stderr


def test_results_go_to_a_file_in_the_format_of_its_extension():
    for _ in range(2):
        for name in "r.json", "r.jsonl", "r.txt":
            run("x.png", "-o", name)
    assert json.loads(Path("r.json").read_bytes()) == [json.loads(Path("r.jsonl").read_bytes())]
    assert Path("r.txt").read_text("utf-8") == run("x.png").stdout
    assert "--force" in run("x.png", "-o", "m.names", status=2).stderr
    assert "no CSV" in run("x.png", "-o", "r.csv", status=2).stderr
