"""The frames of a video file or a stream, with their times."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from functools import partial
from itertools import chain
from time import monotonic
from typing import Any

import av

from darkpy import limits
from darkpy.errors import DarkpyError
from darkpy.pipeline.addresses import ALWAYS_LIVE, Address
from darkpy.pipeline.frame import Frame, Timing
from darkpy.pipeline.parallel import interruptibly
from darkpy.pipeline.video.damage import Damage
from darkpy.pipeline.video.feed import Arrival, Feed, packets_of
from darkpy.pipeline.video.link import Link
from darkpy.pipeline.video.opening import Container, open_video
from darkpy.pipeline.video.pixels import Orientation, ffmpeg_explained, shown
from darkpy.pipeline.video.planes import planes_of

USUAL_RATE = Fraction(25)  # frames a second, assumed for a video that states no rate
FASTEST_CAMERA = 120  # frames a second
WITHOUT_TIMES = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")  # bare frames, one after another
IN_SEGMENTS = ("hls", "dash")  # each of which arrives at once, seconds after its first frame was filmed
# These containers record when to decode a frame (dts) but not when to show it (pts).
# FFmpeg's guesses of the pts come out of order, so the dts is used.
WITHOUT_PTS = ("avi", "asf")
# Below this effort, one worker has decoded a frame before another has run even a small network on the last.
# The decoder's own threads would then only crowd the cores. A unit took about a nanosecond on Zen 4.
LIGHT = 3.5e6


def read_video(source: str, every: int, link: Link) -> Iterator[Frame]:
    """One in `every` frames, from one connection.

    Damage is raised at the end, after all the frames that could be decoded. So is the end of a camera.
    """
    name = source[:]  # slicing makes a plain string of an Address
    link.dialled = monotonic()
    with ffmpeg_explained(f"{name}: cannot be read as video"):
        container = interruptibly(partial(open_video, source, link.timeouts))
    with ExitStack() as cleanup, _explained(name, link):
        cleanup.enter_context(container)
        video = Video(name, container)
        if os.path.isfile(source):
            yield from video.frames(packets_of(container), every, link)
            return video.check()
        pace = _camera_pace(source, container, video.rate)
        patience = link.timeouts[1] if _is_remote(source) else math.inf
        feed = Feed(container, video.stream, float(video.rate), pace, patience, link.watch)
        cleanup.pop_all()  # the feed's thread may be inside the container, so it does the closing
        cleanup.callback(feed.close)
        surely = pace == 0 or video.kind in ("mpjpeg", *IN_SEGMENTS)
        if link.live or (pace < math.inf and (surely or feed.keeps_time())):
            yield from _watched(video, feed, every, link, surely)
        else:
            yield from video.frames(feed, every, link)
            video.check()


def _watched(video: Video, feed: Feed, every: int, link: Link, surely: bool) -> Iterator[Frame]:
    """A camera's frames, which end in an error.

    What seemed a camera was a recording after all if it came too fast, or if it starts over when it is tried
    again. Then the frames just end.
    """
    again, link.live, segmented = link.live, True, video.kind in IN_SEGMENTS
    feed.silence = link.silence * (2 if segmented else 1)
    for frame in video.frames(feed, every, link, camera=feed):
        if link.opening == feed.opening or (segmented and feed.pace == math.inf):
            return
        link.opening = None
        yield frame
    if again or feed.newest.frames < 2 or feed.paced(Arrival(waited=link.dialled - feed.start), feed.newest):
        link.opening = None if surely else feed.opening
        raise DarkpyError(f"{video.name}: the stream ended")


def length_of(file: str) -> int | None:
    """About how many frames a video file has, if it says."""
    with suppress(DarkpyError), ffmpeg_explained(file), open_video(file, (0, 0)) as container:
        video = Video(file, container)
        return video.stream.frames or round((container.duration or 0) / av.time_base * video.rate) or None
    return None


class Video:
    """The video track of a container that is open."""

    def __init__(self, name: str, container: Container) -> None:
        self.name, self.kind = name, container.format.name
        self.stream = stream = _video_track(container, name)
        self.rate = _fraction(stream.guessed_rate or USUAL_RATE)
        self.aspect = _fraction(stream.sample_aspect_ratio or 1)
        self.damage, self.decoded = Damage(container, stream, float(self.rate)), 0
        self.effort = _effort(stream, float((container.bit_rate or math.inf) / self.rate))

    def frames(
        self, packets: Iterable[av.Packet[Any]], every: int, link: Link, camera: Feed | None = None
    ) -> Iterator[Frame]:
        # AUTO decodes several frames at once. That is faster, but delays the output by one frame per core.
        self.stream.codec_context.thread_type = "SLICE" if camera else "AUTO"
        if not camera and 0 < self.effort * every * (link.watch.workers - 1) < LIGHT:
            self.stream.codec_context.thread_count = 1
        slack = 0 if self.kind in WITHOUT_TIMES else 30 if self.kind in IN_SEGMENTS else 0.25
        given, dropped, rate, turned = False, 0, self.rate / every, 1 / self.aspect
        for picture, time, step in self._timed(packets):
            number, link.frames, link.heard = link.frames, link.frames + 1, monotonic()
            if camera:
                time = link.unix_time(camera.taken.at, step, slack)
            if number % every:
                continue
            if camera and camera.behind(every, link.backlog):
                dropped += given  # what a camera had stored up before the first frame does not count
                continue
            orientation = Orientation.of(picture)
            timing = Timing(time, rate, turned if orientation.turns % 2 else self.aspect)
            read = partial(shown, picture, orientation, self.name)
            yuv = planes_of(picture, orientation, self.name)
            if not given and not yuv:
                read()  # colours that cannot be converted are then one error, and not one for each frame
            yield Frame(self.name, read, number, timing, bool(camera), dropped, yuv)
            given, dropped = True, 0

    def check(self) -> None:
        """At the end of a recording, raise what was wrong with it."""
        self.damage.check(self.name)
        if not self.decoded:
            raise DarkpyError(f"{self.name}: the video has no frames")

    def _timed(
        self, packets: Iterable[av.Packet[Any]]
    ) -> Iterator[tuple[av.VideoFrame, Fraction, float | None]]:
        """Each picture with its seconds from the first one, and from the one before it."""
        stream, clock = self.stream, Clock(1 / self.rate)
        tick = _fraction(stream.time_base or 1 / self.rate)
        for picture in _pictures(packets, stream, self.damage):
            if not self.decoded and self.damage.found and stream.start_time is not None:  # the first are lost
                clock.time_of(stream.start_time * tick)
            before, ticks = clock.time, picture.dts if self.kind in WITHOUT_PTS else picture.pts
            time = clock.time_of(None if ticks is None else ticks * tick)
            self.decoded += 1
            yield picture, time, float(time - before) if self.decoded > 1 else None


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


@contextmanager
def _explained(name: str, link: Link) -> Iterator[None]:
    with ffmpeg_explained(subject := f"{name}: the video breaks off"):
        try:
            yield
        except av.ExitError, TimeoutError:  # PyAV ends a wait by asking FFmpeg to "exit"
            seconds = link.silence if link.live else link.timeouts[1]
            raise DarkpyError(f"{subject}: it sent nothing for {seconds:g} s") from None


def _video_track(container: Container, name: str) -> av.VideoStream:
    if not isinstance(stream := container.streams.best("video"), av.VideoStream):
        raise DarkpyError(f"{name}: has no video track")
    if (decoder := stream.codec_context) is None:
        raise DarkpyError(f"{name}: FFmpeg has no decoder for this video's codec")
    limits.PIXELS.check(decoder.width * decoder.height, name)
    return stream


def _effort(stream: av.VideoStream, bits: float) -> float:
    """Roughly the work of decoding a frame of so many bits. Codecs after H.264 take twice as long."""
    decoder = stream.codec_context
    modern = not decoder.name.startswith(("h264", "mpeg"))
    return (decoder.width * decoder.height + 16 * bits) * (2 if modern else 1)


def _is_remote(source: str) -> bool:
    return isinstance(source, Address) and not source.pipe


def _camera_pace(source: str, container: Container, rate: Fraction) -> float:
    """The `pace` of a `Feed`. It is infinite for what has a known end, and so is no camera."""
    if not _is_remote(source) or container.duration or (container.size or 0) > 0:
        return math.inf
    if source.startswith(ALWAYS_LIVE):
        return 0
    return float(rate / FASTEST_CAMERA) if container.format.name in WITHOUT_TIMES else 1


def _pictures(
    packets: Iterable[av.Packet[Any]], stream: av.VideoStream, damage: Damage
) -> Iterator[av.VideoFrame]:
    for packet in chain(packets, [None]):  # None gives what the decoder still holds
        if packet is not None:
            damage.watch(packet)
        if packet is None or packet.stream is stream:
            try:
                for picture in stream.decode(packet):
                    damage.found |= picture.is_corrupt
                    yield picture
            except av.EOFError:
                pass  # it has been emptied already
            except av.FFmpegError:
                damage.found = True


def _fraction(ratio: Any) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)  # PyAV has a rational type of its own
