"""`darkpy detect`: sources yield frames, the model gives detections, and writers consume them."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

import darkpy
from darkpy.cli.options import model_options, path_option
from darkpy.cli.progress import Progress
from darkpy.cli.text import Text
from darkpy.errors import DarkpyError, explained
from darkpy.job import Job, Outcome, run
from darkpy.sources import Frame, files, frames_of, is_media, is_stream, is_video, public_name
from darkpy.system import usable_cpus
from darkpy.writers.folders import Crops, Drawings, Folder, Labels, fresh
from darkpy.writers.mirror import Inputs, Refused
from darkpy.writers.records import Coco, Csv, JsonLines
from darkpy.writers.results import Results

FORMATS = {"text": Text, "json": JsonLines, "csv": Csv, "coco": Coco}
FORMAT_OF = {".json": "json", ".jsonl": "json", ".csv": "csv"}
MODEL_FILES = (".cfg", ".weights", ".names", ".data")

folder_option = partial(click.option, type=click.Path(file_okay=False, path_type=Path), metavar="DIR")


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@model_options
@path_option
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=0.25,
    metavar="T",
    show_default=True,
    help="Keep boxes whose confidence is above this.",
)
@click.option(
    "--nms",
    type=click.FloatRange(0, 1),
    default=0.45,
    metavar="T",
    show_default=True,
    help="Drop a box that overlaps a better one by more than this.",
)
@click.option("--agnostic-nms", is_flag=True, help="Let boxes of different classes suppress each other.")
@click.option("--classes", multiple=True, metavar="A,B", help="Keep only these class names or numbers.")
@click.option("--letterbox/--stretch", default=None, help="How to fit the image.  [default: the cfg's]")
@click.option(
    "--tile", is_flag=True, help="Look at overlapping tiles too, for small objects in large images."
)
@click.option("--every", type=click.IntRange(1), default=1, metavar="N", help="Take one video frame in N.")
@click.option(
    "--format",
    "form",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="A table, JSON Lines, CSV or COCO results.  [default: text, or as -o's ending says]",
)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write results here.")
@folder_option(
    "--save", help="Draw the boxes into this folder.  [default: predictions, for one image as text]"
)
@folder_option("--crops", help="Cut each object out into this folder.")
@folder_option("--labels", help="Write YOLO label files into this folder.")
@click.option("--resume", is_flag=True, help="Carry on from what a broken run of the same command wrote.")
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT, or auto.")
def detect(
    sources: Sequence[str],
    classes: Sequence[str],
    every: int,
    form: str | None,
    output: Path | None,
    save: Path | None,
    crops: Path | None,
    labels: Path | None,
    resume: bool,
    ray: str | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Find objects in images, folders, quoted patterns, videos and streams. - reads a list from stdin."""
    loading = {key: options.pop(key) for key in ("model", "weights", "names", "size", "path")}
    output = None if str(output) in ("-", "/dev/stdout") else output
    form = form or FORMAT_OF.get(output.suffix.lower() if output else "", "text")
    kinds: list[tuple[type[Folder], Path | None]] = [(Drawings, save), (Crops, crops), (Labels, labels)]
    folders = [kind(path) for kind, path in kinds if path]
    if resume and not output and (crops or not folders):
        raise click.UsageError("--resume needs the -o FILE of the broken run, or only --save and --labels")

    progress = Progress()
    names: Iterable[str] = files(sources, progress.fail)
    cores = workers = threads or usable_cpus()
    total = None
    # Files are written only once every input is known. Otherwise a list on stdin is answered as it comes.
    if output or folders or "-" not in sources:
        if not (names := fresh(names, sources, folders)):  # before a download that may take minutes
            if not progress.failed:
                raise DarkpyError("the sources hold only what an earlier run saved")
            sys.exit(1)
        total = None if any(map(is_video, names)) else len(names)
        if total == 1 and list(sources) == names and form == "text" and not save:
            folders.append(Drawings(Path("predictions")))
        inputs = Inputs(names, [source for source in sources if os.path.isdir(source)])  # noqa: PTH112
        check(inputs, output, resume, loading)
        for folder in folders:
            folder.plan(inputs)
            if output and output.is_relative_to(folder.path):
                with explained(output.parent):
                    output.parent.mkdir(parents=True, exist_ok=True)
        if total and total < cores:
            workers = 1

    # A frame a core does more a second than all the cores on each frame in turn.
    model = darkpy.load(**loading, threads=1 if ray or workers > 1 else threads)
    if not model.graph.heads:
        raise DarkpyError("this model has no detection head; use `darkpy classify`")
    wanted = model.class_ids(class_words(classes, model.names or ())) if classes else None
    job = Job(partial(model.detect, classes=wanted, **options), [folder.render for folder in folders])
    results = Results(Coco(model.names) if form == "coco" else FORMATS[form](), output)

    starts: dict[str, int] = {}
    if resume:
        names = starts = remaining(inputs.names, results, folders)
        total = total and len(starts)
    source = (
        frame
        for name in names
        for frame in frames_of(name, every, progress.fail)
        if (frame.number or 0) >= starts.get(name, 0)
    )

    with ExitStack() as stack:
        work: Callable[[Frame], Outcome] = job
        if ray:
            from darkpy.cluster import on_ray

            work, workers = stack.enter_context(on_ray(ray, job))
        for close in progress.close, results.close, *(folder.finish for folder in folders):
            stack.callback(close)
        progress.start(total)
        with closing(run(work, source, workers, progress.fail)) as outcomes:
            write(outcomes, results, folders, progress)
    for folder in folders:
        if isinstance(folder, Drawings) and folder.latest and len(inputs.names) == 1:
            click.echo(f"Saved {folder.latest}", err=True)
    if progress.failed:
        sys.exit(1)


def remaining(names: Sequence[str], results: Results, folders: Sequence[Folder]) -> dict[str, int]:
    """The sources that a broken run left, each with the number of the frame to start at."""
    if results.path is None:
        return {name: 0 for name in names if not all(folder.has(name) for folder in folders)}
    drawing = any(isinstance(folder, Drawings) for folder in folders)  # a drawn video cannot be added to
    return results.resume(names, mid_video=not drawing)


def write(
    outcomes: Iterator[tuple[Frame, Outcome]], results: Results, folders: Sequence[Folder], progress: Progress
) -> None:
    """A record is written only when all before it is saved, which is what --resume relies on."""
    aside = progress.aside if results.on_terminal else nullcontext
    name = None
    for frame, (found, rendered) in outcomes:
        if frame.name != name:
            name = frame.name
            for folder in folders:
                folder.finish()
        with aside():
            results.write(frame, found)
        for folder, content in zip(folders, rendered, strict=True):
            try:
                folder.save(frame, content)
            except Refused as error:
                progress.fail(error)
        progress.advance()


def check(inputs: Inputs, output: Path | None, resume: bool, loading: dict[str, Any]) -> None:
    """Refuse what would lose something, before anything is written."""
    streams = [public_name(name) for name in inputs.names if is_stream(name)]
    if streams and resume:
        raise click.UsageError(f"{streams[0]} is a stream, which cannot be resumed")
    if len(set(streams)) < len(streams):
        raise click.UsageError("streams that differ only in password or query need a run each")
    if output and os.path.isfile(output):  # noqa: PTH113, which unlike Path's never raises
        # A model's other files are found later, so they are known here only by their endings.
        others = Inputs([file for key in ("model", "weights", "names") if (file := loading[key])])
        precious = output in inputs or output in others or output.suffix.lower() in MODEL_FILES
        with suppress(OSError):
            precious |= os.path.samestat(output.stat(), os.fstat(sys.stdin.fileno()))
        if precious:
            raise click.UsageError(f"-o {output} would replace an input or a model's file")
    if output and is_media(output.name):
        raise click.UsageError(f"-o {output} would hold text; --save DIR draws pictures and videos")


def class_words(typed: Sequence[str], names: Sequence[str]) -> list[str]:
    """Commas separate classes, except within a class's own name."""
    return [word.strip() for text in typed for word in ([text] if text in names else text.split(","))]
