"""3x3 convolution with fewer multiplications, by Winograd's method, at stride 1 or 2.

A block of tiles is transformed into a thread's scratch, where each position becomes a small matrix product
over the channels. The products are transformed back and finished.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from darkpy.graph import Array, Shape
from darkpy.paths.fused.ir.values import Index, Ptr, Vec, greatest, least
from darkpy.paths.fused.kernels.arithmetic.floats import Ahead
from darkpy.paths.fused.kernels.base import FAR, NEAR, Call, Layout, ceil_div
from darkpy.paths.fused.kernels.winograd.cook_toom import weight_transform
from darkpy.paths.fused.kernels.winograd.tiling import Tiling
from darkpy.paths.fused.kernels.winograd.transform import gather, spread


class Winograd(Tiling):
    """Packed weights are one matrix for each (panel, position). At stride 2, some positions share one."""

    @property
    def unrolled(self) -> bool:
        """AVX-512's registers hold most of a tile. Elsewhere loops are as fast, and compile sooner."""
        return self.lanes == 16

    def pack_panel(self, taps: Array, first: int, out: Array) -> None:
        both = weight_transform(self.tile, self.window.stride[0], self.points)
        if not self.rounding:
            np.matmul(both, taps.reshape(len(taps), -1), out=out.reshape(len(both), -1))
            return
        # All positions are rounded at once, as if they were more filters, since NumPy is slow on short rows.
        weights = (taps.reshape(len(taps), -1).T @ both.T).reshape(1, taps.shape[1], -1)
        matrices = self.arithmetic.pack(weights).reshape(-1, self.panel, len(both))
        out.reshape(len(both), -1, self.panel)[...] = matrices.transpose(2, 0, 1)

    def emit(self, call: Call) -> None:
        fn, panel, (start, end) = call.fn, call.unit % self.panels, self.stacks_of(call.unit, call.units)
        tiles = least(end * self.stack, math.prod(self.grid)) - start * self.stack

        with fn.when(call.starts_anew(self.panels)):
            for i in fn.long_loop(tiles):
                self.prepare_tile(call, start * self.stack + i, i)
        self.multiply_block(call, self.weights(call, panel), end - start)
        for i in fn.long_loop(tiles):
            self.transform_output(call, start * self.stack + i, panel, call.scratch + self.product(0, i))

    def prepare_tile(self, call: Call, tile: Index, place: Index) -> None:
        """Transform a tile, and in integers round it, into its place in the block."""
        scratch, inputs = call.scratch, call.scratch + (self.input(0, 0, place) - self.input(0, 0, 0))
        if not self.rounding:
            self.transform_input(call, tile, lambda chunk, position: inputs + self.input(chunk, position, 0))
            return
        self.transform_input(call, tile, lambda _, position: scratch + self.unrounded(position))
        self.rounding.emit(
            self.positions,
            lambda position: [(scratch + self.unrounded(position), 0)],
            lambda position: inputs + self.input(0, position, 0),
            scratch + self.unrounded(self.positions),
        )

    def transform_input(self, call: Call, tile: Index, out: Callable[[Index, Index], Ptr]) -> None:
        """Down each column of the tile, then along each row. `out` gives a chunk's address for a position."""
        fn, (down, across), lanes = call.fn, self.axes, self.lanes
        (_, height, width), (above, _, before, _) = self.window.padded(self.source.shape), self.window.padding
        top = tile // self.grid[1] * (self.tile[0] * self.window.stride[0])
        left = self.left(tile) * (self.finish.pool * self.window.stride[1])
        # A tile that overhangs reads the last row or column again, for outputs that are dropped.
        ys = [_clamped(top + i, height, self.overhang[0] > 0) for i in range(len(down.b[0]))]
        n = len(across.b[0])
        halfway = fn.vectors(len(down.b) * n, lanes)
        for channel in (v * lanes for v in fn.long_loop(ceil_div(self.source.shape.channels, lanes))):
            for j in fn.loop(n, self.unrolled):
                x = _clamped(left + j, width, self.grid[1] == 1) - before
                column = [self.source.at(call.source, y - above, x, channel).load(lanes) for y in ys]
                for i, value in enumerate(spread(down.b, column)):
                    (halfway + (i * n + j) * lanes).store(value)
            chunk, lane = (channel // self.chunk, channel % self.chunk) if self.chunks > 1 else (0, channel)
            for k in fn.loop(len(down.b), self.unrolled):
                row = [(halfway + (k * n + j) * lanes).load(lanes) for j in range(n)]
                for j, value in enumerate(spread(across.b, row)):
                    (out(chunk, k * len(across.b) + j) + lane).store(value)

    def fetch_ahead(self, call: Call, position: Index) -> None:
        """The transforms do little but move data, so they would wait for memory. Fetch it meanwhile."""
        (start, end), panel = self.stacks_of(call.unit, call.units), call.unit % self.panels

        def fetch(layout: Layout, origin: Ptr, stack: Index, patch: Shape, part: Index, parts: int) -> None:
            """One part of a block, each of whose tiles covers a patch of this tensor."""
            rows = ceil_div(self.block * patch.height, parts)
            lines = ceil_div(patch.channels, layout.line)
            for row in (part * rows + i for i in call.fn.loop(rows)):
                tile = stack * self.stack + row // patch.height
                y = tile // self.grid[1] * patch.height + row % patch.height
                x = tile % self.grid[1] * patch.width
                for line in call.fn.loop(lines, unroll=lines <= 4):
                    for j in range(patch.width):
                        layout.at(origin, y, x + j, line * layout.line).prefetch(write=layout is self.out)

        for layout, origin in zip((self.out, self.finish.residual), (call.out, *call.extras), strict=False):
            if layout and not layout.ring:
                first = layout.at(origin, 0, 0, panel * self.panel)
                fetch(layout, first, start, self.patch, position, self.positions)
        # The next block's inputs, from the first row that this one lacks.
        if self.source.shape.size > FAR // 4 and not self.source.ring:
            patch = Shape(self.source.shape.channels, *(side * self.window.stride[0] for side in self.tile))
            part = panel * self.positions + position
            below = self.source.at(call.source, 1, 0)
            fetch(self.source, below, end, patch, part, self.panels * self.positions)

    def multiply_block(self, call: Call, weights: Ptr, stacks: Index) -> None:
        fn, scratch, (down, across), depth = call.fn, call.scratch, self.axes, self.depth
        pace = ceil_div(self.panel, self.stacks // self.blocks)
        for position in fn.loop(self.positions):
            i, j = position // len(across.b), position % len(across.b)
            index = least(i, len(down.g) - 1) * len(across.g) + least(j, len(across.g) - 1)
            self.fetch_ahead(call, position)
            matrix = weights + index * self.matrix
            following = Ahead(matrix + self.matrix, pace, near=self.matrix <= NEAR)
            for stack in fn.loop(stacks):
                ahead = following.after(stack * (self.matrix // self.panel))
                sums = self.multiply_stack(scratch, 0, position, stack, matrix, depth, ahead)
                for cell, total in sums:
                    cell.store(total)

    def multiply_stack(
        self,
        scratch: Ptr,
        chunk: Index,
        position: Index,
        stack: Index,
        matrix: Ptr,
        depth: Index,
        ahead: Ahead,
    ) -> Iterator[tuple[Ptr, Vec]]:
        """One register tile's sums, each with its place among the products."""
        fn, tiles = scratch.fn, [stack * self.stack + t for t in range(self.stack)]
        zeros = [fn.constant(0, self.lanes)] * self.vectors
        rows = [scratch + self.input(chunk, position, tile) for tile in tiles]
        sums = self.arithmetic.multiply(zeros, rows, matrix, depth, ahead)
        for tile, totals in zip(tiles, sums, strict=True):
            for v, total in enumerate(totals):
                yield scratch + self.product(position, tile) + v * self.lanes, total

    def transform_output(self, call: Call, tile: Index, panel: Index, products: Ptr) -> None:
        """Outputs that are not wanted land on the nearest one that is, so that one is written later."""
        fn, (down, across), lanes, pool = call.fn, self.axes, self.lanes, self.finish.pool
        (_, height, width), (_, high, wide), n = self.out.shape, self.patch, len(across.b)
        xs = [self.left(tile) + j for j in range(min(wide, width))]
        if self.grid[1] > 1:  # a tile that was moved left must not write to its neighbour's columns
            xs[: self.overhang[1]] = (greatest(x, tile % self.grid[1] * wide) for x in xs[: self.overhang[1]])
        halfway = fn.vectors(self.tile[0] * n, lanes)
        left = ceil_div(self.filters, lanes) - panel * self.vectors  # the last panel may end early
        for lane in (v * lanes for v in fn.long_loop(least(self.vectors, left))):
            for j in fn.loop(n, self.unrolled):
                column = [
                    (products + self.product(i * n + j, 0) + lane).load(lanes) for i in range(len(down.b))
                ]
                for i, value in enumerate(gather(down.a, column)):
                    (halfway + (i * n + j) * lanes).store(value)
            bias = self.bias(call, channel := panel * self.panel + lane)
            for row in (high - 1 - back for back in fn.loop(high, self.unrolled)):
                y = _clamped(tile // self.grid[1] * high + row, height, self.overhang[0] > 0)
                starts = (halfway + (row * pool + k) * (n * lanes) for k in range(pool))
                rows = [gather(across.a, [(at + j * lanes).load(lanes) for j in range(n)]) for at in starts]
                for j, x in enumerate(xs):
                    sums = [total + bias for each in rows for total in each[j * pool :][:pool]]
                    self.write(call, sums, y, x, channel)


def _clamped(index: Index, end: int, needed: bool) -> Index:
    return least(index, end - 1) if needed else index
