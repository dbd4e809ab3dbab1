"""Darknet's IMAGE. Here it holds 8-bit pixels, and Python frees it."""

import ctypes
import os
from dataclasses import dataclass

import numpy as np

from darkpy import limits
from darkpy.errors import DarkpyError
from darkpy.limits import checked_size, count
from darkpy.system import PathLike
from darkpy.vision.image import read_pixels
from darkpy.vision.resize import Pixels


@dataclass(eq=False)
class Image:
    w: int
    h: int
    c: int
    # (H, W, c). A loaded picture keeps its own size, whatever w and h say, so that it is resized only once.
    pixels: Pixels


def make_image(w: int, h: int, c: int) -> Image:
    """A black image, for `copy_image_from_bytes` to fill."""
    w, h, c = count("w", w), count("h", h), count("c", c)
    limits.TENSOR.check(w * h * c, f"an image of {w}x{h}")
    return Image(w, h, c, np.zeros((h, w, c), np.uint8))


def copy_image_from_bytes(image: Image, data: bytes | ctypes.c_char_p) -> None:
    """Fill an image from the bytes of an (h, w, c) uint8 RGB array, or from a pointer to them."""
    size = image.h * image.w * image.c
    values = ctypes.string_at(data, size) if isinstance(data, ctypes.c_char_p) else bytes(data)
    if len(values) != size:
        needed = f"{image.w}x{image.h} with {image.c} channels needs {size:,} bytes"
        raise DarkpyError(f"an image of {needed}, not {len(values):,}; resize the uint8 array first")
    image.pixels = np.frombuffer(values, np.uint8).reshape(image.h, image.w, image.c)


def load_image(path: PathLike | bytes, w: int = 0, h: int = 0) -> Image:
    """Read a file. If `w` and `h` are given, its boxes come in an image of that size."""
    pixels = read_pixels(os.fsdecode(path))
    w, h = checked_size((w, h) if w and h else None) or (pixels.shape[1], pixels.shape[0])
    return Image(w, h, 3, pixels)


def free_image(image: Image) -> None:
    """Nothing needs doing: an image's memory goes with the last reference to it."""
