"""The environment variables, folders and processors that darkpy depends on."""

import math
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from darkpy.errors import DarkpyError, DarkpyWarning, explained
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

    with suppress(RuntimeError):  # with no home folder, platformdirs raises this or leaves the ~ in the path
        # On Windows this is %LOCALAPPDATA%\darkpy, with no folder for an author and none named Cache.
        if (usual := user_cache_path("darkpy", appauthor=False, opinion=False)).is_absolute():
            return usual
    return _temporary_cache()


@cache
def _temporary_cache() -> Path:
    """A new folder for this process. Under a name that could be guessed, another user could fill it first."""
    import atexit
    import shutil
    import tempfile

    with explained("there is no home folder, so set DARKPY_CACHE to a folder for darkpy's cache"):
        folder = tempfile.mkdtemp(prefix="darkpy-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    advice = "there is no home folder; set DARKPY_CACHE to keep downloads and compiled kernels between runs"
    warnings.warn(advice, DarkpyWarning, stacklevel=2)
    return Path(folder)


def bundled(name: str) -> Path:
    """A file under cfg/ or weights/. A wheel has them inside the package, and a checkout beside it."""
    package = Path(__file__).parent
    return (package if (package / "cfg").is_dir() else package.parent) / name


def usable_cpus(cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """How many full processors this process may keep busy, given its affinity and its quotas."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # A layer ends when its slowest thread does, and Apple's efficiency cores are several times slower.
    if sys.platform == "darwin" and _sysctl("hw.perflevel1.name").startswith(b"Efficiency"):
        count -= int.from_bytes(_sysctl("hw.perflevel1.logicalcpu"), sys.byteorder)
    return max(1, min([count, *_quotas(cgroups, membership)]))


def _sysctl(name: str) -> bytes:
    """One of macOS's facts about the machine, padded with zeros. An unknown one is all zeros."""
    import ctypes

    value = ctypes.create_string_buffer(64)
    size = ctypes.c_size_t(len(value))
    ctypes.CDLL(None).sysctlbyname(name.encode(), value, ctypes.byref(size), None, ctypes.c_size_t(0))
    return value.raw


def _quotas(cgroups: Path, membership: Path) -> Iterator[int]:
    """The CPU quota of this process's control group, and that of each group around it, in processors."""
    try:
        lines = os.fsdecode(membership.read_bytes()).splitlines()
    except OSError:  # not Linux
        return
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers:  # cgroup v2
            root, files = cgroups, ["cpu.max"]
        elif "cpu" in controllers.split(","):  # v1
            root, files = cgroups / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (root / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = (int(word) for file in files for word in (folder / file).read_text().split())
                if quota > 0:
                    yield math.ceil(quota / period)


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
