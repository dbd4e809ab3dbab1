"""Any kind of picture to the upright 8-bit pixels that a viewer would show."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from darkpy.errors import DarkpyError, explained, needs, prefixed
from darkpy.system import PathLike
from darkpy.vision import deep
from darkpy.vision.jpeg import read_jpeg
from darkpy.vision.pixels import MODES, check_size, from_array, from_image, orientation_of, packed, upright
from darkpy.vision.resize import Pixels

Encoded = PathLike | bytes | bytearray | memoryview | IO[bytes]
Picture = Encoded | Image.Image | Pixels

JPEG = b"\xff\xd8\xff"  # how such files start
TIFF = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
HEIF = b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"  # its brands


def read_pixels(
    picture: Picture, channels: int = 3, bgr: bool = False, page: int = 0, *, view: bool = False
) -> Pixels:
    """A picture's (H, W, channels) grey, RGB or RGBA pixels.

    `bgr` describes an array. `page` is the page of a TIFF, from 0. The pixels are contiguous unless a `view`
    will do, which saves a copy: a network samples few of a large picture's pixels, and takes any strides.
    """
    pixels = _read(picture, channels, bgr, page)
    return pixels if view else packed(pixels)


def _read(picture: Picture, channels: int, bgr: bool, page: int) -> Pixels:
    if channels not in MODES:
        raise DarkpyError(f"the network takes {channels} channels and a picture gives 1, 3 or 4; use forward")
    if isinstance(picture, np.ndarray):
        return from_array(_checked(picture, channels, bgr), channels)

    name = picture if isinstance(picture, str | os.PathLike) else getattr(picture, "name", None)
    name = os.fspath(name) if isinstance(name, str | os.PathLike) else "the image"
    with explained(name), prefixed(name):
        try:
            if isinstance(picture, Image.Image):
                return _pixels(picture, channels)
            with _seekable(picture) as file:
                if file.read(3) != JPEG or page:
                    return _pixels(_open(file, page), channels)
                file.seek(0)
                return read_jpeg(file.read(), channels)
        except Image.DecompressionBombError as error:
            raise DarkpyError(f"too large for Pillow (see PIL.Image.MAX_IMAGE_PIXELS): {error}") from error
        except Exception as error:  # Pillow's decoders raise many kinds, among them OSError with no errno
            if isinstance(error, DarkpyError | MemoryError) or getattr(error, "errno", None):
                raise
            raise DarkpyError(f"cannot be decoded: {' '.join(str(error).split())}") from error


def page_count(source: PathLike | bytes) -> int:
    """How many pages `read_pixels` can read. Only a TIFF has several. A bad file has one, which fails."""
    if isinstance(source, bytes) or os.path.isfile(source):  # a pipe can be read only once
        with suppress(Exception), _seekable(source) as file:
            if file.read(4) in TIFF:
                from darkpy.vision.tiff import page_offsets

                return len(page_offsets(file)) or 1
    return 1


@contextmanager
def _seekable(source: Encoded) -> Iterator[IO[bytes]]:
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            yield file if file.seekable() else io.BytesIO(file.read())
    elif isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif isinstance(source, io.TextIOBase):
        raise DarkpyError("the file must be opened in binary mode, 'rb'")
    elif hasattr(source, "read"):
        with suppress(AttributeError, OSError):  # a download or a pipe cannot go back
            source.seek(0)
        yield io.BytesIO(source.read())
    else:
        kinds = "a path, bytes, a binary file, a Pillow image or an array"
        raise DarkpyError(f"must be {kinds}, not {type(source).__name__}")


def _open(file: IO[bytes], page: int) -> Any:
    """Read the header of a page, but not yet its pixels."""
    image = _identify(file)
    offsets = [0]
    if image.format == "TIFF":
        from darkpy.vision import tiff

        offsets = tiff.page_offsets(file)
    if not 0 <= page < len(offsets):
        raise DarkpyError(f"has no page {page}; its pages are 0 to {len(offsets) - 1}")
    if offsets[page]:
        tiff.turn_to(image, offsets[page])
    check_size(*image.size)
    return image


def _identify(file: IO[bytes]) -> Any:
    file.seek(0)
    if not (start := file.read(32)):
        raise DarkpyError("the file is empty")
    file.seek(0)
    if start.startswith(b"\x89PNG\r\n\x1a\n"):  # Image.open would first import five plugins
        from PIL.PngImagePlugin import PngImageFile

        return PngImageFile(file)
    if start[4:8] == b"ftyp" and start[8:12] in HEIF and b"avif" not in start:
        with needs("heif"):
            from pillow_heif import HeifImageFile

        # It is not registered, which would change what the program's own Image.open does.
        return HeifImageFile(file)  # type: ignore[no-untyped-call]
    with suppress(UnidentifiedImageError):
        if (image := Image.open(file)).format != "EPS":  # a program, which Pillow would hand to Ghostscript
            return image
    if start.startswith(TIFF):
        raise DarkpyError("this TIFF is damaged, or has a kind of sample that Pillow cannot read")
    raise DarkpyError(f"not an image in a known format; it starts with {start[:16]!r}")


def _pixels(opened: Any, channels: int) -> Pixels:
    """Decode an image. It may be the caller's own, so one that needs special handling is opened anew."""
    check_size(*opened.size)
    special = deep.is_colour(opened) or (opened.format == "TIFF" and opened.tile)
    image = _reopened(opened) if special else opened
    if deep.is_colour(image):
        samples = deep.colour(image, _reopened(opened))
    elif image.mode[0] in "IF":
        samples = deep.grey(image)
    else:
        image.load()  # before the orientation is asked for, since Pillow turns a TIFF itself
        return from_image(image, channels, orientation_of(image))
    return from_array(upright(samples, orientation_of(image)), channels)


def _reopened(opened: Any) -> Any:
    image = _identify(opened.fp)
    if image.format == "TIFF":
        from darkpy.vision import tiff

        tiff.turn_to(image, opened.tag_v2.offset)
        tiff.mend(image)
    else:
        image.seek(opened.tell())
    return image


def _checked(array: Pixels, channels: int, bgr: bool) -> Pixels:
    """An array as (H, W, C) grey, RGB or RGBA samples."""
    samples = array[..., None] if array.ndim == 2 else array
    if samples.dtype != np.uint8 or samples.ndim != 3 or samples.shape[2] not in MODES:
        raise DarkpyError(
            "an image array must be uint8, and (H, W) or (H, W, C) with C of 1, 3 or 4,"
            f" not {array.dtype} {array.shape}"
        )
    check_size(samples.shape[1], samples.shape[0])
    planes = [2, 1, 0] if bgr else [0, 1, 2]
    # An alpha of 0 throughout is the padding that screen captures have, and one of 255 hides nothing.
    if samples.shape[2] == 4 and (channels == 4 or (samples[..., 3].min() < 255 and samples[..., 3].any())):
        planes.append(3)
    if samples.shape[2] == 1 or planes == list(range(samples.shape[2])):
        return samples
    return np.stack([samples[..., plane] for plane in planes], axis=2)  # much faster than copying triples
