"""Running `darkpy detect` with a tiny model, in the current folder."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DETECTOR, write_model
from PIL import Image

from darkpy.cli import cli

DETECT = ["detect", "-m", "m.cfg", "--path=im2row", "--threshold=0.05", "--nms=0"]


@pytest.fixture(autouse=True)
def three_photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path, DETECTOR, names=["猫", "no: #1"])
    for seed, name in enumerate(["1.png", "a, b.jpg", "c.png"]):
        photo(f"in/{name}", seed)


def noise(seed, height=48):
    return np.random.default_rng(seed).integers(0, 256, (height, 80, 3), np.uint8)


def photo(name, seed=0, height=48, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noise(seed, height)).save(name, **options)


def clip(name, frames=10):
    av = pytest.importorskip("av")
    with av.open(name, "w", options={"movflags": "faststart"} if name.endswith(".mp4") else {}) as container:
        stream = container.add_stream("libx264", 8, width=80, height=48)
        for seed in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noise(seed))))
        container.mux(stream.encode())


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, [*DETECT, *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def contents(folder):
    """Every file's bytes, those of hidden files too."""
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
