"""Precision against recall and F1 against threshold, as pictures."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from darkpy.errors import needs
from darkpy.evaluation.curves import Curve, Floats
from darkpy.evaluation.scoring import Scores
from darkpy.evaluation.signature import SIGNATURE
from darkpy.system import replacing

with needs("eval"):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

NAMED = 10  # classes that get a colour and a name: as many as Matplotlib has colours


def precision_figure(scores: Scores) -> Figure:
    def steps(curve: Curve) -> tuple[Floats, Floats]:
        recall, precision = curve.envelope()
        x, y = np.r_[0, recall, recall.max(initial=0)], np.r_[precision.max(initial=0), precision, 0]
        return x.repeat(2)[:-1], y.repeat(2)[1:]

    best, title = (scores.best.recall, scores.best.precision), f"Precision and recall at IoU {scores.iou:g}"
    return _figure(scores, steps, best, title=title, xlabel="recall", ylabel="precision")


def f1_figure(scores: Scores) -> Figure:
    thresholds = np.linspace(scores.floor, 1, 200)
    best, title = (scores.best.threshold, scores.best.f1), f"F1 and threshold at IoU {scores.iou:g}"

    def line(curve: Curve) -> tuple[Floats, Floats]:
        return thresholds, curve.f1_at(thresholds)[1]

    return _figure(scores, line, best, title=title, xlabel="threshold", ylabel="F1")


def save(figure: Figure, file: Path) -> None:
    with replacing(file) as draft:
        _render(figure, draft, format=file.suffix[1:].lower(), dpi=150, metadata={"Creator": SIGNATURE})


def as_svg(figure: Figure) -> str:
    """An element for a web page. The browser sets its text, and so has a font for any name."""
    with rc_context({"svg.fonttype": "none"}), io.StringIO() as text:
        _render(figure, text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        return "<svg" + text.getvalue().partition("<svg")[2]


def _figure(
    scores: Scores, points: Callable[[Curve], tuple[Floats, Floats]], best: tuple[float, float], **texts: str
) -> Figure:
    """A line for each class that has objects, and one for all detections together."""
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1.02), **texts)
    lines = axes.plot(*points(scores.overall), color="black", linewidth=2.5, zorder=3)
    lines += axes.plot(*best, "ko", markersize=8, zorder=3)
    labels = ["all detections", f"best F1: {scores.best.f1:.3f} at {scores.best.threshold:g}"]
    commonest = sorted(
        (each for each in scores.classes if each.curve.truths), key=lambda each: -each.curve.truths
    )
    for i, each in enumerate(commonest[:NAMED]):
        lines += axes.plot(*points(each.curve), color=f"C{i}", linewidth=1.2, zorder=2)
        labels.append(f"{each.name[:30]} ({each.curve.truths})".replace("$", r"\$"))
    for each in commonest[NAMED:]:
        axes.plot(*points(each.curve), color="0.88", linewidth=0.6, zorder=1)
    figure.legend(lines, labels, loc="outside right upper")
    return figure


def _render(figure: Figure, target: Path | io.StringIO, **options: Any) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # one for each letter that the font lacks
        figure.savefig(target, **options)
