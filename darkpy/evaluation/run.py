"""A model's detections for every picture of a data set."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from darkpy.model import Model
from darkpy.vision.results import Detections

THRESHOLD, NMS = 0.005, 0.45  # those of Darknet's `detector map`


def detections(model: Model, images: Sequence[Path], **options: Any) -> Iterator[Detections]:
    """In order. A bad picture ends the run, since a score over the rest would mislead."""
    return (model.detect(image, **options) for image in images)
