"""OpenCV's non-maximum suppression, of boxes given as left, top, width and height."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darkpy.errors import DarkpyError
from darkpy.graph import Array
from darkpy.vision.nms import overlap, suppress

Integers = NDArray[np.int32] | tuple[()]  # OpenCV gives an empty tuple for an empty array


def NMSBoxes(
    bboxes: ArrayLike,
    scores: ArrayLike,
    score_threshold: float,
    nms_threshold: float,
    eta: float = 1.0,
    top_k: int = 0,
) -> Integers:
    """The indices of the surviving boxes, best first. With `top_k`, only that many boxes compete."""
    one_class = np.zeros(np.size(scores), np.intp)
    return NMSBoxesBatched(bboxes, scores, one_class, score_threshold, nms_threshold, eta, top_k)


def NMSBoxesBatched(
    bboxes: ArrayLike,
    scores: ArrayLike,
    class_ids: ArrayLike,
    score_threshold: float,
    nms_threshold: float,
    eta: float = 1.0,
    top_k: int = 0,
) -> Integers:
    """As `NMSBoxes`, but a box suppresses only those of its own class."""
    boxes, values = np.asarray(bboxes, np.float32), np.asarray(scores, np.float32).ravel()
    classes = np.asarray(class_ids, np.intp).ravel()
    if boxes.size != 4 * len(values) or len(classes) != len(values):
        given = f"boxes of shape {boxes.shape}, {len(values)} scores and {len(classes)} classes"
        raise DarkpyError(f"each box needs four numbers, a score and a class, but there are {given}")
    ranked = np.argsort(-values, kind="stable")[: top_k if top_k > 0 else None]
    ranked = ranked[values[ranked] > np.float32(score_threshold)]
    if not len(ranked):
        return ()
    xyxy = boxes.reshape(-1, 2, 2)[ranked].cumsum(axis=1).reshape(-1, 4)
    if eta < 1:
        return ranked[_tightening(xyxy, classes[ranked], nms_threshold, eta)].astype(np.int32)
    return ranked[np.sort(suppress(xyxy, values[ranked], classes[ranked], nms_threshold))].astype(np.int32)


def _tightening(xyxy: Array, classes: NDArray[np.intp], threshold: float, eta: float) -> list[int]:
    """NMS with OpenCV's `eta`: after each box that is kept, a threshold above 0.5 is multiplied by it."""
    kept: list[int] = []
    for i, box in enumerate(xyxy):
        if not np.any((overlap(xyxy[kept].T, box[:, None]) > threshold) & (classes[kept] == classes[i])):
            kept.append(i)
            threshold *= eta if threshold > 0.5 else 1
    return kept
