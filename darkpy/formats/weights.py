"""The .weights file: a header, then each layer's float32 arrays, with no names, shapes or checksum."""

import io
import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from darkpy.errors import DarkpyError, explained
from darkpy.formats.text import refuse_impostor
from darkpy.graph import Array, Arrays, BatchNorm, Connected, Conv, Graph, Layer, Region, Yolo
from darkpy.graph.folding import EPSILON

DIVERGED = 2.0**64  # the square of a larger weight overflows a float32, so its training failed


class Header(NamedTuple):
    major: int = 0
    minor: int = 2
    revision: int = 5
    seen: int = 0  # training images

    @property
    def version(self) -> str:
        return f"{self.major}.{self.minor}.{self.revision}"

    @property
    def layout(self) -> struct.Struct:
        wide = self.major * 10 + self.minor >= 2 and max(self.major, self.minor) < 1000
        return struct.Struct("<3iQ" if wide else "<3iI")

    def transposes(self, layer: Layer, name: str) -> bool:
        """Whether the file holds this array as a (K, filters) matrix."""
        if isinstance(layer, Connected):
            return name == "weights" and max(self.major, self.minor) > 1000
        return name == "weights" and isinstance(layer, Conv) and layer.flipped


class Weights(NamedTuple):
    header: Header
    arrays: Arrays


Slot = tuple[Layer, str, tuple[int, ...]]


def slots(graph: Graph, norm_bias: bool = True) -> Iterator[Slot]:
    """Every array of the file, in order. In pjreddie's files, [batchnorm] has no bias."""
    for layer in graph.layers:
        for name, shape in layer.stored.items():
            if norm_bias or name != "bias" or not isinstance(layer, BatchNorm):
                yield layer, name, shape


def read_header(file: Path) -> Header:
    with explained(file), file.open("rb") as stream:
        return _header(stream.read(512), file)


def read_weights(file: Path, graph: Graph) -> Weights:
    with explained(file), file.open("rb") as stream:
        return parse_weights(stream, graph, file)


def parse_weights(stream: BinaryIO, graph: Graph, name: object) -> Weights:
    start = stream.read(512)
    header = _header(start, name)
    size = stream.seek(0, io.SEEK_END) - header.layout.size
    layouts = list(slots(graph)), list(slots(graph, norm_bias=False))
    # PyTorch-YOLOv3 writes an old version's header, which has 16 bytes, and then 4 more zeros.
    padding = 4 * (header.layout.size == 16 and start[16:20] == bytes(4) and size not in map(_bytes, layouts))
    size, first = size - padding, header.layout.size + padding
    layout = next((layout for layout in layouts if _bytes(layout) == size), None)
    if layout is None:
        actual, expected = (first + n for n in (size, _bytes(layouts[0])))
        reason = _why_size(graph, size)
        raise DarkpyError(f"{name} has {actual:,} bytes, but the cfg needs {expected:,}: {reason}")

    stream.seek(first)
    floats, at = np.frombuffer(stream.read(size), "<f4"), 0
    arrays: dict[Layer, dict[str, Array]] = {}
    for layer, key, shape in layout:
        flat, at = floats[at : at + math.prod(shape)], at + math.prod(shape)
        array = flat.reshape(-1, shape[0]).T.copy() if header.transposes(layer, key) else flat
        arrays.setdefault(layer, {})[key] = array.reshape(shape)
    check_values(arrays, name)
    return Weights(header, arrays)


def write_weights(stream: BinaryIO, graph: Graph, weights: Weights) -> None:
    header, arrays = weights
    stream.write(header.layout.pack(*header))
    for layer, key, shape in slots(graph):
        if key in arrays[layer]:
            matrix = arrays[layer][key].astype("<f4", copy=False).reshape(shape[0], -1)
            stream.write((matrix.T if header.transposes(layer, key) else matrix).tobytes())


def seeded_weights(graph: Graph, seed: int = 0) -> Weights:
    """Untrained weights that keep every layer's values near 1, for timing and testing an architecture."""
    rng = np.random.default_rng(seed)
    arrays: dict[Layer, dict[str, Array]] = {}
    for layer, key, shape in slots(graph):
        spread = math.sqrt(6 * layer.shape.size / layer.flops) if key == "weights" and layer.flops else 0.1
        centre = 0 if key in ("bias", "mean") or spread != 0.1 else 1
        arrays.setdefault(layer, {})[key] = centre + spread * (2 * rng.random(shape, np.float32) - 1)
    return Weights(Header(), arrays)


def check_values(arrays: Arrays, name: object) -> None:
    """Refuse broken weights. One NaN would spread to every output and look like a picture with no objects."""
    for layer, stored in arrays.items():
        for key, array in stored.items():
            low, high = float(array.min()), float(array.max())
            value = max(low, high, key=abs)
            if not abs(value) < (math.inf if key == "variance" else DIVERGED):
                found = f"{layer} has {value:g} in its {key}"
                raise DarkpyError(f"{name}: {found}; the training probably diverged")
            if key == "variance" and low + EPSILON <= 0:
                raise DarkpyError(
                    f"{name}: {layer} has the negative variance {low:g}; is this the right cfg?"
                )


def _header(start: bytes, name: object) -> Header:
    refuse_impostor(start, name, "weights")
    version = Header(*struct.unpack_from("<3i", start.ljust(12)))
    if b"\0" not in start[:12]:
        what = "text" if start.isascii() else "some other format"
        raise DarkpyError(f"{name} is not a weights file: it is {what}, starting {start[:20]!r}")
    if len(start) < version.layout.size:
        raise DarkpyError(f"{name} has {len(start)} bytes, which is less than the header of a weights file")
    return Header(*version.layout.unpack_from(start))


def _bytes(layout: list[Slot]) -> int:
    return 4 * sum(math.prod(shape) for _, _, shape in layout)


def _why_size(graph: Graph, size: int) -> str:
    """The likeliest reason that a file has `size` bytes after its header."""
    if not size:
        return "it ends after its header"
    excess = size - _bytes(list(slots(graph)))
    per_class = sum(
        4 * len(head.anchors) * head.inputs[0].parameters // head.source.channels
        for head in graph.heads
        if isinstance(head, Yolo | Region)
    )
    if per_class and excess % per_class == 0 and (classes := graph.classes + excess // per_class) > 0:
        return f"these weights fit classes={classes}, and the cfg says classes={graph.classes}"
    for layer in graph.layers:
        if layer.parameters and size == 0:
            return f"it ends just before {layer}, so it is a backbone, not a trained {graph.purpose}"
        size -= 4 * layer.parameters
        if size < 0:
            return f"it ends inside {layer}, so it was cut short or belongs to another cfg"
    return f"{excess:,} bytes are left after the last layer, so it belongs to another cfg"
