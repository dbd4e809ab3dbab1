"""COCO's average precision, as pycocotools computes it."""

import io
from collections.abc import Iterable
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import numpy as np

from darkpy.errors import DarkpyError, needs
from darkpy.evaluation.curves import Curve
from darkpy.evaluation.instances import Instances, Record, annotation, match_categories
from darkpy.evaluation.run import detections
from darkpy.model import Model
from darkpy.vision.results import Detections

with needs("eval"):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

Figures = dict[str, float | None]  # None where there are no objects to find
SUMMARY = "ap ap50 ap75 ap_small ap_medium ap_large ar1 ar10 ar100 ar_small ar_medium ar_large"


class Category(NamedTuple):
    id: int
    figures: Figures
    curve: Curve  # at an IoU of 0.5


class CocoAP(NamedTuple):
    figures: Figures
    categories: list[Category]


def coco_ap(model: Model, instances: Instances, **options: Any) -> CocoAP:
    """Run a model over `read_instances(...)`. The options are those of `Model.detect`."""
    matched = match_categories(model.labels(range(model.graph.classes)), instances)
    found = detections(model, instances.images, **options)
    return judge(instances, found, matched)


def judge(instances: Instances, found: Iterable[Detections], matched: dict[int, int]) -> CocoAP:
    answers = []
    for i, (image, stated, each) in enumerate(zip(instances.images, instances.sizes, found, strict=True)):
        if stated and stated != each.size:
            sizes = "is {}x{} when upright, but was labelled at {}x{}".format(*each.size, *stated)
            raise DarkpyError(f"{image} {sizes}")
        boxes = np.hstack([each.xyxy[:, :2], each.xyxy[:, 2:] - each.xyxy[:, :2]]).tolist()
        rows = zip(each.class_id.tolist(), boxes, each.confidence.tolist(), strict=True)
        answers += [annotation(i, matched[k], box, score=score) for k, box, score in rows if k in matched]

    with redirect_stdout(io.StringIO()):  # pycocotools prints its progress
        sides = (_indexed(instances, records) for records in (instances.annotations, answers))
        scorer = COCOeval(*sides, "bbox")
        scorer.params.catIds = list(matched.values())
        scorer.evaluate()
        scorer.accumulate()
        scorer.summarize()
    figures = {name: _figure(value) for name, value in zip(SUMMARY.split(), scorer.stats, strict=True)}
    return CocoAP(figures, [_category(scorer, k) for k in range(len(scorer.params.catIds))])


def _indexed(instances: Instances, records: list[Record]) -> Any:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": i} for i in range(len(instances.images))],
        "categories": [{"id": i} for i in instances.categories],
        # From 1, because pycocotools takes a match with the id 0 for no match.
        "annotations": [{**record, "id": i} for i, record in enumerate(records, 1)],
    }
    coco.createIndex()
    return coco


def _category(scorer: Any, k: int) -> Category:
    precision = scorer.eval["precision"][:, :, k, 0, -1]  # (IoUs, recalls), for all areas and 100 boxes
    images = len(scorer.params.imgIds)
    start = k * len(scorer.params.areaRng) * images  # evalImgs goes by category, area and image
    truths, judged = 0, [np.empty((2, 0))]
    for image in filter(None, scorer.evalImgs[start : start + images]):
        truths += int(np.count_nonzero(image["gtIgnore"] == 0))
        judged.append(np.array([image["dtScores"], image["dtMatches"][0] > 0])[:, image["dtIgnore"][0] == 0])
    figures = {"ap": _figure(precision.mean()), "ap50": _figure(precision[0].mean())}
    return Category(scorer.params.catIds[k].item(), figures, Curve.ranked(truths, *np.hstack(judged)))


def _figure(value: float) -> float | None:
    return float(value) if value >= 0 else None
