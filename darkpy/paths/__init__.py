"""The three ways to run a graph. Each is imported when it is first used, which keeps start-up short."""

from collections.abc import Callable
from importlib.util import find_spec

from darkpy.errors import DarkpyError
from darkpy.graph import Arrays, Graph
from darkpy.paths.engine import PRECISIONS, Engine, Precision


def _im2col() -> type[Engine]:
    from darkpy.paths.im2col import Im2col

    return Im2col


def _im2row() -> type[Engine]:
    from darkpy.paths.im2row import Im2row

    return Im2row


def _fused() -> type[Engine]:
    if not find_spec("llvmlite"):
        raise DarkpyError("the fused path needs llvmlite: install it, or use the im2row path")
    from darkpy.paths.fused.engine import Fused

    return Fused


ENGINES: dict[str, Callable[[], type[Engine]]] = {"im2col": _im2col, "im2row": _im2row, "fused": _fused}
PATHS = tuple(ENGINES)


def default_path() -> str:
    return "fused" if find_spec("llvmlite") else "im2row"


def check_precision(path: str, precision: object) -> None:
    if precision not in PRECISIONS:
        raise DarkpyError(f"there is no precision {precision!r}; the precisions are {', '.join(PRECISIONS)}")
    if precision != "float32" and path != "fused":
        needs = "" if default_path() == "fused" else ", which needs llvmlite"
        raise DarkpyError(
            f"the {path} path computes in float32 only; {precision} takes the fused path{needs}"
        )


def open_path(
    name: str, graph: Graph, arrays: Arrays, threads: int, precision: Precision = "float32"
) -> Engine:
    if name not in PATHS:
        raise DarkpyError(f"there is no path {name!r}; the paths are {', '.join(PATHS)}")
    check_precision(name, precision)
    return ENGINES[name]()(graph, arrays, threads, precision)
