"""A run is stopped at each moment at which its outputs change, and is then resumed."""

import shutil
import sys
from pathlib import Path

import pytest
from runs import clip, contents, run, three_photos  # noqa: F401

import darkpy.pipeline.writers

WATCHED = str(Path(darkpy.pipeline.writers.__file__).parent), darkpy.system.__file__


def traced(command, before_line, status=0):
    """Run the command, and call `before_line` at each line of the code that writes."""

    def line(frame, event, _):
        if event == "line":
            before_line(frame)
        return line

    sys.settrace(lambda frame, *_: line if frame.f_code.co_filename.startswith(WATCHED) else None)
    try:
        run(*command, status=status)
    finally:
        sys.settrace(None)


def stop_at(function, nth=1):
    """Does what SIGTERM does, on the `nth` call of a function."""
    calls = []

    def before_line(frame):
        if frame.f_code.co_name == function and frame not in calls:
            calls.append(frame)
            if len(calls) == nth:
                sys.exit(143)

    return before_line


def restore(files):
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    for name, content in files.items():
        Path("out", name).parent.mkdir(parents=True, exist_ok=True)
        Path("out", name).write_bytes(content)


@pytest.fixture(params=["--save=out/drawn", "--export=out/set"])
def command(request):
    Path("in/1.png").unlink()
    clip("in/b.mp4", 2)
    restore({})
    return "in", "-o", "out/r.json", "--threads=1", "--resume", request.param


@pytest.mark.skipif(sys.platform == "win32", reason="a locked file cannot be read there")
@pytest.mark.parametrize("resumed", [False, True])
def test_whatever_a_kill_leaves_can_be_resumed(command, resumed):
    if resumed:
        traced(command, stop_at("_wrote", 3), status=143)
    states = [contents("out")]

    def remember(frame):
        if frame.f_code.co_name in ("store", "note", "_store", "_cut", "_begin") and (
            (state := contents("out")) != states[-1]
        ):
            states.append(state)

    traced(command, remember)
    whole = contents("out")
    assert len(states) > 10
    for state in states:
        restore(state)
        run(*command)
        assert contents("out") == whole


@pytest.mark.parametrize("function", ["start", "rewrite", "note", "_wrote"])
def test_sigterm_at_the_first_write_of_any_kind_can_be_resumed(command, function):
    run(*command)
    whole = contents("out")
    restore({})
    traced(command, stop_at(function), status=143)
    run(*command)
    assert contents("out") == whole
