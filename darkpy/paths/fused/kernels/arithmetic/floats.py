"""The register tile, which is the inner loop of every convolution but the depthwise one.

It multiplies a few rows of inputs by a matrix of weights, and keeps all of the sums in registers:

    sums[row][filter] += rows[row][k] * matrix[k][filter]    for each k up to the depth

Each input is broadcast to all lanes, and the lanes run across the filters. Everything is counted in words of
32 bits. Here a word is one float. In the integer subclasses it holds two or four values.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from darkpy.graph import Array
from darkpy.paths.engine import Precision
from darkpy.paths.fused.ir.values import Element, Index, Ptr, Vec
from darkpy.paths.fused.ir.vector import Sum
from darkpy.paths.fused.kernels.base import LINE

UNROLLED = 4  # a tile of at most this depth needs no loop


class Ahead(NamedTuple):
    """Memory that will be needed soon. A tile prefetches its share, a little for each row of its matrix."""

    start: Ptr
    pace: int  # words for each row
    near: bool = False  # whether it is little enough for the first-level cache

    def after(self, rows: Index) -> Ahead:
        return self._replace(start=self.start + rows * self.pace)

    def prefetch(self, rows: int) -> None:
        for line in range(0, rows * self.pace, LINE * self.start.per_word):
            (self.start + line).prefetch(near=self.near)


@dataclass(frozen=True)
class Arithmetic:
    """Float32. It has no fields, so any two of one class are equal."""

    precision: ClassVar[Precision] = "float32"
    element: ClassVar[Element] = "float"  # of a sum
    per_word: ClassVar[int] = 1  # values
    at_a_time: ClassVar[int] = 1  # words of a row
    weight_rows: ClassVar[int] = 1  # in registers at a time
    spare: ClassVar[int] = 1  # registers that it needs beside the sums and the weights
    sums_in_memory: ClassVar[bool] = False

    def words(self, channels: int) -> int:
        """The depth that one pixel's channels add to a row."""
        return channels

    def matrix_rows(self, depth: int) -> int:
        """The rows of a packed matrix, each of which has one word for each filter."""
        return depth

    def pack(self, weights: Array) -> Array:
        """From (pixels of a window, channels, filters) weights to a (matrix rows, filters) matrix."""
        return weights.reshape(-1, weights.shape[2])

    def add_products(self, total: Vec, inputs: Vec, weights: Vec) -> Vec:
        return inputs.times_plus(weights, total)

    def multiply(
        self, starts: list[Vec], rows: list[Ptr], matrix: Ptr, depth: Index, ahead: Ahead | None
    ) -> list[list[Vec]]:
        """For each row, `starts` plus its product with the matrix. Each start is one vector of filters."""
        sums = [[Sum(start, self.sums_in_memory) for start in starts] for _ in rows]
        self.accumulate(sums, rows, matrix, depth, ahead)
        return [[total.get() for total in totals] for totals in sums]

    def accumulate(
        self, sums: list[list[Sum]], rows: list[Ptr], matrix: Ptr, depth: Index, ahead: Ahead | None
    ) -> None:
        """Add the product to sums[row][vector]."""
        # Unrolled, an integer tile runs out of registers.
        unroll = self.element == "float" and isinstance(depth, int) and depth <= UNROLLED
        for k in matrix.fn.loop(depth, unroll=unroll):
            if ahead:
                ahead.after(k).prefetch(1)
            self.add_plainly(sums, rows, matrix, k)

    def add_plainly(self, sums: list[list[Sum]], rows: list[Ptr], matrix: Ptr, k: Index) -> None:
        """Add the products at depth k."""
        for total, inputs, weights in self.operands(sums, rows, matrix, k):
            total.set(self.add_products(total.get(), inputs, weights))

    def operands(
        self, sums: list[list[Sum]], rows: list[Ptr], matrix: Ptr, k: Index
    ) -> Iterator[tuple[Sum, Vec, Vec]]:
        """Each sum with its two factors at depth k. A factor is loaded once, just before its first use."""
        vectors, lanes = len(sums[0]), sums[0][0].lanes
        weights = [(matrix + (k * vectors + v) * lanes).load(lanes, self.element) for v in range(vectors)]
        for row, totals in zip(rows, sums, strict=True):
            inputs = (row + k).broadcast(lanes, self.element)
            yield from ((total, inputs, weight) for total, weight in zip(totals, weights, strict=True))


FLOAT32 = Arithmetic()
