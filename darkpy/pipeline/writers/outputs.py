"""Everything that one run writes: its results, and any folders of pictures and labels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from darkpy.errors import DarkpyError
from darkpy.model import Model
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.writers.destinations import Refused
from darkpy.pipeline.writers.folders import Folder
from darkpy.pipeline.writers.records import Format
from darkpy.pipeline.writers.results import Results
from darkpy.vision.results import Classes


class Outputs:
    """Call `plan`, and then `write` within `writing`. Nothing is replaced before the first record."""

    def __init__(
        self, output: Path | None, folders: Sequence[Folder], on_error: Callable[[DarkpyError], None]
    ) -> None:
        self.output, self.folders, self.on_error = output, folders, on_error
        self.failed: set[str] = set()  # the sources that have met an error
        self.current: str | None = None  # the source whose frames are being written, unless it is a camera

    def plan(
        self, model: Model, form: Format[Any], options: dict[str, Any], names: Iterable[str]
    ) -> Iterable[str]:
        """The sources that are to be done. `options` are those that shape the results, by their flags."""
        self.results = Results(form, self.output)
        return names

    def is_due(self, frame: Frame) -> bool:
        return True

    @contextmanager
    def writing(self) -> Iterator[None]:
        with ExitStack() as stack:
            for close in self.results.close, *(folder.close for folder in self.folders):
                stack.callback(close)
            yield
            self._finish_source()

    def write(self, frame: Frame, found: Classes, rendered: Sequence[Any]) -> None:
        if not self.results.begun:
            self._open(frame, found)
        if frame.live:  # cameras take turns frame by frame, and have no end
            self._heard(frame.name)
        elif frame.name != self.current:
            self._finish_source()
            self.current = frame.name
        record = self.results.write(frame, found)
        for folder, content in zip(self.folders, rendered, strict=True):
            try:
                folder.save(frame, content)
            except Refused as error:
                self.failed.add(frame.name)
                self.on_error(error)
        if not frame.live:
            self._wrote(frame, record)

    def _open(self, frame: Frame, found: Classes) -> None:
        """Called before the first record."""
        self.results.start()

    def _heard(self, camera: str) -> None:
        """Called before each of a camera's records."""

    def _wrote(self, frame: Frame, record: bytes) -> None:
        """Called once a frame's record and all its files are written."""

    def _finish_source(self) -> None:
        self.current = None
        for folder in self.folders:
            folder.finish()
