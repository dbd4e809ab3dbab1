"""Holding NumPy's BLAS to a number of threads."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any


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
if hasattr(os, "register_at_fork"):  # another thread may hold the lock at that moment
    os.register_at_fork(after_in_child=lambda: setattr(blas_threads, "lock", Lock()))
