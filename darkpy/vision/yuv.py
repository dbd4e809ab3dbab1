"""A video's frame as its decoder leaves it, so that only the pixels which a network samples become RGB."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darkpy.vision.resize import Pixels

LEVELS = 257  # one more than a byte has, since the fused path reads a little past the one that it wants
# (3, LEVELS, 4): what each level of each plane adds to red, to green, to blue, and to nothing.
Colours = NDArray[np.int16]


@dataclass(frozen=True, eq=False)
class Yuv:
    """An (H, W) plane of brightness, and two (H / 2, W / 2) of colour. Each row is contiguous."""

    planes: Sequence[Pixels]
    colours: Colours
    convert: Callable[[], Pixels]  # all the pixels, with the values that `to_rgb` gives

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.planes[0].shape, 3


def whole(picture: Pixels | Yuv) -> Pixels:
    """All of a picture's pixels, for whatever cannot sample planes."""
    return picture.convert() if isinstance(picture, Yuv) else picture


def to_rgb(planes: Sequence[Pixels], colours: Colours) -> Pixels:
    """What the planes stand for. The fused path's input does the same for the pixels that it samples."""
    y, u, v = (table.take(plane, axis=0) for table, plane in zip(colours, planes, strict=True))
    pixels: NDArray[np.int16] = y + (u + v).repeat(2, axis=0).repeat(2, axis=1)
    return pixels[..., :3].clip(0, 255).astype(np.uint8)
