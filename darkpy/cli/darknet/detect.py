"""`darkpy detect CFG WEIGHTS [IMAGE]`, and the work that it shares with `detector test`."""

import sys
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

import darkpy
from darkpy.cli.darknet.files import JsonFile, Predictions, save_labels
from darkpy.cli.darknet.flags import DarknetCommand
from darkpy.cli.darknet.images import asked_for, timed
from darkpy.cli.darknet.layouts import as_text, shown
from darkpy.cli.help import examples
from darkpy.cli.options import fraction_option, path_options, together
from darkpy.cli.progress import Progress
from darkpy.paths.engine import Precision
from darkpy.pipeline.sources import reported

COCO = Path("cfg/coco.data")
letter_box_flag = click.option(
    "-letter_box", is_flag=True, help="Add margins instead of stretching, whatever the cfg says."
)
detection_flags = together(
    click.option("-ext_output", is_flag=True, help="Print each box's position and size too."),
    click.option("-out", type=Path, metavar="FILE", help="Write the results to this file too, as JSON."),
    click.option(
        "-save_labels", "labels", is_flag=True, help="Write a label file for each image that has none."
    ),
    click.option("--force", is_flag=True, help="Let -out replace a file that holds no earlier results."),
    letter_box_flag,
    path_options,
)


@click.command(cls=DarknetCommand, epilog=examples("detect my.cfg my.weights dog.jpg -thresh 0.5"))
@click.argument("cfg")
@click.argument("weights")
@click.argument("image", required=False)
@fraction_option("-thresh", 0.24, "Keep boxes whose confidence is above this.")
@detection_flags
def detect(**arguments: Any) -> None:
    """Find objects in IMAGE, as `detector test` does.

    The class names come from cfg/coco.data if that file exists, or else from the .names file beside CFG.
    """
    run_detector(COCO if COCO.is_file() else None, **arguments)


def load_detector(cfg: str, weights: str, **options: Any) -> darkpy.Model:
    model = darkpy.load(cfg, weights, **options)
    model.graph.require("detector", instead="`classifier predict`", name=cfg)
    return model


def run_detector(
    data: Path | None,
    cfg: str,
    weights: str,
    image: str | None,
    thresh: float,
    ext_output: bool,
    out: Path | None,
    labels: bool,
    force: bool,
    letter_box: bool,
    path: str | None,
    precision: Precision,
) -> None:
    model = load_detector(cfg, weights, names=data, path=path, precision=precision)
    predict = partial(model.detect, threshold=thresh, letterbox=letter_box or None, clip=False)
    progress, predictions = Progress(), Predictions()
    if out:
        predictions.spare(out)

    with closing(JsonFile(out, force)) if out else nullcontext() as results:
        for frame in asked_for(image):
            with reported(progress.fail):
                predictions.spare(frame.name)
                pixels = frame.read(max(3, model.graph.input.channels))  # the drawing is never grey
                found = timed(frame.name, pixels, predict)
                visible = shown(found)
                print(as_text(visible, ext_output), end="")
                if results:
                    results.write(frame, visible)
                if labels:
                    save_labels(frame.name, found)
                predictions.draw(pixels, visible)
    if progress.failed:
        sys.exit(1)
