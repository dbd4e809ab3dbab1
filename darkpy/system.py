"""The environment variables, folders and processors that darkpy depends on."""

import itertools
import math
import os
import sys
import warnings
from binascii import crc32
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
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
    count = os.process_cpu_count() or 1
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


class Busy(DarkpyError):
    """A lock is taken."""


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Hold a lock file, or raise Busy. The system frees the lock of a process that is killed."""
    import portalocker

    with file.open("ab") as lock:
        try:
            portalocker.lock(lock, portalocker.LOCK_EX | portalocker.LOCK_NB)
            if not os.path.samestat(os.fstat(lock.fileno()), file.stat()):
                raise FileNotFoundError  # its holder removed it after it was opened here
        except portalocker.AlreadyLocked, FileNotFoundError:
            raise Busy(f"{file} is locked") from None
        except portalocker.LockException:
            pass  # some network file systems have no locks
        try:
            yield
        finally:
            # Removing it while it is held leaves nobody with a lock on a removed file. Windows refuses
            # to remove an open file, which has the same effect.
            if os.name == "nt":
                lock.close()
            with suppress(OSError):
                file.unlink()


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a draft file to write, which becomes `target` in one step if the block succeeds.

    Several processes may write one target at once. Each takes the first draft that is not locked, so the
    draft of a killed process is cleared away by the next.
    """
    with explained(target), ExitStack() as stack:
        for number in itertools.count():
            with suppress(Busy):
                stack.enter_context(locked(_hidden(target, f"{number}.lock")))
                break
        with _drafted(_hidden(target, f"{number}.part{target.suffix}")) as draft:
            yield draft
            draft.replace(target)


def store(target: Path, content: bytes) -> None:
    """Write a small file whole or not at all, and make its folder if need be. This takes no lock."""
    with explained(target), _drafted(_hidden(target, "part")) as draft:
        if not target.parent.is_dir():
            target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        with suppress(FileNotFoundError):  # another process is storing this target, and its content wins
            draft.replace(target)


def _hidden(target: Path, ending: str) -> Path:
    """A name beside `target` that is the same in every run, and short however long the target's is."""
    return target.with_name(f".{crc32(os.fsencode(target.name)):08x}.{ending}")


@contextmanager
def _drafted(draft: Path) -> Iterator[Path]:
    """Remove the draft that a killed run left, and this one if the block fails."""
    with suppress(OSError):
        draft.unlink()
    try:
        yield draft
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
