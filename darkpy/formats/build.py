"""A cfg to a graph."""

import math

from darkpy import limits
from darkpy.errors import DarkpyError, suggest
from darkpy.formats import heads, keys, layers
from darkpy.formats.cfg import Cfg, Section
from darkpy.formats.graph_builder import GraphBuilder, ShapeMismatch
from darkpy.graph import Conv, Graph, Head, Input, Layer, Local, Pool, Shape, Yolo

READERS = layers.READERS | heads.READERS


def build_graph(cfg: Cfg, size: tuple[int, int] | None = None) -> Graph:
    """The network that a cfg describes, for an input of its own size or of (width, height)."""
    sections = cfg.sections()
    net = sections[0]
    own = [net.integer(key, 0, least=0 if size else 1) for key in ("width", "height")]
    width, height = size or own
    shape = Shape(net.integer("channels", 0), height, width)
    try:
        graph = Graph(_layers(sections, shape), letterbox=net.flag("letter_box"))
    except ShapeMismatch as error:
        raise DarkpyError(f"{error}{_sizes_that_work(sections, shape)}") from None
    _check_whole(graph, cfg)
    for section in sections:
        keys.warn_of_unread(section)
    return graph


def _layers(sections: list[Section], shape: Shape) -> tuple[Layer, ...]:
    limits.TENSOR.check(4 * shape.size, f"{sections[0].file}: an input of {shape}")
    builder = GraphBuilder(sections, [Input(number=-1, kind="net", inputs=(), size=shape)], [])
    for section in sections[1:]:
        keys.refuse_unsupported(section)
        if section.kind not in READERS:
            raise section.error("", f"is no kind of layer{suggest(section.kind, READERS)}")
        first = len(builder.layers)
        READERS[section.kind](builder)
        for layer in builder.layers[first:]:
            _check_size(layer, f"{section.place()}: {layer}")
        builder.finished.append(builder.previous)
    return tuple(builder.layers)


def _check_size(layer: Layer, subject: str) -> None:
    limits.TENSOR.check(4 * layer.shape.size, subject)
    if isinstance(layer, Conv | Local | Pool):
        limits.TENSOR.check(4 * layer.window.padded(layer.source).size, subject)
        cells = math.prod(layer.window.size) * layer.shape.height * layer.shape.width
        limits.LOWERED.check(4 * layer.source.channels * cells, subject)


def _check_whole(graph: Graph, cfg: Cfg) -> None:
    limits.ALL_TENSORS.check(4 * sum(layer.shape.size for layer in graph.layers), cfg.file)
    limits.WEIGHTS.check(4 * sum(layer.parameters for layer in graph.layers), cfg.file)
    for head in graph.heads:
        if head.classes != graph.classes:
            counts = f"{head} has classes={head.classes}, but {graph.heads[-1]} has classes={graph.classes}"
            raise DarkpyError(f"{cfg.file}: {counts}")
    for layer in graph.needed_for(graph.outputs):
        if isinstance(layer, Head) and type(layer) is not Yolo:
            raise DarkpyError(f"{cfg.file}: a later layer reads {layer}, which is supported for [yolo] only")


def _sizes_that_work(sections: list[Section], shape: Shape) -> str:
    """The end of a message that suggests input sizes which fit the network, if any is near.

    Strides are powers of two in practice, so this tries the nearest multiples of each power in turn.
    """

    def works(width: int, height: int) -> bool:
        try:
            return min(width, height) > 0 and bool(_layers(sections, Shape(shape.channels, height, width)))
        except DarkpyError:
            return False

    for step in (2**power for power in range(1, 9)):
        below = shape.width // step * step, shape.height // step * step
        above = -(-shape.width // step) * step, -(-shape.height // step) * step
        if works(*above) and (works(*below) or min(below) == 0):
            sizes = " or ".join(f"{width}x{height}" for width, height in (below, above) if width and height)
            return f"; size {shape.width}x{shape.height} does not suit this network, but {sizes} does"
    return ""
