"""Which pictures and class names a set with YOLO labels has: by .data file, data.yaml, list or folder."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from darkpy.errors import DarkpyError, explained
from darkpy.evaluation.finding import find_all, typed
from darkpy.formats.names import YAML, is_data, read_data, read_yaml
from darkpy.formats.text import lines_of, refuse_impostor
from darkpy.pipeline import sources

LABEL = re.compile(r"\d+(\s+[-\d.e]+){4,}")
SPLITS = ("valid", "val", "validation", "test", "train", "default")  # the first that a set has is scored
NAMES_FILES = ("data.yaml", "obj.names", "_darknet.labels", "classes.txt")
SUBFOLDERS = ("images", "obj_train_data", "obj_valid_data", *SPLITS)  # whose names file lies further up


class Layout(NamedTuple):
    images: list[Path]
    names: Path | None = None  # the file that gives the set's own class names
    split: str | None = None
    difficult: Path | None = None  # Darknet's list of objects that need not be found
    keypoints: bool = False  # whether a label's box is followed by points, which would pass for an outline


def read_layout(source: Path) -> Layout:
    if source.is_dir():
        names = _names_near(source.resolve())
        keypoints = names is not None and names.suffix in YAML and "kpt_shape" in read_yaml(names)
        return Layout(_in_folder(source), names, keypoints=keypoints)
    if source.suffix.lower() in YAML:
        return _ultralytics(source)
    if is_data(source):
        return _darknet(source)
    return Layout(_images(source))


def numbered_lines(file: Path, expected: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank. Unlike a model's files, these may be empty or very long."""
    with explained(file):
        if data := file.read_bytes():
            refuse_impostor(data, file, expected)
    for number, line in enumerate(lines_of(data.decode("utf-8-sig", "surrogateescape")), 1):
        if line.strip():
            yield number, line.strip()


def listed(file: Path) -> list[str]:
    """The paths in a list. A line that starts with # is a comment, unless a file has that name."""
    lines = (line for _, line in numbered_lines(file, "list"))
    return [line for line in lines if not line.startswith("#") or _exists(file.parent / line)]


def _exists(path: Path) -> bool:
    with suppress(OSError):  # too long to be a name
        return path.exists()
    return False


def _darknet(file: Path) -> Layout:
    options = read_data(file)
    split = _split(options, file, "`valid = ...` or `train = ...`")
    return Layout(
        _images(*_find([options[split]], file)),
        file if "names" in options else None,
        split,
        _find([options["difficult"]], file)[0] if "difficult" in options else None,
    )


def _ultralytics(file: Path) -> Layout:
    options = read_yaml(file)
    split = _split(options, file, "`val: ...` or `train: ...`")
    root, entries = options.get("path", "."), options[split]
    entries = entries if isinstance(entries, list) else [entries]
    if not all(isinstance(entry, str) for entry in [root, *entries]):
        raise DarkpyError(f"{file}: `path` must be a folder, and `{split}` folders or lists of images")

    images = []
    for entry in map(typed, entries):
        # Roboflow writes ../valid/images for the valid/images that lies beside the file.
        place = file.parent.joinpath(*entry.parts[1:])
        if entry.parts[:1] != ("..",) or not _exists(place):
            (place,) = _find([str(typed(root) / entry)], file)
        if entry.parent.name in SPLITS and place.parent.name != entry.parent.name:  # some other images/
            raise DarkpyError(
                f"{file} names {entry.as_posix()!r}, but its {entry.parent.name} folder is missing"
            )
        images += _images(place)
    return Layout(images, file if "names" in options else None, split, keypoints="kpt_shape" in options)


def _split(options: dict[str, Any], file: Path, wanted: str) -> str:
    for split in SPLITS:
        if split in options:
            return split
    raise DarkpyError(f"{file} names no images: it has no {wanted} line")


def _find(written: Sequence[str], file: Path) -> list[Path]:
    """Darknet reads paths from its working folder, which is often the parent of the file's own."""
    return find_all(written, file, [file.parent], [Path(), file.absolute().parent.parent])


def _images(source: Path) -> list[Path]:
    """The pictures in a folder, or in a list of pictures and folders."""
    if source.is_dir():
        return _in_folder(source)
    lines = listed(source)
    if source.suffix.lower() in (".names", ".labels", ".cfg") or (lines and LABEL.fullmatch(lines[0])):
        raise DarkpyError(f"{source} is not a list of images; give the set's folder, data.yaml or .data file")
    places = _find(lines, source)
    return [image for place in places for image in (_in_folder(place) if place.is_dir() else [place])]


def _in_folder(folder: Path) -> list[Path]:
    files = [Path(file) for file in sources.files(folder) if not sources.is_video(file)]
    return [file for file in files if not _made_by_training(file, folder)]


def _made_by_training(file: Path, folder: Path) -> bool:
    """Whether this is one of DarkMark's resized copies, or Darknet's chart of the loss."""
    chart = (file.name == "chart.png" or file.match("chart_*.png")) and any(file.parent.glob("*.cfg"))
    return chart or "darkmark_image_cache" in file.parts[len(folder.parts) :]


def _names_near(folder: Path) -> Path | None:
    for file in *(folder / name for name in NAMES_FILES), folder / "valid/_darknet.labels":
        if file.is_file():
            return file
    return _names_near(folder.parent) if folder.name.lower() in SUBFOLDERS else None
