"""The files that `detector test` writes. Unlike Darknet, darkpy avoids overwriting the user's own."""

import io
import os
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from itertools import count, filterfalse
from pathlib import Path

from darkpy.cli.darknet.layouts import as_json, as_labels
from darkpy.errors import DarkpyError, DarkpyWarning, explained
from darkpy.pipeline.frame import Frame
from darkpy.system import store
from darkpy.vision.resize import Pixels
from darkpy.vision.results import Detections

# The start of a file that -out wrote, here or in Darknet. It may hold no image, or be cut short.
RESULTS = re.compile(rb'\s*(\[\s*(\{\s*"frame_id":|\]?\s*$)|$)')
MARK = b"drawn by darkpy"  # a comment in the JPEG's header


class Predictions:
    """predictions.jpg, which each image's drawing replaces, unless that file is itself an input.

    Scripts look for the drawing under that name, so a picture there that darkpy did not draw is copied first.
    """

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
                store(self.target, self.before)
            self.target, self.before, self.drawn = self.target.with_suffix(".boxes.jpg"), None, b""

    def draw(self, pixels: Pixels, found: Detections) -> None:
        if not self.drawn:
            self.before = self._read()
            if self.before and MARK not in self.before[:512]:
                self._keep(self.before)
        inside = replace(found, xyxy=found.xyxy.clip(0, found.size * 2))
        with explained(self.target):
            inside.draw(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=90, comment=MARK)
        store(self.target, jpeg.getvalue())
        self.drawn = jpeg.getvalue()

    def _keep(self, picture: bytes) -> None:
        copies = (self.target.with_suffix(f".kept{number}.jpg") for number in count(1))
        copy = next(filterfalse(os.path.lexists, copies))
        store(copy, picture)
        message = f"darkpy did not draw the {self.target} that was here, so it is kept as {copy}"
        warnings.warn(message, DarkpyWarning, stacklevel=2)

    def _read(self) -> bytes | None:
        with explained(self.target):
            return self.target.read_bytes() if self.target.is_file() else None


def _identity(file: str | Path) -> str:
    """A text that is equal for all spellings of one file's name."""
    with suppress(ValueError):  # a NUL, which is reported when the image is read
        return os.path.realpath(file).casefold()
    return ""


class JsonFile:
    """The file of -out. It is emptied at once, so that a failed run leaves no earlier run's results in it."""

    END = b"\n]"

    def __init__(self, path: Path, force: bool) -> None:
        self.path, self.joint = path, b""
        with explained(path):
            if path.is_file() and not force:
                with path.open("rb") as earlier:
                    if not RESULTS.match(earlier.read(64)):
                        problem = "would replace a file that holds no earlier results; --force allows that"
                        raise DarkpyError(f"-out {path} {problem}")
            self.stream = path.open("wb")
        self._append(b"[\n")

    def write(self, frame: Frame, found: Detections) -> None:
        self._append(self.joint + as_json(frame, found).encode(errors="backslashreplace"))
        self.joint = b", \n"

    def close(self) -> None:
        with explained(self.path), self.stream:
            self.stream.write(self.END)

    def _append(self, data: bytes) -> None:
        """A file is valid JSON after every write, because the next one goes over the closing bracket."""
        with explained(self.path):
            if self.stream.seekable():
                self.stream.write(data + self.END)
                self.stream.seek(-len(self.END), os.SEEK_CUR)
            else:
                self.stream.write(data)
            self.stream.flush()


def save_labels(image: str, found: Detections) -> None:
    from darkpy.evaluation.labels import label_paths

    if os.path.lexists(target := label_paths(Path(image).absolute())[0]):
        message = f"{target} exists and is kept; the new labels are not saved"
        warnings.warn(message, DarkpyWarning, stacklevel=2)
    else:
        store(target, as_labels(found).encode())
