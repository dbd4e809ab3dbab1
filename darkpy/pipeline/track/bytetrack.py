"""ByteTrack (Zhang and others, 2022): match the strong boxes to tracks, and then the weak ones.

A third round is added, which goes by distance. After dropped frames, a box may not touch its prediction.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from darkpy.graph import Array
from darkpy.pipeline.track.motion import Track
from darkpy.vision.nms import overlap, suppress
from darkpy.vision.results import Detections

STRONG_OVERLAP, WEAK_OVERLAP = 0.2, 0.5  # the least IoU of a box with its track's prediction
OTHER_CLASS = 0.5  # scales the IoU with a box of another class, since a car may be a truck for a frame
TWIN_OVERLAP = 0.85  # boxes that overlap more are one object under two names
MOST_SIGMAS, MOST_RATIO = 3, 1.6  # in the third round: the distance, and the ratio of the sizes
CONFIRMING = 3  # boxes
MEMORY, LONGEST_GAP = 2, 10  # seconds for which a track outlasts frames without it, and no frames at all
MOST_BOXES = 1000  # of a frame, best first


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.confirmed = 0

    def update(self, found: Detections, strong: NDArray[np.bool_], time: float) -> list[Track | None]:
        """Each box's track, if it has one."""
        boxes, scores = found.xyxy[:MOST_BOXES] / np.array(found.size * 2), found.confidence[:MOST_BOXES]
        rows = suppress(boxes, scores, np.zeros(len(boxes), np.intp), TWIN_OVERLAP)
        rows = rows[(boxes[rows, 2:] > boxes[rows, :2]).all(axis=1)]
        self.tracks = [track for track in self.tracks if _is_alive(track, time)]
        for track in self.tracks:
            track.predict(time)
        owners: list[Track | None] = [None] * len(found)

        def match(
            tracks: list[Track], wanted: bool, affinity: Callable[..., NDArray[np.floating]], least: float
        ) -> None:
            tracks = [track for track in tracks if track.misses]
            free = [row for row in rows.tolist() if strong[row] == wanted and not owners[row]]
            if tracks and free:
                labels = np.array([track.label for track in tracks], object)[:, None]
                values = affinity(tracks, boxes[free], labels == [found.labels[row] for row in free])
                values = np.where(values > least, values, 0)
                for i, j in zip(*linear_sum_assignment(values, maximize=True), strict=True):
                    if values[i, j]:
                        owners[free[j]] = tracks[i]
                        tracks[i].correct(boxes[free[j]])

        known = [track for track in self.tracks if track.number]
        match(known, True, _overlaps, STRONG_OVERLAP)
        match(known, False, _overlaps, WEAK_OVERLAP)
        match(self.tracks, True, _overlaps, STRONG_OVERLAP)
        match(self.tracks, True, _nearness, 0)

        for row in rows[strong[rows]].tolist():
            if not (owner := owners[row]):
                owner = owners[row] = Track(boxes[row], time)
                self.tracks.append(owner)
            owner.labels[found.labels[row]] += 1
            if owner.hits >= CONFIRMING and not owner.number:
                owner.number = self.confirmed = self.confirmed + 1
        return owners


def _is_alive(track: Track, time: float) -> bool:
    if track.misses < 2:
        return time - track.seen < LONGEST_GAP
    return bool(track.number) and time - track.seen < MEMORY


def _overlaps(tracks: list[Track], boxes: Array, same_class: NDArray[np.bool_]) -> NDArray[np.floating]:
    predicted = np.array([track.box for track in tracks])
    return overlap(predicted.T[:, :, None], boxes.T[:, None]) * np.where(same_class, 1, OTHER_CLASS)


def _nearness(tracks: list[Track], boxes: Array, same_class: NDArray[np.bool_]) -> Array:
    """Above 0 for a box of a track's class and size that is within the track's uncertainty."""
    centres, sizes = (np.array([getattr(t, name) for t in tracks])[:, None] for name in ("centre", "size"))
    distances = np.linalg.norm(((boxes[:, :2] + boxes[:, 2:]) / 2 - centres) / sizes, axis=2)
    sigmas = distances / np.sqrt([[track.spread] for track in tracks])
    alike = (abs(np.log((boxes[:, 2:] - boxes[:, :2]) / sizes)) < np.log(MOST_RATIO)).all(axis=2)
    nearness: Array = (same_class & alike & (sigmas < MOST_SIGMAS)) / (1 + distances)
    return nearness
