"""What an argument may be, and how large an input may be.

Each size limit is far above real use, and is checked before the memory is allocated.
"""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import NamedTuple

from darkpy.errors import DarkpyError


class Limit(NamedTuple):
    most: int
    unit: str

    def check(self, amount: int, subject: object) -> None:
        if amount > self.most:
            raise DarkpyError(f"{subject}: {amount:,} {self.unit} is over the limit of {self.most:,}")


TEXT_FILE = Limit(4 << 20, "bytes of text")
CFG_LINES = Limit(100_000, "lines")
LAYERS = Limit(5_000, "layers")
SOURCES = Limit(64, "source layers")
WINDOW = Limit(1_024, "pixels")  # a size, stride, dilation or padding
TENSOR = Limit(1 << 30, "bytes in one tensor")
LOWERED = Limit(8 << 30, "bytes of windows")  # the im2col matrix of a layer
ALL_TENSORS = Limit(16 << 30, "bytes of tensors")
WEIGHTS = Limit(4 << 30, "bytes of weights")
PIXELS = Limit(250_000_000, "pixels")
CANDIDATES = Limit(250_000, "candidate boxes")
RIVALS = Limit(100_000, "competing boxes")  # NMS compares every pair of one class
TILE_BOXES = Limit(5_000, "boxes in one tile")
THREADS = Limit(256, "threads")


def fraction(name: str, value: object) -> float:
    """Check that the argument `name` is a number from 0 to 1."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise DarkpyError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def non_negative(name: str, value: object) -> float:
    """Check that the argument `name` is a finite number from 0 up."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise DarkpyError(f"{name} must be a number from 0 up, not {value!r}")
    return float(value)


def count(name: str, value: object) -> int:
    """Check that the argument `name` is a whole number from 1 up."""
    if not isinstance(value, Integral) or int(value) < 1:
        raise DarkpyError(f"{name} must be a whole number from 1 up, not {value!r}")
    return int(value)


def checked_size(size: object) -> tuple[int, int] | None:
    """(width, height) from a pair or from one number."""
    if size is None:
        return None
    sides = list(size) if isinstance(size, Iterable) and not isinstance(size, str) else [size, size]
    if len(sides) != 2:
        raise DarkpyError(f"size must be (width, height) or one number, not {size!r}")
    return count("size", sides[0]), count("size", sides[1])
