"""Compiled code on disk. Whatever goes wrong here costs a compile and nothing more."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from importlib import resources
from pathlib import Path

from darkpy.errors import DarkpyError
from darkpy.system import cache_folder, replacing

MOST_BYTES = 64 << 20
DIGEST = hashlib.sha256().digest_size


@cache
def _sources() -> bytes:
    """A digest of the whole package, since a constant in any module may end up in the generated code."""
    folders = os.walk(str(resources.files("darkpy")))  # twice as quick as pathlib's rglob
    files = sorted(os.path.join(top, name) for top, _, names in folders for name in names)
    return hashlib.sha256(
        b"".join(Path(file).read_bytes() for file in files if file.endswith(".py"))
    ).digest()


def key(description: str) -> str:
    return hashlib.sha256(_sources() + description.encode()).hexdigest()


def _folder() -> Path:
    folder = cache_folder() / "kernels"
    folder.mkdir(mode=0o755, parents=True, exist_ok=True)
    _require_trusted(folder.stat())
    return folder


def _require_trusted(status: os.stat_result) -> None:
    """The cache holds code that will be run, so nobody but this user or root may be able to change it."""
    if hasattr(os, "geteuid") and (status.st_uid not in (0, os.geteuid()) or status.st_mode & 0o022):
        raise PermissionError


def usable() -> bool:
    """Whether new code can be kept."""
    with suppress(OSError, DarkpyError):
        return os.access(_folder(), os.W_OK)
    return False


def _seal(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def read(key: str) -> bytes | None:
    with suppress(OSError, DarkpyError), (file := _folder() / f"{key}.o").open("rb") as stream:
        _require_trusted(os.fstat(stream.fileno()))
        seal, code = stream.read(DIGEST), stream.read()
        if seal == _seal(key, code):
            with suppress(OSError):
                os.utime(file)  # so that the files in use are the last to go
            return code
    return None


def write(key: str, code: bytes) -> None:
    with suppress(OSError, DarkpyError):
        folder = _folder()
        with replacing(folder / f"{key}.o") as draft:
            draft.touch(0o644)  # others may read it, as in an image that root built for them to run
            draft.write_bytes(_seal(key, code) + code)
        room = MOST_BYTES
        for file in sorted(os.scandir(folder), key=lambda file: -file.stat().st_mtime_ns):
            room -= file.stat().st_size
            if room < 0:
                Path(file).unlink()
