"""The three ways to run a graph."""

from importlib import import_module
from importlib.util import find_spec

from darkpy.errors import DarkpyError
from darkpy.graph import Arrays, Graph
from darkpy.paths.engine import Engine

PATHS = ("im2col", "im2row", "fused")


def default_path() -> str:
    return "fused" if find_spec("llvmlite") else "im2row"


def open_path(name: str, graph: Graph, arrays: Arrays, threads: int) -> Engine:
    if name not in PATHS:
        raise DarkpyError(f"there is no path {name!r}; the paths are {', '.join(PATHS)}")
    if name == "fused" and not find_spec("llvmlite"):
        raise DarkpyError("the fused path needs llvmlite: install it, or use the im2row path")
    module = import_module("darkpy.paths.fused.engine" if name == "fused" else f"darkpy.paths.{name}")
    engine: Engine = getattr(module, name.capitalize())(graph, arrays, threads)
    return engine
