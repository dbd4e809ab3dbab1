"""The values of a kernel. Python's operators on them append LLVM instructions to their function.

Integers and pointers carry a constant term that is added only when they are used. So the many addresses of
a register tile reach LLVM as one base and small offsets, and no optimising pass has to find that out.
"""

import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, Self

if TYPE_CHECKING:
    from darkpy.paths.fused.ir.vector import Function


@dataclass(slots=True, eq=False)
class Flag:
    name: str


@dataclass(slots=True, eq=False)
class Int:
    """A 64-bit integer. Division and remainder are for values that are not negative."""

    fn: Function
    base: str
    offset: int = 0

    def __str__(self) -> str:
        return self.fn.pure(f"add nsw i64 {self.base}, {self.offset}") if self.offset else self.base

    def __add__(self, other: Index) -> Int:
        if isinstance(other, int):
            return Int(self.fn, self.base, self.offset + other)
        base = self.fn.pure(f"add nsw i64 {self.base}, {other.base}")
        return Int(self.fn, base, self.offset + other.offset)

    def __mul__(self, other: Index) -> Index:
        if isinstance(other, Int):
            return self._binary("mul nsw", other)
        if other in (0, 1):
            return self if other else 0
        return Int(self.fn, self.fn.pure(f"mul nsw i64 {self.base}, {other}"), self.offset * other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Index) -> Int:
        return self + other * -1

    def __rsub__(self, other: int) -> Index:
        return self * -1 + other

    def __floordiv__(self, other: Index) -> Int:
        return self if other == 1 else self._binary("udiv", other)

    def __rfloordiv__(self, other: int) -> Int:
        return Int(self.fn, self.fn.pure(f"udiv i64 {other}, {self}"))

    def __rmod__(self, other: int) -> Int:
        return Int(self.fn, self.fn.pure(f"urem i64 {other}, {self}"))

    def __mod__(self, other: Index) -> Index:
        return 0 if other == 1 else self._binary("urem", other)

    def __lt__(self, other: Index) -> Flag:
        return Flag(self.fn.pure(f"icmp slt i64 {self}, {other}"))

    def __gt__(self, other: Index) -> Flag:
        return Flag(self.fn.pure(f"icmp sgt i64 {self}, {other}"))

    def _binary(self, operation: str, other: Index) -> Int:
        return Int(self.fn, self.fn.pure(f"{operation} i64 {self}, {other}"))


Index = Int | int  # known to the kernel, or already to the generator


def known(index: Index) -> int:
    """An index that was computed from the generator's numbers alone."""
    assert isinstance(index, int)
    return index


def equal(a: Index, b: Index) -> Flag | bool:
    gap = a - b
    return gap == 0 if isinstance(gap, int) else Flag(gap.fn.pure(f"icmp eq i64 {gap}, 0"))


def unequal(a: Index, b: Index) -> Flag | bool:
    gap = a - b
    return gap != 0 if isinstance(gap, int) else Flag(gap.fn.pure(f"icmp ne i64 {gap}, 0"))


def least(a: Index, b: Index) -> Index:
    return _extreme("smin", a, b)


def greatest(a: Index, b: Index) -> Index:
    return _extreme("smax", a, b)


def _extreme(which: Literal["smin", "smax"], a: Index, b: Index) -> Index:
    if isinstance(a, int):
        if isinstance(b, int):
            return min(a, b) if which == "smin" else max(a, b)
        a, b = b, a
    return Int(a.fn, a.fn.pure(a.fn.intrinsic("i64", f"{which}.i64", f"i64 {a}", f"i64 {b}")))


# What a vector's lanes hold, by LLVM's names.
Element = Literal["float", "i32", "i16", "i8"]
BITS: dict[Element, int] = {"float": 32, "i32": 32, "i16": 16, "i8": 8}


@dataclass(slots=True, eq=False)
class Vec:
    """A vector. A Python number beside one stands for itself in every lane. Integer sums wrap around."""

    fn: Function
    name: str
    lanes: int
    element: Element = "float"

    @property
    def type(self) -> str:
        return f"<{self.lanes} x {self.element}>"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Vec | float) -> Vec:
        return other if isinstance(other, Vec) else constant(self.fn, other, self.lanes, self.element)

    def made(self, instruction: str) -> Vec:
        """The result of an instruction that gives a vector of this type."""
        return Vec(self.fn, self.fn.pure(instruction), self.lanes, self.element)

    def view(self, element: Element) -> Vec:
        """The same bits as other elements, like NumPy's `view`."""
        if element == self.element:
            return self
        like = Vec(self.fn, "", self.lanes * BITS[self.element] // BITS[element], element)
        return like.made(f"bitcast {self} to {like.type}")

    def to_float(self) -> Vec:
        """Bytes count as unsigned, and wider integers as signed."""
        how = "uitofp" if self.element == "i8" else "sitofp"
        return Vec(self.fn, self.fn.pure(f"{how} {self} to <{self.lanes} x float>"), self.lanes)

    def _binary(self, operation: str, other: Vec | float) -> Vec:
        # `contract` lets a product and a sum become one fused multiply-add. Nothing else is relaxed.
        operation = f"f{operation} contract" if self.element == "float" else operation
        return self.made(f"{operation} {self}, {self.like(other).name}")

    def __add__(self, other: Vec | float) -> Vec:
        return self._binary("add", other)

    def __mul__(self, other: Vec | float) -> Vec:
        return self._binary("mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Vec | float) -> Vec:
        return self._binary("sub", other)

    def __truediv__(self, other: Vec | float) -> Vec:
        return self._binary("div", other)

    def __rtruediv__(self, other: float) -> Vec:
        return self.like(other) / self

    def __neg__(self) -> Vec:
        return self.made(f"fneg {self}")

    def __and__(self, other: Vec | int) -> Vec:
        return self._binary("and", other)

    def __or__(self, other: Vec | int) -> Vec:
        return self._binary("or", other)

    def __xor__(self, other: Vec | int) -> Vec:
        return self._binary("xor", other)

    def __lshift__(self, bits: int) -> Vec:
        return self._binary("shl", bits)

    def __rshift__(self, bits: int) -> Vec:
        """Zeros come in from the left."""
        return self._binary("lshr", bits)

    def times_plus(self, factor: Vec | float, addend: Vec | float) -> Vec:
        operands = self, self.like(factor), self.like(addend)
        return self.made(self.fn.intrinsic(self.type, f"fmuladd.v{self.lanes}f32", *map(str, operands)))

    def sum(self) -> Vec:
        """Of the lanes of an integer vector, as a vector of one lane."""
        name, one = f"vector.reduce.add.v{self.lanes}{self.element}", Vec(self.fn, "", 1, self.element)
        total = self.fn.pure(self.fn.intrinsic(self.element, name, str(self)))
        return one.made(f"bitcast {self.element} {total} to {one.type}")

    def fenced(self) -> Vec:
        """The same vector, at no cost, but LLVM will not regroup a sum across it."""
        floats = self.view("float")
        fence = self.fn.intrinsic(floats.type, f"arithmetic.fence.v{floats.lanes}f32", str(floats))
        return floats.made(fence).view(self.element)

    def exceeds(self, other: Vec) -> Flag:
        """Whether lane 0 is greater than the other's. A NaN exceeds everything."""
        flags = self.fn.pure(f"fcmp ugt {self}, {other.name}")
        return Flag(self.fn.pure(f"extractelement <{self.lanes} x i1> {flags}, i32 0"))

    def pick(self, lanes: list[int], more: Vec | None = None) -> Vec:
        """A vector of the listed lanes. Numbers past this vector's last lane are those of `more`."""
        mask = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        name = self.fn.pure(f"shufflevector {self}, {more or self}, {mask}")
        return Vec(self.fn, name, len(lanes), self.element)


def constant(fn: Function, value: float, lanes: int, element: Element = "float") -> Vec:
    if element != "float":
        return Vec(fn, f"splat ({element} {value})", lanes, element)
    (rounded,) = struct.unpack("f", struct.pack("f", value))  # LLVM wants a float32, written as a double
    return Vec(fn, f"splat (float 0x{struct.pack('>d', rounded).hex()})", lanes)


@dataclass(slots=True, eq=False)
class Ptr:
    """An address. Adding to it counts words of 32 bits, each of which holds a float or a few integers."""

    unit: ClassVar[str] = "float"
    per_word: ClassVar[int] = 1
    fn: Function
    base: str
    offset: int = 0

    def __str__(self) -> str:
        return f"ptr {self.name}"

    @property
    def name(self) -> str:
        return self._step(self.offset) if self.offset else self.base

    def _step(self, count: object, unit: str = "") -> str:
        return self.fn.pure(f"getelementptr {unit or self.unit}, ptr {self.base}, i64 {count}")

    def __add__(self, count: Index) -> Self:
        if isinstance(count, int):
            return type(self)(self.fn, self.base, self.offset + count)
        return type(self)(self.fn, self._step(count.base), self.offset + count.offset)

    def plus_bytes(self, count: Index) -> Self:
        return type(self)(self.fn, self._step(count, "i8"), self.offset)

    def entry(self, index: Index) -> Ptr:
        """The address of entry `index` in a table of 64-bit integers or addresses."""
        return self + 2 * index

    def address(self) -> Int:
        return Int(self.fn, self.fn.pure(f"ptrtoint {self} to i64"))

    def load(self, lanes: int, element: Element = "float") -> Vec:
        return Vec(self.fn, self.fn.value(f"load <{lanes} x {element}>, {self}, align 4"), lanes, element)

    def broadcast(self, lanes: int, element: Element = "float") -> Vec:
        return self.load(1, element).pick([0] * lanes)

    def store(self, value: Vec) -> None:
        self.fn.do(f"store {value}, {self}, align 4")

    def load_bytes(self, count: int) -> Vec:
        return Vec(self.fn, self.fn.value(f"load <{count} x i8>, {self}, align 1"), count, "i8")

    def load_byte(self) -> Int:
        byte = self.fn.value(f"load i8, {self}")
        return Int(self.fn, self.fn.pure(f"zext i8 {byte} to i64"))

    def load_int(self) -> Int:
        return Int(self.fn, self.fn.value(f"load i64, {self}"))

    def store_int(self, value: Index) -> None:
        self.fn.do(f"store i64 {value}, {self}")

    def load_ptr(self) -> Ptr:
        return Ptr(self.fn, self.fn.value(f"load ptr, {self}"))

    def prefetch(self, write: bool = False, near: bool = False) -> None:
        """Ask for this line in the second-level cache, or if `near` in the first. Any address is safe."""
        hints = f"i32 {int(write)}", f"i32 {2 + near}", "i32 1"
        self.fn.do(self.fn.intrinsic("void", "prefetch.p0", str(self), *hints))
