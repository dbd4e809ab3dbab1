"""What a model finds in one picture, as parallel arrays, best first."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darkpy.graph import Array


@dataclass(frozen=True, eq=False)
class Classes:
    class_id: NDArray[np.intp]  # (N,)
    confidence: Array  # (N,)
    labels: list[str]

    def __len__(self) -> int:
        return len(self.class_id)


@dataclass(frozen=True, eq=False)
class Detections(Classes):
    xyxy: Array  # (N, 4), in pixels of the upright picture, clipped to it
    size: tuple[int, int]  # the picture's width and height
