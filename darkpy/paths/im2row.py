"""Convolution as a column-major product, whose result is the next layer's input as it lies.

The weights, row-major (filters, K) in the file, are the same bytes as a column-major (K, filters) matrix.
Likewise the column-major (pixels, filters) result is a (filters, H, W) tensor. So nothing is transposed.
"""

import threading

import numpy as np

from darkpy import ops
from darkpy.folding import folded
from darkpy.graph import Array, Arrays, Conv, Graph
from darkpy.paths.engine import Trace
from darkpy.paths.executor import Executor
from darkpy.paths.layers import activate

BAND_FLOATS = 1 << 18  # 1 MB of windows, which is still in cache when the product reads it
BAND_PIXELS = 1024  # but BLAS repacks the weights for each band, so a band must be long enough to repay that
FINISH_FLOATS = 1 << 16  # the bias and the activation pass several times over this much


class Im2row(Executor):
    def __init__(self, graph: Graph, arrays: Arrays, threads: int) -> None:
        super().__init__(graph, arrays, threads)
        self.folded = {layer: folded(layer, arrays) for layer in self.layers if isinstance(layer, Conv)}
        self.own = threading.local()

    def buffer(self, size: int) -> Array:
        """This thread's room for a band of windows, kept between layers and calls."""
        if len(getattr(self.own, "buffer", ())) < size:
            self.own.buffer = np.empty(size, np.float32)
        buffer: Array = self.own.buffer
        return buffer

    def convolve(self, layer: Conv, padded: Array, trace: Trace) -> Array:
        weights, bias = self.folded[layer]
        out = np.empty(layer.shape, np.float32)
        groups, (_, height, width) = layer.groups, layer.shape
        if layer.window.size == layer.window.stride == (1, 1):  # the input is its own (pixels, K) matrix
            multiply(padded.ravel(), weights, out.ravel(), height * width, height * width, groups)
            trace.lap(layer, "multiply")
        else:
            self.convolve_bands(layer, padded, weights, out, trace)

        step = max(1, FINISH_FLOATS // (height * width))
        for first in range(0, layer.filters, step):
            planes = out[first : first + step]
            planes += bias[first : first + step, None, None]
            if layer.activation != "linear":
                planes[...] = activate(layer, planes)
        return out

    def convolve_bands(self, layer: Conv, padded: Array, weights: Array, out: Array, trace: Trace) -> None:
        """Lower and multiply a few groups, and a few rows of them, at a time."""
        window, (_, height, width), k = layer.window, layer.shape, weights[0].size
        rows = min(height, max(1, max(BAND_FLOATS // k, BAND_PIXELS) // width))
        groups = max(1, BAND_FLOATS // (k * rows * width))
        channels, filters = weights.shape[1], layer.filters // layer.groups
        for group in range(0, layer.groups, groups):
            count = min(groups, layer.groups - group)
            planes = padded[group * channels :][: count * channels]
            kernels = weights[group * filters :][: count * filters]
            for row in range(0, height, rows):
                band = planes[:, row * window.stride[0] :][
                    :, : (rows - 1) * window.stride[0] + window.span(0)
                ]
                room = self.buffer(count * k * rows * width)
                lowered = ops.im2row(band, window.size, window.stride, window.dilation, out=room)
                trace.lap(layer, "lower")
                target = out.ravel()[(group * filters * height + row) * width :]
                multiply(lowered.ravel("F"), kernels, target, len(lowered), height * width, count)
                trace.lap(layer, "multiply")


def multiply(windows: Array, weights: Array, out: Array, pixels: int, plane: int, groups: int) -> None:
    """For each group, column-major (pixels, K) x (K, filters) into planes of `out` that are `plane` long."""
    filters, k = len(weights) // groups, weights[0].size
    steps = pixels * k, k * filters, plane * filters
    b = weights.ravel()
    ops.sgemm("col", 0, 0, pixels, filters, k, 1, windows, pixels, b, k, 0, out, plane, groups, steps)
