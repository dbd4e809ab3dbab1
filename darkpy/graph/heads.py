"""The layers that end a detector. vision/decode.py turns their inputs into boxes."""

from darkpy.graph.base import Layer, record
from darkpy.graph.layers import Tree


@record
class Head(Layer):
    """Marks a tensor that decodes to boxes."""

    classes: int
    # Some kinds of NMS subtract (distance between two boxes) ** exponent from their IoU. None is plain IoU.
    nms_exponent: float | None = None


@record
class Yolo(Head):
    """The head of YOLOv3 and later. A slot, which is one anchor in one grid cell, predicts one box."""

    anchors: tuple[tuple[float, float], ...]  # this head's own, as (width, height) in network pixels
    scale_xy: float = 1.0
    new_coords: bool = False


@record
class GaussianYolo(Yolo):
    """A [yolo] head in which each coordinate is followed by its uncertainty."""

    corner: int = 0  # -1 if x and y are a box's right bottom, 1 if its left top


@record
class Region(Head):
    """The head of YOLOv2 and YOLO9000."""

    anchors: tuple[tuple[float, float], ...]  # in grid cells
    coords: int = 4
    softmax: bool = False
    background: bool = False
    classfix: bool = False
    tree: Tree | None = None


@record
class Detection(Head):
    """The head of YOLOv1: a grid of `side` x `side` cells, with no anchors."""

    side: int
    boxes: int  # in each cell
    softmax: bool = False
    sqrt: bool = False
