"""From what a user names or holds to frames: images, their pages, and the frames of videos and streams."""

import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from itertools import chain

import numpy as np
from PIL import Image

from darkpy.errors import DarkpyError, needs, prefixed
from darkpy.limits import count
from darkpy.pipeline.addresses import PIPE, Address, is_stream, webcam
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.listing import IMAGES, Listing, OnError, ending, is_media, is_video, reported
from darkpy.pipeline.watch import Watch
from darkpy.system import PathLike
from darkpy.vision.image import Picture, page_count, read_pixels
from darkpy.vision.resize import Pixels

__all__ = ["OnError", "files", "frame_count", "frames", "frames_of", "is_media", "is_video", "reported"]

Source = Picture | int  # a number is a webcam's
Sources = Source | Iterable[Source]


def frames(
    sources: Sources,
    every: int = 1,
    on_error: OnError = None,
    *,
    bgr: bool = False,
    duration: float | None = None,
    patience: float | None = None,
) -> Generator[Frame]:
    """Each image, and one in `every` frames of each video, lazily and in order. Cameras run side by side.

    A picture in memory is named for its place among the sources, as in "<image 0>". `bgr` describes arrays.
    The frames end after `duration` seconds, and a lost camera is given up after `patience` seconds.
    """
    watch = Watch(duration, patience, streams_among(each(sources)))
    source = watched(sources, count("every", every), on_error, bgr, watch)

    def running() -> Generator[Frame]:
        with watch.running(on_error):
            yield from source

    return running()


def watched(sources: Sources, every: int, on_error: OnError, bgr: bool, watch: Watch) -> Iterator[Frame]:
    """The frames of some sources, to be read while `watch` is running."""
    listing = Listing(on_error)

    def items() -> Iterator[str | tuple[str, Picture]]:
        for place, source in enumerate(each(sources)):
            if isinstance(source, str | os.PathLike | int):
                yield from listing.of(str(source) if isinstance(source, int) else os.fspath(source))
            else:
                yield f"<image {place}>", source

    def read(item: str | tuple[str, Picture]) -> Iterator[Frame]:
        if isinstance(item, str):
            return frames_of(item, every, on_error, watch)
        return _in_memory(*item, every, on_error, bgr)

    return in_turn(items(), read, watch)


def in_turn[Item](
    items: Iterable[Item], read: Callable[[Item], Iterator[Frame]], watch: Watch
) -> Iterator[Frame]:
    """Each item's frames in turn. From the first stream on, threads read them, since it may never end."""
    rest = iter(items)
    for item in rest:
        if isinstance(item, Address):
            from darkpy.pipeline.live.merging import Merger

            yield from Merger(read, watch).frames(chain([item], rest))
            return
        for frame in read(item):
            watch.check()
            yield frame


def streams_among(sources: Iterable[object]) -> int:
    """How many sources are addresses or webcams, as far as can be told without using any up."""
    if not isinstance(sources, Sequence):
        return 0
    names = {getattr(source, "secret", str(source)) for source in sources if isinstance(source, str | int)}
    return sum(name != PIPE and bool(is_stream(name) or webcam(name)) for name in names)


def each(sources: Sources) -> Iterable[Source]:
    """The sources, of which there may be just one. An array of four dimensions is a batch."""
    if isinstance(sources, np.ndarray):
        return sources if sources.ndim == 4 else [sources]
    alone = isinstance(sources, str | bytes | bytearray | memoryview) or hasattr(sources, "read")
    return [sources] if alone or not isinstance(sources, Iterable) else sources  # type: ignore[list-item]


def files(sources: PathLike | Iterable[PathLike], on_error: OnError = None) -> Iterator[str]:
    """The files and streams that `sources` stand for. "-" is a list of sources on stdin, one a line."""
    listing = Listing(on_error)
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        yield from listing.of(os.fspath(source))


def frames_of(name: str, every: int, on_error: OnError, watch: Watch) -> Iterator[Frame]:
    if is_video(name):
        with reported(on_error):
            with needs("video"):
                from darkpy.pipeline.live.outages import read_stream
                from darkpy.pipeline.video.link import Link
                from darkpy.pipeline.video.reading import read_video
            if isinstance(name, Address):
                yield from read_stream(name, every, watch)
            else:
                yield from read_video(name, every, Link(watch))
    elif (pages := _pages(name)) == 1:
        yield Frame(name, partial(read_pixels, name))
    else:
        for page in range(0, pages, every):
            yield Frame(name, partial(read_pixels, name, page=page), page)


def expected_frames(names: Sequence[str], every: int) -> int | None:
    """About how many frames will be taken from some sources. Each video is opened, to ask it."""
    total = 0
    for name in names:
        length: int | None = None
        if not is_video(name):
            length = _pages(name)
        elif os.path.isfile(name) and find_spec("av"):
            from darkpy.pipeline.video.reading import length_of

            length = length_of(name)
        if length is None:
            return None
        total += math.ceil(length / every)
    return total


def frame_count(names: Sequence[str]) -> int | None:
    """How many frames some files hold, or None if there is a video among them."""
    return None if any(map(is_video, names)) else sum(map(_pages, names))


def _pages(name: str) -> int:
    """Only a file that may be a TIFF is opened."""
    may_be_tiff = ending(name) in ("tif", "tiff") or ending(name) not in IMAGES
    return page_count(name) if may_be_tiff else 1


def _in_memory(name: str, picture: Picture, every: int, on_error: OnError, bgr: bool) -> Iterator[Frame]:
    with reported(on_error):
        with prefixed(name):
            held = _held(picture, bgr)
        pages = page_count(held) if isinstance(held, bytes) else 1
        for page in range(0, pages, every):
            yield Frame(name, partial(read_named, name, held, page=page), page if pages > 1 else None)


def read_named(name: str, picture: Picture, channels: int = 3, page: int = 0, view: bool = False) -> Pixels:
    """The pixels of a picture in memory, with errors that say which one it is."""
    try:
        return read_pixels(picture, channels, page=page, view=view)
    except DarkpyError as error:
        raise DarkpyError(f"{name}: {str(error).removeprefix('the image: ')}") from error


def _held(picture: Picture, bgr: bool) -> bytes | Image.Image | Pixels:
    """A picture as it is now. Its owner may reuse or close it as soon as the next one is asked for."""
    if isinstance(picture, np.ndarray):
        pixels = read_pixels(picture, 4 if picture.shape[2:] == (4,) else 3, bgr)
        return pixels.copy() if np.may_share_memory(pixels, picture) else pixels
    if isinstance(picture, Image.Image):
        clear = picture.has_transparency_data  # if so it stays an image: an array's alpha may be padding
        return Image.fromarray(read_pixels(picture, 4)) if clear else read_pixels(picture)
    if hasattr(picture, "read"):
        with suppress(AttributeError, OSError):  # a download or a pipe cannot go back
            picture.seek(0)  # type: ignore[union-attr]
        picture = picture.read()
    if isinstance(picture, bytes | bytearray | memoryview):
        return bytes(picture)
    kind = type(picture).__name__
    raise DarkpyError(
        f"must be a path, an address, bytes, a binary file, a Pillow image or an array, not {kind}"
    )
