"""`darkpy detector demo`: Darknet's arguments and output, over the pipeline of `darkpy detect`."""

import os
import sys
from collections import deque
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import click

from darkpy.cli.darknet.detect import letter_box_flag, load_detector
from darkpy.cli.darknet.flags import DarknetCommand, data_file
from darkpy.cli.darknet.layouts import as_demo_text, shown
from darkpy.cli.help import examples
from darkpy.cli.options import fraction_option, path_options
from darkpy.cli.outputs import write
from darkpy.cli.progress import Progress
from darkpy.cli.watching import PORT, viewer
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.job import Job, Outcome, threads_for, workers_for
from darkpy.pipeline.scene import PLAIN
from darkpy.pipeline.sources import expected_frames, files, is_video, streams_among
from darkpy.pipeline.watch import Watch
from darkpy.pipeline.writers.destinations import Inputs
from darkpy.pipeline.writers.folders import Drawings
from darkpy.pipeline.writers.outputs import Outputs
from darkpy.pipeline.writers.records import Format
from darkpy.system import as_path
from darkpy.vision.results import Detections

CONTAINERS = (".avi", ".mp4", ".mov", ".mkv")


class DemoText(Format[Detections]):
    def __init__(self, extended: bool) -> None:
        self.extended, self.frames, self.start = extended, 0, monotonic()
        self.recent = deque([self.start], maxlen=10)

    def record(self, frame: Frame, found: Detections) -> str:
        self.frames += 1
        self.recent.append(now := monotonic() + 1e-9)  # Windows's clock may not have moved
        rates = (len(self.recent) - 1) / (now - self.recent[0]), self.frames / (now - self.start)
        return "Objects:\n\n{}\nFPS:{:.1f} \t AVG_FPS:{:.1f}\n".format(
            as_demo_text(found, self.extended), *rates
        )


class OutFile(Drawings):
    """The drawn video of -out_filename. A camera's keeps that name too, as long as it is free."""

    def __init__(self, file: Path) -> None:
        super().__init__(file.parent)
        self.file = file

    def name(self, stem: str, suffix: str, video: bool) -> str:
        return self.file.name

    def video_name(self, frame: Frame, target: Path) -> Path:
        return super().video_name(frame, target) if os.path.lexists(target) else target


@click.command(
    cls=DarknetCommand,
    epilog=examples(
        "detector demo obj.data my.cfg my.weights -c 0",
        "detector demo obj.data my.cfg my.weights clip.mp4 -dont_show -out_filename drawn.avi",
    ),
)
@click.argument("data", type=data_file)
@click.argument("cfg")
@click.argument("weights")
@click.argument("video", required=False)
@click.option(
    "-c", "camera", type=click.IntRange(0, 99), default=0, metavar="N", help="The webcam.  [default: 0]"
)
@fraction_option("-thresh", 0.25, "Keep boxes whose confidence is above this.")
@click.option("-ext_output", is_flag=True, help="Print each box's position and size too.")
@click.option("-out_filename", type=as_path, metavar="FILE", help="Save the drawn video in this file.")
@click.option("-dont_show", is_flag=True, help="Do not serve the live view, which stands in for the window.")
@click.option(
    "-mjpeg_port", type=PORT, metavar="N", help="Serve the drawn video as MJPEG, to this machine only."
)
@click.option("-time_limit_sec", type=click.IntRange(0), metavar="S", help="End after this many seconds.")
@letter_box_flag
@path_options
def demo(
    data: Path,
    video: str | None,
    camera: int,
    thresh: float,
    ext_output: bool,
    out_filename: Path | None,
    dont_show: bool,
    mjpeg_port: int | None,
    time_limit_sec: int | None,
    letter_box: bool,
    **loading: Any,
) -> None:
    """Find objects in VIDEO, which is a file or a stream's address, or else in what a webcam shows."""
    names = list(files(video or str(camera)))
    if len(names) > 1 or not is_video(names[0]):
        raise click.UsageError(f"{video} is not a video; `detector test` takes images")
    if out_filename and out_filename.suffix.lower() not in CONTAINERS:
        raise click.UsageError(f"-out_filename must end in one of {', '.join(CONTAINERS)}")
    folders = [OutFile(out_filename)] if out_filename else []
    for folder in folders:
        folder.plan(Inputs(names))
    progress, watch = Progress(), Watch(time_limit_sec or None, streams=streams_among(names))
    model = load_detector(**loading, names=data, threads=threads_for(None, None, watch.streams))
    detect = partial(model.detect, threshold=thresh, letterbox=letter_box or None, clip=False)
    job = Job(
        lambda pixels: shown(detect(pixels)),
        [each.renderer() for each in folders],
        model.graph.input.channels,
    )
    outputs = Outputs(None, folders, progress.fail)
    outputs.plan(model, DemoText(ext_output), {}, names)

    with (
        viewer(None if dont_show else 0, PLAIN) as page,
        viewer(mjpeg_port or None, PLAIN, browser=False, bare=True) as stream,
    ):

        def show(frame: Frame, outcome: Outcome[Detections]) -> Outcome[Detections]:
            page(frame, outcome[0])
            stream(frame, outcome[0])
            return outcome

        progress.start(partial(expected_frames, names, 1))
        write(names, 1, job, workers_for(model), outputs, progress, watch, show)
    for folder in folders:
        if folder.latest:
            click.echo(f"Saved {folder.latest}", err=True)
    if progress.failed:
        sys.exit(1)
