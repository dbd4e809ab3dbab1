"""Detections as AlexeyAB's text, JSON and label lines. Other programs parse these, so every space counts."""

import json
import os
from functools import partial

import numpy as np

from darkpy.graph import Array
from darkpy.pipeline.frame import Frame
from darkpy.vision.results import Detections

EXTENT = "\t(left_x: {:4.0f}   top_y: {:4.0f}   width: {:4.0f}   height: {:4.0f})"
FRAME = '{\n "frame_id":%d, \n "filename":%s, \n "objects": [ \n%s\n ] \n}'
OBJECT = (
    '  {"class_id":%d, "name":%s, '
    '"relative_coordinates":{"center_x":%f, "center_y":%f, "width":%f, "height":%f}, "confidence":%f}'
)


def shown(found: Detections) -> Detections:
    """Darknet hides the classes whose names start with `dont_show`."""
    return found[[row for row, label in enumerate(found.labels) if not label.startswith("dont_show")]]


def as_text(found: Detections, extended: bool) -> str:
    extents = np.hstack([found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2]])
    extents = np.trunc(extents + np.copysign(0.5, extents))  # C rounds halves away from zero
    return "".join(
        f"{found.labels[row]}: {found.confidence[row]:.0%}{EXTENT.format(*extents[row]) * extended}\n"
        for rows in _boxes(found)
        for row in rows
    )


def as_demo_text(found: Detections, extended: bool) -> str:
    """A line for each box, with all of its classes. Only its corner is kept within the picture."""
    corners = np.trunc(found.xyxy[:, :2].clip(0))
    extents = np.hstack([corners, np.minimum(found.xywh[:, 2:], found.size)])
    return "".join(
        ", ".join(
            f"{found.labels[row]}: {found.confidence[row]:.0%} "
            for row in sorted(rows, key=found.class_id.item)
        )
        + f"{EXTENT.format(*extents[rows[0]]) * extended}\n"
        for rows in _boxes(found)
    )


def as_json(frame: Frame, found: Detections) -> str:
    quoted = partial(json.dumps, ensure_ascii=False)
    rows = zip(found.class_id, found.labels, _relative(found), found.confidence, strict=True)
    objects = [OBJECT % (i, quoted(label), *box, score) for i, label, box, score in rows]
    name = os.fsencode(frame.name).decode(errors="surrogateescape")  # as UTF-8, whatever the locale
    return FRAME % (frame.number, quoted(name), ", \n".join(objects))


def as_labels(found: Detections) -> str:
    boxes, line = _relative(found), "{} {:.4f} {:.4f} {:.4f} {:.4f}\n"
    return "".join(line.format(found.class_id[best], *boxes[best]) for best, *_ in _boxes(found))


def _boxes(found: Detections) -> list[list[int]]:
    """For each box from left to right, its rows of `found`: the best class, then the others by number."""
    boxes: dict[tuple[float, ...], list[int]] = {}
    for row, box in enumerate(found.xyxy.tolist()):
        boxes.setdefault(tuple(box), []).append(row)
    return [[best, *sorted(rest, key=found.class_id.item)] for _, (best, *rest) in sorted(boxes.items())]


def _relative(found: Detections) -> Array:
    """(N, 4) centres and sizes as fractions of the image. JSON has no infinity, so they are made finite."""
    low, high = np.hsplit(np.nan_to_num(found.xyxy) / (found.size * 2), 2)
    return np.hstack([(low + high) / 2, high - low])
