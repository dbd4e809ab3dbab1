"""A network as frozen layer records. Each knows its shape and its stored arrays before a weight is read."""

from darkpy.graph.base import Array, Arrays, Input, Layer, LayerArrays
from darkpy.graph.geometry import Shape, Window
from darkpy.graph.heads import Detection, GaussianYolo, Head, Region, Yolo
from darkpy.graph.layers import (
    BatchNorm,
    Blur,
    ChannelPool,
    Connected,
    Conv,
    Crop,
    Local,
    Normalize,
    Pool,
    Product,
    Reorg,
    Route,
    Shortcut,
    Softmax,
    Tree,
    Upsample,
)
from darkpy.graph.network import Graph

__all__ = [
    "Array",
    "Arrays",
    "BatchNorm",
    "Blur",
    "ChannelPool",
    "Connected",
    "Conv",
    "Crop",
    "Detection",
    "GaussianYolo",
    "Graph",
    "Head",
    "Input",
    "Layer",
    "LayerArrays",
    "Local",
    "Normalize",
    "Pool",
    "Product",
    "Region",
    "Reorg",
    "Route",
    "Shape",
    "Shortcut",
    "Softmax",
    "Tree",
    "Upsample",
    "Window",
    "Yolo",
]
