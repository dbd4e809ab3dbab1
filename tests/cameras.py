"""Cameras on loopback, and a stand-in for the model that finds coloured squares."""

import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import numpy as np
import pytest
from helpers import encoded

import darkpy

NAMES = ["red", "green", "<b>blue</b>"]


def picture(squares=((0, 16, 16),), size=(96, 64), side=20):
    """Grey, with a square for each (colour, left, top). Later ones hide earlier ones."""
    pixels = np.full((size[1], size[0], 3), 100, np.uint8)
    for colour, left, top in squares:
        pixels[top : top + side, max(0, left) : max(0, left + side)] = np.eye(3)[colour] * 255
    return pixels


def see_squares(self, pixels, threshold=0.25, **_):
    """For `Model.detect`: a box around each patch of one colour. A sliver gets a low confidence."""
    from scipy import ndimage

    rows = []
    for colour in range(3):
        mask = (pixels[..., colour] > 180) & (pixels.sum(axis=2, dtype=int) < 400)
        for ys, xs in ndimage.find_objects(ndimage.label(mask)[0]):
            score = min(0.9, (xs.stop - xs.start) * (ys.stop - ys.start) / 500)
            rows += [(score, colour, xs.start, ys.start, xs.stop, ys.stop)] * (score > threshold)
    table = np.array(sorted(rows, reverse=True), np.float32).reshape(-1, 6)
    ids = table[:, 1].astype(int)
    return darkpy.Detections(ids, table[:, 0], [NAMES[i] for i in ids], table[:, 2:], pixels.shape[1::-1])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class Camera:
    """Ten pictures a second. A test may change `size`, or set `state` to "on", "off" or "stalled"."""

    state, size, closed = "on", (96, 64), False

    def pictures(self):
        """Until the camera goes off. A stalled connection stays open and silent, even once others work."""
        while self.state == "on" and not self.closed:
            yield picture(size=self.size)
            time.sleep(0.1)
        if self.state == "stalled":
            until(lambda: self.closed, 600)


def encode(camera, container):
    """Send a camera's pictures as H.264. A change of size starts a new encoder within the same stream."""
    import av

    stream = container.add_stream("h264", 10, width=camera.size[0], height=camera.size[1])
    stream.codec_context.options = options = {
        "tune": "zerolatency",
        "g": "5",
        "x264-params": "repeat-headers=1",
    }
    encoder, start = stream.codec_context, time.monotonic()
    encoder.time_base = stream.time_base = Fraction(1, 1000)
    container.start_encoding()
    for pixels in camera.pictures():
        if pixels.shape[1::-1] != (encoder.width, encoder.height):
            encoder = av.CodecContext.create("libx264", "w")
            encoder.height, encoder.width, encoder.pix_fmt = *pixels.shape[:2], "yuv420p"
            encoder.options, encoder.time_base = options, Fraction(1, 1000)
        frame = av.VideoFrame.from_ndarray(pixels)
        frame.pts, frame.time_base = round(1000 * (time.monotonic() - start)), Fraction(1, 1000)
        for packet in encoder.encode(frame):
            packet.stream = stream
            container.mux(packet)


@contextmanager
def over_http(kind="mjpeg"):
    """A camera that serves multipart JPEG, or an MPEG transport stream, at any path."""
    camera = Camera()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            with suppress(OSError):
                self.send_response(503 if camera.state == "off" else 200)
                if kind == "mjpeg":
                    self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=x")
                self.end_headers()
                self.jpegs() if kind == "mjpeg" else self.transport_stream()

        def jpegs(self):
            for jpeg in (encoded(pixels, "JPEG", quality=95) for pixels in camera.pictures()):
                part = b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
                self.wfile.write(part % (len(jpeg), jpeg))

        def transport_stream(self):
            import av

            def write(_, data):
                with suppress(OSError):  # PyAV would print this error, and not raise it
                    self.wfile.write(data)
                return len(data)

            pipe = type("Pipe", (), {"write": write})()
            with av.open(pipe, "w", "mpegts", container_options={"flush_packets": "1"}) as container:
                encode(camera, container)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        camera.address = f"http://me:secret@127.0.0.1:{server.server_address[1]}/live"
        try:
            yield camera
        finally:
            camera.closed = True
            server.shutdown()


@contextmanager
def over_rtsp(folder):
    """A camera behind a real RTSP server, which allows only TCP."""
    import av

    program = shutil.which("mediamtx") or pytest.skip("needs mediamtx")
    camera, port = Camera(), free_port()
    others = "".join(f"{name}: false\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    settings = folder / f"{port}.yml"
    settings.write_text(
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\n{others}paths:\n  all_others:\n"
    )
    camera.address, camera.published = f"rtsp://127.0.0.1:{port}/live", False

    def publish():
        options = {"rtsp_transport": "tcp"}
        with suppress(av.FFmpegError), av.open(camera.address, "w", "rtsp", container_options=options) as out:
            encode(camera, out)

    def keep_publishing():
        threads = []
        while not camera.closed:
            if camera.state == "on":
                threads.append(thread := threading.Thread(target=publish))
                thread.start()
                until(lambda thread=thread: camera.state != "on" or not thread.is_alive(), 600)
            time.sleep(0.05)
        for thread in threads:
            thread.join()

    with subprocess.Popen([program, settings], stdout=subprocess.DEVNULL, cwd=folder) as server:
        (publisher := threading.Thread(target=keep_publishing)).start()
        try:
            yield camera
        finally:
            camera.closed = True
            publisher.join()
            server.terminate()
