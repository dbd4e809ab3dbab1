"""Three words of int16 products for two multiplications, on processors whose adders would otherwise idle.

Winograd's inner product (1968) is a different idea from his convolution. For two inputs and their weights,

    (x1 + w2) * (x2 + w1)  =  x1 * w1 + x2 * w2  +  x1 * x2  +  w1 * w2

so one multiplication and two additions give two products, and two terms that are not wanted. The first of
those is the same for every filter, and the second for every row. Each is summed once, and a tile's sums start
from their negatives. Integers wrap around, so this is exact even where the unwanted terms overflow.

AMD's cores have two vector adders beside their two multipliers. To keep all four busy, the first third of the
depth is paired with the second third, and the rest is multiplied as usual.

An input plus a weight must fit where one of them did, which costs each a bit. int16 has that to spare. In
int8 it would double the error, and gain only a few percent.
"""

import numpy as np
from numpy.typing import NDArray

from darkpy.graph import Array
from darkpy.paths.fused.ir.values import Index, Ptr, Vec, known
from darkpy.paths.fused.ir.vector import Sum
from darkpy.paths.fused.kernels.arithmetic.floats import Ahead
from darkpy.paths.fused.kernels.arithmetic.integers import Integers
from darkpy.paths.fused.kernels.base import power_below


class Paired(Integers):
    """A row ends with its unwanted term. A matrix's words are followed by a row of the filters' terms."""

    weight_rows, spare, headroom = 2, 4, 1

    def row_words(self, depth: int) -> int:
        return super().row_words(depth) + 1

    def matrix_rows(self, depth: int) -> int:
        return super().matrix_rows(depth) + 1

    def round_weights(self, planes: Array, out: NDArray[np.int32]) -> tuple[Array, Array]:
        scales_and_sums, third = super().round_weights(planes, out[:-1]), planes.shape[1] // 3
        terms = np.einsum("pkf,pkf->f", planes[:, :third], planes[:, third : 2 * third], dtype=np.float64)
        out[-1] = -terms.astype(np.int64)
        return scales_and_sums

    def complete(self, row: Ptr, depth: int, most_lanes: int) -> None:
        fn, third = row.fn, depth // 3
        lanes = power_below(min(most_lanes, 8, max(4, depth - third)))  # wider loads would straddle lines
        total = Sum(zeros := fn.constant(0, lanes, "i32"))

        def add(k: Index, count: int) -> None:
            x1, x2 = ((row + k + start).load(lanes, "i32") for start in (0, third))
            x1 = x1.pick([lane if lane < count else lanes for lane in range(lanes)], zeros)
            total.set(self.add_products(total.get(), x1, x2))

        for k in fn.loop(third // lanes, unroll=third < 4 * lanes):
            add(k * lanes, lanes)
        if rest := third % lanes:
            add(third - rest, rest)
        self._term(row, depth).store(total.get().sum())

    def accumulate(
        self, sums: list[list[Sum]], rows: list[Ptr], matrix: Ptr, depth: Index, ahead: Ahead | None
    ) -> None:
        fn, lanes, third = matrix.fn, sums[0][0].lanes, known(depth) // 3
        vectors = len(sums[0])
        starts = [(matrix + (depth * vectors + v) * lanes).load(lanes, "i32") for v in range(vectors)]
        for row, totals in zip(rows, sums, strict=True):
            term = self._term(row, known(depth)).broadcast(lanes, "i32")
            for total, start in zip(totals, starts, strict=True):
                total.set(start - term)
        for k in fn.loop(depth - 2 * third):  # the last part may be a word or two longer
            if ahead:
                ahead.after(3 * k).prefetch(3)
            with fn.when(k < third):
                firsts, seconds = (self.operands(sums, rows, matrix, k + start) for start in (0, third))
                for (total, x1, w1), (_, x2, w2) in zip(firsts, seconds, strict=True):
                    total.set(self.add_products(total.get(), _plus(x1, w2), _plus(x2, w1)))
            self.add_plainly(sums, rows, matrix, k + 2 * third)

    def _term(self, row: Ptr, depth: int) -> Ptr:
        return row + (self.row_words(depth) - 1)


def _plus(inputs: Vec, weights: Vec) -> Vec:
    return (inputs.view("i16") + weights.view("i16")).view("i32")
