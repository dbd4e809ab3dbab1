"""What the convolution kernels share: their arguments, their constants, and what is done with a sum."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from darkpy.graph import Array, Arrays, Conv, Layer, Window
from darkpy.graph.activations import ACTIVATIONS
from darkpy.graph.folding import affine, conv_arrays
from darkpy.paths.engine import Precision
from darkpy.paths.fused.ir.values import Index, Ptr, Vec
from darkpy.paths.fused.ir.vector import Rough
from darkpy.paths.fused.kernels.arithmetic.floats import FLOAT32, Arithmetic
from darkpy.paths.fused.kernels.base import LINE, Call, Kernel, Layout, ceil_div, round_up

RISING = {"linear", "leaky", "relu", "relu6", "logistic"}  # these commute with taking a maximum


class Finish(NamedTuple):
    """What happens to sums while they are still in registers."""

    activation: str = "linear"
    residual: Layout | None = None  # added after the activation, as a shortcut does
    then: str = "linear"  # the shortcut's activation
    pool: int = 1  # each output is the maximum of this many sums, squared

    def cells(self, y: Index, x: Index) -> list[tuple[Index, Index]]:
        """The cells of the convolution that make the output at (y, x)."""
        return [(y * self.pool + i, x * self.pool + j) for i in range(self.pool) for j in range(self.pool)]


@dataclass(frozen=True)
class Convolution(Kernel):
    """Its source has a border of zeros as wide as the padding. Its constants are the bias, then weights."""

    window: Window
    finish: Finish
    lanes: int
    arithmetic: Arithmetic = field(default=FLOAT32, kw_only=True)

    @property
    def precision(self) -> Precision:
        return self.arithmetic.precision

    @property
    def filters(self) -> int:
        return self.out.shape.channels

    @property
    def panel(self) -> int:
        """Filters that are computed together."""
        return self.lanes

    @property
    def panels(self) -> int:
        return ceil_div(self.filters, self.panel)

    @property
    @abstractmethod
    def panel_weights(self) -> int:
        """Words of packed weights in one panel."""

    @property
    def multiplied(self) -> int:
        return 2 * self.panels * self.panel_weights * self.sums * self.arithmetic.per_word

    @property
    def sums(self) -> int:
        return self.out.shape.height * self.out.shape.width * self.finish.pool**2

    @property
    def cycles(self) -> int:
        return self.multiplied // (4 * self.lanes * self.arithmetic.per_word) + super().cycles

    @property
    def extras(self) -> int:
        return int(self.finish.residual is not None)

    @property
    def rows_read(self) -> int:
        return (self.finish.pool - 1) * self.window.stride[0] + self.window.span(0) if self.by_rows else 0

    def reads(self, unit: Index, units: Index) -> tuple[Index, Index]:
        first = unit * (self.finish.pool * self.window.stride[0]) - self.window.padding[0]
        return first, first + self.rows_read

    @property
    def _bias_room(self) -> int:
        return round_up(self.panels * self.panel, LINE)

    @property
    def packed(self) -> int:
        return self._bias_room + round_up(self.panels * self.panel_weights, LINE)

    def pack(self, layers: Sequence[Layer], arrays: Arrays, out: Array) -> None:
        (layer,) = layers
        assert isinstance(layer, Conv)
        stored = conv_arrays(layer, arrays)
        self.pack_filters(stored["weights"].reshape(layer.kernel), *affine(stored), out)

    def pack_filters(self, weights: Array, gain: Array, bias: Array, out: Array) -> None:
        """Lay (filters, C / groups, size, size) weights, times each filter's gain, in zeroed `out`."""
        out[: self.filters] = bias
        room = out[self._bias_room :][: self.panels * self.panel_weights]
        panels = room.reshape(self.panels, -1, self.panel)
        for index, packed in enumerate(panels):  # a panel at a time, so that the transposing stays in cache
            first = index * self.panel
            filters = weights[first : first + self.panel]
            taps = np.zeros((filters[0, 0].size, filters.shape[1], self.panel), np.float32)
            swapped = filters.reshape(*filters.shape[:2], -1).T
            np.multiply(swapped, gain[first : first + self.panel], out=taps[..., : len(filters)])
            self.pack_panel(taps, first, packed)

    def pack_panel(self, taps: Array, first: int, out: Array) -> None:
        """Lay the (taps, C / groups, panel) weights of the filters from `first` on in (-1, panel) `out`."""
        out[...] = self.arithmetic.pack(taps)

    def bias(self, call: Call, channel: Index) -> Vec:
        return (call.packed + channel).load(self.lanes)

    def weights(self, call: Call, panel: Index) -> Ptr:
        return call.packed + self._bias_room + panel * self.panel_weights

    def tap(self, call: Call, cell: tuple[Index, Index], i: Index, j: Index, channel: Index) -> Ptr:
        """Row i and column j of the window whose sum is `cell`."""
        (down, across), (top, _, left, _) = self.window.stride, self.window.padding
        y, x = cell[0] * down + i * self.window.dilation, cell[1] * across + j * self.window.dilation
        return self.source.at(call.source, y - top, x - left, channel)

    def write(self, call: Call, sums: list[Vec], y: Index, x: Index, channel: Index) -> None:
        """Finish and store one output vector, from the sums of its cells."""
        fn, finish = sums[0].fn, self.finish
        maths = Rough(fn) if self.precision == "int8" else fn
        if finish.activation in RISING:
            sums = [reduce(fn.maximum, sums)]
        value = reduce(fn.maximum, [ACTIVATIONS[finish.activation](maths, total) for total in sums])
        if finish.residual:
            value += finish.residual.at(call.extras[0], y, x, channel).load(self.lanes)
        self.out.at(call.out, y, x, channel).store(ACTIVATIONS[finish.then](fn, value))
