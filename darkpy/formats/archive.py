"""A whole model in one file: named arrays in PyTorch's layout or TensorFlow's, and a JSON description.

docs/convert.md specifies the format, and promises that it stays readable. The container, which is a .npz or
.safetensors file, only has to store arrays by name and one text.
"""

import json
import struct
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from darkpy import limits
from darkpy.errors import DarkpyError
from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.formats.names import fit_names
from darkpy.formats.weights import Header, Weights, check_values, slots
from darkpy.graph import Array, BatchNorm, Conv, Graph, Layer

SUFFIXES = (".npz", ".safetensors")
LAYOUTS = ("oihw", "hwio")
VERSION = 1
MODULES = {"convolutional": "conv", "connected": "linear", "local": "local", "shortcut": "shortcut"}
NORM = {"scale": "weight", "bias": "bias", "mean": "running_mean", "variance": "running_var"}


class ModelData(NamedTuple):
    """All that a model's files hold."""

    cfg: Cfg
    graph: Graph
    weights: Weights
    names: list[str] | None


class Container(Protocol):
    """An open file whose shapes can be checked before any array is read."""

    description: bytes | None  # None unless darkpy wrote the file
    shapes: Mapping[str, tuple[int, ...]]

    def read(self, name: str) -> Array: ...


def open_container(file: Path) -> AbstractContextManager[Container]:
    if file.suffix.lower() == ".npz":
        from darkpy.formats.npz import open_npz

        return open_npz(file)
    from darkpy.formats.safetensors import open_safetensors

    return open_safetensors(file)


def shape_in(layout: str, layer: Layer, key: str) -> tuple[int, ...]:
    shape = layer.stored[key]
    return (*shape[2:], shape[1], shape[0]) if _is_transposed(layout, layer, key) else shape


def to_layout(layout: str, layer: Layer, key: str, array: Array) -> Array:
    if not (isinstance(layer, Conv) and _is_transposed(layout, layer, key)):
        return array
    return array.reshape(layer.kernel).transpose(2, 3, 1, 0).reshape(shape_in(layout, layer, key))


def from_layout(layout: str, layer: Layer, key: str, array: Array) -> Array:
    if not (isinstance(layer, Conv) and _is_transposed(layout, layer, key)):
        return array
    filters, channels, height, width = layer.kernel
    transposed = array.reshape(height, width, channels, filters).transpose(3, 2, 0, 1)
    return np.ascontiguousarray(transposed).reshape(layer.stored[key])


def _is_transposed(layout: str, layer: Layer, key: str) -> bool:
    """Whether an array's axes differ from Darknet's in this layout.

    [connected] counts as a convolution, because TensorFlow flattens a map with its channels last.
    """
    return layout == "hwio" and key == "weights" and isinstance(layer, Conv)


def array_name(layer: Layer, key: str) -> str:
    """An array's name in PyTorch's style. Darknet adds the bias after any batch norm, so it is the norm's."""
    if key != "weights" and "variance" in layer.stored:
        return f"layers.{layer.number}.bn.{NORM[key]}"
    return f"layers.{layer.number}.{MODULES[layer.kind]}.{'weight' if key == 'weights' else key}"


def read_archive(file: Path, size: tuple[int, int] | None = None) -> ModelData:
    with open_container(file) as container:
        if container.description is None:
            advice = "if it is a state dict, use `darkpy convert` with --cfg"
            raise DarkpyError(f"{file} is not a model that darkpy wrote: it has no 'darkpy' entry; {advice}")
        about = _description(container.description, file)
        cfg = Cfg(about["cfg"], file, about["trees"])
        graph = build_graph(cfg, size)
        names = fit_names(about["names"], graph, file)
        weights = Weights(Header(**about["header"]), _arrays(container, graph, about["layout"], file))
    check_values(weights.arrays, file)
    return ModelData(cfg, graph, weights, names)


def write_archive(file: Path, model: ModelData, layout: str = "oihw") -> None:
    if file.suffix.lower() == ".npz":
        from darkpy.formats.npz import write_npz as write
    else:
        from darkpy.formats.safetensors import write_safetensors as write

    header, arrays = model.weights
    about = {
        "version": VERSION,
        "cfg": model.cfg.text,
        "header": header._asdict(),
        "names": model.names,
        "trees": list(model.cfg.tree_texts().values()),
        "layout": layout,
    }
    named = {
        array_name(layer, key): to_layout(layout, layer, key, array)
        for layer in arrays
        for key, array in arrays[layer].items()
    }
    write(file, json.dumps(about).encode(), named)


def _description(data: bytes, file: Path) -> dict[str, Any]:
    try:
        about: dict[str, Any] = json.loads(data)
        if about["version"] != VERSION:
            found = f"{about['version']!r:.20}"
            raise DarkpyError(f"{file} has format version {found}; this darkpy reads version {VERSION}")
        if about.setdefault("layout", "oihw") not in LAYOUTS:
            raise ValueError(f"the layout {about['layout']!r:.20} is unknown")
        header = Header(**about["header"])
        header.layout.pack(*header)
        for text in [about["cfg"]] + about["trees"] + ([] if about["names"] is None else about["names"]):
            limits.TEXT_FILE.check(len(str.encode(text)), file)
    except KeyError as error:
        raise DarkpyError(f"{file}: its description has no {error}") from None
    except (ValueError, TypeError, RecursionError, struct.error) as error:
        raise DarkpyError(f"{file}: its description is damaged: {error}") from None
    return about


def _arrays(container: Container, graph: Graph, layout: str, file: Path) -> dict[Layer, dict[str, Array]]:
    shapes = container.shapes
    norm_bias = any(array_name(n, "bias") in shapes for n in graph.layers if isinstance(n, BatchNorm))
    wanted = {array_name(layer, key): (layer, key) for layer, key, _ in slots(graph, norm_bias)}
    for name, (layer, key) in wanted.items():
        if shapes.get(name) != (shape := shape_in(layout, layer, key)):
            found = f"has shape {shapes[name]}" if name in shapes else "is missing"
            raise DarkpyError(f"{file}: the array {name} {found}, but {layer} needs {shape}")
    if extra := sorted(shapes.keys() - wanted.keys()):
        raise DarkpyError(f"{file}: the array {extra[0][:80]!r} belongs to no layer of its cfg")
    arrays: dict[Layer, dict[str, Array]] = {}
    for name, (layer, key) in wanted.items():
        arrays.setdefault(layer, {})[key] = from_layout(layout, layer, key, container.read(name))
    return arrays
