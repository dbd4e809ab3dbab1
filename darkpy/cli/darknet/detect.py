"""`darkpy detect CFG WEIGHTS [IMAGE]`, and the work that it shares with `detector test`."""

import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

import darkpy
from darkpy.cli.darknet.files import Predictions, json_list, save_labels
from darkpy.cli.darknet.flags import Form
from darkpy.cli.darknet.images import image_paths, timed
from darkpy.cli.darknet.layouts import as_json, as_labels, as_text, shown
from darkpy.cli.detect import Failures
from darkpy.cli.options import Command, path_option
from darkpy.errors import DarkpyError
from darkpy.model import fraction
from darkpy.vision.image import read_pixels

COCO = Path("cfg/coco.data")


def detection_flags(command: Command) -> Command:
    for option in (
        path_option,
        click.option(
            "-letter_box", is_flag=True, help="Keep the image's proportions, whatever the cfg says."
        ),
        click.option("-save_labels", "labels", is_flag=True, help="Write label files where there are none."),
        click.option("-out", type=Path, metavar="FILE", help="Write the results as JSON too."),
        click.option("-ext_output", is_flag=True, help="Print each box's place and size."),
    ):
        command = option(command)
    return command


@click.command(cls=Form)
@click.argument("cfg")
@click.argument("weights")
@click.argument("image", required=False)
@click.option("-thresh", default=0.24, metavar="T", show_default=True, help="Keep confidences above this.")
@detection_flags
def detect(**arguments: Any) -> None:
    """`detector test` with the names of cfg/coco.data, or else those beside the cfg."""
    run_detector(COCO if COCO.is_file() else None, **arguments)


def run_detector(
    data: Path | None,
    cfg: str,
    weights: str,
    image: str | None,
    thresh: float,
    ext_output: bool,
    out: Path | None,
    labels: bool,
    letter_box: bool,
    path: str | None,
) -> None:
    thresh = fraction("-thresh", thresh)
    model = darkpy.load(cfg, weights, names=data, path=path)
    if not model.graph.heads:
        raise DarkpyError(f"{cfg} has no detection head; use `classifier predict`")
    predict = partial(model.detect, threshold=thresh, letterbox=letter_box or None, clip=False)
    failures, predictions = Failures(), Predictions()
    if out:
        predictions.spare(out)

    with json_list(out) if out else nullcontext() as add_frame:
        for frame_id, name in enumerate(image_paths(image), 1):
            with failures.reported():
                predictions.spare(name)
                found = timed(name, pixels := read_pixels(name), predict)
                visible = shown(found)
                print(as_text(visible, ext_output), end="")
                if add_frame:
                    add_frame(as_json(visible, frame_id, name))
                if labels:
                    save_labels(name, as_labels(found))
                predictions.draw(pixels, visible)
    if failures.count:
        sys.exit(1)
