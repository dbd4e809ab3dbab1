"""What a long run says on stderr."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from darkpy.cli.messages import report
from darkpy.errors import DarkpyError


class Progress:
    """Reports the errors that do not end a run, and shows a progress bar on a terminal."""

    failed = False
    bar: Any = None

    def start(self, total: int | None) -> None:
        if total != 1 and sys.stderr.isatty():
            from tqdm import tqdm

            self.bar = tqdm(total=total, unit=" frames", leave=False)

    def advance(self) -> None:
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
