"""The environment variables, folders and processors that darkpy depends on."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from darkpy.errors import DarkpyError, explained
from darkpy.redaction import looks_like_address, redacted

PathLike = str | os.PathLike[str]


def as_path(file: object) -> Path:
    if not isinstance(file, str | os.PathLike) or file == "" or "\0" in str(file):
        raise DarkpyError(f"{file!r:.80} is not the name of a file")
    if looks_like_address(name := str(file)):
        raise DarkpyError(f"{redacted(name)} is an address, where a file is needed (./NAME is always a file)")
    return Path(os.path.expanduser(file))  # Path.expanduser fails on a file named ~x


def offline() -> bool:
    return os.environ.get("DARKPY_OFFLINE", "") not in ("", "0")


def models_folder() -> Path | None:
    folder = os.environ.get("DARKPY_MODELS")
    return as_path(folder) if folder else None


def cache_folder() -> Path:
    if folder := os.environ.get("DARKPY_CACHE"):
        return as_path(folder)
    from platformdirs import user_cache_path

    # On Windows these options give %LOCALAPPDATA%\darkpy, with no folder for an author and none named Cache.
    return user_cache_path("darkpy", appauthor=False, opinion=False)


def bundled(name: str) -> Path:
    """A file under cfg/ or weights/. A wheel has them inside the package, and a checkout beside it."""
    package = Path(__file__).parent
    return (package if (package / "cfg").is_dir() else package.parent) / name


def usable_cpus(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """How many processors this process may keep busy, given its affinity and its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:  # cgroup v2, v1
        with suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = (int(word) for file in files for word in (cgroup / file).read_text().split())
            if quota > 0:
                count = min(count, math.ceil(quota / period))
    return count


@contextmanager
def replacing(target: Path, draft_name: str | None = None) -> Iterator[Path]:
    """Yield a draft file to write, which becomes `target` in one step if the block succeeds.

    By default the draft has a random name, so that several processes can write one target at once.
    """
    draft = target.with_name(draft_name or f".{os.urandom(6).hex()}{target.suffix}")
    with explained(target):
        try:
            yield draft
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()
