"""A network as frozen layer records. Each knows its shape and its stored arrays before a weight is read."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, dataclass_transform

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Stored = dict[str, tuple[int, ...]]  # a layer's arrays in file order, with their shapes


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    @property
    def size(self) -> int:
        return math.prod(self)

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.channels}"  # as Darknet prints it


class Window(NamedTuple):
    """How a kernel or a pool slides over its input."""

    size: tuple[int, int] = (1, 1)  # y, x
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)  # top, bottom, left, right
    dilation: int = 1

    def span(self, axis: int) -> int:
        return (self.size[axis] - 1) * self.dilation + 1

    def padded(self, shape: Shape) -> Shape:
        top, bottom, left, right = self.padding
        return Shape(shape.channels, top + shape.height + bottom, left + shape.width + right)

    def slide(self, shape: Shape, channels: int) -> Shape:
        sides = self.padded(shape)[1:]
        return Shape(channels, *((sides[axis] - self.span(axis)) // self.stride[axis] + 1 for axis in (0, 1)))


class Tree(NamedTuple):
    """A hierarchy of classes. Parents come first, and siblings are neighbours."""

    parents: tuple[int, ...]  # -1 for a root

    @property
    def groups(self) -> list[int]:
        """Where each run of siblings starts."""
        return [i for i, parent in enumerate(self.parents) if i == 0 or parent != self.parents[i - 1]]


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
class _Record:
    """Like a frozen dataclass that compares by identity, which would add 9 ms to every start."""

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{name} cannot be changed")


class Layer(_Record):
    """On its own, a layer that passes its input on, as dropout and cost do."""

    number: int  # Darknet's, from 0. A section that does two things gives two layers of one number.
    kind: str  # the section's name
    inputs: tuple[Layer, ...]
    activation: str = "linear"

    @property
    def source(self) -> Shape:
        return self.inputs[0].shape

    @cached_property
    def shape(self) -> Shape:
        return self.source

    @property
    def stored(self) -> Stored:
        return {}

    @property
    def parameters(self) -> int:
        return sum(math.prod(shape) for shape in self.stored.values())

    @property
    def flops(self) -> int:
        return 0

    def __repr__(self) -> str:
        return f"layer {self.number} [{self.kind}]"


class Input(Layer):
    size: Shape

    @cached_property
    def shape(self) -> Shape:
        return self.size


def _norm(channels: int, present: bool = True) -> Stored:
    return dict.fromkeys(("scale", "mean", "variance") if present else (), (channels,))


class Conv(Layer):
    filters: int
    window: Window
    groups: int = 1
    batch_norm: bool = False
    pad_mode: str = "CONSTANT"
    pad_value: float = 0.0
    flipped: bool = False  # the file holds the (K, filters) matrix
    shares: Conv | None = None  # the layer whose arrays this one uses

    @cached_property
    def shape(self) -> Shape:
        return self.window.slide(self.source, self.filters)

    @property
    def kernel(self) -> tuple[int, int, int, int]:
        return (self.filters, self.source.channels // self.groups, *self.window.size)

    @property
    def stored(self) -> Stored:
        own = {"bias": (self.filters,), **_norm(self.filters, self.batch_norm), "weights": self.kernel}
        return {} if self.shares else own

    @property
    def flops(self) -> int:
        return 2 * self.shape.size * math.prod(self.kernel[1:])


class Connected(Conv):
    """A convolution whose one window is the whole input."""

    @property
    def stored(self) -> Stored:
        weights = (self.filters, self.source.size)
        return {"bias": (self.filters,), "weights": weights, **_norm(self.filters, self.batch_norm)}


class Blur(Conv):
    """The second half of an antialiased layer: a depthwise convolution with fixed weights."""

    taps: tuple[float, ...]  # along one axis

    @property
    def stored(self) -> Stored:
        return {}


class Local(Layer):
    """A convolution with separate weights for each output cell."""

    filters: int
    window: Window

    @cached_property
    def shape(self) -> Shape:
        return self.window.slide(self.source, self.filters)

    @property
    def stored(self) -> Stored:
        cells = self.shape.height * self.shape.width
        weights = (cells, self.filters, self.source.channels, *self.window.size)
        return {"bias": tuple(self.shape), "weights": weights}

    @property
    def flops(self) -> int:
        return 2 * math.prod(self.stored["weights"])


class BatchNorm(Layer):
    @property
    def stored(self) -> Stored:
        return {"bias": (self.source.channels,), **_norm(self.source.channels)}


class Pool(Layer):
    """The maximum or the mean of the cells of each window that lie inside the map."""

    window: Window
    mean: bool = False

    @cached_property
    def shape(self) -> Shape:
        return self.window.slide(self.source, self.source.channels)


class ChannelPool(Layer):
    """Output channel g is the maximum of input channels g, g + channels, g + 2 channels and so on."""

    channels: int

    @cached_property
    def shape(self) -> Shape:
        return self.source._replace(channels=self.channels)


class Route(Layer):
    """Slice `group` of `groups` of each input, joined along the channels."""

    groups: int = 1
    group: int = 0

    @property
    def slices(self) -> list[slice]:
        widths = (layer.shape.channels // self.groups for layer in self.inputs)
        return [slice(self.group * width, (self.group + 1) * width) for width in widths]

    @cached_property
    def shape(self) -> Shape:
        return self.source._replace(channels=sum(part.stop - part.start for part in self.slices))


class Shortcut(Layer):
    """The first input plus the others, where their shapes overlap."""

    alpha: float = 1.0
    beta: float = 1.0
    weights_each: int = 0  # learnt weights for each input: none, one, or one a channel
    normalization: str = "none"

    @property
    def stored(self) -> Stored:
        return {"weights": (len(self.inputs), self.weights_each)} if self.weights_each else {}


class Product(Layer):
    """The first input times the second, which may be one value a channel or a pixel."""


class Upsample(Layer):
    stride: int  # a negative one sums blocks instead
    scale: float = 1.0

    @cached_property
    def shape(self) -> Shape:
        channels, *sides = self.source
        return Shape(channels, *(n * self.stride if self.stride > 0 else n // -self.stride for n in sides))


class Reorg(Layer):
    stride: int
    reverse: bool
    scrambled: bool  # YOLOv2's permutation rather than true space-to-depth

    @cached_property
    def shape(self) -> Shape:
        (c, h, w), s = self.source, self.stride
        return Shape(c // s**2, h * s, w * s) if self.reverse else Shape(c * s**2, h // s, w // s)


class Crop(Layer):
    height: int
    width: int
    adjust: bool  # from [0, 1] to [-1, 1]

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.source.channels, self.height, self.width)


class Normalize(Layer):
    """Scales the channels of each pixel together."""

    method: str  # l2norm, or the name of one of Darknet's normalize_channels activations


class Softmax(Layer):
    groups: int = 1
    temperature: float = 1.0
    tree: Tree | None = None


class Head(Layer):
    """Marks a tensor that decodes to boxes."""

    classes: int
    nms_exponent: float | None = None  # of the distance term that NMS takes from the IoU, if there is one


class Yolo(Head):
    anchors: tuple[tuple[float, float], ...]  # this head's own, as (width, height) in network pixels
    scale_xy: float = 1.0
    new_coords: bool = False


class GaussianYolo(Yolo):
    corner: int = 0  # -1 if x and y are a box's right bottom, 1 if its left top


class Region(Head):
    anchors: tuple[tuple[float, float], ...]  # in grid cells
    coords: int = 4
    softmax: bool = False
    background: bool = False
    classfix: bool = False
    tree: Tree | None = None


class Detection(Head):
    side: int
    boxes: int  # in each cell
    softmax: bool = False
    sqrt: bool = False


Arrays = Mapping[Layer, Mapping[str, Array]]  # each layer's stored arrays, by name


@dataclass(frozen=True, eq=False)
class Graph:
    layers: tuple[Layer, ...]  # the Input, then cfg order
    letterbox: bool = False

    @property
    def input(self) -> Shape:
        return self.layers[0].shape

    @cached_property
    def heads(self) -> list[Head]:
        return [layer for layer in self.layers if isinstance(layer, Head)]

    @cached_property
    def outputs(self) -> list[Layer]:
        """What a forward pass returns: the layers that feed the heads or, without heads, the last."""
        return [head.inputs[0] for head in self.heads] or [self.layers[-1]]

    @property
    def classes(self) -> int:
        return self.heads[-1].classes if self.heads else self.outputs[0].shape.size

    def needed_for(self, wanted: Iterable[Layer]) -> list[Layer]:
        """The layers, in order, that the `wanted` ones depend on, themselves included."""
        needed = set(wanted)
        for layer in reversed(self.layers):
            if layer in needed:
                needed.update(layer.inputs)
        return [layer for layer in self.layers if layer in needed]
