"""The command may change settings of the whole process, and the library may not."""

import json
import subprocess
import sys

import pytest
from helpers import DETECTOR, write_model
from PIL import Image

SETTINGS = """
import atexit, json, pathlib, PIL.Image

def settings():
    status = pathlib.Path("/proc/self/status").read_text()
    return {"pixels": PIL.Image.MAX_IMAGE_PIXELS, "huge pages": "THP_enabled:\\t1" in status}

before = settings()
atexit.register(lambda: print(json.dumps([before, settings()])))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def before_and_after(folder, code, *arguments):
    write_model(folder, DETECTOR)
    Image.new("RGB", (40, 30)).save(folder / "x.tif")
    command = [sys.executable, "-c", SETTINGS + code, *arguments]
    return json.loads(subprocess.check_output(command, cwd=folder).splitlines()[-1])


def test_the_library_changes_nothing(tmp_path):
    before, after = before_and_after(tmp_path, "import darkpy; darkpy.load('m.cfg').detect('x.tif')")
    assert after == before


def test_the_command_on_one_picture_raises_pillows_limit_and_does_without_huge_pages(tmp_path):
    arguments = "detect", "x.tif", "-m", "m.cfg", "--path=im2row"
    _, after = before_and_after(tmp_path, "from darkpy.cli import main; main()", *arguments)
    assert after == {"pixels": 125_000_000, "huge pages": False}
