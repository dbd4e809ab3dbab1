"""Each layer against an answer worked by hand or by plain loops, on every path."""

import math
from itertools import product

import numpy as np
import pytest
from helpers import build, graph_of, net, noise
from numpy.testing import assert_allclose

from darkpy import Model
from darkpy.graph.activations import ACTIVATIONS
from darkpy.paths import PATHS

pytestmark = pytest.mark.parametrize("path", PATHS)

NINE = np.arange(1, 10).reshape(1, 3, 3)
FOUR = np.arange(1, 5).reshape(4, 1, 1)
SQUARE = FOUR.reshape(1, 2, 2)


def run(path, layers, x, **stored):
    """The output of layers whose last one has the given arrays."""
    graph = graph_of(net(np.shape(x), layers))
    last = graph.layers[-1]
    arrays = {last: {key: np.float32(value).reshape(last.stored[key]) for key, value in stored.items()}}
    return Model(graph, arrays, path=path).forward(np.float32(x))[0]


def close(actual, expected):
    assert actual.shape == np.shape(expected)
    assert_allclose(actual, expected, rtol=1e-5, atol=2e-5)


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


@pytest.mark.parametrize(
    ("layers", "x", "expected"),
    [
        ("[maxpool] stride=2", -NINE, [[[-1, -3], [-7, -9]]]),
        ("[maxpool] size=2 stride=2 padding=0", NINE, [[[5]]]),
        ("[maxpool] size=3", -NINE, [[[-1, -1, -2], [-1, -1, -2], [-4, -4, -5]]]),
        ("[maxpool] size=1 stride_x=2", NINE, [[[1, 3], [4, 6], [7, 9]]]),
        ("[maxpool] size=1 stride=2 antialiasing=2", NINE, [[[3]]]),
        ("[maxpool] size=1 stride=2 antialiasing=1", SQUARE, [[[18 / 16]]]),
        ("[maxpool] maxpool_depth=1 out_channels=3", FOUR, [[[4]], [[2]], [[3]]]),
        ("[local_avgpool] stride=2", NINE, [[[3, 4.5], [7.5, 9]]]),
        ("[avgpool]", NINE, [[[5]]]),
        ("[upsample] scale=2", [[[1, 2]]], [[[2, 2, 4, 4], [2, 2, 4, 4]]]),
        ("[upsample] stride=-2", NINE, [[[12]]]),
        ("[crop] crop_height=1 crop_width=2", NINE, [[[7, 9]]]),
        ("[crop] noadjust=1", NINE, [[[5]]]),
        ("[dropout] probability=.5 [cost]", NINE, NINE),
        (
            "[empty] [upsample] stride=1 scale=10 [route] layers=1,-2 groups=2 group_id=1",
            FOUR,
            [[[30]], [[40]], [[3]], [[4]]],
        ),
        ("[empty] [shortcut] from=0 alpha=2 beta=-3 activation=leaky", FOUR, -0.1 * FOUR),
        ("[empty] [empty] [shortcut] from=0,1", FOUR, 3 * FOUR),
        ("[empty] [route] layers=0 groups=2 group_id=1 [shortcut] from=0", FOUR, [[[4]], [[6]]]),
        (
            "[empty] [route] layers=0 groups=2 group_id=1 [route] layers=0 [shortcut] from=1",
            FOUR,
            [[[4]], [[6]], [[3]], [[4]]],
        ),
        ("[upsample] [maxpool] stride=2 [shortcut] from=0", SQUARE, 2 * SQUARE),
        ("[empty] [upsample] [shortcut] from=0 alpha=2", [[[1, 2]]], [[[3, 1, 6, 2], [1, 1, 2, 2]]]),
        ("[empty] [sam] from=0", NINE, NINE**2),
        ("[empty] [avgpool] [scale_channels] from=0", NINE, 5 * NINE),
        ("[empty] [maxpool] maxpool_depth=1 [scale_channels] from=0 scale_wh=1", FOUR, 4 * FOUR),
        ("[reorg3d] stride=2", [SQUARE[0], -SQUARE[0]], np.reshape([1, -1, 2, -2, 3, -3, 4, -4], (8, 1, 1))),
        ("[softmax]", np.log(SQUARE), SQUARE / 10),
        ("[softmax] groups=2 temperature=2", 2 * np.log(SQUARE) + 200, [[[1 / 3, 2 / 3], [3 / 7, 4 / 7]]]),
        ("[l2norm]", [[[3, 0]], [[4, 0]]], [[[0.6, 0]], [[0.8, 0]]]),
        ("[logistic]", np.log(SQUARE), SQUARE / (SQUARE + 1)),
        ("[activation] activation=normalize_channels", FOUR - 2, (FOUR - 2).clip(0) / 3.0001),
        ("[activation] activation=normalize_channels_softmax", np.log(FOUR), FOUR / 10.0001),
        ("[activation] activation=normalize_channels_softmax_maxval", np.log(FOUR), FOUR / 10.0004),
    ],
)
def test_layers_without_weights(path, layers, x, expected):
    close(run(path, layers, x), expected)


def test_maxpool_pads_right_and_bottom_first(path):
    close(run(path, "[maxpool] size=2 stride=1", NINE), [[[5, 6, 6], [8, 9, 9], [8, 9, 9]]])


def test_reorg_is_not_a_plain_space_to_depth(path):
    x = noise(8, 4, 6)
    source, expected = x.reshape(2, 8, 12), np.empty_like(x)
    for k, row, column in np.ndindex(x.shape):
        offset, channel = divmod(k, 2)
        expected[k, row, column] = source[channel, 2 * row + offset // 2, 2 * column + offset % 2]
    close(run(path, "[reorg] stride=2", x), expected.reshape(32, 2, 3))
    assert not np.allclose(run(path, "[reorg3d] stride=2", x).ravel(), expected.ravel())


@pytest.mark.parametrize(("first", "second"), [("reorg", "reorg3d"), ("reorg3d", "reorg")])
def test_each_reorg_reversed_undoes_the_other(path, first, second):
    x = noise(8, 4, 6)
    close(run(path, f"[{first}] stride=2 [{second}] stride=2 reverse=1", x), x)


@pytest.mark.parametrize("layer", ["[conv] batch_normalize=1 activation=linear", "[batchnorm]"])
def test_batch_norm_adds_epsilon_under_the_root(path, layer):
    weights = {"weights": 1} if "conv" in layer else {}
    result = run(path, layer, NINE, bias=1, scale=0.02, mean=3, variance=9e-5, **weights)
    close(result, 2 * (NINE - 3) + 1)


@pytest.mark.parametrize(
    ("keys", "weights", "gain"),
    [
        ("weights_type=per_feature", [2, 3], 32),
        ("weights_type=per_channel", [[1, 2, 3, 4], [4, 3, 2, 1]], [41, 32, 23, 14]),
        ("weights_type=per_feature weights_normalization=relu", [-1, 3], 30.001 / 3.0011),
        ("weights_type=per_feature weights_normalization=softmax", np.log([1, 4]), 10.25 / 1.2501),
    ],
)
def test_weighted_shortcuts(path, keys, weights, gain):
    layers = f"[upsample] stride=1 scale=10 [upsample] stride=1 scale=.1 [shortcut] from=0 {keys}"
    close(run(path, layers, FOUR, weights=weights), FOUR * np.reshape(gain, (-1, 1, 1)))


@pytest.mark.parametrize(
    ("size", "stride", "groups", "dilation"),
    [
        (1, 1, 1, 1),
        (1, 2, 1, 1),
        (1, 1, 2, 1),
        (2, 1, 1, 1),
        (3, 1, 1, 1),
        (3, 2, 2, 1),
        (3, 1, 1, 2),
        (5, 2, 4, 1),
    ],
)
def test_convolution_against_plain_loops(path, size, stride, groups, dilation):
    x, weights, bias, half = (
        noise(4, 5, 6),
        noise(4, 4 // groups, size, size, seed=1) / 4,
        noise(4),
        size // 2,
    )
    expected = np.zeros((4, *((n + 2 * half - size) // stride + 1 for n in (5, 6)))) + bias[:, None, None]
    for (f, row, column), (c, i, j) in product(np.ndindex(expected.shape), np.ndindex(weights.shape[1:])):
        down, across = row * stride + (i - half) * dilation, column * stride + (j - half) * dilation
        if 0 <= down < 5 and 0 <= across < 6:
            expected[f, row, column] += weights[f, c, i, j] * x[f - f % (4 // groups) + c, down, across]
    keys = f"size={size} stride={stride} groups={groups} dilation={dilation}"
    close(
        run(path, f"[conv] filters=4 pad=1 activation=linear {keys}", x, weights=weights, bias=bias), expected
    )


def test_connected_flattens_channels_first(path):
    x, weights = noise(2, 3, 4), noise(3, 24, seed=1)
    result = run(path, "[connected] output=3 activation=linear", x, weights=weights, bias=[1, 2, 3])
    close(result, (weights @ x.ravel() + np.array([1, 2, 3])).reshape(3, 1, 1))


def test_local_has_weights_for_each_cell(path):
    weights, bias = [[1, 2], [3, 4]], [[0.1, 0.2], [0.3, 0.4]]  # (cell, filter) and (filter, cell)
    result = run(path, "[local] filters=2 activation=linear", [[[1, 10]]], weights=weights, bias=bias)
    close(result, [[[1.1, 30.2]], [[2.3, 40.4]]])


def test_share_index_uses_the_other_layers_arrays(path):
    conv, x = "[conv] filters=2 batch_normalize=1 activation=leaky", noise(2, 3, 3)
    once, twice = (build(net(x.shape, layers), path) for layers in (conv, f"{conv} {conv} share_index=0"))
    close(twice.forward(x)[0], once.forward(once.forward(x)[0])[0])


def test_a_softmax_tree_normalises_each_run_of_siblings(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.tree").write_text("a -1\nb -1\nc 0\nd 0\n")
    close(run(path, "[softmax] tree=t.tree", np.log(FOUR)).ravel(), [1 / 3, 2 / 3, 3 / 7, 4 / 7])


def test_a_layer_after_a_yolo_head_sees_sigmoids_but_no_anchors(path):
    model = build(net((6, 1, 1), "[yolo] classes=1 scale_x_y=2 anchors=5,5 [yolo] classes=1"), path)
    seen = model.forward(np.full((6, 1, 1), math.log(3)))[1]
    close(seen.ravel(), [1, 1, math.log(3), math.log(3), 0.75, 0.75])


FORMULAS = {
    "linear": lambda x: x,
    "leaky": lambda x: x if x > 0 else 0.1 * x,
    "revleaky": lambda x: x if x > 0 else 0.1 * x,
    "relu": lambda x: max(x, 0),
    "relu6": lambda x: min(max(x, 0), 6),
    "relie": lambda x: x if x > 0 else 0.01 * x,
    "ramp": lambda x: 1.1 * x if x > 0 else 0.1 * x,
    "elu": lambda x: x if x >= 0 else math.expm1(x),
    "selu": lambda x: 1.0507 * (x if x >= 0 else 1.6732 * math.expm1(x)),
    "logistic": sigmoid,
    "loggy": lambda x: math.tanh(x / 2),
    "tanh": math.tanh,
    "hardtan": lambda x: min(max(x, -1), 1),
    "swish": lambda x: x * sigmoid(x),
    "mish": lambda x: x * math.tanh(math.log1p(math.exp(x))),
    "hard_mish": lambda x: x if x > 0 else x * x / 2 + x if x > -2 else 0,
    "gelu": lambda x: x / 2 * (1 + math.tanh(0.797885 * x + 0.035677 * x**3)),
    "lhtan": lambda x: 0.001 * x if x < 0 else 1 + 0.001 * (x - 1) if x > 1 else x,
    "plse": lambda x: 0.01 * (x + 4) if x < -4 else 1 + 0.01 * (x - 4) if x > 4 else x / 8 + 0.5,
    "stair": lambda x: x // 2 + (x % 1 if math.floor(x) % 2 else 0),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(path, name):
    values = [-200, -25, *np.arange(-7, 7, 0.25), 25, 200]
    result = run(path, f"[conv] activation={name}", [[values]], weights=1, bias=0)
    close(result.ravel(), [FORMULAS[name](x) for x in values])
