"""A model over many frames at once."""

import os
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, Unpack

from numpy.typing import ArrayLike

from darkpy.errors import DarkpyError, prefixed
from darkpy.limits import count, fraction
from darkpy.model import DetectOptions, Model
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.parallel import ordered
from darkpy.pipeline.sources import OnError, Source, Sources, each, is_video, reported, streams_among, watched
from darkpy.pipeline.watch import Watch
from darkpy.system import usable_cpus
from darkpy.vision.image import read_pixels
from darkpy.vision.resize import Pixels
from darkpy.vision.results import Detections
from darkpy.vision.yuv import Yuv

type Outcome[Answer] = tuple[Answer, list[Any]]  # the answer, and what each of the job's `renders` made of it


class Job[Answer]:
    """All the work on one frame that needs its pixels. It can be pickled and sent to another machine.

    Its answer is detections, or classes. `channels` is how many the network takes. The `renders` get RGB
    pixels in any case, and they get them from `conceal` if there is one.
    """

    def __init__(
        self,
        predict: Callable[[Pixels | Yuv], Answer],
        renders: Sequence[Callable[[Frame, Pixels, Answer], Any]] = (),
        channels: int = 3,
        conceal: Callable[[Pixels, Answer], Pixels] | None = None,
    ) -> None:
        self.predict, self.renders, self.conceal = predict, renders, conceal
        self.channels = 4 if channels == 4 else 3  # a model makes its own grey of RGB

    def __call__(self, frame: Frame) -> Outcome[Answer]:
        if frame.yuv and not self.renders:
            with prefixed(frame.name):
                return self.predict(frame.yuv), []
        pixels = frame.read(self.channels, view=not self.renders)
        with prefixed(frame.name):
            found = self.predict(pixels)
            return found, self.render(frame, found, pixels)

    def render(self, frame: Frame, found: Answer, pixels: Pixels | None = None) -> list[Any]:
        if not self.renders:
            return []
        pixels = frame.read() if pixels is None else read_pixels(pixels)
        if self.conceal:
            pixels = self.conceal(pixels, found)
        return [render(frame, pixels, found) for render in self.renders]


def workers_for(model: Model, cores: int | None = None) -> int:
    """How many frames can run in parallel, when each takes `model.threads` cores."""
    return max(1, (cores or usable_cpus()) // model.threads)


def threads_for(frames: int | None, cores: int | None, cameras: int = 0) -> int | None:
    """How many threads one pass should use.

    One frame per core gives the most frames per second, unless there are too few frames to fill the cores.
    Cameras that are fewer than the cores share them out, so that each frame is done soonest.
    """
    if cameras:
        return max(1, (cores or usable_cpus()) // cameras)
    return cores if frames and frames < (cores or usable_cpus()) else 1


def run[Result](
    job: Callable[[Frame], Result], source: Iterable[Frame], workers: int, on_error: OnError, prompt: bool
) -> Generator[tuple[Frame, Result]]:
    """Each frame with its result, in order. A frame that fails goes to `on_error` and is left out.

    Results must be `prompt` if a camera or another program gives the frames, since somebody may be waiting.
    """

    def attempt(frame: Frame) -> tuple[Frame, Result | DarkpyError]:
        try:
            return frame, job(frame)
        except DarkpyError as error:
            return frame, error

    with closing(ordered(attempt, source, workers, prompt)) as attempts:
        for frame, outcome in attempts:
            if not isinstance(outcome, DarkpyError):
                yield frame, outcome
                continue
            with reported(on_error):
                raise outcome


def detect_all(
    model: Model,
    sources: Sources,
    *,
    every: int = 1,
    on_error: OnError = None,
    track: bool = False,
    lines: Iterable[ArrayLike] = (),
    duration: float | None = None,
    patience: float | None = None,
    **options: Unpack[DetectOptions],
) -> Generator[tuple[Frame, Detections]]:
    """Each frame of some files, folders, videos, cameras or pictures with its detections, lazily, in order.

    Each core takes a frame of its own, unless there are fewer pictures than cores. A bad source raises an
    error or, if `on_error` is given, is passed to it as an error and skipped. `track` gives each object a
    `track_id`, and `lines` also reports crossings. For `duration` and `patience` see `frames`. The `options`
    are those of `Model.detect`.
    """
    if (classes := options.get("classes")) is not None:  # an iterator would serve only one frame
        options["classes"] = model.class_ids(classes)
    tracking, lines = None, list(lines)
    if track or lines:
        from darkpy.pipeline.track import Tracking

        tracking = Tracking(fraction("threshold", options.get("threshold", 0.25)), lines)
        options["threshold"] = tracking.floor
    watch = Watch(duration, patience, streams_among(each(sources)))
    source = watched(sources, count("every", every), on_error, options.pop("bgr", False), watch)
    if not _few(each(sources)):
        model = model.with_threads(threads_for(None, None, watch.streams) or 1)
    job = Job(partial(model.detect, **options), channels=model.graph.input.channels)
    watch.workers, prompt = workers_for(model), bool(watch.streams) or not isinstance(each(sources), Sequence)
    with watch.running(on_error):
        for frame, (found, _) in run(job, source, watch.workers, on_error, prompt):
            yield frame, tracking.update(frame, found) if tracking else found


def _few(sources: Iterable[Source]) -> bool:
    """Whether these are plainly too few pictures to give each core one."""
    if not isinstance(sources, Sequence) or len(sources) >= usable_cpus():
        return False
    names = [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]
    return all(os.path.isfile(name) and not is_video(name) for name in names)
