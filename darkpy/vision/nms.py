"""Darknet's non-maximum suppression."""

import math

import numpy as np
from numpy.typing import NDArray

from darkpy import limits
from darkpy.graph import Array

Indices = NDArray[np.intp]
BLOCK = 128  # boxes decided at a time, so that memory grows with the number of boxes and not its square
LATER = np.arange(BLOCK)[:, None] < np.arange(BLOCK)
FEW = 48  # boxes, among which it is quicker to measure every overlap than to rule some out


def corners(boxes: Array) -> Array:
    """(N, 4) centres and sizes to x1, y1, x2, y2."""
    centres, halves = boxes[:, :2], boxes[:, 2:] / 2
    return np.concatenate([centres - halves, centres + halves], axis=1)


def overlap(a: Array, b: Array, exponent: float | None = None) -> Array:
    """The IoU of boxes given as (4, ...) corners, less Darknet's distance term if there is an exponent."""
    with np.errstate(all="ignore"):  # empty or infinite boxes give NaN, which exceeds no threshold
        shared = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0)
        size_a, size_b, common = a[2:] - a[:2], b[2:] - b[:2], shared[0] * shared[1]
        iou: Array = common / (size_a[0] * size_a[1] + size_b[0] * size_b[1] - common)
        if exponent is not None:
            apart = np.square((a[:2] + a[2:] - b[:2] - b[2:]) / 2)
            hull = np.square(np.maximum(a[2:], b[2:]) - np.minimum(a[:2], b[:2]))
            iou -= ((apart[0] + apart[1]) / (hull[0] + hull[1])) ** exponent
    return iou


def suppress(
    xyxy: Array, scores: Array, classes: Indices, threshold: float, exponent: float | None = None
) -> Indices:
    """The indices, best first, of the boxes that no better surviving box of their class overlaps too much."""
    if threshold >= 1:  # no overlap is greater
        return np.argsort(-scores, kind="stable")
    if len(scores) <= BLOCK:
        order = np.lexsort((classes, -scores))
        return order[_survivors(xyxy.T.take(order, axis=1), classes.take(order), threshold, exponent)]
    order = np.lexsort((-scores, classes))
    if len(order) > limits.RIVALS.most:
        order = _distinct(xyxy, classes, order)
        crowd = math.hypot(*np.unique(classes[order], return_counts=True)[1])  # the work goes by its square
        limits.RIVALS.check(round(crowd), "the threshold is too low for NMS")
    kinds, taken = classes[order], 0
    waiting, kept = order[:0], [order[:0]]
    while len(waiting) or taken < len(order):
        if len(waiting) < BLOCK and taken < len(order):  # fill the block with whole classes
            end = int(kinds.searchsorted(kinds[taken : taken + BLOCK - len(waiting)][-1], side="right"))
            waiting, taken = np.concatenate([waiting, order[taken:end]]), end
        alive = _survivors(xyxy[waiting].T.copy(), classes[waiting], threshold, exponent)
        kept.append(waiting[:BLOCK][alive[:BLOCK]])
        waiting = waiting[BLOCK:][alive[BLOCK:]]
    survivors = np.concatenate(kept)
    return survivors[np.argsort(-scores[survivors], kind="stable")]


def _distinct(xyxy: Array, classes: Indices, order: Indices) -> Indices:
    """`order` without a box's repeats within a class, which agnostic NMS has one of for each true class."""
    boxes = xyxy[order]
    first = np.zeros(len(order), bool)
    first[np.unique(np.column_stack([classes[order], boxes]), axis=0, return_index=True)[1]] = True
    return order[first | np.isnan(overlap(boxes.T, boxes.T))]  # an empty box does not suppress even its twin


def _may_overlap(boxes: Array, threshold: float) -> NDArray[np.bool_]:
    """Cheap tests of the first BLOCK of some (4, N) boxes against all of them.

    To pass the threshold, a rival must cover that share of a box's width and of its height, and cannot be
    much larger than it.
    """
    share = 0.99 * threshold  # a little less, so that rounding loses no pair
    with np.errstate(all="ignore"):
        sizes = boxes[2:] - boxes[:2]
        areas, depth = sizes[0] * sizes[1], share * sizes[:, :BLOCK, None]
        low, high = boxes[:2, :BLOCK, None] + depth, boxes[2:, :BLOCK, None] - depth
        alike: NDArray[np.bool_] = areas[:BLOCK, None] >= share * areas
    alike &= (low[0] <= boxes[2]) & (high[0] >= boxes[0]) & (low[1] <= boxes[3]) & (high[1] >= boxes[1])
    return alike


def _survivors(boxes: Array, kinds: Indices, threshold: float, exponent: float | None) -> NDArray[np.bool_]:
    """Which of the sorted (4, N) boxes are not suppressed by one of the first BLOCK of them."""
    rivals = kinds[:BLOCK, None] == kinds
    rivals[:, :BLOCK] &= LATER[: len(rivals), : len(rivals)]
    if len(kinds) > FEW:
        rivals &= _may_overlap(boxes, threshold)
    better, worse = divmod(rivals.ravel().nonzero()[0], len(kinds))
    beats = overlap(boxes.take(better, axis=1), boxes.take(worse, axis=1), exponent) > threshold

    # Within the block a box's fate depends on the boxes before it, so those pairs go one by one.
    alive, inside = bytearray([True]) * len(kinds), beats & (worse < BLOCK)
    for winner, loser in zip(better[inside].tolist(), worse[inside].tolist(), strict=True):
        if alive[winner]:
            alive[loser] = False
    survives = np.frombuffer(alive, bool)
    if len(kinds) > BLOCK:
        survives[worse[beats & survives[better]]] = False
    return survives
