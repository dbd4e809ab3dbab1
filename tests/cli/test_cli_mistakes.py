import errno
import io
import os
import sys

import pytest
from click.testing import CliRunner

from darkpy.cli import cli
from darkpy.cli.process import WindowsPipe


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("detect x.jpg --conf 0.5", "no option --conf; use --threshold"),
        ("detect x.jpg conf=0.5", "no option conf; use --threshold"),
        ("detect x.jpg -thresh 0.5", "no option -thresh; use --threshold"),
        ("detect x.jpg --iou-thres=0.5", "use --nms"),
        ("detect x.jpg --agnostic_nms", "use --agnostic-nms"),
        ("detect x.jpg -out r.json", "use --output"),  # click would write to a file named ut
        ("detect --source x.jpg", "give the files without an option"),
        ("classify x.jpg --device 0", "always runs on the CPU"),
        ("info --imgsz 640", "use --size"),
        ("detect x.jpg --weights a --weights=b", "--weights is given twice"),
        ("info -m a --model b", "--model is given twice"),
        ("compare --weights a --weights b", "--weights is given twice"),
    ],
)
def test_a_mistaken_option_is_explained(line, message):
    result = CliRunner().invoke(cli, line.split())
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("line", ["detect -- --conf", "-nogpu detect x.jpg", "detect x.jpg --classes conf=1"])
def test_values_are_not_taken_for_options(line):
    assert CliRunner().invoke(cli, line.split()).exit_code == 1  # there is no such picture


@pytest.mark.skipif(sys.platform != "linux", reason="an eventfd stands in for Windows's closed pipe")
def test_an_invalid_write_is_a_broken_pipe():
    with io.FileIO(os.eventfd(0), "w") as plain:
        with pytest.raises(OSError, match=f"Errno {errno.EINVAL}"):
            plain.write(b"x")
        with pytest.raises(BrokenPipeError):
            WindowsPipe(plain.fileno(), "w", closefd=False).write(b"x")
