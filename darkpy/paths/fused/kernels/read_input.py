"""The network's input, from the caller's planes or straight from 8-bit pixels."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from darkpy.paths.fused.ir.values import Index, Ptr, Vec, equal, least, unequal
from darkpy.paths.fused.kernels.base import Call, Kernel, ceil_div, power_below
from darkpy.paths.fused.kernels.transpose import interleave
from darkpy.vision.resize import MARGIN, Placement, blend

SAMPLE = np.dtype([("offset", np.int64), ("mix", np.float32)], align=True)  # two words
PIXEL = 4  # floats in a pixel of the output, so this kernel takes at most four channels


@lru_cache(maxsize=64)
def sample_table(placement: Placement, strides: tuple[int, ...]) -> NDArray[np.int64]:
    """Tells the kernel where to read a picture of any size, whose rows and pixels have these byte strides.

    It holds 64-bit integers. For x and then y: the bytes from one pixel to its neighbour, the first cell of
    the network's input that the picture covers, and how many. Then a SAMPLE for each such column and row.
    """
    header, tables = [], []
    for axis, stride in enumerate(strides[1::-1]):
        start, cells, mix = placement.samples(axis)
        if stride < 0:  # of two neighbours, the kernel takes first the one at the lower address
            cells, mix = cells + 1, 1 - mix
        samples = np.zeros(len(mix), SAMPLE)
        samples["offset"], samples["mix"] = cells * stride, mix
        header += [abs(stride), start, len(mix)]
        tables.append(samples.view(np.int64))
    return np.concatenate([header, *tables])


@dataclass(frozen=True)
class ReadInput(Kernel):
    """Its extra is the address of a sample table, and its source is then a picture of at least 2x2 pixels.

    If that address is null, the source is (C, H, W) floats of the network's own size.
    """

    family = "input"
    most_lanes: int

    @property
    def extras(self) -> int:
        return 1

    @property
    def cycles(self) -> int:
        return self.out.shape.size

    def emit(self, call: Call) -> None:
        with call.fn.when(equal(call.extras[0].address(), 0)):
            self.from_planes(call)
        with call.fn.when(unequal(call.extras[0].address(), 0)):
            self.from_pixels(call, call.extras[0])

    def from_planes(self, call: Call) -> None:
        y, (channels, _, width) = call.unit, self.out.shape
        lanes = power_below(min(self.most_lanes, width))
        for block in call.fn.loop(ceil_div(width, lanes)):
            x = least(block * lanes, width - lanes)
            planes = [self.source.at(call.source, y, x, c % channels).load(lanes) for c in range(PIXEL)]
            for i, vector in enumerate(interleave(planes)):
                self.out.at(call.out, y, x, i * lanes).store(vector)

    def from_pixels(self, call: Call, table: Ptr) -> None:
        """Resize and scale to [0, 1] in one pass, at the samples that `vision.resize` chose."""
        fn, y, (channels, height, width) = call.fn, call.unit, self.out.shape
        across, left, columns, below, top, rows = (table.entry(i).load_int() for i in range(6))
        out = self.out.at(call.out, y, 0)

        def sample(index: Index) -> tuple[Index, Ptr]:
            return table.entry(6 + 2 * index).load_int(), table.entry(7 + 2 * index)

        def pair(at: Index) -> Vec:
            """Two neighbouring pixels. Three bytes are loaded as four, with one from between the two."""
            one = call.source.plus_bytes(at)
            first, second = (p.load_bytes(channels + spare) for p in (one, one.plus_bytes(across - spare)))
            return first.pick(list(range(2 * first.lanes)), second).to_float()

        spare = int(channels == 3)
        with fn.when(unequal(columns + rows, width + height)):
            for x in fn.loop(width):
                (out + x * PIXEL).store(fn.constant(MARGIN, PIXEL))
        with fn.when(y > top - 1), fn.when(y < top + rows):
            row, mix = sample(columns + y - top)
            following, _ = sample(columns + least(y - top + 1, rows - 1))
            down = mix.broadcast(2 * (channels + spare))
            for x in fn.loop(columns):
                column, mix = sample(x)
                for start in following, following + below:  # the processor cannot guess which rows come next
                    call.source.plus_bytes(start + column).prefetch()
                both = blend(pair(row + column), pair(row + column + below), down)
                starts = 0, channels + 2 * spare
                first, second = (both.pick([start + c % channels for c in range(PIXEL)]) for start in starts)
                (out + (left + x) * PIXEL).store(blend(first, second, mix.broadcast(PIXEL)) * (1 / 255))
