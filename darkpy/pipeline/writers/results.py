"""A results file that is valid after every record, so that an interrupted run can be resumed."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from io import FileIO
from pathlib import Path

from darkpy.errors import DarkpyError, explained
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.writers.records import Format
from darkpy.vision.results import Detections


class Results:
    """Writes to `path`, or without one to stdout. An earlier file is left alone until the first record."""

    def __init__(self, form: Format, path: Path | None) -> None:
        self.form, self.path, self.tail = form, path, _bytes(form.tail)
        self.stdout, self.on_terminal = sys.stdout.buffer, path is None and sys.stdout.isatty()
        self.file: FileIO | None = None
        self.end = 0  # of the last whole record, in bytes
        self.begun = False

    def write(self, frame: Frame, found: Detections) -> None:
        text = self.form.record(frame, found)
        if not self.end:
            text = self.form.head + text
        elif text and self.end > len(self.form.head):
            text = self.form.joint + text
        self._append(_bytes(text))
        self.begun = True

    def close(self) -> None:
        if self.begun and self.tail and not (self.file and self.file.seekable()):
            self._append(self.tail)
        if self.file:
            self.file.close()

    def resume(self, names: Sequence[str], mid_video: bool) -> dict[str, int]:
        """The sources that the file is not done with, each with the number of the frame to start at.

        The last record may be partial, so it is written again. Without `mid_video`, its whole video is.
        """
        from mmap import ACCESS_READ, mmap

        if not (self.path and self.path.is_file() and self.path.stat().st_size):
            return dict.fromkeys(names, 0)
        known = {_bytes(self.form.mark(name)): name for name in names}
        left, last = dict.fromkeys(names, 0), None
        with explained(self.path), self.path.open("rb") as file:
            content = mmap(file.fileno(), 0, access=ACCESS_READ)
        for line in re.finditer(self.form.pattern, content):
            if (name := known.get(line[1])) is None:
                stranger = line[1].decode(errors="replace")
                raise DarkpyError(f"{self.path} cannot be resumed: its {stranger} is not among the sources")
            if (place := (name, int(line[2] or 0) if mid_video else 0)) != last:
                last, self.end = place, line.start()
                left.pop(name, None)
        if last is None and content.find(b"\n", len(self.form.head + self.form.tail)) >= 0:
            raise DarkpyError(f"{self.path} cannot be resumed: it holds no results in this format")
        return dict([last]) | left if last else left

    def _append(self, data: bytes) -> None:
        if self.path is None:
            self.stdout.write(data)
            self.stdout.flush()
        else:
            with explained(self.path):
                self._store(self.path, data)
        self.end += len(data)

    def _store(self, path: Path, data: bytes) -> None:
        if self.file is None:
            self.file = FileIO(path, "r+" if self.end else "w")
            if self.end:
                self._cut(self.file)
        if not self.file.seekable():  # a pipe
            return _write_all(self.file, data)
        try:
            self.file.seek(self.end)
            _write_all(self.file, data + self.tail)  # in one call, over the tail that was there
        except BaseException:  # a full disk, or Ctrl-C
            with suppress(OSError):
                self._cut(self.file)
            raise

    def _cut(self, file: FileIO) -> None:
        """Drop whatever follows the last whole record."""
        file.truncate(file.seek(self.end))
        file.write(self.tail if self.end else b"")


def _write_all(file: FileIO, data: bytes) -> None:
    while data:
        data = data[os.write(file.fileno(), data) :]


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
