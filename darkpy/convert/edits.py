"""Changes to a model that is on its way to another file."""

import warnings

from darkpy.errors import DarkpyError, DarkpyWarning
from darkpy.formats.archive import ModelData
from darkpy.formats.build import build_graph
from darkpy.formats.weights import Header, Weights
from darkpy.graph import Conv, Graph
from darkpy.graph.folding import folded


def fold_norms(model: ModelData) -> ModelData:
    """The same network with each layer's batch norm in its weights and bias. [batchnorm] sections stay."""
    header, arrays = model.weights
    with warnings.catch_warnings(action="ignore", category=DarkpyWarning):  # reading the source warned once
        lines = {
            section.options[key].line: f"{key}=0"
            for section in model.cfg.sections()
            for key in ("batch_normalize", "cbn")
            if section.kind in ("convolutional", "connected") and section.flag(key)
        }
        cfg = model.cfg.with_lines(lines)
        graph = build_graph(cfg, (model.graph.input.width, model.graph.input.height))
    moved = {}
    for old, new in zip(model.graph.layers, graph.layers, strict=True):
        if old.stored:
            moved[new] = arrays[old]
            if isinstance(old, Conv) and old.batch_norm:
                weights, bias = folded(old, arrays)
                moved[new] = {"bias": bias, "weights": weights.reshape(new.stored["weights"])}
    return model._replace(cfg=cfg, graph=graph, weights=Weights(header, moved))


def first_layers(model: ModelData, count: int) -> ModelData:
    """Layers 0 to `count` - 1, under a new header that has seen no images. The cfg stays whole."""
    total = model.graph.layers[-1].number + 1
    if not 1 <= count <= total:
        raise DarkpyError(f"cannot keep {count} layers: {model.cfg.file} allows 1 to {total}")
    graph = Graph(tuple(layer for layer in model.graph.layers if layer.number < count))
    return model._replace(graph=graph, weights=Weights(Header(), model.weights.arrays))
