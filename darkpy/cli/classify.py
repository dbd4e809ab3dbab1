"""`darkpy classify`."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import click

import darkpy
from darkpy.cli.help import examples
from darkpy.cli.options import file_options, format_option, path_options, threads_option
from darkpy.cli.progress import Progress
from darkpy.cli.table import table
from darkpy.cli.text import title
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.job import Job, run, threads_for, workers_for
from darkpy.pipeline.sources import files, frame_count, frames_of
from darkpy.pipeline.writers.records import json_line
from darkpy.vision.results import Classes


def as_text(frame: Frame, best: Classes) -> str:
    rows = [(label, f"{score:.3f}") for label, score in zip(best.labels, best.confidence, strict=True)]
    return f"{title(frame)}\n{table(('label', 'confidence'), rows)}\n\n"


def as_json(frame: Frame, best: Classes) -> str:
    rows = zip(best.class_id.tolist(), best.labels, best.confidence.tolist(), strict=True)
    classes = [{"class_id": i, "label": label, "confidence": round(score, 6)} for i, label, score in rows]
    return json_line(frame, classes=classes)


FORMATS = {"text": as_text, "json": as_json}


@click.command(
    epilog=examples(
        "classify dog.jpg -m darknet19.cfg", "classify photos/ -m darknet19.cfg --top 1 --format json"
    )
)
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@file_options("A classifier: its .cfg or .weights file, a converted .npz or .safetensors file, or a folder.")
@threads_option
@path_options
@click.option(
    "--top", type=click.IntRange(1), default=5, metavar="N", help="How many classes to list.  [default: 5]"
)
@click.option(
    "--letterbox", is_flag=True, help="Fit the whole image in with margins, instead of cropping its middle."
)
@format_option
def classify(
    sources: Sequence[str], top: int, letterbox: bool, form: str, threads: int | None, **loading: Any
) -> None:
    """Name the likeliest classes of images.

    A SOURCE is anything that `darkpy detect` takes, such as an image, a folder or a video.
    """
    if loading["model"] is None and loading["weights"] is None:
        raise click.UsageError("name a classifier with -m; the default model is a detector")
    progress, total = Progress(), None
    names: Iterable[str] = files(sources, progress.fail)
    if "-" not in sources:
        if not (names := list(names)):  # before the model is read and compiled
            sys.exit(1)
        total = frame_count(names)
    model = darkpy.load(**loading, threads=threads_for(total, threads))
    model.graph.require("classifier", instead="`darkpy detect`")
    job = Job(partial(model.classify, top=top, letterbox=letterbox))
    frames = frames_of(names, on_error=progress.fail)
    with closing(run(job, frames, workers_for(model, threads), progress.fail)) as outcomes:
        for frame, (best, _) in outcomes:
            print(FORMATS[form](frame, best), end="", flush=True)
    if progress.failed:
        sys.exit(1)
