"""OpenCV's non-maximum suppression, of boxes given as left, top, width and height."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darkpy.errors import DarkpyError
from darkpy.graph import Array
from darkpy.vision.nms import overlap, suppress

Integers = NDArray[np.int32] | tuple[()]  # OpenCV gives an empty tuple for an empty array
LINEAR, GAUSSIAN = 1, 2  # the methods of soft NMS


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
    xyxy, values = _checked(bboxes, scores)
    if len(classes := np.asarray(class_ids, np.intp).ravel()) != len(values):
        raise DarkpyError(
            f"each box needs a class, but there are {len(values)} boxes and {len(classes)} classes"
        )
    ranked = np.argsort(-values, kind="stable")[: top_k if top_k > 0 else None]
    ranked = ranked[values[ranked] > np.float32(score_threshold)]
    if not len(ranked):
        return ()
    xyxy = xyxy[ranked]
    if eta < 1:
        return ranked[_tightening(xyxy, classes[ranked], nms_threshold, eta)].astype(np.int32)
    return ranked[np.sort(suppress(xyxy, values[ranked], classes[ranked], nms_threshold))].astype(np.int32)


def softNMSBoxes(
    bboxes: ArrayLike,
    scores: ArrayLike,
    score_threshold: float,
    nms_threshold: float,
    top_k: int = 0,
    sigma: float = 0.5,
    method: int = GAUSSIAN,
) -> tuple[Array | tuple[()], Integers]:
    """Lower the scores of boxes that overlap better ones. Gives those that still pass, and their indices."""
    if method not in (LINEAR, GAUSSIAN) or not sigma > 0:
        raise DarkpyError(
            f"method must be 1 (linear) or 2 (Gaussian) and sigma above 0, not {method} and {sigma}"
        )
    xyxy, values = _checked(bboxes, scores)
    waiting, kept = np.arange(len(values)), list[int]()
    while len(waiting := waiting[values[waiting] >= np.float32(score_threshold)]) and not 0 < top_k <= len(
        kept
    ):
        kept.append(best := int(waiting[values[waiting].argmax()]))
        waiting = waiting[waiting != best]
        iou = np.nan_to_num(overlap(xyxy[waiting].T, xyxy[best, :, None]))
        values[waiting] *= (
            np.exp(-iou * iou / sigma) if method == GAUSSIAN else 1 - iou * (iou > nms_threshold)
        )
    return (values[kept], np.array(kept, np.int32)) if kept else ((), ())


def _checked(bboxes: ArrayLike, scores: ArrayLike) -> tuple[Array, Array]:
    """The (N, 4) corners of the boxes, and a copy of their scores."""
    boxes, values = np.asarray(bboxes, np.float32), np.array(scores, np.float32).ravel()
    if boxes.size != 4 * len(values):
        given = f"boxes of shape {boxes.shape} and {len(values)} scores"
        raise DarkpyError(f"each box needs four numbers and a score, but there are {given}")
    return boxes.reshape(-1, 2, 2).cumsum(axis=1).reshape(-1, 4), values


def _tightening(xyxy: Array, classes: NDArray[np.intp], threshold: float, eta: float) -> list[int]:
    """NMS with OpenCV's `eta`: after each box that is kept, a threshold above 0.5 is multiplied by it."""
    kept: list[int] = []
    for i, box in enumerate(xyxy):
        if not np.any((overlap(xyxy[kept].T, box[:, None]) > threshold) & (classes[kept] == classes[i])):
            kept.append(i)
            threshold *= eta if threshold > 0.5 else 1
    return kept
