"""YOLO's box arithmetic, written once for NumPy arrays and for the tensors that write ONNX nodes.

A slot is one anchor in one cell of a head's grid. It holds x, y, width, height, objectness and the classes.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from darkpy.graph import Array, GaussianYolo, Region, Shape, Yolo
from darkpy.graph.activations import logistic


class Functions(NamedTuple):
    """What the formulas need from a kind of tensor, besides arithmetic and slicing."""

    sigmoid: Callable[[Any], Any]
    exp: Callable[[Any], Any]
    concatenate: Callable[[list[Any], int], Any]


NUMPY = Functions(partial(logistic, np), np.exp, np.concatenate)


def squashed(f: Functions, head: Yolo | Region, raw: Any) -> Any:
    """The values between 0 and 1. With `new_coords`, the layer before the head has applied the sigmoid."""
    return raw if isinstance(head, Yolo) and head.new_coords else f.sigmoid(raw)


def _within_cell(xy: Any, reach: float) -> Any:
    """Widen 0 to 1 about its middle to a length of `reach`, so that a centre can lie on its cell's edge."""
    return reach * xy - (reach - 1) / 2


@lru_cache(maxsize=16)
def grid_of(head: Yolo | Region, network: Shape) -> Array:
    """(anchors * H * W, 2, 4): for each slot, a factor and then an addend for its x, y, width and height.

    They turn a box that is relative to its cell and its anchor into fractions of the network's input.
    """
    _, height, width = head.source
    if isinstance(head, Yolo):  # its anchors are in pixels
        reach, whole = head.scale_xy, (network.width, network.height)
    else:  # a region's are in cells
        reach, whole = 1.0, (width, height)
    grid = np.zeros((len(head.anchors), height, width, 2, 4), np.float32)
    grid[..., 0, :2] = reach / width, reach / height
    grid[..., 0, 2:] = np.divide(head.anchors, whole)[:, None, None]
    grid[..., 1, 0] = (np.arange(width) + _within_cell(0, reach)) / width
    grid[..., 1, 1] = (np.arange(height)[:, None] + _within_cell(0, reach)) / height
    return grid.reshape(-1, 2, 4)


def _on_grid(f: Functions, xy: Any, wh: Any, grid: Array) -> Any:
    return f.concatenate([xy, wh], 1) * grid[:, 0] + grid[:, 1]


def region_boxes(f: Functions, raw: Any, grid: Array) -> Any:
    """(N, 4) centres and sizes, from the (N, entries) values of some slots and their (N, 2, 4) grid."""
    return _on_grid(f, f.sigmoid(raw[:, :2]), f.exp(raw[:, 2:4]), grid)


def boxes_and_scores(f: Functions, head: Yolo, raw: Any, grid: Array) -> tuple[Any, Any]:
    """A [yolo] head's boxes, in the form that `region_boxes` gives, and their (N, classes) scores."""
    step = 2 if isinstance(head, GaussianYolo) else 1  # there, each coordinate is followed by its uncertainty
    values = squashed(f, head, raw)
    xy, wh = values[:, : 2 * step : step], raw[:, 2 * step : 4 * step : step]
    boxes = _on_grid(f, xy, 4 * wh * wh if head.new_coords else f.exp(wh), grid)
    scores = values[:, 4 * step : 4 * step + 1] * values[:, 4 * step + 1 :]
    if isinstance(head, GaussianYolo):
        scores *= 1 - values[:, 1:8:2].sum(1, keepdims=True) / 4
        if head.corner:
            boxes = f.concatenate([boxes[:, :2] + head.corner / 2 * boxes[:, 2:], boxes[:, 2:]], 1)
    return boxes, scores


def layer_output(f: Functions, head: Yolo, x: Any) -> Any:
    """What a later layer reads from a [yolo] head: its values after the sigmoids and before the anchors."""
    slots = x.reshape(len(head.anchors), -1, x.shape[1] * x.shape[2])
    values = squashed(f, head, slots)
    parts = [_within_cell(values[:, :2], head.scale_xy), slots[:, 2:4], values[:, 4:]]
    return f.concatenate(parts, 1).reshape(x.shape)
