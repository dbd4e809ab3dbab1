"""What vision/decode.py does, as ONNX nodes, for every slot: a graph has no threshold to skip any by."""

import numpy as np

from darkpy.convert.onnx.layers import among_siblings
from darkpy.convert.onnx.tensor import Tensor
from darkpy.graph import Array, Detection, GaussianYolo, Head, Region, Shape, Tree, Yolo
from darkpy.vision.probabilities import SURE_ENOUGH

Decoded = tuple[Tensor, Tensor, Tensor]  # (slots, 2) centres and sizes in pixels; (slots, classes) scores


def write_head(head: Head, x: Tensor, network: Shape) -> tuple[Tensor, Tensor]:
    """(slots, 4) corners in the input's pixels, and (slots, classes) scores."""
    pixels = np.array([network.width, network.height], np.float32)
    if isinstance(head, Yolo):
        centres, sizes, scores = _yolo(head, x, pixels)
    elif isinstance(head, Region):
        centres, sizes, scores = _region(head, x, pixels)
    else:
        assert isinstance(head, Detection)
        centres, sizes, scores = _detection(head, x, pixels)
    halves = sizes * 0.5
    return x.writer.concatenate([centres - halves, centres + halves], 1), scores


def _slots(head: Yolo | Region, x: Tensor) -> tuple[Tensor, Array, Array]:
    """The values, the column and row, and the anchor of each slot, by anchor, row and column."""
    count, (_, height, width) = len(head.anchors), x.shape
    anchor, row, column = np.indices((count, height, width)).reshape(3, -1)
    raw = x.reshape(count, -1, height * width).transpose(0, 2, 1).reshape(len(row), -1)
    return raw, np.array([column, row], np.float32).T, np.array(head.anchors, np.float32)[anchor]


def _yolo(head: Yolo, x: Tensor, pixels: Array) -> Decoded:
    step = 2 if isinstance(head, GaussianYolo) else 1
    raw, cell, anchor = _slots(head, x)
    squashed = raw if head.new_coords else raw.apply("Sigmoid")
    xy, wh = squashed[:, : 2 * step : step], raw[:, 2 * step : 4 * step : step]
    centres = (head.scale_xy * xy + (cell - (head.scale_xy - 1) / 2)) * (pixels / x.shape[:0:-1])
    sizes = (4 * wh * wh if head.new_coords else wh.apply("Exp")) * anchor
    objectness = squashed[:, 4 * step : 4 * step + 1]
    if isinstance(head, GaussianYolo):
        centres += head.corner / 2 * sizes if head.corner else 0
        objectness *= 1 - squashed[:, 1:8:2].sum(1) / 4
    return centres, sizes, squashed[:, 4 * step + 1 :] * objectness


def _region(head: Region, x: Tensor, pixels: Array) -> Decoded:
    raw, cell, anchor = _slots(head, x)
    stride = pixels / x.shape[:0:-1]
    centres = (raw[:, :2].apply("Sigmoid") + cell) * stride
    sizes = raw[:, 2:4].apply("Exp") * (anchor * stride)
    if head.tree:
        scores = _descend(among_siblings("Softmax", raw[:, head.coords + 1 :], head.tree), head.tree)
    elif head.softmax:
        scores = raw[:, head.coords + (not head.background) :].apply("Softmax", axis=2)[:, -head.classes :]
    else:
        scores = raw[:, head.coords + 1 :].apply("Sigmoid")
    if head.background:
        return centres, sizes, scores
    objectness = raw[:, head.coords : head.coords + 1].apply("Sigmoid")
    if head.classfix:
        objectness *= (objectness + 0.5).apply("Floor")  # 0 below a half, else 1
    return centres, sizes, scores * objectness


def _descend(conditional: Tensor, tree: Tree) -> Tensor:
    """1 for the deepest class that only likeliest siblings lead to and that is sure enough, else 0."""
    sureness = _along_paths(_along_paths(conditional, tree), tree)
    least = np.where(np.array(tree.parents) < 0, -1, SURE_ENOUGH)
    passable = among_siblings("Hardmax", conditional, tree) * (sureness - least).apply("Relu").apply("Sign")
    depth_order = np.arange(1, len(tree.parents) + 1)  # parents come first
    return (_along_paths(passable, tree) * depth_order).apply("Hardmax", axis=2)


def _along_paths(x: Tensor, tree: Tree) -> Tensor:
    """For each class, the product of its value and its ancestors'. Each round doubles the reach."""
    above = np.array(tree.parents)
    while (known := above >= 0).any():
        x *= x.take(above.clip(0), 1) * known + ~known
        above = np.where(known, above[above], -1)
    return x


def _detection(head: Detection, x: Tensor, pixels: Array) -> Decoded:
    cells, flat = head.side**2, x.reshape(-1)
    first, second = cells * head.classes, cells * (head.classes + head.boxes)
    classes, confidence = flat[:first].reshape(cells, 1, -1), flat[first:second].reshape(cells, -1, 1)
    boxes = flat[second:].reshape(-1, 4)
    row, column = np.divmod(np.arange(cells).repeat(head.boxes), head.side)
    centres, sizes = (boxes[:, :2] + np.column_stack([column, row])) * (pixels / head.side), boxes[:, 2:]
    scores = confidence * (classes.apply("Softmax", axis=3) if head.softmax else classes)
    return centres, (sizes * sizes if head.sqrt else sizes) * pixels, scores.reshape(-1, head.classes)
