"""Runs one kernel alone, with guard values around all of its buffers, against plain float64 code."""

import ctypes
import itertools
import math

import numpy as np
import pytest
from helpers import noise

from darkpy.graph import Shape, Window
from darkpy.graph.activations import ACTIVATIONS

pytest.importorskip("llvmlite")
from darkpy.paths.fused.ir.halves import widened
from darkpy.paths.fused.kernels.base import round_up
from darkpy.paths.fused.kernels.convolution import Finish
from darkpy.paths.fused.plan.storage import Buffer
from darkpy.paths.fused.runtime.compiler import Code, host

GUARD = 4096  # floats of NaN on each side. A stray read spoils the result, and a stray write spoils them.
SAME = (1, 1, 1, 1)
LEAKY = Finish("leaky")


class Guarded:
    def __init__(self, floats):
        self.whole = np.full(floats + 2 * GUARD, np.nan, np.float32)
        self.inside = self.whole[GUARD:-GUARD]
        self.address = self.inside.ctypes.data if floats else 0

    def intact(self):
        return np.isnan(self.whole[:GUARD]).all() and np.isnan(self.whole[-GUARD:]).all()


class Tensor(Guarded):
    """Channels last, with a border of zeros. The lanes past the last channel are NaN."""

    def __init__(self, shape, lanes, border=(0, 0, 0, 0), values=None):
        buffer = Buffer(Shape(*shape), round_up(shape[0], lanes), border)
        super().__init__(buffer.words)
        self.layout, self.address = buffer.whole.layout, self.address + 4 * buffer.whole.origin
        padded = self.inside[: Window(padding=border).padded(buffer.shape).height * buffer.row]
        self.padded = padded.reshape(-1, buffer.row // buffer.pixel, buffer.pixel).transpose(2, 0, 1)[
            : shape[0]
        ]
        self.values = self.padded[:, border[0] :, border[2] :][:, : shape[1], : shape[2]]
        self.padded[...] = 0
        self.values[...] = np.nan if values is None else values


class Halved:
    """A copy of a tensor and its guards in 16 bits. The tensor is left with the values that this holds."""

    def __init__(self, tensor):
        self.tensor, self.tops = tensor, (tensor.whole.view(np.uint32) >> 16).astype(np.uint16)
        self.layout = tensor.layout._replace(half=True)
        self.address = self.tops.ctypes.data + (tensor.address - tensor.whole.ctypes.data) // 2
        tensor.whole[:] = widened(self.tops)


def run(kernel, *tensors, packed=None, target=None, in_order=False):
    """Do the units in order, or else shuffled, as several threads would between them."""
    code, scratch = Code([kernel], target or host()), Guarded(kernel.scratch)
    word = ctypes.c_int64
    function = ctypes.CFUNCTYPE(None, word, word, word, word, word)(code.kernels[kernel])
    addresses = np.array([getattr(each, "address", each or 0) for each in (packed, *tensors)], np.int64)
    units = np.random.default_rng(0).permutation(kernel.units_for(3)).tolist()
    units = sorted(units) if in_order else units
    for previous, unit in itertools.pairwise([-1, *units]):
        function(addresses.ctypes.data, unit, len(units), previous, scratch.address)
    assert all(each.intact() for each in (scratch, *tensors) if isinstance(each, Guarded))


def plain_convolution(padded, weights, window, shape, groups):
    out, each = np.zeros(shape), len(weights) // groups
    for i, j, group in itertools.product(*map(range, (*window.size, groups))):
        cells = padded[:, i * window.dilation :: window.stride[0], j * window.dilation :: window.stride[1]]
        cells = np.split(cells[:, : shape[1], : shape[2]].astype(np.float64), groups)[group]
        filters = slice(group * each, (group + 1) * each)
        out[filters] += np.einsum("fc,chw->fhw", weights[filters, :, i, j], cells)
    return out


def convolve(
    kernel_for, x, weights, window, lanes, *, finish=LEAKY, residual=False, target=None, dense=False
):
    """What a kernel gives, and what it should. `kernel_for` takes the fields that convolutions start with."""
    filters, full = len(weights), window.slide(Shape(*x.shape), len(weights))
    pool, small = finish.pool, (filters, full.height // finish.pool, full.width // finish.pool)
    source = Tensor(x.shape, 4 if dense else lanes, window.padding, x)
    out = Tensor(small, lanes, SAME)
    added = Tensor(small, lanes, values=noise(*small, seed=1))
    finish = finish._replace(residual=added.layout if residual else None)
    kernel = kernel_for(source.layout, out.layout, window, finish, lanes)

    gain, bias = noise(2, filters, seed=3) / math.sqrt(weights[0].size)
    packed = Guarded(kernel.packed)
    packed.inside[:] = 0
    kernel.pack_filters(weights, gain, bias, packed.inside)
    run(kernel, source, out, added, packed=packed, target=target)
    got = out.values.copy()
    out.values[...] = 0
    assert not out.padded.any(), "the output's border was written to"

    with np.errstate(invalid="ignore"):
        sums = plain_convolution(source.padded, weights, window, full, len(x) // weights.shape[1])
        want = ACTIVATIONS[finish.activation](np, sums * gain[:, None, None] + bias[:, None, None])
        want = want.reshape(filters, small[1], pool, small[2], pool).max(axis=(2, 4))
        return got, ACTIVATIONS[finish.then](np, want + added.values * residual)


def check(kind, lanes, shape, filters, window, *tiling, groups=1, **options):
    weights = noise(filters, shape[0] // groups, *window.size, seed=2)
    got, want = convolve(lambda *task: kind(*task, *tiling), noise(*shape), weights, window, lanes, **options)
    assert np.abs(got - want).max() <= 5e-5 * np.abs(want).max()


def window(size, stride=1, dilation=1, padding=None):
    return Window((size, size), (stride, stride), padding or (size // 2 * dilation,) * 4, dilation)
