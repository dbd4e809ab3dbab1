"""Each kernel alone, forced, against plain float64 code, with guard values around all of its buffers."""

import itertools
import math

import numpy as np
import pytest
from helpers import noise
from kernel_harness import SAME, Guarded, Tensor, check, run, window

from darkpy.graph import Shape, Window

pytest.importorskip("llvmlite")
from darkpy.paths.fused.kernels.base import LINE, Layout, ceil_div
from darkpy.paths.fused.kernels.convolution import Finish
from darkpy.paths.fused.kernels.depthwise import Depthwise
from darkpy.paths.fused.kernels.direct import Direct
from darkpy.paths.fused.kernels.elementwise import Combine
from darkpy.paths.fused.kernels.pooling import Pooling
from darkpy.paths.fused.kernels.read_input import ReadInput, arguments_for, sample_table
from darkpy.paths.fused.kernels.transpose import Transpose
from darkpy.paths.fused.kernels.winograd.kernel import Winograd
from darkpy.paths.fused.kernels.winograd.lean import LeanWinograd
from darkpy.vision import resize
from darkpy.vision.yuv import LEVELS, Yuv, to_rgb

pytestmark = pytest.mark.parametrize("lanes", [4, 8, 16])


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
    run(kernel, planes, out, None, None)
    np.testing.assert_array_equal(out.values.ravel(), planes.inside)

    ways = resize.stretch, resize.letterbox, resize.centre_crop
    for place, size in itertools.product(ways, [(2, 2), (40, 7), (3, 50)]):
        pixels = np.random.default_rng(0).integers(0, 256, (*size[::-1], shape[0]), np.uint8)
        placement = place(size, shape[:0:-1])
        table = sample_table(placement, pixels.strides)
        run(kernel, pixels.ctypes.data, out, table.ctypes.data, None)
        np.testing.assert_allclose(out.values, resize.to_tensor(pixels, placement), atol=1e-6)


def test_the_input_from_a_videos_planes(lanes):
    out, random = Tensor((3, 5, 17), 4, SAME), np.random.default_rng(0)
    kernel = ReadInput(Layout.planar(Shape(3, 5, 17)), out.layout, lanes)
    colours = random.integers(-100, 200, (3, LEVELS, 4), np.int16)
    ways = resize.stretch, resize.letterbox, resize.centre_crop
    for place, half in itertools.product(ways, np.array([(1, 1), (20, 3), (2, 75)])):
        planes = [random.integers(0, 256, half * n + (0, 3), np.uint8)[:, 3:] for n in (2, 1, 1)]
        placement = place(planes[0].shape[::-1], (17, 5))
        source, *extras = arguments_for(Yuv(planes, colours, None), placement)
        run(kernel, source.ctypes.data, out, *(each.ctypes.data for each in extras))
        expected = resize.to_tensor(to_rgb(planes, colours), placement)
        np.testing.assert_allclose(out.values, expected, atol=1e-6)
