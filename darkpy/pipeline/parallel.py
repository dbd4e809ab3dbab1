"""`map` on several threads, and waiting in a way that Ctrl-C can end."""

import sys
import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

Item = TypeVar("Item")
Result = TypeVar("Result")

# Results come out in order. While one item is slow, the workers may go on with this many later items each.
AHEAD = 4
POLL = 0.2  # seconds; on Windows, Ctrl-C is noticed only between waits
GRACE = 2  # seconds for which stopped workers may finish their calls, one of which may never return


def ordered(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """Like `map`, in order and in constant memory. An exception is raised in place of its item's result.

    A worker fetches its own item when it is free. So a live source is read at the last moment, and
    finished results come out while the source has nothing new. Closing the iterator stops the workers.
    """
    if workers == 1:
        yield from map(function, items)
        return
    from concurrent.futures import Future
    from queue import SimpleQueue

    source, fetching, stopped = iter(items), threading.Lock(), threading.Event()
    room = threading.Semaphore(AHEAD * workers)
    turns: SimpleQueue[Future[Result]] = SimpleQueue()
    busy = [threading.Lock() for _ in range(workers)]

    def work(running: threading.Lock) -> None:
        while room.acquire() and not stopped.is_set():
            turn: Future[Result] = Future()
            try:
                with fetching:
                    turns.put(turn)
                    item = next(source)
                with running:
                    if not stopped.is_set():
                        turn.set_result(function(item))
            except BaseException as error:  # the source's StopIteration too
                turn.set_exception(error)
                return

    try:
        for running in busy:
            threading.Thread(target=work, args=[running], name="darkpy worker", daemon=True).start()
        while not isinstance(_failure(turn := turns.get()), StopIteration):
            yield turn.result()
            room.release()
    finally:
        if not sys.is_finalizing():  # by then the workers are frozen, with their locks held
            stopped.set()
            room.release(workers)
            deadline = monotonic() + GRACE
            for running in busy:
                if running.acquire(timeout=max(0, deadline - monotonic())):
                    running.release()


def interruptibly(function: Callable[[], Result]) -> Result:
    """Call a function that may wait inside a C library, where Python would not notice Ctrl-C."""
    with closing(ordered(lambda call: call(), [function], workers=2)) as results:
        return next(results)


def _failure(turn: "Future[Result]") -> BaseException | None:
    """Wait for a call to end, and return what it raised."""
    while True:
        with suppress(TimeoutError):
            return turn.exception(POLL)
