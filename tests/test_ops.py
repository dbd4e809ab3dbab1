from functools import partial
from itertools import product

import numpy as np
import pytest
from helpers import noise
from numpy.testing import assert_allclose, assert_array_equal

from darkpy import ops


@pytest.mark.parametrize("contract", ["darknet", "row", "col"])
@pytest.mark.parametrize(("ta", "tb"), [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize(("alpha", "beta"), [(1, 0), (1, 1), (-2, 0), (0.5, 3)])
def test_gemm_against_plain_loops(contract, ta, tb, alpha, beta):
    multiply = ops.gemm if contract == "darknet" else partial(ops.sgemm, contract)

    def matrix(rows, columns, transposed, slack, seed):
        """The shortest buffer that holds it, its leading dimension, and where each cell lies."""
        by_column = (contract == "col") != bool(transposed)
        ld = (rows if by_column else columns) + slack
        at = (lambda i, j: j * ld + i) if by_column else (lambda i, j: i * ld + j)
        return noise(at(rows - 1, columns - 1) + 1, seed=seed), ld, at

    for (m, n, k), slack in product([(3, 4, 5), (1, 4, 2), (4, 1, 2), (2, 3, 1)], [0, 2]):
        a, lda, in_a = matrix(m, k, ta, slack, 1)
        b, ldb, in_b = matrix(k, n, tb, 2 * slack, 2)
        c, ldc, in_c = matrix(m, n, 0, 3 * slack, 3)
        expected = c.copy()  # so the cells between the rows must stay as they are
        for i, j in np.ndindex(m, n):
            total = sum(a[in_a(i, p)] * b[in_b(p, j)] for p in range(k))
            expected[in_c(i, j)] = alpha * total + beta * c[in_c(i, j)]
        multiply(ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
        assert_allclose(c, expected, atol=1e-5)


def test_beta_zero_does_not_read_c():
    a, c = np.ones(4, np.float32), np.full(4, np.nan, np.float32)
    ops.sgemm("col", 0, 0, 2, 2, 2, 1, a, 2, a, 2, 0, c, 2)
    assert c.tolist() == [2, 2, 2, 2]


@pytest.mark.parametrize(
    ("order", "c", "ldc", "message"),
    [
        ("diagonal", noise(4), 2, "order must be"),
        ("row", noise(4), 1, "leading dimension 1"),
        ("row", noise(3), 2, "buffer"),
        ("row", np.zeros(4), 2, "float32"),
        ("row", noise(8)[::2], 2, "contiguous"),
    ],
)
def test_bad_matrices(order, c, ldc, message):
    with pytest.raises(ValueError, match=message):
        ops.sgemm(order, 0, 0, 2, 2, 2, 1, noise(4), 2, noise(4), 2, 0, c, ldc)


@pytest.mark.parametrize(
    ("size", "stride", "dilation"), [(1, 1, 1), (1, 2, 1), (2, 3, 1), (3, 2, 1), (3, 1, 2)]
)
def test_both_lowerings_hold_the_windows_in_the_same_bytes(size, stride, dilation):
    x, span = noise(2, 6, 7), (size - 1) * dilation + 1
    corners = product(range(0, 7 - span, stride), range(0, 8 - span, stride))
    windows = [x[:, i : i + span : dilation, j : j + span : dilation].ravel() for i, j in corners]
    columns, rows = ops.im2col(x, size, stride, dilation), ops.im2row(x, size, stride, dilation)
    assert_array_equal(rows, windows)
    assert_array_equal(columns.T, windows)
    assert columns.flags.c_contiguous
    assert rows.flags.f_contiguous
    assert columns.tobytes("A") == rows.tobytes("A")


@pytest.mark.parametrize("lower", [ops.im2col, ops.im2row])
@pytest.mark.parametrize(("size", "stride", "message"), [(4, 1, "does not fit"), (2, 0, "at least 1")])
def test_bad_windows(lower, size, stride, message):
    with pytest.raises(ValueError, match=message):
        lower(noise(1, 3, 5), size, stride)
