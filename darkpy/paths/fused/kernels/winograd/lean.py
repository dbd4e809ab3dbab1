"""Winograd convolution that transforms its weights as it goes.

Transformed weights are four to seven times as large as plain ones. In a deep layer each is used for only a
few tiles, so reading them from memory takes longer than multiplying by them. This kernel keeps plain weights,
and transforms one row of positions for a few channels at a time, so that the result never leaves the cache.
"""

import numpy as np

from darkpy.graph import Array
from darkpy.paths.fused.ir.values import Index, Ptr, equal, least
from darkpy.paths.fused.kernels.arithmetic.floats import Ahead
from darkpy.paths.fused.kernels.base import LINE, Call, ceil_div, odd_lines
from darkpy.paths.fused.kernels.winograd.cook_toom import Algorithm
from darkpy.paths.fused.kernels.winograd.kernel import Winograd
from darkpy.paths.fused.kernels.winograd.transform import spread

TAPS = 9


class LeanWinograd(Winograd):
    """It works in floats only. Packed weights are (panels, C, 3, 3, panel)."""

    @property
    def name(self) -> str:
        return f"lean {super().name}"

    @property
    def axes(self) -> list[Algorithm]:
        return [axis.with_simple_g() for axis in super().axes]

    @property
    def chunk(self) -> int:
        return LINE  # any more, and a row of transformed weights would outgrow the first-level cache

    @property
    def panel_weights(self) -> int:
        return TAPS * self.source.shape.channels * self.panel

    @property
    def matrix(self) -> int:
        """In the scratch, where the transformed weights lie."""
        return odd_lines(self.chunk * self.panel)

    @property
    def scratch(self) -> int:
        return super().scratch + len(self.axes[1].g) * self.matrix

    def pack_panel(self, taps: Array, first: int, out: Array) -> None:
        np.copyto(out.reshape(-1, TAPS, self.panel), taps.swapaxes(0, 1))

    def multiply_block(self, call: Call, weights: Ptr, stacks: Index) -> None:
        fn, scratch = call.fn, call.scratch
        (down, across), matrices = self.axes, scratch + super().scratch
        for v in fn.loop(self.product(self.positions, 0) // self.lanes):
            (scratch + v * self.lanes).store(fn.constant(0, self.lanes))
        pace = ceil_div(TAPS * self.panel, self.positions * (self.stacks // self.blocks))
        for chunk in fn.loop(self.chunks):
            plain = weights + chunk * (self.chunk * TAPS * self.panel)
            depth: Index = self.chunk
            if self.source.shape.channels % self.chunk:
                depth = least(depth, self.source.shape.channels - chunk * self.chunk)
            for i in fn.loop(len(down.b)):
                for row, factors in enumerate(down.g):
                    with fn.when(equal(i, row)):
                        self.transform_weights(plain, factors, depth, matrices)
                for j in fn.loop(len(across.b)):
                    position = i * len(across.b) + j
                    matrix = matrices + least(j, len(across.g) - 1) * self.matrix
                    for stack in fn.loop(stacks):
                        steps = TAPS * self.panel + (position * stacks + stack) * pace
                        ahead = Ahead(plain + steps * self.chunk, pace)
                        sums = self.multiply_stack(scratch, chunk, position, stack, matrix, depth, ahead)
                        for cell, total in sums:
                            cell.store(total + cell.load(self.lanes))

    def transform_weights(self, plain: Ptr, factors: list[float], depth: Index, out: Ptr) -> None:
        """One row of positions: the three rows of taps mixed by `factors`, then spread across."""
        for k in plain.fn.loop(depth):
            for lane in range(0, self.panel, self.lanes):
                taps = [(plain + (k * TAPS + t) * self.panel + lane).load(self.lanes) for t in range(TAPS)]
                mixed = [spread([factors], taps[j::3])[0] for j in range(3)]
                for j, value in enumerate(spread(self.axes[1].g, mixed)):
                    (out + j * self.matrix + k * self.panel + lane).store(value)
