"""Writing an H.264 video whose frames keep their source's times."""

from fractions import Fraction
from pathlib import Path

import av
from av.video.reformatter import ColorRange, Colorspace

from darkpy.errors import explained
from darkpy.pipeline.frame import Frame, Timing
from darkpy.pipeline.video.pixels import converter, ffmpeg_explained
from darkpy.vision.resize import Pixels

TICK = Fraction(1, 120_000)  # seconds; at every usual rate, even 30000/1001, a frame lasts whole ticks
SLOWEST = Fraction(1, 3600)  # frames a second; MP4 counts a frame's ticks in 32 bits
# Written a second at a time, so that it plays after a kill; closing makes an ordinary MP4 of it.
MUXING = {"movflags": "hybrid_fragmented+delay_moov", "frag_duration": "1000000", "flush_packets": "1"}
ENCODING = {"preset": "superfast", "crf": "21", "bf": "0", "colorspace": "smpte170m"}


class VideoWriter:
    def __init__(self, path: Path, first: Pixels, frame: Frame, comment: str) -> None:
        assert frame.timing
        timing, mp4 = frame.timing, path.suffix.lower() in (".mp4", ".mov", ".m4v")
        self.path, (height, width), self.tick = path, first.shape[:2], -1
        self.origin = timing.start if frame.live else 0
        rate = max(timing.rate, SLOWEST).limit_denominator(10_000)
        # AVI has no timestamps: it stores an empty frame for each tick that has none.
        coarse = Fraction(1, 60) if frame.live else 1 / rate
        self.time_base = coarse if path.suffix.lower() == ".avi" else TICK
        with explained(path), ffmpeg_explained(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self.container = av.open(f"file:{path}", "w", container_options=MUXING if mp4 else {})
            self.container.metadata["comment"] = comment
            self.stream = self.container.add_stream("libx264", rate, ENCODING)
        self.encoder = self.stream.codec_context
        self.encoder.width, self.encoder.height = width, height
        self.encoder.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"  # 420 needs even sides
        self.stream.time_base = self.encoder.time_base = self.time_base
        self.encoder.sample_aspect_ratio = timing.aspect
        self.encoder.thread_type = "AUTO"
        self.duration = round(1 / rate / self.time_base)

    def seconds(self, timing: Timing) -> Fraction:
        """Where a frame lies in this video."""
        return timing.start - self.origin

    def add(self, pixels: Pixels, timing: Timing) -> None:
        picture = converter.reformat(
            av.VideoFrame.from_numpy_buffer(pixels, "rgb24"),
            self.encoder.width,
            self.encoder.height,
            self.encoder.pix_fmt,
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=ColorRange.MPEG,
        )
        self.tick = max(self.tick + 1, round(self.seconds(timing) / self.time_base))
        picture.pts, picture.time_base = self.tick, self.time_base
        self._encode(picture)

    def close(self) -> None:
        with ffmpeg_explained(self.path), self.container:
            self._encode(None)

    def _encode(self, picture: av.VideoFrame | None) -> None:
        with ffmpeg_explained(self.path):
            for packet in self.stream.encode(picture):
                packet.duration = self.duration  # counts only for the last frame
                self.container.mux(packet)
