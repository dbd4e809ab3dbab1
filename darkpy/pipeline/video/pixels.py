"""From a decoded picture to the pixels that a player would show."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import LifoQueue
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from darkpy.errors import DarkpyError
from darkpy.system import usable_cpus
from darkpy.vision.image import read_pixels
from darkpy.vision.resize import Pixels

HDR = (ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084)  # HLG and PQ


class _Converter(threading.local):
    """A pixel format converter for each thread: one is slow to set up, and cannot be shared."""

    def __init__(self) -> None:
        self.reformat = VideoReformatter().reformat


converter = _Converter()

# FFmpeg takes seconds to build its table of HDR colours, so these converters outlive the threads.
_hdr_converters: LifoQueue[VideoReformatter] = LifoQueue()
for _ in range(usable_cpus()):
    _hdr_converters.put(VideoReformatter())


class Orientation(NamedTuple):
    """One of the eight ways to show a picture: turned anticlockwise, and then perhaps mirrored."""

    turns: int = 0
    mirrored: bool = False

    @classmethod
    def of(cls, picture: av.VideoFrame) -> Orientation:
        if (matrix := picture.side_data.get("DISPLAYMATRIX")) is None:
            return cls()
        # A player shows the stored point (x, y) at (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        mirrored = a * d < b * c
        return cls(round(math.atan2(-b, -a if mirrored else a) / (math.pi / 2)) % 4, mirrored)


def shown(
    picture: av.VideoFrame, orientation: Orientation, name: str, channels: int = 3, view: bool = False
) -> Pixels:
    """The upright (H, W, channels) pixels of a picture, in ordinary colours."""
    with ffmpeg_explained(f"{name}: the video's colours cannot be converted"):
        pixels = _converted(picture)
    turned = np.rot90(pixels, orientation.turns) if orientation.turns else pixels
    return read_pixels(turned[:, ::-1] if orientation.mirrored else turned, channels, view=view)


@contextmanager
def ffmpeg_explained(subject: object) -> Iterator[None]:
    """Turn FFmpeg's errors into a DarkpyError about `subject`."""
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        # The original error is dropped, because it quotes the address with any password in it.
        raise DarkpyError(f"{subject}: {error.strerror}") from None


def _converted(picture: av.VideoFrame) -> Pixels:
    form = "rgba" if any(part.is_alpha for part in picture.format.components) else "rgb24"
    if picture.color_trc not in HDR:
        return np.asarray(converter.reformat(picture, format=form, threads=1).to_ndarray(), np.uint8)
    hdr = _hdr_converters.get()
    try:
        ordinary = hdr.reformat(
            picture,
            format=form,
            dst_color_trc=ColorTrc.BT709,
            dst_color_primaries=ColorPrimaries.BT709,
            threads=1,
        )
        return np.asarray(ordinary.to_ndarray(), np.uint8)
    finally:
        _hdr_converters.put(hdr)
