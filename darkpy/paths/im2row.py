"""Convolution as a column-major product, whose result needs no rearranging for the next layer.

The weights, row-major (filters, K) in the file, are the same bytes as a column-major (K, filters) matrix.
Likewise the column-major (pixels, filters) result is a (filters, H, W) tensor. So nothing is transposed.
"""

import math
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from darkpy import ops
from darkpy.graph import Array, Arrays, Conv, Graph
from darkpy.graph.folding import folded
from darkpy.paths.blas import blas_threads
from darkpy.paths.engine import Trace
from darkpy.paths.executor import Executor
from darkpy.paths.layers import activate

# A layer is computed in bands: a few rows of the output, for some of its groups.
BAND_FLOATS = 1 << 20  # 4 MB of windows, which is still in cache when the product reads it
BAND_PIXELS = 1024  # at least, since BLAS repacks the weights for each band
SHARED_FLOPS = 20_000_000  # a smaller layer is done before another thread would have woken

Band = tuple[range, range]  # groups, and rows of their output


class Im2row(Executor):
    def __init__(self, graph: Graph, arrays: Arrays, threads: int) -> None:
        super().__init__(graph, arrays, threads if blas_threads.possible() else 1)
        self.folded = {layer: folded(layer, arrays) for layer in self.layers if isinstance(layer, Conv)}
        self.own = threading.local()

    @contextmanager
    def cores(self) -> Iterator[None]:
        """Each thread takes whole bands, so that lowering and activating are shared out as well as BLAS."""
        with blas_threads(1), ThreadPoolExecutor(max(1, self.threads - 1)) as self.own.pool:
            yield

    def convolve(self, layer: Conv, padded: Array, trace: Trace) -> Array:
        out = np.empty(layer.shape, np.float32)
        threads = self.threads if layer.flops > SHARED_FLOPS else 1
        waiting = iter(bands(layer, threads))

        def work(trace: Trace) -> None:
            with np.errstate(all="ignore"):
                for band in waiting:
                    self.convolve_band(layer, padded, band, out, trace)

        others = [self.own.pool.submit(work, Trace()) for _ in range(threads - 1)]
        work(trace)
        for other in others:
            other.result()
        trace.lap(layer, "multiply")
        return out

    def convolve_band(self, layer: Conv, padded: Array, band: Band, out: Array, trace: Trace) -> None:
        (weights, bias), (groups, rows), window = self.folded[layer], band, layer.window
        _, height, width = layer.shape
        depth, n, k = weights.shape[1], layer.filters // layer.groups, weights[0].size
        channels, filters = (slice(groups.start * each, groups.stop * each) for each in (depth, n))
        pixels = len(rows) * width
        if window.size == window.stride == (1, 1):  # the input is its own column-major (pixels, K) matrix
            windows, lda = padded[channels].ravel()[rows.start * width :], height * width
        else:
            top, bottom = rows.start * window.stride[0], rows[-1] * window.stride[0] + window.span(0)
            room = self.buffer(len(groups) * k * pixels)
            planes = padded[channels, top:bottom]
            lowered = ops.im2row(planes, window.size, window.stride, window.dilation, out=room)
            windows, lda = lowered.ravel("F"), pixels
        trace.lap(layer, "lower")

        # For each group, (pixels, K) x (K, filters), into planes of the output.
        b, c, ldc = weights[filters].ravel(), out[filters].ravel()[rows.start * width :], height * width
        steps = lda * k, k * n, ldc * n
        ops.sgemm("col", 0, 0, pixels, n, k, 1, windows, lda, b, k, 0, c, ldc, len(groups), steps)
        trace.lap(layer, "multiply")

        sums = out[filters, rows.start : rows.stop]
        sums += bias[filters, None, None]
        sums[...] = activate(layer, sums)
        trace.lap(layer, "rest")

    def buffer(self, size: int) -> Array:
        """This thread's room for a band of windows, kept from one layer to the next."""
        if len(getattr(self.own, "buffer", ())) < size:
            self.own.buffer = np.empty(size, np.float32)
        buffer: Array = self.own.buffer
        return buffer


def bands(layer: Conv, threads: int) -> list[Band]:
    """A layer's work in pieces that fit the cache, and in at least one for each thread."""
    _, height, width = layer.shape
    floats = max(math.prod(layer.kernel[1:]), layer.filters // layer.groups)  # for each pixel of a group
    rows = max(1, max(BAND_FLOATS // floats, BAND_PIXELS) // width)
    rows = math.ceil(height / (threads * math.ceil(height / rows / threads)))
    groups = max(1, BAND_FLOATS // (floats * rows * width))
    return [
        (range(layer.groups)[group : group + groups], range(height)[row : row + rows])
        for group in range(0, layer.groups, groups)
        for row in range(0, height, rows)
    ]
