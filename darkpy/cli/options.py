"""Options that several commands share. Their values have the names of `darkpy.load`'s arguments."""

import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from darkpy import limits
from darkpy.paths import PATHS
from darkpy.paths.engine import PRECISIONS
from darkpy.vision.resize import Size

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def parse_size(text: str) -> Size:
    """`608` or `608x352` as (width, height)."""
    if not (match := re.fullmatch(r"0*([1-9]\d*)(?:\s*x\s*0*([1-9]\d*))?", text.strip().lower())):
        raise click.BadParameter(f"{text!r} is not a size such as 608 or 608x352")
    return int(match[1]), int(match[2] or match[1])


def together(*options: Decorator) -> Decorator:
    """Several option decorators as one. --help lists them in this order."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def fraction_option(flag: str, default: float, meaning: str) -> Decorator:
    kind = click.FloatRange(0, 1)
    return click.option(flag, type=kind, default=default, metavar="T", show_default=True, help=meaning)


def file_options(model_help: str) -> Decorator:
    """Give a command the arguments `model`, `weights`, `names` and `size`, None unless typed."""
    return together(
        click.option("-m", "--model", metavar="MODEL", help=model_help),
        click.option(
            "--weights", metavar="FILE", help="The weights file.  [default: the one beside the cfg]"
        ),
        click.option("--names", metavar="FILE", help="A file of class names, one per line."),
        click.option(
            "--size",
            type=parse_size,
            metavar="W[xH]",
            help="The network's input size, such as 608 or 608x352.  [default: the cfg's]",
        ),
    )


def detect_options(threshold: float) -> Decorator:
    """Give a command the arguments `threshold`, `nms`, `letterbox` and `tile` of `Model.detect`."""
    return together(
        fraction_option("--threshold", threshold, "Keep boxes whose confidence is above this."),
        fraction_option(
            "--nms", 0.45, "Drop a box if its overlap (IoU) with a better one of its class is above this."
        ),
        click.option(
            "--letterbox/--stretch",
            default=None,
            help="Fit images to the network by adding margins, or by stretching.  [default: as the cfg says]",
        ),
        click.option(
            "--tile",
            is_flag=True,
            help="Also search overlapping tiles of each image, to find small objects in large images.",
        ),
    )


threads_option = click.option(
    "--threads",
    type=click.IntRange(1, limits.THREADS.most),
    metavar="N",
    help="How many threads to use.  [default: one per usable core]",
)
model_options = together(
    file_options(
        "A name from `darkpy models`, a .cfg or .weights file, a converted .npz or .safetensors file,"
        " or a folder that holds one model.  [default: yolov4-tiny]"
    ),
    threads_option,
)
precision_option = click.option(
    "--precision",
    type=click.Choice(PRECISIONS, case_sensitive=False),
    default="float32",
    show_default=True,
    help="How coarsely the fused path may multiply. int16 is faster and gives nearly the same answers;"
    " int8 is faster still, and moves scores by a few hundredths. Neither needs calibration.",
)
path_option = click.option(
    "--path",
    type=click.Choice(PATHS, case_sensitive=False),
    help="The way to compute the network; all give the same answers. fused compiles it for this processor and"
    " is the fastest, im2row needs only NumPy, and im2col follows Darknet step by step."
    "  [default: fused, or im2row without llvmlite]",
)
path_options = together(path_option, precision_option)
format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"], False),
    default="text",
    show_default=True,
    help="Print text for people, or JSON for programs.",
)
