"""Layers with a weight so much larger than the rest that only direct convolution in floats is safe.

Winograd's transforms spread such a weight over a whole tile, and count on it to cancel again. Rounding to
integers scales a filter by it. Either way, the outputs that it has no part in would drown in its errors.
"""

import numpy as np

from darkpy.graph import Array, Arrays, Conv, Graph, Layer
from darkpy.graph.folding import conv_arrays

MOST_RATIO = 1000  # of the largest weight to an ordinary large one
SAMPLES = 251


def layers_with_outliers(graph: Graph, arrays: Arrays) -> set[Layer]:
    convolutions = (layer for layer in graph.layers if isinstance(layer, Conv))
    return {layer for layer in convolutions if _has_outlier(conv_arrays(layer, arrays)["weights"].ravel())}


def _has_outlier(weights: Array) -> bool:
    # The golden ratio spreads the samples evenly, and never in step with the channels or the taps.
    places = np.arange(min(SAMPLES, len(weights))) * 0.618033988749895 % 1 * len(weights)
    sample = np.sort(np.abs(weights[places.astype(np.intp)]))
    sample = sample[sample > 0]  # a pruned layer is judged by the weights that are left
    ordinary = float(sample[(len(sample) - 1) * 9 // 10]) if len(sample) else np.inf
    return float(max(weights.max(), -weights.min())) > MOST_RATIO * ordinary
