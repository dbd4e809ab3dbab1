"""Packets from the network or a pipe, and whether their reader has fallen behind a live source."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple

import av

from darkpy.pipeline.parallel import POLL

MOST_BYTES = 32 << 20  # of packets that wait to be decoded
PACKET_COST = 1024  # bytes that a packet takes beside its data
FASTER = 1.5  # frames that arrive this many times faster than they play come from a recording


def packets_of(container: av.container.InputContainer) -> Iterator["av.Packet[Any]"]:
    with suppress(IndexError):  # PyAV raises this after the last packet, if a new track began on the way
        yield from container.demux()


class Arrival(NamedTuple):
    """How far the source had come with some packet."""

    frames: int = 0
    played: float = 0.0  # seconds of video
    waited: float = 0.0  # seconds spent waiting for the source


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
    ) -> None:
        self.container, self.stream, self.step = container, stream, 1 / rate
        self.pace, self.patience, self.start = pace, patience, monotonic()
        self.waiting: deque[tuple[av.Packet[Any], Arrival]] = deque()
        self.size = 0  # bytes that are waiting
        self.taken = self.newest = Arrival()
        self.change = threading.Condition()
        self.ended = self.closed = False
        self.failure: Exception | None = None
        threading.Thread(target=self._follow, name="darkpy stream", daemon=True).start()

    def __iter__(self) -> Iterator["av.Packet[Any]"]:
        while True:
            with self.change:
                while not (self.waiting or self.ended):
                    self.change.wait(POLL)
                if not self.waiting:
                    break
                packet, self.taken = self.waiting.popleft()
                self.size -= packet.size + PACKET_COST
                self.change.notify()
            yield packet
        if self.failure:
            raise self.failure

    def behind(self, frames: int) -> bool:
        """Whether the packet last taken is overdue, and a live source has sent `frames` newer frames."""
        taken, newest = self.taken, self.newest
        return (
            not self.ended
            and newest.frames - taken.frames >= frames
            and monotonic() - self.start >= taken.played * self.pace
            and (newest.waited - taken.waited) * FASTER >= (newest.played - taken.played) * self.pace
        )

    def close(self) -> None:
        with self.change:
            self.closed = True
            self.change.notify()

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

    def _arrivals(self) -> Iterator[tuple["av.Packet[Any]", Arrival]]:
        frames, played, waited = Arrival()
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
            yield packet, Arrival(frames, played, waited)
            asked = monotonic()
