"""Convolution in which each channel has one filter of its own."""

import math
from dataclasses import dataclass

from darkpy.paths.fused.kernels.base import Call, runs
from darkpy.paths.fused.kernels.convolution import Convolution, Operands
from darkpy.paths.fused.values import Index
from darkpy.paths.fused.vector import Function, Sum


@dataclass(frozen=True)
class Depthwise(Convolution):
    """A unit is one output row. Packed weights are (panels, size, size, lanes)."""

    family = "depthwise"
    pixels: int  # outputs in a register tile, at most

    @property
    def panel_weights(self) -> int:
        return math.prod(self.window.size) * self.lanes

    @property
    def units(self) -> int:
        return self.finish.out.shape.height

    def emit(self, call: Call) -> None:
        fn, at = call.fn, self.operands(call)
        for start, count, size in runs(self.finish.out.shape.width, self.pixels):
            for i in fn.loop(count):
                for panel in fn.loop(self.panels):
                    self.tile(fn, at, call.unit, start + i * size, size, panel)

    def tile(self, fn: Function, at: Operands, y: Index, x: Index, size: int, panel: Index) -> None:
        (height, width), dilation, channel = self.window.size, self.window.dilation, panel * self.lanes
        bias = (at.bias + channel).load(self.lanes)
        corners = [self.corner(at, *cell) for i in range(size) for cell in self.finish.cells(y, x + i)]
        sums = [Sum(bias) for _ in corners]
        for i in fn.loop(height, unroll=height <= 3):
            for j in fn.loop(width, unroll=width <= 7):  # unrolled, neighbouring windows share their loads
                weight = (at.weights + ((panel * height + i) * width + j) * self.lanes).load(self.lanes)
                for corner, total in zip(corners, sums, strict=True):
                    cell = self.source.at(corner, i * dilation, j * dilation, channel)
                    total.add_product(cell.load(self.lanes), weight)
        cells = self.finish.pool**2
        for i in range(size):
            self.write(at, [total.get() for total in sums[i * cells :][:cells]], y, x + i, channel)
