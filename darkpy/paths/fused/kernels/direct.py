"""Convolution of any size, stride and grouping, straight from the padded input."""

import math
from dataclasses import dataclass

from darkpy.graph import Array
from darkpy.paths.fused.kernels.base import Call, ceil_div, runs
from darkpy.paths.fused.kernels.convolution import Ahead, Convolution, Operands, multiply
from darkpy.paths.fused.values import Index, least
from darkpy.paths.fused.vector import Function, Sum


def merged_groups(groups: int, filters: int, lanes: int) -> int:
    """How many neighbouring groups act as one, with zeros off the diagonal, so as to fill whole vectors."""
    return min(groups, lanes // math.gcd(filters // groups, lanes))


@dataclass(frozen=True)
class Direct(Convolution):
    """A unit is one output row of one panel. Packed weights are (panels, size, size, depth, panel)."""

    family = "direct"
    groups: int
    vectors: int  # across a register tile
    pixels: int  # outputs down a register tile, at most
    band: int  # rows that take a panel before the next one does, so that both stay in cache
    prefetch: bool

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
    def units(self) -> int:
        return ceil_div(self.finish.out.shape.height, self.band) * self.panels * self.band

    def pack_panel(self, taps: Array, first: int, out: Array) -> None:
        blocks, channels = out.reshape(len(taps), self.depth, self.panel), taps.shape[1]
        each = self.filters // self.groups
        for group in range(first // each, min(ceil_div(first + self.panel, each), self.groups)):
            columns = slice(max(0, group * each - first), (group + 1) * each - first)
            blocks[:, group % self.merged * channels :][:, :channels, columns] = taps[..., columns]

    def emit(self, call: Call) -> None:
        fn, at, (_, height, width) = call.fn, self.operands(call), self.finish.out.shape
        row, panel = call.unit % self.band, call.unit // self.band % self.panels
        y = call.unit // (self.band * self.panels) * self.band + row
        across = ceil_div(width, self.pixels)
        with fn.when(y < height):
            before = 0
            for start, count, size in runs(width, self.pixels):
                for i in fn.loop(count):
                    share = (row * across + before + i, self.band * across) if self.prefetch else None
                    self.tile(fn, at, y, start + i * size, size, panel, share)
                before += count

    def tile(
        self,
        fn: Function,
        at: Operands,
        y: Index,
        x: Index,
        size: int,
        panel: Index,
        share: tuple[Index, int] | None,
    ) -> None:
        """`size` outputs of one panel. `share` is (i, n) if this is tile i of n that prefetch the next panel."""
        channels = [panel * self.panel + v * self.lanes for v in range(self.vectors)]
        biases = [(at.bias + channel).load(self.lanes) for channel in channels]
        corners = [self.corner(at, *cell) for i in range(size) for cell in self.finish.cells(y, x + i)]
        sums = [[Sum(bias) for bias in biases] for _ in corners]

        first: Index = 0
        depth: Index = self.depth
        if self.merged < self.groups:
            first = panel // (self.filters // self.groups * self.merged // self.panel) * self.depth
            if self.groups % self.merged:  # the last block has fewer groups
                depth = least(depth, self.source.shape.channels - first)

        (height, width), dilation = self.window.size, self.window.dilation
        weights = at.weights + panel * self.panel_weights
        for i in fn.loop(height):
            for j in fn.loop(width, unroll=width * self.depth <= 12):  # a first layer's loops are very short
                step, ahead = (i * width + j) * self.depth, None
                if share:
                    pace = ceil_div(self.panel, share[1])
                    steps = share[0] * (height * width * self.depth) + step
                    ahead = Ahead(weights + self.panel_weights + steps * pace, pace)
                pixels = [self.source.at(corner, i * dilation, j * dilation, first) for corner in corners]
                multiply(fn, sums, pixels, weights + step * self.panel, depth, self.lanes, ahead)

        cells = self.finish.pool**2
        for v, channel in enumerate(channels):
            whole = (self.panels - 1) * self.panel + v * self.lanes < self.filters
            with fn.when(whole or channel < self.filters):  # the last panel may end early
                for i in range(size):
                    self.write(at, [row[v].get() for row in sums[i * cells :][:cells]], y, x + i, channel)
