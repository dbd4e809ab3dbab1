"""A model over many frames at once."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from darkpy.errors import DarkpyError
from darkpy.model import Model
from darkpy.parallel import ordered
from darkpy.sources import Frame, OnError, Sources, frames, reported
from darkpy.system import usable_cpus
from darkpy.vision.resize import Pixels
from darkpy.vision.results import Detections

Render = Callable[[Frame, Pixels, Detections], Any]
Outcome = tuple[Detections, list[Any]]  # with what each Render gave


class Job:
    """All the work on one frame that needs its pixels. It can be pickled and sent to another machine."""

    def __init__(self, detect: Callable[[Pixels], Detections], renders: Sequence[Render] = ()) -> None:
        self.detect, self.renders = detect, renders

    def __call__(self, frame: Frame) -> Outcome:
        pixels = frame.read()
        try:
            found = self.detect(pixels)
            return found, [render(frame, pixels, found) for render in self.renders]
        except DarkpyError as error:
            raise DarkpyError(f"{frame.name}: {error}") from error


def run(
    job: Callable[[Frame], Outcome], source: Iterable[Frame], workers: int, on_error: OnError
) -> Generator[tuple[Frame, Outcome], None, None]:
    def attempt(frame: Frame) -> tuple[Frame, Outcome | DarkpyError]:
        try:
            return frame, job(frame)
        except DarkpyError as error:
            return frame, error

    with closing(ordered(attempt, source, workers)) as attempts:
        for frame, outcome in attempts:
            if not isinstance(outcome, DarkpyError):
                yield frame, outcome
                continue
            with reported(on_error):
                raise outcome


def detect_all(
    model: Model, sources: Sources, *, every: int = 1, on_error: OnError = None, **options: Any
) -> Generator[tuple[Frame, Detections], None, None]:
    """Each frame of some files, folders, patterns, videos or streams with its detections, lazily, in order.

    Frames run side by side on the cores that one pass leaves free, so a model loaded with `threads=1` does
    the most a second. A bad file raises, unless `on_error` is there to be called with the error. The
    `options` are those of `Model.detect`.
    """
    job, workers = Job(partial(model.detect, **options)), max(1, usable_cpus() // model.threads)
    for frame, (found, _) in run(job, frames(sources, every, on_error), workers, on_error):
        yield frame, found
