"""The images for a Darknet command: one from the command line, or many that are asked for on stdin."""

import os
import sys
import time
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import partial

from darkpy.errors import prefixed
from darkpy.pipeline.frame import Frame
from darkpy.vision.image import read_pixels
from darkpy.vision.resize import Pixels


def asked_for(image: str | None) -> Iterator[Frame]:
    """A frame for `image` or, without one, for each name on stdin. They count from 1, as `frame_id` does."""
    for number, name in enumerate(_dialogue() if image is None else [image], 1):
        yield Frame(name, partial(read_pixels, name), number)


def _dialogue() -> Iterator[str]:
    """Each prompt tells a program at the other end that the last answer and its files are complete."""
    while True:
        print("Enter Image Path: ", end="", flush=True)
        if not (line := sys.stdin.buffer.readline()):
            return
        if path := line.removeprefix(BOM_UTF8).strip():
            yield os.fsdecode(path)


def timed[Answer](image: str, pixels: Pixels, predict: Callable[[Pixels], Answer]) -> Answer:
    """Predict, and print the line that opens the image's answer."""
    start = time.perf_counter()
    with prefixed(image):
        answer = predict(pixels)
    print(f"{image}: Predicted in {1000 * (time.perf_counter() - start):f} milli-seconds.")
    return answer
