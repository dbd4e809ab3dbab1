"""How a plot or a report is told from a user's own file of the same name."""

import mmap
from pathlib import Path

from darkpy.errors import explained

SIGNATURE = "Written by darkpy eval, which may replace this file"  # kept in the file's metadata


def is_signed(file: Path) -> bool:
    with explained(file):
        if not file.is_file() or not file.stat().st_size:
            return False
        with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return data.find(SIGNATURE.encode()) >= 0
