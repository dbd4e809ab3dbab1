"""When a tracked object has crossed a line."""

from collections.abc import Iterator, Sequence

import numpy as np

from darkpy.graph import Array
from darkpy.pipeline.track.motion import Track
from darkpy.vision.regions import side
from darkpy.vision.results import Crossing

CLEAR = 0.1  # of a box's size. A centre that wavers nearer to a line than this has not yet changed sides.


def crossings(track: Track, box: Array, lines: Sequence[Array]) -> Iterator[Crossing]:
    """The lines that an object has passed on its way to `box`. Everything is in pixels."""
    centre = (box[:2] + box[2:]) / 2
    for number, (start, end) in enumerate(lines):
        before, now = track.anchors.setdefault(number, centre), side(start, end, centre)
        dx, dy = end - start
        if not track.number or abs(now) <= CLEAR * np.dot(abs(np.array([dy, dx])), box[2:] - box[:2]):
            continue
        track.anchors[number] = centre
        between_ends = side(before, centre, start) * side(before, centre, end) <= 0
        if side(start, end, before) * now < 0 and between_ends:
            if abs(dy) >= abs(dx):
                direction = "left" if now * dy > 0 else "right"
            else:
                direction = "down" if now * dx > 0 else "up"
            yield Crossing(number, track.number, track.label, direction)
