"""One image from the command line, or a dialogue over stdin."""

import os
import sys
import time
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from typing import TypeVar

from darkpy.vision.resize import Pixels

Answer = TypeVar("Answer")


def image_paths(image: str | None) -> Iterator[str]:
    """Each prompt tells a program at the other end that the last answer and its files are complete."""
    if image is not None:
        yield image
        return
    while True:
        print("Enter Image Path: ", end="", flush=True)
        if not (line := sys.stdin.buffer.readline()):
            return
        if path := line.removeprefix(BOM_UTF8).strip():
            yield os.fsdecode(path)


def timed(image: str, pixels: Pixels, predict: Callable[[Pixels], Answer]) -> Answer:
    """Print the line that opens an image's answer."""
    start = time.perf_counter()
    answer = predict(pixels)
    print(f"{image}: Predicted in {1000 * (time.perf_counter() - start):f} milli-seconds.")
    return answer
