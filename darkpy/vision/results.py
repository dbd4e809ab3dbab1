"""What a model finds in one picture, as parallel arrays, best first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, NamedTuple, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from darkpy.errors import DarkpyError
from darkpy.graph import Array
from darkpy.limits import non_negative
from darkpy.vision.image import Picture, read_pixels
from darkpy.vision.resize import Pixels

Selection = slice | Sequence[int] | NDArray[np.bool_] | NDArray[np.integer[Any]]
TABLE_ROWS = 100  # the most that a notebook is sent
BLUR_CELLS = 6  # a blurred box keeps at most this many averages across and down, however large it is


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
    track_id: int | None = None


class Crossing(NamedTuple):
    """A tracked object has passed a line."""

    line: int  # its place among the lines, from 0
    track_id: int
    label: str  # the one that the object has had most often
    direction: str  # left, right, up or down


@dataclass(frozen=True, eq=False)
class Detections(Classes):
    xyxy: Array  # (N, 4), in pixels of the upright picture, clipped to it
    size: tuple[int, int]  # the picture's width and height
    track_id: list[int | None] | None = None  # if objects are tracked; each has None until it is confirmed
    crossings: list[Crossing] | None = None  # since the frame before, if there are lines

    @overload
    def __getitem__(self, index: Selection) -> Detections: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, index: SupportsIndex) -> Detection: ...
    def __getitem__(self, index: Any) -> Detection | Detections:
        """One object for a number. For a slice, a mask or a list of numbers, those objects."""
        rows = np.arange(len(self))[index]
        if rows.ndim == 0:
            return next(iter(self[[int(rows)]]))
        columns = {name: getattr(self, name)[rows] for name in ("class_id", "confidence", "xyxy")}
        tracks = self.track_id and [self.track_id[row] for row in rows]
        return replace(self, labels=[self.labels[row] for row in rows], track_id=tracks, **columns)

    def __iter__(self) -> Iterator[Detection]:
        boxes, tracks = map(tuple, self.xyxy.tolist()), self.track_id or repeat(None)
        ids, scores = self.class_id.tolist(), self.confidence.tolist()
        return map(Detection, ids, self.labels, scores, boxes, tracks, strict=False)

    @property
    def xywh(self) -> Array:
        """(N, 4): each box's left, top, width and height, as in COCO and OpenCV."""
        return np.hstack([self.xyxy[:, :2], self.xyxy[:, 2:] - self.xyxy[:, :2]])

    def to_dicts(self) -> list[dict[str, Any]]:
        """The objects as they stand in a JSON record."""
        return [
            {"class_id": i, "label": label, "confidence": round(score, 6), "xyxy": [round(x, 3) for x in box]}
            | ({} if self.track_id is None else {"track_id": track})
            for i, label, score, box, track in self
        ]

    def draw(self, image: Picture, *, labels: bool = True, bgr: bool = False) -> Image.Image:
        """An RGB copy of the picture with the boxes on it and, with `labels`, their names and confidences."""
        from darkpy.vision.draw import draw

        pixels, tracks = self._pixels(image, bgr), self.track_id or [None] * len(self)
        return draw(pixels, self.xyxy, self.class_id, self.confidence, self.labels if labels else [], tracks)

    def blur(self, image: Picture, *, bgr: bool = False) -> Image.Image:
        """An RGB copy of the picture in which each box is too blurred to recognise."""
        blurred = Image.fromarray(self._pixels(image, bgr))
        for box in self._regions(0):
            size = box[2] - box[0], box[3] - box[1]
            across, down = (max(1, min(BLUR_CELLS, side // 8)) for side in size)
            coarse = blurred.resize((across, down), Image.Resampling.BOX, box)
            blurred.paste(coarse.resize(size, Image.Resampling.BILINEAR), box)
        return blurred

    def inside(self, polygon: ArrayLike) -> NDArray[np.bool_]:
        """Which boxes have their centre within a polygon of (x, y) corners, in pixels or all as fractions."""
        from darkpy.vision.regions import contains, in_pixels, points

        centres = (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2
        return contains(in_pixels(points("a zone", polygon, 3), self.size), centres)

    def crops(self, image: Picture, margin: float = 0.0, *, bgr: bool = False) -> list[Image.Image]:
        """Each object's part of the picture. Every side gains `margin` times the box's width or height."""
        boxes, pixels = self._regions(non_negative("margin", margin)), self._pixels(image, bgr)
        return [Image.fromarray(pixels[top:bottom, left:right]) for left, top, right, bottom in boxes]

    def _regions(self, margin: float) -> list[tuple[int, int, int, int]]:
        """Each box, widened, in whole pixels within the picture, and never empty."""

        def span(start: float, end: float, length: int) -> tuple[int, int]:
            extra = margin * (end - start)
            first = int(min(max(0, start - extra), length - 1))
            return first, max(first + 1, math.ceil(min(end + extra, length)))

        (width, height), boxes = self.size, self.xyxy.tolist()
        spans = ((span(x1, x2, width), span(y1, y2, height)) for x1, y1, x2, y2 in boxes)
        return [(left, top, right, bottom) for (left, right), (top, bottom) in spans]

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
        for rank, (i, label, score, box, _) in enumerate(self[:TABLE_ROWS]):
            rows.append(row("td", rank, label, i, f"{score:.2f}", *(f"{x:.1f}" for x in box)))
        shown = f"the first {TABLE_ROWS} of " * (len(self) > TABLE_ROWS)
        caption = f"{shown}{len(self):,} found in {self.size[0]}x{self.size[1]}"
        # These classes keep MathJax from reading the dollar signs in labels as formulas.
        start = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{start}<caption>{caption}</caption>{''.join(rows)}</table>"
