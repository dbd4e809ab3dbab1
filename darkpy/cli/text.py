"""Results as tables for people to read."""

from time import localtime, strftime

from darkpy.cli.table import table
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.writers.records import Format, as_utf8
from darkpy.vision.results import Classes, Detections


class Text(Format[Detections]):
    def record(self, frame: Frame, found: Detections) -> str:
        count = {0: "no objects", 1: "1 object"}.get(len(found), f"{len(found)} objects")
        head = f"{_title(frame)} ({found.size[0]}x{found.size[1]}): {count}\n"
        tracked = found.track_id is not None
        columns = "label", "confidence", "x1", "y1", "x2", "y2", *["track"] * tracked
        rows = [
            (label, f"{score:.3f}", *map(round, box), *[track or "-"] * tracked)
            for _, label, score, box, track in found
        ]
        passed = "".join(
            f"{label} #{track} went {direction} over line {line}\n"
            for line, track, label, direction in found.crossings or ()
        )
        return f"{head}{table(columns, rows)}\n{passed}\n" if rows else head + passed


class ClassText(Format[Classes]):
    def record(self, frame: Frame, found: Classes) -> str:
        rows = [(label, f"{score:.3f}") for label, score in zip(found.labels, found.confidence, strict=True)]
        return f"{_title(frame)}\n{table(('label', 'confidence'), rows)}\n\n"


def _title(frame: Frame) -> str:
    name = as_utf8(frame.name).replace("\n", "\\n")
    when = strftime(" at %Y-%m-%d %H:%M:%S", localtime(frame.time)) if frame.live else ""
    return name if frame.number is None else f"{name}, frame {frame.number}{when}"
