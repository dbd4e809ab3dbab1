"""The register tile over integers. Inputs and weights carry their own scales, so nothing is calibrated.

    input  = row's scale * (stored input - row's zero)      both are found as the data passes: see `rounding`
    weight = filter's scale * stored weight                 found when the model is loaded

A row is its words, then its scale and its zero as floats. A matrix is its words, then a row of the filters'
scales, then a row of the sums of their stored weights, with which the zero is taken out again.

No sum can overflow. Its magnitude is at most the largest stored input times the sum of the magnitudes of a
filter's stored weights, and `round_weights` chooses scales that keep this under 2^31.
"""

import math
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from darkpy.graph import Array
from darkpy.paths.fused.ir.values import Index, Ptr, Vec, known
from darkpy.paths.fused.kernels.arithmetic.floats import Ahead, Arithmetic
from darkpy.paths.fused.kernels.base import ceil_div

MOST_SUM = 2**31 - 1
MOST_VALUES = 1 << 15  # in one sum. Even 255 * 127 each could not overflow, and int16 keeps nine bits a side.
TINY = 1e-30  # stands in for a range of nothing, so that dividing by a range always gives a finite float


class Integers(Arithmetic):
    element = "i32"
    signed: ClassVar[bool] = True  # whether the instruction takes stored inputs as signed; weights always are
    headroom: ClassVar[int] = 0  # bits that stored values leave unused

    @property
    def bits(self) -> int:
        return 32 // self.per_word

    @property
    def largest(self) -> int:
        """The magnitude of a stored value, at most."""
        return (1 << self.bits - 1 - self.headroom) - 1

    @property
    def has_zero(self) -> bool:
        """Whether a row's range is fitted at both ends. Activations are lopsided, so that gains a bit."""
        return self.bits == 8

    def reach(self, depth: int) -> int:
        """How far a stored input may be from the middle of its range.

        In a deep int16 sum, inputs and weights must share 31 bits. This gives both about the same error.
        """
        return min(self.largest, math.isqrt(5 * MOST_SUM // (depth * self.per_word)))

    def words(self, channels: int) -> int:
        return ceil_div(channels, self.per_word)

    def planes(self, channels: int) -> list[int]:
        """Word j holds channel `start + j` for each of these starts, so packing moves nothing across lanes.

        If the channels do not divide evenly, the last planes overlap. A repeated channel's weight is zero.
        """
        words = self.words(channels)
        return [min(plane * words, channels - words) for plane in range(self.per_word)]

    def row_words(self, depth: int) -> int:
        return depth + 2

    def matrix_rows(self, depth: int) -> int:
        return depth + 2

    def pack(self, weights: Array) -> Array:
        """`weights` is overwritten, since fresh memory would take longer than the arithmetic."""
        pixels, channels, filters = weights.shape
        words = self.words(channels)
        if channels % self.per_word:
            wanted = np.add.outer(self.planes(channels), np.arange(words)).ravel()
            first_time = np.isin(range(len(wanted)), np.unique(wanted, return_index=True)[1])
            weights = weights[:, wanted] * first_time[:, None]
        planes = weights.reshape(pixels, self.per_word, words, filters).swapaxes(0, 1)
        matrix = np.empty((self.matrix_rows(pixels * words), filters), np.float32)
        stored = matrix[:-2].view(np.int32)
        matrix[-2:] = self.round_weights(planes.reshape(self.per_word, -1, filters), stored)
        return matrix

    def round_weights(self, planes: Array, out: NDArray[np.int32]) -> tuple[Array, Array]:
        """Round (per word, depth, filters) weights into rows of words. Gives each filter's scale and sum."""
        depth, largest = planes.shape[1], np.maximum(planes.max(axis=(0, 1)), -planes.min(axis=(0, 1)))
        scales = np.maximum(largest, TINY) / self.largest
        if self.bits == 16:
            # Rounding may add half to each magnitude, and summing them in float32 may be off by a little.
            budget = 0.99 * MOST_SUM / self.reach(depth) - depth
            scales = np.maximum(
                scales, sum(np.abs(plane, out=out.view(np.float32)).sum(axis=0) for plane in planes) / budget
            )
        np.rint(np.multiply(planes, 1 / scales, out=planes), out=planes)
        self.store(planes, out)
        return scales.astype(np.float32, copy=False), planes.sum(axis=(0, 1))

    def store(self, planes: Array, out: NDArray[np.int32]) -> None:
        """Put whole numbers, one from each plane, side by side in words."""
        for i, plane in enumerate(planes):
            out.view(f"<i{self.bits // 8}")[..., i :: self.per_word] = plane

    def complete(self, row: Ptr, depth: int, most_lanes: int) -> None:
        """Add to a rounded row whatever else a tile needs to know of it."""

    def row_numbers(self, row: Ptr, depth: Index, lanes: int) -> tuple[Vec, Vec]:
        """A row's scale and its zero, in every lane."""
        return (row + depth).broadcast(lanes), (row + depth + 1).broadcast(lanes)

    def filter_numbers(self, matrix: Ptr, depth: int, vectors: int, lanes: int) -> list[tuple[Vec, Vec]]:
        """For each vector of a matrix's filters, their scales and their sums."""
        panel = vectors * lanes
        scales = matrix + (self.matrix_rows(depth) - 2) * panel
        return [((scales + v).load(lanes), (scales + panel + v).load(lanes)) for v in range(0, panel, lanes)]

    def multiply(
        self, starts: list[Vec], rows: list[Ptr], matrix: Ptr, depth: Index, ahead: Ahead | None
    ) -> list[list[Vec]]:
        lanes = starts[0].lanes
        zeros = [matrix.fn.constant(0, lanes, "i32")] * len(starts)
        sums = super().multiply(zeros, rows, matrix, depth, ahead)
        filters = self.filter_numbers(matrix, known(depth), len(starts), lanes)
        results: list[list[Vec]] = []
        for row, totals in zip(rows, sums, strict=True):
            scale, zero = self.row_numbers(row, depth, lanes)
            results.append([])
            for start, total, (filter_scale, filter_sum) in zip(starts, totals, filters, strict=True):
                value = total.to_float() - zero * filter_sum if self.has_zero else total.to_float()
                results[-1].append((value * filter_scale).times_plus(scale, start))
        return results
