"""What a model's files hold, and whether they belong together. Nothing is downloaded or run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from darkpy.errors import DarkpyError
from darkpy.formats.weights import Header, read_header
from darkpy.graph import Arrays, Graph
from darkpy.loading.locate import ModelFiles
from darkpy.loading.reading import open_model
from darkpy.system import PathLike, as_path
from darkpy.vision.resize import Size


@dataclass
class Inspection:
    files: ModelFiles
    graph: Graph
    header: Header | None = None
    arrays: Arrays | None = None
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
    def noting_problems(self) -> Iterator[None]:
        try:
            yield
        except DarkpyError as error:
            self.problems.append(str(error))


def inspect_model(
    model: PathLike | None = None,
    weights: PathLike | None = None,
    names: PathLike | None = None,
    size: Size | None = None,
) -> Inspection:
    """Check a model's files. The arguments are those of `load`.

    A bad cfg or archive raises an error. Weights or names that do not fit are listed in `problems`.
    """
    opened = open_model(model, weights, size, download=False)
    files = opened.files if names is None else opened.files._replace(names=as_path(names))
    found = Inspection(files, opened.graph)
    if files.weights:
        with found.noting_problems():
            # The header is read first, because it is worth showing even if the arrays do not fit.
            found.header = opened.archive.weights.header if opened.archive else read_header(files.weights)
            found.arrays = opened.read_weights().arrays
    with found.noting_problems():
        found.names = opened.read_names(names)
    return found
