"""Everything that one run of `darkpy detect` writes: its results, and any folders of pictures and labels."""

import glob
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

import click

from darkpy.cli.progress import Progress
from darkpy.errors import explained
from darkpy.pipeline.addresses import is_stream, public_name
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.job import Outcome
from darkpy.pipeline.sources import is_media
from darkpy.pipeline.writers.destinations import Inputs, Refused
from darkpy.pipeline.writers.folders import Drawings, Folder
from darkpy.pipeline.writers.results import Results
from darkpy.vision.results import Detections

MODEL_FILES = (".cfg", ".weights", ".names", ".data")


def prepare(inputs: Inputs, model_files: Inputs, output: Path | None, folders: Sequence[Folder]) -> None:
    """Before anything is written, refuse outputs that would overwrite the user's files, and name the rest."""
    streams = [public_name(name) for name in inputs.names if is_stream(name)]
    if len(set(streams)) < len(streams):
        raise click.UsageError(
            "streams that differ only in password or query would get one name; run each alone"
        )
    if output and os.path.isdir(output):
        raise click.UsageError(f"-o {output} is a folder; --save DIR draws pictures and videos")
    if output and os.path.isfile(output):
        # A model's other files are found later, so they are known here only by their endings.
        precious = output in inputs or output in model_files or output.suffix.lower() in MODEL_FILES
        with suppress(OSError):
            precious |= os.path.samestat(output.stat(), os.fstat(sys.stdin.fileno()))
        if output.suffix.lower() == ".txt":  # an image's labels lie beside it
            precious |= any(file in inputs for file in output.parent.glob(f"{glob.escape(output.stem)}.*"))
        if precious:
            raise click.UsageError(f"-o {output} would replace an input, its labels or a model's file")
    if output and is_media(output.name):
        raise click.UsageError(f"-o {output} would hold text; use --save DIR to draw pictures and videos")
    for folder in folders:
        if os.path.isfile(folder.path):
            raise click.UsageError(f"{folder.path} is a file, where a folder is needed")
        folder.plan(inputs)
        if output and output.is_relative_to(folder.path):
            with explained(output.parent):
                output.parent.mkdir(parents=True, exist_ok=True)


def remaining(names: Sequence[str], results: Results, folders: Sequence[Folder]) -> dict[str, int]:
    """The sources that an interrupted run did not finish, each with the number of the frame to start at."""
    if stream := next(filter(is_stream, names), None):
        raise click.UsageError(f"{public_name(stream)} is a stream, which cannot be resumed")
    if results.path is None:
        return {name: 0 for name in names if not all(folder.has(name) for folder in folders)}
    drawing = any(isinstance(folder, Drawings) for folder in folders)  # a drawn video cannot be added to
    return results.resume(names, mid_video=not drawing)


def write(
    outcomes: Iterable[tuple[Frame, Outcome[Detections]]],
    results: Results,
    folders: Sequence[Folder],
    progress: Progress,
) -> None:
    """Write each frame's record, and then its files.

    --resume relies on this order: if a record is in the results, the files of all earlier frames are saved.
    """
    aside, name = progress.aside if results.on_terminal else nullcontext, None
    with ExitStack() as stack:
        for close in progress.close, results.close, *(folder.finish for folder in folders):
            stack.callback(close)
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
