"""Darknet's original convolution, step for step. This path is the readable reference."""

import numpy as np

from darkpy import ops
from darkpy.graph import Array, Conv
from darkpy.graph.folding import EPSILON, conv_arrays
from darkpy.paths.engine import Trace
from darkpy.paths.executor import Executor
from darkpy.paths.layers import activate


class Im2col(Executor):
    def convolve(self, layer: Conv, padded: Array, trace: Trace) -> Array:
        stored, window = conv_arrays(layer, self.arrays), layer.window
        m = layer.filters // layer.groups
        n = layer.shape.height * layer.shape.width
        k = stored["weights"].size // layer.filters

        images = padded.reshape(layer.groups, -1, *padded.shape[1:])
        weights = stored["weights"].reshape(layer.groups, m * k)  # each a row-major (m, k)
        results = np.zeros((layer.groups, m * n), np.float32)  # each a row-major (m, n)
        for image, a, c in zip(images, weights, results, strict=True):
            if window.size == window.stride == (1, 1):
                b = image  # it is its own (k, n) matrix
            else:
                b = ops.im2col(image, window.size, window.stride, window.dilation)
            trace.lap(layer, "lower")
            ops.gemm(0, 0, m, n, k, 1, a, k, b.ravel(), n, 1, c, n)
            trace.lap(layer, "multiply")

        out = results.reshape(layer.filters, n)
        if "variance" in stored:
            out -= stored["mean"][:, None]
            out /= np.sqrt(stored["variance"] + EPSILON)[:, None]
            out *= stored["scale"][:, None]
        out += stored["bias"][:, None]
        return activate(layer, out).reshape(layer.shape)
