"""The one way from what a user names to its files, cfg, graph, weights and class names."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from darkpy.errors import DarkpyError
from darkpy.formats.archive import SUFFIXES, ModelData, read_archive
from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.formats.names import fit_names, read_names
from darkpy.formats.weights import Weights, read_weights
from darkpy.graph import Graph
from darkpy.limits import checked_size
from darkpy.loading.locate import ModelFiles, checkpoints, listed, locate
from darkpy.paths.forks import no_fork
from darkpy.system import PathLike, as_path
from darkpy.vision.resize import Size

Names = PathLike | Sequence[str]


class OpenModel(NamedTuple):
    """A model whose graph is built. Its weights and names are checked only when they are asked for."""

    files: ModelFiles
    cfg: Cfg
    graph: Graph
    archive: ModelData | None = None  # an archive is read whole when it is opened

    def read_weights(self) -> Weights:
        if self.archive:
            return self.archive.weights
        cfg, weights, _ = self.files
        if weights is None:
            choices = listed(checkpoints(cfg))
            advice = f"choose one of {choices}" if choices else "name the weights file too"
            raise DarkpyError(f"{cfg} has no {cfg.stem}.weights beside it; {advice}")
        return read_weights(weights, self.graph)

    def read_names(self, given: Names | None = None) -> list[str] | None:
        """One name for each class: the `given` ones, or else the model's own if it has any."""
        if given is None and self.archive:
            return self.archive.names
        return _names_for(self.graph, self.files.names if given is None else given)

    def read(self, names: Names | None = None) -> ModelData:
        return ModelData(self.cfg, self.graph, self.read_weights(), self.read_names(names))


@no_fork()
def read_model(
    model: PathLike | None = None,
    weights: PathLike | None = None,
    names: Names | None = None,
    size: Size | int | None = None,
) -> ModelData:
    """Find, read and check a model's files. The arguments are those of `load`."""
    return open_model(model, weights, checked_size(size)).read(names)


@no_fork()
def open_model(
    model: PathLike | None, weights: PathLike | None, size: Size | None = None, download: bool = True
) -> OpenModel:
    """Find a model's files and build its graph."""
    if file := _archive_among(model, weights):
        archive = read_archive(file, size)
        return OpenModel(
            ModelFiles(file, file, file if archive.names else None), archive.cfg, archive.graph, archive
        )
    return open_files(locate(model, weights, download=download), size)


def open_files(files: ModelFiles, size: Size | None) -> OpenModel:
    """Build the graph of a model whose files have been found."""
    cfg = Cfg.read(files.cfg)
    return OpenModel(files, cfg, build_graph(cfg, size))


def _archive_among(model: PathLike | None, weights: PathLike | None) -> Path | None:
    given = [as_path(file) for file in (model, weights) if file is not None]
    archive = next((file for file in given if file.suffix.lower() in SUFFIXES), None)
    if archive and len(given) > 1:
        raise DarkpyError(f"{archive} holds both a cfg and weights; give it alone as the model")
    return archive


def _names_for(graph: Graph, names: Names | None) -> list[str] | None:
    """One name for each class, from a file or a list."""
    if names is None:
        return None
    if isinstance(names, str | os.PathLike):
        return fit_names(read_names(as_path(names)), graph, names)
    items = list(names) if isinstance(names, Iterable) and not isinstance(names, set | dict) else None
    if items is None or not all(isinstance(item, str) for item in items):
        raise DarkpyError(f"names must be a file or a list of strings, not {names!r:.80}")
    return fit_names(items, graph, "the list of names")
