"""The files that `detector test` writes. Unlike Darknet, darkpy avoids overwriting the user's own."""

import io
import os
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from darkpy.cli.darknet.layouts import Json, as_labels
from darkpy.errors import DarkpyError, DarkpyWarning, explained
from darkpy.pipeline.writers.destinations import store
from darkpy.pipeline.writers.results import Results
from darkpy.system import replacing
from darkpy.vision.resize import Pixels
from darkpy.vision.results import Detections

# Matches the start of an earlier results file: a JSON list of objects, which may be empty or cut short.
RESULTS = re.compile(rb"\s*(\[\s*([{\]]|$)|$)")


class Predictions:
    """predictions.jpg, which each image's drawing replaces, unless that file is itself an input."""

    def __init__(self) -> None:
        self.target = Path("predictions.jpg")
        self.spared: set[str] = set()
        self.before: bytes | None = None  # what the first drawing replaced
        self.drawn = b""

    def spare(self, file: str | Path) -> None:
        """Never draw over `file`: if it is the target, draw into another file from now on.

        A list on stdin may name the target only after it has been drawn over. Its old content is then put
        back.
        """
        self.spared.add(_identity(file))
        while _identity(self.target) in self.spared:
            if self.before is not None and self._read() == self.drawn:
                self._write(self.before)
            self.target, self.before, self.drawn = self.target.with_suffix(".boxes.jpg"), None, b""

    def draw(self, pixels: Pixels, found: Detections) -> None:
        if not self.drawn:
            self.before = self._read()
        inside = replace(found, xyxy=found.xyxy.clip(0, found.size * 2))
        with explained(self.target):
            inside.draw(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=90)
        self._write(jpeg.getvalue())
        self.drawn = jpeg.getvalue()

    def _read(self) -> bytes | None:
        with explained(self.target):
            return self.target.read_bytes() if self.target.is_file() else None

    def _write(self, data: bytes) -> None:
        with replacing(self.target) as draft:
            draft.write_bytes(data)


def _identity(file: str | Path) -> str:
    """A text that is equal for all spellings of one file's name."""
    with suppress(ValueError):  # a NUL, which is reported when the image is read
        return os.path.realpath(file).casefold()
    return ""


class JsonFile(Results):
    """The file of -out. It is emptied at once, so that a failed run leaves no earlier run's results in it."""

    def __init__(self, path: Path) -> None:
        with explained(path):
            if path.is_file() and path.suffix.lower() != ".json":
                with path.open("rb") as earlier:
                    if not RESULTS.match(earlier.read(64)):
                        raise DarkpyError(f"-out {path} would replace a file that holds no earlier results")
        super().__init__(Json(), path)
        self._append(Json.head.encode())
        self.begun = True


def save_labels(image: str, found: Detections) -> None:
    from darkpy.evaluation.labels import label_paths

    if os.path.lexists(target := label_paths(Path(image).absolute())[0]):
        message = f"{target} exists and is kept; the new labels are not saved"
        warnings.warn(message, DarkpyWarning, stacklevel=2)
    else:
        store(target, as_labels(found).encode())
