"""Zones and lines: the points that a user gives, and what lies within them or passes between them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darkpy.errors import DarkpyError
from darkpy.graph import Array
from darkpy.vision.resize import Size

FARTHEST = 1e6  # pixels


def points(what: str, numbers: ArrayLike, count: int) -> Array:
    """(N, 2) points from x, y, x, y and so on, or from pairs: two for a line, and more for a zone."""
    try:
        corners = np.asarray(numbers, np.float32).reshape(-1, 2)
    except TypeError, ValueError:
        corners = np.zeros((0, 2), np.float32)
    if len(corners) < count or (count == 2 and len(corners) > 2) or not (abs(corners) < FARTHEST).all():
        raise DarkpyError(f"{what} needs the x and y of {count} points" + " or more" * (count > 2))
    if np.linalg.matrix_rank(corners - corners[0]) < count - 1:
        raise DarkpyError(f"{what} has no {'length' if count == 2 else 'area'}")
    return corners


def in_pixels(corners: Array, picture: Size) -> Array:
    """Points that all lie between 0 and 1 are fractions of the picture, and so suit a camera of any size."""
    return corners * np.array(picture, np.float32) if 0 <= corners.min() <= corners.max() <= 1 else corners


def side(start: Array, end: Array, point: Array) -> Array:
    """Which side of the way from `start` to `end` a point lies on: its distance times that way's length."""
    way, offset = end - start, point - start
    area: Array = way[..., 0] * offset[..., 1] - way[..., 1] * offset[..., 0]
    return area


def contains(polygon: Array, centres: Array) -> NDArray[np.bool_]:
    """For (N, 2) points: a ray from one that is inside passes an odd number of edges."""
    starts, ends, ys = polygon, np.roll(polygon, -1, axis=0), centres[:, None, 1]
    level = (starts[:, 1] > ys) != (ends[:, 1] > ys)
    ahead = (side(starts, ends, centres[:, None]) > 0) == (ends[:, 1] > starts[:, 1])
    inside: NDArray[np.bool_] = (level & ahead).sum(axis=1) % 2 == 1
    return inside
