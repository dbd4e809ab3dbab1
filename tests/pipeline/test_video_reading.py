"""What a player would show, from sound and damaged files and from servers on loopback."""

import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import DETECTOR, write_model

import darkpy
from darkpy.pipeline.watch import Watch

av = pytest.importorskip("av")
SCENE = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8).repeat(8, 0).repeat(8, 1)
CODECS = {
    **dict.fromkeys(["mkv", "mp4", "ts", "flv"], "libx264"),
    "avi": "mpeg4",
    **dict.fromkeys(["webm", "ogv"], "libvpx"),
    **dict.fromkeys(["mpg", "mxf"], "mpeg2video"),
    "wmv": "wmv2",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(name, ticks=range(100), pictures=None, codec=None, **settings):
    """A drifting scene at 25 frames a second, or the given pictures. Returns the file's bytes."""
    pictures = pictures or [av.VideoFrame.from_ndarray(np.roll(SCENE, 3 * i, 1), "rgb24") for i in ticks]
    with av.open(name, "w") as container:
        stream = container.add_stream(codec or CODECS[name.split(".")[1]], 25, {"g": "10"})
        for key, value in {"width": pictures[0].width, "height": pictures[0].height, **settings}.items():
            setattr(stream.codec_context, key, value)
        for tick, picture in zip(ticks, pictures, strict=False):
            picture.pts, picture.time_base = tick, Fraction(1, 25)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return Path(name).read_bytes()


def read(source):
    errors = []
    return list(darkpy.frames(source, on_error=errors.append)), "\n".join(map(str, errors))


@pytest.fixture(params=[1, 2], ids=["decoder's threads", "workers' threads"])
def either_threads(request, monkeypatch):
    """Beside two workers, a video as light as these is decoded without threads of its own."""
    monkeypatch.setattr(Watch, "workers", request.param)


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize(("x", "y"), [(1, 1), (-1, 1), (1, -1), (-1, -1)])
def test_all_eight_orientations(swap, x, y):
    content = bytearray(record("v.mp4", [0]))
    matrix = (0, y, 0, x, 0) if swap else (x, 0, 0, 0, y)
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, *(n << 16 for n in matrix))
    Path("turned.mp4").write_bytes(content)
    stored, turned = (frame.read() for frame in darkpy.frames(["v.mp4", "turned.mp4"]))
    np.testing.assert_array_equal(turned, (stored.swapaxes(0, 1) if swap else stored)[::y, ::x])


@pytest.mark.parametrize("curve", [18, 16], ids=["HLG", "PQ"])
def test_hdr_gives_ordinary_colours(curve):
    colours = np.array([[40, 40, 40], [220, 220, 220], [200, 60, 50], [60, 170, 70]])
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
    nits = 203 * (colours / 255) ** 2.4 @ to_bt2020.T
    if curve == 16:
        power = (nits / 10_000) ** 0.1593
        coded = ((0.8359 + 18.8516 * power) / (1 + 18.6875 * power)) ** 78.8438
    else:
        scene = nits / 1000 * (nits / 1000 @ [[0.2627], [0.678], [0.0593]]) ** (-1 / 6)
        coded = np.where(scene < 1 / 12, (3 * scene) ** 0.5, 0.1788 * np.log(abs(12 * scene - 0.2847)) + 0.56)
    bars = (coded * 65535).astype(np.uint16)[None].repeat(16, 0).repeat(16, 1)
    picture = av.VideoFrame.from_ndarray(bars, "rgb48le").reformat(format="yuv420p10le", dst_colorspace=9)
    record("v.mp4", [0], [picture], pix_fmt="yuv420p10le", color_primaries=9, color_trc=curve, colorspace=9)
    assert abs(next(darkpy.frames("v.mp4")).read()[8, 8::16] - colours).mean() < 8


def test_a_videos_alpha_is_kept_or_lies_over_white():
    clear = av.VideoFrame.from_ndarray(np.full((8, 8, 4), (0, 0, 0, 55), np.uint8), "rgba")
    record("v.mov", [0], [clear], "png", pix_fmt="rgba")
    frame = next(darkpy.frames("v.mov"))
    assert (frame.read()[0, 0].tolist(), frame.read(4)[0, 0].tolist()) == ([200] * 3, [0, 0, 0, 55])


def test_colours_that_cannot_be_converted_are_one_error():
    record("odd.mp4", range(3), colorspace=8), record("v.mp4", range(3))
    frames, errors = read(["odd.mp4", "v.mp4"])
    assert [frame.name for frame in frames] == ["v.mp4"] * 3 and errors.count("colours cannot be") == 1


@pytest.mark.parametrize("filler", [bytes, np.random.default_rng(0).bytes], ids=["zeros", "noise"])
@pytest.mark.parametrize("kind", CODECS)
def test_a_damaged_stretch_is_reported_and_times_stay_true(kind, filler, either_threads):
    content = record(name := f"v.{kind}")
    whole, errors = read(name)
    assert (len(whole), errors) == (100, "")
    fifth = len(content) // 5
    Path(name).write_bytes(content[: 2 * fifth] + filler(fifth) + content[3 * fifth :])
    frames, errors = read(name)
    assert "damaged" in errors and frames[-1].time == pytest.approx(whole[-1].time)


@pytest.mark.parametrize("kind", [kind for kind in CODECS if kind != "mxf"])
def test_a_pause_is_no_damage(kind, either_threads):
    record(name := f"v.{kind}", [0, 1, 9, *range(10, 30), *range(90, 110), 150])
    assert read(name)[1] == ""


@pytest.mark.parametrize("kind", ["mkv", "avi", "flv"])
def test_a_file_cut_short_is_reported(kind, either_threads):
    content = record(name := f"v.{kind}")
    Path(name).write_bytes(content[: len(content) // 2])
    assert "breaks off" in read(name)[1]


def test_damage_in_the_last_second_is_reported(either_threads):
    content = record("v.mkv")
    with av.open("v.mkv") as container:
        start = [packet.pos for packet in container.demux()][90] - 3
    Path("v.mkv").write_bytes(content[:start] + bytes(len(content) - start))
    assert "damaged" in read("v.mkv")[1]


@pytest.mark.parametrize(("workers", "every", "alone"), [(2, 1, True), (1, 1, False), (2, 500, False)])
def test_only_a_light_video_beside_workers_is_decoded_on_one_thread(workers, every, alone):
    from darkpy.pipeline.video.feed import packets_of
    from darkpy.pipeline.video.link import Link
    from darkpy.pipeline.video.reading import Video

    record("v.mp4")
    watch = Watch()
    watch.workers = workers
    with av.open("v.mp4") as container:
        video = Video("v.mp4", container)
        video.stream.codec_context.thread_count = 3
        first = next(video.frames(packets_of(container), every, Link(watch)))
        assert (video.stream.codec_context.thread_count == 1) == alone
    np.testing.assert_array_equal(first.read(), read("v.mp4")[0][0].read())


def test_a_track_that_begins_at_the_end_does_no_harm():
    sound = b"\x08\0\0\x03\0\x4e\x20\0\0\0\0\x3e\0\0\0\0\0\x0e"  # one FLV tag of PCM, at 20 seconds
    Path("v.flv").write_bytes(record("v.flv", range(500)) + sound)
    frames, errors = read("v.flv")
    assert (len(frames), errors) == (500, "")


@contextmanager
def serving(send):
    """The address of a server that answers once, with no length, by calling `send` with its socket."""

    def answer():
        with suppress(OSError), server.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            send(lambda data: client.sendall(b"%x\r\n%b\r\n" % (len(data), data)))
            client.sendall(b"0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}/v"


@pytest.mark.parametrize("room", [1 << 25, 1 << 15])
def test_a_recording_over_http_gives_a_slow_reader_every_frame(monkeypatch, room):
    monkeypatch.setattr("darkpy.pipeline.video.feed.MOST_BYTES", room)
    content, numbers = record("v.ts", range(50)), []
    with serving(lambda send: send(content)) as address:
        for frame in darkpy.frames(address):
            time.sleep(0.5 if frame.number == 0 else 0)  # the next dozen frames are then overdue
            numbers.append(frame.number)
    assert numbers == list(range(50))


def test_a_camera_drops_what_nobody_was_ready_for():
    record("v.mjpeg", [0], codec="mjpeg", pix_fmt="yuvj420p")
    jpeg, paused, sent, done = Path("v.mjpeg").read_bytes(), *(threading.Event() for _ in range(3))
    part = b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)

    def camera(send):
        for goal in paused.is_set, iter([False] * 10 + [True]).__next__:
            while not goal():
                send(part), time.sleep(0.03)
        sent.set(), done.wait(10)

    with serving(camera) as address:
        frames = darkpy.frames(address)
        first = next(frames)
        paused.set(), sent.wait(10)
        assert next(frames).number > first.number + 5
        done.set(), frames.close()


@pytest.mark.parametrize("share", [0, 1])
def test_a_stalled_stream_says_so(monkeypatch, share):
    monkeypatch.setattr("darkpy.pipeline.watch.PATIENCE", 1)
    content, done = record("v.ts", range(200)), threading.Event()
    with serving(lambda send: (share and send(content), done.wait(10))) as address:
        assert "sent nothing for 1 s" in read(address)[1]
        done.set()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize(("name", "threads"), [("x.jpg", 2), ("x.mp4", 1)])
def test_ctrl_c_ends_a_run_that_waits_for_its_source(name, threads):
    write_model(".", DETECTOR), os.mkfifo(name)
    command = [sys.executable, "-m", "darkpy", "detect", "-", "-m", "m.cfg", "--path=im2row"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen([*command, f"--threads={threads}"], stdin=subprocess.PIPE, preexec_fn=heed) as run:
        try:
            run.stdin.write(f"{name}\n".encode()), run.stdin.flush()
            with open(name, "wb"):  # returns once darkpy has opened the other end
                run.send_signal(signal.SIGINT)
                assert run.wait(30) == 130
        finally:
            run.kill()
