"""What a model's files hold, and whether they belong together. Nothing is downloaded or run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from darkpy.errors import DarkpyError
from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.formats.weights import Header, read_header, read_weights
from darkpy.graph import Graph
from darkpy.loading import archive_among, names_for, read_model
from darkpy.loading.locate import ModelFiles, locate
from darkpy.system import PathLike, as_path
from darkpy.vision.resize import Size


@dataclass
class Survey:
    files: ModelFiles
    graph: Graph
    header: Header | None = None
    names: list[str] | None = None
    problems: list[str] = field(default_factory=list)

    @property
    def parameters(self) -> int:
        return sum(layer.parameters for layer in self.graph.layers)

    @property
    def flops(self) -> int:
        return sum(layer.flops for layer in self.graph.layers)

    @property
    def verdict(self) -> str:
        if self.problems:
            return "these files do not work together"
        if not self.files.weights:
            return "the cfg is valid; no weights were checked"
        return f"the weights {'and the names ' if self.names else ''}fit the cfg"

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except DarkpyError as error:
            self.problems.append(str(error))


def survey(
    model: PathLike | None = None,
    weights: PathLike | None = None,
    names: PathLike | None = None,
    size: Size | None = None,
) -> Survey:
    """Takes the arguments of `load`. A bad cfg or archive raises; weights or names that misfit are noted."""
    if archive := archive_among(model, weights):
        data = read_model(archive, size=size)
        source: Path | None = as_path(names) if names is not None else archive if data.names else None
        found = Survey(ModelFiles(archive, archive, source), data.graph, data.weights.header)
        with found.noting():
            found.names = data.names if names is None else names_for(found.graph, names)
        return found

    files = locate(model, weights, names, download=False)
    found = Survey(files, build_graph(Cfg.read(files.cfg), size))
    if files.weights:
        with found.noting():
            found.header = read_header(files.weights)
            read_weights(files.weights, found.graph)
    with found.noting():
        found.names = names_for(found.graph, files.names)
    return found
