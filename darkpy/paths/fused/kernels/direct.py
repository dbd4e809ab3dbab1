"""Convolution of any size, stride and grouping, straight from the padded input."""

import math
from dataclasses import dataclass
from itertools import product

from darkpy.graph import Array
from darkpy.paths.fused.ir.values import Index, least
from darkpy.paths.fused.ir.vector import Sum
from darkpy.paths.fused.kernels.base import FAR, LINE, Call, ceil_div, round_up, runs
from darkpy.paths.fused.kernels.convolution import Ahead, Convolution, multiply


def merged_groups(groups: int, filters: int, lanes: int) -> int:
    """How many neighbouring groups act as one, with zeros off the diagonal, so as to fill whole vectors."""
    return min(groups, lanes // math.gcd(filters // groups, lanes))


@dataclass(frozen=True)
class Direct(Convolution):
    """Packed weights are (panels, size, size, depth, panel)."""

    family = "direct"
    groups: int
    vectors: int  # across a register tile
    pixels: int  # outputs down a register tile, at most
    # With many weights, a unit is one row of one panel, and this many rows take a panel before the next one
    # does, so that both stay in cache. With few this is 0, and a unit is a whole row.
    band: int

    @property
    def name(self) -> str:
        return f"direct {self.pixels * self.finish.pool**2}x{self.panel}"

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
        return math.prod(self.window.size) * self.depth * self.panel

    @property
    def by_rows(self) -> bool:
        return not self.band

    @property
    def units(self) -> int:
        height = self.out.shape.height
        return round_up(height, self.band) * self.panels if self.band else height

    def pack_panel(self, taps: Array, first: int, out: Array) -> None:
        blocks, channels = out.reshape(len(taps), self.depth, self.panel), taps.shape[1]
        each = self.filters // self.groups
        for group in range(first // each, min(ceil_div(first + self.panel, each), self.groups)):
            columns = slice(max(0, group * each - first), (group + 1) * each - first)
            blocks[:, group % self.merged * channels :][:, :channels, columns] = taps[..., columns]

    def emit(self, call: Call) -> None:
        if self.by_rows:
            for panel in call.fn.loop(self.panels):
                self.row(call, call.unit, panel)
            return
        y = call.unit // (self.band * self.panels) * self.band + call.unit % self.band
        with call.fn.when(y < self.out.shape.height):
            self.row(call, y, call.unit // self.band % self.panels)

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
            lead = 3 * len(xs) if self.panels == 1 else width  # the other panels go over this row again
            start = self.tap(call, self.finish.cells(y, xs[0] + lead)[0], 0, 0, 0)
            return Ahead(start, min(pace, 4 * LINE)).after(panel * steps)
        return None

    def tile(self, call: Call, y: Index, xs: list[Index], panel: Index, ahead: Ahead | None) -> None:
        fn, (height, width), each = call.fn, self.window.size, self.finish.pool**2
        channels = [panel * self.panel + v * self.lanes for v in range(self.vectors)]
        biases = [self.bias(call, channel) for channel in channels]
        cells = [cell for x in xs for cell in self.finish.cells(y, x)]
        sums = [[Sum(bias) for bias in biases] for _ in cells]

        if self.out.shape.size > FAR // 8 and not self.out.ring:  # or the stores would wait for their lines
            for x, channel in product(xs, channels[:: LINE // self.lanes]):
                self.out.at(call.out, y, x + 32, channel).prefetch(write=True)

        first, depth = self.inputs_of(panel)
        for i in fn.loop(height):
            for j in fn.loop(width):
                step = (i * width + j) * self.depth
                pixels = [self.tap(call, cell, i, j, first) for cell in cells]
                weights = self.weights(call, panel) + step * self.panel
                multiply(fn, sums, pixels, weights, depth, self.lanes, ahead and ahead.after(step))

        for v, channel in enumerate(channels):
            in_every_panel = (self.panels - 1) * self.panel + v * self.lanes < self.filters
            with fn.when(in_every_panel or channel < self.filters):
                for i, x in enumerate(xs):
                    self.write(call, [row[v].get() for row in sums[i * each :][:each]], y, x, channel)

    def inputs_of(self, panel: Index) -> tuple[Index, Index]:
        """The first input channel that a panel reads, and how many. The last block may have fewer groups."""
        if self.merged == self.groups:
            return 0, self.depth
        first = panel // (self.filters // self.groups * self.merged // self.panel) * self.depth
        left = self.source.shape.channels - first
        return first, least(self.depth, left) if self.groups % self.merged else self.depth
