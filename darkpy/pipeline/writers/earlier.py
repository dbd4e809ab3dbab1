"""What an earlier run left in a run's outputs: what may be replaced, and what may be kept."""

import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from darkpy.errors import DarkpyError, DarkpyWarning, explained
from darkpy.pipeline.addresses import is_stream
from darkpy.pipeline.writers.export import INDEX, Export
from darkpy.pipeline.writers.folders import Drawings, Folder
from darkpy.pipeline.writers.journal import LIVE, Entry, Journal, checksum, fingerprint
from darkpy.pipeline.writers.records import format_of, opens_as_results
from darkpy.pipeline.writers.results import Results, chunks

OPENING = 1 << 16  # bytes: room for the longest name of a source
START_OVER = "to start over, run without --resume"


class Earlier:
    """The outputs as a run finds them. `output` is the results file, unless that is a pipe or stdout."""

    def __init__(self, path: Path | None, output: Path | None, folders: Sequence[Folder]) -> None:
        self.output, self.folders = output, {folder.option: folder for folder in folders}
        self.journal, self.problem = Journal(None, {}), "no journal says how far it got"
        if path and os.path.exists(path):
            try:
                self.journal = Journal.read(path)
            except DarkpyError as error:
                self.problem = str(error)
        self.opening = b""
        if output and os.path.exists(output):
            with explained(output), output.open("rb") as file:
                self.opening = file.read(OPENING)

    @property
    def has_live_records(self) -> bool:
        return LIVE in self.journal.settings and format_of(self.opening) is not None

    def check_replaceable(self, spelt: str | None) -> None:
        """Refuse to replace a results file that darkpy did not write. `spelt` is its name in the settings."""
        if not (self.output and self.opening):
            return
        if not opens_as_results(self.opening):
            raise DarkpyError(f"-o {self.output} would replace a file that holds no darkpy results")
        if self.has_live_records:
            raise DarkpyError(
                f"-o {self.output} would replace a camera's records, which cannot be made again"
            )
        sealed = self.journal.seal is not None and self.journal.settings.get("-o") == spelt
        if sealed and fingerprint(self.output)[1] != self.journal.seal:
            raise DarkpyError(f"-o {self.output} would replace results that were edited after darkpy's run")

    def check_export(self, export: Export, resume: bool) -> None:
        """Refuse to replace a set that is not wholly darkpy's. A resumed run keeps corrected labels."""
        entries = self.journal.entries
        own = self.files(entry for name, entry in entries.items() if not is_stream(name))
        for file in export.present():
            stays = resume and file.parent != export.path  # only the indexes are written again
            if file not in own or not (stays or fingerprint(file) == own[file]):
                raise DarkpyError(f"--export would replace a set whose {file} darkpy cannot make again")

    def resume(
        self, settings: dict[str, Any], results: Results, now: dict[str, Entry]
    ) -> tuple[dict[str, Entry], list[range]]:
        """The entries that still hold, and where their records lie. `now` has a new entry for each source."""
        has_records = self.opening not in (b"", results.head + results.tail)
        subject = f"{self.output or next(iter(self.folders.values())).path} cannot be resumed"
        if LIVE in self.journal.settings:
            raise DarkpyError(f"{subject}: it holds what a camera showed. Keep it and name a new output")
        if not self.journal.path:
            if has_records or (not self.output and self._has_drawings(now)):
                raise DarkpyError(
                    f"{subject}: {self.problem}. Keep it and name a new output or, {START_OVER}"
                )
            return {}, []
        if differences := _differences(self.journal.settings, settings):
            if has_records or any(map(os.path.lexists, self.files(self.journal.entries.values()))):
                raise DarkpyError(f"{subject}: it was made with {differences}; {START_OVER}")
            return {}, []

        spans = self._spans(results, subject) if has_records else {}
        kept = {}
        for name, entry in self.journal.entries.items():
            if name not in now:
                if name in spans:
                    raise DarkpyError(f"{subject}: its {name} is not among the sources; {START_OVER}")
                if entry.state == "done" and not entry.length:
                    kept[name] = entry
            elif entry.stamp != now[name].stamp:
                warnings.warn(
                    f"{name} has changed in size or time, and is done again", DarkpyWarning, stacklevel=2
                )
            elif entry.places == now[name].places and self._is_whole(name, entry, spans):
                kept[name] = entry
        return kept, [span for name, span in spans.items() if name in kept]

    def files(self, entries: Iterable[Entry]) -> dict[Path, tuple[int, int] | None]:
        """The files of some entries that belong in this run's folders."""
        files = {}
        for key, known in (item for entry in entries for item in entry.files.items()):
            option, _, name = key.partition("/")
            if option in self.folders:
                files[self.folders[option].path / name] = known
        return files

    def _has_drawings(self, sources: Iterable[str]) -> bool:
        drawings = self.folders.get(Drawings.option)
        return bool(
            drawings and any(drawings.made(drawings.path / drawings.places[name]) for name in sources)
        )

    def _is_whole(self, name: str, entry: Entry, spans: dict[str, range]) -> bool:
        """Whether a source is done or can be carried on, and all that was written for it is still there."""
        if entry.state == "failed" or (entry.length and name not in spans):
            return False
        # Only the last source can be added to. A drawn video cannot be, and tracks would start again.
        in_one_go = Drawings.option in self.folders or self.journal.settings.get("--track")
        is_last = name == next(key for key in reversed(self.journal.entries) if key != INDEX)
        if entry.state == "begun" and not (entry.next_frame and is_last and not in_one_go):
            return False
        try:
            sizes = [(file, file.stat().st_size, known) for file, known in self.files([entry]).items()]
        except OSError:
            return False
        # A label file that differs has been corrected, and is worth more than darkpy's own.
        return all(file.suffix == ".txt" or not known or size == known[0] for file, size, known in sizes)

    def _spans(self, results: Results, subject: str) -> dict[str, range]:
        """Where each source's records lie in the results file, for those that are still there."""
        assert self.output
        spans: dict[str, range] = {}
        end, lost = len(results.head), None  # `lost` is the length of the first records missing after `end`
        with explained(self.output), self.output.open("rb") as file:
            size = self.output.stat().st_size
            for name, entry in self.journal.entries.items():
                if entry.length:
                    start = end + len(results.joint) * bool(spans)
                    span = range(start, start + entry.length)
                    if span.stop <= size and checksum(chunks(file, span)) == entry.crc:
                        spans[name], end, lost = span, span.stop, None
                    else:
                        lost = lost or span.stop - end
            ending = results.tail or b"\n"
            file.seek(max(0, size - len(ending)))
            ends_well = file.read() == ending
        # What follows the known records is dropped, so it must be darkpy's: records that a kill kept out
        # of the journal, or the start of some that a power cut kept out of the file.
        rest = size - end - len(results.tail) * ends_well
        unfinished = self.journal.seal is None
        torn = rest < lost and (unfinished or not ends_well) if lost else unfinished
        if rest > 0 and not (torn and (spans or opens_as_results(self.opening))):
            raise DarkpyError(f"{subject}: it was edited after darkpy's run; {START_OVER}, and with --force")
        return spans


def remove_unchanged(files: dict[Path, tuple[int, int] | None]) -> None:
    """Remove those of darkpy's files that are still as it wrote them."""
    for file, known in files.items():
        with suppress(DarkpyError, OSError):  # it is gone already
            if fingerprint(file) == known:
                file.unlink()


def _differences(before: dict[str, Any], after: dict[str, Any]) -> str:
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    if "--size" in changed:  # the size is part of the model's digest
        changed = [key for key in changed if key != "model"]
    return " and ".join(
        "another model"
        if key == "model"
        else f"{key} {_shown(before.get(key))} (now {_shown(after.get(key))})"
        for key in changed
    )


def _shown(value: object) -> object:
    return "unset" if value is None else "on" if value is True else "off" if value is False else value
