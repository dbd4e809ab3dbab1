"""Each layer as ONNX nodes. Where the NumPy code needs only what a `Tensor` offers, it is used as it is."""

from collections.abc import Callable
from typing import Any

import numpy as np

from darkpy import graph, ops
from darkpy.convert.onnx.tensor import Tensor
from darkpy.graph import Arrays, Layer, LayerArrays, Tree, Window
from darkpy.graph.activations import ACTIVATIONS
from darkpy.graph.folding import folded
from darkpy.graph.padding import pad
from darkpy.paths import layers as numpy_layers
from darkpy.paths.layers import in_proportion, overlap, shortcut_weights
from darkpy.vision import yolo

# The spellings that runtimes recognise and fuse. Every other activation is written from its formula.
FUSED: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": lambda x: x.apply("Relu"),
    "relu6": lambda x: x.apply("Clip", 0, 6),
    "leaky": lambda x: x.apply("LeakyRelu", alpha=0.1),
    "logistic": lambda x: x.apply("Sigmoid"),
    "tanh": lambda x: x.apply("Tanh"),
    "swish": lambda x: x * x.apply("Sigmoid"),
    "mish": lambda x: x * x.apply("Softplus").apply("Tanh"),
}
ONNX = yolo.Functions(
    sigmoid=FUSED["logistic"],
    exp=lambda x: x.apply("Exp"),
    concatenate=lambda parts, axis: parts[0].writer.concatenate(parts, axis),
)


def write_layer(layer: Layer, inputs: list[Tensor], arrays: Arrays) -> Tensor:
    if isinstance(layer, graph.Conv):
        x = convolution(layer, arrays, *inputs)
    else:
        x = FUNCTIONS[type(layer)](layer, arrays.get(layer, {}), *inputs)
    if layer.activation in FUSED:
        return FUSED[layer.activation](x)
    activated: Tensor = ACTIVATIONS[layer.activation](x.writer, x)
    return activated


def sliding(window: Window) -> dict[str, Any]:
    top, bottom, left, right = window.padding
    return {"kernel_shape": window.size, "strides": window.stride, "pads": (top, left, bottom, right)}


def pad_input(x: Tensor, window: Window, mode: str = "CONSTANT", value: float = 0.0) -> Tensor:
    top, bottom, left, right = window.padding
    if mode == "CONSTANT":
        amounts = x.writer.constant([0, 0, top, left, 0, 0, bottom, right], np.int64)
        return x.writer.node("Pad", window.padded(graph.Shape(*x.shape)), x, amounts, value)
    for axis, pair in (1, (top, bottom)), (2, (left, right)):  # ONNX's Pad has no SYMMETRIC
        x = x.take(pad(np.arange(x.shape[axis]), [pair], mode), axis)
    return x


def convolution(layer: graph.Conv, arrays: Arrays, x: Tensor) -> Tensor:
    window = layer.window
    if not layer.pads_with_zeros:
        x = pad_input(x, window, layer.pad_mode, layer.pad_value)
        window = window._replace(padding=(0, 0, 0, 0))
    settings = {"group": layer.groups, "dilations": [window.dilation] * 2, **sliding(window)}
    return x.writer.node("Conv", layer.shape, x, *folded(layer, arrays), **settings)


def local(layer: graph.Local, stored: LayerArrays, x: Tensor) -> Tensor:
    x = pad_input(x, layer.window)
    places: Any = np.arange(np.prod(x.shape)).reshape(x.shape)
    windows = ops.windows(places, layer.window.size, layer.window.stride).transpose(3, 4, 0, 1, 2)
    cells = len(stored["weights"])
    patches = x.reshape(-1).take(windows, 0).reshape(cells, 1, -1)
    weights = stored["weights"].reshape(cells, layer.filters, -1).swapaxes(1, 2)  # (cells, K, filters)
    products = x.writer.node("MatMul", (cells, 1, layer.filters), patches, weights)
    return products.transpose(2, 1, 0).reshape(layer.shape) + stored["bias"]


def pool(layer: graph.Pool, stored: LayerArrays, x: Tensor) -> Tensor:
    if layer.kind == "avgpool":
        return x.writer.node("GlobalAveragePool", layer.shape, x)
    return x.writer.node("AveragePool" if layer.mean else "MaxPool", layer.shape, x, **sliding(layer.window))


def channel_pool(layer: graph.ChannelPool, stored: LayerArrays, x: Tensor) -> Tensor:
    channels = np.arange(x.shape[0] + -x.shape[0] % layer.channels)  # filled up with repeats
    rounds = x.take(np.where(channels < x.shape[0], channels, channels % layer.channels), 0)
    return rounds.reshape(-1, layer.shape.size).max(0).reshape(layer.shape)


def route(layer: graph.Route, stored: LayerArrays, *inputs: Tensor) -> Tensor:
    return inputs[0].writer.concatenate([x[part] for x, part in zip(inputs, layer.slices, strict=True)])


def shortcut(layer: graph.Shortcut, stored: LayerArrays, x: Tensor, *others: Tensor) -> Tensor:
    weights = shortcut_weights(layer, stored)
    total: Tensor = x * weights[0]
    for other, source, weight in zip(others, layer.inputs[1:], weights[1:], strict=True):
        here, there = overlap(layer.shape, source.shape)
        # A graph cannot add into a slice, so the addend is spread over the whole map and masked.
        addend, mask = other[there] * (layer.beta * weight[there[0]]), np.ones((1, 1, 1))
        for axis, (size, cells) in enumerate(zip(layer.shape, here, strict=True)):
            if not (inside := np.isin(np.arange(size), np.arange(size)[cells])).all():
                addend = addend.take(inside.cumsum() - 1, axis)
                mask = mask * inside.reshape(-1, *[1] * (2 - axis))
        total = total * np.where(mask, layer.alpha, 1) + addend * mask
    return total


def upsample(layer: graph.Upsample, stored: LayerArrays, x: Tensor) -> Tensor:
    if (s := layer.stride) < 0:
        means = x.writer.node("AveragePool", layer.shape, x, **sliding(Window((-s, -s), (-s, -s))))
        return means * (s * s * layer.scale)
    return x.writer.node("Resize", layer.shape, x * layer.scale, "", [1, 1, s, s], mode="nearest")


def normalize(layer: graph.Normalize, stored: LayerArrays, x: Any) -> Any:
    if layer.method == "l2norm":
        return x / x.writer.maximum((x * x).sum(0).apply("Sqrt"), np.finfo(np.float32).tiny)
    if layer.method == "normalize_channels":
        return in_proportion(x.apply("Relu"))
    return in_proportion(x.writer.exp(x - x.max(0) if layer.method.endswith("maxval") else x))


def among_siblings(op: str, x: Tensor, tree: Tree | None) -> Tensor:
    """Softmax or Hardmax along each row of (rows, classes): for each run of siblings if there is a tree."""
    starts = tree.groups if tree else [0]
    runs = (x[:, start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))
    return x.writer.concatenate([run.apply(op, axis=2) for run in runs], 1)


def softmax(layer: graph.Softmax, stored: LayerArrays, x: Tensor) -> Tensor:
    runs = x.reshape(1 if layer.tree else layer.groups, -1) / layer.temperature
    return among_siblings("Softmax", runs, layer.tree).reshape(layer.shape)


FUNCTIONS: dict[type[Layer], Callable[..., Tensor]] = numpy_layers.FUNCTIONS | {
    graph.Local: local,
    graph.Pool: pool,
    graph.ChannelPool: channel_pool,
    graph.Route: route,
    graph.Shortcut: shortcut,
    graph.Upsample: upsample,
    graph.Normalize: normalize,
    graph.Softmax: softmax,
    graph.Yolo: lambda layer, stored, x: yolo.layer_output(ONNX, layer, x),
}
