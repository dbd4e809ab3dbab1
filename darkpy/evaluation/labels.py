"""Data sets in Darknet's form: pictures, each with a text file of `class x y width height` lines."""

import math
import os
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darkpy.errors import DarkpyError, DarkpyWarning, prefixed
from darkpy.evaluation.finding import typed
from darkpy.evaluation.layouts import Layout, listed, numbered_lines, read_layout
from darkpy.formats.text import counted, find_named
from darkpy.graph import Array
from darkpy.system import PathLike, as_path

COCO_FILES = ("annotations.json", "annotations/instances*.json", "*.coco.json", "valid/*.coco.json")
DARKNET_FOLDERS = re.compile(r"/JPEGImages/|/images/(?=(train|val)(2014|2017)/)")
LAST_IMAGES_FOLDER = re.compile(r"(.*)/images/")


class Example(NamedTuple):
    image: Path
    truths: Array  # (N, 5): class, centre x, centre y, width and height, as fractions of the picture
    difficult: Array  # (M, 5): objects that may be found or missed at no cost


def read_examples(source: PathLike, classes: int) -> list[Example]:
    """The labelled pictures of a .data file, a data.yaml, a list of pictures or a folder."""
    return examples_of(as_path(source), read_layout(as_path(source)), classes, "the model")


def examples_of(source: Path, layout: Layout, classes: int, owner: object) -> list[Example]:
    """Read the labels of a set's pictures. `owner` is the model or file that has those `classes`."""
    images, difficult = layout.images, layout.difficult
    if not images:
        raise DarkpyError(f"{source} holds no images")
    files = [next(filter(Path.is_file, label_paths(image.absolute())), None) for image in images]
    hard = [_difficult(line, difficult) for line in listed(difficult)] if difficult else [None] * len(images)
    if len(hard) != len(images):
        raise DarkpyError(f"{difficult} lists {len(hard)} images, but {source} lists {len(images)}")

    examples = [
        Example(image, *(read_labels(file, classes, owner, layout.keypoints) for file in pair))
        for image, *pair in zip(images, files, hard, strict=True)
    ]
    if not any(len(example.truths) for example in examples):
        if coco := [file for pattern in COCO_FILES for file in sorted(source.glob(pattern))]:
            raise DarkpyError(f"{source} has its labels in COCO's form; give {coco[0]} as the data set")
        places = " or ".join(map(str, label_paths(images[0].absolute())))
        raise DarkpyError(f"{source} has no labelled objects; those of its first image belong in {places}")
    if bare := files.count(None):
        advice = f"{bare} of {len(files)} images have no label file, and count as showing no objects"
        warnings.warn(f"{advice}; the first is {images[files.index(None)]}", DarkpyWarning, stacklevel=2)
    return examples


def label_paths(image: Path) -> list[Path]:
    """Where a picture's labels may lie: where Darknet looks, beside it, or under labels/ for images/."""
    beside = os.path.splitext(image.as_posix())[0] + ".txt"  # with_suffix fails on `/`
    places = DARKNET_FOLDERS.sub("/labels/", beside), beside, LAST_IMAGES_FOLDER.sub(r"\1/labels/", beside)
    return [Path(place) for place in dict.fromkeys(places)]


def read_labels(
    file: Path | None, classes: int, owner: object = "the model", keypoints: bool = False
) -> Array:
    rows = []
    for number, line in numbered_lines(file, "label") if file else ():
        if not (words := line.partition("#")[0].split()):
            continue
        with prefixed(f"{file}, line {number}"):
            kind, *numbers = _numbers(words)
            if not (kind.is_integer() and 0 <= kind < classes):
                raise DarkpyError(f"{owner} has no class {kind:g}; it has 0 to {classes - 1}")
            rows.append([kind, *_box(numbers[:4] if keypoints else numbers)])
    return np.array(rows, np.float32).reshape(-1, 5)


def _numbers(words: list[str]) -> list[float]:
    numbers = []
    for word in words:
        try:
            numbers.append(float(word))
        except ValueError:
            if "," in word or ";" in word:
                advice = "; put blanks between the numbers, and write fractions with a point"
            else:
                advice = "" if numbers else "; a line starts with the number of its class, not the name"
            raise DarkpyError(f"{word[:60]!r} is not a number{advice}") from None
        if not math.isfinite(numbers[-1]):
            raise DarkpyError(f"{word!r} is not a finite number")
    return numbers


def _box(numbers: list[float]) -> list[float]:
    """The centre and size that the numbers after the class give, as a box or as an outline's points."""
    if len(numbers) == 5:
        if not numbers[4].is_integer():  # CVAT may add the number of a track
            raise DarkpyError("it has six numbers, as a detection with its confidence does; a label has five")
        numbers = numbers[:4]
    if len(numbers) < 4 or len(numbers) % 2:
        forms = "a box is `class x y width height`, and an outline `class x1 y1 x2 y2 x3 y3 ...`"
        raise DarkpyError(f"it has {counted(len(numbers) + 1, 'number')}, but {forms}")
    if len(numbers) == 4 and min(numbers[2:]) < 0:
        raise DarkpyError("the box has a negative width or height")
    if not all(-1 < number < 2 for number in numbers):  # a box may overhang
        worst = max(numbers, key=abs)
        raise DarkpyError(f"{worst:g} is too far outside the image; give fractions of it, 0 to 1, not pixels")
    if len(numbers) == 4:
        return numbers
    points = np.reshape(numbers, (-1, 2))
    low, high = points.min(axis=0), points.max(axis=0)
    return [*(low + high) / 2, *(high - low)]


def _difficult(line: str, listing: Path) -> Path | None:
    """The label file for a line of the `difficult` list. The picture that the line names need not exist."""
    for place in label_paths(typed(line)):
        with suppress(DarkpyError):
            return find_named(str(place), listing)
    return None
