"""The network's input, from the caller's planes or straight from 8-bit pixels or a video's planes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from darkpy.paths.fused.ir.values import Index, Ptr, Vec, equal, least, unequal
from darkpy.paths.fused.kernels.base import LINE, Call, Kernel, ceil_div, power_below
from darkpy.paths.fused.kernels.transpose import interleave
from darkpy.vision.resize import MARGIN, Pixels, Placement, blend
from darkpy.vision.yuv import LEVELS, Yuv

SAMPLE = np.dtype([("offset", np.int64), ("mix", np.float32)], align=True)  # two words
PIXEL = 4  # floats in a pixel of the output, so this kernel takes at most four channels
SHRUNK = 1, 2, 2  # how many times smaller each of a video's planes is, both across and down

# Reads along one row: from a column's offset, the pixel there with the one beside it, and the two below.
Neighbours = Callable[[Index], list[Vec]]
Along = Callable[[Index, Index], Neighbours]  # takes the offsets of that row and of the next to be sampled


def arguments_for(picture: Pixels | Yuv, placement: Placement) -> list[np.ndarray | None]:
    """The kernel's source and its extras, for a picture that must outlive the pass."""
    if isinstance(picture, Yuv):
        places = [number for plane in picture.planes for number in (plane.ctypes.data, plane.strides[0])]
        return [
            np.array([picture.shape[1], *places], np.int64),
            sample_table(placement, (1, 1)),
            picture.colours,
        ]
    scattered = picture.shape[2] > 1 and picture.strides[2] != 1
    if scattered or 0 in picture.strides[:2]:  # any other view is read where it lies
        picture = picture.copy()
    return [picture, sample_table(placement, picture.strides), None]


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


def _joined(first: Vec, second: Vec) -> Vec:
    return first.pick(list(range(2 * first.lanes)), second)


@dataclass(frozen=True)
class ReadInput(Kernel):
    """Its extras are a sample table and a `Yuv`'s colours. Either may be null, which says what its source is.

    With neither, that is (C, H, W) floats of the network's own size. With a table, it is a picture of at
    least 2x2 pixels. With both, it holds a `Yuv`'s width, then each plane's address and row stride.
    """

    family = "input"
    most_lanes: int

    @property
    def extras(self) -> int:
        return 2

    @property
    def cycles(self) -> int:
        return self.out.shape.size

    def emit(self, call: Call) -> None:
        fn, (table, colours) = call.fn, call.extras
        with fn.when(equal(table.address(), 0)):
            self.from_floats(call)
        with fn.when(unequal(table.address(), 0)), fn.when(equal(colours.address(), 0)):
            self.from_pixels(call, table)
        if self.out.shape.channels == 3:
            with fn.when(unequal(colours.address(), 0)):
                self.from_yuv(call, table, colours)

    def from_floats(self, call: Call) -> None:
        y, (channels, _, width) = call.unit, self.out.shape
        lanes = power_below(min(self.most_lanes, width))
        for block in call.fn.loop(ceil_div(width, lanes)):
            x = least(block * lanes, width - lanes)
            planes = [self.source.at(call.source, y, x, c % channels).load(lanes) for c in range(PIXEL)]
            for i, vector in enumerate(interleave(planes)):
                self.out.at(call.out, y, x, i * lanes).store(vector)

    def from_pixels(self, call: Call, table: Ptr) -> None:
        channels, across, below = self.out.shape.channels, *(table.entry(i).load_int() for i in (0, 3))
        spare = int(channels == 3)

        def pair(at: Index) -> Vec:
            """Two neighbouring pixels. Three bytes are loaded as four, with one from between the two."""
            one = call.source.plus_bytes(at)
            first, second = (p.load_bytes(channels + spare) for p in (one, one.plus_bytes(across - spare)))
            return _joined(first, second).to_float()

        def along(row: Index, following: Index) -> Neighbours:
            def neighbours(column: Index) -> list[Vec]:
                for start in following, following + below:  # the processor cannot guess which rows come next
                    call.source.plus_bytes(start + column).prefetch()
                return [pair(row + column), pair(row + column + below)]

            return neighbours

        self.resize(call, table, along, second=channels + 2 * spare)

    def from_yuv(self, call: Call, table: Ptr, colours: Ptr) -> None:
        """`vision.yuv.to_rgb`, for the sampled pixels alone. The table's offsets count rows and columns."""
        fn, width = call.fn, call.source.load_int()
        planes = [(call.source.entry(i).load_ptr(), call.source.entry(i + 1).load_int()) for i in (1, 3, 5)]

        def row_of(y: Index) -> list[Ptr]:
            return [start.plus_bytes(y // SHRUNK[i] * stride) for i, (start, stride) in enumerate(planes)]

        def pixel(row: list[Ptr], x: Index) -> Vec:
            """Eight lanes are quicker to load than the four that are wanted."""
            levels = (row[i].plus_bytes(x // SHRUNK[i]).load_byte() for i in range(3))
            y, u, v = (colours.entry(LEVELS * i + level).load(8, "i16") for i, level in enumerate(levels))
            return (y + u + v).pick(list(range(PIXEL)))

        def along(y: Index, following: Index) -> Neighbours:
            rows, coming = [row_of(y), row_of(y + 1)], [row_of(following), row_of(following + 1)]
            for line in fn.loop(width // (4 * LINE)):
                for row, i in product(coming, range(3)):
                    (row[i] + line * (LINE // SHRUNK[i])).prefetch()

            def neighbours(x: Index) -> list[Vec]:
                four = _joined(*(_joined(pixel(row, x), pixel(row, x + 1)) for row in rows)).to_float()
                four = fn.minimum(fn.maximum(four, 0), 255)
                return [four.pick(list(range(start, start + 2 * PIXEL))) for start in (0, 2 * PIXEL)]

            return neighbours

        self.resize(call, table, along, second=PIXEL)

    def resize(self, call: Call, table: Ptr, along: Along, second: int) -> None:
        """Resize and scale to [0, 1] in one pass, at the samples that `vision.resize` chose.

        `second` is the lane at which the second of two neighbouring pixels starts.
        """
        fn, y, (channels, height, width) = call.fn, call.unit, self.out.shape
        left, columns, top, rows = (table.entry(i).load_int() for i in (1, 2, 4, 5))
        out = self.out.at(call.out, y, 0)

        def sample(index: Index) -> tuple[Index, Ptr]:
            return table.entry(6 + 2 * index).load_int(), table.entry(7 + 2 * index)

        with fn.when(unequal(columns + rows, width + height)):
            for x in fn.loop(width):
                (out + x * PIXEL).store(fn.constant(MARGIN, PIXEL))
        with fn.when(y > top - 1), fn.when(y < top + rows):
            row, mix = sample(columns + y - top)
            following, _ = sample(columns + least(y - top + 1, rows - 1))
            down, neighbours = mix.load(1), along(row, following)
            for x in fn.loop(columns):
                column, mix = sample(x)
                above, below = neighbours(column)
                both = blend(above, below, down.pick([0] * above.lanes))
                one, other = (
                    both.pick([start + c % channels for c in range(PIXEL)]) for start in (0, second)
                )
                (out + (left + x) * PIXEL).store(blend(one, other, mix.broadcast(PIXEL)) * (1 / 255))
