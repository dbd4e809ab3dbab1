"""Kernels that combine tensors cell by cell."""

import operator
from dataclasses import dataclass
from functools import reduce

from darkpy.graph.activations import ACTIVATIONS
from darkpy.paths.fused.ir.values import least
from darkpy.paths.fused.kernels.base import Call, Kernel, Layout, ceil_div, power_below


@dataclass(frozen=True)
class Combine(Kernel):
    """The activated sum or product of its source and others. With no others, a copy.

    It writes the output's channels and no lane more, so it can fill an odd gap in a route. A tensor with a
    stride of 0 is the same all along that axis.
    """

    family = "combine"
    others: tuple[Layout, ...]
    most_lanes: int
    activation: str = "linear"
    product: bool = False
    zoom: int = 1  # what it reads is this many times smaller on each side

    @property
    def extras(self) -> int:
        return len(self.others)

    @property
    def rows_read(self) -> int:
        return int(self.zoom == 1)

    def emit(self, call: Call) -> None:
        fn, y, (channels, _, width) = call.fn, call.unit, self.out.shape
        operands = list(zip((self.source, *self.others), (call.source, *call.extras), strict=True))
        lanes = power_below(min(self.most_lanes, channels))
        for x in fn.loop(width):
            for v in fn.loop(ceil_div(channels, lanes), unroll=channels <= 4 * lanes):
                channel = least(v * lanes, channels - lanes)  # the last vector overlaps the one before
                values = []
                for layout, origin in operands:
                    cell = layout.at(origin, y // self.zoom, x // self.zoom, channel)
                    values.append(cell.load(lanes) if layout.channel else cell.broadcast(lanes))
                value = reduce(operator.mul if self.product else operator.add, values)
                self.out.at(call.out, y, x, channel).store(ACTIVATIONS[self.activation](fn, value))
