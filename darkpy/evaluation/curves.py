"""Precision and recall, from detections that have been judged right or wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Counts(NamedTuple):
    """What the detections above one confidence get right and wrong."""

    threshold: float
    tp: int
    fp: int
    fn: int

    @property
    def precision(self) -> float:
        return self.tp / max(1, self.tp + self.fp)

    @property
    def recall(self) -> float:
        return self.tp / max(1, self.tp + self.fn)

    @property
    def f1(self) -> float:
        return 2 * self.tp / max(1, 2 * self.tp + self.fp + self.fn)


@dataclass(frozen=True, eq=False)
class Curve:
    """The detections of a class, or of all classes, over a whole data set."""

    truths: int  # how many objects there are to find
    scores: Floats  # (N,), best first
    matches: Floats  # (N,): above 0 for a true positive, and 0 for a false one

    @classmethod
    def ranked(cls, truths: int, scores: Floats, matches: Floats) -> Curve:
        order = np.argsort(-scores, kind="stable")
        return cls(truths, scores[order], matches[order])

    @classmethod
    def pooled(cls, curves: Sequence[Curve]) -> Curve:
        scores, matches = np.hstack([(curve.scores, curve.matches) for curve in curves])
        return cls.ranked(sum(curve.truths for curve in curves), scores, matches)

    def counts(self, threshold: float) -> Counts:
        passed = self.matches[self.scores > threshold]
        tp = int(np.count_nonzero(passed))
        return Counts(threshold, tp, len(passed) - tp, self.truths - tp)

    def f1_at(self, thresholds: Floats) -> tuple[NDArray[np.intp], Floats]:
        """How many detections pass each threshold, and their F1."""
        passed = np.searchsorted(-self.scores, -thresholds)
        tp = np.append(0, np.cumsum(self.matches > 0))[passed]
        return passed, 2 * tp / np.maximum(1, passed + self.truths)

    def best_f1(self, floor: float) -> Counts:
        """The counts at the threshold with the best F1, from `floor` up.

        Thresholds go in steps of 0.001, so that the printed one gives exactly these counts when a user types
        it.
        """
        steps = np.arange(999, -1, -1) / 1000
        thresholds = np.append(steps[steps > floor], floor)  # nothing was detected below the floor
        passed, f1 = self.f1_at(thresholds)
        best = thresholds[passed == passed[f1.argmax()]]  # all that fall in the gap between two scores
        return self.counts(float(best[len(best) // 2]))

    def envelope(self) -> tuple[Floats, Floats]:
        """The recall at each true positive, and the best precision at that or any higher recall."""
        ranks = np.flatnonzero(self.matches) + 1
        found = np.arange(1.0, len(ranks) + 1)
        return found / max(1, self.truths), np.maximum.accumulate((found / ranks)[::-1])[::-1]

    def ap(self, points: int = 0) -> float:
        """The area under the envelope or, with `points`, its mean at that many evenly spaced recalls."""
        recall, precision = self.envelope()
        if not points:
            return float(precision.sum() / max(1, self.truths))
        return float(np.append(precision, 0)[recall.searchsorted(np.arange(points) / (points - 1))].mean())
