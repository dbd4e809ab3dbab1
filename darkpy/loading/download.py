"""Published files: found on disk or downloaded, and always checked against their checksum."""

import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from darkpy.errors import DarkpyError, explained
from darkpy.formats.text import refuse_impostor
from darkpy.system import cache_folder, models_folder, offline, replacing

TIMEOUT = 15, 30  # seconds to connect, and of silence once connected
PAUSES = 0, 1, 3  # seconds before each round of the mirrors
BUSY = 408, 429, 500, 502, 503, 504  # the HTTP statuses that may pass
SETTLED = 3  # seconds after which any further change alters a file's time, even where times go in steps of 2


class Published(NamedTuple):
    name: str
    sha256: str
    mirrors: Sequence[str]  # the address is a mirror followed by the name

    @property
    def cached(self) -> Path:
        return cache_folder() / "models" / self.name


class Problem(NamedTuple):
    reason: str
    may_pass: bool = False  # so that another try is worth making


def find(file: Published) -> Path | None:
    """The copy in DARKPY_MODELS, or else the one in the cache. A wrong copy is an error."""
    for folder in filter(None, [models_folder(), file.cached.parent]):
        copy = folder / file.name
        with explained(copy):
            if copy.is_file():
                _check_once(copy, file)
                return copy
    return None


def fetch(*files: Published) -> None:
    """Download those of the files that are not on disk."""
    missing = [file for file in files if not find(file)]
    while missing:
        if problem := _download(missing[0]):
            addresses = " and ".join(file.mirrors[0] + file.name for file in missing)
            folder = models_folder() or missing[0].cached.parent
            raise DarkpyError(f"cannot download {missing[0].name} ({problem}); put {addresses} in {folder}")
        del missing[0]


def _download(file: Published) -> str | None:
    """Try each mirror in turn, and again if its fault may pass. If none gives the file, say why."""
    if offline():
        return "DARKPY_OFFLINE is set"
    if not find_spec("pooch"):
        return "pooch is not installed"
    with explained(file.cached.parent):
        file.cached.parent.mkdir(parents=True, exist_ok=True)
    problems: dict[str, Problem] = {}
    for pause in PAUSES:
        if not (
            mirrors := [each for each in file.mirrors if each not in problems or problems[each].may_pass]
        ):
            break
        time.sleep(pause)
        for mirror in mirrors:
            try:
                _get(file, mirror)
                return None
            except DarkpyError as error:
                problems[mirror] = _problem(error)
    return "; ".join(dict.fromkeys(problem.reason for problem in problems.values()))


def _get(file: Published, mirror: str) -> None:
    from pooch import HTTPDownloader
    from tqdm import tqdm

    # pooch fills in the real total, but ignores a bar that starts with none.
    bar = tqdm(desc=file.name, total=1, unit="B", unit_scale=True, leave=False, disable=None)
    with bar, replacing(file.cached) as draft:
        HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=TIMEOUT)(mirror + file.name, draft, None)
        _check(draft, file, "the reply")


def _problem(error: DarkpyError) -> Problem:
    """A few words in place of the nested messages of the HTTP library."""
    import requests

    match error.__cause__:
        case requests.HTTPError(response=requests.Response(status_code=status) as response):
            response.close()  # pooch leaves its connection open
            return Problem(f"HTTP status {status}", may_pass=status in BUSY)
        case requests.exceptions.SSLError():
            return Problem("the secure connection failed")
        case requests.ConnectionError() | requests.Timeout():
            return Problem("the server did not answer", may_pass=True)
        case requests.RequestException():
            return Problem("the transfer was cut off", may_pass=True)
    return Problem(str(error))


def _check(copy: Path, file: Published, subject: object) -> None:
    import hashlib

    with copy.open("rb") as stream:
        refuse_impostor(stream.peek(512), subject, Path(file.name).suffix[1:])
        if hashlib.file_digest(stream, "sha256").hexdigest() != file.sha256:
            raise DarkpyError(f"{subject} does not have the checksum of the published {file.name}")


def _check_once(copy: Path, file: Published) -> None:
    """Hashing large weights would slow every start, so a file that passed is trusted until it changes."""
    stat = copy.stat()
    state = f"{stat.st_dev} {stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}".encode()
    receipt = cache_folder() / "checked" / file.sha256
    with suppress(OSError):
        if receipt.read_bytes() == state:
            return
    # A file that was only just written could change again within one tick of its clock.
    settled = time.time() - max(stat.st_mtime, stat.st_ctime) >= SETTLED
    try:
        _check(copy, file, copy)
    except DarkpyError as error:  # someone may have put it there, so it is never overwritten
        raise DarkpyError(f"{error}; remove it, or load it by path if it is your own") from None
    if settled:
        with suppress(OSError):  # a cache that cannot be written only costs time
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.write_bytes(state)
