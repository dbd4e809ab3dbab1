"""Every detection and object of a data set, in two compact tables, with which found which."""

import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darkpy.evaluation.curves import Curve
from darkpy.vision.resize import Size
from darkpy.vision.results import Detections

Table = NDArray[np.void]

# `kind` is the class as the data set numbers it, and `xyxy` is in pixels.
TRUTH = [("image", "i4"), ("kind", "i4"), ("xyxy", "4f4")]
# `claim` is the row of the object that was found, FALSE or EXCUSED. `match` is that of `Curve.matches`.
FOUND = [*TRUTH, ("score", "f4"), ("claim", "i4"), ("match", "f4")]
FALSE = -1
EXCUSED = -2  # neither right nor wrong: on a crowd or a difficult object, or past COCO's 100 of a class


class Pass(NamedTuple):
    """One run of a model over a data set."""

    found: Table  # by image, and in each image best first
    sizes: list[Size]
    seconds: float


class Marks(NamedTuple):
    """A pass whose detections have been judged."""

    images: Sequence[Path]
    truths: Table  # by image; only the objects that must be found
    found: Table
    seconds: float

    def curve(self, kind: int) -> Curve:
        own = self.found[(self.found["kind"] == kind) & (self.found["claim"] != EXCUSED)]
        truths = int(np.count_nonzero(self.truths["kind"] == kind))
        return Curve.ranked(truths, own["score"].astype(float), own["match"].astype(float))


def gather(results: Iterable[Detections], kinds: Mapping[int, int]) -> Pass:
    """Collect each image's detections, all FALSE so far. A class that is not in `kinds` is left out."""
    start, tables, sizes = time.perf_counter(), [], []
    for image, found in enumerate(results):
        rows = np.zeros(len(found), FOUND)
        rows["kind"] = [kinds.get(class_id, -1) for class_id in found.class_id.tolist()]
        rows["image"], rows["xyxy"], rows["score"], rows["claim"] = image, found.xyxy, found.confidence, FALSE
        tables.append(rows[rows["kind"] >= 0])
        sizes.append(found.size)
    return Pass(np.concatenate(tables), sizes, time.perf_counter() - start)


def by_image(table: Table, images: int) -> list[Table]:
    """A view of each image's rows."""
    return np.split(table, table["image"].searchsorted(np.arange(1, images)))
