"""Every layer but convolution, in NumPy. Tensors are (C, H, W); no function changes its inputs."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from darkpy import graph, ops
from darkpy.graph import Array, Arrays, Layer, LayerArrays, Window
from darkpy.graph.activations import ACTIVATIONS
from darkpy.graph.folding import affine
from darkpy.graph.padding import pad
from darkpy.paths.forks import no_fork
from darkpy.vision import yolo
from darkpy.vision.probabilities import softmax, tree_softmax


@no_fork()
def run_layer(layer: Layer, inputs: list[Array], arrays: Arrays) -> Array:
    return activate(layer, FUNCTIONS[type(layer)](layer, arrays.get(layer, {}), *inputs))


def activate(layer: Layer, x: Array) -> Array:
    activated: Array = ACTIVATIONS[layer.activation](np, x)
    return activated


def pad_input(x: Array, window: Window, mode: str = "CONSTANT", value: float = 0.0) -> Array:
    top, bottom, left, right = window.padding
    if not any(window.padding):
        return x
    return pad(x, ((0, 0), (top, bottom), (left, right)), mode, constant_values=value)


def local(layer: graph.Local, stored: LayerArrays, x: Array) -> Array:
    patches = ops.im2row(pad_input(x, layer.window), layer.window.size, layer.window.stride)  # (cells, K)
    weights = stored["weights"].reshape(len(patches), layer.filters, -1)
    products: Array = weights @ np.ascontiguousarray(patches)[:, :, None]  # (cells, filters, 1)
    return products.T.reshape(layer.shape) + stored["bias"]


def batch_norm(layer: graph.BatchNorm, stored: LayerArrays, x: Array) -> Array:
    gain, shift = affine(stored)
    return x * gain[:, None, None] + shift[:, None, None]


def reduce_windows(combine: Callable[[Array, Array], Array], padded: Array, window: Window) -> Array:
    """Down the columns and then along the rows, so that the work grows with the size, not its square."""
    (height, width), (down, across) = window.size, window.stride
    columns = reduce(combine, ops.windows(padded, (height, 1), (down, 1))[:, :, 0].swapaxes(0, 1))
    return reduce(combine, ops.windows(columns, (1, width), (1, across))[:, 0].swapaxes(0, 1))


def pool(layer: graph.Pool, stored: LayerArrays, x: Array) -> Array:
    if not layer.mean:
        return reduce_windows(np.maximum, pad_input(x, layer.window, value=-np.inf), layer.window)
    ones = np.ones_like(x[:1])
    sums, cells = (reduce_windows(np.add, pad_input(a, layer.window), layer.window) for a in (x, ones))
    return sums / cells


def channel_pool(layer: graph.ChannelPool, stored: LayerArrays, x: Array) -> Array:
    return np.stack([x[first :: layer.channels].max(axis=0) for first in range(layer.channels)])


def route(layer: graph.Route, stored: LayerArrays, *inputs: Array) -> Array:
    parts = [x[part] for x, part in zip(inputs, layer.slices, strict=True)]
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def in_proportion(shares: Array) -> Array:
    """Scale values so that they sum to about 1 along the first axis."""
    total: Array = shares.sum(axis=0)
    return shares / (total + 1e-4)


def shortcut_weights(layer: graph.Shortcut, stored: LayerArrays) -> Array:
    """(inputs, C or 1, 1, 1): what each input is multiplied by."""
    weights = stored.get("weights", np.ones((len(layer.inputs), 1), np.float32))[:, :, None, None]
    if not layer.weights_each or layer.normalization == "none":
        return weights
    soft = layer.normalization == "softmax"
    shares: Array = np.exp(weights - weights.max(axis=0)) if soft else np.maximum(weights, 0.001)
    return in_proportion(shares)


def overlap(shape: graph.Shape, other: graph.Shape) -> list[tuple[slice, ...]]:
    """The cells that a shortcut adds together, as an index into each of two tensors.

    The larger map is sampled at even steps, and channels that only one tensor has are left out.
    """
    channels, height, width = map(min, shape, other, strict=True)
    steps = (max(1, a.width // b.width) for a, b in ((shape, other), (other, shape)))
    return [np.s_[:channels, : height * step : step, : width * step : step] for step in steps]


def shortcut(layer: graph.Shortcut, stored: LayerArrays, x: Array, *others: Array) -> Array:
    weights = shortcut_weights(layer, stored)
    total: Array = x * weights[0]
    for other, source, weight in zip(others, layer.inputs[1:], weights[1:], strict=True):
        here, there = overlap(layer.shape, source.shape)
        if layer.alpha != 1:
            total[here] *= layer.alpha
        total[here] += other[there] * (layer.beta * weight[there[0]])
    return total


def upsample(layer: graph.Upsample, stored: LayerArrays, x: Array) -> Array:
    if layer.stride > 0:
        return (x * layer.scale).repeat(layer.stride, axis=2).repeat(layer.stride, axis=1)
    block = (-layer.stride, -layer.stride)
    return reduce_windows(np.add, x, Window(block, block)) * layer.scale


def reorg(layer: graph.Reorg, stored: LayerArrays, x: Array) -> Array:
    s = layer.stride
    c, h, w = layer.shape if layer.reverse else layer.source  # the side with fewer channels
    # YOLOv2's version views its buffer with the wrong shape, and its weights were trained that way.
    c, h, w = (c // s**2, h, w) if layer.scrambled else (c, h // s, w // s)
    if layer.reverse:
        return x.reshape(s, s, c, h, w).transpose(2, 3, 0, 4, 1).reshape(layer.shape)
    return x.reshape(c, h, s, w, s).transpose(2, 4, 0, 1, 3).reshape(layer.shape)


def crop(layer: graph.Crop, stored: LayerArrays, x: Array) -> Array:
    top, left = (x.shape[1] - layer.height) // 2, (x.shape[2] - layer.width) // 2
    middle = x[:, top : top + layer.height, left : left + layer.width]
    return 2 * middle - 1 if layer.adjust else middle


def normalize(layer: graph.Normalize, stored: LayerArrays, x: Array) -> Array:
    if layer.method == "l2norm":
        lengths: Array = np.maximum(np.linalg.norm(x, axis=0), np.finfo(np.float32).tiny)
        return x / lengths
    if layer.method == "normalize_channels":
        shares: Array = np.maximum(x, 0)
    else:
        shares = np.exp(x - x.max(axis=0) if layer.method.endswith("maxval") else x)
    return in_proportion(shares)


def softmax_layer(layer: graph.Softmax, stored: LayerArrays, x: Array) -> Array:
    runs = x.reshape(1 if layer.tree else layer.groups, -1) / layer.temperature
    return (tree_softmax(runs, layer.tree) if layer.tree else softmax(runs)).reshape(layer.shape)


FUNCTIONS: dict[type[Layer], Callable[..., Any]] = {
    Layer: lambda layer, stored, x: x,
    graph.Local: local,
    graph.BatchNorm: batch_norm,
    graph.Pool: pool,
    graph.ChannelPool: channel_pool,
    graph.Route: route,
    graph.Shortcut: shortcut,
    graph.Product: lambda layer, stored, x, gate: x * gate,
    graph.Upsample: upsample,
    graph.Reorg: reorg,
    graph.Crop: crop,
    graph.Normalize: normalize,
    graph.Softmax: softmax_layer,
    graph.Yolo: lambda layer, stored, x: yolo.layer_output(yolo.NUMPY, layer, x),
}
