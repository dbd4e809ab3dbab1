"""`darkpy classify`."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click
import numpy as np

import darkpy
from darkpy.cli.options import model_options, path_option
from darkpy.cli.progress import Progress
from darkpy.cli.table import table
from darkpy.errors import DarkpyError
from darkpy.sources import Frame, files, frames_of, reported
from darkpy.vision.results import Classes
from darkpy.writers.records import as_utf8


def as_text(frame: Frame, best: Classes) -> str:
    title = as_utf8(frame.name) + ("" if frame.number is None else f", frame {frame.number}")
    rows = [(label, f"{score:.3f}") for label, score in zip(best.labels, best.confidence, strict=True)]
    return f"{title}\n{table(('label', 'confidence'), rows)}\n"


def as_json(frame: Frame, best: Classes) -> str:
    rows = zip(best.class_id.tolist(), best.labels, best.confidence.tolist(), strict=True)
    classes = [{"class_id": i, "label": label, "confidence": round(score, 6)} for i, label, score in rows]
    place = {} if frame.number is None else {"frame": frame.number}
    return json.dumps({"image": as_utf8(frame.name), **place, "classes": classes})


FORMATS = {"text": as_text, "json": as_json}


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@model_options
@path_option
@click.option(
    "--top", type=click.IntRange(1), default=5, metavar="N", show_default=True, help="How many classes."
)
@click.option("--letterbox", is_flag=True, help="Look at the whole image rather than at its middle.")
@click.option("--format", "form", type=click.Choice(list(FORMATS), False), default="text", show_default=True)
def classify(sources: Sequence[str], top: int, letterbox: bool, form: str, **loading: Any) -> None:
    """Name the likeliest classes of images. The sources are those of detect."""
    if loading["model"] is None and loading["weights"] is None:
        raise click.UsageError("name a classifier with -m; the default model is a detector")
    progress = Progress()
    names: Iterable[str] = files(sources, progress.fail)
    if "-" not in sources and not (names := list(names)):  # before the model is read and compiled
        sys.exit(1)
    model = darkpy.load(**loading)
    if model.graph.heads:
        raise DarkpyError("this model is a detector; use `darkpy detect`")
    for frame in (frame for name in names for frame in frames_of(name, on_error=progress.fail)):
        with reported(progress.fail):
            best = model.classify(frame.read(), top, letterbox=letterbox)
            if not np.isfinite(best.confidence).all():
                raise DarkpyError(
                    f"{frame.name}: the scores overflowed; do these weights belong to this cfg?"
                )
            print(FORMATS[form](frame, best), flush=True)
    if progress.failed:
        sys.exit(1)


for option in classify.params:
    if isinstance(option, click.Option) and option.name == "model":  # which has no default here
        option.help = "A classifier: its .cfg or .weights file, an archive or a folder."
