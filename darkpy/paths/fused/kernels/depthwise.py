"""Convolution in which each channel has one filter of its own."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

from darkpy.paths.fused.ir.values import Index
from darkpy.paths.fused.ir.vector import Sum
from darkpy.paths.fused.kernels.base import Call, runs
from darkpy.paths.fused.kernels.convolution import Convolution


@dataclass(frozen=True)
class Depthwise(Convolution):
    """Packed weights are (panels, size, size, lanes)."""

    family = "depthwise"
    pixels: int  # outputs in a register tile, at most

    @property
    def panel_weights(self) -> int:
        return math.prod(self.window.size) * self.lanes

    def emit(self, call: Call) -> None:
        """It goes through its source in the order in which that lies."""
        if self.source.blocks:
            for panel in call.fn.long_loop(self.panels):
                for xs in self.tiles(call.fn.loop):
                    self.tile(call, xs, panel)
        else:
            for xs in self.tiles(call.fn.long_loop):
                for panel in call.fn.long_loop(self.panels):
                    self.tile(call, xs, panel)

    def tiles(self, loop: Callable[[int], Iterator[Index]]) -> Iterator[list[Index]]:
        """The columns of each register tile in a row."""
        for start, count, size in runs(self.out.shape.width, self.pixels):
            for i in loop(count):
                yield [start + i * size + k for k in range(size)]

    def tile(self, call: Call, xs: list[Index], panel: Index) -> None:
        fn, y, (height, width), channel = call.fn, call.unit, self.window.size, panel * self.lanes
        bias = self.bias(call, channel)
        sums = [[(cell, Sum(bias)) for cell in self.finish.cells(y, x)] for x in xs]
        for i in fn.loop(height, unroll=height <= 3):
            for j in fn.loop(width, unroll=width <= 7):  # unrolled, neighbouring windows share their loads
                weight = (self.weights(call, panel) + (i * width + j) * self.lanes).load(self.lanes)
                for cell, total in chain(*sums):
                    total.add_product(self.tap(call, cell, i, j, channel).load(self.lanes), weight)
        for x, cells in zip(xs, sums, strict=True):
            self.write(call, [total.get() for _, total in cells], y, x, channel)
