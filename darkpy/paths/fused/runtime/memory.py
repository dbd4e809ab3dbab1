"""Memory for kernels."""

import numpy as np

from darkpy.graph import Array

HUGE_PAGE = 2 << 20


def zeros(floats: int) -> Array:
    """Zeros that start on a cache line or, if they are many, on a huge page.

    NumPy asks the system for huge pages from two of them up. They save address translations, and they spread
    evenly over the cache. Pages that are never touched cost nothing.
    """
    size = 4 * floats
    boundary = HUGE_PAGE if size >= HUGE_PAGE // 4 else 128
    raw = np.zeros(size + 2 * boundary, np.uint8)
    return raw[-raw.ctypes.data % boundary :][:size].view(np.float32)
