"""3x3 convolution with fewer multiplications, by Winograd's method, at stride 1 or 2.

The output is cut into tiles. A block of tiles is transformed into a thread's scratch, where each position
of a tile becomes a small matrix product over the channels. Its results are transformed back and finished.
"""

import math
from dataclasses import dataclass

import numpy as np

from darkpy.graph import Array
from darkpy.paths.fused.cook_toom import Algorithm, three_taps
from darkpy.paths.fused.kernels.base import LINE, Call, ceil_div, round_up
from darkpy.paths.fused.kernels.convolution import Ahead, Convolution, Operands, multiply
from darkpy.paths.fused.kernels.transform import gather, spread
from darkpy.paths.fused.values import Index, Ptr, least
from darkpy.paths.fused.vector import Function, Sum


def odd_lines(floats: int) -> int:
    """A stride of an odd number of cache lines, so that its multiples fall in different cache sets."""
    return (ceil_div(floats, LINE) | 1) * LINE


@dataclass(frozen=True)
class Winograd(Convolution):
    """A unit is one panel of one block. Packed weights are (panels, weights y, weights x, C, panel)."""

    family = "winograd"
    tile: tuple[int, int]  # outputs, y and x
    vectors: int  # across a register tile
    stack: int  # tiles down a register tile
    blocks: int
    prefetch: bool

    @property
    def name(self) -> str:
        return f"winograd {self.tile[1]}x{self.tile[0]}"

    @property
    def axes(self) -> tuple[Algorithm, Algorithm]:
        return three_taps(self.tile[0], self.window.stride[0]), three_taps(
            self.tile[1], self.window.stride[1]
        )

    @property
    def grid(self) -> tuple[int, int]:
        """Tiles down and across."""
        _, height, width = self.finish.out.shape
        return ceil_div(height * self.finish.pool, self.tile[0]), ceil_div(
            width * self.finish.pool, self.tile[1]
        )

    @property
    def positions(self) -> int:
        return math.prod(len(axis.b) for axis in self.axes)

    @property
    def stacks(self) -> int:
        return ceil_div(math.prod(self.grid), self.stack)

    @property
    def panel(self) -> int:
        return self.vectors * self.lanes

    @property
    def panel_weights(self) -> int:
        return math.prod(len(axis.g) for axis in self.axes) * self.source.shape.channels * self.panel

    @property
    def multiplied(self) -> int:
        tiles = self.stacks * self.stack
        return 2 * self.positions * tiles * self.source.shape.channels * self.panels * self.panel

    @property
    def units(self) -> int:
        return self.blocks * self.panels

    # The scratch holds the inputs as (positions, tiles, C) and then the products as (positions, tiles, panel).

    @property
    def _block_stacks(self) -> int:
        return ceil_div(self.stacks, self.blocks)

    @property
    def _input_tile(self) -> int:
        floats = round_up(self.source.shape.channels, self.lanes)
        return odd_lines(floats) if floats >= 256 else floats

    @property
    def _input_position(self) -> int:
        return odd_lines(self._block_stacks * self.stack * self._input_tile)

    @property
    def _product_position(self) -> int:
        return odd_lines(self._block_stacks * self.stack * self.panel)

    @property
    def scratch(self) -> int:
        return self.positions * (self._input_position + self._product_position)

    def pack_panel(self, taps: Array, first: int, out: Array) -> None:
        both = np.kron(*(np.array(axis.g) for axis in self.axes)).astype(np.float32)
        np.matmul(both, taps.reshape(len(taps), -1), out=out.reshape(len(both), -1))

    def emit(self, call: Call) -> None:
        fn, at = call.fn, self.operands(call)
        block, panel = call.unit // self.panels, call.unit % self.panels
        start, end = ((block + i) * self.stacks // self.blocks for i in (0, 1))
        tiles = least(end * self.stack, math.prod(self.grid)) - start * self.stack
        inputs, products = call.scratch, call.scratch + self.positions * self._input_position

        # Unless this thread's last unit left this very block in the scratch.
        with fn.when(((call.previous + self.panels) // self.panels).differs(block + 1)):
            for i in fn.loop(tiles):
                self.transform_input(fn, at, start * self.stack + i, inputs + i * self._input_tile)
        self.multiply_block(fn, inputs, at.weights + panel * self.panel_weights, products, end - start)
        for i in fn.loop(tiles):
            self.transform_output(fn, at, start * self.stack + i, panel, products + i * self.panel)

    def transform_input(self, fn: Function, at: Operands, tile: Index, out: Ptr) -> None:
        down, across = self.axes
        _, height, width = self.window.padded(self.source.shape)
        top = tile // self.grid[1] * (self.tile[0] * self.window.stride[0])
        left = tile % self.grid[1] * (self.tile[1] * self.window.stride[1])
        # A tile that overhangs the map reads the last row or column again, for outputs that are dropped.
        ys = [least(top + i, height - 1) for i in range(len(down.b[0]))]
        xs = [least(left + j, width - 1) for j in range(len(across.b[0]))]
        for v in fn.loop(ceil_div(self.source.shape.channels, self.lanes)):
            origin = self.corner(at, 0, 0) + v * self.lanes
            rows = [spread(across.b, [self.source.at(origin, y, x).load(self.lanes) for x in xs]) for y in ys]
            for j, column in enumerate(zip(*rows, strict=True)):
                for i, value in enumerate(spread(down.b, list(column))):
                    (out + (i * len(across.b) + j) * self._input_position + v * self.lanes).store(value)

    def multiply_block(self, fn: Function, inputs: Ptr, weights: Ptr, products: Ptr, stacks: Index) -> None:
        (down, across), depth = self.axes, self.source.shape.channels
        pace = ceil_div(self.panel, self.stacks // self.blocks)
        for position in fn.loop(self.positions):
            i, j = position // len(across.b), position % len(across.b)
            index = least(i, len(down.g) - 1) * len(across.g) + least(j, len(across.g) - 1)
            matrix = weights + index * (depth * self.panel)
            for stack in fn.loop(stacks):
                tiles = [stack * self.stack + t for t in range(self.stack)]
                sums = [[Sum(fn.constant(0, self.lanes)) for _ in range(self.vectors)] for _ in tiles]
                rows = [inputs + position * self._input_position + tile * self._input_tile for tile in tiles]
                ahead = Ahead(matrix + depth * self.panel + stack * (depth * pace), pace)
                multiply(fn, sums, rows, matrix, depth, self.lanes, ahead if self.prefetch else None)
                for tile, totals in zip(tiles, sums, strict=True):
                    out = products + position * self._product_position + tile * self.panel
                    for v, total in enumerate(totals):
                        (out + v * self.lanes).store(total.get())

    def transform_output(self, fn: Function, at: Operands, tile: Index, panel: Index, products: Ptr) -> None:
        (down, across), pool, (_, height, width) = self.axes, self.finish.pool, self.finish.out.shape
        high, wide = self.tile[0] // pool, self.tile[1] // pool
        ys = [least(tile // self.grid[1] * high + i, height - 1) for i in range(high)]
        xs = [least(tile % self.grid[1] * wide + j, width - 1) for j in range(wide)]
        for v in fn.loop(least(self.vectors, ceil_div(self.filters, self.lanes) - panel * self.vectors)):
            channel, n = panel * self.panel + v * self.lanes, len(across.b)
            cells = [
                products + position * self._product_position + v * self.lanes
                for position in range(self.positions)
            ]
            columns = [gather(down.a, [cell.load(self.lanes) for cell in cells[j::n]]) for j in range(n)]
            bias = (at.bias + channel).load(self.lanes)
            # Backwards, because the outputs that overhang land on the last real one, which must come later.
            for i in reversed(range(high)):
                rows = [gather(across.a, [column[i * pool + k] for column in columns]) for k in range(pool)]
                for j in reversed(range(wide)):
                    sums = [total + bias for row in rows for total in row[j * pool :][:pool]]
                    self.write(at, sums, ys[i], xs[j], channel)
