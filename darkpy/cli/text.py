"""Detections as a table for people to read."""

from darkpy.cli.table import table
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.writers.records import Format, as_utf8, rows_of
from darkpy.vision.results import Detections


class Text(Format):
    pattern = rb"(?m)^(.+?)(?:, frame (\d+))? \(\d+x\d+\): (?:no|\d+) objects?\n"

    def mark(self, name: str) -> str:
        return _one_line(name)

    def record(self, frame: Frame, found: Detections) -> str:
        count = {0: "no objects", 1: "1 object"}.get(len(found), f"{len(found)} objects")
        head = f"{title(frame)} ({found.size[0]}x{found.size[1]}): {count}\n"
        rows = [(label, f"{score:.3f}", *map(round, box)) for _, label, score, box in rows_of(found)]
        return f"{head}{table(('label', 'confidence', 'x1', 'y1', 'x2', 'y2'), rows)}\n\n" if rows else head


def title(frame: Frame) -> str:
    return _one_line(frame.name) + ("" if frame.number is None else f", frame {frame.number}")


def _one_line(name: str) -> str:
    return as_utf8(name).replace("\n", "\\n")
