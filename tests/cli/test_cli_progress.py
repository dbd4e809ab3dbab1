"""The progress bar's total, and the summary."""

from runs import clip, photo, run, three_photos  # noqa: F401

import darkpy
from darkpy.pipeline.sources import expected_frames


def test_a_videos_frames_are_counted_beforehand():
    clip("v.mp4"), clip("v.mkv", 16)
    assert expected_frames(["v.mp4", "v.mkv", "in/1.png"], every=3) == 4 + 6 + 1
    assert expected_frames(["v.mp4", "rtsp://127.0.0.1"], every=1) is None


def test_only_a_long_run_is_summed_up():
    assert run("in").stderr == ""
    for number in range(7):
        photo(f"in/more{number}.png")
    first, header, *rows = run("in").stderr.splitlines()
    assert first.startswith("10 frames in") and header.split() == ["label", "objects"] and len(rows) == 2


def test_a_run_that_breaks_says_only_why(monkeypatch):
    clip("v.mp4")

    def write(self, frame, found):
        if frame.number == 5:
            raise darkpy.DarkpyError("the disk is full")
        return b""

    monkeypatch.setattr("darkpy.pipeline.writers.results.Results.write", write)
    assert run("v.mp4", status=1).stderr == "Error: the disk is full\n"
