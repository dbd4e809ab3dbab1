"""From what a user names to files and streams: folders, patterns, and a list on stdin."""

import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from PIL import Image

from darkpy.errors import DarkpyError, explained
from darkpy.pipeline.addresses import Address, AddressBook, is_stream, piped, webcam
from darkpy.redaction import looks_like_address

IMAGES = "jpg jpeg jpe jfif png webp avif heic heif hif bmp tif tiff gif jp2 tga pbm pgm ppm pnm".split()  # noqa: SIM905
VIDEOS = (  # noqa: SIM905
    "mp4 m4v mov mkv webm avi wmv asf flv mpg mpeg m2v vob ts mts m2ts mxf nut dav dv 3gp 3g2 ogv"
    " mjpeg mjpg h264 264 h265 265 hevc y4m"
).split()
LISTS = ("txt", "lst", "list")
# Data sets hold these by the thousand, so in a folder they are passed over without being opened.
TEXTS = (*LISTS, "json", "jsonl", "xml", "csv", "yaml", "yml", "names", "data", "cfg", "md")
NOT_DECODED = ("EPS", "HDF5", "BUFR", "GRIB", "MPEG", "WMF")  # formats that Pillow only recognises
# Every container has a control character near its start, except one. So has UTF-16, which is left out.
VIDEO_START = rb"(?s)YUV4MPEG2 |(?!\xff\xfe|\xfe\xff).{0,256}?[\x01-\x08\x0e-\x1a]"

# Called with the error of a bad source, which is then skipped. With None, the error is raised.
OnError = Callable[[DarkpyError], object] | None


class Listing:
    """Finds the files and streams of one run's sources."""

    def __init__(self, on_error: OnError) -> None:
        self.on_error, self.addresses = on_error, AddressBook()

    def of(self, source: str) -> Iterator[str]:
        """What one source stands for. "-" is stdin: a video, or a list of sources, one a line."""
        stdin = _stdin() if source == "-" else None
        if stdin and re.match(VIDEO_START, stdin.peek()):
            yield piped(stdin)
            return
        for typed in self._some(_lines(stdin), "stdin") if stdin else [source]:
            name = _meant(typed.secret if isinstance(typed, Address) else typed)
            if camera := webcam(name):
                yield camera
                continue
            if looks_like_address(name):
                name = self.addresses.add(name)
            yield from self._some(self._expand(name), name)

    def _some(self, names: Iterable[str], source: str) -> Iterator[str]:
        """The names that a source stands for, of which there must be at least one."""
        with reported(self.on_error):
            name = None
            for name in names:
                yield name
            if name is None:
                raise DarkpyError(f"{source}: no images or videos found")

    def _expand(self, source: str) -> Iterator[str]:
        path = source.secret if isinstance(source, Address) else source
        if isinstance(source, Address) and is_stream(path):
            yield source
        elif os.path.isdir(source):
            yield from self._files_in(source, set())
        elif not os.path.lexists(path) and re.search(r"[*?[]", path):
            seen: set[str] = set()
            for match in sorted(set(self._matches(path)), key=lambda name: name.replace(os.sep, "/")):
                if not os.path.isdir(match):
                    yield from filter(self._wanted, [match])
                elif "**" not in path:  # with **, the folder's files are among the matches
                    yield from self._files_in(match, seen)
        elif isinstance(source, Address):
            raise DarkpyError(f"{source}: neither a file nor an address, which starts as in rtsp://HOST")
        else:
            with explained(source):
                os.stat(source)
            if ending(source) in LISTS and os.path.isfile(source) and not _is_picture(source):
                raise DarkpyError(f"{source} is not an image; give a list of sources on stdin: - < {source}")
            yield source

    def _matches(self, pattern: str) -> Iterator[str]:
        """Like `glob`, whose own ** would follow links round and round."""
        from glob import escape, glob

        if not (parts := re.fullmatch(r"(|.*?[/\\])\*\*(?:[/\\](.*))?", pattern)):
            yield from glob(pattern)
            return
        seen: set[str] = set()
        for top in sorted(glob(parts[1])) if parts[1] else [""]:
            for folder, _ in self._walk(top, seen):
                yield from self._matches(os.path.join(escape(folder), parts[2] or "*"))

    def _files_in(self, top: str, seen: set[str]) -> Iterator[str]:
        for _, entries in self._walk(top, seen):
            for entry in entries:
                if (is_media(entry.name) and _is_plain(entry)) or self._wanted(entry.path):
                    yield entry.path

    def _walk(self, top: str, seen: set[str]) -> Iterator[tuple[str, list[os.DirEntry[str]]]]:
        """Each real folder once, with its files by name. Hidden entries are left out."""
        inside, pending = os.path.join(os.path.realpath(top), ""), [top]
        while pending:
            if (real := os.path.realpath(folder := pending.pop())) in seen:
                continue
            seen.add(real)
            entries: list[os.DirEntry[str]] = []
            with reported(self.on_error), explained(folder), os.scandir(folder or ".") as found:
                entries = sorted((e for e in found if e.name[0] != "."), key=lambda entry: entry.name)
            inner = [e for e in entries if not _is_plain(e) and os.path.isdir(e)]
            folders = set(inner)
            yield folder, [entry for entry in entries if entry not in folders]
            for entry in reversed(inner):
                # A folder that the walk reaches without a link goes by its own name.
                target = os.path.realpath(entry) if entry.is_symlink() else ""
                if not target.startswith(inside) or f"{os.sep}." in target[len(inside) - 1 :]:
                    pending.append(os.path.join(folder, entry.name))

    def _wanted(self, file: str) -> bool:
        """Whether a file that was found, and not named, is one to read."""
        if ending(file) not in TEXTS:
            with reported(self.on_error), explained(file):
                if stat.S_ISREG(os.stat(file).st_mode):
                    return is_media(file) or _is_picture(file)
                if is_media(file):  # opening a pipe would wait for its writer
                    raise DarkpyError(f"{file}: a pipe or a device, which is read only if it is named")
        return False


@contextmanager
def reported(on_error: OnError) -> Iterator[None]:
    """Pass a DarkpyError to `on_error` instead of raising it, if there is an `on_error`."""
    try:
        yield
    except DarkpyError as error:
        if on_error is None:
            raise
        on_error(error)


def is_video(source: str) -> bool:
    return ending(source) in VIDEOS or is_stream(source)


def is_recording(address: str) -> bool:
    """Whether an address ends as only a recording's is likely to."""
    return ending(address.partition("#")[0]) in ("mp4", "m4v", "mov", "mkv", "webm", "avi", "wmv")


def is_media(name: str) -> bool:
    return ending(name) in IMAGES or ending(name) in VIDEOS


def ending(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def _is_plain(entry: os.DirEntry[str]) -> bool:
    """Whether this is an ordinary file. The folder's listing tells, with no call to the system."""
    return entry.is_file(follow_symlinks=False)


def _is_picture(file: str) -> bool:
    """Whether a file starts as an image does, whatever its name."""
    try:
        with Image.open(file) as image:
            return image.format not in NOT_DECODED
    except Exception as error:  # Pillow's readers raise many kinds
        return isinstance(error, Image.DecompressionBombError)


def _stdin() -> io.BufferedReader:
    # Python aborts at exit if a thread is still waiting in its own reader of stdin.
    with suppress(OSError):
        return io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    return io.BufferedReader(io.BytesIO(sys.stdin.buffer.read()))


def _lines(listing: Iterable[bytes]) -> Iterator[str]:
    for chunk in listing:
        if b"\0" in chunk:
            raise DarkpyError("stdin must be a video, or a list of files in UTF-8, one a line")
        for line in map(os.fsdecode, chunk.removeprefix(b"\xef\xbb\xbf").splitlines()):
            if line.strip()[:1] not in ("", "#") or os.path.lexists(line):
                yield line


def _meant(typed: str) -> str:
    """A name without what typing and pasting add to it, unless a file has that very name."""
    if os.path.lexists(typed):
        return typed
    name = re.sub(r"""^(["'])(.*)\1$""", r"\2", typed.strip())
    if name.lower().startswith("file://"):
        from urllib.request import url2pathname

        return url2pathname(re.sub(r"(?i)^file://(localhost)?", "", name))
    name = os.path.expanduser(name)
    # Backslashes are Windows's separators, or a shell's escapes.
    spellings = name, name.replace("\\", "/"), re.sub(r"\\(.)", r"\1", name)
    return next(filter(os.path.lexists, spellings), name)
