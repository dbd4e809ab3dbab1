"""`darkpy eval`."""

import glob
import json
import os
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import click

import darkpy
from darkpy.cli import scores as shown
from darkpy.cli.help import examples
from darkpy.cli.options import detect_options, format_option, parse_size, path_option, threads_option
from darkpy.errors import DarkpyError, explained
from darkpy.evaluation.run import THRESHOLD
from darkpy.evaluation.scoring import coco_set, yolo_set
from darkpy.evaluation.signature import is_signed
from darkpy.loading import PathName
from darkpy.loading.locate import WEIGHTS, ModelFiles
from darkpy.loading.reading import open_model
from darkpy.paths.engine import PRECISIONS, Precision
from darkpy.system import as_path
from darkpy.vision.resize import Size

FRACTION = click.FloatRange(0, 1)
ENDINGS = {"--plot": (".png", ".svg", ".pdf"), "--report": (".html", ".htm")}


@click.command(
    epilog=examples(
        "eval data.yaml -m my.cfg --report report.html",
        'eval obj.data -m my.cfg --weights "backup/*.weights" --size 416 608',
        "eval instances_val2017.json --images val2017 --precision float32 int8",
    )
)
@click.argument("words", nargs=-1, required=True, metavar="DATASET")
@click.option(
    "--images",
    type=as_path,
    metavar="DIR",
    help="The folder of a COCO file's images.  [default: beside the file, or in the set's images folder]",
)
@click.option(
    "-m",
    "--model",
    "models",
    multiple=True,
    metavar="MODEL",
    help="A name from `darkpy models`, or a model's file or folder. Repeat it to compare models."
    "  [default: yolov4-tiny]",
)
@click.option(
    "--weights",
    multiple=True,
    metavar="FILE...",
    help="Weights files, or a pattern, each to be scored.  [default: the one beside the cfg]",
)
@click.option("--names", metavar="FILE", help="The model's class names: one per line, or a data.yaml.")
@click.option(
    "--size",
    "sizes",
    type=parse_size,
    multiple=True,
    metavar="W[xH]...",
    help="The network's input sizes to score, such as 608 or 608x352.  [default: the cfg's]",
)
@click.option(
    "--precision",
    "precisions",
    type=click.Choice(PRECISIONS, case_sensitive=False),
    multiple=True,
    metavar="PRECISION...",
    help="Any of float32, int16 and int8. The last two need the fused path.  [default: float32]",
)
@threads_option
@path_option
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
@click.option(
    "--report",
    "report_file",
    type=as_path,
    metavar="FILE",
    help="Write an .html page with the curves, the confusion matrix and the worst images.",
)
@click.option(
    "--force", is_flag=True, help="Let --plot and --report replace a file that darkpy did not write."
)
def eval(
    words: tuple[str, ...],
    images: Path | None,
    models: tuple[str, ...],
    weights: tuple[str, ...],
    names: str | None,
    sizes: tuple[Size, ...],
    precisions: tuple[Precision, ...],
    threads: int | None,
    path: PathName | None,
    iou: float | None,
    points: int | None,
    form: str,
    plot_file: Path | None,
    report_file: Path | None,
    force: bool,
    **detecting: Any,
) -> None:
    """Measure the accuracy of models on labelled images.

    A COCO .json file gives COCO's AP. A data.yaml, a .data file, a list of images or a folder with YOLO
    labels gives Darknet's mAP. Several weights, sizes or precisions give a row each.
    """
    values: dict[str, list[Any]] = {"weights": [*weights], "size": [*sizes], "precision": [*precisions]}
    source = _share_out(words, values)
    is_coco = source.suffix.lower() == ".json"
    if is_coco and (iou, points) != (None, None):
        raise click.UsageError(
            "--iou and --points do not apply to a COCO .json file, whose AP has fixed settings"
        )
    if images and not is_coco:
        raise click.UsageError("--images goes with a COCO .json file")

    # Check all that can be checked now, rather than fail after a download and a long run.
    with explained(source):
        source.stat()
    if is_coco:
        data = coco_set(source, images, cores=threads, **detecting)
    else:
        data = yolo_set(source, 0.5 if iou is None else iou, points or 0, cores=threads, **detecting)
    for flag, file in ("--plot", plot_file), ("--report", report_file):
        if file:
            _check_output(flag, file, [source, *data.images], force)
            from darkpy.evaluation import plot, report
    checkpoints = [file for pattern in values["weights"] for file in _matching(pattern)]
    candidates = {
        (name, file, size): _checked(name, file, size, names)
        for name, file, size in product(
            _or_default(models), _or_default(checkpoints), _or_default(values["size"])
        )
    }

    runs: list[shown.Run] = []
    for (name, file, size), precision in product(candidates, values["precision"] or ["float32"]):
        files = candidates[name, file, size]
        # One picture per core is fastest.
        model = darkpy.load(name, file, names=names, path=path, size=size, threads=1, precision=precision)
        latest = data.score(model)
        what = {
            "dataset": str(source),
            "split": data.split,
            "model": str(files.cfg),
            "weights": str(files.weights),
        }
        how = {"size": model.size, "precision": precision, "path": model.path, **detecting}
        runs.append(what | how | shown.figures(latest))
        if (best := max(runs, key=shown.merit)) is runs[-1]:
            scores = latest  # only the best model's detections are kept
        del model, latest

    if form == "json":
        click.echo(json.dumps(shown.as_json(runs, best, scores), ensure_ascii=False))
    else:
        click.echo(shown.as_text(runs, best, scores))
    if plot_file:
        plot.save(plot.precision_figure(scores), plot_file)
    if report_file:
        tables = shown.run_rows(runs, best), shown.class_rows(scores)
        report.write_report(
            report_file, f"Accuracy on {source}", shown.summary(runs, best, scores), *tables, scores
        )


def _share_out(words: Sequence[str], values: dict[str, list[Any]]) -> Path:
    """The data set. Other words are added to their option's `values`, as in `--size 416 608`.

    A shell turns `--weights *.weights` into such words too.
    """
    rest = []
    for word in words:
        if values["weights"] and word.lower().endswith(WEIGHTS):
            values["weights"].append(word)
        elif values["precision"] and word.lower() in PRECISIONS and not os.path.exists(word):
            values["precision"].append(word.lower())
        elif values["size"] and word[:1].isdigit() and not os.path.exists(word):
            values["size"].append(parse_size(word))
        else:
            rest.append(word)
    if len(rest) != 1:
        raise click.UsageError(f"give one data set{', not ' * bool(rest)}{' and '.join(rest[:3])}")
    return as_path(rest[0])


def _or_default[Value](given: Sequence[Value]) -> Sequence[Value | None]:
    return given or [None]


def _matching(pattern: str) -> list[str]:
    """The files that a pattern means, with my_2000.weights before my_10000.weights."""
    if not re.search(r"[*?[]", pattern) or as_path(pattern).exists():
        return [pattern]
    if not (files := glob.glob(os.path.expanduser(pattern), recursive=True)):
        raise DarkpyError(f"no file matches --weights {pattern}")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file))


def _checked(model: str | None, weights: str | None, size: Size | None, names: str | None) -> ModelFiles:
    opened = open_model(model, weights, size)
    opened.graph.require("detector", instead="classify")
    opened.read(names)
    return opened.files


def _check_output(flag: str, file: Path, inputs: Sequence[Path], force: bool) -> None:
    if file.suffix.lower() not in ENDINGS[flag]:
        raise click.UsageError(f"{flag} {file} must end in {' or '.join(ENDINGS[flag])}")
    with explained(file):
        if file.is_dir() or not file.parent.is_dir():
            raise click.UsageError(f"{flag} {file} must be a file in a folder that exists")
        if file.exists() and any(map(file.samefile, inputs)):
            raise click.UsageError(f"{flag} {file} would replace one of the data set's files")
    if os.path.lexists(file) and not force and not is_signed(file):
        raise click.UsageError(
            f"{flag} {file} would replace a file that is not darkpy's; add --force to allow it"
        )
