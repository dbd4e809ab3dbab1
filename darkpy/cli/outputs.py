"""What `darkpy detect` and `darkpy classify` share: the options for their outputs, and the run itself."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from darkpy.cli.options import together
from darkpy.cli.process import keep_freed_photos
from darkpy.cli.progress import Progress
from darkpy.errors import DarkpyError, explained
from darkpy.loading import load
from darkpy.model import Model
from darkpy.pipeline import sources
from darkpy.pipeline.addresses import is_stream
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.job import Outcome, run, threads_for
from darkpy.pipeline.sources import frames_of, is_media
from darkpy.pipeline.watch import Watch
from darkpy.pipeline.writers.destinations import Inputs, absolute
from darkpy.pipeline.writers.folders import Folder
from darkpy.pipeline.writers.outputs import Outputs
from darkpy.system import as_path

FORMAT_OF = {".json": "json", ".jsonl": "json", ".csv": "csv"}

output_options = together(
    click.option(
        "-o",
        "--output",
        type=as_path,
        callback=lambda _context, _option, file: None if str(file) in ("-", "/dev/stdout") else file,
        metavar="FILE",
        help="Write the results to this file instead of stdout.",
    ),
    click.option("--force", is_flag=True, help="Replace an output that darkpy did not write."),
    click.option("--resume", is_flag=True, help="Continue an interrupted run of the same command."),
)


def format_for(form: str | None, output: Path | None) -> str:
    """The name of the format to write. JSON is one array in a .json file, and otherwise a record a line."""
    suffix = output.suffix.lower() if output else ""
    form = form or FORMAT_OF.get(suffix, "text")
    return "json array" if (form, suffix) == ("json", ".json") else form


def prepare(
    inputs: Inputs, loading: Mapping[str, Any], output: Path | None, folders: Sequence[Folder], resume: bool
) -> None:
    """Refuse outputs that make no sense, even under --force, and name the files of the rest."""
    if resume and not (output or folders):
        raise click.UsageError("--resume needs the outputs of the interrupted run, such as its -o FILE")
    if resume and (stream := next(filter(is_stream, inputs.names), None)):
        raise click.UsageError(f"{stream} is a stream, which cannot be resumed")
    if output and os.path.isdir(output):
        raise click.UsageError(f"-o {output} is a folder; --save DIR draws pictures and videos")
    if output and os.path.isfile(output):
        model_files = Inputs([loading[key] for key in ("model", "weights", "names") if loading[key]])
        precious = output in inputs or output in model_files
        with suppress(OSError):
            precious |= os.path.samestat(output.stat(), os.fstat(sys.stdin.fileno()))
        if precious:
            raise click.UsageError(f"-o {output} would replace an input or a model's file")
    if output and is_media(output.name):
        raise click.UsageError(f"-o {output} would hold text; use --save DIR to draw pictures and videos")
    for folder in folders:
        if os.path.isfile(folder.path):
            raise click.UsageError(f"{folder.path} is a file, where a folder is needed")
        if folder.option == "export" and any(
            absolute(name).startswith(folder.inside) for name in inputs.names
        ):
            raise click.UsageError(f"--export {folder.path} holds some of the sources; name a new folder")
        folder.plan(inputs)
        if output and output.is_relative_to(folder.path):
            with explained(output.parent):
                output.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def claimed(
    output: Path | None,
    folders: Sequence[Folder],
    progress: Progress,
    *,
    resume: bool,
    force: bool,
    one_off: bool,
    streams: bool,
) -> Iterator[Outputs]:
    """A run's outputs, once it is sure that they are free. A `one_off` run leaves no journal."""
    if not output and (one_off or not folders):
        yield Outputs(None, folders, progress.fail)
        return
    from darkpy.pipeline.writers.journaled import Journaled

    outputs = Journaled(output, folders, progress.fail, resume=resume, one_off=one_off)
    with outputs.claimed():
        try:
            outputs.check(force, streams)
        except DarkpyError as error:
            raise click.UsageError(f"{error}; --force allows that") from None
        yield outputs


def load_for(frames: int | None, loading: Mapping[str, Any], cores: int | None, cameras: int) -> Model:
    """The model for a run of so many frames. All the `cores` load it, however few each pass will get."""
    model = load(**loading, threads=cores)
    if frames != 1:
        keep_freed_photos()
    return model.with_threads(threads_for(frames, cores, cameras) or model.threads)


def write(
    names: Iterable[str],
    every: int,
    work: Callable[[Frame], Outcome[Any]],
    workers: int,
    outputs: Outputs,
    progress: Progress,
    watch: Watch,
    then: Callable[[Frame, Outcome[Any]], Outcome[Any]] = lambda _, outcome: outcome,
) -> None:
    """Do the `work` on each source's frames, pass the outcomes through `then` in order, and write them."""

    def fail(name: str, error: DarkpyError) -> None:
        outputs.failed.add(name)
        progress.fail(error)

    def due(name: str) -> Iterator[Frame]:
        return filter(outputs.is_due, frames_of(name, every, partial(fail, name), watch))

    def attempt(frame: Frame) -> Outcome[Any]:
        try:
            return work(frame)
        except DarkpyError:
            outputs.failed.add(frame.name)
            raise

    watch.workers, prompt = workers, bool(watch.streams) or not isinstance(names, Sequence)
    frames = sources.in_turn(names, due, watch)
    aside = progress.aside if outputs.results.on_terminal else nullcontext
    with (
        closing(progress),
        watch.running(progress.fail),
        outputs.writing(),
        closing(run(attempt, frames, workers, progress.fail, prompt)) as outcomes,
    ):
        for frame, outcome in outcomes:
            found, rendered = then(frame, outcome)
            with aside():
                outputs.write(frame, found, rendered)
            progress.advance(frame, found)
