"""One picture on its way through the pipeline: an image file, or a frame of a video."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from darkpy.vision.resize import Pixels

if TYPE_CHECKING:
    from fractions import Fraction


class Timing(NamedTuple):
    start: Fraction  # seconds
    rate: Fraction  # the usual number of frames a second, of those that are taken
    aspect: Fraction  # an upright pixel's width over its height


class Frame(NamedTuple):
    name: str  # the file, spelt as it was given, or a stream's address without its password
    read: Callable[[], Pixels]  # decodes the upright (H, W, 3) RGB pixels, on whichever thread calls it
    number: int | None = None  # in a video, from 0
    timing: Timing | None = None

    @property
    def time(self) -> float | None:
        """Seconds from the start of the video."""
        return float(self.timing.start) if self.timing else None
