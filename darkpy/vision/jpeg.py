"""JPEG: Pillow's decoder without Pillow's copies, and telling a whole picture from one that was cut short."""

import re

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from darkpy.vision.pixels import from_image, from_words, upright
from darkpy.vision.resize import Pixels

SCAN, END = b"\xff\xda", b"\xff\xd9"  # markers
FILLER = 128  # the grey that the decoder paints where an end marker comes too soon
READ_AHEAD = 16  # the decoder wants to see up to 8 bytes past the last one that it uses


def read_jpeg(header: JpegImageFile, channels: int, orientation: int, view: bool) -> Pixels:
    """The pixels of a JPEG that has just been opened. A `view` is of the decoder's own memory."""
    assert header.fp
    position = header.fp.tell()
    header.fp.seek(0)
    data = header.fp.read()
    first_scan = data.rfind(SCAN, 0, position)  # an earlier one belongs to a thumbnail

    if data.endswith(END) or data.find(END, position) >= 0:
        samples, image = _decode(header, data)
        if set(samples[-1, -1, :3].tolist()) <= {FILLER, 255 - FILLER}:  # CMYK is stored inverted
            _decode_unended(header, data[: data.find(END, position)], first_scan)
    else:  # zeros at the end are most likely space that was never filled
        used = len(data.rstrip(b"\0"))
        samples, image = _decode_unended(header, data[: used + READ_AHEAD], first_scan)

    if header.mode == "RGB" and channels == 3:
        if view:
            return upright(samples[..., :3], orientation)
        return from_words(upright(samples.view(np.uint32)[..., 0], orientation))
    return from_image(image, channels, orientation)


def _decode(header: JpegImageFile, data: bytes) -> tuple[Pixels, Image.Image]:
    """The (H, W, 1 or 4) samples, and an image in the same memory. The decoder runs without the GIL."""
    mode = "RGBX" if header.mode == "RGB" else header.mode
    samples = np.empty((header.height, header.width, len(mode)), np.uint8)
    image = Image.frombuffer(mode, header.size, samples.data, "raw", mode, 0, 1)  # type: ignore[arg-type]
    image.readonly = 0
    image.frombytes(data, "jpeg", header.tile[0][3])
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
