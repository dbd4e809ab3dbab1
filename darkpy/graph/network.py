"""A whole network: its layers in order, and which of them are its outputs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from darkpy.errors import DarkpyError
from darkpy.graph.base import Layer
from darkpy.graph.geometry import Shape
from darkpy.graph.heads import Head

Purpose = Literal["detector", "classifier"]


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """What a cfg describes. It holds no weights."""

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

    @property
    def purpose(self) -> Purpose:
        return "detector" if self.heads else "classifier"

    def require(self, purpose: Purpose, *, instead: str, name: str = "this model") -> None:
        """Refuse a network of the other purpose, and tell the user what to use `instead`."""
        if self.purpose != purpose:
            problem = "is a detector" if self.heads else "has no detection head"
            raise DarkpyError(f"{name} {problem}; use {instead}")

    def needed_for(self, wanted: Iterable[Layer]) -> list[Layer]:
        """The layers, in order, that the `wanted` ones depend on, themselves included."""
        needed = set(wanted)
        for layer in reversed(self.layers):
            if layer in needed:
                needed.update(layer.inputs)
        return [layer for layer in self.layers if layer in needed]
