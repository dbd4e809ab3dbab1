"""Outputs that are locked against other runs, and accounted for in a journal."""

import os
from binascii import crc32
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from darkpy.errors import DarkpyError, explained
from darkpy.model import Model
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.writers.earlier import Earlier, remove_unchanged
from darkpy.pipeline.writers.export import Export
from darkpy.pipeline.writers.folders import Folder
from darkpy.pipeline.writers.journal import LIVE, Entry, Journal, digest, fingerprint, stamp
from darkpy.pipeline.writers.outputs import Outputs
from darkpy.pipeline.writers.records import Format, format_of
from darkpy.system import Busy, locked
from darkpy.vision.results import Classes


class Journaled(Outputs):
    """Use it within `claimed`, and call `check` first. A `one_off` run heeds a journal but leaves none."""

    def __init__(
        self,
        output: Path | None,
        folders: Sequence[Folder],
        on_error: Callable[[DarkpyError], None],
        *,
        resume: bool,
        one_off: bool,
    ) -> None:
        super().__init__(output, folders, on_error)
        self.resume, self.one_off = resume, one_off
        self.export = next((folder for folder in folders if isinstance(folder, Export)), None)
        # A pipe or a device cannot be read back, and has no folder to hold a journal.
        self.file = output if output and (os.path.isfile(output) or not os.path.exists(output)) else None
        # For each output, the start of its lock's name and its journal's.
        self.homes = {} if one_off else {f.path: Path(os.path.realpath(f.path), ".darkpy") for f in folders}
        if self.file:
            real = Path(os.path.realpath(self.file))
            if os.access(real.parent, os.W_OK):
                self.homes = {self.file: real.with_name(f".{real.name}.darkpy")} | self.homes
        home = self.homes[self.export.path] if self.export else next(iter(self.homes.values()), None)
        self.journal = Journal(Path(f"{home}-journal") if home else None, {})
        self.now: dict[str, Entry] = {}  # an empty entry for each source
        self.spans: list[range] = []  # of the records to keep
        self.starts: dict[str, int] = {}  # the frame at which to carry on with a source
        self.cameras: set[str] = set()  # the journal keeps no account of these, which cannot be resumed
        for folder in folders:
            folder.announce = self._announce

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs away from these outputs."""
        with ExitStack() as stack:
            for home, output in {home: output for output, home in self.homes.items()}.items():
                lock = Path(f"{home}-lock")
                if self.one_off and not os.path.exists(lock):
                    continue
                try:
                    with explained(output):
                        stack.enter_context(_made(lock.parent))
                        stack.enter_context(locked(lock))
                except Busy:
                    raise DarkpyError(f"another run of darkpy is writing to {output}") from None
            yield

    def check(self, force: bool, streams: bool) -> None:
        """Refuse to replace what darkpy did not write, or a camera's records, which `streams` add to."""
        self.earlier = Earlier(self.journal.path, self.file, self.folders)
        self.adds = streams and self.earlier.has_live_records
        if not (force or self.resume or self.adds):
            self.earlier.check_replaceable(self._spelt(self.output))
        if self.export and not force:
            self.earlier.check_export(self.export, self.resume)

    def plan(
        self, model: Model, form: Format[Any], options: dict[str, Any], names: Iterable[str]
    ) -> Iterable[str]:
        names = list(super().plan(model, form, options, names))
        if self.export:
            self.export.names = model.labels(range(model.graph.classes))
            self.export.keeps_labels = self.resume
        if self.one_off:
            self.journal.path = None
            return names
        outputs = {"-o": self.output} | {f"--{folder.option}": folder.path for folder in self.folders}
        self.journal.settings = {
            "model": digest(model),
            "--size": "{}x{}".format(*model.size),
            "--precision": model.precision,
            **options,
            **{flag: self._spelt(path) for flag, path in outputs.items()},
        }
        # Sources are stamped before they are read, so that one that grows meanwhile counts as changed.
        self.now = {name: Entry(stamp(name), [f.places[name] for f in self.folders]) for name in names}
        if self.resume and self.journal.path:
            self.journal.entries, self.spans = self.earlier.resume(
                self.journal.settings, self.results, self.now
            )
        for name, entry in self.journal.entries.items():
            form.recall(name)
            if entry.state == "begun":
                self.current, self.starts[name] = name, entry.next_frame
        return [*self.starts, *(name for name in names if name not in self.journal.entries)]

    def is_due(self, frame: Frame) -> bool:
        return (frame.number or 0) >= self.starts.get(frame.name, 0)

    @contextmanager
    def writing(self) -> Iterator[None]:
        with closing(self.journal):
            try:
                with super().writing():
                    if self.resume and self.earlier.journal.path:  # all that is left may be to clear up
                        self._begin()
                    yield
            finally:
                if self.export and self.journal.begun:
                    self.export.index([key for entry in self.journal.entries.values() for key in entry.files])
            if self.results.begun and self.journal.path and LIVE not in self.journal.settings:
                self.journal.seal = fingerprint(self.file)[1] if self.file else 0
                self.journal.rewrite()

    def _open(self, frame: Frame, found: Classes) -> None:
        if (frame.live or self.adds) and format_of(self.earlier.opening):
            self.results.carry_on(self.earlier.opening, frame, found)
            self.journal.settings[LIVE] = True
        self._begin()

    def _heard(self, camera: str) -> None:
        self.cameras.add(camera)
        if LIVE not in self.journal.settings:
            self.journal.settings[LIVE] = True
            self.journal.rewrite()

    def _begin(self) -> None:
        """Drop what is to be done again. The journal is rewritten last, so a kill loses none of it."""
        before = self.earlier.journal
        dropped = self.earlier.files(
            entry for name, entry in before.entries.items() if name not in self.journal.entries
        )
        if not self.resume:  # a new run adds to other folders, but an export is one whole
            exported = self.export.present() if self.export else []
            dropped = {file: dropped[file] for file in exported if file in dropped}
        remove_unchanged(dropped)
        if not self.results.begun:
            self.results.start(self.spans)
        if self.one_off and before.path:
            with explained(before.path):
                before.path.unlink()
        self.journal.rewrite()

    def _wrote(self, frame: Frame, record: bytes) -> None:
        entry = self._entry(frame.name)
        if self.file and record:
            record = self.results.joint * bool(entry.length) + record
            entry.length, entry.crc = entry.length + len(record), crc32(record, entry.crc)
        if frame.number is None:
            return self._finish_source()
        entry.next_frame = frame.number + 1
        entry.state = "failed" if frame.name in self.failed else "begun"
        self.journal.note(frame.name)

    def _finish_source(self) -> None:
        name = self.current
        super()._finish_source()
        if name is not None:
            self._entry(name).state = "failed" if name in self.failed else "done"
            self.journal.note(name)

    def _entry(self, name: str) -> Entry:
        return self.journal.entries.setdefault(name, self.now.get(name) or Entry())

    def _announce(self, name: str, key: str, content: bytes | None) -> None:
        if name in self.cameras and not (self.export and key.startswith(self.export.option)):
            return
        self._entry(name)
        self.journal.note(name, {key: None if content is None else (len(content), crc32(content))})

    def _spelt(self, output: Path | None) -> str | None:
        """An output's name in the journal, which stays true when both are moved together."""
        if not (output and self.journal.path):
            return None
        with suppress(ValueError):  # another drive
            return Path(os.path.relpath(os.path.realpath(output), self.journal.path.parent)).as_posix()
        return os.path.realpath(output)


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """Make a folder, and remove it again if nothing came to be written there."""
    missing = [path for path in (folder, *folder.parents) if not os.path.exists(path)]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for path in missing:
                path.rmdir()
