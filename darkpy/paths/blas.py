"""Holding NumPy's BLAS to a number of threads."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

from darkpy.paths.forks import no_fork


@cache
def _controller() -> Any:
    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:
        return None
    return ThreadpoolController()


class _Limit:
    """A context that limits BLAS's threads. The limit is global, so the last caller to leave restores it."""

    def __init__(self) -> None:
        self.lock, self.callers, self.restore = Lock(), 0, ExitStack()

    def possible(self) -> bool:
        """Without threadpoolctl, BLAS keeps its own number of threads."""
        return bool(_controller())

    @contextmanager
    def __call__(self, threads: int) -> Iterator[None]:
        with no_fork():
            with self.lock:
                if self.callers == 0 and _controller():
                    self.restore.enter_context(_controller().limit(limits=threads, user_api="blas"))
                self.callers += 1
            try:
                yield
            finally:
                with self.lock:
                    self.callers -= 1
                    if self.callers == 0:
                        self.restore.close()


blas_threads = _Limit()
