"""Precision against recall, as a picture."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from darkpy.errors import needs
from darkpy.evaluation.curves import Counts, Curve
from darkpy.system import replacing

with needs("eval"):
    from matplotlib.figure import Figure

NAMED = 10  # classes that get a colour and a name: as many as Matplotlib has colours


def plot(file: Path, curves: Sequence[tuple[str, Curve]], best: Counts, iou: float) -> None:
    """A line for each class that has objects, and one for all detections together."""
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.add_subplot(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.set_title(f"Precision and recall at IoU {iou:g}")

    def line(curve: Curve, label: str, color: str, width: float, layer: int) -> None:
        recall, precision = curve.envelope()
        x, y = np.r_[0, recall, recall.max(initial=0)], np.r_[precision.max(initial=0), precision, 0]
        axes.step(x, y, label=label.replace("$", r"\$"), color=color, linewidth=width, zorder=layer)

    line(Curve.pooled([curve for _, curve in curves]), "all detections", "black", 2.5, 3)
    axes.plot(best.recall, best.precision, "ko", label=f"best F1: {best.f1:.3f} at {best.threshold:g}")
    commonest = sorted((pair for pair in curves if pair[1].truths), key=lambda pair: -pair[1].truths)
    for i, (name, curve) in enumerate(commonest[:NAMED]):
        line(curve, f"{name} ({curve.truths})", f"C{i}", 1.2, 2)
    for _, curve in commonest[NAMED:]:
        line(curve, "", "0.88", 0.6, 1)
    figure.legend(loc="outside right upper")
    with replacing(file) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # one for each letter that the font lacks
        figure.savefig(draft, dpi=150)
