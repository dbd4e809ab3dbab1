"""What a run has done, kept beside its outputs so that a later run need not guess.

The file is JSON Lines. The first line has the version and the run's settings. Each later line gives one
source's state and adds to its files. A run only appends, so a kill can cut short nothing but the last line.
"""

import json
import os
from binascii import crc32
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np

from darkpy.errors import DarkpyError, explained
from darkpy.model import Model
from darkpy.pipeline.addresses import is_stream
from darkpy.pipeline.writers.results import chunks
from darkpy.system import store

VERSION = 1
LIVE = "live"  # a setting that says that the results hold a camera's records
Files = dict[str, tuple[int, int] | None]  # by `Folder.key`: a size and CRC-32, or None for a drawn video


@dataclass
class Entry:
    """One source."""

    stamp: list[int] | None = None  # its size and time when the run read it
    places: list[str] = field(default_factory=list)  # its name in each output folder
    state: Literal["begun", "done", "failed"] = "begun"
    next_frame: int = 0
    length: int = 0  # of its records in the results file, which follow those of the entry before it
    crc: int = 0  # of those bytes
    files: Files = field(default_factory=dict)


class Journal:
    """Without a `path`, it keeps nothing on disk."""

    def __init__(self, path: Path | None, settings: dict[str, Any]) -> None:
        self.path, self.settings = path, settings
        self.entries: dict[str, Entry] = {}
        self.seal: int | None = None  # the CRC-32 of the whole results file, once the run has come to its end
        self.file: BinaryIO | None = None
        self.begun = False  # whether the file on disk is this run's, so that `note` may add to it

    @classmethod
    def read(cls, path: Path) -> Journal:
        with explained(path), path.open("rb") as file:
            try:
                header = json.loads(file.readline())
                if header["darkpy journal"] > VERSION:
                    raise DarkpyError(f"{path} is the journal of a later version of darkpy")
                journal = cls(path, header["settings"])
                journal.seal = header["seal"]
                for line in (json.loads(line) for line in file if line.endswith(b"\n")):
                    name = line.pop("source")
                    files = journal.entries.get(name, Entry()).files
                    files |= {key: known and tuple(known) for key, known in line.pop("files").items()}
                    journal.entries[name] = Entry(**line, files=files)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise DarkpyError(f"the journal {path} is damaged") from error
        return journal

    def rewrite(self) -> None:
        """Write the whole journal in one step, with one line for each source."""
        self.close()
        if self.path:
            header = _line({"darkpy journal": VERSION, "settings": self.settings, "seal": self.seal})
            lines = (self._state(name, entry.files) for name, entry in self.entries.items())
            store(self.path, header + b"".join(lines))
        self.begun = True

    def note(self, name: str, files: Files | None = None) -> None:
        """Append a source's present state, with any files that it has gained."""
        if self.path:
            self.entries[name].files |= files or {}
            with explained(self.path):
                self.file = self.file or self.path.open("ab")
                self.file.write(self._state(name, files or {}))
                self.file.flush()

    def close(self) -> None:
        file, self.file = self.file, None
        if file:
            with suppress(OSError):  # a full disk, which `note` has reported
                file.close()

    def _state(self, name: str, files: Files) -> bytes:
        return _line({"source": name, **vars(self.entries[name]), "files": files})


def stamp(name: str) -> list[int] | None:
    """What changes when a source does. A stream has nothing of the kind."""
    with suppress(OSError):
        if not is_stream(name):
            status = os.stat(name)
            return [status.st_size, status.st_mtime_ns]
    return None


def digest(model: Model) -> str:
    """The same for two models that give the same results, whichever files they were read from."""
    crc = crc32(ascii([model.graph.letterbox, list(model.names or ())]).encode())
    for layer in model.graph.layers:
        crc = crc32(ascii([getattr(layer, part.name) for part in fields(layer)]).encode(), crc)
        for array in model.arrays.get(layer, {}).values():
            crc = crc32(np.ascontiguousarray(array).data, crc)
    return f"{crc:08x}"


def checksum(pieces: Iterable[bytes]) -> int:
    crc = 0
    for piece in pieces:
        crc = crc32(piece, crc)
    return crc


def fingerprint(file: Path) -> tuple[int, int]:
    """A file's size and CRC-32."""
    with explained(file), file.open("rb") as stream:
        size = file.stat().st_size
        return size, checksum(chunks(stream, range(size)))


def _line(values: dict[str, Any]) -> bytes:
    return json.dumps(values, separators=(",", ":")).encode() + b"\n"
