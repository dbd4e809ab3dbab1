"""From what a user names or holds to frames: images, their pages, and the frames of videos and streams."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from PIL import Image

from darkpy.errors import DarkpyError, needs, prefixed
from darkpy.limits import count
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.listing import IMAGES, Listing, OnError, ending, is_media, is_video, reported
from darkpy.system import PathLike
from darkpy.vision.image import Picture, page_count, read_pixels
from darkpy.vision.resize import Pixels

__all__ = ["OnError", "files", "frame_count", "frames", "frames_of", "is_media", "is_video", "reported"]

Sources = Picture | Iterable[Picture]


def frames(
    sources: Sources, every: int = 1, on_error: OnError = None, *, bgr: bool = False
) -> Iterator[Frame]:
    """Each image, and one in `every` frames of each video, lazily and in a stable order.

    A picture in memory is named for its place among the sources, as in "<image 0>". `bgr` describes arrays.
    """
    return _frames(each(sources), count("every", every), on_error, bgr)


def each(sources: Sources) -> Iterable[Picture]:
    """The sources, of which there may be just one. An array of four dimensions is a batch."""
    if isinstance(sources, np.ndarray):
        return sources if sources.ndim == 4 else [sources]
    alone = isinstance(sources, str | bytes | bytearray | memoryview) or hasattr(sources, "read")
    return [sources] if alone or not isinstance(sources, Iterable) else sources  # type: ignore[list-item, return-value]


def files(sources: PathLike | Iterable[PathLike], on_error: OnError = None) -> Iterator[str]:
    """The files and streams that `sources` stand for. "-" is a list of sources on stdin, one a line."""
    listing = Listing(on_error)
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        yield from listing.of(os.fspath(source))


def frames_of(names: Iterable[str], every: int = 1, on_error: OnError = None) -> Iterator[Frame]:
    for name in names:
        if is_video(name):
            with reported(on_error):
                with needs("video"):
                    from darkpy.pipeline.video.reading import read_video
                yield from read_video(name, every)
        elif (pages := _pages(name)) == 1:
            yield Frame(name, partial(read_pixels, name))
        else:
            for page in range(0, pages, every):
                yield Frame(name, partial(read_pixels, name, page=page), page)


def frame_count(names: Sequence[str]) -> int | None:
    """How many frames some files hold, or None if there is a video among them."""
    return None if any(map(is_video, names)) else sum(map(_pages, names))


def _pages(name: str) -> int:
    """Only a file that may be a TIFF is opened."""
    may_be_tiff = ending(name) in ("tif", "tiff") or ending(name) not in IMAGES
    return page_count(name) if may_be_tiff else 1


def _frames(sources: Iterable[Picture], every: int, on_error: OnError, bgr: bool) -> Iterator[Frame]:
    listing = Listing(on_error)
    for place, source in enumerate(sources):
        if isinstance(source, str | os.PathLike):
            yield from frames_of(listing.of(os.fspath(source)), every, on_error)
            continue
        with reported(on_error):
            with prefixed(name := f"<image {place}>"):
                held = _held(source, bgr)
            pages = page_count(held) if isinstance(held, bytes) else 1
            for page in range(0, pages, every):
                read = partial(read_named, name, held, page=page)
                yield Frame(name, read, page if pages > 1 else None)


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
