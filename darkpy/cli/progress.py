"""What a long run says on stderr."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from time import monotonic
from typing import Any

import click

from darkpy.cli.messages import report
from darkpy.cli.table import table
from darkpy.errors import DarkpyError
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.tally import Tally
from darkpy.vision.results import Classes

MANY = 10  # photos, from which a run ends with a summary, as every video's does


class Progress:
    """Reports the errors that do not end a run, shows a progress bar on a terminal, and sums up."""

    failed = False
    bar: Any = None

    def __init__(self) -> None:
        self.tally, self.began, self.filmed = Tally(), 0.0, False

    def start(self, total: Callable[[], int | None]) -> None:
        """`total` counts the frames to come, which is worth its time only if there is a bar to show."""
        if sys.stderr.isatty() and (frames := total()) != 1:
            from tqdm import tqdm

            self.bar = tqdm(total=frames or None, unit=" frames", leave=False)
        self.began = monotonic()

    def advance(self, frame: Frame, found: Classes) -> None:
        self.tally.add(frame, found)
        self.filmed |= frame.timing is not None
        if self.bar is not None:
            self.bar.update()

    def fail(self, error: DarkpyError) -> None:
        self.failed = True
        with self.aside():
            report("Error", error)

    def aside(self) -> AbstractContextManager[None]:
        """Hides the bar while something else is printed."""
        return nullcontext() if self.bar is None else self.bar.external_write_mode()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        broke = isinstance(sys.exception(), Exception)  # not by Ctrl-C, which is how a camera's run ends
        if self.tally.frames >= (2 if self.filmed else MANY) and not broke:
            click.echo(summary(self.tally, monotonic() - self.began), err=True)


def summary(tally: Tally, seconds: float) -> str:
    speed = tally.frames / max(seconds, 1e-3)
    lines = [f"{tally.frames} frames in {seconds:.1f} s, {speed:.1f} a second, {tally.dropped} dropped"]
    ways = sorted({(line, direction) for line, direction, _ in tally.crossings})
    header = "label", "objects", *["distinct"] * tally.tracked, *(f"line {line} {way}" for line, way in ways)
    rows = [
        (
            label,
            count,
            *[tally.distinct[label]] * tally.tracked,
            *(tally.crossings[*way, label] for way in ways),
        )
        for label, count in tally.objects.most_common()
    ]
    return "\n".join([*lines, table(header, rows) if rows else "No objects"])
