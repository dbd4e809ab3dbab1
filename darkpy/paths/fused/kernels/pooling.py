"""The maximum or the mean of each window."""

import math
from dataclasses import dataclass

from darkpy.graph import Window
from darkpy.paths.fused.ir.values import greatest, least
from darkpy.paths.fused.ir.vector import Sum
from darkpy.paths.fused.kernels.base import Call, Kernel, ceil_div


@dataclass(frozen=True)
class Pooling(Kernel):
    """A unit is a few vectors of channels along one output row. A mean must have no padding."""

    family = "pool"
    window: Window
    mean: bool
    lanes: int

    @property
    def vectors(self) -> int:
        """Done side by side, so that one does not wait for the result of the last."""
        count = ceil_div(self.out.shape.channels, self.lanes)
        return max(n for n in range(1, 9) if count % n == 0)

    @property
    def chunks(self) -> int:
        return ceil_div(self.out.shape.channels, self.lanes * self.vectors)

    @property
    def units(self) -> int:
        return self.out.shape.height * self.chunks

    @property
    def by_rows(self) -> bool:
        return self.chunks == 1

    @property
    def cycles(self) -> int:
        return self.out.shape.size * math.prod(self.window.size) // self.lanes

    def emit(self, call: Call) -> None:
        fn, window = call.fn, self.window
        y, chunk = call.unit // self.chunks, call.unit % self.chunks
        channels = [(chunk * self.vectors + v) * self.lanes for v in range(self.vectors)]
        _, height, width = self.source.shape
        for x in fn.loop(self.out.shape.width):
            totals = [Sum(fn.constant(0 if self.mean else -math.inf, self.lanes)) for _ in channels]
            for i in fn.loop(window.size[0], unroll=window.size[0] <= 2):
                # A cell outside the map becomes the nearest one inside, which a maximum may see twice.
                row = least(greatest(y * window.stride[0] - window.padding[0] + i, 0), height - 1)
                for j in fn.loop(window.size[1], unroll=window.size[1] <= 2):
                    column = least(greatest(x * window.stride[1] - window.padding[2] + j, 0), width - 1)
                    for total, channel in zip(totals, channels, strict=True):
                        cell = self.source.at(call.source, row, column, channel).load(self.lanes)
                        total.set(cell + total.get() if self.mean else fn.maximum(total.get(), cell))
            for total, channel in zip(totals, channels, strict=True):
                value = total.get() * (1 / math.prod(window.size)) if self.mean else total.get()
                self.out.at(call.out, y, x, channel).store(value)
