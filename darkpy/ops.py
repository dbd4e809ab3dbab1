"""The building blocks of the two NumPy paths: lowering an image to a matrix, and two GEMM contracts.

K is channels x size x size, in that order, as in a weights file. Matrices are flat float32 buffers.
"""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import as_strided

from darkpy.graph import Array

Pair = int | tuple[int, int]  # one number for both axes, or (y, x)


def windows(padded: Array, size: Pair, stride: Pair, dilation: int = 1) -> Array:
    """A (C, size y, size x, out H, out W) view of every window of a (C, H, W) array."""
    (size_y, size_x), (stride_y, stride_x) = (p if isinstance(p, tuple) else (p, p) for p in (size, stride))
    if min(size_y, size_x, stride_y, stride_x, dilation) < 1:
        raise ValueError("size, stride and dilation must be at least 1")
    channels, height, width = padded.shape
    rows = (height - (size_y - 1) * dilation - 1) // stride_y + 1
    columns = (width - (size_x - 1) * dilation - 1) // stride_x + 1
    if min(rows, columns) < 1:
        raise ValueError(f"a window of size {size} does not fit an array of shape {padded.shape}")
    plane, row, cell = padded.strides
    strides = plane, row * dilation, cell * dilation, row * stride_y, cell * stride_x
    return as_strided(padded, (channels, size_y, size_x, rows, columns), strides, writeable=False)


def im2col(padded: Array, size: Pair, stride: Pair, dilation: int = 1) -> Array:
    """The row-major (K, pixels) matrix whose columns are the windows of a padded (C, H, W) array."""
    view = windows(padded, size, stride, dilation)
    return view.copy().reshape(-1, view.shape[3] * view.shape[4])


def im2row(padded: Array, size: Pair, stride: Pair, dilation: int = 1, out: Array | None = None) -> Array:
    """The column-major (pixels, K) matrix whose rows are the windows, built in the buffer `out` if given."""
    view = windows(padded, size, stride, dilation)
    buffer = np.empty(view.size, padded.dtype) if out is None else out[: view.size]
    buffer.reshape(view.shape)[...] = view
    return buffer.reshape((view.shape[3] * view.shape[4], -1), order="F")


# fmt: off
def gemm(
    ta: int, tb: int, m: int, n: int, k: int,
    alpha: float, a: Array, lda: int, b: Array, ldb: int, beta: float, c: Array, ldc: int,
) -> None:
    """Darknet's C = alpha A B + beta C: gemm_nn, _nt, _tn or _tt by `ta` and `tb`. C is always row-major."""
    sgemm("row", ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)


def sgemm(
    order: Literal["row", "col"], ta: int, tb: int, m: int, n: int, k: int,
    alpha: float, a: Array, lda: int, b: Array, ldb: int, beta: float, c: Array, ldc: int,
    batch: int = 1, steps: tuple[int, int, int] = (0, 0, 0),
) -> None:
    # fmt: on
    """CBLAS's C = alpha A B + beta C, with A (m, k), B (k, n) and C (m, n) all stored in `order`.

    `batch` products are done at once, on matrices that lie `steps` floats apart in a, b and c.
    """
    if order not in ("row", "col"):
        raise ValueError(f"order must be 'row' or 'col', not {order!r}")
    by_column = order == "col"
    left = _matrices(a, m, k, lda, by_column != bool(ta), batch, steps[0])
    right = _matrices(b, k, n, ldb, by_column != bool(tb), batch, steps[1])
    result = _matrices(c, m, n, ldc, by_column, batch, steps[2])
    if by_column:  # NumPy's BLAS writes row-major, and the same bytes read that way are C' = B' A'
        left, right, result = right.mT, left.mT, result.mT
    if beta == 0:  # C is not read, so it may hold anything
        np.matmul(left, right, out=result)
        if alpha != 1:
            result *= alpha
    else:
        product = left @ right
        if beta != 1:
            result *= beta
        result += product if alpha == 1 else alpha * product


def _matrices(flat: Array, rows: int, columns: int, ld: int, by_column: bool, batch: int, step: int) -> Array:
    """A (batch, rows, columns) view of a flat buffer."""
    if flat.dtype != np.float32 or flat.ndim != 1 or not flat.flags.c_contiguous:
        raise ValueError("a matrix must be a flat, contiguous float32 buffer")
    if ld < (rows if by_column else columns):
        raise ValueError(f"leading dimension {ld} is too small for a {rows}x{columns} matrix")
    strides = (4 * step, 4, 4 * ld) if by_column else (4 * step, 4 * ld, 4)
    return np.ndarray((batch, rows, columns), np.float32, flat, strides=strides)  # checks the length
