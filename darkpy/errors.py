"""The errors and warnings of darkpy, and helpers that word them."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from darkpy.redaction import redacted


class DarkpyError(Exception):
    """An expected failure. Its message is one line that names the cause."""


class DarkpyWarning(UserWarning):
    """Something that looks like a mistake but does not stop the work."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt word: the nearest valid one, if any is near."""
    from difflib import get_close_matches

    return "".join(f"; did you mean {near!r}?" for near in get_close_matches(word, list(known), n=1))


@contextmanager
def explained(subject: object) -> Iterator[None]:
    """Turn an OSError or a MemoryError into a DarkpyError about `subject`, which is usually a file."""
    try:
        yield
    except OSError as error:
        shown = redacted(str(subject))  # if this hides something, so must a traceback
        # Windows has several wordings for a missing file, depending on the call that missed it.
        reason = os.strerror(errno.ENOENT) if error.errno == errno.ENOENT else error.strerror or error
        raise DarkpyError(f"{shown}: {reason}") from error if shown == str(subject) else None
    except MemoryError as error:
        raise DarkpyError(f"{subject}: not enough memory") from error


@contextmanager
def prefixed(subject: object) -> Iterator[None]:
    """Put `subject` in front of a DarkpyError's message, to say which of many inputs it is about."""
    try:
        yield
    except DarkpyError as error:
        raise DarkpyError(f"{subject}: {error}") from error


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Wrap the import of an optional package, so that its absence names the `extra` to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or extra).partition(".")[0]
        advice = f"install darkpy with its extra, as in `pip install '.[{extra}]'` in a clone"
        raise DarkpyError(f"this needs the package {package}: {advice}") from error
