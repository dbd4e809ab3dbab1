"""Running totals of what has been found. They take no more memory as frames go by."""

from collections import Counter

from darkpy.pipeline.frame import Frame
from darkpy.vision.results import Classes, Detections


class Tally:
    def __init__(self) -> None:
        self.frames = self.dropped = 0
        self.objects: Counter[str] = Counter()  # by label, over all frames
        self.distinct: Counter[str] = Counter()  # tracks, by the label that each had when it was confirmed
        self.crossings: Counter[tuple[int, str, str]] = Counter()  # by line, direction and label
        self.tracked = False
        # The highest track_id of each camera, and of the present file.
        self._latest: dict[str | None, int] = {}

    def add(self, frame: Frame, found: Classes) -> None:
        self.frames += 1
        self.dropped += frame.dropped
        if not isinstance(found, Detections):
            self.objects.update(found.labels[:1])
            return
        self.objects.update(found.labels)
        if found.track_id is not None:
            self.tracked, source = True, frame.camera
            latest = self._latest.get(source, 0) if frame.live or frame.number else 0
            new = [one for one in found if (one.track_id or 0) > latest]
            self.distinct.update(one.label for one in new)
            self._latest[source] = max((one.track_id or 0 for one in new), default=latest)
            self.crossings.update((each.line, each.direction, each.label) for each in found.crossings or ())
