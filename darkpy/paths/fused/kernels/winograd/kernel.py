"""3x3 convolution with fewer multiplications, by Winograd's method, at stride 1 or 2.

A block of tiles is transformed into a thread's scratch, where each position becomes a small matrix product
over the channels. The products are transformed back and finished.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from darkpy.graph import Array, Shape
from darkpy.paths.fused.ir.values import Index, Ptr, Vec, least, unequal
from darkpy.paths.fused.ir.vector import Sum
from darkpy.paths.fused.kernels.base import FAR, LINE, Call, Layout, ceil_div
from darkpy.paths.fused.kernels.convolution import Ahead, multiply
from darkpy.paths.fused.kernels.winograd.tiling import Tiling
from darkpy.paths.fused.kernels.winograd.transform import gather, spread


@dataclass(frozen=True)
class Winograd(Tiling):
    """Packed weights are (panels, weights y, weights x, C, panel)."""

    def pack_panel(self, taps: Array, first: int, out: Array) -> None:
        both = np.kron(*(np.array(axis.g) for axis in self.axes)).astype(np.float32)
        np.matmul(both, taps.reshape(len(taps), -1), out=out.reshape(len(both), -1))

    def emit(self, call: Call) -> None:
        fn, panel, (start, end) = call.fn, call.unit % self.panels, self.stacks_of(call.unit)
        tiles = least(end * self.stack, math.prod(self.grid)) - start * self.stack

        # Unless this thread's last unit left this very block in the scratch.
        with fn.when(unequal((call.previous + self.panels) // self.panels, call.unit // self.panels + 1)):
            for i in fn.long_loop(tiles):
                self.transform_input(call, start * self.stack + i, call.scratch + self.input(0, 0, i))
        self.multiply_block(call, self.weights(call, panel), end - start)
        for i in fn.long_loop(tiles):
            self.transform_output(call, start * self.stack + i, panel, call.scratch + self.product(0, i))

    def transform_input(self, call: Call, tile: Index, out: Ptr) -> None:
        down, across = self.axes
        _, height, width = self.window.padded(self.source.shape)
        top = tile // self.grid[1] * (self.tile[0] * self.window.stride[0])
        left = tile % self.grid[1] * (self.tile[1] * self.window.stride[1])
        # A tile that overhangs reads the last row or column again, for outputs that are dropped.
        ys = [least(top + i, height - 1) for i in range(len(down.b[0]))]
        xs = [least(left + j, width - 1) for j in range(len(across.b[0]))]
        (above, _, before, _), first = self.window.padding, self.input(0, 0, 0)
        for v in call.fn.long_loop(ceil_div(self.source.shape.channels, self.lanes)):
            channel = v * self.lanes
            cells = [[self.source.at(call.source, y - above, x - before, channel) for x in xs] for y in ys]
            rows = [spread(across.b, [cell.load(self.lanes) for cell in row]) for row in cells]
            chunk, lane = (channel // self.chunk, channel % self.chunk) if self.chunks > 1 else (0, channel)
            for j, column in enumerate(zip(*rows, strict=True)):
                for i, value in enumerate(spread(down.b, list(column))):
                    (out + (self.input(chunk, i * len(across.b) + j, 0) - first + lane)).store(value)

    def fetch_ahead(self, call: Call, position: Index) -> None:
        """The transforms do little but move data, so they would wait for memory. Fetch it meanwhile."""
        (start, end), panel = self.stacks_of(call.unit), call.unit % self.panels

        def fetch(layout: Layout, origin: Ptr, stack: Index, patch: Shape, part: Index, parts: int) -> None:
            """One part of a block, each of whose tiles covers a patch of this tensor."""
            rows = 0 if layout.ring else ceil_div(self.block * patch.height, parts)
            for row in (part * rows + i for i in call.fn.loop(rows)):
                tile = stack * self.stack + row // patch.height
                y = tile // self.grid[1] * patch.height + row % patch.height
                x = tile % self.grid[1] * patch.width
                for line in call.fn.loop(ceil_div(patch.channels, LINE), unroll=patch.channels <= 4 * LINE):
                    for j in range(patch.width):
                        layout.at(origin, y, x + j, line * LINE).prefetch(write=layout is self.out)

        for layout, origin in zip((self.out, self.finish.residual), (call.out, *call.extras), strict=False):
            if layout:
                fetch(layout, origin + panel * self.panel, start, self.patch, position, self.positions)
        if self.source.shape.size > FAR:  # the next block's inputs, from the first row that this one lacks
            patch = Shape(self.source.shape.channels, *(side * self.window.stride[0] for side in self.tile))
            part = panel * self.positions + position
            fetch(self.source, call.source + self.source.row, end, patch, part, self.panels * self.positions)

    def multiply_block(self, call: Call, weights: Ptr, stacks: Index) -> None:
        fn, scratch, (down, across), depth = call.fn, call.scratch, self.axes, self.source.shape.channels
        pace = ceil_div(self.panel, self.stacks // self.blocks)
        for position in fn.loop(self.positions):
            i, j = position // len(across.b), position % len(across.b)
            index = least(i, len(down.g) - 1) * len(across.g) + least(j, len(across.g) - 1)
            self.fetch_ahead(call, position)
            matrix = weights + index * (depth * self.panel)
            for stack in fn.loop(stacks):
                ahead = Ahead(matrix + depth * self.panel + stack * (depth * pace), pace)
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
        sums = [[Sum(fn.constant(0, self.lanes)) for _ in range(self.vectors)] for _ in tiles]
        rows = [scratch + self.input(chunk, position, tile) for tile in tiles]
        multiply(fn, sums, rows, matrix, depth, self.lanes, ahead)
        for tile, totals in zip(tiles, sums, strict=True):
            for v, total in enumerate(totals):
                yield scratch + self.product(position, tile) + v * self.lanes, total.get()

    def transform_output(self, call: Call, tile: Index, panel: Index, products: Ptr) -> None:
        (down, across), pool, (_, height, width) = self.axes, self.finish.pool, self.out.shape
        _, high, wide = self.patch
        ys = [least(tile // self.grid[1] * high + i, height - 1) for i in range(high)]
        xs = [least(tile % self.grid[1] * wide + j, width - 1) for j in range(wide)]
        left = ceil_div(self.filters, self.lanes) - panel * self.vectors  # the last panel may end early
        for v in call.fn.long_loop(least(self.vectors, left)):
            channel, n = panel * self.panel + v * self.lanes, len(across.b)
            cells = [products + self.product(p, 0) + v * self.lanes for p in range(self.positions)]
            columns = [gather(down.a, [cell.load(self.lanes) for cell in cells[j::n]]) for j in range(n)]
            bias = self.bias(call, channel)
            # Backwards, because the outputs that overhang land on the last real one, which must come later.
            for i in reversed(range(high)):
                rows = [gather(across.a, [column[i * pool + k] for column in columns]) for k in range(pool)]
                for j in reversed(range(wide)):
                    sums = [total + bias for row in rows for total in row[j * pool :][:pool]]
                    self.write(call, sums, ys[i], xs[j], channel)
