"""Writing an H.264 video whose frames keep their source's times."""

from fractions import Fraction
from pathlib import Path

import av
from av.video.reformatter import ColorRange, Colorspace

from darkpy.errors import explained
from darkpy.pipeline.frame import Timing
from darkpy.pipeline.video.pixels import converter, ffmpeg_explained
from darkpy.vision.resize import Pixels

TICK = Fraction(1, 120_000)  # seconds; at every usual rate, even 30000/1001, a frame lasts whole ticks
SLOWEST = Fraction(1, 3600)  # frames a second; MP4 counts a frame's ticks in 32 bits
# Written a second at a time, so that it plays after a kill; closing makes an ordinary MP4 of it.
MUXING = {"movflags": "hybrid_fragmented+delay_moov", "frag_duration": "1000000", "flush_packets": "1"}
ENCODING = {"preset": "superfast", "crf": "21", "bf": "0", "colorspace": "smpte170m"}


class VideoWriter:
    def __init__(self, path: Path, first: Pixels, timing: Timing, comment: str) -> None:
        self.path, (height, width), self.tick = path, first.shape[:2], -1
        rate = max(timing.rate, SLOWEST)
        with explained(path), ffmpeg_explained(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self.container = av.open(f"file:{path}", "w", container_options=MUXING)
            self.container.metadata["comment"] = comment
            self.stream = self.container.add_stream("libx264", rate.limit_denominator(10_000), ENCODING)
        self.encoder = self.stream.codec_context
        self.encoder.width, self.encoder.height = width, height
        self.encoder.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"  # 420 needs even sides
        self.stream.time_base = self.encoder.time_base = TICK
        self.encoder.sample_aspect_ratio = timing.aspect
        self.encoder.thread_type = "AUTO"
        self.duration = round(1 / rate / TICK)

    def add(self, pixels: Pixels, timing: Timing) -> None:
        picture = converter.reformat(
            av.VideoFrame.from_numpy_buffer(pixels, "rgb24"),
            self.encoder.width,
            self.encoder.height,
            self.encoder.pix_fmt,
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=ColorRange.MPEG,
        )
        self.tick = max(self.tick + 1, round(timing.start / TICK))
        picture.pts, picture.time_base = self.tick, TICK
        self._encode(picture)

    def close(self) -> None:
        with ffmpeg_explained(self.path), self.container:
            self._encode(None)

    def _encode(self, picture: av.VideoFrame | None) -> None:
        with ffmpeg_explained(self.path):
            for packet in self.stream.encode(picture):
                packet.duration = self.duration  # counts only for the last frame
                self.container.mux(packet)
