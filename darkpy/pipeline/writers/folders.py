"""Drawings, crops and label files, in folders that mirror the tree of the inputs."""

import errno
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from darkpy.errors import DarkpyError, explained
from darkpy.pipeline.addresses import is_stream
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.scene import PLAIN, Scene
from darkpy.pipeline.sources import is_video
from darkpy.pipeline.writers.destinations import Inputs, Refused, Signature, absolute, plain
from darkpy.system import store
from darkpy.vision.resize import Pixels
from darkpy.vision.results import Detections

if TYPE_CHECKING:
    from darkpy.pipeline.writers.video_file import VideoWriter

DRAWABLE = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff")
LONGEST_RECORDING = 3600  # seconds of a camera in one file, whose index stays in memory until it is closed


class Folder(ABC):
    """A folder that gets files for each frame.

    `render` makes their content, which is the costly part, and may run on any thread or machine. `save` then
    writes that content, in the order of the frames.
    """

    option: str  # the command's option that asks for this folder, without its dashes
    signature: Signature | None = None
    distinction = ""  # added to a name that another source has taken; if empty, the source's extension is

    def __init__(self, path: Path) -> None:
        self.path = path
        # A journal puts itself here, to hear of each file's source, key and content.
        self.announce: Callable[[str, str, bytes | None], None] = lambda *_: None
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
            self.places[name] = wanted

    def name(self, stem: str, suffix: str, video: bool) -> str:
        return f"{stem}{suffix}.frames" if video else stem

    def target(self, frame: Frame, ending: str = "") -> Path:
        number = "" if frame.number is None else f"/{moment(frame, '/')}"
        return self.path / f"{self.places[frame.name]}{number}{ending}"

    def vacant(self, target: Path, replace: bool = True) -> Path:
        """`target`, or a similar name if the user has a file there. `replace` lets darkpy's own files go."""

        def is_users(file: Path) -> bool:
            return os.path.lexists(file) and not (replace and self.made(file) and file not in self.inputs)

        if is_users(target):
            while is_users(target) or self._taken_as(target) in self.taken:
                target = target.with_stem(f"{target.stem}.boxes")
            self.taken.add(self._taken_as(target))
        return target

    def _taken_as(self, target: Path) -> str:
        return str(target.relative_to(self.path)).casefold()

    def key(self, file: Path) -> str:
        """A file's name in the journal, which stays true when the folder is moved."""
        return f"{self.option}/{file.relative_to(self.path).as_posix()}"

    def put(self, source: str, target: Path, content: bytes) -> None:
        self.announce(source, self.key(target), content)  # first, so that a kill leaves no unknown file
        try:
            store(target, content)
        except DarkpyError as error:
            if getattr(error.__cause__, "errno", None) == errno.ENAMETOOLONG:
                raise Refused(f"{target}: the name is too long") from error
            raise

    def renderer(self) -> Callable[[Frame, Pixels, Detections], Any]:
        """`render`, in a form that can be sent to another machine."""
        return self.render

    @staticmethod
    @abstractmethod
    def render(frame: Frame, pixels: Pixels, found: Detections) -> Any: ...

    @abstractmethod
    def save(self, frame: Frame, rendered: Any) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """Called after each source but a camera."""

    def close(self) -> None:
        self.finish()


class Drawings(Folder):
    option = "save"
    signature = Signature(b"darkpy drawing")
    distinction = ".boxes"
    latest: Path | None = None

    def __init__(self, path: Path, scene: Scene = PLAIN) -> None:
        super().__init__(path)
        self.scene = scene
        self.videos: dict[str | None, VideoWriter] = {}  # one for each camera, and one for the present file

    def renderer(self) -> Callable[[Frame, Pixels, Detections], Any]:
        return partial(self.render, scene=self.scene)

    def name(self, stem: str, suffix: str, video: bool) -> str:
        return stem + _drawn_suffix(suffix, video)

    @staticmethod
    def render(frame: Frame, pixels: Pixels, found: Detections, scene: Scene = PLAIN) -> bytes | Pixels:
        if frame.timing:
            return (
                np.asarray(scene.draw(pixels, found)) if len(found) or scene.zones or scene.lines else pixels
            )
        suffix = _drawn_suffix(Path(frame.name).suffix, video=False)
        return encoded(scene.draw(pixels, found), suffix, Drawings.signature)

    def save(self, frame: Frame, rendered: bytes | Pixels) -> None:
        target = self.path / self.places[frame.name]
        if isinstance(rendered, bytes):
            if frame.number is not None:  # a page of a TIFF
                target = target.with_name(f"{target.name}.frames") / f"{frame.number:06}{target.suffix}"
            self.latest = self.vacant(target)
            return self.put(frame.name, self.latest, rendered)
        from darkpy.pipeline.writers.video_file import VideoWriter

        assert frame.timing
        source = frame.camera
        video = self.videos.get(source)
        if frame.live and video and video.seconds(frame.timing) >= LONGEST_RECORDING:
            self.videos.pop(source).close()
        if source not in self.videos:
            # A stream cannot be replayed, so its earlier recording is never replaced.
            self.latest = self.vacant(self.video_name(frame, target), replace=not is_stream(frame.name))
            self.announce(frame.name, self.key(self.latest), None)
            self.videos[source] = VideoWriter(self.latest, rendered, frame, self.signature.decode())
        self.videos[source].add(rendered, frame.timing)

    def video_name(self, frame: Frame, target: Path) -> Path:
        start = moment(frame, "-").rpartition("-")[0]  # in whole seconds
        return target.with_stem(f"{target.stem}.{start}") if frame.live else target

    def finish(self) -> None:
        if video := self.videos.pop(None, None):
            video.close()

    def close(self) -> None:
        with ExitStack() as stack:
            while self.videos:
                stack.callback(self.videos.popitem()[1].close)


class Crops(Folder):
    option = "crops"
    signature = Signature(b"darkpy crop")

    def __init__(self, path: Path, margin: float) -> None:
        super().__init__(path)
        self.margin = margin

    def renderer(self) -> Callable[[Frame, Pixels, Detections], Any]:
        return partial(self.render, margin=self.margin)

    @staticmethod
    def render(frame: Frame, pixels: Pixels, found: Detections, margin: float = 0) -> dict[str, bytes]:
        crops = zip(found.labels, found.crops(pixels, margin), strict=True)
        return {
            f".{rank}-{plain(label)}.jpg": encoded(crop, ".jpg", Crops.signature)
            for rank, (label, crop) in enumerate(crops)
        }

    def save(self, frame: Frame, rendered: dict[str, bytes]) -> None:
        for ending, content in rendered.items():
            self.put(frame.name, self.vacant(self.target(frame, ending), replace=not frame.live), content)


class Labels(Folder):
    option = "labels"

    @staticmethod
    def render(frame: Frame, pixels: Pixels, found: Detections) -> bytes:
        width, height = found.size
        return "".join(
            f"{i} {(x1 + x2) / 2 / width:.6f} {(y1 + y2) / 2 / height:.6f}"
            f" {(x2 - x1) / width:.6f} {(y2 - y1) / height:.6f}\n"
            for i, _, _, (x1, y1, x2, y2), _ in found
        ).encode()

    def save(self, frame: Frame, rendered: bytes) -> None:
        """Never replace a label file: even one that darkpy drafted may since have been approved."""
        if not os.path.lexists(target := self.target(frame, ".txt")):
            return self.put(frame.name, target, rendered)
        with explained(target):
            if target.read_bytes() != rendered:
                raise Refused(f"{target} holds other labels, and is left as it is")
        self.announce(frame.name, self.key(target), rendered)


def moment(frame: Frame, separator: str) -> str:
    """A frame's part of a file's name: its number or, since a camera's start again, its time in UTC."""
    if frame.live and frame.time:
        return datetime.fromtimestamp(frame.time, UTC).strftime(f"%Y-%m-%d{separator}%H%M%S-%f")
    return f"{frame.number:06}"


def fresh(names: Iterable[str], typed: Iterable[str], folders: Iterable[Folder]) -> list[str]:
    """The names without repeats. Pictures that darkpy saved in `folders` are dropped, unless `typed`."""
    asked, kept = set(typed), list(dict.fromkeys(names))
    for folder in folders:
        kept = [name for name in kept if name in asked or not folder.made(name)]
    return kept


def _drawn_suffix(suffix: str, video: bool) -> str:
    kept, other = ((".mp4", ".mov"), ".mp4") if video else (DRAWABLE, ".png")
    return suffix if suffix.lower() in kept else suffix + other


def encoded(image: Image.Image, suffix: str, signature: Signature, quality: int = 90) -> bytes:
    file = io.BytesIO()
    file.name = f"picture{suffix}"  # given a format in place of a name, Pillow imports five plugins
    options = {"quality": quality} if suffix.lower() not in (".tif", ".tiff") else {}
    with explained("encoding the picture"):
        image.save(file, exif=signature.exif(), compress_level=1, **options)  # type: ignore[arg-type]
    return file.getvalue()
