"""`map` on several threads, and waiting in a way that Ctrl-C can end."""

import math
import sys
import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from time import monotonic

# Results come out in order. While one item is slow, the workers may go on with this many later items each.
AHEAD = 4
POLL = 0.2  # seconds; on Windows, Ctrl-C is noticed only between waits
GRACE = 2  # seconds for which stopped workers may finish their calls, one of which may never return
# Seconds for which results may pile up. A thread that wakes finds the processor's caches cold, so it deals
# with five results in little more time than with one, and it holds Python's lock all the while.
GATHER = 0.03


class Turn[Result]:
    """One item's place in the order. A Future would do, at several times the cost for each frame."""

    result: Result
    error: BaseException | None = None

    def __init__(self) -> None:
        self.pending = threading.Lock()
        self.pending.acquire()

    def wait(self) -> None:
        while not self.pending.acquire(timeout=POLL):
            pass


def ordered[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int, prompt: bool = True
) -> Generator[Result]:
    """Like `map`, in order and in constant memory. An exception is raised in place of its item's result.

    A worker fetches its own item when it is free. So a live source is read at the last moment, and
    finished results come out while the source has nothing new. Unless they must be `prompt`, they come out
    a few at a time. Closing the iterator stops the workers.
    """
    if workers == 1:
        yield from map(function, items)
        return
    from queue import SimpleQueue

    source, fetching, stopped, hurry = iter(items), threading.Lock(), threading.Event(), threading.Event()
    turns: SimpleQueue[Turn[Result]] = SimpleQueue()
    room: SimpleQueue[None] = SimpleQueue()  # a token for each item that may be started
    busy = [threading.Lock() for _ in range(workers)]

    def work(running: threading.Lock) -> None:
        while True:
            room.get()
            if stopped.is_set():
                return
            turn: Turn[Result] = Turn()
            try:
                with fetching:
                    turns.put(turn)
                    item = next(source)
                with running:
                    if not stopped.is_set():
                        turn.result = function(item)
            except BaseException as error:  # the source's StopIteration too
                turn.error = error
                return
            finally:
                turn.pending.release()
                if turn.error or room.qsize() <= workers:
                    hurry.set()

    def admit(count: int) -> None:
        for _ in range(count):
            room.put(None)

    try:
        admit(AHEAD * workers)
        for running in busy:
            threading.Thread(target=work, args=[running], name="darkpy worker", daemon=True).start()
        woke = -math.inf
        while True:
            if (turn := turns.get()).pending.locked():
                if not prompt:
                    hurry.wait(woke + GATHER - monotonic())
                turn.wait()
                hurry.clear()
                woke = monotonic()
            if isinstance(turn.error, StopIteration):
                return
            if turn.error:
                raise turn.error
            yield turn.result
            room.put(None)
    finally:
        if not sys.is_finalizing():  # by then the workers are frozen, with their locks held
            stopped.set()
            admit(workers)
            deadline = monotonic() + GRACE
            for running in busy:
                if running.acquire(timeout=max(0, deadline - monotonic())):
                    running.release()


def interruptibly[Result](function: Callable[[], Result]) -> Result:
    """Call a function that may wait inside a C library, where Python would not notice Ctrl-C."""
    with closing(ordered(lambda call: call(), [function], workers=2)) as results:
        return next(results)
