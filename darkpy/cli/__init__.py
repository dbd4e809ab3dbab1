"""The `darkpy` command. Each subcommand is a module of the same name, imported when it is asked for."""

import gc
import io
import logging
import os
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from darkpy.cli.darknet.flags import is_cfg, verb_first
from darkpy.cli.help import FullSummaries, examples
from darkpy.cli.messages import report
from darkpy.cli.mistakes import check_options
from darkpy.cli.process import allow_large_pictures, keep_freed_memory, report_closed_pipes, unwind_on_sigterm
from darkpy.errors import DarkpyError, DarkpyWarning, suggest
from darkpy.pipeline.addresses import concealed

COMMANDS = ("detect", "classify", "eval", "info", "compare", "convert", "models")
DARKNET_COMMANDS = ("detector", "classifier", "partial")
DARKNET_HELP = """\b
Darknet's own command lines work too, and each has its own --help:
  detect CFG WEIGHTS [IMAGE]
  detector test DATA CFG WEIGHTS [IMAGE]
  detector demo DATA CFG WEIGHTS [VIDEO]
  detector map DATA CFG WEIGHTS
  classifier predict DATA CFG WEIGHTS [IMAGE]
  partial CFG WEIGHTS OUT N
"""
INTERRUPTED = 130  # as shells report a program that Ctrl-C ended


class Commands(FullSummaries):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"there is no command {cmd_name!r}{suggest(cmd_name, COMMANDS + DARKNET_COMMANDS)}")
        command: click.Command = getattr(import_module(f"darkpy.cli.{cmd_name}"), cmd_name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = concealed(args)
        while args and args[0] in ("-nogpu", "-i"):  # Darknet's GPU flags may come before any command
            args = args[2 if args[0] == "-i" else 1 :]
        if args and args[0].startswith("-"):
            args = verb_first(args)
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, *rest = args
        if name in DARKNET_COMMANDS or (name == "detect" and rest and is_cfg(verb_first(rest)[0])):
            return name, getattr(import_module(f"darkpy.cli.darknet.{name}"), name), rest
        command = self.get_command(ctx, name)
        check_options(click.Context(command, ctx, name), rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings(action="default", category=DarkpyWarning):
            warnings.showwarning = lambda message, *_, **__: report("Warning", message)
            try:
                return super().invoke(ctx)
            except DarkpyError as error:
                report("Error", error)
                ctx.exit(1)
            except KeyboardInterrupt:
                ctx.exit(INTERRUPTED)


@click.group(
    cls=Commands,
    epilog=DARKNET_HELP + "\n" + examples("detect dog.jpg", "info my.cfg", "detect --help"),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="darkpy-yolo", message="darkpy %(version)s")
def cli() -> None:
    """Run Darknet (.cfg + .weights) models fast on a CPU.

    A "path" (--path) is one of three ways to compute a network, which all give the same answers. fused
    compiles the network for this processor and is the fastest. im2row needs only NumPy. im2col follows
    Darknet step by step, as a readable reference.
    """


def main() -> None:
    gc.set_threshold(100_000)  # start-up makes many objects and no garbage, so collecting early wastes time
    keep_freed_memory()
    allow_large_pictures()
    unwind_on_sigterm()
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):  # None if they were closed
        setattr(sys, name, getattr(sys, name) or open(os.devnull, mode))  # noqa: SIM115
    report_closed_pipes()
    # A file name that is not UTF-8 goes back out as the bytes that came in.
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    log = logging.getLogger("darkpy")  # the fused path logs that it is compiling
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        # darkpy expands patterns itself, on every system. click ends quietly on a closed pipe.
        cli(prog_name="darkpy", windows_expand_args=False)
    except OSError as error:  # errors about files are DarkpyErrors, so this one is usually about stdout
        report("Error", error)
        os._exit(1)  # a normal exit would try the unwritten output again, and complain
    finally:
        gc.freeze()  # spares Python a last search of all objects for cycles as it exits
