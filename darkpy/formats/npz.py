"""NumPy's .npz as a container of named arrays. Unlike np.load, this sees a shape before it allocates."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from darkpy import limits
from darkpy.errors import DarkpyError, explained
from darkpy.formats.text import refuse_impostor
from darkpy.graph import Array

DESCRIPTION = "darkpy"  # the entry that holds the description, as UTF-8 bytes
DESCRIPTION_SIZE = limits.Limit(64 << 20, "bytes of description")
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, SyntaxError, TokenError)


class Npz:
    def __init__(self, zipped: zipfile.ZipFile, file: Path) -> None:
        self.zipped, self.file = zipped, file
        self.entries = {entry.filename.removesuffix(".npy"): entry for entry in zipped.infolist()}
        self.description: bytes | None = None
        if DESCRIPTION in self.entries:
            shape, dtype = self._header(DESCRIPTION)
            if len(shape) != 1 or dtype != np.uint8:
                raise ValueError(f"{DESCRIPTION!r} is not a one-dimensional array of bytes")
            DESCRIPTION_SIZE.check(shape[0], file)
            self.description = self._read(DESCRIPTION).tobytes()
        self.shapes: Mapping[str, tuple[int, ...]] = {
            name: self._header(name)[0] for name in self.entries if name != DESCRIPTION
        }

    def read(self, name: str) -> Array:
        if (dtype := self._header(name)[1]).kind != "f":
            raise DarkpyError(f"{self.file}: the array {name!r} is {dtype}, not float32")
        return np.ascontiguousarray(self._read(name), np.float32)

    def _read(self, name: str) -> NDArray[Any]:
        with self.zipped.open(self.entries[name]) as stream:
            return npy.read_array(stream, allow_pickle=False)

    def _header(self, name: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
        entry = self.entries[name]
        # zipfile puts no bound on the memory that it uses to unpack the other methods.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name!r} is compressed in a way that NumPy does not use")
        with self.zipped.open(entry) as stream:
            if npy.read_magic(stream) != (1, 0):
                raise ValueError(f"{name!r} is not a plain array")
            shape, _, dtype = npy.read_array_header_1_0(stream)
        return shape, dtype


@contextmanager
def open_npz(file: Path) -> Iterator[Npz]:
    with explained(file), file.open("rb") as stream:
        if not stream.peek(512).startswith(b"PK"):
            refuse_impostor(stream.peek(512), file, ".npz")
        try:
            with zipfile.ZipFile(stream) as zipped:
                yield Npz(zipped, file)
        except DAMAGE as error:
            reason = str(error).partition("\n")[0][:120]
            raise DarkpyError(f"{file} is damaged, cut short or not a .npz file: {reason}") from None


def write_npz(file: Path, description: bytes, arrays: Mapping[str, Array]) -> None:
    entries: dict[str, Any] = {DESCRIPTION: np.frombuffer(description, np.uint8), **arrays}
    with file.open("wb") as stream:
        np.savez(stream, **entries)
