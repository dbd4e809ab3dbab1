"""COCO's average precision, as pycocotools computes it."""

import io
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import numpy as np

from darkpy.errors import DarkpyError, needs
from darkpy.evaluation.curves import Curve
from darkpy.evaluation.instances import Instances, Record, annotation, match_categories
from darkpy.evaluation.marks import EXCUSED, FALSE, TRUTH, Marks, Table, gather
from darkpy.evaluation.run import detections
from darkpy.model import Model
from darkpy.vision.results import Detections

with needs("eval"):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

Figures = dict[str, float | None]  # None where there are no objects to find
SUMMARY = "ap ap50 ap75 ap_small ap_medium ap_large ar1 ar10 ar100 ar_small ar_medium ar_large"
MOST_BOXES = 100  # of one category in one image; COCO scores no more


class Category(NamedTuple):
    id: int
    figures: Figures
    curve: Curve  # at an IoU of 0.5


class CocoAP(NamedTuple):
    figures: Figures
    categories: list[Category]
    marks: Marks  # at an IoU of 0.5; a kind is an index into `categories`


def coco_ap(model: Model, instances: Instances, **options: Any) -> CocoAP:
    """Run a model over `read_instances(...)`. The options are those of `Model.detect`."""
    matched = match_categories(model.labels(range(model.graph.classes)), instances)
    found = detections(model, instances.images, **options)
    return judge(instances, found, matched)


def judge(instances: Instances, results: Iterable[Detections], matched: dict[int, int]) -> CocoAP:
    ids = sorted(set(matched.values()))
    kinds = {category: kind for kind, category in enumerate(ids)}
    found, _, seconds = gather(_fitting(instances, results), {k: kinds[i] for k, i in matched.items()})
    found["claim"] = EXCUSED  # until pycocotools has judged it

    # Crowds come last, so that any other object's id, less 1, is its row in `truths`.
    records = [record for record in instances.annotations if record["category_id"] in kinds]
    records.sort(key=lambda record: (record["iscrowd"], record["image_id"]))
    objects: list[list[Record]] = [[] for _ in ids]
    rows = []
    for number, record in enumerate(records, 1):  # pycocotools takes a match with the id 0 for no match
        kind, (x, y, width, height) = kinds[record["category_id"]], record["bbox"]
        objects[kind].append({**record, "category_id": kind, "id": number})
        if not record["iscrowd"]:
            rows.append((record["image_id"], kind, (x, y, x + width, y + height)))
    marks = Marks(instances.images, np.array(rows, TRUTH), found, seconds)

    with redirect_stdout(io.StringIO()):  # pycocotools prints its progress
        # It keeps kilobytes for each pair of an image and a category, so it gets one category at a time.
        parts = [_score(kind, own, found) for kind, own in enumerate(objects)]
        whole = COCOeval(iouType="bbox")
        whole.eval = {
            key: np.concatenate([part[key] for part in parts], -3) for key in ("precision", "recall")
        }
        whole.summarize()

    categories = []
    for kind, category in enumerate(ids):
        precision = whole.eval["precision"][:, :, kind, 0, -1]  # (IoUs, recalls), for all areas and 100 boxes
        own = {"ap": _figure(precision.mean()), "ap50": _figure(precision[0].mean())}
        categories.append(Category(category, own, marks.curve(kind)))
    figures = {name: _figure(value) for name, value in zip(SUMMARY.split(), whole.stats, strict=True)}
    return CocoAP(figures, categories, marks)


def _fitting(instances: Instances, results: Iterable[Detections]) -> Iterator[Detections]:
    for image, stated, found in zip(instances.images, instances.sizes, results, strict=True):
        if stated and stated != found.size:
            sizes = "is {}x{} when upright, but was labelled at {}x{}".format(*found.size, *stated)
            raise DarkpyError(f"{image} {sizes}")
        yield found


def _score(kind: int, objects: list[Record], found: Table) -> Any:
    """One category's arrays of precision and recall. Its rows of `found` get their claims."""
    places = np.flatnonzero(found["kind"] == kind)
    images = found["image"][places]
    places = places[np.arange(len(places)) - images.searchsorted(images) < MOST_BOXES]
    own = found[places]
    boxes = np.hstack([own["xyxy"][:, :2], own["xyxy"][:, 2:] - own["xyxy"][:, :2]])
    columns = (column.tolist() for column in (own["image"], boxes, own["score"], places + 1))
    answers = [annotation(i, kind, box, score=score, id=n) for i, box, score, n in zip(*columns, strict=True)]

    # With no image at all, pycocotools would compute nothing.
    shown = sorted({0, *(record["image_id"] for side in (objects, answers) for record in side)})
    scorer = COCOeval(_indexed(kind, shown, objects), _indexed(kind, shown, answers), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    for image in filter(None, scorer.evalImgs[: len(shown)]):  # the first of its ranges of area takes all
        counted = image["dtIgnore"][0] == 0
        rows, ids = np.array(image["dtIds"], int)[counted] - 1, image["dtMatches"][0][counted]
        found["claim"][rows], found["match"][rows] = np.where(ids, ids - 1, FALSE), ids > 0
    return scorer.eval


def _indexed(kind: int, images: list[int], records: list[Record]) -> Any:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": i} for i in images],
        "categories": [{"id": kind}],
        "annotations": records,
    }
    coco.createIndex()
    return coco


def _figure(value: float) -> float | None:
    return float(value) if value >= 0 else None
