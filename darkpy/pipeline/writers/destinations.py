"""Where a source's files go in an output folder, and what they may replace there."""

import os
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from darkpy.errors import DarkpyError
from darkpy.pipeline.addresses import is_stream
from darkpy.pipeline.sources import is_video

ENDS = 8192  # a signature lies within this many bytes of one end of its file
STUB = 128  # an MP4 of fewer bytes has only its opening boxes, with no room for a signature or a frame


class Refused(DarkpyError):
    """One output cannot be saved, though the next may be."""


class Signature(bytes):
    """A text in the metadata of every picture that darkpy saves, which tells it from the user's own."""

    def exif(self) -> bytes:
        """An EXIF block whose only tag, Software, holds this signature."""
        return b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x131, 2, len(self) + 1, 26, 0) + self + b"\0"

    def signs(self, name: str | Path) -> bool:
        """Whether a file carries this signature."""
        with suppress(OSError), Path(name).open("rb") as file:
            start = file.read(ENDS)
            if len(start) < STUB and start[4:8] in (b"", b"ftyp"):
                return is_video(str(name))  # a run was stopped before its new video had a frame
            file.seek(max(0, file.seek(0, os.SEEK_END) - ENDS))
            return bytes(self) in start + file.read()
        return False


class Inputs:
    """A run's files and streams, and the folders that were named to find them."""

    def __init__(self, names: Sequence[str], folders: Sequence[str] = ()) -> None:
        self.names, self.folders = names, folders

    def places(self) -> list[str]:
        """Each input's path, relative to the deepest folder that holds them all."""
        paths = {name: absolute(name) for name in self.names if not is_stream(name)}
        parents = {path.rpartition(os.sep)[0] + os.sep for path in paths.values()}
        root = os.path.commonpath([*parents, *map(absolute, self.folders)] or [os.sep]).rstrip(os.sep)
        return [paths[name][len(root) + 1 :] if name in paths else plain(name) for name in self.names]

    def __contains__(self, file: Path) -> bool:
        return _identity(file) in self._identities

    @cached_property
    def _identities(self) -> set[tuple[int, int] | None]:
        return set(map(_identity, self.names)) - {None}


def absolute(name: str | Path) -> str:
    return os.path.abspath(name)  # not resolved, so that a link keeps its place in the tree


def plain(text: str) -> str:
    """A text made safe to be part of a file's name on any system."""
    name = re.sub(r"\W+", "-", text)[:50]
    return os.fsdecode(name.encode())


def _identity(file: str | Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = Path(file).stat()
        return status.st_dev, status.st_ino
    return None
