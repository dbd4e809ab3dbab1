"""TIFF: finding its pages, and steering Pillow past the layouts that it would misread."""

import os
from contextlib import suppress
from functools import lru_cache
from typing import IO

from PIL import TiffImagePlugin as tags
from PIL.TiffImagePlugin import ImageFileDirectory_v2, TiffImageFile

from darkpy.errors import DarkpyError
from darkpy.vision.deep import layout_of, with_layout

SUBFILE_TYPE, THUMBNAIL_OR_MASK = 254, 0b101  # a tag, and two of its bits
PACKBITS, YCBCR = 32773, 6  # a compression and a colour space
# libtiff gives numbers in the machine's byte order, but Pillow would swap these once more.
NATIVE = {"I;16BS": "I;16NS", "I;32BS": "I;32NS", "F;32BF": "F;32NF"}


def page_offsets(file: IO[bytes]) -> list[int]:
    """Where each page's tags lie. A file on disk is searched once, however many of its pages are read."""
    if isinstance(name := getattr(file, "name", None), str):
        status = os.fstat(file.fileno())
        return _remembered(name, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return _search(file)


@lru_cache(maxsize=16)
def _remembered(name: str, version: tuple[int, ...]) -> list[int]:
    with open(name, "rb") as file:
        return _search(file)


def _search(file: IO[bytes]) -> list[int]:
    file.seek(0)
    start = file.read(16)
    directory = ImageFileDirectory_v2(start if start[2] == 43 else start[:8])  # 43 is BigTIFF
    is_page: dict[int, bool] = {}
    while (offset := directory.next) and offset not in is_page:
        is_page[offset] = True  # a damaged page counts, so that reading it reports the damage
        with suppress(Exception):
            file.seek(offset)
            directory.load(file)
            is_page[offset] = not directory.get(SUBFILE_TYPE, 0) & THUMBNAIL_OR_MASK
    return [offset for offset, page in is_page.items() if page] or list(is_page)[:1]


def turn_to(image: TiffImageFile, offset: int) -> None:
    """Make the page at `offset` the one that will be decoded. Pillow's `seek` reads every page before it."""
    assert image.fp
    image.fp.seek(offset)
    image.tag_v2.load(image.fp)
    image._setup()


def mend(image: TiffImageFile) -> None:
    """Correct the way in which Pillow is about to decode a page."""
    found = image.tag_v2
    planar, bits = found.get(tags.PLANAR_CONFIGURATION) == 2, found.get(tags.BITSPERSAMPLE, (1,))[0]
    if (planar and image.mode in ("LA", "La", "PA")) or (bits == 8 and 2 in found.get(tags.SAMPLEFORMAT, ())):
        raise DarkpyError("Pillow misreads this kind of TIFF: signed bytes, or grey and alpha in two planes")
    if not image.use_load_libtiff:
        straight = image.mode in ("RGB", "RGBA") and 1 not in found.get(tags.EXTRASAMPLES, ())
        if planar and bits == 16 and straight:  # before 13.1, Pillow takes each plane to be 8 bits deep
            depth = ";16L" if found.prefix == b"II" else ";16B"
            image.tile = [with_layout(tile, layout_of(tile)[0] + depth) for tile in image.tile]
        elif planar or found.get(tags.PHOTOMETRIC_INTERPRETATION) == YCBCR:
            found[tags.COMPRESSION] = PACKBITS  # any compression brings in libtiff, which reads the true tag
            image._setup()
    if image.use_load_libtiff:
        image.tile = [with_layout(tile, NATIVE.get(layout_of(tile), layout_of(tile))) for tile in image.tile]
