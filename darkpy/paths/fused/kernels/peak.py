"""Multiply-adds and nothing else: the rate that a profile measures the other kernels against."""

from dataclasses import dataclass

from darkpy.paths.fused.kernels.base import Call, Kernel
from darkpy.paths.fused.vector import Sum

CHAINS = 12  # enough independent sums to hide the latency, and few enough for 16 registers
TURNS = 50_000


@dataclass(frozen=True)
class Peak(Kernel):
    family = "peak"
    lanes: int
    threads: int

    @property
    def units(self) -> int:
        return 16 * self.threads

    @property
    def scratch(self) -> int:
        return CHAINS * self.lanes

    @property
    def multiplied(self) -> int:
        return 2 * self.units * TURNS * CHAINS * self.lanes

    def emit(self, call: Call) -> None:
        cells = [call.scratch + i * self.lanes for i in range(CHAINS)]
        sums, factor = [Sum(cell.load(self.lanes)) for cell in cells], cells[0].load(self.lanes)
        for _ in call.fn.loop(TURNS):
            for total in sums:
                total.add_product(factor, factor)
        for cell, total in zip(cells, sums, strict=True):
            cell.store(total.get())
