"""Convolution of any size, stride and grouping.

In floats it reads straight from the padded input. In integers it first rounds each window into the scratch,
as one row with one scale, and then multiplies those rows. That needs a layer with one group.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from darkpy.graph import Array
from darkpy.paths.fused.ir.values import Index, Ptr, Vec, known, least
from darkpy.paths.fused.ir.vector import Sum
from darkpy.paths.fused.kernels.arithmetic.floats import UNROLLED, Ahead
from darkpy.paths.fused.kernels.arithmetic.integers import Integers
from darkpy.paths.fused.kernels.arithmetic.rounding import Rounding
from darkpy.paths.fused.kernels.base import FAR, LINE, Call, ceil_div, round_up, runs
from darkpy.paths.fused.kernels.convolution import Convolution


def merged_groups(groups: int, filters: int, lanes: int) -> int:
    """How many neighbouring groups act as one, with zeros off the diagonal, so as to fill whole vectors."""
    return min(groups, lanes // math.gcd(filters // groups, lanes))


@dataclass(frozen=True)
class Direct(Convolution):
    """Packed weights are one matrix for each panel: in floats, (size, size, depth, panel)."""

    family = "direct"
    groups: int
    vectors: int  # across a register tile
    pixels: int  # outputs down a register tile, at most
    # With many weights, a unit is one row of one panel, and this many rows take a panel before the next one
    # does, so that both stay in cache. With few this is 0, and a unit is a whole row.
    band: int

    @property
    def name(self) -> str:
        return self.labelled(f"{self.family} {self.pixels * self.finish.pool**2}x{self.panel}")

    @property
    def panel(self) -> int:
        return self.vectors * self.lanes

    @property
    def merged(self) -> int:
        return merged_groups(self.groups, self.filters, self.lanes)

    @property
    def depth(self) -> int:
        """Input channels that one panel reads."""
        return self.source.shape.channels // self.groups * self.merged

    @property
    def panel_weights(self) -> int:
        words = math.prod(self.window.size) * self.arithmetic.words(self.depth)
        return self.arithmetic.matrix_rows(words) * self.panel

    @property
    def rounding(self) -> Rounding | None:
        if not isinstance(self.arithmetic, Integers):
            return None
        taps = math.prod(self.window.size)
        return Rounding(self.arithmetic, self.depth, taps, self.lanes, self.source.half)

    @property
    def scratch(self) -> int:
        """The rounding's own room, then the rounded windows of one row or band of outputs."""
        return known(self.rounded(max(self.band, 1) * self.finish.pool, 0)) + LINE if self.rounding else 0

    def rounded(self, y: Index, x: Index) -> Index:
        """Where in the scratch the rounded window of a cell lies. Rows count from the start of the band."""
        assert self.rounding
        cell = y * (self.out.shape.width * self.finish.pool) + x
        return self.rounding.scratch + cell * self.rounding.arithmetic.row_words(self.rounding.depth)

    @property
    def by_rows(self) -> bool:
        return not self.band

    @property
    def units(self) -> int:
        height = self.out.shape.height
        return round_up(height, self.band) * self.panels if self.band else height

    def units_for(self, threads: int) -> int:
        """With few rows for each thread, a unit is only some of a row's panels."""
        return self.units * (min(self.panels, ceil_div(8 * threads, self.units)) if self.by_rows else 1)

    def pack_panel(self, taps: Array, first: int, out: Array) -> None:
        blocks, channels = np.zeros((len(taps), self.depth, self.panel), np.float32), taps.shape[1]
        each = self.filters // self.groups
        for group in range(first // each, min(ceil_div(first + self.panel, each), self.groups)):
            columns = slice(max(0, group * each - first), (group + 1) * each - first)
            blocks[:, group % self.merged * channels :][:, :channels, columns] = taps[..., columns]
        super().pack_panel(blocks, first, out)

    def emit(self, call: Call) -> None:
        fn, height = call.fn, self.out.shape.height
        if self.by_rows:
            with fn.when(call.starts_anew(parts := call.units // height)):
                self.round_windows(call, call.unit // parts, 1)
            self.part_of_row(call)
            return
        each = self.band * self.panels  # units in a band
        top = call.unit // each * self.band
        with fn.when(call.starts_anew(each)):
            self.round_windows(call, top, least(self.band, height - top))
        with fn.when((y := top + call.unit % self.band) < height):
            self.row(call, y, call.unit // self.band % self.panels)

    def round_windows(self, call: Call, top: Index, rows: Index) -> None:
        """Round the windows of some rows of outputs into the scratch. Floats need nothing."""
        if not (rounding := self.rounding):
            return
        fn, (height, width), pool = call.fn, self.window.size, self.finish.pool

        def pixels(y: Index, x: Index) -> Iterator[tuple[Ptr, Index]]:
            for i in fn.loop(height):
                for j in fn.loop(width):
                    yield self.tap(call, (top * pool + y, x), i, j, 0), i * width + j

        def out(y: Index, x: Index) -> Ptr:
            return call.scratch + self.rounded(y, x)

        for y in fn.loop(rows * pool):
            rounding.emit(self.out.shape.width * pool, partial(pixels, y), partial(out, y), call.scratch)

    def part_of_row(self, call: Call) -> None:
        parts = call.units // self.out.shape.height
        first, end = ((call.unit % parts + i) * self.panels // parts for i in (0, 1))
        for panel in call.fn.long_loop(end - first):
            self.row(call, call.unit // parts, first + panel)

    def row(self, call: Call, y: Index, panel: Index) -> None:
        before = 0
        for start, count, size in runs(self.out.shape.width, self.pixels):
            for i in call.fn.long_loop(count):
                xs = [start + i * size + k for k in range(size)]
                self.tile(call, y, xs, panel, self.ahead(call, y, xs, before + i, panel))
            before += count

    def ahead(self, call: Call, y: Index, xs: list[Index], tile: Index, panel: Index) -> Ahead | None:
        """What a row's tile should fetch for later: its share of the next panel, or of a large input."""
        steps, width = self.panel_weights // self.panel, self.out.shape.width
        if self.band:
            across = ceil_div(width, self.pixels)
            pace, share = ceil_div(self.panel, self.band * across), y % self.band * across + tile
            return Ahead(self.weights(call, panel + 1), pace).after(share * steps)
        if self.window.size == (1, 1) and self.source.shape.size > FAR // 2 and not self.source.ring:
            pace = ceil_div(len(xs) * self.source.pixel, steps * self.panels)
            # The next row, if this one has been read already or the other panels will go over it again.
            lead = width if self.panels > 1 or self.rounding else 3 * len(xs)
            start = self.tap(call, self.finish.cells(y, xs[0] + lead)[0], 0, 0, 0)
            return Ahead(start, min(pace, 4 * self.source.line)).after(panel * steps)
        return None

    def tile(self, call: Call, y: Index, xs: list[Index], panel: Index, ahead: Ahead | None) -> None:
        fn, each = call.fn, self.finish.pool**2
        channels = [panel * self.panel + v * self.lanes for v in range(self.vectors)]
        if self.out.shape.size > FAR // 8 and not self.out.ring:  # or the stores would wait for their lines
            for x, channel in product(xs, channels[:: self.out.line // self.lanes]):
                self.out.at(call.out, y, x + 32, channel).prefetch(write=True)

        sums = self.sums_of(call, y, xs, panel, [self.bias(call, channel) for channel in channels], ahead)
        for v, channel in enumerate(channels):
            in_every_panel = (self.panels - 1) * self.panel + v * self.lanes < self.filters
            with fn.when(in_every_panel or channel < self.filters):
                for i, x in enumerate(xs):
                    self.write(call, [row[v] for row in sums[i * each :][:each]], y, x, channel)

    def sums_of(
        self, call: Call, y: Index, xs: list[Index], panel: Index, biases: list[Vec], ahead: Ahead | None
    ) -> list[list[Vec]]:
        """The sums of a register tile, as [cell][vector]."""
        fn, (height, width), matrix = call.fn, self.window.size, self.weights(call, panel)
        if self.rounding:
            cells = [cell for x in xs for cell in self.finish.cells(y % self.band if self.band else 0, x)]
            rows = [call.scratch + self.rounded(*cell) for cell in cells]
            return self.arithmetic.multiply(biases, rows, matrix, self.rounding.depth, ahead)

        cells = [cell for x in xs for cell in self.finish.cells(y, x)]
        sums, (first, depth) = [[Sum(bias) for bias in biases] for _ in cells], self.inputs_of(panel)
        for i in fn.loop(height):
            for j in fn.long_loop(width) if self.depth <= UNROLLED else fn.loop(width):
                done = (i * width + j) * self.depth
                rows = [self.tap(call, cell, i, j, first) for cell in cells]
                weights = matrix + done * self.panel
                self.arithmetic.accumulate(sums, rows, weights, depth, ahead and ahead.after(done))
        return [[total.get() for total in totals] for totals in sums]

    def inputs_of(self, panel: Index) -> tuple[Index, Index]:
        """The first input channel that a panel reads, and how many. The last block may have fewer groups."""
        if self.merged == self.groups:
            return 0, self.depth
        first = panel // (self.filters // self.groups * self.merged // self.panel) * self.depth
        left = self.source.shape.channels - first
        return first, least(self.depth, left) if self.groups % self.merged else self.depth
