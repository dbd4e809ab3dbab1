"""A data set of either form, read once, and what any number of models score on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from darkpy.errors import prefixed
from darkpy.evaluation.curves import Counts, Curve
from darkpy.evaluation.darknet import mean_ap
from darkpy.evaluation.instances import match_classes, read_instances
from darkpy.evaluation.labels import Example, examples_of
from darkpy.evaluation.layouts import read_layout
from darkpy.evaluation.marks import Marks
from darkpy.formats.names import fit_names, read_names
from darkpy.model import Model


class ClassScore(NamedTuple):
    kind: int  # its number in the marks
    name: str
    figures: dict[str, Any]
    curve: Curve


@dataclass(frozen=True)
class Scores:
    figures: dict[str, Any]
    classes: list[ClassScore]
    marks: Marks
    iou: float  # at which the curves and the marks were judged
    floor: float  # the confidence below which nothing was detected

    @cached_property
    def overall(self) -> Curve:
        return Curve.pooled([each.curve for each in self.classes])

    @cached_property
    def best(self) -> Counts:
        return self.overall.best_f1(self.floor)


class DataSet(NamedTuple):
    images: list[Path]
    split: str | None
    score: Callable[[Model], Scores]


def coco_set(file: Path, folder: Path | None, threshold: float, **options: Any) -> DataSet:
    from darkpy.evaluation.coco import coco_ap

    instances = read_instances(file, folder)

    def score(model: Model) -> Scores:
        figures, categories, marks = coco_ap(model, instances, threshold=threshold, **options)
        classes = [
            ClassScore(kind, instances.categories[i], {"category_id": i, **own}, curve)
            for kind, (i, own, curve) in enumerate(categories)
        ]
        return Scores(figures, classes, marks, 0.5, threshold)

    return DataSet(instances.images, None, score)


def yolo_set(source: Path, iou: float, points: int, threshold: float, **options: Any) -> DataSet:
    layout = read_layout(source)
    own = read_names(layout.names) if layout.names else None

    @cache
    def examples(classes: int) -> list[Example]:
        return examples_of(source, layout, classes, layout.names or "the model")

    def score(model: Model) -> Scores:
        labels = model.labels(range(model.graph.classes))
        names, kinds = dict(enumerate(own or labels)), {i: i for i in range(len(labels))}
        if own and model.names:
            with prefixed(layout.names):
                kinds = match_classes(labels, names, used=names)
        else:
            fit_names(own, model.graph, layout.names)
        result = mean_ap(
            model, examples(len(names)), iou, points, kinds=kinds, threshold=threshold, **options
        )
        classes = [
            ClassScore(kind, names[kind], {"class_id": kind, "ap": ap}, curve)
            for kind, ap, curve in zip(sorted(set(kinds.values())), result.aps, result.curves, strict=True)
        ]
        return Scores(
            {"iou": iou, "points": points, "map": result.map}, classes, result.marks, iou, threshold
        )

    return DataSet(layout.images, layout.split, score)
