"""Padding, with the meaning of TensorFlow's `tf.pad`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MODES = ("CONSTANT", "REFLECT", "SYMMETRIC")


def check_amount(mode: str, amount: int, size: int) -> None:
    """Refuse more padding than one reflection gives. REFLECT skips the edge cell; SYMMETRIC repeats it."""
    most = {"REFLECT": max(size - 1, 0), "SYMMETRIC": size}.get(mode, amount)
    if amount > most:
        raise ValueError(f"{mode} pads an axis of size {size} by at most {most}, not {amount}")


def pad(
    tensor: ArrayLike, paddings: ArrayLike, mode: str = "CONSTANT", *, constant_values: Any = 0
) -> NDArray[Any]:
    """Return a new array of the same dtype, with `paddings[axis] = (before, after)` cells added.

    >>> pad([1, 2, 3], [[2, 1]], "REFLECT")
    array([3, 2, 1, 2, 3, 2])
    """
    array, amounts = np.asarray(tensor), np.asarray(paddings)
    if not isinstance(mode, str) or (mode := mode.upper()) not in MODES:
        raise ValueError(f"mode must be one of {', '.join(MODES)}, not {mode!r}")
    if np.ndim(constant_values):
        raise ValueError(f"constant_values must be a scalar, not {constant_values!r}")
    if array.ndim == 0 and amounts.size == 0:
        return array.copy()
    if amounts.shape != (array.ndim, 2) or amounts.dtype.kind not in "iu" or amounts.min() < 0:
        raise ValueError(f"paddings must be ({array.ndim}, 2) integers, none negative, not {paddings!r}")

    axes = list(zip(amounts.tolist(), array.shape, strict=True))
    for pair, size in axes:
        check_amount(mode, max(pair), size)
    if mode != "CONSTANT":
        return np.pad(array, amounts.astype(np.intp), "reflect" if mode == "REFLECT" else "symmetric")

    if array.dtype.kind in "iu":
        held = np.iinfo(array.dtype)
        if not held.min <= constant_values <= held.max or constant_values != int(constant_values):
            raise ValueError(f"constant_values must fit {array.dtype}, and {constant_values!r} does not")

    # Not np.pad, whose set-up takes longer than a small layer's whole convolution.
    padded = np.zeros([before + size + after for (before, after), size in axes], array.dtype)
    if array.dtype.kind not in "SU" or constant_values != 0:  # the zero of text is the empty string
        for axis, ((before, _), size) in enumerate(axes):
            along = padded.swapaxes(0, axis)
            along[:before] = along[before + size :] = constant_values
    padded[tuple(slice(before, before + size) for (before, _), size in axes)] = array
    return padded
