"""Batch norm, and how it folds into the convolution before it."""

import numpy as np

from darkpy.graph import Array, Arrays, Blur, Conv, LayerArrays

EPSILON = 1e-5


def conv_arrays(layer: Conv, arrays: Arrays) -> LayerArrays:
    """The arrays that a convolution computes with: its own, another layer's, or a blur's fixed ones."""
    if isinstance(layer, Blur):
        weights = np.tile(np.outer(layer.taps, layer.taps).astype(np.float32), (layer.filters, 1, 1, 1))
        return {"bias": np.zeros(layer.filters, np.float32), "weights": weights}
    return arrays[layer.shares or layer]


def affine(stored: LayerArrays) -> tuple[Array, Array]:
    """The (gain, shift) of each channel that do the work of a layer's batch norm and bias."""
    if "variance" not in stored:
        return np.ones_like(stored["bias"]), stored["bias"]
    gain = stored["scale"] / np.sqrt(stored["variance"].astype(np.float64) + EPSILON)
    shift = stored.get("bias", 0) - gain * stored["mean"]  # pjreddie's [batchnorm] stores no bias
    return gain.astype(np.float32), shift.astype(np.float32)


def folded(layer: Conv, arrays: Arrays) -> tuple[Array, Array]:
    """A convolution's (filters, C / groups, size, size) weights and its bias, with batch norm in them."""
    stored = conv_arrays(layer, arrays)
    gain, shift = affine(stored)
    weights = stored["weights"].reshape(layer.kernel)
    return (weights * gain[:, None, None, None] if "variance" in stored else weights), shift
