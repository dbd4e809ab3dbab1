import json
import os
import re
import threading
from fractions import Fraction
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DETECTOR, write_model

import darkpy
from darkpy.cli import cli

av = pytest.importorskip("av")
EVEN = [i / 8 for i in range(10)]


@pytest.fixture(autouse=True)
def sees_red(tmp_path, monkeypatch):
    """The model finds one object, in a picture whose top left corner is red."""
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path, DETECTOR)

    def detect(self, pixels, **_):
        n, size = int(pixels[0, 0, 0] > 200), pixels.shape[1::-1]
        return darkpy.Detections(
            np.ones(n, int), np.ones(n), ["x"] * n, np.tile([30.0, 20, 60, 44], (n, 1)), size
        )

    monkeypatch.setattr(darkpy.Model, "detect", detect)


def film(name, times=EVEN, size=(64, 48), title="", **muxing):
    """Grey, with a red corner in frame 5."""
    with av.open(f"file:{name}", "w", container_options=muxing) as container:
        stream = container.add_stream("libx264", 8, width=size[0], height=size[1], pix_fmt="yuv444p")
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        container.metadata["title"] = stream.metadata["title"] = title
        for number, time in enumerate(times):
            pixels = np.full((size[1], size[0], 3), 100, np.uint8)
            pixels[:16, :16] = (255, 0, 0) if number == 5 else 100
            picture = av.VideoFrame.from_ndarray(pixels, "rgb24")
            picture.pts, picture.time_base = round(1000 * time), Fraction(1, 1000)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return name


def run(*arguments, status=0):
    command = ["detect", "-m", "m.cfg", "--path=im2row", "--format=json", *arguments]
    result = CliRunner().invoke(cli, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_a_drawn_video_has_the_box_on_its_frame_only():
    name = "a b.mp4" if os.name == "nt" else "a:b.mp4"  # FFmpeg must not take "a" for a protocol
    records = [json.loads(line) for line in run(film(name), "--save=out").stdout.splitlines()]
    assert [(r["frame"], r["time"], len(r["detections"])) for r in records] == [
        (i, i / 8, i == 5) for i in range(10)
    ]
    drawn = [frame.read().astype(int) for frame in darkpy.frames(f"out/{name}")]
    assert [abs(pixels[20:, 30:] - 100).max() > 50 for pixels in drawn] == [i == 5 for i in range(10)]
    np.testing.assert_allclose(drawn[5][4, 4], (255, 0, 0), atol=12)
    with av.open(f"out/{name}") as container:
        assert (container.streams[0].average_rate, container.streams[0].frames) == (8, 10)


@pytest.mark.parametrize("every", [1, 3])
def test_uneven_times_and_odd_sizes_are_kept(every):
    times = [0, 0.04, 0.5, 0.52, 0.6, 2, 2.1]
    run(film("v.mkv", times, (65, 49)), "--save=out", f"--every={every}")
    drawn = list(darkpy.frames("out/v.mkv.mp4"))
    assert [frame.time for frame in drawn] == times[::every] and drawn[0].read().shape == (49, 65, 3)


@pytest.mark.parametrize("name", ["v.avi", "v.wmv"])
def test_times_are_even_where_the_container_has_no_order_of_showing(name):
    assert [frame.time for frame in darkpy.frames(film(name))] == EVEN


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi"])
def test_a_title_that_is_not_utf8_does_no_harm(name):
    clip = Path(film(name, title="Caf? cr?me"))
    assert b"Caf? cr?me" in clip.read_bytes()
    clip.write_bytes(clip.read_bytes().replace(b"Caf? cr?me", "Café crème".encode("latin-1")))
    assert [frame.time for frame in darkpy.frames(name)] == EVEN


def test_the_first_frame_alone_can_be_drawn():
    run(film("v.mp4"), "--save=out", "--every=1000000")
    assert len(list(darkpy.frames("out/v.mp4"))) == 1


@pytest.mark.parametrize("extra", [["--labels=out", "--crops=out"], ["--save=."]])
def test_a_video_resumes(extra):
    Path("in").mkdir()
    film("in/a.mp4"), film("in/b.mp4")
    run(".", "-o", "r", *extra)
    whole = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    Path("r").write_bytes(whole[Path("r")][:-200])
    run(".", "-o", "r", *extra, "--resume")
    assert {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()} == whole
    assert Path("out/in/b.mp4.frames/000005.0-x.jpg") in whole or Path("in/b.boxes.mp4") in whole


def test_bad_videos_are_reported_and_the_rest_go_on():
    Path("text.mp4").write_text("text")
    Path("cut.mp4").write_bytes(Path(film("v.mp4", movflags="faststart")).read_bytes()[:-60])
    result = run("text.mp4", "cut.mp4", "v.mp4", status=1)
    assert re.findall(r"Error: (.*?): ", result.stderr) == ["text.mp4", "cut.mp4"]
    assert result.stdout.count('"v.mp4"') == 10


def test_an_unknown_codec_is_named_as_the_cause():
    clip = Path(film("v.mkv"))
    clip.write_bytes(clip.read_bytes().replace(b"V_MPEG4/ISO/AVC", b"V_MPEG9/ISO/XYZ"))
    assert "v.mkv: FFmpeg has no decoder" in run("v.mkv", status=1).stderr


def test_a_stream_is_read_without_showing_its_password(tmp_path):
    film("v.ts")
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with HTTPServer(("127.0.0.1", 0), partial(handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            address = f"http://me:secret@127.0.0.1:{server.server_port}"
            result = run(f"{address}/v.ts?key=secret", f"{address}/gone", "--save=out", status=1)
        finally:
            server.shutdown()
    (saved,) = Path("out").glob("*.mp4")
    assert result.stdout.count("\n") == 10 and "secret" not in result.output + saved.name
    assert "secret" not in Path("out/.darkpy-journal").read_text()
