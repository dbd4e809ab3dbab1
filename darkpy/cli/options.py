"""Options that several commands share. Their values are named as `darkpy.load`'s arguments are."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from darkpy import limits
from darkpy.paths import PATHS
from darkpy.vision.resize import Size

Command = TypeVar("Command", bound=Callable[..., Any])


def parse_size(text: str) -> Size:
    """`608` or `608x352` as (width, height)."""
    if not (match := re.fullmatch(r"0*([1-9]\d*)(?:\s*x\s*0*([1-9]\d*))?", text.strip().lower())):
        raise click.BadParameter(f"{text!r} is not a size such as 608 or 608x352")
    return int(match[1]), int(match[2] or match[1])


def model_options(command: Command) -> Command:
    """Give a command the arguments `model`, `weights`, `names`, `size` and `threads`, None unless typed."""
    options = [
        click.option(
            "-m",
            "--model",
            metavar="MODEL",
            help="A known name, a .cfg or .weights file, or a folder.  [default: yolov4-tiny]",
        ),
        click.option("--weights", metavar="FILE", help="The weights, if they do not lie beside the cfg."),
        click.option("--names", metavar="FILE", help="Class names, one a line."),
        click.option("--size", type=parse_size, metavar="W[xH]", help="Input size.  [default: the cfg's]"),
        click.option(
            "--threads",
            type=click.IntRange(1, limits.THREADS.most),
            metavar="N",
            help="How many threads to use.  [default: one a usable core]",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


path_option = click.option(
    "--path",
    type=click.Choice(PATHS, case_sensitive=False),
    help="How to run the network.  [default: fused, or im2row without llvmlite]",
)
