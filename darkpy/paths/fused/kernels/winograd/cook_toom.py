"""Winograd's minimal filtering along one axis: outputs = A ((G taps) * (B inputs)).

The Cook-Toom construction evaluates two polynomials at a few points, multiplies the values and interpolates.
Its transpose gives `m` outputs of an `r`-tap filter from m + r - 1 products rather than m r.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from darkpy.graph import Array

Matrix = list[list[float]]

# The points come in opposite pairs, which share half of their sums, with infinity and perhaps zero. These are
# the positive ones, by how many finite points there are. More than seven would cost too much accuracy.
Points = tuple[tuple[float, ...], ...]
# For floats, small powers of two, which make the transforms cheapest.
SIMPLE: Points = ((), (), (1.0,), (1.0,), (1.0, 2.0), (1.0, 2.0), (1.0, 2.0, 0.5), (1.0, 2.0, 0.5))
# For integers, the eighths that give the least `noise`: at four outputs, less than half as much.
QUIET: Points = ((), (), (0.625,), (1.0,), (0.375, 1.25), (0.625, 1.5), (0.25, 0.875, 1.75), (1.0, 2.0, 0.5))


class Algorithm(NamedTuple):
    a: Matrix  # (outputs, products)
    g: Matrix  # (weights, taps). Products past the last weight use that one again.
    b: Matrix  # (products, inputs)

    def with_simple_g(self) -> Algorithm:
        """The same algorithm with G's scales moved into A, for when G is applied more often than A."""
        scales = [next(value for value in row if value) for row in self.g]
        g = [[value / scale for value in row] for row, scale in zip(self.g, scales, strict=True)]
        a = [[value * scales[min(j, len(g) - 1)] for j, value in enumerate(row)] for row in self.a]
        return Algorithm(a, g, self.b)


def _expand(roots: list[float], length: int) -> list[float]:
    """The coefficients, lowest first, of the product of (x - root)."""
    coefficients = [1.0] + [0.0] * (length - 1)
    for root in roots:
        coefficients = [low - root * c for low, c in zip([0.0, *coefficients], coefficients, strict=False)]
    return coefficients


def _cook_toom(outputs: int, taps: int, choice: Points) -> Algorithm:
    products = outputs + taps - 1
    finite = products - 1
    points = [0.0] * (finite % 2) + [sign * point for point in choice[finite] for sign in (1, -1)]
    others = [[other for other in points if other != point] for point in points]
    a = [[point**i for point in points] + [float(i == outputs - 1)] for i in range(outputs)]
    g = [
        [point**i / math.prod(point - other for other in rest) for i in range(taps)]
        for point, rest in zip(points, others, strict=True)
    ]
    b = [_expand(roots, products) for roots in (*others, points)]
    return Algorithm(a, [*g, [0.0] * (taps - 1) + [1.0]], b)


@cache
def three_taps(outputs: int, stride: int, points: Points = SIMPLE) -> Algorithm:
    """The algorithm for a filter of size 3, at stride 1 or 2."""
    if stride == 1:
        return _cook_toom(outputs, 3, points)
    # At stride 2 the outer taps see only even inputs, as a 2-tap filter at stride 1. The middle tap sees
    # one odd input for each output. That makes 2 m + 1 products rather than 3 m.
    outer, inputs = _cook_toom(outputs, 2, points), range(2 * outputs + 1)
    a = [row + [float(i == j) for j in range(outputs)] for i, row in enumerate(outer.a)]
    g = [[first, 0.0, last] for first, last in outer.g] + [[0.0, 1.0, 0.0]]
    even = [[0.0 if j % 2 else row[j // 2] for j in inputs] for row in outer.b]
    odd = [[float(j == 2 * i + 1) for j in inputs] for i in range(outputs)]
    return Algorithm(a, g, even + odd)


@cache
def weight_transform(tile: tuple[int, int], stride: int, points: Points) -> Array:
    """G along both axes at once, as a (transformed weights, 9) matrix."""
    return np.kron(*(np.array(three_taps(side, stride, points).g) for side in tile)).astype(np.float32)


@cache
def noise(outputs: int, stride: int) -> float:
    """By what factor one axis magnifies the variance of rounding errors, at the QUIET points.

    Each product's error is in proportion to both of its factors. Neighbouring inputs are taken to have a
    correlation of a half, as is usual inside a network.
    """
    a, g, b = map(np.array, three_taps(outputs, stride, QUIET))
    cells = np.arange(b.shape[1])
    inputs = ((b @ 0.5 ** abs(cells - cells[:, None])) * b).sum(axis=1)
    weights = (g**2).mean(axis=1).take(range(len(b)), mode="clip")
    return float((a**2 @ (weights * inputs)).mean())
