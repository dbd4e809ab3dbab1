"""`darkpy detector`, with its `test` and `map`."""

from pathlib import Path
from typing import Any

import click

from darkpy.cli.darknet.demo import demo
from darkpy.cli.darknet.detect import detection_flags, letter_box_flag, load_detector, run_detector
from darkpy.cli.darknet.flags import DarknetGroup, data_file
from darkpy.cli.help import examples
from darkpy.cli.options import fraction_option, path_options
from darkpy.paths.engine import Precision


@click.group(
    cls=DarknetGroup,
    epilog=examples(
        "detector test obj.data my.cfg my.weights dog.jpg -ext_output",
        "detector map obj.data my.cfg my.weights -iou_thresh 0.75",
    ),
)
def detector() -> None:
    """Darknet's commands for detectors."""


detector.add_command(demo)


@detector.command(
    epilog=examples(
        "detector test obj.data my.cfg my.weights dog.jpg -ext_output",
        "detector test obj.data my.cfg my.weights -out found.json < images.txt",
    )
)
@click.argument("data", type=data_file)
@click.argument("cfg")
@click.argument("weights")
@click.argument("image", required=False)
@fraction_option("-thresh", 0.25, "Keep boxes whose confidence is above this.")
@detection_flags
def test(**arguments: Any) -> None:
    """Find objects in IMAGE, or in each image named on stdin, and draw predictions.jpg."""
    run_detector(**arguments)


@detector.command("map", epilog=examples("detector map obj.data my.cfg my.weights -iou_thresh 0.75"))
@click.argument("data", type=data_file)
@click.argument("cfg")
@click.argument("weights")
@fraction_option(
    "-thresh", 0.25, "Count true and false positives above this confidence. AP does not depend on it."
)
@fraction_option(
    "-iou_thresh", 0.5, "A box is right if its overlap (IoU) with a labelled object is above this."
)
@click.option(
    "-points",
    default=0,
    metavar="N",
    help="Average the precision at N levels of recall.  [default: 0, for the exact area]",
)
@letter_box_flag
@path_options
def score(
    data: Path,
    cfg: str,
    weights: str,
    thresh: float,
    iou_thresh: float,
    points: int,
    letter_box: bool,
    path: str | None,
    precision: Precision,
) -> None:
    """Measure mean average precision on the `valid` images of DATA."""
    from darkpy.evaluation.darknet import average_iou, mean_ap
    from darkpy.evaluation.labels import read_examples

    model = load_detector(
        cfg, weights, names=data, path=path, precision=precision, threads=1
    )  # one picture per core
    examples = read_examples(data, model.graph.classes)
    result = mean_ap(model, examples, iou_thresh, points, letterbox=letter_box or None)

    overall, names = result.overall, model.labels(range(model.graph.classes))
    print(f"\n detections_count = {len(overall.scores)}, unique_truth_count = {overall.truths}  ")
    for i, (name, ap, curve) in enumerate(zip(names, result.aps, result.curves, strict=True)):
        own = curve.counts(thresh)
        print(f"class_id = {i}, name = {name}, ap = {ap:.2%}   \t (TP = {own.tp}, FP = {own.fp}) ")
    total, lead = overall.counts(thresh), f" for conf_thresh = {thresh:.2f},"
    iou = 100 * average_iou(overall, thresh)
    rates = f"precision = {total.precision:.2f}, recall = {total.recall:.2f}, F1-score = {total.f1:.2f}"
    print(f"\n{lead} {rates} ")
    print(f"{lead} TP = {total.tp}, FP = {total.fp}, FN = {total.fn}, average IoU = {iou:.2f} % ")
    method = f"{points} Recall-points" if points else "Area-Under-Curve for each unique Recall"
    print(f"\n IoU threshold = {100 * iou_thresh:2.0f} %, used {method} ")
    print(f" mean average precision (mAP@{iou_thresh:.2f}) = {result.map:f}, or {100 * result.map:.2f} % ")
