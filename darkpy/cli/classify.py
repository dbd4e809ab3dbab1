"""`darkpy classify`."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from darkpy.cli.help import examples
from darkpy.cli.options import file_options, path_options, threads_option
from darkpy.cli.outputs import claimed, format_for, load_for, output_options, prepare, write
from darkpy.cli.progress import Progress
from darkpy.cli.text import ClassText
from darkpy.pipeline.job import Job, workers_for
from darkpy.pipeline.sources import expected_frames, files, frame_count, streams_among
from darkpy.pipeline.watch import Watch
from darkpy.pipeline.writers.destinations import Inputs
from darkpy.pipeline.writers.records import Format, JsonArray, JsonLines

FORMATS: dict[str, Callable[[], Format[Any]]] = {
    "text": ClassText,
    "json": JsonLines,
    "json array": JsonArray,
}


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
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"], case_sensitive=False),
    help="A table or JSON.  [default: by the extension of -o, or else text]",
)
@output_options
def classify(
    sources: Sequence[str],
    top: int,
    letterbox: bool,
    form: str | None,
    output: Path | None,
    force: bool,
    resume: bool,
    threads: int | None,
    **loading: Any,
) -> None:
    """Name the likeliest classes of images.

    A SOURCE is anything that `darkpy detect` takes, such as an image, a folder or a video.
    """
    if loading["model"] is None and loading["weights"] is None:
        raise click.UsageError("name a classifier with -m; the default model is a detector")
    if (form := format_for(form, output)) not in FORMATS:
        raise click.UsageError(f"classify writes no {form.upper()}; name a .json, .jsonl or .txt file")
    progress, listed, total = Progress(), list[str](), None
    names: Iterable[str] = files(sources, progress.fail)
    if output or "-" not in sources:
        names = listed = list(dict.fromkeys(names) if output else names)
        if not listed:  # before the model is read and compiled
            sys.exit(1)
        total = frame_count(listed)
    prepare(Inputs(listed), loading, output, [], resume)
    watch, one_off = Watch(streams=streams_among(listed)), total == 1 and not resume
    with claimed(
        output, [], progress, resume=resume, force=force, one_off=one_off, streams=bool(watch.streams)
    ) as outputs:
        model = load_for(total, loading, threads, watch.streams)
        model.graph.require("classifier", instead="`darkpy detect`")
        job = Job(partial(model.classify, top=top, letterbox=letterbox), channels=model.graph.input.channels)
        flags = {"--format": form, "--top": top, "--letterbox": letterbox}
        names = outputs.plan(model, FORMATS[form](), flags, names)
        progress.start(lambda: expected_frames(list(names), 1) if listed else None)
        write(names, 1, job, workers_for(model, threads), outputs, progress, watch)
    if progress.failed:
        sys.exit(1)
