"""The planes of a large picture, for a network to sample. Most of its pixels then need no converting.

The sampled ones must come out just as FFmpeg would make them. How it rounds depends on its version and on
the processor, so each kind of picture is first tried on a pattern. If FFmpeg differs, it does the work.
"""

import random
from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import av
import numpy as np

from darkpy.errors import DarkpyError
from darkpy.pipeline.video.pixels import HDR, Orientation, shown
from darkpy.vision.resize import Pixels
from darkpy.vision.yuv import LEVELS, Colours, Yuv, to_rgb

FORMATS = ("yuv420p", "yuvj420p")
LARGE = 1280 * 720  # pixels; a smaller picture is sooner converted whole
TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
SHARES = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)  # of red and blue in grey: BT.601, 709 and 2020
RANGES = (16, 219, 224), (0, 255, 255)  # black's level, and the spans of brightness and of colour
STEPS = 8192  # FFmpeg's factors are whole numbers of such parts
PATTERN = 1 << 14  # pixels, among which each level of each plane comes up many times


def planes_of(picture: av.VideoFrame, orientation: Orientation, name: str) -> Yuv | None:
    """None if the picture is better converted whole, or must be."""
    width, height, form = picture.width, picture.height, picture.format.name
    if form not in FORMATS or width * height < LARGE or width % 2 or height % 2:
        return None
    upright = orientation == Orientation() and picture.planes[0].line_size > 0
    if not upright or picture.interlaced_frame or picture.color_trc in HDR:
        return None
    if (colours := _colours(form, width, *(getattr(picture, tag) for tag in TAGS))) is None:
        return None
    return Yuv(_planes(picture), colours, lambda: shown(picture, orientation, name, view=True))


def _planes(picture: av.VideoFrame) -> list[Pixels]:
    return [
        np.ndarray((plane.height, plane.width), np.uint8, memoryview(plane), strides=(plane.line_size, 1))
        for plane in picture.planes
    ]


@lru_cache(maxsize=64)
def _colours(form: str, width: int, *tags: int) -> Colours | None:
    """The `colours` with which `to_rgb` gives FFmpeg's pixels for such pictures, if any do."""
    pattern = av.VideoFrame(width, 2 * (PATTERN // width // 2 + 1), form)
    for tag, value in zip(TAGS, tags, strict=True):
        setattr(pattern, tag, value)
    for seed, plane in enumerate(pattern.planes):
        plane.update(random.Random(seed).randbytes(plane.buffer_size))
    try:
        expected = shown(pattern, Orientation(), "a pattern")
    except DarkpyError:  # whoever reads the frame will be told
        return None
    planes = _planes(pattern)
    return next((each for each in _standards() if np.array_equal(to_rgb(planes, each), expected)), None)


def _standards() -> Iterator[Colours]:
    for (black, bright, coloured), (red, blue) in product(RANGES, SHARES):
        u, v, green = 2 * (1 - blue), 2 * (1 - red), 1 - red - blue
        factors = np.array([[1, 1, 1, 0], [0, -u * blue / green, u, 0], [v, -v * red / green, 0, 0]])
        factors = np.round(factors * 255 / [[bright], [coloured], [coloured]] * STEPS) / STEPS
        levels = np.arange(LEVELS) - [[black], [128], [128]]
        yield np.floor(levels[..., None] * factors[:, None]).astype(np.int16)
