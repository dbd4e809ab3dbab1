"""Data sets in Darknet's form: pictures, each with a text file of `class x y width height` lines."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darkpy.errors import DarkpyError, DarkpyWarning, explained
from darkpy.formats.names import read_data
from darkpy.formats.text import find_named, lines_of, refuse_impostor
from darkpy.graph import Array
from darkpy.pipeline import sources
from darkpy.system import PathLike

DARKNET_FOLDERS = re.compile(r"/JPEGImages/|/images/(?=(train|val)(2014|2017)/)")
LAST_IMAGES_FOLDER = re.compile(r"(.*)/images/")


class Example(NamedTuple):
    image: Path
    truths: Array  # (N, 5): class, centre x, centre y, width and height, as fractions of the picture
    difficult: Array  # (M, 5): objects that may be found or missed at no cost


def read_examples(source: PathLike, classes: int) -> list[Example]:
    """The labelled pictures of a .data file's `valid` list, of such a list, or of a folder."""
    source, difficult = Path(source), None
    if source.suffix.lower() == ".data":
        options = read_data(source)
        if "valid" not in options:
            raise DarkpyError(f"{source} has no `valid = ...` line")
        if "difficult" in options:
            difficult = find_named(options["difficult"], source)
        source = find_named(options["valid"], source)

    images = _in_folder(source) if source.is_dir() else [find_named(line, source) for line in _listed(source)]
    if not images:
        raise DarkpyError(f"{source} holds no images")
    files = [next(filter(Path.is_file, label_paths(image.absolute())), None) for image in images]
    hard = [_difficult(line, difficult) for line in _listed(difficult)] if difficult else [None] * len(images)
    if len(hard) != len(images):
        raise DarkpyError(f"{difficult} lists {len(hard)} images, but {source} lists {len(images)}")

    examples = [
        Example(image, read_labels(file, classes), read_labels(hard_file, classes))
        for image, file, hard_file in zip(images, files, hard, strict=True)
    ]
    if not any(len(example.truths) for example in examples):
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


def read_labels(file: Path | None, classes: int) -> Array:
    rows = []
    for number, line in _lines(file, "label") if file else ():
        where = f"{file}, line {number}"
        try:
            kind, x, y, width, height = row = [float(word) for word in line.split()]
        except ValueError:
            raise DarkpyError(f"{where}: {line[:60]!r} is not five numbers: class x y width height") from None
        if not (kind.is_integer() and 0 <= kind < classes):
            raise DarkpyError(f"{where}: the model has no class {kind:g}; it has 0 to {classes - 1}")
        if not (-1 < x < 2 and -1 < y < 2 and 0 <= width < 2 and 0 <= height < 2):  # a box may overhang
            raise DarkpyError(f"{where}: {line[:60]!r} must give fractions of the image, 0 to 1, not pixels")
        rows.append(row)
    return np.array(rows, np.float32).reshape(-1, 5)


def _lines(file: Path, expected: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered. Unlike a model's files, these may be empty or very long."""
    with explained(file):
        if data := file.read_bytes():
            refuse_impostor(data, file, expected)
    for number, line in enumerate(lines_of(data.decode("utf-8-sig", "surrogateescape")), 1):
        if line.strip():
            yield number, line.strip()


def _listed(file: Path) -> list[str]:
    return [line for _, line in _lines(file, "list")]


def _difficult(line: str, listing: Path) -> Path | None:
    """The label file for a line of the `difficult` list. The picture that the line names need not exist."""
    for place in label_paths(Path(line.replace("\\", "/"))):
        with suppress(DarkpyError):
            return find_named(str(place), listing)
    return None


def _in_folder(folder: Path) -> list[Path]:
    return [Path(file) for file in sources.files(folder) if not sources.is_video(file)]
