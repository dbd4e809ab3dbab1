"""What all kernels share: how tensors lie in memory, and how a kernel is called.

Tensors are channels last, and lanes run across channels. A kernel may read and write a pixel's last vector
whole. The lanes past the last channel hold anything, and are never mixed into a real one.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, NamedTuple

from darkpy import limits
from darkpy.graph import Array, Arrays, Layer, Shape
from darkpy.paths.engine import PRECISIONS, Precision
from darkpy.paths.fused.ir.blocks import BlockedPtr
from darkpy.paths.fused.ir.halves import HalfPtr
from darkpy.paths.fused.ir.values import Flag, Index, Int, Ptr, unequal
from darkpy.paths.fused.ir.vector import Function

LINE = 16  # floats in a cache line
NEAR = 9 << 10  # floats that the first-level cache can take, more or less
FAR = 1 << 20  # floats in a tensor that is too large to be in a core's own cache
MOST_EXTRAS = 4
GRAIN_CYCLES = 30_000  # handing less work than this to another core costs more than it saves


def ceil_div(amount: int, size: int) -> int:
    return -(-amount // size)


def round_up(amount: int, size: int) -> int:
    return ceil_div(amount, size) * size


def power_below(amount: int) -> int:
    """The largest power of two that is no more than `amount`."""
    return 1 << amount.bit_length() - 1


def runs(length: int, most: int) -> list[tuple[int, int, int]]:
    """Cut `length` into the fewest tiles of at most `most`, of two sizes at most: (start, count, size)."""
    count = ceil_div(length, most)
    size, longer = divmod(length, count)
    both = (0, longer, size + 1), (longer * (size + 1), count - longer, size)
    return [run for run in both if run[1]]


def odd_lines(floats: int) -> int:
    """A stride of an odd number of cache lines, so that its multiples fall in different cache sets."""
    return (ceil_div(floats, LINE) | 1) * LINE


class Layout(NamedTuple):
    """A tensor's shape, and the floats from one row, pixel and channel to the next."""

    shape: Shape
    row: int
    pixel: int
    channel: int = 1
    ring: int = 0  # if not 0, only this many rows exist at a time, and each new one replaces the oldest
    half: bool = False  # whether each float is stored in 16 bits
    blocks: int = 0  # if not 0, a row is cut into blocks of `pixel` channels, this many floats apart

    @property
    def line(self) -> int:
        """Floats in a cache line."""
        return LINE << self.half

    @property
    def flat(self) -> Layout:
        """The same, but adding to its addresses goes straight through memory, and not from block to block."""
        return self._replace(blocks=0)

    def at(self, origin: Ptr, y: Index, x: Index, channel: Index = 0) -> Ptr:
        if self.ring:
            y = (y + self.ring * limits.WINDOW.most) % self.ring  # the rows of a border are negative
        origin = HalfPtr.at(origin) if self.half else origin
        pixel = origin + y * self.row + x * self.pixel
        if self.blocks:
            pixel = BlockedPtr(pixel.fn, pixel.base, pixel.offset, block=self.pixel, stride=self.blocks)
        return pixel + channel * self.channel

    @classmethod
    def planar(cls, shape: Shape) -> Layout:
        return cls(shape, shape.width, 1, shape.height * shape.width)


class Call(NamedTuple):
    """One unit of a kernel's work, as the generated code sees it."""

    fn: Function
    unit: Index
    units: Index  # how many there are, which may depend on the number of threads
    previous: Index  # the unit that this thread did last in this step, or -1
    scratch: Ptr  # this thread's own
    packed: Ptr  # the kernel's constants
    source: Ptr
    out: Ptr
    extras: list[Ptr]

    def starts_anew(self, together: Index) -> Flag | bool:
        """Units that come in sets of `together` share what lies in the scratch. Is this a new set?"""
        return unequal((self.previous + together) // together, self.unit // together + 1)


@dataclass(frozen=True)
class Kernel(ABC):
    """The recipe for one generated function, for fixed shapes.

    Its work is cut into numbered units. Threads call the function once for each unit, in any order and at
    the same time. Units with neighbouring numbers should share the most data.
    """

    family: ClassVar[str]
    source: Layout
    out: Layout

    @property
    def name(self) -> str:
        return self.family

    def labelled(self, name: str) -> str:
        return name if self.precision == "float32" else f"{self.precision} {name}"

    @property
    def precision(self) -> Precision:
        return "float32"

    @property
    def stages(self) -> tuple[Kernel, ...]:
        return (self,)

    @property
    def units(self) -> int:
        """The fewest units that its work is cut into."""
        return self.out.shape.height

    def units_for(self, threads: int) -> int:
        """Some kernels can cut their work finer when they run, so one compiled plan suits any team."""
        return self.units

    @property
    def by_rows(self) -> bool:
        """Whether unit y is row y of the output."""
        return True

    @property
    def extras(self) -> int:
        """How many addresses it takes beside those of its source and its output."""
        return 0

    @property
    def scratch(self) -> int:
        """Floats of working room for each thread."""
        return 0

    @property
    def packed(self) -> int:
        """Floats of constants, such as weights, that it reads at `Call.packed`."""
        return 0

    def pack(self, layers: Sequence[Layer], arrays: Arrays, out: Array) -> None:  # noqa: B027
        """Write those constants into `out`, which is zeros. `layers` has one layer for each stage."""

    @property
    def multiplied(self) -> int:
        """The multiplications and additions that its register tiles really do."""
        return 0

    @property
    def cycles(self) -> int:
        """Very roughly, its time on one core."""
        return self.out.shape.size // 8

    def grain(self, units: int) -> int:
        """The fewest of so many units that a thread should claim at a time."""
        return min(units, ceil_div(GRAIN_CYCLES * units, self.cycles + 1))

    @property
    def rows_read(self) -> int:
        """The most rows of its source that one unit reads, or 0 if it cannot read from a ring."""
        return 0

    def reads(self, unit: Index, units: Index) -> tuple[Index, Index]:
        """The first row of its source that a unit reads, and the row after its last."""
        return unit, unit + 1

    @abstractmethod
    def emit(self, call: Call) -> None: ...

    def function(self, symbol: str) -> Function:
        fn = Function(symbol, "ptr %addresses, i64 %unit, i64 %units, i64 %previous, ptr %scratch")
        addresses = Ptr(fn, "%addresses")
        packed, source, out, *extras = (addresses.entry(i).load_ptr() for i in range(3 + self.extras))
        unit, units, previous = (Int(fn, name) for name in ("%unit", "%units", "%previous"))
        self.emit(Call(fn, unit, units, previous, Ptr(fn, "%scratch"), packed, source, out, extras))
        return fn


class Wrapper(Kernel):
    """A kernel made of others, its stages. It has the same units as the last of them."""

    @property
    def name(self) -> str:
        first, *others = self.stages
        return " + ".join(stage.labelled(stage.family) for stage in self.stages) if others else first.name

    @property
    def precision(self) -> Precision:
        """The coarsest of its stages'."""
        return max((stage.precision for stage in self.stages), key=PRECISIONS.index)

    @property
    def units(self) -> int:
        return self.stages[-1].units

    @property
    def by_rows(self) -> bool:
        return self.stages[-1].by_rows

    @property
    def extras(self) -> int:
        return sum(stage.extras for stage in self.stages)

    @property
    def packed(self) -> int:
        return self.packed_starts[-1]

    @property
    def packed_starts(self) -> list[int]:
        """Where each stage's constants start among this kernel's, and then where they all end."""
        return list(accumulate((round_up(stage.packed, LINE) for stage in self.stages), initial=0))

    def pack(self, layers: Sequence[Layer], arrays: Arrays, out: Array) -> None:
        for stage, layer, start in zip(self.stages, layers, self.packed_starts, strict=False):
            stage.pack([layer], arrays, out[start : start + stage.packed])

    @property
    def multiplied(self) -> int:
        return sum(stage.multiplied for stage in self.stages)

    @property
    def cycles(self) -> int:
        return sum(stage.cycles for stage in self.stages)
