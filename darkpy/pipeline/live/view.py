"""The live view: a page on this machine with each source's latest picture and its counts.

Detection only leaves a reference to its latest frame here. The viewers' own threads draw and encode it when
they ask, so nothing is spent while nobody looks, and a slow viewer just sees fewer frames.
"""

import io
import json
import os
import re
import sys
import threading
from collections import Counter, deque
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from time import monotonic, sleep
from typing import Any

from darkpy.errors import DarkpyError, explained
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.parallel import POLL
from darkpy.pipeline.scene import Scene
from darkpy.pipeline.tally import Tally
from darkpy.vision.results import Detections

LARGEST = 1280, 1280  # pixels of a shown picture
SHOWN_EVERY = 1 / 15  # seconds, at least, between two drawings of one source
# Any other name that leads here belongs to a web site that wants to read the pictures (DNS rebinding).
OWN_HOST = r"(?i)(127\.0\.0\.1|localhost|\[::1])(:\d+)?"
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
PAGE = {
    "/": ("view.html", "text/html; charset=utf-8"),
    "/view.css": ("view.css", "text/css"),
    "/view.js": ("view.js", "text/javascript"),
}


class Panel:
    """One source's part of the page."""

    def __init__(self, scene: Scene, frame: Frame, found: Detections) -> None:
        self.scene, self.latest, self.tally = scene, (frame, found), Tally()
        self.times: deque[float] = deque(maxlen=30)
        self.drawing, self.drawn, self.drawn_at, self.jpeg = threading.Lock(), 0, -SHOWN_EVERY, b""

    def state(self) -> dict[str, Any]:
        (frame, found), tally, span = self.latest, self.tally, self.times[-1] - self.times[0]
        return {
            "name": frame.name,
            "frames": tally.frames,
            "dropped": tally.dropped,
            "rate": round((len(self.times) - 1) / span, 1) if span else 0,
            "silence": round(monotonic() - self.times[-1]),
            "now": Counter(found.labels).most_common(),
            "distinct": tally.distinct.most_common(),
            "crossings": [[*key, count] for key, count in sorted(tally.crossings.items())],
        }

    def picture(self) -> bytes:
        with self.drawing:
            if self.drawn != self.tally.frames:
                sleep(max(0, self.drawn_at + SHOWN_EVERY - monotonic()))
                self.drawn_at, count, (frame, found) = monotonic(), self.tally.frames, self.latest
                image = self.scene.draw(self.scene.conceal(frame.read(), found), found)
                image.thumbnail(LARGEST)
                image.save(jpeg := io.BytesIO(), "JPEG", quality=80)
                self.drawn, self.jpeg = count, jpeg.getvalue()
            return self.jpeg


class View(ThreadingTCPServer):
    """Serves within `with`. Port 0 is any free one. If `bare`, there is no page but one MJPEG stream."""

    daemon_threads, block_on_close = True, False
    allow_reuse_address = os.name != "nt"  # on Windows it would let two programs share the port

    def __init__(self, port: int, scene: Scene, bare: bool = False) -> None:
        with explained(f"the live view cannot have port {port}"):
            super().__init__(("127.0.0.1", port), Request)
        self.scene, self.bare, self.open = scene, bare, True
        self.address = f"http://127.0.0.1:{self.server_address[1]}/"
        self.panels: dict[str | None, Panel] = {}  # one for each camera, and one for the present file
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[POLL], name="darkpy view", daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.open = False
        self.shutdown()
        self.server_close()

    def show(self, frame: Frame, found: Detections) -> None:
        with self.lock:
            if not (panel := self.panels.get(frame.camera)):
                panel = self.panels[frame.camera] = Panel(self.scene, frame, found)
            panel.latest = frame, found
            panel.times.append(monotonic())
            panel.tally.add(frame, found)

    def state(self) -> list[dict[str, Any]]:
        with self.lock:
            return [panel.state() for panel in self.panels.values()]

    def panel(self, number: int) -> Panel | None:
        with self.lock:
            return next(iter(list(self.panels.values())[number:]), None)

    def open_browser(self) -> None:
        """If there is a desktop. Without one, a text browser would take over the terminal."""
        import webbrowser

        local = sys.platform in ("win32", "darwin") and "SSH_CONNECTION" not in os.environ
        if local or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
            threading.Thread(target=webbrowser.open, args=[self.address], daemon=True).start()


class Request(BaseHTTPRequestHandler):
    server: View
    protocol_version, timeout, disable_nagle_algorithm = "HTTP/1.1", 30, True

    def handle(self) -> None:
        with suppress(OSError, DarkpyError):  # the viewer has left, or the frame's file has gone
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        picture = re.fullmatch(r"/([0-9]{1,4})\.(jpg|mjpg)", "/0.mjpg" if self.server.bare else path)
        if not re.fullmatch(OWN_HOST, self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN, "Open this page as 127.0.0.1 or localhost")
        elif picture and picture[2] == "mjpg":
            self.stream(int(picture[1]))
        elif picture and (panel := self.server.panel(int(picture[1]))):
            self.answer("image/jpeg", panel.picture())
        elif path == "/state":
            self.answer("application/json", json.dumps(self.server.state()).encode())
        elif path in PAGE:
            self.answer(PAGE[path][1], files(__package__).joinpath(PAGE[path][0]).read_bytes())
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def answer(self, kind: str, content: bytes | None = None) -> None:
        self.send_response(HTTPStatus.OK)
        end = {"Connection": "close"} if content is None else {"Content-Length": str(len(content))}
        for name, value in (HEADERS | {"Content-Type": kind} | end).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content or b"")

    def stream(self, number: int) -> None:
        self.answer("multipart/x-mixed-replace; boundary=frame")
        sent, sent_at = None, 0.0
        while self.server.open:
            jpeg = panel.picture() if (panel := self.server.panel(number)) else None
            if not jpeg or (
                jpeg is sent and monotonic() < sent_at + 2
            ):  # only writing shows that a viewer left
                sleep(SHOWN_EVERY / 2)
                continue
            part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
            self.wfile.write(part % (len(jpeg), jpeg))
            sent, sent_at = jpeg, monotonic()
