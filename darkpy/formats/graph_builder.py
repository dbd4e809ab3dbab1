"""The layers built so far, and the helpers with which each kind of cfg section adds its own."""

from dataclasses import dataclass
from typing import Any

from darkpy import graph, limits
from darkpy.errors import DarkpyError
from darkpy.formats.cfg import Section
from darkpy.formats.names import parse_tree
from darkpy.graph import Layer
from darkpy.graph.activations import ACTIVATIONS

ACROSS_CHANNELS = ("normalize_channels", "normalize_channels_softmax", "normalize_channels_softmax_maxval")


class ShapeMismatch(DarkpyError):
    """Shapes that do not line up, which another input size may cure."""


@dataclass
class GraphBuilder:
    """Goes through a cfg's sections in order. `section` is the one being read."""

    sections: list[Section]  # [net] first
    layers: list[Layer]  # every layer so far, the Input first
    finished: list[Layer]  # the output of each finished section, by number

    @property
    def section(self) -> Section:
        return self.sections[len(self.finished) + 1]

    @property
    def previous(self) -> Layer:
        return self.layers[-1]

    def add[L: Layer](self, kind: type[L], **fields: Any) -> L:
        """Append a layer. Unless given `inputs`, it reads the one before it."""
        fields.setdefault("inputs", (self.previous,))
        layer = kind(number=len(self.finished), kind=self.section.kind, **fields)
        self.layers.append(layer)
        if min(layer.shape) < 1:
            raise self.mismatch("", f"leaves nothing of its {layer.source} input")
        return layer

    def add_activated(self, kind: type[Layer], default: str, **fields: Any) -> None:
        """Append a layer with the section's activation. One that mixes channels becomes a second layer."""
        if (self.section.text("activation") or "").lower() == "silu":
            advice = (
                "write relu if Darknet trained this model, or swish if PyTorch did; then each [yolo] usually"
                " needs new_coords=1 and scale_x_y=2 too, with activation=logistic in the layer before it"
            )
            raise self.section.error(
                "activation", f"is unknown to Darknet, which trains it as relu: {advice}"
            )
        name = self.section.word("activation", default, [*ACTIVATIONS, *ACROSS_CHANNELS])
        self.add(kind, activation=name if name in ACTIVATIONS else "linear", **fields)
        if name in ACROSS_CHANNELS:
            self.add(graph.Normalize, method=name)

    def mismatch(self, key: str, problem: str) -> ShapeMismatch:
        return ShapeMismatch(str(self.section.error(key, problem)))

    def referred(self, key: str) -> tuple[Layer, ...]:
        """The layers that a key lists. A negative number counts back from this layer."""
        here, numbers = len(self.finished), self.section.integers(key)
        if not numbers:
            raise self.section.error(key, f"needs {key}= with a layer number")
        limits.SOURCES.check(len(numbers), self.section.place(key))
        for number in numbers:
            if not -here <= number < here:
                valid = f"0 to {here - 1}, or -1 to -{here}" if here else "none"
                raise self.section.error(key, f"names no layer before layer {here}; valid are {valid}")
        return tuple(self.finished[number] for number in numbers)

    def pixels(self, key: str, default: int, least: int = 1) -> int:
        """A key that counts pixels, such as a size or a stride, checked against the limit."""
        value = self.section.integer(key, default, least)
        limits.WINDOW.check(value, f"{self.section.place(key)}: {key}")
        return value

    def strides(self) -> tuple[int, int]:
        both = self.pixels("stride", 1)
        return self.pixels("stride_y", both), self.pixels("stride_x", both)

    def tree(self, classes: int) -> graph.Tree | None:
        if not (written := self.section.text("tree")):
            return None
        tree = parse_tree(self.section.tree_text(), written)
        if len(tree.parents) != classes:
            raise self.section.error("tree", f"has {len(tree.parents)} classes, but the layer has {classes}")
        return tree
