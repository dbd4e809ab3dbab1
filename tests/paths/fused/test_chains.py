"""A chain gives the very bits that its stages give one by one, however its rings lie."""

import itertools

import numpy as np
import pytest
from helpers import noise
from kernel_harness import Guarded, Tensor, run, window

from darkpy.graph import Shape
from darkpy.paths.fused.kernels.arithmetic.floats import FLOAT32
from darkpy.paths.fused.kernels.arithmetic.instructions import permitted
from darkpy.paths.fused.kernels.border import Border
from darkpy.paths.fused.kernels.chain import Chain
from darkpy.paths.fused.kernels.convolution import Finish
from darkpy.paths.fused.kernels.depthwise import Depthwise
from darkpy.paths.fused.kernels.direct import Direct
from darkpy.paths.fused.runtime.compiler import host

LANES = host().lanes
COARSEST = permitted(host(), "int8")[-1]
POINT = window(1)


def check(layers, arithmetic, half=False):
    """Each layer is (filters, window, pool), and is depthwise if its filters are None. Gives the rings."""
    tensors = [Tensor((9, 12, 20), LANES, layers[0][1].padding, noise(9, 12, 20))]
    stages, constants = [], []
    paddings = [shape.padding for _, shape, _ in layers[1:]]
    for (filters, shape, pool), padding in zip(layers, [*paddings, (0, 0, 0, 0)], strict=True):
        source = tensors[-1].layout
        channels, height, width = shape.slide(source.shape, filters or source.shape.channels)
        tensors.append(Tensor(Shape(channels, height // pool, width // pool), LANES, padding))
        task = source, tensors[-1].layout, shape, Finish("leaky", pool=pool), LANES
        stages.append(Direct(*task, 1, 2, 3, 0, arithmetic=arithmetic) if filters else Depthwise(*task, 3))
        weights = noise(channels, source.shape.channels if filters else 1, *shape.size, seed=len(stages))
        constants.append(Guarded(stages[-1].packed))
        constants[-1].inside[:] = 0
        stages[-1].pack_filters(weights, *noise(2, channels), constants[-1].inside)
        run(stages[-1], *tensors[-2:], packed=constants[-1])

    between = [each.layout._replace(half=half) for each in tensors[1:-1]]
    borders = [Border(layout, layout, sides, LANES) for layout, sides in zip(between, paddings, strict=True)]
    chain = Chain(tensors[0].layout, tensors[-1].layout, tuple(stages), tuple(borders))
    packed = np.concatenate([each.inside for each in constants])
    want = tensors[-1].values
    for in_order in False, True:
        out = Tensor(chain.out.shape, LANES)
        run(chain, tensors[0], out, packed=packed.ctypes.data, in_order=in_order)
        assert np.abs(out.values - want).max() <= 0.05 * half * np.abs(want).max()
    return chain.rings


@pytest.mark.parametrize("arithmetic", permitted(host(), "int8"), ids=lambda each: type(each).__name__)
@pytest.mark.parametrize("wide", [LANES + 1, 4 * LANES, 9 * LANES + 2, 17 * LANES])
def test_an_inverted_residual_of_any_width(arithmetic, wide):
    first, second = check([(wide, POINT, 1), (None, window(3), 1), (LANES + 3, POINT, 1)], arithmetic)
    assert first.layout.blocks
    assert second.in_place == (arithmetic is not FLOAT32)


@pytest.mark.parametrize(
    ("shape", "pool"),
    [
        (window(3, 2), 1),
        (window(5), 1),
        (window(3), 2),
        (window(3, dilation=2), 1),
        (window(3, padding=(0, 0, 0, 0)), 1),
        (window(2, 3, padding=(0, 1, 3, 0)), 1),
        (POINT, 1),
    ],
)
def test_any_depthwise_window_twice(shape, pool):
    check([(2 * LANES + 1, POINT, 1), (None, shape, pool)] * 2 + [(LANES, POINT, 1)], COARSEST)


READERS = [window(1, 2), window(3), window(1, padding=(2, 2, 1, 1))]  # the last has rows of border alone


@pytest.mark.parametrize(("reader", "filters"), list(itertools.product(READERS, [LANES, None])))
def test_any_reader_of_a_depthwise_layer(reader, filters):
    check(
        [(2 * LANES, window(3), 1), (None, window(3), 1), (filters, reader, 1), (LANES, POINT, 1)], COARSEST
    )


def test_rings_of_16_bit_values():
    check([(32 * LANES, POINT, 1), (4 * LANES, window(3), 1), (LANES, window(5), 1)], COARSEST, half=True)
