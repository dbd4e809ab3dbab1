"""Any kind of picture to upright 8-bit pixels."""

import io
import os
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from darkpy import limits
from darkpy.errors import DarkpyError, explained
from darkpy.system import PathLike
from darkpy.vision.resize import Pixels

Picture = PathLike | bytes | Image.Image | Pixels

BAND = 1 << 19  # how many pixels are converted at a time


def read_pixels(picture: Picture, channels: int = 3, bgr: bool = False, page: int = 0) -> Pixels:
    """The (H, W, channels) contiguous pixels of a picture. `bgr` describes an array. `page` counts from 0."""
    if channels not in (1, 3):
        raise DarkpyError(f"the network takes {channels} channels and a picture gives 1 or 3; use forward")
    if isinstance(picture, np.ndarray):
        return _from_array(picture, channels, bgr)
    if not isinstance(picture, str | os.PathLike | bytes | Image.Image):
        kind = type(picture).__name__
        raise DarkpyError(f"an image must be a path, bytes, a Pillow image or an array, not {kind}")

    name = os.fspath(picture) if isinstance(picture, str | os.PathLike) else "the image"
    with explained(name):
        try:
            if isinstance(picture, Image.Image):
                return _from_image(_upright(picture, name, borrowed=True), channels, name)
            with io.BytesIO(picture) if isinstance(picture, bytes) else Path(picture).open("rb") as file:
                image = _open(file, name)
                if page:
                    image.seek(page)
                return _from_image(_upright(image, name), channels, name)
        except Image.DecompressionBombError as error:
            raise DarkpyError(
                f"{name}: too large for Pillow (see PIL.Image.MAX_IMAGE_PIXELS): {error}"
            ) from error
        except Exception as error:  # Pillow's decoders raise many kinds, among them OSError with no errno
            if isinstance(error, DarkpyError | MemoryError) or getattr(error, "errno", None):
                raise
            raise DarkpyError(f"{name}: cannot be decoded: {error}") from error


def page_count(source: PathLike | bytes) -> int:
    """How many pages `read_pixels` can read. Only a TIFF has several. A bad file has one, which fails."""
    with suppress(Exception), io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:
        if file.read(2) in (b"II", b"MM"):
            return int(getattr(Image.open(file), "n_frames", 1))
    return 1


def _open(file: IO[bytes], name: str) -> Image.Image:
    """Read a picture's header, but not yet its pixels."""
    if not file.seekable():
        file = io.BytesIO(file.read())
    if not (start := file.read(16)):
        raise DarkpyError(f"{name}: the file is empty")
    file.seek(0)
    # The two usual formats go straight to their readers. Image.open would first import five plugins, and its
    # default limit on pixels would refuse the photos of a 200-megapixel camera.
    if start.startswith(b"\xff\xd8\xff"):
        from PIL.JpegImagePlugin import JpegImageFile

        return JpegImageFile(file)
    if start.startswith(b"\x89PNG\r\n\x1a\n"):
        from PIL.PngImagePlugin import PngImageFile

        return PngImageFile(file)
    with suppress(UnidentifiedImageError):
        if (image := Image.open(file)).format != "EPS":  # a program, which Pillow would hand to Ghostscript
            return image
    raise DarkpyError(f"{name}: not an image in a known format; it starts with {start!r}")


def _upright(image: Image.Image, name: str, borrowed: bool = False) -> Image.Image:
    """Decode the picture and undo its EXIF orientation, on a copy if the image is `borrowed`."""
    area = image.width * image.height
    if not area:
        raise DarkpyError(f"{name}: {image.width}x{image.height} has no pixels")
    limits.PIXELS.check(area, name)
    image.load()
    try:
        if (orientation := image.getexif().get(ExifTags.Base.Orientation, 1)) != 1:
            from PIL import ImageOps

            if borrowed:
                image = image.copy()
                image.getexif()[ExifTags.Base.Orientation] = orientation  # a copy keeps only the file's own
            # In place, the turn survives if Pillow then fails to rewrite the other tags.
            ImageOps.exif_transpose(image, in_place=True)
    except MemoryError:
        raise
    except Exception:  # damaged metadata does not spoil the pixels
        pass
    return image


def _from_image(image: Image.Image, channels: int, name: str) -> Pixels:
    """A Pillow image as an array. It is copied in bands, since np.asarray of a whole one needs two copies."""
    pixels = np.empty((image.height, image.width, channels), np.uint8)
    rows = max(1, BAND // image.width)
    for top in range(0, image.height, rows):
        box = 0, top, image.width, min(top + rows, image.height)
        band = image if image.mode == "RGB" and rows >= image.height else _eight_bit(image.crop(box), name)
        pixels[top : top + rows] = np.atleast_3d(np.asarray(band.convert("L") if channels == 1 else band))
    return pixels


def _eight_bit(image: Image.Image, name: str) -> Image.Image:
    """The picture in mode L or RGB. Alpha is dropped, as Darknet drops it."""
    if image.mode[0] in "IF":  # Pillow would clip these to white
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 0xFFFF:
            raise DarkpyError(f"{name}: {values.dtype} pixels have no known range; use 8 or 16 bits")
        return Image.fromarray((values >> 8).astype(np.uint8))
    image.info.pop("transparency", None)
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _from_array(array: Pixels, channels: int, bgr: bool) -> Pixels:
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise DarkpyError(
            "an image array must be uint8, not empty, and (H, W) or (H, W, C) with C of 1, 3 or 4,"
            f" not {array.dtype} {array.shape}"
        )
    limits.PIXELS.check(pixels.shape[0] * pixels.shape[1], "the image")
    if pixels.shape[2] == 1:
        return np.ascontiguousarray(pixels) if channels == 1 else pixels.repeat(3, axis=2)
    if bgr or pixels.shape[2] == 4:  # NumPy copies whole planes much faster than triples
        pixels = np.stack([pixels[..., plane] for plane in ((2, 1, 0) if bgr else (0, 1, 2))], axis=2)
    if channels == 1:
        return _from_image(Image.fromarray(pixels), 1, "the image")
    return np.ascontiguousarray(pixels)
