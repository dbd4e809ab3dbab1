"""`darkpy classifier predict`."""

import sys
from functools import partial
from pathlib import Path

import click

import darkpy
from darkpy.cli.darknet.flags import DarknetGroup, data_file
from darkpy.cli.darknet.images import asked_for, timed
from darkpy.cli.help import examples
from darkpy.cli.options import path_options
from darkpy.cli.progress import Progress
from darkpy.formats.names import read_data
from darkpy.limits import count
from darkpy.loading import PathName
from darkpy.paths.engine import Precision
from darkpy.pipeline.sources import reported


@click.group(
    cls=DarknetGroup,
    epilog=examples("classifier predict imagenet1k.data darknet19.cfg darknet19.weights dog.jpg -t 5"),
)
def classifier() -> None:
    """Darknet's commands for classifiers."""


@classifier.command(
    epilog=examples("classifier predict imagenet1k.data darknet19.cfg darknet19.weights dog.jpg -t 5")
)
@click.argument("data", type=data_file)
@click.argument("cfg")
@click.argument("weights")
@click.argument("image", required=False)
@click.option(
    "-t",
    "top",
    type=click.IntRange(0),
    metavar="K",
    help="How many classes to list.  [default: `top` in DATA, or 1]",
)
@path_options
def predict(
    data: Path,
    cfg: str,
    weights: str,
    image: str | None,
    top: int | None,
    path: PathName | None,
    precision: Precision,
) -> None:
    """Name the likeliest classes of IMAGE, or of each image named on stdin."""
    written = read_data(data).get("top", "1")
    top = top or count(f"{data}: top", int(written) if written.isdecimal() else written)
    model = darkpy.load(cfg, weights, names=data, path=path, precision=precision)
    model.graph.require("classifier", instead="`detector test`", name=cfg)
    progress = Progress()
    for frame in asked_for(image):
        with reported(progress.fail):
            pixels = frame.read(model.graph.input.channels)
            best = timed(frame.name, pixels, partial(model.classify, top=top))
            for label, confidence in zip(best.labels, best.confidence, strict=True):
                print(f"{label}: {confidence:f}")
    if progress.failed:
        sys.exit(1)
