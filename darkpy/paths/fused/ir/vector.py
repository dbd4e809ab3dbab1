"""The vector layer: a function of LLVM IR, written by running Python.

A plain `for` runs in the generator, so its body is unrolled. `for i in fn.loop(n)` runs in the kernel.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from darkpy.paths.fused.ir.values import Element, Flag, Index, Int, Ptr, Vec, constant

# e^r on [-ln(2) / 2, ln(2) / 2], interpolated at six Chebyshev points and at four. Highest power first.
EXP_SERIES = (0.00836914849, 0.0419175072, 0.166665053, 0.499988694, 1.00000001, 1.00000008)
ROUGH_EXP_SERIES = (0.1676701, 0.5050223, 0.9999849, 0.9999246)


class Function:
    def __init__(self, name: str, parameters: str, returns: str = "void") -> None:
        self.signature = f'{returns} @"{name}"({parameters})'
        self.result = "void"
        self.declarations: set[str] = set()
        self._entry: list[str] = []
        self._body: list[str] = []
        self._known: list[dict[str, str]] = [{}]  # the pure instructions of each enclosing scope
        self._names = 0

    def __str__(self) -> str:
        lines = "\n".join([*self._entry, *self._body, f"ret {self.result}"])
        return f"define {self.signature} nounwind {{\n{lines}\n}}\n"

    # Instructions

    def _name(self) -> str:
        self._names += 1
        return f"%v{self._names}"

    def do(self, instruction: str) -> None:
        self._body.append(instruction)

    def value(self, instruction: str) -> str:
        name = self._name()
        self.do(f"{name} = {instruction}")
        return name

    def pure(self, instruction: str) -> str:
        """The value of an instruction without side effects, which is reused if it is still in scope."""
        for scope in self._known:
            if instruction in scope:
                return scope[instruction]
        return self._known[-1].setdefault(instruction, self.value(instruction))

    def intrinsic(self, returns: str, name: str, *operands: str) -> str:
        """The text of a call to one of LLVM's own functions."""
        types = (operand[: operand.find(">") + 1] or operand.split()[0] for operand in operands)
        self.declarations.add(f"declare {returns} @llvm.{name}({', '.join(types)})")
        return f"call {returns} @llvm.{name}({', '.join(operands)})"

    def slot(self, kind: str) -> str:
        """Room on the stack. LLVM turns it into a register unless its address escapes."""
        name = self._name()
        self._entry.append(f"{name} = alloca {kind}")
        return name

    def vectors(self, count: int, lanes: int) -> Ptr:
        """Room on the stack for vectors of floats. If only unrolled code uses it, they stay in registers."""
        return Ptr(self, self.slot(f"[{count} x <{lanes} x float>]"))

    def constant(self, value: float, lanes: int, element: Element = "float") -> Vec:
        return constant(self, value, lanes, element)

    # Control flow

    @contextmanager
    def when(self, condition: Flag | bool, then_go_to: str = "") -> Iterator[None]:
        if condition is True and not then_go_to:
            yield
            return
        inside, after = self._name(), self._name()
        flag = condition.name if isinstance(condition, Flag) else str(condition).lower()
        self.do(f"br i1 {flag}, label {inside}, label {after}\n{inside[1:]}:")
        self._known.append({})
        yield
        self._known.pop()
        self.do(f"br label {then_go_to or after}\n{after[1:]}:")

    @contextmanager
    def while_(self, condition: Callable[[], Flag]) -> Iterator[None]:
        top = self._name()
        self.do(f"br label {top}\n{top[1:]}:")
        with self.when(condition(), then_go_to=top):
            yield

    def loop(self, count: Index, unroll: bool = False) -> Iterator[Index]:
        """0 up to `count`, as a loop in the kernel unless it is unrolled or has no second turn."""
        if isinstance(count, int) and (unroll or count <= 1):
            yield from range(count)
            return
        counter, top = Counter(self, 0), self._name()
        with self.when(count > 0):  # tested here and at the bottom, so that each turn takes one branch
            self.do(f"br label {top}\n{top[1:]}:")
            index = counter.get()
            yield index
            counter.set(index + 1)
            with self.when(index + 1 < count, then_go_to=top):
                pass

    def long_loop(self, count: Index) -> Iterator[Index]:
        """A loop whose body has dozens of addresses. LLVM is kept from seeing its counter, or it would spend
        half of the whole compile on choosing how to step each of them."""
        hidden = self.slot("i64")
        for index in self.loop(count):
            if isinstance(index, Int):
                self.do(f"store volatile i64 {index}, ptr {hidden}")
                index = Int(self, self.value(f"load volatile i64, ptr {hidden}"))
            yield index

    # What activations are made of, beside arithmetic

    def maximum(self, a: Vec, b: Vec | float, signed: bool = True) -> Vec:
        if a.element != "float":
            name = f"{'s' if signed else 'u'}max.v{a.lanes}{a.element}"
            return a.made(self.intrinsic(a.type, name, str(a), str(a.like(b))))
        return self._choose("ogt", a, a.like(b))

    def minimum(self, a: Vec, b: Vec | float) -> Vec:
        return self._choose("olt", a, a.like(b))

    def _choose(self, test: str, a: Vec, b: Vec) -> Vec:
        wins = self.pure(f"fcmp {test} {b}, {a.name}")  # so a NaN in `a` stays, as it does in NumPy
        return a.made(f"select <{a.lanes} x i1> {wins}, {b}, {a}")

    def floor(self, x: Vec) -> Vec:
        return x.made(self.intrinsic(x.type, f"floor.v{x.lanes}f32", str(x)))

    def exp(self, x: Vec, series: tuple[float, ...] = EXP_SERIES) -> Vec:
        """e^x = 2^n e^r with |r| <= ln(2) / 2, for x up to 88. The relative error is under 4e-7 near 0."""
        x = self.maximum(x, -87.0)  # below this, 2^n is no normal float
        magic = 1.5 * 2**23 + 127  # adding it rounds to an integer, and leaves 2^n's exponent in the low bits
        rounded = x.times_plus(1 / math.log(2), magic)
        r = (rounded - magic).times_plus(-math.log(2), x)
        power = r.like(series[0])
        for coefficient in series[1:]:
            power = power.times_plus(r, coefficient)
        return power * (rounded.view("i32") << 23).view("float")


class Rough:
    """The same functions for activations, but with a quicker exp whose relative error is 1e-4."""

    def __init__(self, fn: Function) -> None:
        self.maximum, self.minimum, self.floor = fn.maximum, fn.minimum, fn.floor
        self.exp = partial(fn.exp, series=ROUGH_EXP_SERIES)


class Sum:
    """A vector that a loop carries from one turn to the next: in a register, unless it is `in_memory`."""

    def __init__(self, start: Vec, in_memory: bool = False) -> None:
        self._like, self._slot, self.lanes = start, start.fn.slot(start.type), start.lanes
        self._manner = "volatile " * in_memory
        self.set(start)

    def get(self) -> Vec:
        like = self._like
        name = like.fn.value(f"load {self._manner}{like.type}, ptr {self._slot}")
        return Vec(like.fn, name, like.lanes, like.element)

    def set(self, value: Vec) -> None:
        value.fn.do(f"store {self._manner}{value}, ptr {self._slot}")

    def add_product(self, a: Vec, b: Vec) -> None:
        self.set(a.times_plus(b, self.get()))


class Counter:
    """An integer that a loop carries."""

    def __init__(self, fn: Function, start: Index) -> None:
        self._slot = Ptr(fn, fn.slot("i64"))
        self.set(start)

    def get(self) -> Int:
        return self._slot.load_int()

    def set(self, value: Index) -> None:
        self._slot.store_int(value)
