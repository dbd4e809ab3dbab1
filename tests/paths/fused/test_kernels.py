"""Each kernel alone, forced, against plain float64 code, with guard values around all of its buffers."""

import ctypes
import itertools
import math

import numpy as np
import pytest
from helpers import noise

from darkpy.graph import Shape, Window
from darkpy.graph.activations import ACTIVATIONS

pytest.importorskip("llvmlite")
from darkpy.paths.fused.kernels.base import LINE, Layout, ceil_div, round_up
from darkpy.paths.fused.kernels.convolution import Finish
from darkpy.paths.fused.kernels.depthwise import Depthwise
from darkpy.paths.fused.kernels.direct import Direct
from darkpy.paths.fused.kernels.elementwise import Combine
from darkpy.paths.fused.kernels.pooling import Pooling
from darkpy.paths.fused.kernels.read_input import ReadInput, sample_table
from darkpy.paths.fused.kernels.transpose import Transpose
from darkpy.paths.fused.kernels.winograd.kernel import Winograd
from darkpy.paths.fused.kernels.winograd.lean import LeanWinograd
from darkpy.paths.fused.plan.storage import Buffer
from darkpy.paths.fused.runtime.compiler import Code, host
from darkpy.vision import resize

GUARD = 4096  # floats of NaN on each side. A stray read spoils the result, and a stray write spoils them.
SAME = (1, 1, 1, 1)
pytestmark = pytest.mark.parametrize("lanes", [4, 8, 16])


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
        super().__init__(buffer.floats)
        self.layout, self.address = buffer.whole.layout, self.address + 4 * buffer.whole.origin
        padded = self.inside[: Window(padding=border).padded(buffer.shape).height * buffer.row]
        self.padded = padded.reshape(-1, buffer.row // buffer.pixel, buffer.pixel).transpose(2, 0, 1)[
            : shape[0]
        ]
        self.values = self.padded[:, border[0] :, border[2] :][:, : shape[1], : shape[2]]
        self.padded[...] = 0
        self.values[...] = np.nan if values is None else values


def run(kernel, *tensors, packed=None):
    """Do the units in a shuffled order, as several threads would between them."""
    code, scratch = Code([kernel], host()), Guarded(kernel.scratch)
    word = ctypes.c_int64
    function = ctypes.CFUNCTYPE(None, word, word, word, word)(code.kernels[kernel])
    addresses = np.array([getattr(each, "address", each or 0) for each in (packed, *tensors)], np.int64)
    units = np.random.default_rng(0).permutation(kernel.units).tolist()
    for previous, unit in itertools.pairwise([-1, *units]):
        function(addresses.ctypes.data, unit, previous, scratch.address)
    assert all(each.intact() for each in (scratch, *tensors) if isinstance(each, Guarded))


def plain_convolution(padded, weights, window, shape, groups):
    out, each = np.zeros(shape), len(weights) // groups
    for i, j, group in itertools.product(*map(range, (*window.size, groups))):
        cells = padded[:, i * window.dilation :: window.stride[0], j * window.dilation :: window.stride[1]]
        cells = np.split(cells[:, : shape[1], : shape[2]].astype(np.float64), groups)[group]
        filters = slice(group * each, (group + 1) * each)
        out[filters] += np.einsum("fc,chw->fhw", weights[filters, :, i, j], cells)
    return out


def check(kind, lanes, shape, filters, window, *tiling, groups=1, finish=None, residual=False):
    finish, full = finish or Finish("leaky"), window.slide(Shape(*shape), filters)
    pool, small = finish.pool, (filters, full.height // finish.pool, full.width // finish.pool)
    source, out = Tensor(shape, lanes, window.padding, noise(*shape)), Tensor(small, lanes, SAME)
    added = Tensor(small, lanes, values=noise(*small, seed=1))
    finish = finish._replace(residual=added.layout if residual else None)
    kernel = kind(source.layout, out.layout, window, finish, lanes, *tiling)

    weights = noise(filters, shape[0] // groups, *window.size, seed=2)
    gain, bias = noise(2, filters, seed=3) / math.sqrt(weights[0].size)
    packed = Guarded(kernel.packed)
    packed.inside[:] = 0
    kernel.pack_filters(weights, gain, bias, packed.inside)
    run(kernel, source, out, added, packed=packed)

    sums = plain_convolution(source.padded, weights, window, full, groups)
    want = ACTIVATIONS[finish.activation](np, sums * gain[:, None, None] + bias[:, None, None])
    want = want.reshape(filters, small[1], pool, small[2], pool).max(axis=(2, 4))
    want = ACTIVATIONS[finish.then](np, want + added.values * residual)
    assert np.abs(out.values - want).max() <= 5e-5 * np.abs(want).max()
    out.values[...] = 0
    assert not out.padded.any(), "the output's border was written to"


def window(size, stride=1, dilation=1, padding=None):
    return Window((size, size), (stride, stride), padding or (size // 2 * dilation,) * 4, dilation)


@pytest.mark.parametrize("width", [1, 3, 4, 5, 8, 9])
@pytest.mark.parametrize("band", [0, 2])
def test_direct_around_its_tile(lanes, width, band):
    filters = 2 * lanes + (width - 4) % 3 - 1 + lanes * (width > 4)
    check(Direct, lanes, (5, 3, width), filters, window(3), 1, 2, 4, band)


@pytest.mark.parametrize(
    "shape", [window(1), window(1, 2), window(2), window(3, dilation=2), window(5, 2, padding=(0, 3, 1, 2))]
)
def test_direct_windows(lanes, shape):
    check(Direct, lanes, (3, 7, 10), lanes + 1, shape, 1, 1, 3, 0)


@pytest.mark.parametrize(
    ("groups", "channels", "filters"), [(2, 6, 64), (8, 16, 32), (7, 21, 21), (5, 5, 10)]
)
def test_direct_groups(lanes, groups, channels, filters):
    check(Direct, lanes, (channels, 4, 5), filters, window(3), groups, 1, 3, 0, groups=groups)


@pytest.mark.parametrize(("width", "size", "stride"), [(1, 3, 1), (4, 3, 1), (5, 5, 1), (9, 3, 2), (8, 9, 2)])
def test_depthwise_around_its_tile(lanes, width, size, stride):
    channels = lanes + width % 3 - 1
    check(Depthwise, lanes, (channels, 4, width), channels, window(size, stride), 4, groups=channels)


@pytest.mark.parametrize("kind", [Winograd, LeanWinograd])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    ("tile", "height", "width"),
    [((2, 3), 1, 7), ((3, 4), 6, 8), ((4, 5), 9, 4), ((5, 6), 9, 13), ((6, 2), 7, 5)],
)
def test_winograd_around_its_tile(lanes, kind, stride, tile, height, width):
    shape, filters = (LINE + tile[0] - 4, height * stride, width * stride - 1), 2 * lanes + tile[1] - 4
    stacks = ceil_div(ceil_div(height, tile[0]) * ceil_div(shape[2] + stride - 1, tile[1] * stride), 2)
    check(kind, lanes, shape, filters, window(3, stride), tile, 2, 2, min(2, stacks))


@pytest.mark.parametrize("padding", [(0, 0, 0, 0), (2, 0, 1, 3)])
def test_winograd_paddings(lanes, padding):
    check(Winograd, lanes, (5, 9, 8), 7, window(3, padding=padding), (4, 4), 1, 3, 1)


@pytest.mark.parametrize(
    ("kind", "groups", "tiling"),
    [(Direct, 1, (1, 1, 2, 0)), (Depthwise, 9, (2,)), (Winograd, 1, ((4, 4), 1, 2, 1))],
)
@pytest.mark.parametrize(
    "finish", [Finish("mish", pool=2), Finish("leaky", pool=2), Finish("swish", then="relu")]
)
def test_pools_and_shortcuts_in_registers(lanes, kind, groups, tiling, finish):
    residual = finish.pool == 1
    check(kind, lanes, (9, 6, 10), 9, window(3), *tiling, groups=groups, finish=finish, residual=residual)


@pytest.mark.parametrize(
    ("shape", "mean"),
    [(window(2, 2, padding=(0, 1, 0, 1)), False), (window(5), False), (Window((5, 7)), True)],
)
def test_pooling(lanes, shape, mean):
    x = noise(2 * lanes + 1, 5, 7)
    source, out = Tensor(x.shape, lanes, values=x), Tensor(shape.slide(Shape(*x.shape), len(x)), lanes)
    run(Pooling(source.layout, out.layout, shape, mean, lanes), source, out)
    padded = np.pad(x, [(0, 0), shape.padding[:2], shape.padding[2:]], constant_values=-np.inf)
    cells = np.lib.stride_tricks.sliding_window_view(padded, shape.size, (1, 2))
    cells = cells[:, :: shape.stride[0], :: shape.stride[1]]
    np.testing.assert_allclose(out.values, (np.mean if mean else np.max)(cells, axis=(3, 4)), atol=1e-6)


@pytest.mark.parametrize("channels", [1, 3, 16, 17, 79])
def test_combine_writes_no_lane_too_many(lanes, channels):
    a, b = (Tensor((channels, 2, 3), lanes, values=noise(channels, 2, 3, seed=seed)) for seed in (0, 1))
    out = Tensor((channels, 2, 3), lanes)
    run(Combine(a.layout, out.layout, (b.layout,), lanes), a, out, b)
    np.testing.assert_array_equal(out.values, a.values + b.values)
    assert np.isfinite(out.inside).sum() == out.values.size


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 2, 3), (16, 2, 16), (17, 3, 33), (40, 2, 15)])
def test_transpose_both_ways(lanes, shape):
    planes, middle, back = Guarded(math.prod(shape)), Tensor(shape, lanes, SAME), Guarded(math.prod(shape))
    planes.inside[:] = noise(math.prod(shape))
    run(Transpose(Layout.planar(Shape(*shape)), middle.layout, lanes), planes, middle)
    run(Transpose(middle.layout, Layout.planar(Shape(*shape)), lanes), middle, back)
    np.testing.assert_array_equal(middle.values.ravel(), planes.inside)
    np.testing.assert_array_equal(back.inside, planes.inside)


@pytest.mark.parametrize("shape", [(3, 5, 17), (1, 9, 3), (3, 1, 1), (4, 2, 16)])
def test_the_input_from_planes_and_from_pixels(lanes, shape):
    planes, out = Guarded(math.prod(shape)), Tensor(shape, 4, SAME)
    planes.inside[:] = noise(math.prod(shape))
    kernel = ReadInput(Layout.planar(Shape(*shape)), out.layout, lanes)
    run(kernel, planes, out, None)
    np.testing.assert_array_equal(out.values.ravel(), planes.inside)

    ways = resize.stretch, resize.letterbox, resize.centre_crop
    for place, size in itertools.product(ways, [(2, 2), (40, 7), (3, 50)]):
        pixels = np.random.default_rng(0).integers(0, 256, (*size[::-1], shape[0]), np.uint8)
        placement = place(size, shape[:0:-1])
        table = sample_table(placement, shape[0])
        run(kernel, pixels.ctypes.data, out, table.ctypes.data)
        np.testing.assert_allclose(out.values, resize.to_tensor(pixels, placement), atol=1e-6)
