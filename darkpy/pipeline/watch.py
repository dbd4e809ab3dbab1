"""When a run ends, and how long it waits for its streams."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from time import monotonic

from darkpy.errors import DarkpyError
from darkpy.pipeline.listing import OnError, reported

PATIENCE = 20  # seconds


class TimeUp(Exception):
    """The run's duration is over. Like Ctrl-C, this leaves a file that was being read unfinished."""


class Watch:
    """One run's limits, in seconds. `streams` is how many of its sources are known to be streams."""

    workers = 1  # threads that take its frames; set by whoever starts them

    def __init__(
        self, duration: float | None = None, patience: float | None = None, streams: int = 0
    ) -> None:
        self.duration = _seconds("duration", duration, math.inf)
        self.patience = _seconds("patience", patience, PATIENCE)
        self.streams = streams
        # One address that does not answer is most likely mistyped. One of several is a camera that is down.
        self.waits_for_first = patience is not None or streams > 1
        self.deadline, self.stopped = math.inf, threading.Event()
        self.unheard: dict[str, None] = {}  # the streams that have yet to give a frame or fail

    @contextmanager
    def running(self, on_error: OnError) -> Iterator[None]:
        """Start the clock. When the block ends, so do all the threads that read streams."""
        self.deadline = monotonic() + self.duration
        try:
            yield
        except TimeUp:
            for name in list(self.unheard):
                with reported(on_error):
                    raise DarkpyError(f"{name}: gave no frame in {self.duration:g} seconds") from None
        finally:
            self.stopped.set()

    def check(self) -> None:
        if self.stopped.is_set() or monotonic() >= self.deadline:
            raise TimeUp


def _seconds(name: str, value: object, default: float) -> float:
    if value is None:
        return default
    if not isinstance(value, Real) or not float(value) > 0:
        raise DarkpyError(f"{name} must be a number of seconds above 0, not {value!r}")
    return float(value)
