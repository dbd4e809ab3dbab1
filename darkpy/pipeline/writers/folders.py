"""Drawings, crops and label files, in folders that mirror the tree of the inputs."""

import io
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from darkpy.errors import explained
from darkpy.pipeline.addresses import is_stream, public_name
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.sources import is_video
from darkpy.pipeline.writers.destinations import Inputs, Refused, Signature, absolute, plain, store
from darkpy.pipeline.writers.records import rows_of
from darkpy.vision.resize import Pixels
from darkpy.vision.results import Detections

if TYPE_CHECKING:
    from darkpy.pipeline.writers.video_file import VideoWriter

DRAWABLE = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff")


class Folder(ABC):
    """A folder that gets files for each frame.

    `render` makes their content, which is the costly part, and may run on any thread or machine. `save` then
    writes that content, in the order of the frames.
    """

    signature: Signature | None = None
    distinction = ""  # added to a name that another source has taken; if empty, the source's extension is

    def __init__(self, path: Path) -> None:
        self.path = path
        self.inside = os.path.realpath(path).rstrip(os.sep) + os.sep, absolute(path).rstrip(os.sep) + os.sep

    def made(self, file: str | Path) -> bool:
        """Whether an earlier run saved this file here."""
        return bool(self.signature and absolute(file).startswith(self.inside) and self.signature.signs(file))

    def plan(self, inputs: Inputs) -> None:
        """Name every source's output now, so that no name depends on where a run starts or what fails."""
        self.inputs, self.taken = inputs, set[str]()  # casefolded, since some file systems ignore case
        self.places: dict[str, str] = {}
        for name, place in zip(inputs.names, inputs.places(), strict=True):
            stem, suffix = os.path.splitext(place)  # five times as fast as Path
            while (wanted := self.name(stem, suffix, is_video(name))).casefold() in self.taken:
                stem += self.distinction or suffix or "+"
            self.taken.add(wanted.casefold())
            self.places[public_name(name)] = wanted

    def name(self, stem: str, suffix: str, video: bool) -> str:
        return f"{stem}{suffix}.frames" if video else stem

    def target(self, frame: Frame, ending: str = "") -> Path:
        number = "" if frame.number is None else f"/{frame.number:06}"
        return self.path / f"{self.places[frame.name]}{number}{ending}"

    def vacant(self, target: Path, replace: bool = True) -> Path:
        """`target`, or a similar name if the user has a file there. `replace` lets darkpy's own files go."""

        def is_users(file: Path) -> bool:
            return os.path.lexists(file) and not (replace and self.made(file) and file not in self.inputs)

        if is_users(target):
            while is_users(target) or self._key(target) in self.taken:
                target = target.with_stem(f"{target.stem}.boxes")
            self.taken.add(self._key(target))
        return target

    def _key(self, target: Path) -> str:
        return str(target.relative_to(self.path)).casefold()

    def has(self, name: str) -> bool:
        """Whether an earlier run certainly saved all the files of this source."""
        return False

    @staticmethod
    @abstractmethod
    def render(frame: Frame, pixels: Pixels, found: Detections) -> Any: ...

    @abstractmethod
    def save(self, frame: Frame, rendered: Any) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """Called after each source."""


class Drawings(Folder):
    signature = Signature(b"darkpy drawing")
    distinction = ".boxes"
    video_writer: "VideoWriter | None" = None
    latest: Path | None = None

    def name(self, stem: str, suffix: str, video: bool) -> str:
        return stem + _drawn_suffix(suffix, video)

    def has(self, name: str) -> bool:
        file = self.path / self.places[name]
        return not is_video(name) and self.made(file) and file not in self.inputs

    @staticmethod
    def render(frame: Frame, pixels: Pixels, found: Detections) -> bytes | Pixels:
        if frame.timing:
            return np.asarray(found.draw(pixels)) if len(found) else pixels
        suffix = _drawn_suffix(Path(frame.name).suffix, video=False)
        return _encoded(found.draw(pixels), suffix, Drawings.signature)

    def save(self, frame: Frame, rendered: bytes | Pixels) -> None:
        if not self.video_writer:  # a stream cannot be replayed, so its earlier recording is never replaced
            self.latest = self.vacant(self.path / self.places[frame.name], replace=not is_stream(frame.name))
        assert self.latest
        if isinstance(rendered, bytes):
            return store(self.latest, rendered)
        from darkpy.pipeline.writers.video_file import VideoWriter

        assert frame.timing
        self.video_writer = self.video_writer or VideoWriter(
            self.latest, rendered, frame.timing, self.signature.decode()
        )
        self.video_writer.add(rendered, frame.timing)

    def finish(self) -> None:
        video_writer, self.video_writer = self.video_writer, None
        if video_writer:
            video_writer.close()


class Crops(Folder):
    signature = Signature(b"darkpy crop")

    @staticmethod
    def render(frame: Frame, pixels: Pixels, found: Detections) -> dict[str, bytes]:
        crops, (width, height) = {}, found.size
        for rank, (_, label, _, (x1, y1, x2, y2)) in enumerate(rows_of(found)):
            left, top = min(int(x1), width - 1), min(int(y1), height - 1)
            crop = pixels[top : max(math.ceil(y2), top + 1), left : max(math.ceil(x2), left + 1)]
            crops[f".{rank}-{plain(label)}.jpg"] = _encoded(Image.fromarray(crop), ".jpg", Crops.signature)
        return crops

    def save(self, frame: Frame, rendered: dict[str, bytes]) -> None:
        for ending, content in rendered.items():
            store(self.vacant(self.target(frame, ending)), content)


class Labels(Folder):
    def has(self, name: str) -> bool:
        return not is_video(name) and os.path.lexists(self.path / f"{self.places[name]}.txt")

    @staticmethod
    def render(frame: Frame, pixels: Pixels, found: Detections) -> bytes:
        width, height = found.size
        return "".join(
            f"{i} {(x1 + x2) / 2 / width:.6f} {(y1 + y2) / 2 / height:.6f}"
            f" {(x2 - x1) / width:.6f} {(y2 - y1) / height:.6f}\n"
            for i, _, _, (x1, y1, x2, y2) in rows_of(found)
        ).encode()

    def save(self, frame: Frame, rendered: bytes) -> None:
        """Never replace a label file: it may be ground truth, and nothing marks it as darkpy's own."""
        if not os.path.lexists(target := self.target(frame, ".txt")):
            return store(target, rendered)
        with explained(target):
            if target.read_bytes() != rendered:
                raise Refused(f"{target} holds other labels, and is left as it is")


def fresh(names: Iterable[str], typed: Iterable[str], folders: Iterable[Folder]) -> list[str]:
    """The names without repeats. Pictures that darkpy saved in `folders` are dropped, unless `typed`."""
    asked, kept = set(typed), list(dict.fromkeys(names))
    for folder in folders:
        kept = [name for name in kept if name in asked or not folder.made(name)]
    return kept


def _drawn_suffix(suffix: str, video: bool) -> str:
    kept, other = ((".mp4", ".mov"), ".mp4") if video else (DRAWABLE, ".png")
    return suffix if suffix.lower() in kept else suffix + other


def _encoded(image: Image.Image, suffix: str, signature: Signature) -> bytes:
    file = io.BytesIO()
    file.name = f"picture{suffix}"  # given a format in place of a name, Pillow imports five plugins
    options = {"quality": 90} if suffix.lower() not in (".tif", ".tiff") else {}
    with explained("encoding the picture"):
        image.save(file, exif=signature.exif(), compress_level=1, **options)  # type: ignore[arg-type]
    return file.getvalue()
