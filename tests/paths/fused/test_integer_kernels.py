"""The integer kernels, with each instruction that this processor has, and a model of each that it lacks."""

import math

import kernel_harness as harness
import numpy as np
import pytest
from helpers import build, net, noise
from kernel_harness import Guarded, Halved, Tensor, convolve, window

from darkpy.graph import Shape
from darkpy.paths.fused.engine import Fused
from darkpy.paths.fused.ir.halves import widened
from darkpy.paths.fused.ir.values import Vec
from darkpy.paths.fused.kernels.arithmetic import instructions
from darkpy.paths.fused.kernels.arithmetic.integers import MOST_SUM, MOST_VALUES
from darkpy.paths.fused.kernels.base import Layout, round_up
from darkpy.paths.fused.kernels.convolution import Finish
from darkpy.paths.fused.kernels.direct import Direct
from darkpy.paths.fused.kernels.patched import Patched
from darkpy.paths.fused.kernels.winograd import cook_toom
from darkpy.paths.fused.kernels.winograd.kernel import Winograd
from darkpy.paths.fused.runtime.compiler import host
from darkpy.paths.fused.target import describe

# Of one layer's standard deviation, for normally distributed inputs and weights.
RMS_ERROR = {"int16": 4e-4, "int8": 0.015}
LINEAR = Finish()


class Modelled:
    """The dot product instructions, as their manuals define them, in IR that any processor can run."""

    def add_products(self, total, inputs, weights):
        def widened(vector, how):
            narrow = vector.view(f"i{self.bits}")
            wide = Vec(total.fn, "", narrow.lanes, "i32")
            return wide.made(f"{how} {narrow} to {wide.type}")

        products = widened(inputs, "sext" if self.signed else "zext") * widened(weights, "sext")
        for i in range(self.per_word):
            total += products.pick(list(range(i, products.lanes, self.per_word)))
        return total


def modelled(kind):
    return type(f"Modelled{kind.__name__}", (Modelled, kind), {})()


def machines():
    """(arithmetic, lanes, target). An x86 host also runs the code of its older relatives."""
    here = host()
    targets = [here]
    if not here.arm:
        targets += [describe(here.triple, "x86-64", ""), describe(here.triple, "nehalem", "+ssse3")]
        targets += [describe(here.triple, "haswell", "+avx2,+ssse3")] * here.has("avx2")
        targets += [describe(here.triple, "skylake-avx512", "+avx512vl,+ssse3")] * here.has("avx512vl")
        targets += [here._replace(lanes=8)] * here.has("avx512vnni")  # AVX-VNNI's code, in another encoding
    found = {}
    for target in targets:
        for arithmetic in instructions.permitted(target, "int8")[1:]:
            found.setdefault((arithmetic, target.lanes), target)
    vnni = instructions.Vpdpwssd, instructions.PairedVpdpwssd, instructions.Vpdpbusd
    for kind, lanes in *((kind, 16) for kind in vnni), (instructions.Sdot, 4):
        if (kind(), lanes) not in found and not here.arm:
            found[modelled(kind), lanes] = here
    return [(*pair, target) for pair, target in found.items()]


@pytest.fixture(params=machines(), ids=lambda machine: f"{type(machine[0]).__name__}-{machine[1]}")
def machine(request):
    return request.param


def run(machine, x, weights, shape, kind=Direct, tiling=(1, 2, 3, 0), **options):
    """The kernel's output, the true one, and the error that this kernel is allowed."""
    arithmetic, lanes, target = machine
    allowed = RMS_ERROR[arithmetic.precision]
    if kind is Winograd:
        for side in tiling[0]:  # how the transforms magnify errors, for inputs that are independent
            a, g, b = (np.square(m) for m in cook_toom.three_taps(side, shape.stride[0], cook_toom.QUIET))
            allowed *= math.sqrt(
                np.mean(a @ (g.mean(axis=1).take(range(len(b)), mode="clip") * b.sum(axis=1)))
            )

    def kernel_for(*task):
        return kind(*task, *tiling, arithmetic=arithmetic)

    return *convolve(
        kernel_for, x, weights, shape, lanes, target=target, dense=kind is Patched, **options
    ), allowed


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=np.float64)))


def check(machine, size, filters, shape, *arguments, **options):
    weights = noise(filters, size[0], *shape.size, seed=2)
    got, want, allowed = run(machine, noise(*size), weights, shape, *arguments, **options)
    assert rms(got - want) <= allowed * rms(want)
    assert np.abs(got - want).max() <= 5 * allowed * np.abs(want).max()


@pytest.mark.parametrize(("channels", "width", "band"), [(8, 1, 0), (9, 70, 2), (34, 9, 0), (263, 18, 2)])
def test_direct_on_awkward_depths_and_widths(machine, channels, width, band):
    check(machine, (channels, 3, width), 2 * machine[1] + 1, window(1), Direct, (1, 2, 4, band))


@pytest.mark.parametrize("shape", [window(1, 2), window(3, dilation=2), window(5, 2, padding=(0, 3, 1, 2))])
def test_direct_windows(machine, shape):
    check(machine, (11, 7, 10), 9, shape)


@pytest.mark.parametrize(
    ("tile", "stride"), [((2, 3), 1), ((4, 4), 1), ((5, 6), 1), ((2, 4), 2), ((3, 5), 2)]
)
def test_winograd_tiles(machine, tile, stride):
    size = 13 * tile[1], 9 * stride, 13 * stride - 1
    check(machine, size, 2 * machine[1] + 3, window(3, stride), Winograd, (tile, 2, 2, 2))


@pytest.mark.parametrize("kernel", [(Direct, (1, 1, 2, 2)), (Winograd, ((4, 4), 1, 2, 1))])
@pytest.mark.parametrize("finish", [Finish("mish", pool=2), Finish("swish", then="relu")])
def test_pools_and_shortcuts(machine, kernel, finish):
    check(machine, (24, 6, 10), 9, window(3), *kernel, finish=finish, residual=finish.pool == 1)


@pytest.mark.parametrize(
    ("channels", "shape", "pixels", "finish"),
    [
        (3, window(3, 2), 4, LINEAR),
        (1, window(3), 2, Finish("mish", pool=2)),
        (4, window(4, 2, padding=(0, 3, 1, 2)), 1, LINEAR),
        (16, window(3), 5, Finish("leaky")),
        (32, window(3, 2), 3, LINEAR),
    ],
)
def test_patches(machine, channels, shape, pixels, finish):
    """With three channels or fewer, the harness leaves NaN in the rest of each pixel."""
    arithmetic, lanes, _ = machine
    source = Layout(Shape(channels, 6, 14), 0, round_up(channels, 4))
    kernel = Patched(source, source, shape, finish, lanes, 1, 2, pixels, 0, arithmetic=arithmetic)
    if arithmetic.precision != "int8" or not kernel.possible:
        pytest.skip("the planner does not offer this")
    check(machine, (channels, 6, 14), 2 * machine[1] + 1, shape, Patched, (1, 2, pixels, 0), finish=finish)


@pytest.mark.parametrize("outlier", [1e30, -np.inf, np.nan])
def test_an_outlier_spoils_only_its_own_patch(machine, outlier):
    if machine[0].precision != "int8":
        pytest.skip("patches are for int8")
    x = noise(16, 8, 16)
    x[5, 2, 2] = outlier
    got, want, allowed = run(machine, x, noise(9, 16, 3, 3), window(3), Patched, (1, 1, 4, 0), finish=LINEAR)
    for others in np.s_[..., 4:], np.s_[:, 4:]:
        assert rms(got[others] - want[others]) <= 2 * allowed * rms(want[others])
    assert not np.isfinite(got[~np.isfinite(want)]).any()


@pytest.mark.parametrize("channels", [16, 1000, MOST_VALUES])
def test_the_worst_inputs_and_weights_overflow_nothing(machine, channels):
    """Each input is at an end of its range and has its weight's sign, so sums are as large as can be."""
    signs = np.array([np.ones(channels), -np.ones(channels), np.sign(noise(channels))], np.float32)
    x = np.concatenate([signs, -signs, signs.clip(0, 1)]).T[:, None]
    got, want, allowed = run(machine, x, signs[:, :, None, None], window(1), finish=LINEAR)
    assert (np.abs(got - want) <= 5 * allowed * np.abs(want).max(axis=(1, 2), keepdims=True)).all()


@pytest.mark.parametrize("channels", [8, 50, 4608, MOST_VALUES])
@pytest.mark.parametrize("kind", ["Pmaddwd", "Vpdpwssd", "Vpdpbusd", "Sdot", "Pmaddubsw"])
def test_packed_weights_leave_no_input_room_to_overflow(kind, channels):
    arithmetic, normal = getattr(instructions, kind)(), noise(channels)
    halves = np.where(np.arange(channels) % 2, 15.51, 15.49)  # rounding tips as many as it can
    weights = [np.ones(channels), -np.ones(channels), normal, normal**5, np.abs(normal), halves, 0 * normal]
    words = arithmetic.pack(np.float32(weights).T[None])[:-2].copy()
    stored = words.view(f"<i{arithmetic.bits // 8}").reshape(*words.shape, -1).astype(np.int64)
    largest_input = arithmetic.reach(arithmetic.words(channels)) if arithmetic.bits == 16 else 255
    if kind == "Pmaddubsw":
        factors = words[4::5].copy().view("<i2").reshape(-1, 1, len(weights), 2, 1)
        eights = stored.reshape(-1, 5, len(weights), 2, 2)[:, :4]
        for side in eights.clip(0), -eights.clip(None, 0):
            assert largest_input * side.sum(axis=(1, 4)).max() < 2**15
        stored = (eights * factors).reshape(-1, len(weights), 4)
    sides = [np.abs(stored)] if arithmetic.signed else [stored.clip(0), -stored.clip(None, 0)]
    assert all(largest_input * side.sum(axis=(0, 2)).max() <= MOST_SUM for side in sides)


@pytest.mark.parametrize("channels", [48, 50, 101, 4608])
def test_pairing_gives_the_very_same_sums(channels):
    """Its unwanted terms overflow here, and must still cancel. With fewer channels it gives up a bit."""
    x, weights = np.sign(noise(channels, 2, 7)), np.sign(noise(35, channels, 1, 1, seed=2))
    x[:, 0], weights[0] = 1, -1
    plain, paired = (
        run((modelled(kind), 16, host()), x, weights * (1 + noise(*weights.shape) / 9), window(1))[0]
        for kind in (instructions.Vpdpwssd, instructions.PairedVpdpwssd)
    )
    np.testing.assert_array_equal(plain, paired)


KERNELS = [(window(1), Direct, (1, 2, 3, 0)), (window(3), Winograd, ((4, 4), 1, 2, 1))]


@pytest.mark.parametrize("kernel", KERNELS, ids=["direct", "winograd"])
def test_any_range_of_inputs(machine, kernel):
    shape, x = kernel[0], noise(32, 8, 16)
    weights = noise(9, 32, *shape.size, seed=2)
    for inputs in 0 * x, 0 * x + 7, 255 * np.abs(x).clip(0, 1), -np.abs(x), 1e-38 * x, 1e-20 * x, 1e33 * x:
        got, want, allowed = run(machine, inputs, weights, *kernel, finish=LINEAR)
        assert rms(got - want) <= 2 * allowed * rms(want)


@pytest.mark.parametrize("kernel", KERNELS, ids=["direct", "winograd"])
@pytest.mark.parametrize("outlier", [1e30, -1e30, np.inf, -np.inf, np.nan, -np.nan])
def test_an_outlier_is_noticed_and_spoils_only_its_own_tile(machine, kernel, outlier):
    shape, x = kernel[0], noise(32, 8, 16)
    x[5, 2, 2] = outlier
    got, want, allowed = run(machine, x, noise(9, 32, *shape.size, seed=2), *kernel, finish=LINEAR)
    assert rms(got[..., 4:] - want[..., 4:]) <= 2 * allowed * rms(want[..., 4:])
    if math.isfinite(outlier):
        assert rms(got - want) <= 5 * allowed * rms(want)
    else:
        assert not np.isfinite(got[~np.isfinite(want)]).any()


@pytest.mark.parametrize("channels", [32, 44, 300])
@pytest.mark.parametrize(
    "kernel", [*KERNELS, (window(3, 2), Patched, (1, 2, 3, 0))], ids=lambda k: k[1].family
)
def test_tensors_in_16_bits_give_the_same_bits_as_floats_of_their_values(machine, kernel, channels):
    (arithmetic, lanes, target), (shape, kind, tiling) = machine, kernel
    if arithmetic.precision != "int8" or (kind is Patched and channels > 32):
        pytest.skip("the planner does not offer this")
    x, size = noise(channels, 5, 9), shape.slide(Shape(channels, 5, 9), 21)
    x[3, 0, 0] = np.nan
    floats = (
        Tensor(x.shape, lanes, shape.padding, x),
        Tensor(size, lanes),
        Tensor(size, lanes, values=noise(*size)),
    )
    halves = [Halved(tensor) for tensor in floats]
    for source, out, added in floats, halves:
        finish = Finish("leaky", added.layout)
        made = kind(source.layout, out.layout, shape, finish, lanes, *tiling, arithmetic=arithmetic)
        packed = Guarded(made.packed)
        packed.inside[:] = 0
        made.pack_filters(noise(21, channels, *shape.size), *noise(2, 21), packed.inside)
        harness.run(made, source, out, added, packed=packed, target=target)
    assert 0 < np.isnan(floats[1].values).mean() < 0.5
    np.testing.assert_array_equal(widened(halves[1].tops), widened(Halved(floats[1]).tops))


@pytest.mark.parametrize("precision", ["int16", "int8"])
def test_a_whole_network_as_planned_for_each_processor(machine, precision):
    """The planner's own choices, which differ from one instruction set to the next."""
    conv = "[convolutional] filters={} size={} stride={} pad=1 activation=leaky "
    layers = [(32, 3, 2), (64, 3, 2), (64, 3, 1), (128, 1, 1)]
    model, x = build(net((3, 64, 96), "".join(conv.format(*layer) for layer in layers))), noise(3, 64, 96)
    (got,), (want,) = (
        Fused(model.graph, model.arrays, 1, precision, target=machine[2]).forward(x),
        model.forward(x),
    )
    assert rms(got - want) <= 6 * RMS_ERROR[precision] * rms(want)
