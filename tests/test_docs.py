"""The Python examples in the README and in docs/ run as they are written."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import DETECTOR, net, write_model

import darkpy
from darkpy.convert import convert_model

ROOT = Path(__file__).parents[1]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
    # The others are fragments of a larger program, or would reach for the network.
    if re.search(r"import darkpy|from darkpy import|darkpy\.load|np\.load", code) and "://" not in code
]


@pytest.fixture(autouse=True)
def a_users_folder(tmp_path, monkeypatch):
    """Every file that the examples name. A tiny model stands in for the default, which is a download."""
    av = pytest.importorskip("av")
    pytest.importorskip("pycocotools")
    monkeypatch.chdir(tmp_path)
    default, load = write_model(".", DETECTOR, "yolov4-tiny", ["dog", "bicycle"]), darkpy.load
    monkeypatch.setattr(darkpy, "load", lambda model=default, *rest, **options: load(model, *rest, **options))
    write_model(".", net((3, 8, 8), "[avgpool] [softmax]"), "tiny-darknet")
    convert_model("yolov4-tiny.weights", "m.npz")

    for photo in map(Path, ["photo.jpg", "dog.jpg", "photos/a.jpg", "images/a.jpg"]):
        photo.parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / "docs/sample.jpg", photo)
    with av.open("clip.mp4", "w") as clip:
        stream = clip.add_stream("libx264", 8)
        clip.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))) + stream.encode())

    Path("images/a.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    Path("valid.txt").write_text("images/a.jpg\n")
    Path("obj.data").write_text("classes=2\nvalid=valid.txt\nnames=yolov4-tiny.names\n")
    instances = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 800, "height": 500}],
        "categories": [{"id": 1, "name": "dog"}, {"id": 2, "name": "bicycle"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "area": 81}],
    }
    Path("instances.json").write_text(json.dumps(instances))


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, capsys):
    for package in {*re.findall(r"^(?:import|from) (\w+)", code, re.M)} - {"darkpy"}:
        pytest.importorskip(package)
    exec(code, {"darkpy": darkpy})
    assert ".jpg:" not in (printed := capsys.readouterr().out) and ".mp4:" not in printed  # on_error=print
