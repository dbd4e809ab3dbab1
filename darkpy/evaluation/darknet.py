"""The mean average precision of Darknet's `detector map`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from darkpy.errors import DarkpyError
from darkpy.evaluation.curves import Curve, Floats
from darkpy.evaluation.labels import Example
from darkpy.evaluation.run import detections
from darkpy.graph import Array
from darkpy.limits import fraction
from darkpy.model import Model
from darkpy.vision.nms import Indices, corners, overlap
from darkpy.vision.results import Detections


@dataclass(frozen=True)
class MeanAP:
    """`curves[i].counts(0.25)` has class i's TP, FP and FN at that confidence. `overall` pools them all."""

    curves: list[Curve]  # by class; a true positive's match is its IoU
    points: int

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
    model: Model, examples: Sequence[Example], iou: float = 0.5, points: int = 0, **options: Any
) -> MeanAP:
    """Run a model over `read_examples(...)`. `points` is 0 for the exact area, or 11 or 101 to sample it.

    The options are those of `Model.detect`.
    """
    if points < 0 or points == 1:
        raise DarkpyError(f"points must be 0, or 2 or more, not {points}")
    found = detections(model, [example.image for example in examples], clip=False, **options)
    return MeanAP(judge(examples, found, model.graph.classes, fraction("iou", iou)), points)


def average_iou(curve: Curve, threshold: float) -> float:
    """The mean IoU of the detections above a confidence. A false positive counts as 0."""
    passed = curve.matches[curve.scores > threshold]
    return float(passed.sum() / max(1, len(passed)))


def judge(examples: Sequence[Example], found: Iterable[Detections], classes: int, iou: float) -> list[Curve]:
    judged = [_judge_one(*pair, iou) for pair in zip(examples, found, strict=True)]
    kinds, scores, matches = np.hstack(judged)
    truths = np.concatenate([example.truths[:, 0] for example in examples])
    return [
        Curve.ranked(int(np.count_nonzero(truths == kind)), scores[kinds == kind], matches[kinds == kind])
        for kind in range(classes)
    ]


def _judge_one(example: Example, found: Detections, iou: float) -> Floats:
    """(3, N): the class, score and match of each detection that counts."""
    nearest, closeness = _nearest(found, example.truths)
    linked = np.flatnonzero(closeness > iou)
    # An object's best detection matches it. The others are false, even if they overlap another object.
    first = linked[np.unique(nearest[linked], return_index=True)[1]]
    matches = np.zeros(len(found))
    matches[first] = closeness[first]
    counted = (closeness > iou) | (_nearest(found, example.difficult)[1] <= iou)
    return np.array([found.class_id, found.confidence, matches])[:, counted]


def _nearest(found: Detections, labels: Array) -> tuple[Indices, Array]:
    """For each detection, the object of its class that it overlaps most, and their IoU."""
    if not len(labels):
        return np.zeros(len(found), np.intp), np.zeros(len(found), np.float32)
    boxes = (found.xyxy / (found.size * 2)).astype(np.float32)
    ious = np.nan_to_num(overlap(boxes.T[:, :, None], corners(labels[:, 1:]).T[:, None]))
    ious *= found.class_id[:, None] == labels[:, 0]
    return ious.argmax(axis=1), ious.max(axis=1)
