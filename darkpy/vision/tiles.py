"""Small objects in large pictures: overlapping tiles at several scales, and the merging of their boxes."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, product

import numpy as np

from darkpy import limits
from darkpy.graph import Array
from darkpy.vision.nms import Indices, overlap
from darkpy.vision.resize import Pixels, Size

Found = tuple[Array, Array, Indices]  # (N, 4) corners as fractions of the pixels looked at, scores, classes
Tile = tuple[int, int, int, int]  # x1, y1, x2, y2
OVERLAP = 0.25  # of a tile's side, at least
EDGE = 0.04  # of a tile's side: an object whose box ends this near the edge may go on beyond it
SAME = 0.45  # the IoU above which two views show one object
RENAMED = 0.7  # the IoU above which they do so even if they disagree on its class
CELLS = 4  # along the smallest tile's side, in the grid that finds a box's neighbours


def tiles_of(picture: Size, network: Size) -> Iterator[Tile]:
    """The whole picture, then tiles of the network's size, of twice that size, and so on.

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


def search(pixels: Pixels, network: Size, find: Callable[[Pixels], Found], agnostic: bool) -> Found:
    """Run `find` on each view, which is the whole picture or a tile, and give each object once, best first.

    A box at an inner edge of its tile may be cut, so it is dropped: another view shows that object whole.
    """
    picture = pixels.shape[1], pixels.shape[0]
    parts = []
    for view, (x1, y1, x2, y2) in enumerate(tiles_of(picture, network)):
        boxes, scores, classes = find(np.ascontiguousarray(pixels[y1:y2, x1:x2]))
        limits.TILE_BOXES.check(len(boxes), "the threshold is too low for tiles")
        inner = np.array([x1 > 0, y1 > 0, x2 < picture[0], y2 < picture[1]])
        near = np.hstack([boxes[:, :2], 1 - boxes[:, 2:]]) < EDGE
        uncut = ~(inner & near).any(axis=1)
        xyxy = boxes[uncut] * ((x2 - x1, y2 - y1) * 2) + (x1, y1) * 2
        parts.append((xyxy, scores[uncut], classes[uncut], np.full(len(xyxy), view)))
    xyxy, scores, classes, views = map(np.concatenate, zip(*parts, strict=True))
    # A box that overlaps another by more than SAME reaches into its middle.
    with np.errstate(all="ignore"):
        inset = 0.99 * SAME * (xyxy[:, 2:] - xyxy[:, :2])
        regions = np.hstack([xyxy, xyxy[:, :2] + inset, xyxy[:, 2:] - inset])
    cells = (np.nan_to_num(regions).clip(0, picture * 4) * CELLS // (network * 4)).astype(np.intp)
    kept = _merge(xyxy, scores, np.zeros_like(classes) if agnostic else classes, views, cells)
    return (xyxy[kept] / (picture * 2)).astype(np.float32), scores[kept], classes[kept]


def _merge(xyxy: Array, scores: Array, classes: Indices, views: Indices, cells: Indices) -> list[int]:
    """The indices, best first, of the boxes that do not repeat a better box from another view.

    `cells` has the corners of each box, and then of its middle, in a grid. A box is compared only with those
    that touch its middle's cells, so the work is linear in the area.
    """
    kept = []
    grid: dict[tuple[int, int], list[int]] = defaultdict(list)

    def within(x1: int, y1: int, x2: int, y2: int) -> list[list[int]]:
        return [grid[cell] for cell in product(range(x1, x2 + 1), range(y1, y2 + 1))]

    for i in np.argsort(-scores, kind="stable").tolist():
        rivals = np.fromiter(chain(*within(*cells[i, 4:].tolist())), np.intp)
        most = np.where(classes[rivals] == classes[i], SAME, RENAMED)
        if not ((overlap(xyxy[i, :, None], xyxy[rivals].T) > most) & (views[rivals] != views[i])).any():
            kept.append(i)
            for residents in within(*cells[i, :4].tolist()):
                residents.append(i)
    return kept
