"""What all layers have in common."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import dataclass_transform

import numpy as np
from numpy.typing import NDArray

from darkpy.graph.geometry import Shape

Array = NDArray[np.float32]
ArrayShapes = dict[str, tuple[int, ...]]  # the shapes of a layer's arrays, by name, in the file's order
LayerArrays = Mapping[str, Array]  # one layer's arrays, by name


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
def record[T](cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass that compares by identity, so that layers can be the keys of a dict."""
    return dataclass(frozen=True, kw_only=True, eq=False, repr=False, match_args=False)(cls)


@record
class Layer:
    """The base of all layers. Used as it is, it passes its input on, as [dropout] and [cost] do."""

    number: int  # Darknet's, from 0. A section that does two things gives two layers of one number.
    kind: str  # the section's name
    inputs: tuple[Layer, ...]
    activation: str = "linear"

    @property
    def source(self) -> Shape:
        """The shape of the first input."""
        return self.inputs[0].shape

    @cached_property
    def shape(self) -> Shape:
        """The shape of the output."""
        return self.source

    @property
    def stored(self) -> ArrayShapes:
        """The arrays that a weights file holds for this layer."""
        return {}

    @property
    def parameters(self) -> int:
        return sum(math.prod(shape) for shape in self.stored.values())

    @property
    def flops(self) -> int:
        return 0

    def __repr__(self) -> str:
        return f"layer {self.number} [{self.kind}]"


@record
class Input(Layer):
    """The start of every graph, which stands for the [net] section."""

    size: Shape

    @cached_property
    def shape(self) -> Shape:
        return self.size


Arrays = Mapping[Layer, LayerArrays]  # the arrays of a whole network
