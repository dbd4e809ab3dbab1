"""Frames of video files and streams, through PyAV."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from darkpy import limits
from darkpy.errors import DarkpyError
from darkpy.pipeline.addresses import Address
from darkpy.pipeline.frame import Frame, Timing
from darkpy.vision.resize import Pixels

PATIENCE = 20  # seconds of silence after which a stream counts as lost
USUAL_RATE = Fraction(25)  # frames a second, assumed for a video that states no rate
# These containers record their duration, so a file that ends early is known to be cut short.
# For the others, FFmpeg may only be estimating it.
STATING_LENGTH = ("mov", "matroska")
# These containers record when to decode a frame (dts) but not when to show it (pts).
# FFmpeg's guesses of the pts come out of order, so the dts is used.
WITHOUT_PTS = ("avi", "asf")
# Titles and other tags are often not UTF-8. PyAV 18 refuses such a file unless it is given this
# option. PyAV 19 reads it by default, and no longer has the option.
ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


class _Converter(threading.local):
    """A pixel format converter for each thread: one is slow to set up, and cannot be shared."""

    def __init__(self) -> None:
        self.reformat = VideoReformatter().reformat


converter = _Converter()


@contextmanager
def ffmpeg_explained(subject: object) -> Iterator[None]:
    """Turn FFmpeg's errors into a DarkpyError about `subject`."""
    try:
        yield
    except av.FFmpegError as error:
        # The original error is dropped, because it quotes the address with any password in it.
        raise DarkpyError(f"{subject}: {error.strerror}") from None


def read_video(source: str, every: int) -> Iterator[Frame]:
    name, remote = source[:], isinstance(source, Address)
    # Without "file:", FFmpeg would take the start of a name such as "a:b.mp4" for a protocol.
    address, timeout = (source.secret, PATIENCE) if isinstance(source, Address) else (f"file:{source}", None)
    with ffmpeg_explained(f"{name}: cannot be read as video"):
        container = av.open(address, timeout=timeout, **ANY_METADATA)
    live = remote and not container.duration and (container.size or 0) <= 0  # it has no known end
    decoded = _decode(container, name, every, live)
    yield from _newest(decoded) if live else decoded


def _decode(container: av.container.InputContainer, name: str, every: int, live: bool) -> Iterator[Frame]:
    with container, ffmpeg_explained(f"{name}: the video breaks off"):
        if not isinstance(stream := container.streams.best("video"), av.VideoStream):
            raise DarkpyError(f"{name}: has no video track")
        if (decoder := stream.codec_context) is None:
            raise DarkpyError(f"{name}: FFmpeg has no decoder for this video's codec")
        limits.PIXELS.check(decoder.width * decoder.height, name)
        # AUTO decodes several frames at once. That is faster, but delays the output by one frame per core.
        decoder.thread_type = "SLICE" if live else "AUTO"
        rate = stream.guessed_rate or USUAL_RATE
        aspect = stream.sample_aspect_ratio or Fraction(1)
        # PyAV 19 gives a rational type of its own.
        rate, aspect = (Fraction(ratio.numerator, ratio.denominator) for ratio in (rate, aspect))
        number, origin, time = -1, None, -1 / rate
        for number, picture in enumerate(_pictures(container, stream, name)):
            ticks = picture.dts if container.format.name in WITHOUT_PTS else picture.pts
            stamp = None if ticks is None else ticks * (picture.time_base or 1 / rate)
            # `time` counts seconds from the first frame and always rises. Where the timestamps start, or
            # jump backwards as in joined recordings, `origin` is set so that it goes on one frame later.
            if stamp is not None and (origin is None or stamp - origin <= time):
                origin = stamp - (time + 1 / rate)
            time = time + 1 / rate if stamp is None or origin is None else stamp - origin
            if number % every == 0:
                turns = round(picture.rotation / 90) % 4
                timing = Timing(time, rate / every, 1 / aspect if turns % 2 else aspect)
                yield Frame(name, partial(_upright, picture, turns), number, timing)
        if number < 0:
            raise DarkpyError(f"{name}: the video has no frames")


def _pictures(
    container: av.container.InputContainer, stream: av.VideoStream, name: str
) -> Iterator[av.VideoFrame]:
    """Yield every frame that can be decoded, then raise if the recording was damaged or cut short."""
    damaged, reached = False, 0.0
    for packet in container.demux():
        if packet.pts is not None:  # every track counts, since the sound may outlast the picture
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * (packet.time_base or 0)))
        if packet.stream is stream:
            damaged |= packet.is_corrupt
            try:
                yield from stream.decode(packet)
            except av.InvalidDataError:
                damaged = True
    length = (container.duration or 0) / av.time_base
    if container.format.name.startswith(STATING_LENGTH) and reached < length - 1:
        raise DarkpyError(f"{name}: the video breaks off after {reached:.1f} of {length:.1f} seconds")
    if damaged and length:  # a live stream has no length, and may lose a packet now and then
        raise DarkpyError(f"{name}: the video is damaged, and some frames may be missing")


def _upright(picture: av.VideoFrame, turns: int) -> Pixels:
    pixels = converter.reformat(picture, format="rgb24", threads=1).to_ndarray()
    if turns:  # as 3-byte items, NumPy copies whole pixels, which is much faster than byte by byte
        pixels = np.rot90(pixels.view("V3"), turns).copy().view(np.uint8)
    return np.ascontiguousarray(pixels, np.uint8)


def _newest(frames: Iterator[Frame]) -> Iterator[Frame]:
    """Read a live source on a thread and yield only its newest frame, so a slow caller never lags."""
    waiting: deque[Frame] = deque(maxlen=1)
    change = threading.Condition()
    ended: list[Exception | None] = []  # either side appends when it stops: the reader's error, or None

    def follow() -> None:
        failure = None
        try:
            for frame in frames:
                with change:
                    if ended:
                        break
                    waiting.append(frame)
                    change.notify()
        except Exception as error:
            failure = error
        with change:
            ended.append(failure)
            change.notify()

    threading.Thread(target=follow, name="darkpy stream", daemon=True).start()
    try:
        while True:
            with change:
                change.wait_for(lambda: waiting or ended)
                if not waiting:
                    break
                frame = waiting.pop()
            yield frame
        if ended[0]:
            raise ended[0]
    finally:
        ended.append(None)
