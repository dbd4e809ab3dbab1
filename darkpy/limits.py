"""How large an input may be. Each limit is far above real use and is checked before the allocation."""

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
THREADS = Limit(256, "threads")
