"""What a model gets wrong at one threshold: in which images, and which class it takes for which."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darkpy.evaluation.marks import FALSE, Marks, Table, by_image
from darkpy.vision.nms import overlap

NOTHING = -1  # in place of a class: no object was there, or none was found


class Outcome(NamedTuple):
    image: Path
    right: Table
    false: Table
    missed: Table


def outcomes(marks: Marks, threshold: float) -> list[Outcome]:
    """One for each image. Together they hold the TP, FP and FN of that threshold."""
    found = marks.found[marks.found["score"].astype(float) > threshold]
    right, false = found[found["claim"] >= 0], found[found["claim"] == FALSE]
    tables = right, false, np.delete(marks.truths, right["claim"])
    columns = (by_image(table, len(marks.images)) for table in tables)
    return [Outcome(*row) for row in zip(marks.images, *columns, strict=True)]


def confusion(images: list[Outcome], iou: float) -> Counter[tuple[int, int]]:
    """How often each labelled class was found as each class. A false box on a missed object counts once."""
    counts: Counter[tuple[int, int]] = Counter()
    for _, right, false, missed in images:
        counts.update((kind, kind) for kind in right["kind"].tolist())
        for box in false:
            ious = np.nan_to_num(overlap(box["xyxy"][:, None], missed["xyxy"].T))
            ious *= missed["kind"] != box["kind"]
            labelled = NOTHING
            if ious.max(initial=0) > iou:
                labelled, missed = int(missed["kind"][ious.argmax()]), np.delete(missed, ious.argmax())
            counts[labelled, int(box["kind"])] += 1
        counts.update((kind, NOTHING) for kind in missed["kind"].tolist())
    return counts
