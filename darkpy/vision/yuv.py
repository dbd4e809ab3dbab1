"""A video's frame as its decoder leaves it, so that only the pixels which a network samples become RGB."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from darkpy.graph import Array
from darkpy.vision.resize import Pixels


@dataclass(frozen=True, eq=False)
class Yuv:
    """Upright planes: (H, W) of brightness, and two (H / 2, W / 2) of colour."""

    planes: Sequence[Pixels]
    colours: Array  # (3, 4): for each plane, its factors for red, green and blue, and then its zero level
    convert: Callable[[], Pixels]  # all the pixels, with the values that `to_rgb` gives

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.planes[0].shape, 3


def whole(picture: Pixels | Yuv) -> Pixels:
    """All of a picture's pixels, for whatever cannot sample planes."""
    return picture.convert() if isinstance(picture, Yuv) else picture


def to_rgb(xp: Any, samples: Sequence[Any], factors: Sequence[Any]) -> Any:
    """Each plane's samples, less its zero level, to RGB. `xp` is NumPy, or a function of the fused path."""
    y, u, v = (xp.floor(sample * factor) for sample, factor in zip(samples, factors, strict=True))
    return xp.minimum(xp.maximum(y + u + v, 0), 255)
