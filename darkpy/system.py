"""The environment variables, folders, processors and memory that darkpy depends on."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np

from darkpy.errors import DarkpyError, explained

PathLike = str | os.PathLike[str]


def as_path(file: object) -> Path:
    if not isinstance(file, str | os.PathLike) or file == "" or "\0" in str(file):
        raise DarkpyError(f"{file!r:.80} is not the name of a file")
    return Path(os.path.expanduser(file))  # Path.expanduser fails on a file named ~x


def offline() -> bool:
    return os.environ.get("DARKPY_OFFLINE", "") not in ("", "0")


def models_folder() -> Path | None:
    folder = os.environ.get("DARKPY_MODELS")
    return as_path(folder) if folder else None


def cache_folder() -> Path:
    if folder := os.environ.get("DARKPY_CACHE"):
        return as_path(folder)
    variable, default = {
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
    return Path(os.environ.get(variable) or default, "darkpy").expanduser()


def bundled(name: str) -> Path:
    """A file under cfg/ or weights/, which lie in the package in a wheel and beside it in a checkout."""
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


@cache
def keep_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, so every pass and every decoded picture would fault
    its memory in again. Once it has freed a still larger block, it keeps them."""
    np.empty(24 << 20, np.uint8)


def forgo_huge_pages() -> None:
    """For a process that will do one pass. A virtual machine may have to back each huge page afresh, which
    can take as long as all the rest of the run."""
    np._core.multiarray._set_madvise_hugepage(False)  # type: ignore[attr-defined]


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write, which becomes `target` in one step if the block succeeds."""
    draft = target.with_name(f".{os.urandom(6).hex()}{target.suffix}")
    with explained(target):
        try:
            yield draft
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()
