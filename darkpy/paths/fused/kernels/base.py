"""What all kernels share: how tensors lie in memory, and how a kernel is called.

Tensors are channels last, and lanes run across channels. A kernel may read and write a pixel's last vector
whole. The lanes past the last channel hold anything, and are never mixed into a real one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from darkpy.graph import Shape
from darkpy.paths.fused.values import Index, Int, Ptr
from darkpy.paths.fused.vector import Function

LINE = 16  # floats in a cache line
PARAMETERS = "ptr %arguments, i64 %unit, i64 %previous, ptr %scratch"


def ceil_div(amount: int, size: int) -> int:
    return -(-amount // size)


def round_up(amount: int, size: int) -> int:
    return ceil_div(amount, size) * size


def runs(length: int, most: int) -> list[tuple[int, int, int]]:
    """Cut `length` into the fewest tiles of at most `most`, of two sizes at most: (start, count, size)."""
    count = ceil_div(length, most)
    size, longer = divmod(length, count)
    both = (0, longer, size + 1), (longer * (size + 1), count - longer, size)
    return [run for run in both if run[1]]


class Layout(NamedTuple):
    """A tensor's shape, and the floats from one row, pixel and channel to the next."""

    shape: Shape
    row: int
    pixel: int
    channel: int = 1

    def at(self, origin: Ptr, y: Index, x: Index, channel: Index = 0) -> Ptr:
        return origin + y * self.row + x * self.pixel + channel * self.channel

    @classmethod
    def planar(cls, shape: Shape) -> "Layout":
        return cls(shape, shape.width, 1, shape.height * shape.width)


class Call(NamedTuple):
    """One unit of a kernel's work, as the generated code sees it."""

    fn: Function
    unit: Int
    previous: Int  # the unit that this thread did last in this step, or -1
    scratch: Ptr  # this thread's own

    def arguments(self, count: int) -> list[Ptr]:
        return [Ptr(self.fn, "%arguments").word(i).load_ptr() for i in range(count)]


@dataclass(frozen=True)
class Kernel(ABC):
    """Its work comes in units that may run in any order and at once. Neighbours share the most data."""

    family: ClassVar[str]

    @property
    def name(self) -> str:
        return self.family

    @property
    @abstractmethod
    def units(self) -> int: ...

    @property
    def scratch(self) -> int:
        """Floats of working room for each thread."""
        return 0

    @abstractmethod
    def emit(self, call: Call) -> None: ...

    def function(self, symbol: str) -> Function:
        fn = Function(symbol, PARAMETERS)
        self.emit(Call(fn, Int(fn, "%unit"), Int(fn, "%previous"), Ptr(fn, "%scratch")))
        return fn
