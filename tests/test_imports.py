"""Start-up time is mostly imports, so these pin what a run may load."""

import subprocess
import sys

from helpers import DETECTOR, write_model
from PIL import Image

HEAVY = {"llvmlite", "pooch", "tqdm", "requests", "onnx", "av", "matplotlib"}


def imported(*arguments, folder):
    code = "import sys; from darkpy.cli import cli; cli(standalone_mode=False); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=folder, capture_output=True, check=True
    )
    return set(done.stdout.decode().splitlines()[-1].split())


def test_help_loads_nothing_heavy(tmp_path):
    modules = imported("--help", folder=tmp_path)
    assert "darkpy.cli.detect" in modules
    assert not modules & HEAVY


def test_one_jpeg_loads_only_what_it_uses(tmp_path):
    write_model(tmp_path, DETECTOR)
    Image.new("RGB", (40, 30)).save(tmp_path / "x.jpg")
    modules = imported("detect", "x.jpg", "-m", "m.cfg", "--path=im2row", "--format=json", folder=tmp_path)
    assert not modules & {
        *HEAVY,
        "PIL.ImageDraw",
        "portalocker",
        "darkpy.pipeline.writers.journal",
        "darkpy.cli.compare",
    }
    plugins = {name for name in modules if name.endswith("ImagePlugin")}
    assert plugins == (set() if "simplejpeg" in modules else {"PIL.JpegImagePlugin"})
