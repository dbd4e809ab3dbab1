"""Floats that are stored in 16 bits, so that twice as many fit in each cache.

Only a float's top half is kept: its sign, its whole exponent and seven more bits. So nothing can overflow,
and a NaN stays one. Storing cuts the rest off, and loading puts the middle of what may have been there. That
is as exact as rounding, and takes one shuffle each way.
"""

import numpy as np
from numpy.typing import NDArray

from darkpy.paths.fused.ir.values import Element, Ptr, Vec

MIDDLE = -(2**15)  # the bits 1000 0000 0000 0000. They make 0 a denormal, which kernels take as 0.


class HalfPtr(Ptr):
    """The address of such floats. Adding to it counts them, and it loads and stores them as whole floats."""

    unit, per_word = "i16", 2

    @classmethod
    def at(cls, address: Ptr) -> HalfPtr:
        return cls(address.fn, address.name)

    def halves(self, count: int) -> Vec:
        """So many values, as they are stored."""
        return Vec(self.fn, self.fn.value(f"load <{count} x i16>, {self}, align 2"), count, "i16")

    def load(self, lanes: int, element: Element = "float") -> Vec:
        tops = self.halves(lanes)
        order = [half for lane in range(lanes) for half in (lanes, lane)]
        return tops.pick(order, tops.like(MIDDLE)).view(element)

    def store(self, value: Vec) -> None:
        tops = value.view("i16").pick(list(range(1, 2 * value.lanes, 2)))
        self.fn.do(f"store {tops}, {self}, align 2")


def widened(tops: NDArray[np.uint16]) -> NDArray[np.float32]:
    """What a kernel would load from these values."""
    return (tops.astype(np.uint32) << 16 | -MIDDLE).view(np.float32)
