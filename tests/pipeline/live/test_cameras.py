"""Cameras through outages, stalls, restarts and changes of size."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler
from itertools import islice
from pathlib import Path
from socketserver import ThreadingTCPServer

import numpy as np
import pytest
from cameras import free_port, over_http, over_rtsp, see_squares, until
from helpers import DETECTOR, build
from runs import DETECT, clip, contents, run, three_photos  # noqa: F401

import darkpy

av = pytest.importorskip("av")
pytest.importorskip("scipy")


@pytest.fixture(autouse=True)
def sees_squares(monkeypatch):
    monkeypatch.setattr(darkpy.Model, "detect", see_squares)


@pytest.fixture(params=["mjpeg", "ts", "rtsp"])
def camera(request, tmp_path):
    with over_rtsp(tmp_path) if request.param == "rtsp" else over_http(request.param) as camera:
        yield camera


@pytest.fixture
def mjpeg():
    with over_http() as camera:
        yield camera


def take(frames, count):
    taken = list(islice(frames, count))
    assert len(taken) == count
    return taken


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_times_are_unix_times(camera):
    start = time.time()
    with closing(darkpy.frames(camera.address, patience=30)) as frames:
        seen = [(frame, time.time()) for frame in islice(frames, 25)]
    assert all(frame.live and start <= frame.time <= taken for frame, taken in seen)
    (first, _), (last, _) = seen[10], seen[-1]
    assert last.time - first.time >= 0.07 * (last.number - first.number)  # the camera sleeps 0.1 s for each


def test_two_cameras_that_differ_only_in_their_query_both_get_their_turns(camera):
    addresses = [f"{camera.address}?channel={i}" for i in (1, 2)]
    counts = Counter()
    for frame, found in darkpy.detect_all(build(DETECTOR), [*addresses, "in/1.png"], duration=60):
        counts[frame.name] += 1
        assert found.labels == ["red"] or not frame.live
        if len(counts) == 3 and sorted(counts.values())[1] >= 10:
            break
    host = camera.address.replace("me:secret@", "").removesuffix("/live")
    assert counts.keys() == {host, f"{host}#2", "in/1.png"} and min(counts[host], counts[f"{host}#2"]) >= 10


@pytest.mark.parametrize("trouble", ["off", "stalled"])
def test_a_camera_comes_back_and_meanwhile_another_goes_on(camera, mjpeg, trouble, caplog, monkeypatch):
    monkeypatch.setattr("darkpy.pipeline.video.link.LONGEST_SILENCE", 2)
    other = mjpeg.address.replace("me:secret@", "").removesuffix("/live")
    with closing(
        darkpy.frames([camera.address, mjpeg.address], patience=float("inf"), duration=90)
    ) as frames:
        before = take((frame for frame in frames if frame.name != other), 3)[-1]
        camera.state = trouble
        next(frame for frame in frames if caplog.text.count("lost") > caplog.text.count("back after"))
        assert {frame.name for frame in take(frames, 8)[2:]} == {other}
        camera.state, camera.size = "on", (128, 72)
        after = next(frame for frame in frames if frame.name != other)
    assert after.number > before.number and after.time > before.time and after.read().shape == (72, 128, 3)
    assert f"{before.name}: back after" in caplog.messages[-1] and "secret" not in caplog.text


def test_a_change_of_size_within_a_connection_is_followed_and_recorded(camera, monkeypatch):
    sizes = []

    def detect(model, pixels, **options):
        sizes.append(pixels.shape[1::-1])
        camera.size = (128, 72) if len(sizes) >= 3 else camera.size
        if sizes.count((128, 72)) > 5:
            raise KeyboardInterrupt
        return see_squares(model, pixels, **options)

    monkeypatch.setattr(darkpy.Model, "detect", detect)
    result = run(camera.address, "--format=json", "--save=out", "--patience=30", "--duration=60", status=130)
    written = records(result.stdout)
    assert list(dict.fromkeys((r["width"], r["height"]) for r in written)) == [(96, 64), (128, 72)]
    (recording,) = Path("out").glob("*.mp4")
    played = [frame.time for frame in darkpy.frames(recording)]
    assert played == pytest.approx([r["time"] - written[0]["time"] for r in written], abs=1e-3)
    assert f"{len(written)} frames in" in result.stderr


def test_a_camera_that_stays_away_is_given_up(camera, monkeypatch):
    def detect(model, pixels, **options):
        camera.state = "off"
        return see_squares(model, pixels, **options)

    with closing(darkpy.frames(camera.address, patience=30)) as frames:
        next(frames)  # so it is up
    monkeypatch.setattr(darkpy.Model, "detect", detect)
    result = run(camera.address, "--patience=4", "--duration=60", status=1)
    assert "given up after 4 s" in result.stderr and "1 object" in result.stdout


def test_one_address_that_never_answers_fails_at_once_unless_patience_is_asked_for(caplog):
    address = f"rtsp://127.0.0.1:{free_port()}/live"
    assert "given up" not in run(address, status=1).stderr and not caplog.text
    assert "given up after 0.5 s" in run(address, "--patience=0.5", status=1).stderr
    assert "gave no frame in 0.5 seconds" in run(address, "--patience=inf", "--duration=0.5", status=1).stderr


def watch(camera, monkeypatch, *arguments, status=130):
    """Run until three frames have been answered, and then press Ctrl-C."""
    calls = iter(range(3))

    def detect(model, pixels, **options):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return see_squares(model, pixels, **options)

    with monkeypatch.context() as patch:
        patch.setattr(darkpy.Model, "detect", detect)
        return run(camera.address, "--patience=30", *arguments, status=status)


def test_a_restart_adds_to_everything_and_replaces_nothing(camera, monkeypatch):
    arguments = "-o", "log.jsonl", "--save=out", "--crops=out", "--labels=out"
    watch(camera, monkeypatch, *arguments)
    log, files = Path("log.jsonl").read_text(), contents("out")
    watch(camera, monkeypatch, *arguments)
    assert Path("log.jsonl").read_text().startswith(log) and len(records(Path("log.jsonl").read_text())) == 6
    assert contents("out").items() >= files.items()
    assert Counter(Path(name).suffix for name in contents("out")) == {".mp4": 2, ".jpg": 6, ".txt": 6}
    assert len(Path(".log.jsonl.darkpy-journal").read_text().splitlines()) == 1  # it does not grow


@pytest.mark.parametrize("lost", [0, 9], ids=["whole", "torn"])
@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("log.jsonl", lambda text: len(records(text))),
        ("log.json", lambda text: len(json.loads(text))),
        ("log.csv", lambda text: [line.count(",") for line in text.splitlines()[1:]].count(11)),
    ],
)
def test_each_format_stays_valid_even_after_a_power_cut(mjpeg, monkeypatch, name, count, lost):
    watch(mjpeg, monkeypatch, "-o", name)
    os.truncate(name, os.path.getsize(name) - lost)
    Path(f".{name}.darkpy-journal").unlink()
    watch(mjpeg, monkeypatch, "-o", name)
    assert count(Path(name).read_text()) == 6 - bool(lost)


def test_no_other_run_replaces_a_cameras_records(mjpeg, monkeypatch):
    watch(mjpeg, monkeypatch, "-o", "log.csv")
    log = Path("log.csv").read_bytes()
    assert "a camera's records" in run("in/1.png", "-o", "log.csv", status=2).stderr
    assert "what a camera showed" in run("in", "-o", "log.csv", "--resume", status=1).stderr
    assert "holds CSV" in watch(mjpeg, monkeypatch, "-o", "log.csv", "--track", status=1).stderr
    assert Path("log.csv").read_bytes() == log


def test_a_long_recording_is_split(mjpeg, monkeypatch):
    monkeypatch.setattr("darkpy.pipeline.writers.folders.LONGEST_RECORDING", 1e-6)
    watch(mjpeg, monkeypatch, "--save=out")
    assert [len(list(darkpy.frames(file))) for file in Path("out").glob("*.mp4")] == [1, 1, 1]


def test_a_slow_consumer_gets_fair_shares_and_hears_what_was_dropped(mjpeg):
    with closing(darkpy.frames([f"{mjpeg.address}?{i}" for i in range(3)])) as frames:
        seen = set()
        next(frame for frame in frames if seen.add(frame.name) or len(seen) == 3)
        taken = [time.sleep(0.15) or frame for frame in islice(frames, 18)]
    shares = Counter(frame.name for frame in taken).values()
    assert len(shares) == 3 and max(shares) - min(shares) <= 2
    own = [frame for frame in taken if frame.name == taken[0].name]
    assert 0 < sum(frame.dropped for frame in own[1:]) == own[-1].number - own[0].number + 1 - len(own)


def test_stopping_ends_the_threads_even_of_a_camera_that_is_away(mjpeg):
    with over_http() as away:
        away.state = "off"
        before = set(threading.enumerate())
        next(darkpy.detect_all(build(DETECTOR), [away.address, mjpeg.address], patience=float("inf")))
        until(lambda: not [t for t in set(threading.enumerate()) - before if t.name.startswith("darkpy")])


def test_duration_ends_a_run_of_files_as_an_interruption(monkeypatch):
    clip("v.mp4", 30)
    with monkeypatch.context() as patch:
        patch.setattr(darkpy.Model, "detect", lambda *a, **k: time.sleep(0.2) or see_squares(*a, **k))
        run("v.mp4", "-o", "r.jsonl", "--duration=0.5", "--threads=1")
    assert sum(file.read_text().count("\n") for file in Path().glob("r.jsonl")) < 30
    run("v.mp4", "-o", "r.jsonl", "--resume")
    assert [r["frame"] for r in records(Path("r.jsonl").read_text())] == list(range(30))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM")
def test_a_service_that_is_stopped_leaves_its_recording_whole(mjpeg):
    command = [sys.executable, "-m", "darkpy", *DETECT, mjpeg.address, "--format=json", "--save=out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as service:
        take(service.stdout, 5)
        service.send_signal(signal.SIGTERM)
        assert b"frames in" in service.communicate(timeout=60)[1] and service.returncode == 143
    assert len(list(darkpy.frames(next(Path("out").glob("*.mp4"))))) >= 4


@pytest.mark.parametrize("name", ["v.ts", "v.mkv", "v.mp4"])
def test_video_can_be_piped_in(name):
    clip(name)
    command = [sys.executable, "-m", "darkpy", *DETECT, "-", "--format=json"]
    done = subprocess.run(command, input=Path(name).read_bytes(), capture_output=True, check=True)
    assert [(r["image"], r["time"]) for r in records(done.stdout)] == [
        ("pipe://stdin", i / 8) for i in range(10)
    ]


@pytest.mark.parametrize(
    ("system", "source", "opened"),
    [
        ("linux", 0, ("/dev/video0", "v4l2")),
        ("linux", "/dev/video2", ("/dev/video2", "v4l2")),
        ("darwin", "1", ("1:none", "avfoundation")),
        ("win32", "1", ("video=Rear", "dshow")),
    ],
)
def test_a_webcam_goes_to_the_systems_driver(monkeypatch, system, source, opened):
    """FFmpeg's test pattern stands in for the device."""
    calls, real = [], av.open
    devices = [
        av.DeviceInfo(n, n, False, [kind]) for n, kind in [("A", "video"), ("B", "audio"), ("Rear", "video")]
    ]

    def pattern(file, format, **_):
        calls.append((file, format))
        return real("testsrc=size=64x48:rate=20,realtime", format="lavfi")

    monkeypatch.setattr("darkpy.pipeline.video.opening.sys", type("System", (), {"platform": system}))
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: devices)
    monkeypatch.setattr(av, "open", pattern)
    with closing(darkpy.frames(source)) as frames:
        frame = next(frames)
    assert calls == [opened] and frame.live and frame.name == f"webcam://{str(source)[-1]}"
    assert np.shape(frame.read()) == (48, 64, 3)


def test_a_file_named_for_a_number_is_a_file():
    Path("0").write_bytes(Path("in/1.png").read_bytes())
    assert [frame.name for frame in darkpy.frames("0")] == ["0"]


def test_a_slow_recording_with_no_length_is_not_played_over_and_over():
    clip("v.ts", 24)
    content = Path("v.ts").read_bytes()

    class Slowly(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            self.send_response(200), self.end_headers()
            with suppress(OSError):
                for piece in np.array_split(np.frombuffer(content, np.uint8), 30):
                    self.wfile.write(piece.tobytes()), time.sleep(0.1)

    with ThreadingTCPServer(("127.0.0.1", 0), Slowly) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            frames = list(darkpy.frames(f"http://127.0.0.1:{server.server_address[1]}/v", duration=20))
        finally:
            server.shutdown()
    assert frames[-1].number == 23
