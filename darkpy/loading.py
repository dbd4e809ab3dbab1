"""From what a user names to a model."""

from pathlib import Path

from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.formats.weights import read_weights
from darkpy.model import Model


def load(
    model: str, weights: str, *, path: str, size: tuple[int, int] | None = None, threads: int | None = None
) -> Model:
    graph = build_graph(Cfg.read(Path(model)), size)
    return Model(graph, read_weights(Path(weights), graph).arrays, None, path, threads)
