"""Drafted labels, as one data set that Darknet, CVAT, Ultralytics and readers of COCO all take."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath

from PIL import Image

from darkpy.errors import DarkpyError, explained
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.writers.destinations import Signature
from darkpy.pipeline.writers.folders import Folder, Labels, encoded, moment
from darkpy.pipeline.writers.records import as_json, as_utf8
from darkpy.vision.resize import Pixels
from darkpy.vision.results import Detections

INDEX = ""  # in the journal, the source of the INDEXES
INDEXES = ("data.yaml", "obj.data", "obj.names", "train.txt", "annotations.json")
LOSSLESS = (".png", ".bmp", ".tif", ".tiff", ".gif", ".pbm", ".pgm", ".ppm", ".pnm")
QUALITY = 95


class Export(Folder):
    option = "export"
    signature = Signature(b"darkpy export")
    names: Sequence[str]  # of the classes
    keeps_labels = False  # whether a label file that is already there was corrected, and must stay

    def name(self, stem: str, suffix: str, video: bool) -> str:
        # One flat folder, because some readers do not look into subfolders. Readers of train.txt end a name
        # at a line break, and a leading dot would hide the picture.
        return "-".join(" ".join(stem.splitlines()).split(os.sep)).lstrip(". ")

    def present(self) -> list[Path]:
        """The files here that a reader would take for part of the set."""
        inner = (file for name in ("images", "labels") for file in (self.path / name).glob("[!.]*"))
        return [*inner, *(file for name in INDEXES if os.path.lexists(file := self.path / name))]

    @staticmethod
    def render(frame: Frame, pixels: Pixels, found: Detections) -> tuple[str, bytes, bytes]:
        suffix = ".png" if not frame.timing and PurePath(frame.name).suffix.lower() in LOSSLESS else ".jpg"
        picture = encoded(Image.fromarray(pixels), suffix, Export.signature, QUALITY)
        return suffix, picture, Labels.render(frame, pixels, found)

    def save(self, frame: Frame, rendered: tuple[str, bytes, bytes]) -> None:
        suffix, picture, labels = rendered
        stem = self.places[frame.name]
        if frame.number is not None:
            stem += f"-{moment(frame, '-')}"
            while stem.casefold() in self.taken:  # a photo has this name
                stem += "+"
        self.put(frame.name, self.path / f"images/{stem}{suffix}", picture)
        # Ultralytics and supervision look under labels/. AlexeyAB's Darknet and CVAT look beside the picture.
        for file in (self.path / f"{folder}/{stem}.txt" for folder in ("labels", "images")):
            if self.keeps_labels and os.path.lexists(file):
                self.announce(frame.name, self.key(file), labels)
            else:
                self.put(frame.name, file, labels)

    def index(self, keys: Iterable[str]) -> None:
        """Write the files that describe the whole set, whose pictures are among the journal's `keys`."""
        images = [key.removeprefix("export/") for key in keys if key.startswith("export/images/")]
        images = [name for name in images if not name.endswith(".txt") and os.path.exists(self.path / name)]
        names = self.names
        texts = {
            # A JSON list is valid YAML. With no `path`, Ultralytics looks beside this file.
            "data.yaml": f"train: images\nval: images\nnc: {len(names)}\nnames: {as_json(list(names))}\n",
            "obj.data": f"classes = {len(names)}\ntrain = train.txt\nvalid = train.txt\nnames = obj.names\n"
            "backup = .\n",
            "obj.names": "".join(f"{name}\n" for name in names),
            "train.txt": "".join(f"./{name}\n" for name in images),
            "annotations.json": self._coco(images),
        }
        for name, text in texts.items():
            self.put(INDEX, self.path / name, text.encode(errors="surrogateescape"))

    def _coco(self, images: Sequence[str]) -> str:
        """Made from the files on disk, so that it covers earlier runs and corrections to their labels."""
        pictures, boxes, count = [], io.StringIO(), 0
        for number, file in enumerate((self.path / name for name in images), 1):
            with explained(file), Image.open(file) as picture:
                width, height = picture.size
            pictures.append({"id": number, "file_name": as_utf8(file.name), "width": width, "height": height})
            for class_id, x, y, w, h in _rows(self.path / f"labels/{file.stem}.txt"):
                pixels = (x - w / 2) * width, (y - h / 2) * height, w * width, h * height
                box = [max(0.0, round(value, 3)) for value in pixels]
                count += 1
                ids = {"id": count, "image_id": number, "category_id": int(class_id) + 1}
                shape = {"bbox": box, "area": round(box[2] * box[3], 3), "iscrowd": 0, "segmentation": []}
                boxes.write("," * (count > 1) + "\n" + as_json(ids | shape))
        categories = [{"id": i, "name": name, "supercategory": ""} for i, name in enumerate(self.names, 1)]
        info = {"description": "Model-labelled with darkpy"}
        start = as_json({"info": info, "licenses": [], "categories": categories, "images": pictures})
        return f'{start[:-1]}, "annotations": [{boxes.getvalue()}\n]}}\n'


def _rows(file: Path) -> Iterator[tuple[float, float, float, float, float]]:
    with explained(file):
        lines = file.read_text("utf-8-sig", "replace").splitlines() if file.exists() else []
    for line in filter(str.strip, lines):
        try:
            class_id, x, y, w, h = map(float, line.split())
        except ValueError:
            raise DarkpyError(f"{file}: {line!r:.80} is not `class x y width height`") from None
        yield class_id, x, y, w, h
