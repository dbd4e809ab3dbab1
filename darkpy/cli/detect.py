"""`darkpy detect`: sources yield frames, the model gives detections, and writers consume them."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

import darkpy
from darkpy.cli.help import examples
from darkpy.cli.options import detect_options, model_options, path_options
from darkpy.cli.outputs import claimed, format_for, output_options, prepare, write
from darkpy.cli.process import disable_huge_pages
from darkpy.cli.progress import Progress
from darkpy.cli.text import Text
from darkpy.errors import DarkpyError
from darkpy.limits import non_negative
from darkpy.pipeline.job import Job, threads_for, workers_for
from darkpy.pipeline.sources import files, frame_count, frames_of
from darkpy.pipeline.writers.destinations import Inputs
from darkpy.pipeline.writers.folders import Crops, Drawings, Folder, Labels, fresh
from darkpy.pipeline.writers.records import Coco, Csv, Format, JsonArray, JsonLines
from darkpy.system import as_path
from darkpy.vision.results import Detections

FORMATS: dict[str, Callable[[], Format[Any]]] = {
    "text": Text,
    "json": JsonLines,
    "json array": JsonArray,
    "csv": Csv,
}

folder_option = partial(click.option, type=as_path, metavar="DIR")


@click.command(
    epilog=examples(
        "detect dog.jpg",
        "detect photos/ -m my.cfg -o found.csv",
        "detect clip.mp4 --every 10 --classes person,dog --save drawn",
    )
)
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@model_options
@path_options
@detect_options(0.25)
@click.option("--agnostic-nms", is_flag=True, help="Let boxes of different classes suppress each other.")
@click.option("--classes", multiple=True, metavar="A,B", help="Keep only these class names or numbers.")
@click.option(
    "--every", type=click.IntRange(1), default=1, metavar="N", help="Use only every Nth frame of a video."
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "csv", "coco"], case_sensitive=False),
    help="A table, JSON, CSV or COCO results.  [default: by the extension of -o, or else text]",
)
@output_options
@folder_option(
    "--save",
    help="Save the images and videos, with their boxes drawn, in this folder."
    "  [default: predictions, if there is one image and the format is text]",
)
@folder_option("--crops", help="Save each object as an image of its own in this folder.")
@click.option(
    "--margin",
    type=click.FloatRange(0),
    default=0.0,
    metavar="M",
    help="Widen each side of a crop by this fraction of the box's size.  [default: 0]",
)
@folder_option("--labels", help="Write YOLO label files into this folder.")
@folder_option("--export", help="Write a YOLO and COCO data set for training into this folder.")
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT, or auto.")
def detect(
    sources: Sequence[str],
    classes: Sequence[str],
    every: int,
    form: str | None,
    output: Path | None,
    save: Path | None,
    crops: Path | None,
    margin: float,
    labels: Path | None,
    export: Path | None,
    force: bool,
    resume: bool,
    ray: str | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Find objects in images, videos and streams.

    A SOURCE is an image, a video, a folder, a quoted pattern such as 'photos/*.jpg', or a stream's address.
    The SOURCE - reads more sources from stdin, one per line.
    """
    loading = {key: options.pop(key) for key in ("model", "weights", "names", "size", "path", "precision")}
    form = format_for(form, output)
    folders = _folders(save, crops, margin, labels, export)
    progress, listed, total = Progress(), list[str](), None
    names: Iterable[str] = files(sources, progress.fail)
    # To write files safely, every input must be known first. If only stdout is written, a list on stdin
    # is instead processed line by line as it arrives.
    if output or folders or "-" not in sources:
        names = listed = fresh(names, sources, folders)
        if not listed:  # stop before the model is loaded, since its download may take minutes
            if not progress.failed:
                raise DarkpyError("the sources hold only pictures that an earlier run of darkpy saved")
            sys.exit(1)
        total = frame_count(listed)
        if total == 1 and list(sources) == listed and form == "text" and not save:
            folders.append(Drawings(Path("predictions")))
    prepare(Inputs(listed, list(filter(os.path.isdir, sources))), loading, output, folders, resume)

    one_off = total == 1 and not (resume or export)
    with claimed(output, folders, progress, resume=resume, force=force, one_off=one_off) as outputs:
        if total == 1 and not options["tile"]:
            disable_huge_pages()
        model = darkpy.load(**loading, threads=1 if ray else threads_for(total, threads))
        model.graph.require("detector", instead="`darkpy classify`")
        wanted = model.class_ids(class_words(classes, model.names or ())) if classes else None
        renders = [folder.renderer() for folder in folders]
        job = Job(partial(model.detect, classes=wanted, **options), renders, model.graph.input.channels)
        shaping = {
            "format": form,
            "classes": wanted and sorted(set(wanted)),
            "every": every,
            "margin": margin,
        }
        flags = {"--" + key.replace("_", "-"): value for key, value in (options | shaping).items()}
        names = outputs.plan(model, Coco(model.names) if form == "coco" else FORMATS[form](), flags, names)
        with _workers(job, workers_for(model, threads), ray) as (work, count):
            progress.start((frame_count(list(names)) if resume else total) or None)
            write(names, partial(frames_of, every=every), work, count, outputs, progress)

    for folder in folders:
        if isinstance(folder, Drawings) and folder.latest and len(listed) == 1:
            click.echo(f"Saved {folder.latest}", err=True)
    if progress.failed:
        sys.exit(1)


def _folders(
    save: Path | None, crops: Path | None, margin: float, labels: Path | None, export: Path | None
) -> list[Folder]:
    if margin and not crops:
        raise click.UsageError("--margin widens crops, so it needs --crops DIR")
    folders: list[Folder] = [Drawings(save)] if save else []
    if crops:
        folders.append(Crops(crops, non_negative("--margin", margin)))
    if labels:
        folders.append(Labels(labels))
    if export:
        from darkpy.pipeline.writers.export import Export

        folders.append(Export(export))
    return folders


def _workers(job: Job[Detections], count: int, ray: str | None) -> AbstractContextManager[tuple[Any, int]]:
    """What to call for each frame, and on how many threads."""
    if not ray:
        return nullcontext((job, count))
    from darkpy.pipeline.cluster import on_ray

    return on_ray(ray, job)


def class_words(typed: Sequence[str], names: Sequence[str]) -> list[str]:
    """Commas separate classes, except within a class's own name."""
    return [word.strip() for text in typed for word in ([text] if text in names else text.split(","))]
