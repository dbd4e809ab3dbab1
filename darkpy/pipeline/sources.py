"""From what a user names to frames: files, folders, patterns, a list on stdin, videos and streams."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from darkpy.errors import DarkpyError, explained, needs
from darkpy.limits import count
from darkpy.pipeline.addresses import Address, AddressBook, is_stream
from darkpy.pipeline.frame import Frame
from darkpy.redaction import looks_like_address
from darkpy.system import PathLike
from darkpy.vision.image import read_pixels

IMAGES = "jpg jpeg jfif png webp avif heic bmp tif tiff gif pbm pgm ppm pnm".split()  # noqa: SIM905
VIDEOS = "mp4 m4v mov mkv webm avi wmv flv mpg mpeg ts mts m2ts 3gp ogv mjpeg h264 h265 y4m".split()  # noqa: SIM905

Sources = PathLike | Iterable[PathLike]
# Called with the error of a bad source, which is then skipped. With None, the error is raised.
OnError = Callable[[DarkpyError], object] | None


def frames(sources: Sources, every: int = 1, on_error: OnError = None) -> Iterator[Frame]:
    """Each image, and one in `every` frames of each video, lazily and in a stable order."""
    return frames_of(files(sources, on_error), count("every", every), on_error)


def frames_of(names: Iterable[str], every: int = 1, on_error: OnError = None) -> Iterator[Frame]:
    for name in names:
        if not is_video(name):
            yield Frame(name, partial(read_pixels, name))
            continue
        with reported(on_error):
            with needs("video"):
                from darkpy.pipeline.video import read_video
            yield from read_video(name, every)


def files(sources: Sources, on_error: OnError = None) -> Iterator[str]:
    """The files and streams that `sources` stand for. "-" is a list of sources on stdin, one a line."""
    addresses = AddressBook()
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        if not isinstance(source, str | os.PathLike):
            raise DarkpyError(f"a source must be a path or an address, not {type(source).__name__}")
        for name in _some(_lines(), "stdin", on_error) if source == "-" else [os.fspath(source)]:
            if isinstance(name, Address) or looks_like_address(name):
                name = addresses.add(getattr(name, "secret", name).strip().strip("\"'"))
            yield from _some(_expand(name, on_error), name, on_error)


def frame_count(names: Sequence[str]) -> int | None:
    """How many frames some files hold, or None if there is a video among them."""
    return None if any(map(is_video, names)) else len(names)


def is_video(source: str) -> bool:
    return _ending(source) in VIDEOS or is_stream(source)


@contextmanager
def reported(on_error: OnError) -> Iterator[None]:
    """Pass a DarkpyError to `on_error` instead of raising it, if there is an `on_error`."""
    try:
        yield
    except DarkpyError as error:
        if on_error is None:
            raise
        on_error(error)


def _some(names: Iterable[str], source: str, on_error: OnError) -> Iterator[str]:
    """The names that a source stands for, of which there must be at least one."""
    with reported(on_error):
        name = None
        for name in names:
            yield name
        if name is None:
            raise DarkpyError(f"{source}: no images or videos found")


def _lines() -> Iterator[str]:
    listing: BinaryIO = sys.stdin.buffer
    with suppress(OSError):  # Python aborts at exit if a thread is still waiting in its own reader of stdin
        listing = io.BufferedReader(io.FileIO(listing.fileno(), closefd=False))
    for line in listing:
        if b"\0" in line:
            raise DarkpyError("stdin must be a list of files in UTF-8, one a line")
        if name := os.fsdecode(line.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")):
            yield name if os.path.lexists(name) else name.strip()


def _expand(source: str, on_error: OnError) -> Iterator[str]:
    if isinstance(source, Address):
        if not is_stream(source.secret):
            raise DarkpyError(f"{source}: neither a file nor an address, which starts as in rtsp://HOST")
        yield source
    elif not os.path.lexists(source) and re.search(r"[*?[]", source):
        from glob import glob

        for match in sorted(glob(os.path.expanduser(source), recursive=True)):
            if not Path(match).is_dir():
                yield from filter(is_media, [match])
            elif "**" not in source:  # with **, glob has already listed the folder's files
                yield from _walk(match, on_error)
    else:
        with explained(source):
            os.stat(source)
        yield from _walk(source, on_error) if Path(source).is_dir() else [source]


def _walk(folder: str, on_error: OnError, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Images and videos by name, then each subfolder. Hidden ones are left out, and links are followed."""
    if (real := os.path.realpath(folder)) in above:
        return
    media: list[str] = []
    folders: list[str] = []
    with reported(on_error), explained(folder), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith("."):
                (folders if entry.is_dir() else media).append(entry.path)
    yield from sorted(filter(is_media, media))
    for inner in sorted(folders):
        yield from _walk(inner, on_error, (*above, real))


def is_media(name: str) -> bool:
    return _ending(name) in IMAGES + VIDEOS


def _ending(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""
