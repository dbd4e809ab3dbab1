"""The three ways to run a graph. Each is imported when it is first used, which keeps start-up short."""

import warnings
from collections.abc import Callable

from darkpy.errors import DarkpyError, DarkpyWarning
from darkpy.graph import Arrays, Graph
from darkpy.paths.engine import PRECISIONS, Engine, Precision
from darkpy.paths.forks import no_fork
from darkpy.paths.fused.runtime.support import NO_LLVMLITE, why_not_fused


def _im2col(graph: Graph, arrays: Arrays, threads: int, *_: object) -> Engine:
    from darkpy.paths.im2col import Im2col

    return Im2col(graph, arrays, threads)


def _im2row(graph: Graph, arrays: Arrays, threads: int, *_: object) -> Engine:
    from darkpy.paths.im2row import Im2row

    return Im2row(graph, arrays, threads)


def _fused(graph: Graph, arrays: Arrays, threads: int, precision: Precision, winograd: bool) -> Engine:
    require_fused()
    from darkpy.paths.fused.engine import Fused

    return Fused(graph, arrays, threads, precision, winograd)


ENGINES: dict[str, Callable[[Graph, Arrays, int, Precision, bool], Engine]] = {
    "im2col": _im2col,
    "im2row": _im2row,
    "fused": _fused,
}
PATHS = tuple(ENGINES)


def require_fused() -> None:
    if obstacle := why_not_fused():
        raise DarkpyError(f"the fused path {obstacle}; use the im2row path")


def default_path() -> str:
    if not (obstacle := why_not_fused()):
        return "fused"
    if obstacle != NO_LLVMLITE:  # which is the user's choice, or there is no wheel to be had
        warnings.warn(f"using the slower im2row path: the fused path {obstacle}", DarkpyWarning, stacklevel=2)
    return "im2row"


def check_precision(path: str, precision: object) -> None:
    if precision not in PRECISIONS:
        raise DarkpyError(f"there is no precision {precision!r}; the precisions are {', '.join(PRECISIONS)}")
    if precision != "float32" and path != "fused":
        obstacle = f", which {why}" if (why := why_not_fused()) else ""
        raise DarkpyError(
            f"the {path} path computes in float32 only; {precision} takes the fused path{obstacle}"
        )


@no_fork()
def open_path(
    name: str,
    graph: Graph,
    arrays: Arrays,
    threads: int,
    precision: Precision = "float32",
    winograd: bool = True,
) -> Engine:
    if name not in PATHS:
        raise DarkpyError(f"there is no path {name!r}; the paths are {', '.join(PATHS)}")
    check_precision(name, precision)
    return ENGINES[name](graph, arrays, threads, precision, winograd)
