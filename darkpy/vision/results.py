"""What a model finds in one picture, as parallel arrays, best first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from darkpy.errors import DarkpyError
from darkpy.graph import Array
from darkpy.limits import non_negative
from darkpy.vision.image import Picture, read_pixels
from darkpy.vision.resize import Pixels

Selection = slice | Sequence[int] | NDArray[np.bool_] | NDArray[np.integer[Any]]
TABLE_ROWS = 100  # the most that a notebook is sent


@dataclass(frozen=True, eq=False)
class Classes:
    class_id: NDArray[np.intp]  # (N,)
    confidence: Array  # (N,)
    labels: list[str]

    def __len__(self) -> int:
        return len(self.class_id)


class Detection(NamedTuple):
    """One object, in plain Python values."""

    class_id: int
    label: str
    confidence: float
    xyxy: tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Detections(Classes):
    xyxy: Array  # (N, 4), in pixels of the upright picture, clipped to it
    size: tuple[int, int]  # the picture's width and height

    @overload
    def __getitem__(self, index: Selection) -> "Detections": ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, index: SupportsIndex) -> Detection: ...
    def __getitem__(self, index: Any) -> "Detection | Detections":
        """One object for a number. For a slice, a mask or a list of numbers, those objects."""
        rows = np.arange(len(self))[index]
        if rows.ndim == 0:
            return next(iter(self[[int(rows)]]))
        columns = {name: getattr(self, name)[rows] for name in ("class_id", "confidence", "xyxy")}
        return replace(self, labels=[self.labels[row] for row in rows], **columns)

    def __iter__(self) -> Iterator[Detection]:
        boxes = map(tuple, self.xyxy.tolist())
        return map(Detection, self.class_id.tolist(), self.labels, self.confidence.tolist(), boxes)

    @property
    def xywh(self) -> Array:
        """(N, 4): each box's left, top, width and height, as in COCO and OpenCV."""
        return np.hstack([self.xyxy[:, :2], self.xyxy[:, 2:] - self.xyxy[:, :2]])

    def to_dicts(self) -> list[dict[str, Any]]:
        """The objects as they stand in a JSON record."""
        return [
            {"class_id": i, "label": label, "confidence": round(score, 6), "xyxy": [round(x, 3) for x in box]}
            for i, label, score, box in self
        ]

    def draw(self, image: Picture, *, labels: bool = True, bgr: bool = False) -> Image.Image:
        """An RGB copy of the picture with the boxes on it and, with `labels`, their names and confidences."""
        from darkpy.vision.draw import draw

        return draw(self._pixels(image, bgr), self.xyxy, self.class_id, self.confidence, self.labels, labels)

    def crops(self, image: Picture, margin: float = 0.0, *, bgr: bool = False) -> list[Image.Image]:
        """Each object's part of the picture. Every side gains `margin` times the box's width or height."""
        margin, pixels = non_negative("margin", margin), self._pixels(image, bgr)

        def span(start: float, end: float, length: int) -> slice:
            extra = margin * (end - start)
            first = int(min(max(0, start - extra), length - 1))
            return slice(first, max(first + 1, math.ceil(min(end + extra, length))))

        width, height = self.size
        return [
            Image.fromarray(pixels[span(y1, y2, height), span(x1, x2, width)])
            for x1, y1, x2, y2 in self.xyxy.tolist()
        ]

    def _pixels(self, image: Picture, bgr: bool) -> Pixels:
        pixels = read_pixels(image, bgr=bgr)
        if (size := pixels.shape[1::-1]) != self.size:
            given, searched = (f"{width}x{height}" for width, height in (size, self.size))
            raise DarkpyError(f"the image is {given}, but these objects were found in one of {searched}")
        return pixels

    def _repr_html_(self) -> str:
        """The table that a notebook shows."""
        from html import escape

        def row(tag: str, *cells: object) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

        rows = [row("th", "", "label", "class_id", "confidence", "x1", "y1", "x2", "y2")]
        for rank, (i, label, score, box) in enumerate(self[:TABLE_ROWS]):
            rows.append(row("td", rank, label, i, f"{score:.2f}", *(f"{x:.1f}" for x in box)))
        shown = f"the first {TABLE_ROWS} of " * (len(self) > TABLE_ROWS)
        caption = f"{shown}{len(self):,} found in {self.size[0]}x{self.size[1]}"
        # These classes keep MathJax from reading the dollar signs in labels as formulas.
        start = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{start}<caption>{caption}</caption>{''.join(rows)}</table>"
