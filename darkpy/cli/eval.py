"""`darkpy eval`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import click

import darkpy
from darkpy.cli.help import examples
from darkpy.cli.options import detect_options, format_option, model_options, path_options
from darkpy.cli.table import table
from darkpy.errors import explained
from darkpy.evaluation.curves import Counts, Curve
from darkpy.evaluation.darknet import mean_ap
from darkpy.evaluation.instances import read_instances
from darkpy.evaluation.labels import read_examples
from darkpy.evaluation.run import THRESHOLD
from darkpy.formats.names import read_data
from darkpy.formats.text import counted
from darkpy.system import as_path

Options = dict[str, Any]
FRACTION = click.FloatRange(0, 1)
PLOTS = (".png", ".svg", ".pdf")
TITLES = {"ap": "AP", "ap50": "AP50", "ap75": "AP75", "map": "mAP"}


class Scores(NamedTuple):
    summary: dict[str, Any]
    classes: list[tuple[dict[str, Any], Curve]]


@click.command(
    epilog=examples(
        "eval obj.data -m my.cfg --plot curves.png", "eval instances_val2017.json --images val2017"
    )
)
@click.argument("dataset", type=as_path)
@click.option(
    "--images",
    type=as_path,
    metavar="DIR",
    help="The folder of a COCO file's images.  [default: the file's own folder]",
)
@model_options
@path_options
@detect_options(THRESHOLD)
@click.option(
    "--iou",
    type=FRACTION,
    metavar="T",
    help="For mAP, a box is right if its overlap (IoU) with a labelled object is above this.  [default: 0.5]",
)
@click.option(
    "--points",
    type=click.IntRange(0, 10_001),
    metavar="N",
    help="Average the precision at N levels of recall, such as 11 or 101.  [default: 0, for the exact area]",
)
@format_option
@click.option(
    "--plot",
    "plot_file",
    type=as_path,
    metavar="FILE",
    help="Plot precision against recall in this .png, .svg or .pdf file.",
)
def eval(
    dataset: Path,
    images: Path | None,
    iou: float | None,
    points: int | None,
    form: str,
    plot_file: Path | None,
    **options: Any,
) -> None:
    """Measure a model's accuracy on labelled images.

    A COCO .json file gives COCO's AP. A .data file, a list of images or a folder with YOLO labels gives
    Darknet's mAP.
    """
    is_coco = dataset.suffix.lower() == ".json"
    if is_coco and (iou, points) != (None, None):
        raise click.UsageError(
            "--iou and --points do not apply to a COCO .json file, whose AP has fixed settings"
        )
    if images and not is_coco:
        raise click.UsageError("--images goes with a COCO .json file")
    # Check the data set and the plot now, rather than fail after a download and a long run.
    with explained(dataset):
        dataset.stat()
    if plot_file:
        if plot_file.suffix.lower() not in PLOTS or not plot_file.parent.is_dir():
            raise click.UsageError(f"--plot {plot_file} must be a .png, .svg or .pdf in a folder that exists")
        from darkpy.evaluation.plot import plot

    detecting = {key: options.pop(key) for key in ("threshold", "nms", "letterbox", "tile")}
    detecting["cores"], options["threads"] = options["threads"], 1  # one picture per core is fastest
    iou = 0.5 if iou is None else iou
    if is_coco:
        scores = _coco(dataset, images, plot_file, options, detecting)
    else:
        scores = _darknet(dataset, iou, points or 0, plot_file, options, detecting)

    best = Curve.pooled([curve for _, curve in scores.classes]).best_f1(detecting["threshold"])
    click.echo((_as_json if form == "json" else _as_text)(scores, best, detecting["threshold"]))
    if plot_file:
        plot(plot_file, [(row["name"], curve) for row, curve in scores.classes], best, iou)


def _coco(
    file: Path, folder: Path | None, plot_file: Path | None, loading: Options, detecting: Options
) -> Scores:
    from darkpy.evaluation.coco import coco_ap

    instances = read_instances(file, folder)
    _refuse_overwrite(instances.images, plot_file)
    figures, categories = coco_ap(darkpy.load(**loading), instances, **detecting)
    names = instances.categories
    classes = [({"category_id": i, "name": names[i], **own}, curve) for i, own, curve in categories]
    return Scores({"images": len(instances.images), **figures}, classes)


def _darknet(
    dataset: Path, iou: float, points: int, plot_file: Path | None, loading: Options, detecting: Options
) -> Scores:
    if not loading["names"] and dataset.suffix.lower() == ".data" and "names" in read_data(dataset):
        loading = {**loading, "names": dataset}
    model = darkpy.load(**loading)
    examples = read_examples(dataset, model.graph.classes)
    _refuse_overwrite((example.image for example in examples), plot_file)
    result = mean_ap(model, examples, iou, points, **detecting)
    names = model.labels(range(model.graph.classes))
    classes = [
        ({"class_id": i, "name": names[i], "ap": ap}, curve)
        for i, (ap, curve) in enumerate(zip(result.aps, result.curves, strict=True))
    ]
    return Scores({"images": len(examples), "iou": iou, "points": points, "map": result.map}, classes)


def _refuse_overwrite(images: Iterable[Path], plot_file: Path | None) -> None:
    if plot_file and plot_file.exists() and any(map(plot_file.samefile, images)):
        raise click.UsageError(f"--plot {plot_file} would replace one of the images")


def _as_json(scores: Scores, best: Counts, floor: float) -> str:
    def record(counts: Counts) -> dict[str, float]:
        return {"f1": counts.f1, "precision": counts.precision, "recall": counts.recall, **counts._asdict()}

    classes = [
        {**row, "objects": curve.truths, "best_f1": record(curve.best_f1(floor)) if curve.truths else None}
        for row, curve in scores.classes
    ]
    return json.dumps({**scores.summary, "best_f1": record(best), "classes": classes}, ensure_ascii=False)


def _as_text(scores: Scores, best: Counts, floor: float) -> str:
    summary, present = scores.summary, [pair for pair in scores.classes if pair[1].truths]
    keys = [key for key in TITLES if key in scores.classes[0][0]]
    rows = []
    for row, curve in present:
        own, figures = curve.best_f1(floor), (f"{row[key]:.4f}" for key in keys)
        threshold = f"{own.threshold:.3f}" if own.tp else "-"
        rows.append((row["name"], curve.truths, *figures, f"{own.f1:.3f}", threshold))
    lines = [table(("class", "objects", *map(TITLES.__getitem__, keys), "best F1", "at"), rows), ""]

    sizes = f"{counted(summary['images'], 'image')} and {counted(best.tp + best.fn, 'object')}"
    overall = ", ".join(f"{TITLES[key]} {summary[key]:.4f}" for key in TITLES if key in summary)
    lines.append(f"{overall} on {sizes}")
    if "map" in summary and (absent := len(scores.classes) - len(present)):
        without = summary["map"] * len(scores.classes) / len(present)
        note = f"Classes with no objects ({absent}) count as 0, as in Darknet"
        lines.append(f"{note}; without them, {without:.4f}")
    lines.append(
        f"Best F1 {best.f1:.3f} at threshold {best.threshold:g}: precision {best.precision:.3f},"
        f" recall {best.recall:.3f}, TP {best.tp}, FP {best.fp}, FN {best.fn}"
    )
    return "\n".join(lines)
