"""The frames of a video file or a stream, with their times."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from functools import partial
from typing import Any

import av

from darkpy import limits
from darkpy.errors import DarkpyError
from darkpy.pipeline.addresses import Address
from darkpy.pipeline.frame import Frame, Timing
from darkpy.pipeline.parallel import interruptibly
from darkpy.pipeline.video.damage import Damage
from darkpy.pipeline.video.feed import Feed, packets_of
from darkpy.pipeline.video.pixels import Orientation, ffmpeg_explained, shown

PATIENCE = 20  # seconds of silence after which a stream counts as lost
USUAL_RATE = Fraction(25)  # frames a second, assumed for a video that states no rate
FASTEST_CAMERA = 120  # frames a second
ALWAYS_LIVE = ("rtsp", "rtp", "udp", "srt")  # their senders keep to the clock, even with a recording
WITHOUT_TIMES = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")  # bare frames, one after another
# These containers record when to decode a frame (dts) but not when to show it (pts).
# FFmpeg's guesses of the pts come out of order, so the dts is used.
WITHOUT_PTS = ("avi", "asf")
# Titles and other tags are often not UTF-8. PyAV 18 refuses such a file unless it is given this
# option. PyAV 19 reads it by default, and no longer has the option.
ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
# Makes FFmpeg follow an AVI file's index. Otherwise it counts frames, and is early after a damaged stretch.
BY_INDEX = {"fflags": "+sortdts"}


def read_video(source: str, every: int) -> Iterator[Frame]:
    """One in `every` frames. Damage is raised at the end, after all the frames that could be decoded."""
    name, on_disk = source[:], os.path.isfile(source)  # slicing makes a plain string of an Address
    with _explained(f"{name}: cannot be read as video"):
        container = interruptibly(partial(_open, source, on_disk))
    with ExitStack() as cleanup, _explained(f"{name}: the video breaks off"):
        cleanup.enter_context(container)
        stream = _video_track(container, name)
        rate, aspect = (
            _fraction(stream.guessed_rate or USUAL_RATE),
            _fraction(stream.sample_aspect_ratio or 1),
        )
        pace = _camera_pace(source, container, rate)
        # AUTO decodes several frames at once. That is faster, but delays the output by one frame per core.
        stream.codec_context.thread_type = "AUTO" if pace == math.inf else "SLICE"
        damage, clock = Damage(container, stream, float(rate)), Clock(1 / rate)
        by_dts, feed = container.format.name in WITHOUT_PTS, None
        if not on_disk:
            patience = PATIENCE if isinstance(source, Address) else math.inf
            feed = Feed(container, stream, float(rate), pace, patience)
            cleanup.pop_all()  # the feed's thread may be inside the container, so it does the closing
            cleanup.callback(feed.close)
        number, live = -1, pace == 0
        for number, picture in enumerate(_pictures(feed or packets_of(container), stream, damage)):
            ticks, tick = picture.dts if by_dts else picture.pts, _fraction(stream.time_base or 1 / rate)
            if number == 0 and damage.found and stream.start_time is not None:  # the first frames are lost
                clock.time_of(stream.start_time * tick)
            time = clock.time_of(None if ticks is None else ticks * tick)
            if number % every:
                continue
            if feed and feed.behind(every):
                live = True
                continue
            orientation = Orientation.of(picture)
            timing = Timing(time, rate / every, 1 / aspect if orientation.turns % 2 else aspect)
            read = partial(shown, picture, orientation, name)
            if number == 0:
                read()  # colours that cannot be converted are then one error, and not one for each frame
            yield Frame(name, read, number, timing)
        if not live:  # a camera may lose a packet now and then
            damage.check(name)
        if number < 0:
            raise DarkpyError(f"{name}: the video has no frames")


class Clock:
    """Turns timestamps into seconds from the first frame, which always rise."""

    def __init__(self, step: Fraction) -> None:
        self.step, self.time = step, -step
        self.origin: Fraction | None = None

    def time_of(self, stamp: Fraction | None) -> Fraction:
        # Where the timestamps start, or jump backwards as in joined recordings, time goes on one step later.
        if stamp is not None and (self.origin is None or stamp - self.origin <= self.time):
            self.origin = stamp - (self.time + self.step)
        self.time = self.time + self.step if stamp is None or self.origin is None else stamp - self.origin
        return self.time


def _open(source: str, on_disk: bool) -> av.container.InputContainer:
    if isinstance(source, Address):
        scheme, colon, rest = source.secret.partition(":")
        address, timeout = scheme.lower() + colon + rest, PATIENCE
    else:  # without "file:", FFmpeg would take the start of a name such as "a:b.mp4" for a protocol
        address, timeout = f"file:{source}", None
    container: av.container.InputContainer = av.open(
        address, container_options=BY_INDEX if on_disk else {}, timeout=timeout, **ANY_METADATA
    )
    return container


@contextmanager
def _explained(subject: str) -> Iterator[None]:
    with ffmpeg_explained(subject):
        try:
            yield
        except (av.ExitError, TimeoutError):  # PyAV ends a wait by asking FFmpeg to "exit"
            raise DarkpyError(f"{subject}: the source sent nothing for {PATIENCE} seconds") from None


def _video_track(container: av.container.InputContainer, name: str) -> av.VideoStream:
    if not isinstance(stream := container.streams.best("video"), av.VideoStream):
        raise DarkpyError(f"{name}: has no video track")
    if (decoder := stream.codec_context) is None:
        raise DarkpyError(f"{name}: FFmpeg has no decoder for this video's codec")
    limits.PIXELS.check(decoder.width * decoder.height, name)
    return stream


def _camera_pace(source: str, container: av.container.InputContainer, rate: Fraction) -> float:
    """The `pace` of a `Feed`. It is infinite for what has a known end, and so is no camera."""
    if not isinstance(source, Address) or container.duration or (container.size or 0) > 0:
        return math.inf
    if source.startswith(ALWAYS_LIVE):
        return 0
    return float(rate / FASTEST_CAMERA) if container.format.name in WITHOUT_TIMES else 1


def _pictures(
    packets: Iterable["av.Packet[Any]"], stream: av.VideoStream, damage: Damage
) -> Iterator[av.VideoFrame]:
    for packet in packets:
        damage.watch(packet)
        if packet.stream is stream:
            try:
                for picture in stream.decode(packet):
                    damage.found |= picture.is_corrupt
                    yield picture
            except av.FFmpegError:
                damage.found = True


def _fraction(ratio: Any) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)  # PyAV 19 has a rational type of its own
