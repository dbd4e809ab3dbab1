"""Layers with a weight so much larger than the rest that only direct convolution in floats is safe.

Winograd's transforms spread such a weight over a whole tile, and count on it to cancel again. Rounding to
integers scales a filter by it. Either way, the outputs that it has no part in would drown in its errors.
A weight that is huge in itself also makes huge outputs, which do the same harm in every later layer.
"""

import numpy as np

from darkpy.graph import Array, Arrays, Conv, Graph, Layer
from darkpy.graph.folding import conv_arrays

MOST_RATIO = 1000  # of the largest weight to an ordinary large one
HUGE = 10  # below this, the ratio is more likely due to the other weights having decayed in training
SAMPLES = 251


def layers_with_outliers(graph: Graph, arrays: Arrays) -> set[Layer]:
    """Those that have such a weight, and those whose inputs a huge one reaches."""
    own, huge_outputs = set[Layer](), set[Layer]()
    for layer in graph.layers:
        outlier = _outlier(conv_arrays(layer, arrays)["weights"].ravel()) if isinstance(layer, Conv) else 0
        if outlier:
            own.add(layer)
        if outlier > HUGE or huge_outputs.intersection(layer.inputs):
            huge_outputs.add(layer)
    return own | huge_outputs


def _outlier(weights: Array) -> float:
    """The largest weight's magnitude if it stands out, and otherwise 0."""
    # The golden ratio spreads the samples evenly, and never in step with the channels or the taps.
    places = np.arange(min(SAMPLES, len(weights))) * 0.618033988749895 % 1 * len(weights)
    sample = np.sort(np.abs(weights[places.astype(np.intp)]))
    sample = sample[sample > 0]  # a pruned layer is judged by the weights that are left
    ordinary = float(sample[(len(sample) - 1) * 9 // 10]) if len(sample) else np.inf
    largest = float(max(weights.max(), -weights.min()))
    return largest if largest > MOST_RATIO * ordinary else 0
