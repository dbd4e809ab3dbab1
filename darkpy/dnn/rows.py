"""A head's tensor as OpenCV's rows: centre x, centre y, width, height, objectness, then each class."""

import numpy as np

from darkpy.errors import DarkpyError
from darkpy.graph import Array, Head, Region, Shape, Yolo
from darkpy.vision.decode import decode, objectness_channels
from darkpy.vision.nms import corners, suppress
from darkpy.vision.yolo import NUMPY, squashed

REGION_NMS = 0.4
REGION_FLOOR = 0.001  # lower scores are not worth suppressing


def to_rows(head: Head, tensor: Array, network: Shape) -> Array:
    """(boxes, 5 + classes), by grid row, column and anchor."""
    if not isinstance(head, Yolo | Region):
        raise DarkpyError(f"OpenCV has no rows for {head}; use darkpy.load and detect")
    if not np.isfinite(tensor).all():
        raise DarkpyError(f"{head} got values that are not finite; check the blob and its scale")
    boxes, scores = decode(head, tensor, network, -np.inf)
    parts = boxes, squashed(NUMPY, head, tensor[objectness_channels(head)]), scores
    rows = np.empty((len(boxes), 5 + head.classes), np.float32)
    by_anchor = rows.reshape(-1, len(head.anchors), rows.shape[1]).swapaxes(0, 1)  # as decode orders them
    for columns, values in zip(np.split(by_anchor, [4, 5], axis=2), parts, strict=True):
        columns[...] = values.reshape(columns.shape)
    return rows


def zero_duplicates(rows: Array) -> None:
    """Set the scores that NMS drops to 0. OpenCV's [region] layer does so, and YOLOv2 scripts rely on it."""
    scores = rows[:, 5:]
    boxes, classes = np.nonzero(scores > REGION_FLOOR)
    kept = suppress(corners(rows[boxes, :4]), scores[boxes, classes], classes, REGION_NMS)
    scores[np.delete(boxes, kept), np.delete(classes, kept)] = 0
