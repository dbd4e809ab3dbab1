"""Parsing arguments as Darknet's forks do: a flag may stand anywhere, and any command takes any flag."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from darkpy.cli.help import FullSummaries
from darkpy.cli.mistakes import bare
from darkpy.errors import DarkpyError, suggest
from darkpy.formats.text import has_early_line

# Accepted so that existing scripts run, and ignored unless a command has an option of the same name.
IGNORED = (
    *("-dont_show", "-nogpu", "-map", "-ext_output", "-verbose", "-trace", "-colour", "-nocolour"),
    *("-i", "-gpus", "-hier", "-points", "-iou_thresh", "-letter_box", "-thresh"),
)
# The rest are spelt as `bare` gives them, because hank-ai's fork ignores dashes and underscores.
SYNONYMS = {
    "threshold": "thresh",
    "noshow": "dontshow",
    "showdetails": "verbose",
    "color": "colour",
    "nocolor": "nocolour",
}
WITH_VALUE = (
    *("thresh", "out", "iouthresh", "points", "t", "i", "gpus", "hier", "path", "precision"),
    *("c", "outfilename", "mjpegport", "timelimitsec"),
)
WITHOUT_DASH = ("dontshow", "extoutput", "savelabels", "letterbox", "verbose")
KNOWN = {*map(bare, IGNORED), *WITH_VALUE, *WITHOUT_DASH}


class Word(NamedTuple):
    """A flag with its value, or else a verb or a file's name."""

    typed: str
    flag: str | None = None  # the same for every spelling
    value: str | None = None


def words_of(args: Sequence[str]) -> Iterator[Word]:
    # A shell script that was saved on Windows ends its last word with a carriage return.
    rest = (arg.removesuffix("\r") for arg in args if arg != "\r")
    for typed in rest:
        name, equals, value = typed.partition("=")
        flag = SYNONYMS.get(bare(name), bare(name))
        if not (typed.startswith("-") or (flag in WITHOUT_DASH and not os.path.exists(typed))):
            yield Word(typed)
        else:
            yield Word(name, flag, value if equals else next(rest, "") if flag in WITH_VALUE else None)


def verb_first(args: Sequence[str]) -> list[str]:
    """The arguments, with the first that is no flag moved to the front, where click looks for a command.

    Nothing is moved past a flag that Darknet lacks, since the next word may be its value.
    """
    words = list(words_of(args))
    verb = next((word for word in words if word.flag not in KNOWN), None)
    if verb is None or verb.flag is not None:
        return list(args)
    words.remove(verb)
    return [verb.typed, *(typed if value is None else f"{typed}={value}" for typed, _, value in words)]


def is_cfg(file: str) -> bool:
    """By its extension or, since Darknet takes any name, by its [net] section."""
    return file.lower().endswith(".cfg") or has_early_line(Path(file), rb"\[net(work)?\]")


class DarknetCommand(click.Command):
    """Respells the flags for click, which would read an unknown `-foo` as `-f -o -o`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        own = {bare(name): name for option in options for name in option.opts}
        flags, files = [], []
        for typed, flag, value in words_of(args):
            if not typed:
                ctx.fail("an argument is empty, where a file's name belongs")
            elif flag is None:
                files.append(typed)
            elif flag not in own and flag not in map(bare, IGNORED):
                ctx.fail(f"there is no flag {typed!r}{suggest(typed, [*own.values(), *IGNORED])}")
            elif flag in WITH_VALUE and (not value or re.match(r"-[^\d.]", value)):
                ctx.fail(f"{typed} needs a value")
            elif flag not in WITH_VALUE and value is not None:
                ctx.fail(f"{typed} takes no value")
            elif flag in own:
                flags += [own[flag]] if value is None else [own[flag], value]
        return super().parse_args(ctx, flags + _in_order(files))


def _in_order(files: list[str]) -> list[str]:
    """hank-ai's fork knows DATA, CFG and WEIGHTS by their extensions, and so takes them in any order."""
    model = [file for end in (".data", ".cfg", ".weights") for file in files if file.lower().endswith(end)]
    if len(model) == len({Path(file).suffix.lower() for file in model}) == 3:
        return model + [file for file in files if file not in model]
    return files


class DarknetGroup(FullSummaries):
    """`detector` or `classifier`. A subcommand that darkpy lacks, such as `train`, gets an explanation."""

    command_class = DarknetCommand

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = verb_first(args)
        verb = next((arg for arg in args if arg in (*self.commands, "train")), None)
        if verb and args[0].startswith("-"):  # an unknown flag, which the subcommand explains best
            args = [args.pop(args.index(verb)), *args]
        return super().parse_args(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name == "train":
            raise DarkpyError("darkpy does not train; train with Darknet, then run its weights here")
        if cmd_name not in self.commands:
            ctx.fail(f"there is no `{self.name} {cmd_name}`; darkpy has {', '.join(self.commands)}")
        return self.commands[cmd_name]


def data_file(text: str) -> Path:
    if is_cfg(text):
        raise click.BadParameter(f"{text} is a cfg; the file with the line `names = ...` comes before it")
    return Path(text)
