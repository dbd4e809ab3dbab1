"""Frames of video files and streams, through PyAV."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from darkpy import limits
from darkpy.errors import DarkpyError
from darkpy.pipeline.addresses import is_stream, public_name
from darkpy.pipeline.frame import Frame, Timing
from darkpy.vision.resize import Pixels

PATIENCE = 20  # seconds of silence after which a stream counts as lost
USUAL_RATE = Fraction(25)
STATING_LENGTH = ("mov", "matroska")  # for other containers FFmpeg may be guessing
WITHOUT_PTS = ("avi", "asf")  # these store only when to decode, and FFmpeg's guess of when to show is jumbled


class _Converter(threading.local):
    """Setting one up costs more than using it, and it serves one thread at a time."""

    def __init__(self) -> None:
        self.reformat = VideoReformatter().reformat


converter = _Converter()


@contextmanager
def ffmpeg_explained(subject: object) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise DarkpyError(f"{subject}: {error.strerror}") from None  # its own text repeats any password


def read_video(source: str, every: int) -> Iterator[Frame]:
    name, remote = public_name(source), is_stream(source)
    address, timeout = (source, PATIENCE) if remote else (f"file:{source}", None)  # a name may have a colon
    with ffmpeg_explained(f"{name}: cannot be read as video"):
        container = av.open(address, timeout=timeout, metadata_errors="replace")
    live = remote and not container.duration and (container.size or 0) <= 0
    decoded = _decode(container, name, every, live)
    yield from _newest(decoded) if live else decoded


def _decode(container: av.container.InputContainer, name: str, every: int, live: bool) -> Iterator[Frame]:
    with container, ffmpeg_explained(f"{name}: the video breaks off"):
        if not isinstance(stream := container.streams.best("video"), av.VideoStream):
            raise DarkpyError(f"{name}: has no video track")
        limits.PIXELS.check(stream.width * stream.height, name)
        stream.thread_type = "SLICE" if live else "AUTO"  # AUTO holds back a frame a core
        rate, aspect = stream.guessed_rate or USUAL_RATE, stream.sample_aspect_ratio or Fraction(1)
        number, origin, time = -1, None, -1 / rate
        for number, picture in enumerate(_pictures(container, stream, name)):
            ticks = picture.dts if container.format.name in WITHOUT_PTS else picture.pts
            stamp = None if ticks is None else ticks * (picture.time_base or 1 / rate)
            if stamp is not None and (origin is None or stamp - origin <= time):  # the clock starts, or anew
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
    """All that can be decoded, and then an error if a recording had more."""
    damaged, reached = False, 0.0
    for packet in container.demux():
        if packet.pts is not None:  # of any track, since the sound may outlast the picture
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
    if damaged and length:  # a live stream loses a packet now and then
        raise DarkpyError(f"{name}: the video is damaged, and some frames may be missing")


def _upright(picture: av.VideoFrame, turns: int) -> Pixels:
    pixels = converter.reformat(picture, format="rgb24", threads=1).to_ndarray()
    if turns:  # NumPy moves whole pixels much faster than their bytes one by one
        pixels = np.rot90(pixels.view("V3"), turns).copy().view(np.uint8)
    return np.ascontiguousarray(pixels, np.uint8)


def _newest(frames: Iterator[Frame]) -> Iterator[Frame]:
    """Keep up with a live source on a thread, and drop the frames that nobody was ready for."""
    waiting: deque[Frame] = deque(maxlen=1)
    change, ended = threading.Condition(), list[Exception | None]()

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
