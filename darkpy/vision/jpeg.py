"""JPEG: reading it quickly, and telling a whole picture from one that was cut short.

simplejpeg and Pillow both hold libjpeg-turbo, and give the same pixels. The first is quicker, so it takes the
flawless files. The second takes the rest, and all of them where simplejpeg has no wheel.
"""

import io
import re
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from darkpy.vision.pixels import check_size, from_image, orientation_of, upright
from darkpy.vision.resize import Pixels

if TYPE_CHECKING:
    from PIL.JpegImagePlugin import JpegImageFile

HAS_SIMPLEJPEG = bool(find_spec("simplejpeg"))
METADATA, SCAN, END = b"\xff\xe1", b"\xff\xda", b"\xff\xd9"  # markers; the first is EXIF's and XMP's
FILLER = 128  # the grey that the decoder paints where an end marker comes too soon
CACHED = 8 << 20  # bytes of pixels that may well stay in the caches
READ_AHEAD = 16  # the decoder wants to see up to 8 bytes past the last one that it uses


def read_jpeg(data: bytes, channels: int) -> Pixels:
    """A JPEG's upright pixels, as a view of the decoder's own memory where that will do."""
    pixels = _read_flawless(data) if HAS_SIMPLEJPEG and channels == 3 else None
    return _read_with_pillow(data, channels) if pixels is None else pixels


def _read_flawless(data: bytes) -> Pixels | None:
    """None leaves the file to Pillow, which may still read it, or else will say what is wrong with it."""
    import simplejpeg

    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
        check_size(width, height)
        if colours not in ("YCbCr", "Gray"):  # the two libraries may convert others differently
            return None
        pixels: Pixels = simplejpeg.decode_jpeg(data, buffer=_room(3 * width * height), strict=True)
    except ValueError:
        return None
    return upright(pixels, orientation_of(_header(data))) if _may_be_turned(data) else pixels


def _room(size: int) -> Pixels | None:
    """Memory for a large picture. If it is aligned, the decoder writes past the caches, which is quicker."""
    if size <= CACHED:
        return None
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :]


def _may_be_turned(data: bytes) -> bool:
    """Whether there is any metadata that could hold an orientation. Pillow is slow to find that out."""
    start = 2
    while (marker := data[start : start + 2]) != SCAN:
        if marker == METADATA or not b"\xff\xc0" <= marker < b"\xff\xff":  # or this has lost its way
            return True
        start += 2 + int.from_bytes(data[start + 2 : start + 4])
    return False


def _header(data: bytes) -> JpegImageFile:
    from PIL.JpegImagePlugin import JpegImageFile

    return JpegImageFile(io.BytesIO(data))


def _read_with_pillow(data: bytes, channels: int) -> Pixels:
    header = _header(data)
    check_size(*header.size)
    assert header.fp
    position = header.fp.tell()
    first_scan = data.rfind(SCAN, 0, position)  # an earlier one belongs to a thumbnail

    if data.endswith(END) or data.find(END, position) >= 0:
        samples, image = _decode(header, data)
        if set(samples[-1, -1, :3].tolist()) <= {FILLER, 255 - FILLER}:  # CMYK is stored inverted
            _decode_unended(header, data[: data.find(END, position)], first_scan)
    else:  # zeros at the end are most likely space that was never filled
        used = len(data.rstrip(b"\0"))
        samples, image = _decode_unended(header, data[: used + READ_AHEAD], first_scan)

    if header.mode == "RGB" and channels == 3:
        return upright(samples[..., :3], orientation_of(header))
    return from_image(image, channels, orientation_of(header))


def _decode(header: JpegImageFile, data: bytes) -> tuple[Pixels, Image.Image]:
    """The (H, W, 1 or 4) samples, and an image in the same memory. The decoder runs without the GIL."""
    mode = "RGBX" if header.mode == "RGB" else header.mode
    samples = np.empty((header.height, header.width, len(mode)), np.uint8)
    image = Image.frombuffer(mode, header.size, samples.data, "raw", mode, 0, 1)  # type: ignore[arg-type]
    image.readonly = 0
    image.frombytes(data, "jpeg", header.tile[0].args)
    return samples, image


def _decode_unended(header: JpegImageFile, data: bytes, first_scan: int) -> tuple[Pixels, Image.Image]:
    """Decode data that has no end marker. It is whole if no pixel depends on what comes after it."""
    data, scans, finished = data.rstrip(b"\xff"), 0, 0
    # A scan's header lists its components, a range of the 64 coefficients, and the lowest bit that it gives.
    for scan in re.finditer(SCAN + rb"\0.(.)(?=(.{0,11}))", data[first_scan:], re.DOTALL):
        components, scans = scan[1][0], scans + 1
        first, last, bits = scan[2][2 * components :].ljust(3, b"\1")[:3]
        if not header.info.get("progressive"):
            finished += components * 64
        elif bits % 16 == 0:
            finished += components * (last - first + 1)

    end = END * (scans > 1)  # several scans are only put together once the marker is seen
    cut_short = ValueError("the picture is truncated")
    try:
        one, other = (_decode(header, data + byte * READ_AHEAD + end) for byte in (b"\0", b"\xaa"))
    except ValueError as error:
        raise cut_short from error
    if finished < 64 * len(header.getbands()) or not np.array_equal(one[0], other[0]):
        raise cut_short
    return one
