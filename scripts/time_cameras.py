"""Time `darkpy detect` on loopback MJPEG cameras: dropped frames, the delay to each record, and memory.

    python scripts/time_cameras.py --cameras 8 --rate 10 --seconds 60 -- --precision int8
    python scripts/time_cameras.py --cameras 1 --rate 1000 --frames 18000 -- --track --save drawn

The cameras pan over a 720p photo, and cost little, since their pictures are encoded beforehand. What follows
-- goes to darkpy. Memory is read from /proc, so this needs Linux.
"""

import argparse
import io
import itertools
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from PIL import Image

PART = b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"


def panning(photo: Path) -> list[bytes]:
    scene, parts = Image.open(photo).convert("RGB").resize((1480, 720)), []
    for left in range(0, 200, 5):
        scene.crop((left, 0, left + 1280, 720)).save(jpeg := io.BytesIO(), "JPEG", quality=80)
        parts.append(PART % (jpeg.tell(), jpeg.getvalue()))
    return parts + parts[::-1]


def serve(parts: list[bytes], rate: float) -> int:
    class Camera(BaseHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=x")
            self.end_headers()
            start = time.monotonic()
            with suppress(OSError):
                for number, part in enumerate(itertools.cycle(parts)):
                    time.sleep(max(0, start + number / rate - time.monotonic()))
                    self.wfile.write(part)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Camera)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def megabytes(process: int) -> float:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cameras", type=int, default=8)
    parser.add_argument("--rate", type=float, default=10, help="frames a second of each camera")
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop after this long")
    parser.add_argument("--frames", type=int, help="or after this many records")
    parser.add_argument("--photo", type=Path, default=Path(__file__).parents[1] / "docs/sample.jpg")
    parser.add_argument("options", nargs="*")
    args = parser.parse_args()
    port = serve(panning(args.photo), args.rate)
    cameras = [f"http://127.0.0.1:{port}/?camera={i}" for i in range(args.cameras)]
    command = [
        sys.executable,
        "-m",
        "darkpy",
        "detect",
        *cameras,
        "--format=json",
        f"--duration={args.seconds}",
    ]
    delays, memory = [], []
    with subprocess.Popen([*command, *args.options], stdout=subprocess.PIPE) as run:
        for line in itertools.islice(run.stdout, args.frames):
            delays.append(time.time() - json.loads(line)["time"])  # a record's time is its frame's arrival
            if len(delays) % 100 == 0:
                memory.append(megabytes(run.pid))
        if args.frames:
            run.terminate()
            run.communicate()
    median, most = np.percentile(delays, [50, 99]) * 1e3
    print(f"from arrival to record: median {median:.0f} ms, 99th percentile {most:.0f} ms")
    print(
        "MB, by tenths of the run:",
        *(f"{part.max():.0f}" for part in np.array_split(memory, 10) if len(part)),
    )


if __name__ == "__main__":
    main()
