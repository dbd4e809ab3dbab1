"""Noticing that a recording has lost frames. FFmpeg skips a damaged stretch, and mostly says nothing."""

import math
from collections import deque

import av

from darkpy.errors import DarkpyError

# These containers record their duration, so a file that ends early is known to be cut short.
# For the others, FFmpeg may only be estimating it.
STATING_LENGTH = ("mov", "matroska", "flv", "mxf")
UNKNOWN_COUNT = 1 << 30  # an AVI file that was written to a pipe states this many frames
# How many bytes an undamaged file may have between two packets. Most containers pad to blocks, and MPEG-TS
# also hands over its sound late. MP4 and AVI are read by their index, so that nothing is skipped.
PADDING = 4096
LEEWAY = {
    "matroska": 256,
    "flv": 256,
    "nut": 256,
    "ogg": 256,
    "mpegts": 8192,
    "mov": math.inf,
    "avi": math.inf,
}
INDEX_ENTRY = 64  # bytes, at most, for each key frame in the index that ends a file
REORDERED = 4  # a jump in time may show this many packets after the bytes that were skipped


class Damage:
    """Watches a recording's packets go by.

    A jump in time alone is no damage, since frame rates vary. Nor are bytes outside any packet, since
    containers have tables and padding. Damage is both at once, with more such bytes than anywhere else.
    """

    def __init__(self, container: av.container.InputContainer, stream: av.VideoStream, rate: float) -> None:
        self.stream, self.kind, self.step = stream, container.format.name.partition(",")[0], 1 / rate
        self.length = (container.duration or 0) / av.time_base if self.kind in STATING_LENGTH else 0
        self.last = -math.inf  # the time of the last video packet, if the file promises one
        if self.kind == "avi" and stream.frames < UNKNOWN_COUNT:
            self.length = float(stream.frames * (stream.time_base or 0))
            # The header also counts empty frames, which stand for pauses. An index, if it is whole, does not.
            index = stream.index_entries
            whole = len(index) and (stream.frames - index[-1].timestamp) * (stream.time_base or 0) < 1
            self.last = (index[-1].timestamp if whole else stream.frames - 1) * float(stream.time_base or 0)
        self.found = False  # also set by whoever decodes the packets
        self.reached = 0.0  # seconds
        self.time: float | None = None  # of the latest video packet
        self.end: int | None = None  # the position in the file up to which packets account for the bytes
        self.skipped = deque([0], REORDERED)  # bytes outside any packet, before each of the latest frames
        self.jumped = False  # whether time has jumped since packets last came from a new position
        self.index_start = container.size or 0  # roughly; it moves down with each key frame
        self.usual = self.at_jump = 0  # the most bytes skipped where time ran evenly, and where it jumped

    def watch(self, packet: av.Packet[av.stream.Stream]) -> None:
        tick = float(packet.time_base or 0)
        if packet.pts is not None:  # every track counts, since the sound may outlast the picture
            self.reached = max(self.reached, (packet.pts + (packet.duration or 0)) * tick)
        if packet.pos is not None and packet.pos > (self.end or 0):
            self._skip_to(packet.pos)
        if self.end:
            self.end += packet.size
        if packet.stream is self.stream:
            self.found |= packet.is_corrupt
            self.index_start -= INDEX_ENTRY * packet.is_keyframe
            if packet.dts is not None:
                self._advance(packet.dts * tick)

    def check(self, name: str) -> None:
        """Raise if the recording, which has been read to its end, was damaged or cut short."""
        if self.reached < self.length - 1:
            raise DarkpyError(
                f"{name}: the video breaks off after {self.reached:.1f} of {self.length:.1f} seconds"
            )
        self.found |= (self.time or 0) < self.last
        # Unread bytes at the end count if the video stops early, or if nothing else belongs there.
        if self.end and (self.kind in ("asf", "ogg") or self.reached < self.length - 1.5 * self.step):
            self.at_jump = max(self.at_jump, self.index_start - self.end)
        if self.found or self.at_jump > max(2 * self.usual, LEEWAY.get(self.kind, PADDING)):
            raise DarkpyError(f"{name}: the video is damaged, and some frames may be missing")

    def _skip_to(self, position: int) -> None:
        skipped = position - (self.end or position)
        if self.jumped and self.kind == "asf":  # FFmpeg gives the position from before the damage for a while
            self.at_jump = max(self.at_jump, skipped)
        else:
            self.skipped[-1] = max(self.skipped[-1], skipped)
        self.end, self.jumped = position, False

    def _advance(self, time: float) -> None:
        if self.time is not None and time - self.time > 1.5 * self.step:
            self.at_jump, self.jumped = max(self.at_jump, *self.skipped), True
            self.skipped.clear()
        elif len(self.skipped) == REORDERED:
            self.usual = max(self.usual, self.skipped[0])
        self.skipped.append(0)
        self.time = time
