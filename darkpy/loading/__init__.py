"""From what a user names to a model."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from darkpy.errors import DarkpyError
from darkpy.formats.archive import SUFFIXES, ModelData, read_archive
from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.formats.names import fit_names, read_names
from darkpy.formats.weights import read_weights
from darkpy.graph import Graph
from darkpy.limits import checked_size
from darkpy.loading.locate import checkpoints, listed, locate
from darkpy.model import Model
from darkpy.system import PathLike, as_path
from darkpy.vision.resize import Size

Names = PathLike | Sequence[str]


def load(
    model: PathLike | None = None,
    weights: PathLike | None = None,
    *,
    names: Names | None = None,
    path: str | None = None,
    size: Size | int | None = None,
    threads: int | None = None,
) -> Model:
    """Load a model, by default yolov4-tiny.

    `model` is a known name, a .cfg or .weights file, a converted archive, or a folder that holds one model.
    Files of the same stem beside it are found. `names` is a .names or .data file, or the names themselves.
    `path` is "im2col", "im2row" or "fused". `size` is the network's (width, height), or one number for both.
    """
    data = read_model(model, weights, names, size)
    return Model(data.graph, data.weights.arrays, data.names, path, threads)


def read_model(
    model: PathLike | None = None,
    weights: PathLike | None = None,
    names: Names | None = None,
    size: Size | int | None = None,
) -> ModelData:
    """Find, read and check a model's files. The arguments are those of `load`."""
    size = checked_size(size)
    if archive := archive_among(model, weights):
        data = read_archive(archive, size)
        return data if names is None else data._replace(names=names_for(data.graph, names))

    files = locate(model, weights)
    cfg = Cfg.read(files.cfg)
    graph = build_graph(cfg, size)
    if files.weights is None:
        choices = listed(checkpoints(files.cfg))
        advice = f"choose one of {choices}" if choices else "name the weights file too"
        raise DarkpyError(f"{files.cfg} has no {files.cfg.stem}.weights beside it; {advice}")
    stored = read_weights(files.weights, graph)
    return ModelData(cfg, graph, stored, names_for(graph, files.names if names is None else names))


def archive_among(model: PathLike | None, weights: PathLike | None) -> Path | None:
    given = [as_path(file) for file in (model, weights) if file is not None]
    archive = next((file for file in given if file.suffix.lower() in SUFFIXES), None)
    if archive and len(given) > 1:
        raise DarkpyError(f"{archive} holds both a cfg and weights; give it alone as the model")
    return archive


def names_for(graph: Graph, names: Names | None) -> list[str] | None:
    """One name for each class, from a file or a list."""
    if names is None:
        return None
    if isinstance(names, str | os.PathLike):
        return fit_names(read_names(as_path(names)), graph, names)
    items = list(names) if isinstance(names, Iterable) and not isinstance(names, set | dict) else None
    if items is None or not all(isinstance(item, str) for item in items):
        raise DarkpyError(f"names must be a file or a list of strings, not {names!r:.80}")
    return fit_names(items, graph, "the list of names")
