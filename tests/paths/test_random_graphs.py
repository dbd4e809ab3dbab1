"""Seeded random networks give the same tensors on every path, however the fused one is planned."""

import math
import random

import numpy as np
import pytest
from helpers import graph_of, net, noise

from darkpy import DarkpyError, Model
from darkpy.compare.agreement import TOLERANCES, difference
from darkpy.formats.weights import seeded_weights
from darkpy.paths import open_path
from darkpy.paths.engine import PRECISIONS
from darkpy.paths.fused import target
from darkpy.paths.fused.kernels.gated import Gated
from darkpy.paths.fused.plan import choice, halving, steps
from darkpy.paths.fused.plan.costs import costs_for
from darkpy.vision.decode import decode, objectness_channels
from darkpy.vision.resize import stretch

pytest.importorskip("llvmlite")
from darkpy.paths.fused.engine import Fused
from darkpy.paths.fused.runtime.compiler import host

CHANNELS = [1, 3, 4, 5, 8, 15, 16, 17, 24, 32, 48, 70]
SAME_SIZE = stretch((13, 24), (13, 24))


def random_section(rng, shapes):
    """The next section, given the shapes of the earlier ones and of the input before them."""
    pick, channels = rng.choice, shapes[-1].channels
    alike = [i for i, shape in enumerate(shapes[1:]) if shape[1:] == shapes[-1][1:]] or [0]
    activation = f"activation={pick(['leaky', 'leaky', 'linear', 'mish', 'swish', 'relu'])}"
    padding = pick(["pad=1"] * 6 + ["", "pad=1 pad_mode=reflect", "pad=1 pad_value=0.5", "paddings=4,0,1,3"])
    conv = f"[conv] {activation} {padding} stride={pick([1, 1, 1, 2])} batch_normalize={pick([0, 1])}"
    groups = pick([n for n in range(1, channels + 1) if channels % n == 0])
    return pick(
        [
            *[f"{conv} size={size} filters={pick(CHANNELS)}" for size in (1, 1, 3, 3, pick([2, 3, 5]))],
            f"{conv} size={pick([3, 5])} filters={channels} groups={channels}",
            f"{conv} size=3 filters={groups * pick([1, 2, 3, 8])} groups={groups} dilation={pick([1, 2])}",
            f"{conv} size=3 filters={channels} [shortcut] from={pick(alike)} {activation}",
            f"{conv} size={pick([1, 3])} filters={pick(CHANNELS)} [maxpool] size=2 stride=2",
            f"[maxpool] size={pick([2, 3, 5, 9])} stride={pick([1, 1, 2])}",
            f"[route] layers={','.join(str(pick(alike)) for _ in range(pick([1, 2, 2, 3])))}",
            f"[route] layers=-1,{pick(alike)}",
            f"[route] layers=-1 groups={groups} group_id={rng.randrange(groups)}",
            f"[shortcut] from={rng.randrange(len(shapes))},{pick(alike)} {activation}",
            f"[avgpool] [conv] filters={channels} [scale_channels] from=-3",
            pick(["[upsample]", "[dropout]", "[sam] from=-1", "[local_avgpool] size=2", "[batchnorm]"]),
            f"[conv] filters=6 activation=linear [yolo] classes=1 [route] layers={pick(alike)}",
        ]
    )


def random_graph(seed):
    rng = random.Random(seed)
    shape, layers = (rng.choice([1, 3, 3, 6, 16]), rng.randint(1, 48), rng.randint(1, 48)), ""
    graph = graph_of(net(shape, "[dropout]"))
    shapes = [graph.input]
    while len(shapes) < 12:
        section = random_section(rng, shapes)
        try:
            graph = graph_of(net(shape, f"{layers} {section}"))
        except DarkpyError:
            continue
        if graph.layers[-1].shape.size < 200_000:
            layers += f" {section}"
            shapes = [layer.shape for layer in graph.layers]
    return graph_of(
        net(shape, layers + " [conv] filters=6 activation=linear [yolo] classes=1" * bool(graph.heads))
    )


@pytest.mark.parametrize("seed", range(60))
def test_all_paths_agree(seed):
    graph = random_graph(seed)
    arrays, kind = seeded_weights(graph, seed).arrays, [target.SSE, target.AVX2, target.AVX512][seed % 3]
    # A small cache makes these small layers take the tilings of large ones.
    cpu = host()._replace(lanes=kind.lanes, registers=kind.registers, level2=kind.level2 >> seed % 2 * 6)
    reference = open_path("im2col", graph, arrays, 1)
    for engine in open_path("im2row", graph, arrays, 2), Fused(graph, arrays, 1 + seed % 4, target=cpu):
        for x in 1e3 * noise(*graph.input, seed=1), noise(*graph.input):  # the first must leave no trace
            got = engine.forward(x)
        for ours, theirs in zip(got, reference.forward(x), strict=True):
            assert np.abs(ours - theirs).max() <= 2e-4 * np.abs(theirs).max() + 1e-6


@pytest.mark.parametrize("seed", [*range(60, 120), 543, 555])  # the last two gate by a tensor in 16 bits
def test_rounding_wherever_it_can_be_done_changes_little(seed, monkeypatch):
    """Few of these small layers would gain by integers, so every finer option is made to look slow."""
    precision, graph = PRECISIONS[1 + seed % 2], random_graph(seed)

    def coarsest(task, groups, terms):
        options = choice.options(task, groups, terms, costs_for(terms.target))
        return min(options, key=lambda option: (-PRECISIONS.index(option[1].precision), option[0]))[1]

    monkeypatch.setattr(steps, "choose", coarsest)
    monkeypatch.setattr(halving, "FEWEST_CHANNELS", 4)
    arrays, x = seeded_weights(graph, seed).arrays, noise(*graph.input)
    engine = Fused(
        graph, arrays, 1 + seed % 3, precision, target=host()._replace(level2=1 << 17 >> seed % 4 // 2 * 7)
    )
    engine.forward(np.nan * x)  # which must leave no trace
    expected = open_path("im2col", graph, arrays, 1).forward(x)
    assert difference(expected, engine.forward(x)) <= TOLERANCES[precision] / 4


@pytest.mark.parametrize(
    "head",
    [
        "filters=90 activation=linear [yolo] num=2",
        "filters=90 activation=logistic [yolo] num=2 new_coords=1",
        "filters=98 activation=linear [Gaussian_yolo] num=2",
        "filters=90 activation=linear [region] num=2 softmax=1",
    ],
)
def test_skipping_tiles_before_a_head_loses_no_box(head):
    graph = graph_of(net((3, 24, 13), f"[conv] filters=9 activation=leaky [conv] {head} classes=40"))
    arrays = seeded_weights(graph).arrays
    fused, reference = (Model(graph, arrays, path=path) for path in ("fused", "im2col"))
    assert any(isinstance(stage, Gated) for step in fused.engine.plan.steps for stage in step.kernel.stages)

    bright = np.random.default_rng(0).integers(0, 256, (24, 13, 3), np.uint8)
    gates, tensor = objectness_channels(graph.heads[0]), reference.engine.forward_image(bright, SAME_SIZE)[0]
    middle = float(np.median(tensor[gates].max(axis=(0, 2))))  # so that half of the rows are skipped
    threshold = middle if "new_coords" in head else 1 / (1 + math.exp(-middle))
    fused.detect(255 - bright, 0.0)  # leaves other values in the tiles that will be skipped
    skipping = fused.engine.forward_image(bright, SAME_SIZE, threshold)[0]
    assert 0 < np.isclose(skipping, tensor, atol=1e-5).all(axis=0).mean() < 1
    decoded = (decode(graph.heads[0], each, graph.input, threshold) for each in (skipping, tensor))
    for ours, theirs in zip(*decoded, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_skipping_tiles_changes_no_bit_in_any_precision(precision):
    head = "[conv] filters=90 activation=linear [yolo] num=2 classes=40"
    graph = graph_of(net((3, 24, 13), f"[conv] filters=128 activation=leaky {head}"))
    engine = Fused(graph, seeded_weights(graph).arrays, 2, precision)
    bright = np.random.default_rng(0).integers(0, 256, (24, 13, 3), np.uint8)
    (whole,), gates = engine.forward_image(bright, SAME_SIZE), objectness_channels(graph.heads[0])
    highest = whole[gates].max(axis=0)
    middle = float(np.median(highest.max(axis=1)))
    (skipping,) = engine.forward_image(bright, SAME_SIZE, 1 / (1 + math.exp(-middle)))
    np.testing.assert_array_equal(skipping[gates], whole[gates])
    np.testing.assert_array_equal(skipping[:, highest > middle], whole[:, highest > middle])
