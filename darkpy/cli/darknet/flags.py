"""Parsing arguments as Darknet does: long flags have one dash, and any command takes any flag."""

from pathlib import Path

import click

from darkpy.cli.help import FullSummaries
from darkpy.errors import DarkpyError, suggest

# Accepted so that existing scripts run, and ignored unless a command has an option of the same name.
IGNORED_SWITCHES = ("-dont_show", "-nogpu", "-map", "-ext_output")
IGNORED_OPTIONS = ("-i", "-gpus", "-hier", "-points", "-iou_thresh")


class DarknetCommand(click.Command):
    """Checks the flags before click does, which would read an unknown `-foo` as `-f -o -o`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        own = {name: option for option in options for name in option.opts}
        # A shell script that was saved on Windows ends its last word with a carriage return.
        kept, words = [], (word.removesuffix("\r") for word in args if word != "\r")
        for word in words:
            flag, equals, _ = word.partition("=")
            if flag in own:
                kept.append(word)
                if not (equals or own[flag].is_flag):
                    kept.append(_value(ctx, flag, next(words, None)))
            elif word in IGNORED_OPTIONS:
                _value(ctx, word, next(words, None))
            elif not word:
                ctx.fail("an argument is empty, where a file's name belongs")
            elif not word.startswith("-"):
                kept.append(word)
            elif word not in IGNORED_SWITCHES:
                ctx.fail(
                    f"there is no flag {word!r}{suggest(word, [*own, *IGNORED_SWITCHES, *IGNORED_OPTIONS])}"
                )
        return super().parse_args(ctx, kept)


def _value(ctx: click.Context, flag: str, word: str | None) -> str:
    if not word or (word.startswith("-") and not word[1:].replace(".", "").isdecimal()):
        ctx.fail(f"{flag} needs a value")
    return word


class DarknetGroup(FullSummaries):
    """`detector` or `classifier`. A subcommand that darkpy lacks, such as `train`, gets an explanation."""

    command_class = DarknetCommand

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name == "train":
            raise DarkpyError("darkpy does not train; train with Darknet, then run its weights here")
        if cmd_name not in self.commands:
            ctx.fail(f"there is no `{self.name} {cmd_name}`; darkpy has {' and '.join(self.commands)}")
        return self.commands[cmd_name]


def data_file(text: str) -> Path:
    if Path(text).suffix.lower() != ".data":
        raise click.BadParameter(f"the name of this file must end in .data, and {text!r} does not")
    return Path(text)
