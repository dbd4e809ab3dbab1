"""What vision/decode.py does, as ONNX nodes. An ONNX graph has no threshold, so it decodes every box."""

import numpy as np

from darkpy.convert.onnx.layers import ONNX, among_siblings
from darkpy.convert.onnx.tensor import Tensor
from darkpy.graph import Array, Detection, Head, Region, Shape, Tree, Yolo
from darkpy.vision import yolo
from darkpy.vision.probabilities import SURE_ENOUGH

Decoded = tuple[Tensor, Tensor]  # (slots, 4) centres and sizes in pixels, and (slots, classes) scores


def write_head(head: Head, x: Tensor, network: Shape) -> tuple[Tensor, Tensor]:
    """(slots, 4) corners in the input's pixels, and (slots, classes) scores."""
    pixels = np.array([network.width, network.height] * 2, np.float32)
    if isinstance(head, Yolo | Region):
        # One row for each slot, ordered by anchor, then row, then column.
        grid = yolo.grid_of(head, network) * pixels
        by_anchor = x.reshape(len(head.anchors), -1, x.shape[1] * x.shape[2])
        raw = by_anchor.transpose(0, 2, 1).reshape(len(grid), -1)
        if isinstance(head, Yolo):
            boxes, scores = yolo.boxes_and_scores(ONNX, head, raw, grid)
        else:
            boxes, scores = yolo.region_boxes(ONNX, raw, grid), _region_scores(head, raw)
    else:
        assert isinstance(head, Detection)
        boxes, scores = _detection(head, x, pixels[:2])
    centres, halves = boxes[:, :2], boxes[:, 2:] * 0.5
    return x.writer.concatenate([centres - halves, centres + halves], 1), scores


def _region_scores(head: Region, raw: Tensor) -> Tensor:
    if head.tree:
        scores = _descend(among_siblings("Softmax", raw[:, head.coords + 1 :], head.tree), head.tree)
    elif head.softmax:
        scores = raw[:, head.coords + (not head.background) :].apply("Softmax", axis=2)[:, -head.classes :]
    else:
        scores = raw[:, head.coords + 1 :].apply("Sigmoid")
    if head.background:
        return scores
    objectness = raw[:, head.coords : head.coords + 1].apply("Sigmoid")
    if head.classfix:
        objectness *= (objectness + 0.5).apply("Floor")  # 0 below a half, else 1
    return scores * objectness


def _descend(conditional: Tensor, tree: Tree) -> Tensor:
    """`probabilities.descend` as nodes: 1 for the class that is chosen in each row, and 0 for the others."""
    sureness = _along_paths(_along_paths(conditional, tree), tree)
    least = np.where(np.array(tree.parents) < 0, -1, SURE_ENOUGH)
    passable = among_siblings("Hardmax", conditional, tree) * (sureness - least).apply("Relu").apply("Sign")
    depth_order = np.arange(1, len(tree.parents) + 1)  # parents come first
    return (_along_paths(passable, tree) * depth_order).apply("Hardmax", axis=2)


def _along_paths(x: Tensor, tree: Tree) -> Tensor:
    """For each class, the product of its value and its ancestors'. Each round covers twice as many."""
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
    sizes = (sizes * sizes if head.sqrt else sizes) * pixels
    return x.writer.concatenate([centres, sizes], 1), scores.reshape(-1, head.classes)
