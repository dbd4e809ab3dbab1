"""The address of a channel in a row that is stored as (blocks, pixels, channels of a block)."""

from dataclasses import dataclass, replace
from typing import Self

from darkpy.paths.fused.ir.values import Element, Index, Ptr, Vec


@dataclass(slots=True, eq=False, kw_only=True)
class BlockedPtr(Ptr):
    """Adding to it counts one pixel's channels, as if they lay side by side.

    The part of a count that only the kernel knows must be whole blocks. A store must stay within one.
    """

    block: int  # channels in each
    stride: int  # floats from one block to the next
    lane: int = 0  # the channel's place in its block

    def __add__(self, count: Index) -> Self:
        fixed = count if isinstance(count, int) else count.offset
        blocks, lane = divmod(self.lane + fixed, self.block)
        floats = (count - fixed) * (self.stride // self.block) + (blocks * self.stride + lane - self.lane)
        moved = Ptr(self.fn, self.base, self.offset) + floats
        return replace(self, base=moved.base, offset=moved.offset, lane=lane)

    def load(self, lanes: int, element: Element = "float") -> Vec:
        if self.lane + lanes <= self.block:
            return Ptr.load(self, lanes, element)
        first, second = ((self + (start - self.lane)).load(self.block, element) for start in (0, self.block))
        return first.pick(list(range(self.lane, self.lane + lanes)), second)
