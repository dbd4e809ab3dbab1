"""One picture on its way through the pipeline: an image file, or a frame of a video."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

from darkpy.vision.resize import Pixels
from darkpy.vision.yuv import Yuv

if TYPE_CHECKING:
    from fractions import Fraction


class Reader(Protocol):
    def __call__(self, channels: int = 3, /, *, view: bool = False) -> Pixels:
        """Decode the upright (H, W, channels) pixels, on whichever thread calls: grey, RGB or RGBA.

        With `view`, they need not be contiguous.
        """


class Timing(NamedTuple):
    start: Fraction  # seconds
    rate: Fraction  # the usual number of frames a second, of those that are taken
    aspect: Fraction  # an upright pixel's width over its height


class Frame(NamedTuple):
    name: str  # the file, spelt as it was given, or what may be shown of a stream's address
    read: Reader
    number: int | None = None  # in a video or among a TIFF's pages, from 0
    timing: Timing | None = None
    live: bool = False  # whether it comes from a camera
    dropped: int = 0  # a camera's frames since the last one, which nobody was ready for
    yuv: Yuv | None = None  # the same picture before it is converted, if a network can sample that

    @property
    def camera(self) -> str | None:
        """Its name if it is live. Files come one at a time, so as a key, None stands for the present one."""
        return self.name if self.live else None

    @property
    def time(self) -> float | None:
        """Seconds from the start of the video or, from a camera, Unix time."""
        return float(self.timing.start) if self.timing else None
