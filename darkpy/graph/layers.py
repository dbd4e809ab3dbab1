"""The layers that turn tensors into tensors."""

import math
from functools import cached_property
from typing import NamedTuple

from darkpy.graph.base import ArrayShapes, Layer, record
from darkpy.graph.geometry import Shape, Window


def _norm(channels: int, present: bool = True) -> ArrayShapes:
    """The arrays of a batch norm."""
    return dict.fromkeys(("scale", "mean", "variance") if present else (), (channels,))


@record
class Conv(Layer):
    """A convolution, then its batch norm or bias, then its activation."""

    filters: int
    window: Window
    groups: int = 1
    batch_norm: bool = False
    pad_mode: str = "CONSTANT"
    pad_value: float = 0.0
    flipped: bool = False  # the file holds the weights transposed, with the filters last
    shares: Conv | None = None  # the layer whose arrays this one uses

    @cached_property
    def shape(self) -> Shape:
        return self.window.slide(self.source, self.filters)

    @property
    def pads_with_zeros(self) -> bool:
        """Whether all the padding, if there is any, is zeros."""
        return (self.pad_mode, self.pad_value) == ("CONSTANT", 0) or not any(self.window.padding)

    @property
    def kernel(self) -> tuple[int, int, int, int]:
        """The shape of the weights: (filters, input channels of one group, height, width)."""
        return (self.filters, self.source.channels // self.groups, *self.window.size)

    @property
    def stored(self) -> ArrayShapes:
        own = {"bias": (self.filters,), **_norm(self.filters, self.batch_norm), "weights": self.kernel}
        return {} if self.shares else own

    @property
    def flops(self) -> int:
        return 2 * self.shape.size * math.prod(self.kernel[1:])


class Connected(Conv):
    """A convolution whose one window is the whole input."""

    @property
    def stored(self) -> ArrayShapes:
        weights = (self.filters, self.source.size)
        return {"bias": (self.filters,), "weights": weights, **_norm(self.filters, self.batch_norm)}


@record
class Blur(Conv):
    """The second half of an antialiased layer: a depthwise convolution with fixed weights."""

    taps: tuple[float, ...]  # the weights along one axis; the kernel is their outer product

    @property
    def stored(self) -> ArrayShapes:
        return {}


@record
class Local(Layer):
    """A convolution with separate weights for each output cell."""

    filters: int
    window: Window

    @cached_property
    def shape(self) -> Shape:
        return self.window.slide(self.source, self.filters)

    @property
    def stored(self) -> ArrayShapes:
        cells = self.shape.height * self.shape.width
        weights = (cells, self.filters, self.source.channels, *self.window.size)
        return {"bias": tuple(self.shape), "weights": weights}

    @property
    def flops(self) -> int:
        return 2 * math.prod(self.stored["weights"])


class BatchNorm(Layer):
    """A batch norm that has a section of its own."""

    @property
    def stored(self) -> ArrayShapes:
        return {"bias": (self.source.channels,), **_norm(self.source.channels)}


@record
class Pool(Layer):
    """The maximum or the mean of the cells of each window that lie inside the map."""

    window: Window
    mean: bool = False

    @cached_property
    def shape(self) -> Shape:
        return self.window.slide(self.source, self.source.channels)


@record
class ChannelPool(Layer):
    """Output channel g is the maximum of input channels g, g + channels, g + 2 channels and so on."""

    channels: int

    @cached_property
    def shape(self) -> Shape:
        return self.source._replace(channels=self.channels)


@record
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


@record
class Shortcut(Layer):
    """The first input plus the others, where their shapes overlap."""

    alpha: float = 1.0
    beta: float = 1.0
    weights_each: int = 0  # learnt weights for each input: none, one, or one a channel
    normalization: str = "none"

    @property
    def stored(self) -> ArrayShapes:
        return {"weights": (len(self.inputs), self.weights_each)} if self.weights_each else {}


class Product(Layer):
    """The first input times the second, which may be one value a channel or a pixel."""


@record
class Upsample(Layer):
    """Repeats each cell `stride` times along both axes."""

    stride: int  # a negative stride shrinks the map instead, by summing blocks
    scale: float = 1.0

    @cached_property
    def shape(self) -> Shape:
        channels, *sides = self.source
        return Shape(channels, *(n * self.stride if self.stride > 0 else n // -self.stride for n in sides))


@record
class Reorg(Layer):
    """Moves each block of `stride` x `stride` cells into the channels or, with `reverse`, back."""

    stride: int
    reverse: bool
    scrambled: bool  # YOLOv2's permutation rather than true space-to-depth

    @cached_property
    def shape(self) -> Shape:
        (c, h, w), s = self.source, self.stride
        return Shape(c // s**2, h * s, w * s) if self.reverse else Shape(c * s**2, h // s, w // s)


@record
class Crop(Layer):
    """Keeps the middle of the map."""

    height: int
    width: int
    adjust: bool  # whether values are also rescaled from [0, 1] to [-1, 1]

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.source.channels, self.height, self.width)


@record
class Normalize(Layer):
    """Scales the channels of each pixel together."""

    method: str  # l2norm, or the name of one of Darknet's normalize_channels activations


class Tree(NamedTuple):
    """A hierarchy of classes. Parents come first, and siblings are neighbours."""

    parents: tuple[int, ...]  # -1 for a root

    @property
    def groups(self) -> list[int]:
        """The index of the first class in each set of siblings."""
        return [i for i, parent in enumerate(self.parents) if i == 0 or parent != self.parents[i - 1]]


@record
class Softmax(Layer):
    """Turns scores into probabilities, within each group or among the siblings of a tree."""

    groups: int = 1
    temperature: float = 1.0
    tree: Tree | None = None
