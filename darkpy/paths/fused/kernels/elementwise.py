"""Kernels that move or combine tensors cell by cell."""

import operator
from dataclasses import dataclass
from functools import reduce

from darkpy.activations import ACTIVATIONS
from darkpy.paths.fused.kernels.base import Call, Kernel, Layout, ceil_div
from darkpy.paths.fused.values import least


@dataclass(frozen=True)
class Combine(Kernel):
    """The activated sum or product of its sources, which for one source is a copy. A unit is a row.

    It writes the output's channels and no lane more, so it can fill an odd gap in a route. A source with a
    stride of 0 is the same all along that axis. Its arguments are the sources and then the output.
    """

    family = "combine"
    sources: tuple[Layout, ...]
    out: Layout
    most_lanes: int
    activation: str = "linear"
    product: bool = False
    zoom: int = 1  # the sources are this many times smaller on each side

    @property
    def units(self) -> int:
        return self.out.shape.height

    def emit(self, call: Call) -> None:
        fn, y, (channels, _, width) = call.fn, call.unit, self.out.shape
        *origins, out = call.arguments(len(self.sources) + 1)
        lanes = min(self.most_lanes, 1 << channels.bit_length() - 1)
        for x in fn.loop(width):
            for v in fn.loop(ceil_div(channels, lanes), unroll=channels <= 4 * lanes):
                channel = least(v * lanes, channels - lanes)  # the last vector overlaps the one before
                values = []
                for layout, origin in zip(self.sources, origins, strict=True):
                    cell = layout.at(origin, y // self.zoom, x // self.zoom, channel)
                    values.append(cell.load(lanes) if layout.channel else cell.broadcast(lanes))
                value = reduce(operator.mul if self.product else operator.add, values)
                self.out.at(out, y, x, channel).store(ACTIVATIONS[self.activation](fn, value))


@dataclass(frozen=True)
class Transpose(Kernel):
    """A copy between the caller's planes and channels last, either way. A unit is a row."""

    family = "transpose"
    source: Layout
    out: Layout

    @property
    def units(self) -> int:
        return self.out.shape.height

    def emit(self, call: Call) -> None:
        fn, y, (source, out), (channels, _, width) = call.fn, call.unit, call.arguments(2), self.out.shape
        together = min(channels, 8)  # few enough planes at a time to stay in the first-level cache
        for chunk in fn.loop(ceil_div(channels, together)):
            first = least(chunk * together, channels - together)
            for x in fn.loop(width):
                for channel in (first + i for i in range(together)):
                    self.out.at(out, y, x, channel).store(self.source.at(source, y, x, channel).load(1))


@dataclass(frozen=True)
class Border(Kernel):
    """Zeros around a tensor, whose memory held another before. A unit is a row, those of the border too."""

    family = "border"
    out: Layout
    sides: tuple[int, int, int, int]  # top, bottom, left, right
    lanes: int

    @property
    def units(self) -> int:
        return self.sides[0] + self.out.shape.height + self.sides[1]

    def emit(self, call: Call) -> None:
        fn, (out,), (_, height, width) = call.fn, call.arguments(1), self.out.shape
        top, _, left, right = self.sides
        y = call.unit - top

        def clear(x: int, pixels: int) -> None:
            for v in fn.loop(pixels * self.out.pixel // self.lanes):
                self.out.at(out, y, x, v * self.lanes).store(fn.constant(0, self.lanes))

        clear(-left, left)
        clear(width, right)
        for outside in y < 0, y > height - 1:
            with fn.when(outside):
                clear(0, width)
