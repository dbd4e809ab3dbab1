"""Head tensors to candidate boxes. Objectness is looked at first, and the rest only where it passes."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from darkpy import limits
from darkpy.errors import DarkpyError
from darkpy.graph import Array, Detection, Graph, Head, Region, Shape, Yolo
from darkpy.graph.activations import logistic
from darkpy.vision.nms import Indices
from darkpy.vision.probabilities import absolute, descend, softmax, tree_softmax
from darkpy.vision.yolo import NUMPY, boxes_and_scores, grid_of, region_boxes


class Scored(NamedTuple):
    boxes: Array  # (N, 4): centre x, centre y, width, height, as fractions of the network's input
    scores: Array  # (N, classes)


class Candidates(NamedTuple):
    """One entry for each box and class that scores above the threshold."""

    boxes: Array  # (N, 4), as in Scored
    scores: Array  # (N,)
    classes: Indices  # (N,)


def candidates(graph: Graph, tensors: list[Array], threshold: float) -> Candidates:
    parts, count = [], 0
    for head, tensor in zip(graph.heads, tensors, strict=True):
        boxes, scores = decode(head, tensor, graph.input, threshold)
        passed = (scores > threshold).ravel().nonzero()[0]
        count += len(passed)
        limits.CANDIDATES.check(count, f"threshold {threshold:g} is too low for this picture")
        rows, classes = np.divmod(passed, head.classes)
        parts.append((boxes.take(rows, axis=0), scores.take(passed), classes))
    return Candidates(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def refuse_overflow(values: Array) -> None:
    """Refuse values that are not finite: a NaN would look like no object, and an infinity like certainty."""
    if not math.isfinite(values.sum()):
        raise DarkpyError("the network's values overflowed; do these weights belong to this cfg?")


def decode(head: Head, tensor: Array, network: Shape, threshold: float) -> Scored:
    """The boxes of one head whose objectness may exceed `threshold`, by anchor, row and column."""
    with np.errstate(all="ignore"):
        if isinstance(head, Yolo):
            return Scored(*boxes_and_scores(NUMPY, head, *_passing(head, tensor, network, threshold)))
        if isinstance(head, Region):
            return _region(head, *_passing(head, tensor, network, threshold))
        assert isinstance(head, Detection)
        return _detection(head, tensor)


def _logit(probability: float) -> float:
    """A little under the value whose sigmoid is `probability`, so that rounding loses no box."""
    if probability <= 0:
        return -math.inf
    return math.log(probability / max(1 - probability, 1e-6)) - 1e-3


@lru_cache(maxsize=16)
def objectness_channels(head: Yolo | Region) -> range:
    """In every kind of head, each anchor's objectness lies just before its classes."""
    each = head.source.channels // len(head.anchors)
    return range(each - head.classes - 1, head.source.channels, each)


@lru_cache(maxsize=64)
def objectness_floor(head: Head, threshold: float) -> Array:
    """The raw objectness at or below which a box cannot pass `threshold`, so that it need not be decoded."""
    floor = threshold if isinstance(head, Yolo) and head.new_coords else _logit(threshold)
    return np.array(-math.inf if isinstance(head, Region) and head.background else floor, np.float32)


def _passing(head: Yolo | Region, tensor: Array, network: Shape, threshold: float) -> tuple[Array, Array]:
    """The (N, entries) values of the slots that may pass, and their (N, 2, 4) part of the grid."""
    planes = tensor.reshape(len(head.anchors), -1, tensor[0].size)  # anchor, entry, cell
    shut = planes[:, objectness_channels(head).start] <= objectness_floor(head, threshold)
    slots = (~shut).ravel().nonzero()[0]  # a NaN passes, to be noticed
    anchors, cells = divmod(slots, planes.shape[2])
    refuse_overflow(values := planes[anchors, :, cells])
    return values, grid_of(head, network).take(slots, axis=0)


def _region(head: Region, raw: Array, grid: Array) -> Scored:
    boxes = region_boxes(NUMPY, raw, grid)
    objectness = np.float32(1) if head.background else logistic(np, raw[:, head.coords, None])
    if head.classfix:
        objectness = objectness * (objectness >= 0.5)
    if head.tree:
        chosen = descend(absolute(tree_softmax(raw[:, head.coords + 1 :], head.tree), head.tree), head.tree)
        classes: np.ndarray = chosen[:, None] == np.arange(head.classes)
    elif head.softmax:  # with `background`, the objectness entry competes as one more class
        classes = softmax(raw[:, head.coords + (not head.background) :])[:, -head.classes :]
    else:
        classes = logistic(np, raw[:, head.coords + 1 :])
    return Scored(boxes, objectness * classes)


def _detection(head: Detection, tensor: Array) -> Scored:
    refuse_overflow(tensor)
    cells = head.side**2
    blocks = np.split(tensor.ravel(), [cells * head.classes, cells * (head.classes + head.boxes)])
    classes, confidence = blocks[0].reshape(cells, 1, -1), blocks[1].reshape(cells, -1, 1)
    boxes = blocks[2].reshape(cells, -1, 4).copy()
    row, column = np.divmod(np.arange(cells), head.side)
    boxes[..., :2] = (np.column_stack([column, row])[:, None] + boxes[..., :2]) / head.side
    if head.sqrt:
        boxes[..., 2:] **= 2
    scores = confidence * (softmax(classes) if head.softmax else classes)
    return Scored(boxes.reshape(-1, 4), scores.reshape(-1, head.classes))
