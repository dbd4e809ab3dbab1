"""`darkpy detect`: sources yield frames, the model gives detections, and writers consume them."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import darkpy
from darkpy.cli.help import examples
from darkpy.cli.options import detect_options, model_options, path_options
from darkpy.cli.outputs import claimed, format_for, load_for, output_options, prepare, write
from darkpy.cli.process import disable_huge_pages
from darkpy.cli.progress import Progress
from darkpy.cli.text import Text
from darkpy.cli.watching import viewer, watch_options
from darkpy.errors import DarkpyError
from darkpy.limits import non_negative
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.job import Job, Outcome, workers_for
from darkpy.pipeline.scene import Scene
from darkpy.pipeline.sources import expected_frames, files, frame_count, streams_among
from darkpy.pipeline.watch import Watch
from darkpy.pipeline.writers.destinations import Inputs
from darkpy.pipeline.writers.folders import Crops, Drawings, Folder, Labels, fresh
from darkpy.pipeline.writers.records import Coco, Csv, Format, JsonArray, JsonLines
from darkpy.system import as_path
from darkpy.vision.results import Detections

if TYPE_CHECKING:
    from darkpy.pipeline.track import Tracking

folder_option = partial(click.option, type=as_path, metavar="DIR")


@click.command(
    epilog=examples(
        "detect dog.jpg",
        "detect photos/ -m my.cfg -o found.csv",
        "detect clip.mp4 --every 10 --classes person,dog --save drawn",
        "detect 0 --show --track",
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
@watch_options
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
    duration: float | None,
    patience: float | None,
    show: bool,
    port: int | None,
    track: bool,
    hide_labels: bool,
    ray: str | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Find objects in images, videos and cameras.

    A SOURCE is an image, a video, a folder, a quoted pattern such as 'photos/*.jpg', a stream's address, or a
    webcam's number. The SOURCE - reads stdin: a video, or more sources, one per line.
    """
    loading = {key: options.pop(key) for key in ("model", "weights", "names", "size", "path", "precision")}
    form = format_for(form, output)
    scene = Scene(options.pop("zones"), options.pop("lines"), options.pop("blur"), not hide_labels)
    tracking = _tracking(track, options["threshold"], scene)
    folders = _folders(scene, save, crops, margin, labels, export)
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
            folders.append(Drawings(Path("predictions"), scene))
    prepare(Inputs(listed, list(filter(os.path.isdir, sources))), loading, output, folders, resume)

    watch, one_off = Watch(duration, patience, streams_among(listed)), total == 1 and not (resume or export)
    claim = claimed(
        output, folders, progress, resume=resume, force=force, one_off=one_off, streams=bool(watch.streams)
    )
    with claim as outputs, viewer(0 if show and port is None else port, scene) as view:
        if total == 1 and not options["tile"]:
            disable_huge_pages()
        model = load_for(total, loading, 1 if ray else threads, watch.streams)
        model.graph.require("detector", instead="`darkpy classify`")
        wanted = model.class_ids(class_words(classes, model.names or ())) if classes else None
        shaping = {
            "format": form,
            "classes": wanted and sorted(set(wanted)),
            "every": every,
            "margin": margin,
        }
        flags = _flags(options | shaping | {"track": bool(tracking) or None}, scene)
        names = outputs.plan(model, _format(form, model, bool(tracking)), flags, names)

        options["threshold"] = tracking.floor if tracking else options["threshold"]
        search = partial(scene.search, partial(model.detect, classes=wanted, **options))
        renders, channels = [folder.renderer() for folder in folders], model.graph.input.channels
        job = Job(search, renders, channels, scene.conceal)

        def then(frame: Frame, outcome: Outcome[Detections]) -> Outcome[Detections]:
            if tracking:  # it needs the frames in order, and drawings need its numbers
                found = tracking.update(frame, outcome[0])
                outcome = found, job.render(frame, found)
            view(frame, outcome[0])
            return outcome

        first = Job(search, channels=channels) if tracking else job
        with _workers(first, workers_for(model, threads), ray) as (work, count):
            progress.start(lambda: expected_frames(list(names), every) if listed else None)
            write(names, every, work, count, outputs, progress, watch, then)

    for folder in folders:
        if isinstance(folder, Drawings) and folder.latest and len(listed) == 1:
            click.echo(f"Saved {folder.latest}", err=True)
    if progress.failed:
        sys.exit(1)


def _format(form: str, model: darkpy.Model, tracked: bool) -> Format[Any]:
    if form == "csv":
        return Csv(tracked)
    if form == "coco":
        return Coco(model.names)
    return Text() if form == "text" else JsonLines() if form == "json" else JsonArray()


def _flags(options: dict[str, Any], scene: Scene) -> dict[str, Any]:
    """The options that shape the results, as the journal keeps them."""
    marks: dict[str, Any] = {"zone": [zone.tolist() for zone in scene.zones]}
    marks |= {"line": [line.tolist() for line in scene.lines]}
    marks |= {"blur": scene.blur, "hide-labels": not scene.labels}
    used = {key: value for key, value in marks.items() if value}
    return {"--" + key.replace("_", "-"): value for key, value in (options | used).items()}


def _tracking(track: bool, threshold: float, scene: Scene) -> Tracking | None:
    if not (track or scene.lines):
        return None
    from darkpy.pipeline.track import Tracking

    return Tracking(threshold, scene.lines)


def _folders(
    scene: Scene,
    save: Path | None,
    crops: Path | None,
    margin: float,
    labels: Path | None,
    export: Path | None,
) -> list[Folder]:
    if margin and not crops:
        raise click.UsageError("--margin widens crops, so it needs --crops DIR")
    folders: list[Folder] = [Drawings(save, scene)] if save else []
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
