"""Small objects in large pictures: overlapping tiles at several scales, and the merging of their boxes."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from darkpy.vision.decode import Candidates
from darkpy.vision.nms import overlap
from darkpy.vision.resize import Pixels, Size

Window = tuple[int, int, int, int]  # x1, y1, x2, y2
OVERLAP = 0.25  # of a tile's side, at least
EDGE = 0.02  # a box that ends within this much of a tile's side from its edge may go on beyond it
SAME = 0.45  # the IoU above which two views show one object


def windows(picture: Size, network: Size) -> Iterator[Window]:
    """The whole picture, then tiles of the network's size, of twice that, and so on.

    An object too large for the overlap may be cut by every tile of one size, but not of the next.
    """
    yield 0, 0, *picture
    width, height = network
    while picture[0] > width * (1 + OVERLAP) or picture[1] > height * (1 + OVERLAP):
        for (y1, y2), (x1, x2) in product(_spans(picture[1], height), _spans(picture[0], width)):
            yield x1, y1, x2, y2
        width, height = 2 * width, 2 * height


def _spans(length: int, side: int) -> list[tuple[int, int]]:
    if length <= side * (1 + OVERLAP):
        return [(0, length)]
    steps = math.ceil((length - side) / (side * (1 - OVERLAP)))
    starts = (i * (length - side) // steps for i in range(steps + 1))
    return [(start, start + side) for start in starts]


def search(pixels: Pixels, network: Size, find: Callable[[Pixels], Candidates], agnostic: bool) -> Candidates:
    """Each object once, best first. Boxes, here and from `find`, are corners as fractions of the pixels."""
    picture = pixels.shape[1], pixels.shape[0]
    parts = []
    for view, (x1, y1, x2, y2) in enumerate(windows(picture, network)):
        boxes, scores, classes = find(np.ascontiguousarray(pixels[y1:y2, x1:x2]))
        inner = np.array([x1 > 0, y1 > 0, x2 < picture[0], y2 < picture[1]])
        whole = ~(inner & (np.hstack([boxes[:, :2], 1 - boxes[:, 2:]]) < EDGE)).any(axis=1)
        xyxy = boxes[whole] * ((x2 - x1, y2 - y1) * 2) + (x1, y1) * 2
        parts.append((xyxy, scores[whole], classes[whole], np.full(len(xyxy), view)))
    xyxy, scores, classes, views = map(np.concatenate, zip(*parts, strict=True))
    cells = (xyxy.clip(0, picture * 2) // (network * 2)).astype(int).tolist()
    kept: list[int] = []
    near: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for i in np.argsort(-scores, kind="stable").tolist():
        x1, y1, x2, y2 = cells[i]
        places = list(product([0 if agnostic else classes[i]], range(x1, x2 + 1), range(y1, y2 + 1)))
        rivals = [j for place in places for j in near[place] if views[j] != views[i]]
        if not (overlap(xyxy[i, :, None], xyxy[rivals].T) > SAME).any():
            kept.append(i)
            for place in places:
                near[place].append(i)
    boxes = (xyxy[kept] / (picture * 2)).astype(np.float32)
    return Candidates(boxes, scores[kept], classes[kept])
