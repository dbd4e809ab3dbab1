"""The formats of a results file. Each can write a frame's record, and find its records again."""

import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from darkpy.pipeline.frame import Frame
from darkpy.vision.results import Detections

STRING = rb'"(?:[^"\\\n]|\\.)*"'  # in JSON
COCO_IDS = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


class Format(ABC):
    head = joint = tail = ""  # before, between and after the records
    # For --resume, matches a line of a record. Group 1 is the source's `mark`, and group 2 any frame number.
    pattern: bytes

    @abstractmethod
    def mark(self, name: str) -> str:
        """A source's name as it is written in this format's records."""

    @abstractmethod
    def record(self, frame: Frame, found: Detections) -> str: ...


class JsonLines(Format):
    pattern = rb'(?m)^\{"image": (%b)(?:, "frame": (\d+))?.*\n' % STRING

    def mark(self, name: str) -> str:
        return _json(as_utf8(name))

    def record(self, frame: Frame, found: Detections) -> str:
        detections = [
            {"class_id": i, "label": label, "confidence": round(score, 6), "xyxy": [round(x, 3) for x in box]}
            for i, label, score, box in rows_of(found)
        ]
        return json_line(frame, width=found.size[0], height=found.size[1], detections=detections)


class Csv(Format):
    head = "image,frame,time,width,height,class_id,label,confidence,x1,y1,x2,y2\n"
    pattern = rb'(?m)^("(?:[^"]|"")*"|[^",\n]+),(\d*),.*\n'

    def mark(self, name: str) -> str:
        return _csv_row(_no_formula(as_utf8(name)))

    def record(self, frame: Frame, found: Detections) -> str:
        moment = ("", "") if frame.time is None else (frame.number, f"{frame.time:.6f}")
        start = _no_formula(as_utf8(frame.name)), *moment, *found.size
        objects = [
            [i, _no_formula(label), f"{score:.6f}", *(f"{x:.3f}" for x in box)]
            for i, label, score, box in rows_of(found)
        ]
        return "".join(_csv_row(*start, *cells) + "\n" for cells in objects or [[""] * 7])


class Coco(Format):
    head, joint, tail = "[", ",", "\n]\n"
    pattern = rb',?\n\{"image_id": (\d+|%b)(?:, "frame": (\d+))?.*\}' % STRING

    def __init__(self, names: Sequence[str] | None) -> None:
        self.is_coco = names is not None and (len(names), names[0], names[-1]) == (80, "person", "toothbrush")
        self.owners: dict[int, str] = {}

    def image_id(self, name: str) -> int | str:
        """The number that a file is named for, unless an earlier file had it. Otherwise its name."""
        number = re.fullmatch(r"(?:COCO_\w+_)?([0-9]+)", Path(name).stem)
        if number and self.owners.setdefault(int(number[1]), name) == name:
            return int(number[1])
        return as_utf8(name)

    def mark(self, name: str) -> str:
        return _json(self.image_id(name))

    def record(self, frame: Frame, found: Detections) -> str:
        image = {"image_id": self.image_id(frame.name), **_moment(frame)}
        entries = []
        for i, _, score, (x1, y1, x2, y2) in rows_of(found):
            box = [round(x, 3) for x in (x1, y1, x2 - x1, y2 - y1)]
            category = COCO_IDS[i] if self.is_coco else i
            entries.append({**image, "category_id": category, "bbox": box, "score": round(score, 6)})
        return self.joint.join(f"\n{_json(entry)}" for entry in entries)


def rows_of(found: Detections) -> Iterator[tuple[int, str, float, list[float]]]:
    columns = found.class_id.tolist(), found.labels, found.confidence.tolist(), found.xyxy.tolist()
    return zip(*columns, strict=True)


def json_line(frame: Frame, **fields: object) -> str:
    return _json({"image": as_utf8(frame.name), **_moment(frame), **fields}) + "\n"


def _moment(frame: Frame) -> dict[str, object]:
    return {} if frame.time is None else {"frame": frame.number, "time": round(frame.time, 6)}


def as_utf8(name: str) -> str:
    """A file's name read as UTF-8, which under a plain C locale Python has not done."""
    return name.encode(errors="surrogateescape").decode(errors="surrogateescape")


def _json(value: object) -> str:
    """The stray bytes of a name that is not UTF-8 become \\udcXX escapes, which are valid JSON."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _no_formula(text: str) -> str:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _csv_row(*cells: object) -> str:
    """One row, without its line end."""
    # Some spreadsheets split at semicolons and tabs too. csv quotes each character of its line terminator.
    also_quoted, row = ";\t\r\n", io.StringIO()
    csv.writer(row, lineterminator=also_quoted).writerow(cells)
    return row.getvalue().removesuffix(also_quoted)
