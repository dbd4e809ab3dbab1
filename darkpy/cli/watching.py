"""The options of `darkpy detect` for cameras, tracking and the live view."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import click

from darkpy.cli.options import together
from darkpy.errors import DarkpyError
from darkpy.graph import Array
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.scene import Scene
from darkpy.vision.regions import points
from darkpy.vision.results import Detections

seconds_option = partial(click.option, type=click.FloatRange(0, min_open=True), metavar="S")
PORT = click.IntRange(0, 65535)


def parse_points(what: str, count: int, text: str) -> Array:
    """Numbers with commas or blanks between them, and any brackets around them."""
    try:
        return points(what, re.findall(r"[^\s,;()\[\]]+", text), count)
    except DarkpyError as error:
        raise click.BadParameter(f"{error}, not {text!r}") from None


watch_options = together(
    seconds_option("--duration", help="End the run after this many seconds."),
    seconds_option(
        "--patience", help="Give a lost camera up after this many seconds; inf never does.  [default: 20]"
    ),
    click.option("--show", is_flag=True, help="Serve a live view for a browser on this machine."),
    click.option("--port", type=PORT, metavar="N", help="The live view's port.  [default: any free one]"),
    click.option("--track", is_flag=True, help="Follow objects from frame to frame, and number them."),
    click.option(
        "--zone",
        "zones",
        type=lambda text: parse_points("a zone", 3, text),
        multiple=True,
        metavar="X,Y,X,Y,X,Y...",
        help="Keep only objects whose centre is in this polygon, given in pixels or fractions.",
    ),
    click.option(
        "--line",
        "lines",
        type=lambda text: parse_points("a line", 2, text),
        multiple=True,
        metavar="X,Y,X,Y",
        help="Track objects, and count those that cross this line.",
    ),
    click.option("--blur", is_flag=True, help="Blur the objects in every picture that is saved or shown."),
    click.option("--hide-labels", is_flag=True, help="Draw boxes without their labels."),
)


@contextmanager
def viewer(
    port: int | None, scene: Scene, *, browser: bool = True, bare: bool = False
) -> Iterator[Callable[[Frame, Detections], None]]:
    """What to call with each frame, so that it is shown on `port`. Without a port, nothing is."""
    if port is None:
        yield lambda *_: None
        return
    from darkpy.pipeline.live.view import View

    with View(port, scene, bare) as view:
        click.echo(f"Live view: {view.address}", err=True)
        if browser:
            view.open_browser()
        yield view.show
