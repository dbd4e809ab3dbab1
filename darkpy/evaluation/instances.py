"""Data sets in COCO's form: one JSON file of images, categories and annotations."""

import json
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from darkpy.errors import DarkpyError, DarkpyWarning, explained
from darkpy.evaluation.finding import find_all
from darkpy.formats.text import refuse_impostor
from darkpy.system import PathLike

Record = dict[str, Any]
# A table of data that has been through pandas may have 1.0 for an id.
FIELDS: dict[str, dict[str, Any]] = {
    "images": {"id": float | int | str, "file_name": str},
    "categories": {"id": float | int, "name": str},
    "annotations": {"image_id": float | int | str, "category_id": float | int, "bbox": list},
}


class Instances(NamedTuple):
    images: list[Path]
    sizes: list[tuple[Any, Any] | None]  # as the file states them, if it does
    categories: dict[int, str]  # in the order of their ids
    annotations: list[Record]  # with `image_id` an index into `images`


def read_instances(file: PathLike, folder: PathLike | None = None) -> Instances:
    """Read and check a file whose images lie in `folder`, or else where labelling tools put them."""
    data = _parse(Path(file))
    index = {image["id"]: i for i, image in enumerate(data["images"])}
    categories = dict(sorted((category["id"], category["name"]) for category in data["categories"]))
    for part, distinct in ("images", index), ("categories", categories):
        if len(distinct) < len(data[part]):
            raise DarkpyError(f"{file}: two of its {part} have the same id")

    annotations = []
    for i, record in enumerate(data["annotations"]):
        where = f"{file}: annotations[{i}]"
        for key, known in ("image_id", index), ("category_id", categories):
            if record[key] not in known:
                raise DarkpyError(f"{where} has the unknown {key} {record[key]!r}")
        *box, area = map(_unquoted, [*record["bbox"], record.get("area") or 0])
        if len(box) != 4 or not all(map(_is_number, [*box, area])) or min(*box[2:], area) < 0:
            raise DarkpyError(f"{where} needs a bbox of x, y, width, height and a valid area")
        crowd = record.get("iscrowd") in (1, "1")
        annotations.append(annotation(index[record["image_id"]], record["category_id"], box, iscrowd=crowd))
        annotations[-1]["area"] = area or annotations[-1]["area"]  # a stated area is the mask's

    if all(record["iscrowd"] for record in annotations):
        raise DarkpyError(f"{file} labels only crowds, which are not scored")
    images = _find([image["file_name"] for image in data["images"]], Path(file), folder)
    stated = ((image.get("width"), image.get("height")) for image in data["images"])
    sizes = [size if all(side and _is_number(side) for side in size) else None for size in stated]
    return Instances(images, sizes, categories, annotations)


def annotation(image: int, category: int, box: Sequence[float], **more: object) -> Record:
    return {"image_id": image, "category_id": category, "bbox": box, "area": box[2] * box[3], **more}


def match_categories(names: Sequence[str], instances: Instances) -> dict[int, int]:
    used = {record["category_id"] for record in instances.annotations if not record["iscrowd"]}
    return match_classes(names, instances.categories, used)


def match_classes(names: Sequence[str], categories: dict[int, str], used: Collection[int]) -> dict[int, int]:
    """The category of each of a model's classes that has one. `used` are the categories with objects."""
    ours = [_plain(name) for name in names]
    every = {i: _plain(name) for i, name in categories.items()}
    labelled = {i: name for i, name in every.items() if i in used}  # exporters add an empty parent category
    for theirs in every, labelled:
        # Pair classes and categories by their order, unless a name shows that the orders differ.
        pairs = zip(ours, theirs.values(), strict=True)
        if len(ours) == len(theirs) and all(a == b or b not in ours for a, b in pairs):
            return dict(enumerate(theirs))

    by_name = {name: i for theirs in (every, labelled) for i, name in theirs.items()}
    matched = {i: by_name[name] for i, name in enumerate(ours) if name in by_name}
    unknown = [categories[i] for i in labelled if i not in matched.values()]
    some = ", ".join(map(repr, unknown[:5])) + ", ..." * (len(unknown) > 5)
    if len(unknown) == len(labelled):
        counts = f"its {len(names)} classes cannot be matched by order to {len(every)} categories"
        raise DarkpyError(f"the model has no class named {some}, and {counts}; give it names that match")
    if unknown:
        left = f"{len(unknown)} of {len(labelled)} categories are not scored"
        warnings.warn(f"{left}, as the model has no class named {some}", DarkpyWarning, stacklevel=2)
    return matched


def _plain(name: str) -> str:
    return " ".join(name.casefold().split())


def _parse(file: Path) -> dict[str, list[Record]]:
    with explained(file):
        text = file.read_bytes()
        try:
            data = json.loads(text, object_hook=_without_outline)
        except (ValueError, RecursionError) as error:
            refuse_impostor(text, file, "COCO")
            raise DarkpyError(f"{file} is not valid JSON: {error}") from None
    for part, fields in FIELDS.items():
        if not isinstance(data, dict) or not isinstance(data.get(part), list) or not data[part]:
            raise DarkpyError(f"{file} is not a COCO instances file: it lists no {part}")
        for i, record in enumerate(data[part]):
            for key, kind in fields.items():
                if not isinstance(value := record.get(key) if isinstance(record, dict) else None, kind):
                    given = "" if value is None else f", but {value!r:.60}"
                    raise DarkpyError(f"{file}: {part}[{i}] has no valid {key!r}{given}")
    return {part: data[part] for part in FIELDS}


def _unquoted(value: Any) -> Any:
    """Some exporters write a number as text."""
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e15


def _without_outline(record: Record) -> Record:
    """Outlines are most of a file, and boxes are scored without them."""
    record.pop("segmentation", None)
    return record


def _find(written: list[str], file: Path, folder: PathLike | None) -> list[Path]:
    if folder is not None:
        return find_all(written, file, [Path(folder)])
    homes = [file.parent, file.parent / "images"]
    if (own := file.absolute().parent).name == "annotations":  # as CVAT and COCO itself lay a set out
        split = file.stem.partition("_")[2]
        homes += [own.parent / "images" / split, own.parent / split, own.parent / "images"]
    try:
        return find_all(written, file, homes)
    except DarkpyError as error:
        raise DarkpyError(f"{error}; if the images lie elsewhere, name their folder with --images") from None
