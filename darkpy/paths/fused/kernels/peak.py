"""Multiply-adds and nothing else: the rate that a profile measures the other kernels against."""

from darkpy.paths.fused.ir.vector import Sum
from darkpy.paths.fused.kernels.base import Call, Kernel

SUMS = 12  # enough independent ones to hide the latency, and few enough for 16 registers
TURNS = 50_000


class Peak(Kernel):
    """It touches only its scratch. The shape of `out` only sets its size: (lanes, units, 1)."""

    family = "peak"

    @property
    def scratch(self) -> int:
        return SUMS * self.out.shape.channels

    @property
    def multiplied(self) -> int:
        return 2 * self.units * TURNS * self.scratch

    def emit(self, call: Call) -> None:
        lanes = self.out.shape.channels
        cells = [call.scratch + i * lanes for i in range(SUMS)]
        sums, factor = [Sum(cell.load(lanes)) for cell in cells], cells[0].load(lanes)
        for _ in call.fn.loop(TURNS):
            for total in sums:
                total.add_product(factor, factor)
        for cell, total in zip(cells, sums, strict=True):
            cell.store(total.get())
