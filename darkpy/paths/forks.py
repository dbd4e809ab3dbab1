"""Making `os.fork` wait for work that it must not interrupt.

A forked child has only the thread that forked. A lock that another thread held, inside LLVM, BLAS or an
import, stays locked there for ever. OpenBLAS also stops its threads for a fork, which hangs a product that
is under way in the parent.
"""

# These two take locks of their own before a fork, which the work that we wait for may need. Python runs the
# hook that was registered last first, so importing them here makes them wait for ours.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_changed = threading.Condition()
_working: list[int] = []  # a thread's identity, once for each `no_fork` block that it is in
_forking: list[int] = []  # the threads that wait to fork


@contextmanager
def no_fork() -> Iterator[None]:
    """Other threads' forks wait for this block. Blocks may nest, and run in many threads at once.

    A block must not wait for a thread that has yet to enter one, since a waiting fork keeps that thread out.
    """
    me = threading.get_ident()
    with _changed:
        _changed.wait_for(lambda: me in _working or not _forking)
        _working.append(me)
    try:
        yield
    finally:
        with _changed:
            _working.remove(me)
            _changed.notify_all()


def _before() -> None:
    me = threading.get_ident()
    _changed.acquire()
    _forking.append(me)
    _changed.wait_for(lambda: set(_working) <= {me})


def _in_parent() -> None:
    _forking.remove(threading.get_ident())
    _changed.notify_all()
    _changed.release()


def _in_child() -> None:
    _forking.clear()
    _changed.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
