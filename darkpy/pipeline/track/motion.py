"""One tracked object, and the Kalman filter that says where it should be.

The centre moves at a steady speed, give or take some acceleration. Steps are in seconds and not in frames, so
dropped frames need no special care. Both axes have the same noise in units of the box's size, and so they
share one 2x2 covariance of position and speed. Boxes are fractions of the picture.
"""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from darkpy.graph import Array

# Standard deviations, in box sizes.
MEASURED = 0.07  # of a detected centre
FIRST_SPEED = 4.0  # of a new object's speed, a second
ACCELERATION = 0.6  # of the change in speed over a second
RESIZING = 0.3  # how far the size moves towards each new box's; a half-hidden object should keep its own


class Track:
    def __init__(self, box: Array, time: float) -> None:
        self.centre: NDArray[np.floating] = (box[:2] + box[2:]) / 2
        self.size, self.speed = box[2:] - box[:2], np.zeros(2)
        self.covariance = np.diag([MEASURED**2, FIRST_SPEED**2])
        self.time = self.seen = time
        self.hits, self.misses = 1, 0
        self.number: int | None = None  # once it is confirmed
        self.labels: Counter[str] = Counter()
        self.anchors: dict[int, Array] = {}  # for each line, the last place that was clearly on one side

    @property
    def box(self) -> Array:
        return np.concatenate([self.centre - self.size / 2, self.centre + self.size / 2])

    @property
    def label(self) -> str:
        return self.labels.most_common(1)[0][0]

    @property
    def spread(self) -> float:
        """The variance of where its next box's centre will be."""
        return float(self.covariance[0, 0]) + MEASURED**2

    def predict(self, time: float) -> None:
        step, self.time = time - self.time, time
        move = np.array([[1, step], [0, 1]])
        noise = ACCELERATION**2 * step * np.array([[step * step / 3, step / 2], [step / 2, 1]])
        self.centre = self.centre + self.speed * step
        self.covariance = move @ self.covariance @ move.T + noise
        self.misses += 1

    def correct(self, box: Array) -> None:
        # A box that has suddenly shrunk shows only part of its object, so its centre is less certain.
        shrunk = max(0, 1 - float(((box[2:] - box[:2]) / self.size).min()))
        gain, surprise = self.covariance[0] / (self.spread + shrunk**2), (box[:2] + box[2:]) / 2 - self.centre
        self.centre, self.speed = self.centre + gain[0] * surprise, self.speed + gain[1] * surprise
        self.covariance = self.covariance - np.outer(gain, self.covariance[0])
        self.size = self.size + RESIZING * (box[2:] - box[:2] - self.size)
        self.seen, self.hits, self.misses = self.time, self.hits + 1, 0
