"""Following objects from frame to frame, and counting those that cross lines.

No tracker library would do. `trackers` needs the OpenCV that links to a desktop's libGL, supervision has
dropped its own, norfair needs NumPy 1, and boxmot needs PyTorch. So `bytetrack` is written here.
"""

from collections.abc import Iterable
from dataclasses import replace

from numpy.typing import ArrayLike

from darkpy.errors import needs
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.track.lines import crossings
from darkpy.vision.regions import in_pixels, points
from darkpy.vision.results import Detections

with needs("track"):
    from darkpy.pipeline.track.bytetrack import Tracker

FAINTEST = 0.1  # a box of this confidence is too weak to report, but can keep a track alive
PAGE = 0.1  # seconds that are assumed between the pages of a TIFF


class Tracking:
    """A tracker for each source. Give it the boxes above `floor`, and it gives those above `threshold`."""

    def __init__(self, threshold: float, lines: Iterable[ArrayLike] = ()) -> None:
        self.threshold, self.floor = threshold, min(threshold, FAINTEST)
        self.lines = [points("a line", line, 2) for line in lines]
        self.trackers: dict[str | None, Tracker] = {}  # one for each camera, and one for the present file

    def update(self, frame: Frame, found: Detections) -> Detections:
        """Call this for each source's frames in order."""
        key = frame.camera
        if key not in self.trackers or not (frame.live or frame.number):  # a file's first frame
            self.trackers[key] = Tracker()
        strong = found.confidence > self.threshold
        tracks = self.trackers[key].update(
            found, strong, PAGE * (frame.number or 0) if frame.time is None else frame.time
        )
        found = replace(found, track_id=[track.number if track else None for track in tracks])
        if self.lines:
            lines = [in_pixels(line, found.size) for line in self.lines]
            boxes = zip(tracks, found.xyxy, strict=True)
            passed = [each for track, box in boxes if track for each in crossings(track, box, lines)]
            found = replace(found, crossings=passed)
        return found[strong]
