"""The live view, over HTTP and in a real browser, and `detector demo`."""

import http.client
import io
import json
import os
import re
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from cameras import free_port, over_http, picture, see_squares, until
from click.testing import CliRunner
from PIL import Image
from runs import clip, run, three_photos  # noqa: F401

import darkpy
from darkpy.cli import cli
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.live.view import View
from darkpy.pipeline.scene import Scene

pytest.importorskip("scipy")
PIXELS = picture([(2, 16, 16), (0, 60, 30)])


@pytest.fixture(autouse=True)
def no_desktop(monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr(darkpy.Model, "detect", see_squares)
    return opened


def show(view, name="rtsp://a", read=lambda: PIXELS):
    view.show(Frame(name, read, 0, live=True), see_squares(None, PIXELS))


def get(port, path, host=None, size=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request("GET", path, headers={"Host": host} if host else {})
    with connection.getresponse() as answer:
        content = answer.read(size)
    connection.close()
    return answer.status, content


@pytest.fixture
def view():
    with View(0, Scene()) as view:
        view.port = view.server_address[1]
        yield view


def test_it_listens_on_loopback_and_answers_only_to_its_own_names(view):
    show(view)
    assert view.server_address[0] == "127.0.0.1"
    for path in "/", "/state", "/0.jpg":
        assert [get(view.port, path, host)[0] for host in ("localhost:9", "[::1]", "127.0.0.1:1")] == [
            200
        ] * 3
        assert {get(view.port, path, host)[0] for host in ("example.test", "localhost.example.test")} == {403}
    assert get(view.port, "/1.jpg")[0] == get(view.port, "/../view.py")[0] == 404


def test_nothing_is_drawn_until_somebody_looks_and_a_stuck_viewer_holds_up_nothing(view):
    reading, done = threading.Event(), threading.Event()

    def slowly():
        reading.set(), done.wait(30)
        return PIXELS

    show(view, read=slowly)
    assert json.loads(get(view.port, "/state")[1])[0]["frames"] == 1 and not reading.is_set()
    with socket.create_connection(view.server_address) as viewer:
        viewer.sendall(b"GET /0.mjpg HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert reading.wait(30)
        for _ in range(100):
            show(view)
        assert json.loads(get(view.port, "/state")[1])[0]["frames"] == 101
        done.set()


def test_the_page_shows_pictures_and_keeps_names_as_text(view, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium")
    for name in "rtsp://a", "<img src=x>", *(f"rtsp://a#{i}" for i in range(2, 8)):
        show(view, name)
    flags = ["headless", "no-first-run", f"user-data-dir={tmp_path}", "virtual-time-budget=1000", "dump-dom"]
    flags += [
        f"disable-{part}" for part in ("gpu", "quic", "background-networking", "component-update", "sync")
    ]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags), view.address]
    page = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    assert page.count('src="blob:') == 8 and "<h2>&lt;img src=x&gt;</h2>" in page
    assert "&lt;b&gt;blue&lt;/b&gt; 1" in page and "<b>" not in page


def while_running(monkeypatch, look):
    """Make the next run call `look` at its third frame and then end. Returns a list for what it gives."""
    calls, seen = iter(range(1000)), []

    def detect(model, pixels, **options):
        if next(calls) == 2:
            seen.append(look())
            raise KeyboardInterrupt
        return see_squares(model, pixels, **options)

    monkeypatch.setattr(darkpy.Model, "detect", detect)
    return seen


def test_show_serves_a_files_blurred_picture_and_opens_a_desktops_browser(monkeypatch, no_desktop):
    monkeypatch.setenv("DISPLAY", ":0")
    clip("v.mp4")
    monkeypatch.setattr(darkpy.Detections, "blur", lambda self, pixels: Image.new("RGB", self.size))
    port = free_port()
    seen = while_running(monkeypatch, lambda: get(port, "/0.jpg")[1])
    monkeypatch.setitem(globals(), "see_squares", lambda *_, **__: EVERYTHING)
    result = run("v.mp4", "--show", f"--port={port}", "--blur", "--hide-labels", "--threads=1", status=130)
    assert (
        f"Live view: http://127.0.0.1:{port}/" in result.stderr and str(port) in until(lambda: no_desktop)[0]
    )
    assert np.asarray(Image.open(io.BytesIO(seen[0])))[16:32, 16:64].max() < 10


EVERYTHING = darkpy.Detections(np.zeros(1, int), np.ones(1), ["a"], np.float32([[0, 0, 80, 48]]), (80, 48))


def test_a_port_that_is_taken_is_an_error(view):
    assert f"cannot have port {view.port}" in run("in/1.png", f"--port={view.port}", status=1).stderr


def demo(*arguments, status=0):
    Path("m.data").write_text("classes=2\nnames=m.names\n")
    words = ["detector", "demo", "m.data", "m.cfg", "m.weights", "-path", "im2row", *arguments]
    result = CliRunner().invoke(cli, words, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.parametrize("name", ["res.avi", "res.mp4"])
def test_demo_prints_as_darknet_does_and_saves_the_video(monkeypatch, name):
    clip("v.mp4")
    monkeypatch.setattr(darkpy.Model, "detect", lambda *_, **__: EVERYTHING)
    for _ in range(2):
        result = demo("v.mp4", "-dont_show", "-ext_output", "-out_filename", name, "-i", "0")
    box = r"a: 100% \t\(left_x:    0   top_y:    0   width:   80   height:   48\)"
    assert re.fullmatch(rf"(Objects:\n\n{box}\n\nFPS:[\d.]+ \t AVG_FPS:[\d.]+\n){{10}}", result.stdout)
    assert [file.name for file in Path().glob("res*")] == [name] and "Live view" not in result.stderr
    assert [frame.time for frame in darkpy.frames(name)] == [i / 8 for i in range(10)]


def test_demo_never_replaces_the_users_video():
    clip("v.mp4")
    before = Path("v.mp4").read_bytes()
    assert "Saved v.boxes.mp4" in demo("v.mp4", "-dont_show", "-out_filename", "v.mp4").stderr
    assert Path("v.mp4").read_bytes() == before


def test_demo_serves_a_camera_as_mjpeg(monkeypatch):
    pytest.importorskip("av")
    port = free_port()
    seen = while_running(monkeypatch, lambda: get(port, "/", size=100)[1])
    with over_http() as camera:
        demo(camera.address, "-mjpeg_port", str(port), "-dont_show", status=130)
    assert seen[0].startswith(b"--frame\r\nContent-Type: image/jpeg") and b"\xff\xd8" in seen[0]


def test_demo_without_a_video_asks_for_a_webcam():
    pytest.importorskip("av")
    assert "webcam://77" in demo("-c", "77", "-dont_show", status=1).stderr
