"""The mean average precision of Darknet's `detector map`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from darkpy.errors import DarkpyError
from darkpy.evaluation.curves import Curve
from darkpy.evaluation.labels import Example
from darkpy.evaluation.marks import EXCUSED, TRUTH, Marks, Table, by_image, gather
from darkpy.evaluation.run import detections
from darkpy.graph import Array
from darkpy.limits import fraction
from darkpy.model import Model
from darkpy.vision.nms import Indices, corners, overlap
from darkpy.vision.resize import Size
from darkpy.vision.results import Detections


@dataclass(frozen=True)
class MeanAP:
    """`curves[i].counts(0.25)` has class i's TP, FP and FN at that confidence. `overall` pools them all."""

    curves: list[Curve]  # by class; a true positive's match is its IoU
    points: int
    marks: Marks

    @property
    def aps(self) -> list[float]:
        return [curve.ap(self.points) for curve in self.curves]

    @property
    def map(self) -> float:
        """As in Darknet, a class with no objects counts as 0."""
        return float(np.mean(self.aps))

    @property
    def overall(self) -> Curve:
        return Curve.pooled(self.curves)


def mean_ap(
    model: Model,
    examples: Sequence[Example],
    iou: float = 0.5,
    points: int = 0,
    *,
    kinds: Mapping[int, int] | None = None,
    **options: Any,
) -> MeanAP:
    """Run a model over `read_examples(...)`. `points` is 0 for the exact area, or 11 or 101 to sample it.

    `kinds` gives the labels' number for each class to score, where it is not the model's. The options are
    those of `Model.detect`.
    """
    if points < 0 or points == 1:
        raise DarkpyError(f"points must be 0, or 2 or more, not {points}")
    found = detections(model, [example.image for example in examples], clip=False, **options)
    kinds = kinds or {i: i for i in range(model.graph.classes)}
    return judge(examples, found, kinds, fraction("iou", iou), points)


def average_iou(curve: Curve, threshold: float) -> float:
    """The mean IoU of the detections above a confidence. A false positive counts as 0."""
    passed = curve.matches[curve.scores > threshold]
    return float(passed.sum() / max(1, len(passed)))


def judge(
    examples: Sequence[Example],
    results: Iterable[Detections],
    kinds: Mapping[int, int],
    iou: float,
    points: int,
) -> MeanAP:
    found, sizes, seconds = gather(results, kinds)
    scored = sorted(set(kinds.values()))
    tables, start = [], 0
    for image, (example, rows, size) in enumerate(
        zip(examples, by_image(found, len(sizes)), sizes, strict=True)
    ):
        labels = example.truths[np.isin(example.truths[:, 0], scored)]
        nearest, closeness = _nearest(rows, size, labels)
        linked = np.flatnonzero(closeness > iou)
        # An object's best detection matches it. The others are false, even if they overlap another object.
        first = linked[np.unique(nearest[linked], return_index=True)[1]]
        rows["claim"][first], rows["match"][first] = start + nearest[first], closeness[first]
        rows["claim"][(closeness <= iou) & (_nearest(rows, size, example.difficult)[1] > iou)] = EXCUSED

        truths = np.zeros(len(labels), TRUTH)
        truths["image"], truths["kind"] = image, labels[:, 0]
        truths["xyxy"] = corners(labels[:, 1:]) * (size * 2)
        tables.append(truths)
        start += len(truths)
    marks = Marks([example.image for example in examples], np.concatenate(tables), found, seconds)
    return MeanAP([marks.curve(kind) for kind in scored], points, marks)


def _nearest(found: Table, size: Size, labels: Array) -> tuple[Indices, Array]:
    """For each detection, the object of its class that it overlaps most, and their IoU."""
    if not len(labels):
        return np.zeros(len(found), np.intp), np.zeros(len(found), np.float32)
    boxes = (found["xyxy"] / (size * 2)).astype(np.float32)
    ious = np.nan_to_num(overlap(boxes.T[:, :, None], corners(labels[:, 1:]).T[:, None]))
    ious *= found["kind"][:, None] == labels[:, 0]
    return ious.argmax(axis=1), ious.max(axis=1)
