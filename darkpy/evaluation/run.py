"""A model's detections for every picture of a data set."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from darkpy.model import Model
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.job import Job, run, workers_for
from darkpy.vision.image import read_pixels
from darkpy.vision.results import Detections

THRESHOLD = 0.005  # that of Darknet's `detector map`


def detections(
    model: Model,
    images: Sequence[Path],
    *,
    threshold: float = THRESHOLD,
    cores: int | None = None,
    **options: Any,
) -> Iterator[Detections]:
    """Each image's detections, in order. Images run in parallel, which is fastest with `threads=1`.

    A bad picture ends the run, since a score over the rest would mislead.
    """
    job = Job(partial(model.detect, threshold=threshold, **options), channels=model.graph.input.channels)
    frames = [Frame(str(image), partial(read_pixels, image)) for image in images]
    job(frames[0])  # a model's first pass also compiles and allocates, which must not count in its speed
    return _each(job, frames, workers_for(model, cores))


def _each(job: Job[Detections], frames: Sequence[Frame], workers: int) -> Iterator[Detections]:
    from tqdm import tqdm

    with closing(run(job, frames, workers, None, prompt=False)) as outcomes:
        for _, (found, _) in tqdm(outcomes, total=len(frames), unit=" images", leave=False, disable=None):
            yield found
