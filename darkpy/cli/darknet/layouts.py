"""Detections as AlexeyAB's text, JSON and label lines. Parsers rely on every blank."""

import json

import numpy as np

from darkpy.graph import Array
from darkpy.vision.results import Detections

EXTENT = "\t(left_x: {:4.0f}   top_y: {:4.0f}   width: {:4.0f}   height: {:4.0f})"
COORDINATES = '{{"center_x":{:f}, "center_y":{:f}, "width":{:f}, "height":{:f}}}'


def shown(found: Detections) -> Detections:
    """Darknet hides the classes whose names start with `dont_show`."""
    rows = [row for row, label in enumerate(found.labels) if not label.startswith("dont_show")]
    labels = [found.labels[row] for row in rows]
    return Detections(found.class_id[rows], found.confidence[rows], labels, found.xyxy[rows], found.size)


def as_text(found: Detections, extended: bool) -> str:
    extents = np.hstack([found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2]])
    extents = np.trunc(extents + np.copysign(0.5, extents))  # C rounds halves away from zero
    return "".join(
        f"{found.labels[row]}: {found.confidence[row]:.0%}{EXTENT.format(*extents[row]) * extended}\n"
        for rows in _boxes(found)
        for row in rows
    )


def as_json(found: Detections, frame_id: int, image: str) -> str:
    objects = ", \n".join(
        f'  {{"class_id":{class_id}, "name":{_quoted(label)}, '
        f'"relative_coordinates":{COORDINATES.format(*box)}, "confidence":{confidence:f}}}'
        for class_id, label, box, confidence in zip(
            found.class_id, found.labels, _relative(found), found.confidence, strict=True
        )
    )
    return f'{{\n "frame_id":{frame_id}, \n "filename":{_quoted(image)}, \n "objects": [ \n{objects}\n ] \n}}'


def as_labels(found: Detections) -> str:
    boxes, line = _relative(found), "{} {:.4f} {:.4f} {:.4f} {:.4f}\n"
    return "".join(line.format(found.class_id[best], *boxes[best]) for best, *_ in _boxes(found))


def _boxes(found: Detections) -> list[list[int]]:
    """The rows of each box, from left to right: its best class, then the others by number."""
    boxes: dict[tuple[float, ...], list[int]] = {}
    for row, box in enumerate(found.xyxy.tolist()):
        boxes.setdefault(tuple(box), []).append(row)
    return [[best, *sorted(rest, key=found.class_id.item)] for _, (best, *rest) in sorted(boxes.items())]


def _relative(found: Detections) -> Array:
    """(N, 4) centres and sizes as fractions of the image. JSON has no word for an infinite one."""
    low, high = np.hsplit(np.nan_to_num(found.xyxy) / (found.size * 2), 2)
    return np.hstack([(low + high) / 2, high - low])


def _quoted(text: str) -> str:
    """The stray bytes of a file name that is not UTF-8 become \\udcXX escapes."""
    text = text.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace").decode()
