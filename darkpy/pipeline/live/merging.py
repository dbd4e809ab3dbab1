"""Any number of cameras at once, beside the other sources in their order."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from itertools import chain
from queue import Empty, SimpleQueue

from darkpy.pipeline.addresses import ALWAYS_LIVE, Address
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.listing import is_recording
from darkpy.pipeline.parallel import POLL
from darkpy.pipeline.watch import Watch

Frames = Generator[Frame]
HEAD_START = 1  # seconds for which a stream may hold up the next one, while it shows whether it is a camera


class Merger[Source]:
    """Each camera has a thread, and so have all the other sources together.

    A thread offers one frame, and reads its next only when every offer has been taken and the consumer wants
    more. So all get equal turns, and a camera that drops frames gives the newest that it has at that moment.
    """

    def __init__(self, read: Callable[[Source], Iterator[Frame]], watch: Watch) -> None:
        self.read, self.watch = read, watch
        # A frame and its thread's turn, or an exception, or a change in the number of threads.
        self.offers: SimpleQueue[tuple[Frame, threading.Semaphore] | BaseException | int] = SimpleQueue()

    def frames(self, sources: Iterable[Source]) -> Frames:
        self._start(self._in_order(sources))
        threads, served = 0, list[threading.Semaphore]()
        while threads or not self.offers.empty():
            self.watch.check()
            if self.offers.empty():
                while served:
                    served.pop().release()
            try:
                offer = self.offers.get(timeout=POLL)
            except Empty:
                continue
            if isinstance(offer, BaseException):
                raise offer
            if isinstance(offer, int):
                threads += offer
            else:
                served.append(offer[1])
                yield offer[0]

    def _start(self, frames: Frames) -> None:
        def offer() -> None:
            turn = threading.Semaphore(0)
            try:
                for frame in frames:
                    self.offers.put((frame, turn))
                    while not turn.acquire(timeout=POLL):
                        self.watch.check()
                self.offers.put(-1)
            except BaseException as error:
                self.offers.put(error)
            finally:
                frames.close()  # and with it the connection

        self.offers.put(1)
        threading.Thread(target=offer, name="darkpy source", daemon=True).start()

    def _in_order(self, sources: Iterable[Source]) -> Frames:
        """The frames of everything but the cameras, which get their threads as they come up."""
        streams: deque[Future[Iterator[Frame]]] = deque()  # those that may be recordings
        for source in sources:
            if not isinstance(source, Address):
                while streams:
                    yield from streams.popleft().result()
                yield from self.read(source)
                continue
            recording: Future[Iterator[Frame]] = Future()
            streams.append(recording)
            self._start(self._if_live(self.read(source), recording))
            head_start = None if is_recording(source) else 0 if source.startswith(ALWAYS_LIVE) else HEAD_START
            wait([recording], head_start)
            while streams and streams[0].done():
                yield from streams.popleft().result()
        while streams:
            yield from streams.popleft().result()

    @staticmethod
    def _if_live(frames: Iterator[Frame], recording: Future[Iterator[Frame]]) -> Frames:
        """A camera's frames. Those of a recording go to `recording` instead, to wait for their turn."""
        first: list[Frame] = []
        try:
            with suppress(StopIteration):
                first.append(next(frames))
        finally:
            recorded = bool(first) and not first[0].live
            recording.set_result(chain(first, frames) if recorded else iter(()))
        if not recorded:
            yield from chain(first, frames)
