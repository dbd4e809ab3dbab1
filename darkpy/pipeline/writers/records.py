"""The formats of a results file."""

import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from darkpy.pipeline.frame import Frame
from darkpy.vision.results import Classes, Detections

COCO_IDS = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
NO_RECORDS = b"[\n]\n"


class Format[Answer: Classes](ABC):
    head = joint = tail = ""  # before, between and after the records

    @abstractmethod
    def record(self, frame: Frame, found: Answer) -> str: ...

    def recall(self, name: str) -> None:  # noqa: B027 (most formats have nothing to recall)
        """Called for each source whose records a resumed run keeps."""


class JsonLines(Format[Classes]):
    def record(self, frame: Frame, found: Classes) -> str:
        fields: dict[str, object] = {"image": as_utf8(frame.name), **_moment(frame)}
        if isinstance(found, Detections):
            fields |= {"width": found.size[0], "height": found.size[1], "detections": found.to_dicts()}
            if found.crossings is not None:
                fields["crossings"] = [crossing._asdict() for crossing in found.crossings]
        else:
            rows = zip(found.class_id.tolist(), found.labels, found.confidence.tolist(), strict=True)
            fields["classes"] = [
                {"class_id": i, "label": label, "confidence": round(score, 6)} for i, label, score in rows
            ]
        return as_json(fields) + "\n"


class JsonArray(JsonLines):
    head, joint, tail = "[", ",", "\n]\n"

    def record(self, frame: Frame, found: Classes) -> str:
        return "\n" + super().record(frame, found).removesuffix("\n")


class Csv(Format[Detections]):
    head = "image,frame,time,width,height,class_id,label,confidence,x1,y1,x2,y2\n"

    def __init__(self, tracked: bool = False) -> None:
        self.tracked = tracked
        if tracked:
            self.head = self.head.replace("\n", ",track_id\n")

    def record(self, frame: Frame, found: Detections) -> str:
        moment = frame.number, None if frame.time is None else f"{frame.time:.6f}"
        start = _no_formula(as_utf8(frame.name)), *moment, *found.size
        objects = [
            [i, _no_formula(label), f"{score:.6f}", *(f"{x:.3f}" for x in box), *[track] * self.tracked]
            for i, label, score, box, track in found
        ]
        return "".join(_csv_row(*start, *cells) + "\n" for cells in objects or [[""] * (7 + self.tracked)])


class Coco(Format[Detections]):
    head, joint, tail = "[", ",", "\n]\n"

    def __init__(self, names: Sequence[str] | None) -> None:
        self.is_coco = names is not None and (len(names), names[0], names[-1]) == (80, "person", "toothbrush")
        self.owners: dict[int, str] = {}

    def image_id(self, name: str) -> int | str:
        """The number that a file is named for, unless an earlier file had it. Otherwise its name."""
        number = re.fullmatch(r"(?:COCO_\w+_)?([0-9]+)", Path(name).stem)
        if number and self.owners.setdefault(int(number[1]), name) == name:
            return int(number[1])
        return as_utf8(name)

    def recall(self, name: str) -> None:
        self.image_id(name)

    def record(self, frame: Frame, found: Detections) -> str:
        image = {"image_id": self.image_id(frame.name), **_moment(frame)}
        entries = []
        for i, _, score, (x1, y1, x2, y2), track in found:
            box = [round(x, 3) for x in (x1, y1, x2 - x1, y2 - y1)]
            category = COCO_IDS[i] if self.is_coco else i
            entries.append({**image, "category_id": category, "bbox": box, "score": round(score, 6)})
            if found.track_id is not None:
                entries[-1]["track_id"] = track
        return self.joint.join(f"\n{as_json(entry)}" for entry in entries)


def opens_as_results(start: bytes) -> bool:
    """Whether a file that starts so holds darkpy's results, in any format.

    A run of one photo and a run to stdout keep no journal, so nothing else can tell.
    """
    return start == NO_RECORDS or format_of(start) is not None


def format_of(start: bytes) -> str | None:
    """The kind of results that a file holds, by how it starts."""
    string, moment = r'"(?:[^"\\]|\\.)*"', r'(, "frame": \d+)?(, "time": [\d.e-]+)?'
    boxes = rf'{{"image": {string}{moment}, "width": \d+, "height": \d+, "detections": \['
    classes = rf'{{"image": {string}{moment}, "classes": \[{{"class_id": '
    coco = rf'{{"image_id": (\d+|{string}){moment}, "category_id": \d+, "bbox": \[.*?], "score": '
    openings = {
        "JSON lines": boxes,
        "a JSON array": rf"\[\n{boxes}",
        "JSON lines of classes": classes,
        "a JSON array of classes": rf"\[\n{classes}",
        "COCO results": rf"\[\n{coco}",
        "CSV": Csv().head,
        "CSV with tracks": Csv(tracked=True).head,
        "text": r".+ \(\d+x\d+\): (no|\d+) objects?\n",
        "text of classes": r".+\nlabel +confidence\n",
    }
    return next((kind for kind, opening in openings.items() if re.match(opening.encode(), start)), None)


def _moment(frame: Frame) -> dict[str, object]:
    """A video's frame has a number and a time, a TIFF's page only a number, and a photo neither."""
    moment = {"frame": frame.number, "time": frame.time}
    return {key: round(value, 6) for key, value in moment.items() if value is not None}


def as_utf8(name: str) -> str:
    """A file's name read as UTF-8, which under a plain C locale Python has not done."""
    return name.encode(errors="surrogateescape").decode(errors="surrogateescape")


def as_json(value: object) -> str:
    """The stray bytes of a name that is not UTF-8 become \\udcXX escapes, which are valid JSON."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _no_formula(text: str) -> str:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _csv_row(*cells: object) -> str:
    """One row, without its line end."""
    import csv

    # Some spreadsheets split at semicolons and tabs too. csv quotes each character of its line terminator.
    also_quoted, row = ";\t\r\n", io.StringIO()
    csv.writer(row, lineterminator=also_quoted).writerow(cells)
    return row.getvalue().removesuffix(also_quoted)
