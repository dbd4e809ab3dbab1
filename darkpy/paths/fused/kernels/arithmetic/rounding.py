"""The generated code that rounds rows of floats to integers, each row by its own range.

It takes a group of rows through three loops: find each row's extremes lane by lane, reduce those across the
lanes for a whole vector of rows at a time, and then scale, round and pack each row.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from operator import or_

from darkpy.paths.fused.ir.halves import HalfPtr
from darkpy.paths.fused.ir.values import Index, Ptr, Vec, least
from darkpy.paths.fused.ir.vector import Function, Sum
from darkpy.paths.fused.kernels.arithmetic.integers import TINY, Integers
from darkpy.paths.fused.kernels.base import ceil_div, power_below, round_up

SIGN = -(2**31)  # a float's sign bit
TOP = -(2**16)  # its top half: the sign, the exponent and seven more bits
WHOLE = 2.0**23  # adding it rounds a float that is not negative, and leaves that integer in the low bits
GROUP_FLOATS = 4096  # a group's rows are read twice, so they should stay in the first-level cache

# For a row's number: the address of each pixel in the row, with its place in the row.
Pixels = Callable[[Index], Iterable[tuple[Ptr, Index]]]


@dataclass(frozen=True)
class Rounding:
    arithmetic: Integers
    channels: int
    pixels: int  # in a row: one, or those of a window
    most_lanes: int
    half: bool = False  # whether the values are stored in 16 bits

    @property
    def depth(self) -> int:
        return self.pixels * self.arithmetic.words(self.channels)

    @property
    def lanes(self) -> int:
        return power_below(min(self.most_lanes, self.channels))

    @property
    def group(self) -> int:
        """Rows that are rounded together."""
        return round_up(min(64, ceil_div(GROUP_FLOATS, self.pixels * self.channels)), self.lanes)

    @property
    def scratch(self) -> int:
        """A vector of extremes for each row of a group, and then four floats for each."""
        return self.group * (self.lanes + 4)

    def emit(self, count: int, source: Pixels, out: Callable[[Index], Ptr], scratch: Ptr) -> None:
        fn, lanes = scratch.fn, self.lanes
        numbers = [scratch + (lanes + i) * self.group for i in range(4)]
        for first in (group * self.group for group in fn.long_loop(ceil_div(count, self.group))):
            rows = least(self.group, count - first)
            for i in fn.loop(rows):
                (scratch + i * lanes).store(self.extremes(source, first + i, fn))
            for i in (vector * lanes for vector in fn.long_loop((rows + lanes - 1) // lanes)):
                extremes = largest_of_each(
                    [(scratch + (i + j) * lanes).load(lanes, "i32") for j in range(lanes)]
                )
                for cells, value in zip(numbers, self.scales(extremes), strict=True):
                    (cells + i).store(value)
            for i in fn.loop(rows):
                self.round_row(source, first + i, out(first + i), *(cells + i for cells in numbers))
            for i in fn.loop(rows):
                self.arithmetic.complete(out(first + i), self.depth, self.most_lanes)

    def extremes(self, source: Pixels, row: Index, fn: Function) -> Vec:
        """In each word, how far a lane of the row goes above zero and below it: two top halves of floats.

        Floats that are not negative compare as their bits do, and as unsigned bits the most negative one is
        the largest. A NaN is beyond every number, so it becomes the row's scale and spoils what it should.
        """
        lanes = self.lanes
        if self.half and self.channels >= 2 * lanes:
            return self.extremes_of_halves(source, row, fn)
        above, below = Sum(fn.constant(0, lanes, "i32")), Sum(fn.constant(SIGN, lanes, "i32"))
        for pixel, _ in source(row):
            for start in vector_starts(pixel, self.channels, lanes, 8):
                bits = self.load(pixel + start)
                above.set(fn.maximum(above.get(), bits))
                below.set(fn.maximum(below.get(), bits, signed=False))
        return above.get() & TOP | below.get() >> 16

    def extremes_of_halves(self, source: Pixels, row: Index, fn: Function) -> Vec:
        """The same, from values that are stored as top halves. They are compared twice as many at a time."""
        count = 2 * self.lanes
        above, below = Sum(fn.constant(0, count, "i16")), Sum(fn.constant(SIGN >> 16, count, "i16"))
        for pixel, _ in source(row):
            for start in vector_starts(pixel, self.channels, count, 8):
                bits = HalfPtr.at(pixel + start).halves(count)
                above.set(fn.maximum(above.get(), bits))
                below.set(fn.maximum(below.get(), bits, signed=False))
        # Each word has two lanes' extremes. Pair the first of `below` with that of `above`, then the second.
        words = [half for lane in range(0, count, 2) for half in (lane, count + lane)]
        low, high = below.get(), above.get()
        firsts, seconds = (low.pick([half + which for half in words], high) for which in (0, 1))
        return fn.maximum(firsts, seconds, signed=False).view("i32")

    def load(self, at: Ptr) -> Vec:
        """The bits of a vector of values."""
        return at.load(self.lanes, "i32")

    def scales(self, extremes: Vec) -> tuple[Vec, Vec, Vec, Vec]:
        """For a vector of rows: the factor and the addend that round them, and their scales and zeros."""
        reach, middle = self.arithmetic.reach(self.depth), 2 ** (self.arithmetic.bits - 1)
        fn, has_zero = extremes.fn, self.arithmetic.has_zero
        up, down = extremes | ~TOP, (extremes << 16 | ~TOP) & ~SIGN  # filling with ones rounds outwards
        above, below, further = (side.view("float") for side in (up, down, fn.maximum(up, down)))
        radius = fn.maximum(above * 0.5 + below * 0.5 if has_zero else further, TINY)
        factor = reach / radius
        # The zero is a whole number, rounded up so that the lowest input is not stored as less than 0.
        addend = below.times_plus(factor, 0.5) + WHOLE if has_zero else above.like(WHOLE + middle)
        return factor, addend, radius * (1 / reach), addend - (WHOLE + middle * self.arithmetic.signed)

    def round_row(self, source: Pixels, row: Index, out: Ptr, *numbers: Ptr) -> None:
        for pixel, place in source(row):
            self.round_values(pixel, out + place * self.arithmetic.words(self.channels), *numbers[:2])
        for i, number in enumerate(numbers[2:]):
            (out + self.depth + i).store(number.load(1))

    def round_values(self, source: Ptr, out: Ptr, *numbers: Ptr) -> None:
        """One pixel's channels, by the factor and the addend at `numbers`."""
        arithmetic, words = self.arithmetic, self.arithmetic.words(self.channels)
        lanes, bits = power_below(min(self.most_lanes, words)), arithmetic.bits
        factor, addend = (number.broadcast(lanes) for number in numbers)
        signs = sum(1 << top - 1 for top in range(bits, 33, bits))  # flipping these subtracts the middle
        for start in vector_starts(source, words, lanes, 2):
            planes = [(source + start + plane).load(lanes) for plane in arithmetic.planes(self.channels)]
            first, *others = (plane.times_plus(factor, addend).view("i32") for plane in planes)
            shifted = (plane << i * bits for i, plane in enumerate(others, 1))
            packed = reduce(or_, shifted, first & 2**bits - 1)
            (out + start).store(packed ^ signs if arithmetic.signed else packed)


def vector_starts(pixel: Ptr, length: int, lanes: int, unroll: int) -> Iterable[Index]:
    """The starts of vectors that cover `length` words, `unroll` in each turn. The last two may overlap."""
    turns = length // (lanes * unroll)
    for turn in pixel.fn.loop(turns):
        yield from [(turn * unroll + i) * lanes for i in range(unroll)]
    yield from [min(start, length - lanes) for start in range(turns * unroll * lanes, length, lanes)]


def largest_of_each(vectors: list[Vec]) -> Vec:
    """Word i has the largest top and bottom halves in vector i. Each round merges the vectors in pairs."""
    lanes, fn = len(vectors), vectors[0].fn
    for step in (1 << i for i in range(lanes.bit_length() - 1)):
        # Lanes with this bit clear take the first vector's pair, and those with it set take the second's.
        own = [lane + lanes * bool(lane & step) for lane in range(lanes)]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        sides = ((a.pick(own, b), a.pick([lane ^ step for lane in own], b)) for a, b in pairs)
        vectors = [fn.maximum(a.view("i16"), b.view("i16"), signed=False).view("i32") for a, b in sides]
    return vectors[0]
