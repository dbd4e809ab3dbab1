"""Decoded 8-bit samples to the pixels that a network takes: upright, with its channels."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from darkpy import limits
from darkpy.errors import DarkpyError
from darkpy.vision.resize import Pixels

MODES = {1: "L", 3: "RGB", 4: "RGBA"}  # by the number of channels
BAND = 1 << 19  # how many pixels are converted at a time


def bands(height: int, width: int) -> Iterator[slice]:
    """A picture's rows, a few at a time, so that the copies made on the way are small."""
    rows = max(1, BAND // width)
    return (slice(top, min(top + rows, height)) for top in range(0, height, rows))


def check_size(width: int, height: int) -> None:
    if not width * height:
        raise DarkpyError(f"{width}x{height} has no pixels")
    limits.PIXELS.check(width * height, f"{width}x{height}")


def orientation_of(image: Image.Image) -> int:
    with suppress(Exception):  # damaged metadata does not spoil the pixels
        if (orientation := image.getexif().get(ExifTags.Base.Orientation, 1)) in range(1, 9):
            return int(orientation)
    return 1


def upright[Rows: NDArray[Any]](stored: Rows, orientation: int) -> Rows:
    """A view of (H, W, ...) samples that undoes an EXIF orientation, from 1 to 8."""
    turned: Any = stored.swapaxes(0, 1) if orientation > 4 else stored
    down, across = (-1 if orientation in flipped else 1 for flipped in [(3, 4, 7, 8), (2, 3, 6, 7)])
    view: Rows = turned[::down, ::across]
    return view


def from_image(image: Image.Image, channels: int, orientation: int = 1) -> Pixels:
    """The pixels of an image of any 8-bit mode. Unless there are four channels, alpha lies over white."""
    pixels = np.empty((image.height, image.width, channels), np.uint8)
    for rows in bands(image.height, image.width):
        band = image.crop((0, rows.start, image.width, rows.stop))
        if band.has_transparency_data:
            band = (band.convert("LA") if band.mode == "La" else band).convert("RGBA")
            if channels != 4:
                band = Image.alpha_composite(Image.new("RGBA", band.size, "white"), band)
        elif band.mode not in ("L", "RGB"):
            band = band.convert("RGB")
        pixels[rows] = np.atleast_3d(np.asarray(band.convert(MODES[channels])))
    return upright(pixels, orientation)


def from_array(samples: Pixels, channels: int) -> Pixels:
    """The pixels of (H, W, C) grey, RGB or RGBA samples."""
    if samples.shape[2] == channels:
        return samples
    return from_image(Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples), channels)


def packed(pixels: Pixels) -> Pixels:
    """Contiguous pixels, from any view of some."""
    if pixels.flags.c_contiguous or pixels.strides[2] != 1:
        return np.ascontiguousarray(pixels)
    return pixels.view(f"V{pixels.shape[2]}").copy().view(np.uint8)  # whole pixels are copied much faster
