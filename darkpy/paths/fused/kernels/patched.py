"""Direct int8 convolution for the first layers, which have few channels and many pixels.

`Direct` rounds each window by itself, so it rounds a pixel up to nine times, and finds a scale for every few
dozen values. Here a register tile's windows are rounded once, together, as a patch with one scale. A row of
the patch is one run of floats in the source, and becomes one run of bytes in the same order.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from darkpy.graph import Array
from darkpy.paths.fused.ir.values import Index, Ptr, Vec, known, least
from darkpy.paths.fused.ir.vector import Sum
from darkpy.paths.fused.kernels.arithmetic.floats import Ahead
from darkpy.paths.fused.kernels.arithmetic.integers import Integers
from darkpy.paths.fused.kernels.arithmetic.rounding import Rounding, vector_starts
from darkpy.paths.fused.kernels.base import LINE, Call, ceil_div
from darkpy.paths.fused.kernels.direct import Direct

BYTES = 4  # in a word


@dataclass(frozen=True)
class PatchRounding(Rounding):
    """To `Rounding`, a patch is a row, and the patch's rows are pixels with very many channels."""

    real: int = BYTES  # of every four floats, those that are channels; the others may hold anything

    def load(self, at: Ptr) -> Vec:
        real = [i if i % BYTES < self.real else i - i % BYTES for i in range(self.lanes)]
        return super().load(at).pick(real)

    def round_values(self, source: Ptr, out: Ptr, *numbers: Ptr) -> None:
        factor, addend = (number.broadcast(self.lanes) for number in numbers)
        for start in vector_starts(source, self.channels // BYTES, self.lanes // BYTES, 4):
            rounded = (source + start * BYTES).load(self.lanes).times_plus(factor, addend)
            low_bytes = rounded.view("i8").pick(list(range(0, self.lanes * BYTES, BYTES)))
            (out + start).store(low_bytes ^ -128 if self.arithmetic.signed else low_bytes)


class Patched(Direct):
    """It has one group and no band. All its tiles are of one size, so a row's last two may overlap."""

    family = "patched"

    @property
    def possible(self) -> bool:
        """Whether pixels are whole words with no gaps, and a window's rows can be multiplied one by one."""
        channels, pixel = self.source.shape.channels, self.source.pixel
        dense = pixel == BYTES or (pixel == channels and pixel % BYTES == 0)
        return dense and self.window.dilation == 1 and self.run % self.arithmetic.at_a_time == 0

    @property
    def depth(self) -> int:
        return self.source.pixel

    @property
    def run(self) -> int:
        """Words in one row of a window."""
        return self.window.size[1] * self.depth // BYTES

    @property
    def run_rows(self) -> int:
        """Rows of the matrix that belong to them."""
        return self.arithmetic.matrix_rows(self.run) - self.arithmetic.matrix_rows(0)

    @property
    def tiles(self) -> int:
        return ceil_div(self.out.shape.width, self.pixels)

    @property
    def rounding(self) -> Rounding:
        assert isinstance(self.arithmetic, Integers)
        columns = (self.pixels * self.finish.pool - 1) * self.window.stride[1] + self.window.size[1]
        real = min(self.source.shape.channels, BYTES)
        half = self.source.half and real == BYTES  # compared as they lie, spare lanes would count too
        return PatchRounding(self.arithmetic, columns * self.depth, self.rows_read, self.lanes, half, real)

    @property
    def scratch(self) -> int:
        return known(self.patch(self.tiles)) + LINE

    def patch(self, tile: Index) -> Index:
        """Where in the scratch a tile's rounded patch lies."""
        return self.rounding.scratch + tile * self.rounding.arithmetic.row_words(self.rounding.depth)

    def left(self, tile: Index) -> Index:
        return least(tile * self.pixels, self.out.shape.width - self.pixels)

    def pack_panel(self, taps: Array, first: int, out: Array) -> None:
        padded = np.pad(taps, [(0, 0), (0, self.depth - taps.shape[1]), (0, 0)])
        planes = np.arange(self.depth).reshape(-1, BYTES).T.ravel()  # `pack` then puts neighbours in a word
        out[...] = self.arithmetic.pack(padded[:, planes])

    def round_windows(self, call: Call, top: Index, rows: Index) -> None:
        def patch_rows(tile: Index) -> Iterator[tuple[Ptr, Index]]:
            for i in call.fn.loop(self.rows_read):
                yield self.tap(call, self.finish.cells(top, self.left(tile))[0], i, 0, 0), i

        self.rounding.emit(self.tiles, patch_rows, lambda tile: call.scratch + self.patch(tile), call.scratch)

    def row(self, call: Call, y: Index, panel: Index) -> None:
        for tile in call.fn.long_loop(self.tiles):
            self.tile(call, y, [self.left(tile) + k for k in range(self.pixels)], panel, None)

    def sums_of(
        self, call: Call, y: Index, xs: list[Index], panel: Index, biases: list[Vec], ahead: Ahead | None
    ) -> list[list[Vec]]:
        fn, arithmetic, matrix = call.fn, self.rounding.arithmetic, self.weights(call, panel)
        patch = call.scratch + self.patch((xs[0] + self.pixels - 1) // self.pixels)
        row, (down, across) = self.rounding.channels // BYTES, self.window.stride
        cells = [cell for x in range(len(xs)) for cell in self.finish.cells(0, x)]
        starts = [patch + (i * down * row + j * across * (self.depth // BYTES)) for i, j in cells]
        zero = fn.constant(0, self.lanes, "i32")
        sums = [[Sum(zero, arithmetic.sums_in_memory) for _ in biases] for _ in cells]
        for i in fn.loop(self.window.size[0]):
            weights = matrix + i * (self.run_rows * self.panel)
            arithmetic.accumulate(sums, [start + i * row for start in starts], weights, self.run, None)

        # With one scale and one zero for the whole tile, each sum needs only a multiply-add.
        scale, zero_point = arithmetic.row_numbers(patch, self.rounding.depth, self.lanes)
        filters = arithmetic.filter_numbers(matrix, self.run * self.window.size[0], len(biases), self.lanes)
        terms = []
        for bias, (filter_scale, filter_sum) in zip(biases, filters, strict=True):
            factor = filter_scale * scale
            terms.append((factor, bias - zero_point * filter_sum * factor))
        return [
            [total.get().to_float().times_plus(*both) for total, both in zip(totals, terms, strict=True)]
            for totals in sums
        ]
