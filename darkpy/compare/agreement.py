"""Whether two runs of one network gave the same answer."""

import math
from collections.abc import Sequence

import numpy as np

from darkpy.graph import Array, Graph
from darkpy.paths.engine import Precision
from darkpy.vision.decode import Scored, candidates, decode
from darkpy.vision.nms import corners, suppress

TOLERANCE = 1e-3  # sums taken in another order, or through Winograd's transforms, stay well below this
TOLERANCES: dict[Precision, float] = {"float32": TOLERANCE, "int16": 0.02, "int8": 0.4}
NMS = 0.45


def seeded_input(graph: Graph) -> Array:
    """Random noise that is the same every time."""
    return np.random.default_rng(0).random(graph.input, np.float32)


def difference(expected: Sequence[Array], actual: Sequence[Array]) -> float:
    """The largest difference, as a fraction of its tensor's largest value. A NaN makes it infinite."""
    worst = 0.0
    for a, b in zip(expected, actual, strict=True):
        with np.errstate(all="ignore"):
            gap = float(np.abs(a - b).max())
        if not math.isfinite(gap):
            return math.inf
        worst = max(worst, gap / (float(np.abs(a).max()) or 1))
    return worst


def threshold_for(graph: Graph, tensors: list[Array], count: int) -> float:
    """The threshold that about `count` candidates pass. It lies between two scores, so neither is a tie."""
    scores = np.concatenate([slots.scores.ravel() for slots in every_slot(graph, tensors)])
    return float(np.sort(scores)[-count - 1 :][:2].mean()) if len(scores) > count else 0.0


def count_detections(graph: Graph, tensors: list[Array], threshold: float) -> int:
    boxes, scores, classes = candidates(graph, tensors, threshold)
    with np.errstate(invalid="ignore"):  # untrained weights can give infinite boxes
        return len(suppress(corners(boxes), scores, classes, NMS, graph.heads[-1].nms_exponent))


def same_detections(
    graph: Graph, expected: list[Array], actual: list[Array], threshold: float, tolerance: float = TOLERANCE
) -> bool:
    """Whether each box that passes the threshold in either run has the same place and scores in the other.

    Boxes are paired before the threshold and NMS, because there a rounding error could change which survive.
    """
    for a, b in zip(every_slot(graph, expected), every_slot(graph, actual), strict=True):
        passed = (np.maximum(a.scores, b.scores) > threshold).any(axis=1)
        for ours, theirs in zip(a, b, strict=True):
            if not np.allclose(ours[passed], theirs[passed], tolerance, tolerance):
                return False
    return True


def score_changes(graph: Graph, expected: list[Array], actual: list[Array], threshold: float) -> Array:
    """By how much each score moved that is above the threshold in either run."""
    pairs = zip(every_slot(graph, expected), every_slot(graph, actual), strict=True)
    return np.concatenate(
        [abs(a.scores - b.scores)[np.maximum(a.scores, b.scores) > threshold] for a, b in pairs]
    )


def every_slot(graph: Graph, tensors: list[Array]) -> list[Scored]:
    """Each head's boxes and scores, with no threshold."""
    return [decode(head, t, graph.input, -math.inf) for head, t in zip(graph.heads, tensors, strict=True)]
