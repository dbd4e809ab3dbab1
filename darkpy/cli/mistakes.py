"""Mistakes in a command line that click would explain badly, or pass over in silence."""

import os
from collections.abc import Sequence

import click

# What Darknet, Ultralytics and the common YOLO scripts call darkpy's options, spelt as `bare` gives them.
ELSEWHERE = {
    "--threshold": "conf confidence confthres confthresh confthreshold thresh thr score scorethreshold",
    "--nms": "iou iouthres iouthreshold nmsthres nmsthresh nmsthreshold",
    "--size": "imgsz img imgsize imagesize inputsize width height",
    "--model": "cfg config configfile modeldef",
    "--weights": "weight weightspath",
    "--names": "data datafile classnames classpath",
    "--output": "out savejson savecsv",
    "--save": "project savedir outputdir outfilename",
    "--labels": "savetxt savelabels",
    "--crops": "savecrop",
    "--every": "vidstride",
    "--precision": "half fp16 int8",
    "--threads": "workers jobs ncpu",
}
NEEDLESS = {
    "device gpu gpus nogpu cpu cuda": "darkpy always runs on the CPU",
    "source input image images video": "give the files without an option before them",
    "batch batchsize": "darkpy shares images among the cores by itself",
    "dontshow noshow": "darkpy opens no window unless it is asked to",
    "extoutput saveconf": "the results always have each box and its confidence",
}
ONCE = ("model", "weights", "names", "cfg", "output")  # of two such files, click would drop the first


def bare(option: str) -> str:
    return option.replace("-", "").replace("_", "").lower()


def check_options(ctx: click.Context, args: Sequence[str]) -> None:
    """Refuse another tool's name for an option, and a second file where a command takes one."""
    own = {
        name: param
        for param in ctx.command.params
        if isinstance(param, click.Option)
        for name in param.opts + param.secondary_opts
    }
    seen, rest = set(), iter(args)
    for arg in rest:
        if arg == "--":
            return
        name, equals, _ = arg.partition("=")
        if option := own.get(name):
            if option in seen and option.name in ONCE and not option.multiple:
                ctx.fail(f"{name} is given twice, but `darkpy {ctx.info_name}` takes only one")
            seen.add(option)
            if not (equals or option.is_flag):
                next(rest, None)
        # Ultralytics writes options as conf=0.5.
        elif (name.startswith("-") or (equals and not os.path.exists(arg))) and (tip := _tip(name, own)):
            ctx.fail(f"there is no option {name}; {tip}")


def _tip(typed: str, own: dict[str, click.Option]) -> str | None:
    word = bare(typed)
    meant = [name for name in own if name.startswith("--") and bare(name) == word]
    meant += [name for name, others in ELSEWHERE.items() if name in own and word in others.split()]
    tips = [f"use {name}" for name in meant] + [
        tip for words, tip in NEEDLESS.items() if word in words.split()
    ]
    return tips[0] if tips else None
