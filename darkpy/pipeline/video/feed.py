"""Packets from the network or a pipe, and whether their reader has fallen behind a live source."""

import errno
import math
import threading
from binascii import crc32
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from time import monotonic, sleep, time
from typing import Any, NamedTuple

import av

from darkpy.pipeline.parallel import POLL
from darkpy.pipeline.watch import Watch

MOST_BYTES = 32 << 20  # of packets that wait to be decoded
PACKET_COST = 1024  # bytes that a packet takes beside its data
FASTER = 1.5  # frames that arrive this many times faster than they play come from a recording
BURST, LISTENING = 0.1, 0.4  # seconds


def packets_of(container: av.container.InputContainer) -> Iterator[av.Packet[Any]]:
    while True:
        try:
            # PyAV raises IndexError after the last packet, if a new track began on the way.
            with suppress(IndexError):
                yield from container.demux()
            return
        except BlockingIOError:  # macOS's webcams say so between frames
            sleep(0.005)


class Arrival(NamedTuple):
    """How far the source had come with some packet."""

    frames: int = 0
    played: float = 0.0  # seconds of video
    waited: float = 0.0  # seconds spent waiting for the source
    at: float = 0.0  # Unix time


class Feed:
    """Reads a container's packets on a thread as they arrive, and closes the container when it is closed.

    Nothing in a stream says whether it is a camera or a recording, but a camera cannot run ahead of the
    clock. `pace` is the least time, in seconds, that a camera would take to send a second of this video.
    """

    def __init__(
        self,
        container: av.container.InputContainer,
        stream: av.VideoStream,
        rate: float,
        pace: float,
        patience: float,
        watch: Watch,
    ) -> None:
        self.container, self.stream, self.step = container, stream, 1 / rate
        self.pace, self.patience, self.start = pace, patience, monotonic()
        self.watch, self.silence = watch, math.inf  # the reader gives up after so many seconds of it
        self.opening: int | None = None  # a checksum of the first frame's packet
        self.waiting: deque[tuple[av.Packet[Any], Arrival]] = deque()
        self.size = 0  # bytes that are waiting
        self.taken = self.newest = Arrival()
        self.change = threading.Condition()
        self.ended = self.closed = False
        self.failure: Exception | None = None
        threading.Thread(target=self._follow, name="darkpy stream", daemon=True).start()

    def __iter__(self) -> Iterator[av.Packet[Any]]:
        while True:
            with self.change:
                self._wait_for(lambda: bool(self.waiting))
                if not self.waiting:
                    break
                packet, self.taken = self.waiting.popleft()
                self.size -= packet.size + PACKET_COST
                self.change.notify()
            yield packet
        # An HTTP answer with no length may end by hanging up, which FFmpeg calls an I/O error.
        if self.failure and (self.pace == math.inf or getattr(self.failure, "errno", 0) != errno.EIO):
            raise self.failure

    def keeps_time(self) -> bool:
        """Listen for a moment, and say whether frames come at a camera's pace. One may open with a burst."""

        def after(seconds: float) -> Arrival:
            self._wait_for(lambda: self.newest.waited >= seconds or self.size >= MOST_BYTES)
            return self.newest

        with self.change:
            settled = after(BURST)
            later = after(settled.waited + LISTENING)
            return not self.ended and self.size < MOST_BYTES and self.paced(settled, later)

    def paced(self, earlier: Arrival, later: Arrival) -> bool:
        """Whether the packets between two arrivals came no faster than a camera's."""
        return (later.waited - earlier.waited) * FASTER >= (later.played - earlier.played) * self.pace

    def behind(self, frames: int, seconds: float) -> bool:
        """Whether the packet last taken is overdue, and the source is so many frames and seconds further."""
        taken, newest = self.taken, self.newest
        return (
            not self.ended
            and newest.frames - taken.frames >= frames
            and newest.at - taken.at >= seconds
            and monotonic() - self.start >= taken.played * self.pace
            and self.paced(taken, newest)
        )

    def close(self) -> None:
        with self.change:
            self.closed = True
            self.change.notify()

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        """Under the lock: wait for a condition, or for the end of the source."""
        newest, since = self.newest, monotonic()
        while not self.change.wait_for(lambda: condition() or self.ended, POLL):
            self.watch.check()
            if self.newest is not newest:
                newest, since = self.newest, monotonic()
            elif monotonic() - since >= self.silence:
                raise TimeoutError

    def _follow(self) -> None:
        with self.container:
            try:
                for packet, arrival in self._arrivals():
                    with self.change:
                        self.change.wait_for(lambda: self.size < MOST_BYTES or self.closed)
                        if self.closed:
                            break
                        self.waiting.append((packet, arrival))
                        self.size, self.newest = self.size + packet.size + PACKET_COST, arrival
                        self.change.notify()
            except Exception as error:
                self.failure = error
            with self.change:
                self.ended = True
                self.change.notify()
                self.change.wait_for(lambda: self.closed)  # the decoder needs the container until then

    def _arrivals(self) -> Iterator[tuple[av.Packet[Any], Arrival]]:
        frames, played, waited, _ = Arrival()
        stamp, asked = None, monotonic()
        for packet in packets_of(self.container):
            if (wait := monotonic() - asked) >= self.patience:  # some formats take a timeout for the end
                raise TimeoutError
            waited += wait
            if packet.stream is self.stream and packet.size:
                before, stamp = stamp, packet.dts
                ticks = 0 if before is None or stamp is None else stamp - before
                played += float(ticks * (packet.time_base or 0)) if ticks > 0 else self.step
                frames += 1
                if frames == 1:
                    self.opening = crc32(packet)
            yield packet, Arrival(frames, played, waited, time())
            asked = monotonic()
