"""From 8-bit pixels to the network's input in one pass, at the samples that `vision.resize` chose."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from darkpy.paths.fused.kernels.base import Call, Kernel, Layout
from darkpy.paths.fused.values import Index, Ptr
from darkpy.vision.resize import MARGIN, Placement, blend

SAMPLE = np.dtype([("offset", np.int64), ("mix", np.float32)], align=True)  # two words


@lru_cache(maxsize=32)
def sample_table(placement: Placement, channels: int) -> NDArray[np.int64]:
    """Words: the bytes in a row, each axis's start and count, then a SAMPLE for each column and each row."""
    x, y = placement.samples(0), placement.samples(1)
    row = placement.picture[0] * channels
    samples = np.zeros(len(x.mix) + len(y.mix), SAMPLE)
    samples["offset"] = np.concatenate([x.cells * channels, y.cells * row])
    samples["mix"] = np.concatenate([x.mix, y.mix])
    return np.concatenate([[row, x.start, len(x.mix), y.start, len(y.mix)], samples.view(np.int64)])


@dataclass(frozen=True)
class Resize(Kernel):
    """A unit is a row. Its arguments are a picture of at least 2x2 pixels, a sample table and the output."""

    family = "resize"
    out: Layout  # of at most four channels

    @property
    def units(self) -> int:
        return self.out.shape.height

    def emit(self, call: Call) -> None:
        fn, y, (picture, table, out) = call.fn, call.unit, call.arguments(3)
        channels, _, width = self.out.shape
        row_bytes, left, columns, top, rows = (table.word(i).load_int() for i in range(5))

        def sample(index: Index) -> tuple[Index, Ptr]:
            return table.word(5 + 2 * index).load_int(), table.word(6 + 2 * index)

        with fn.when((columns + rows).differs(width + self.out.shape.height)):
            for x in fn.loop(width):
                self.out.at(out, y, x).store(fn.constant(MARGIN, 4))
        with fn.when(y > top - 1), fn.when(y < top + rows):
            row, mix = sample(columns + y - top)
            down = mix.broadcast(2 * channels)
            for x in fn.loop(columns):
                column, mix = sample(x)
                above, below = (
                    picture.load_bytes(row + i * row_bytes + column, 2 * channels) for i in (0, 1)
                )
                pair = blend(above, below, down)  # two neighbouring pixels
                first, second = (pair.pick([i + lane % channels for lane in range(4)]) for i in (0, channels))
                self.out.at(out, y, left + x).store(blend(first, second, mix.broadcast(4)) * (1 / 255))
