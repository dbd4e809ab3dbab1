"""OpenCV's names for layers. It makes several of one section: conv_0, bn_0 and leaky_1, for example."""

from itertools import pairwise
from typing import NamedTuple

from darkpy.graph import Conv, Graph, Head, Layer, Route

STEMS = {
    "convolutional": "conv",
    "connected": "fullyConnected",
    "maxpool": "pool",
    "dropout": "identity",
    "cost": "identity",
}

# OpenCV's type for each stem of a name. Any other type is its stem with a capital, such as Mish or Concat.
TYPES = {
    "conv": "Convolution",
    "bn": "BatchNorm",
    "fullyConnected": "InnerProduct",
    "upsample": "Resize",
    "scale_channels": "Scale",
    "logistic": "Sigmoid",
    "tanh": "TanH",
    **dict.fromkeys(("leaky", "relu"), "ReLU"),
    **dict.fromkeys(("pool", "avgpool"), "Pooling"),
    **dict.fromkeys(("shortcut", "sam"), "Eltwise"),
    **dict.fromkeys(("yolo", "detection_out"), "Region"),
}
INPUT = "_input"  # layer 0, which getLayerNames leaves out


class LayerInfo(NamedTuple):
    """What `Net.getLayer` gives."""

    name: str

    @property
    def type(self) -> str:
        stem = self.name.rstrip("_0123456789")
        return "" if self.name == INPUT else TYPES.get(stem, stem.capitalize())

    def outputNameToIndex(self, outputName: str) -> int:
        """Scripts ask layer 0 this, to learn whether the net has an input of that name. If not, it is -1."""
        return -1 if self.name == INPUT and outputName != "data" else 0


def layer_names(graph: Graph) -> dict[str, int]:
    """Every name in order, with the index in `graph.layers` of the layer that it is a part of."""
    names: dict[str, int] = {}
    for index, (before, layer) in enumerate(pairwise(graph.layers), 1):
        second = before.number == layer.number  # such as the blur of antialiasing, which OpenCV lacks
        for name in [f"{type(layer).__name__.lower()}_{layer.number}"] if second else _parts(layer):
            names[f"{name}_{layer.number}" if name in names else name] = index
    return names


def _parts(layer: Layer) -> list[str]:
    number, stem = layer.number, STEMS.get(layer.kind, layer.kind)
    if isinstance(layer, Head):
        return [f"permute_{number}", "detection_out" if stem == "region" else f"{stem}_{number}"]
    if isinstance(layer, Route):
        stem = "slice" if layer.groups > 1 else "concat" if len(layer.inputs) > 1 else "identity"
    parts = [f"{stem}_{number}"]
    if isinstance(layer, Conv) and layer.batch_norm:
        parts.append(f"bn_{number}")
    if layer.activation != "linear":
        parts.append(f"{layer.activation}_{number + 1}")
    return parts
