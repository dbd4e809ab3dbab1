"""A results file that is valid after every record, so that an interrupted run can be resumed."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any, BinaryIO

from darkpy.errors import DarkpyError, explained
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.writers.records import Format, format_of
from darkpy.system import replacing
from darkpy.vision.results import Classes

CHUNK = 1 << 20  # bytes read at a time


class Results:
    """Writes to `path`, or without one to stdout. An earlier file is left alone until `start`."""

    def __init__(self, form: Format[Any], path: Path | None) -> None:
        self.form, self.path = form, path
        self.head, self.joint, self.tail = map(_bytes, (form.head, form.joint, form.tail))
        self.stdout, self.on_terminal = sys.stdout.buffer, path is None and sys.stdout.isatty()
        self.file: FileIO | None = None
        self.end = 0  # of the last whole record, in bytes
        self.begun = False

    def start(self, kept: Sequence[range] = ()) -> None:
        """Begin the file anew, with only these spans of its earlier records."""
        if kept:
            assert self.path
            with explained(self.path):
                self._keep(self.path, kept)
        self._append(b"" if kept else self.head)
        self.begun = True

    def carry_on(self, opening: bytes, frame: Frame, found: Classes) -> None:
        """Add to the records of a file that starts with `opening`. `frame` will be the next of them."""
        assert self.path
        held, wanted = format_of(opening), format_of(self.head + _bytes(self.form.record(frame, found)))
        if held != (wanted or "COCO results"):  # the one format in which a record can be empty
            raise DarkpyError(f"{self.path} holds {held}, which this run cannot add to; name a new file")
        with explained(self.path), self.path.open("rb") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - CHUNK))
            last = file.read()
        # A power cut may have left part of a record, which is dropped.
        if not self.tail:
            self.end = start + last.rfind(b"\n") + 1
        else:
            whole = len(last) - len(self.tail) if last.endswith(self.tail) else last.rfind(self.joint + b"\n")
            self.end = max(start + whole, len(self.head))
        self.begun = True

    def write(self, frame: Frame, found: Classes) -> bytes:
        """Add a frame's record, and return it."""
        if record := _bytes(self.form.record(frame, found)):
            self._append(self.joint * (self.end > len(self.head)) + record)
        return record

    def close(self) -> None:
        if self.begun and self.tail and not (self.file and self.file.seekable()):
            self._append(self.tail)
        if self.file:
            self.file.close()

    def _keep(self, path: Path, spans: Sequence[range]) -> None:
        self.end = len(self.head) + sum(map(len, spans)) + len(self.joint) * (len(spans) - 1)
        if self.end == spans[-1].stop:  # they are all in place already
            return
        with replacing(path.resolve()) as draft, path.open("rb") as old, draft.open("wb") as new:
            draft.chmod(path.stat().st_mode)
            for number, span in enumerate(spans):
                new.write(self.joint if number else self.head)
                new.writelines(chunks(old, span))
            new.write(self.tail)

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
        file.seek(self.end)
        file.truncate()  # first, since a kill must not leave a tail in the middle of old records
        file.write(self.tail if self.end else b"")


def chunks(file: BinaryIO, span: range) -> Iterator[bytes]:
    file.seek(span.start)
    for start in span[::CHUNK]:
        yield file.read(min(CHUNK, span.stop - start))


def _write_all(file: FileIO, data: bytes) -> None:
    while data:
        data = data[os.write(file.fileno(), data) :]


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
