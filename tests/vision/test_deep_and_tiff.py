import io
import struct
import zlib

import numpy as np
import pytest
from helpers import encoded
from PIL import Image

from darkpy import DarkpyError
from darkpy.vision.image import page_count, read_pixels

RGB = np.random.default_rng(0).integers(0, 256, (6, 10, 3))
RGB[0, :2] = [[0], [255]]
GREY = RGB[..., :1]


def tiff(values, order="<", planar=False, deflate=False, more=()):
    """A TIFF of (H, W, C) values in layouts that Pillow cannot write. Every tag is made of 16-bit numbers."""
    height, width, channels = values.shape
    stored = values.astype(values.dtype.newbyteorder(order))
    strips = [plane.tobytes() for plane in (stored.transpose(2, 0, 1) if planar else [stored])]
    strips = [zlib.compress(strip) if deflate else strip for strip in strips]
    sizes, body, entries = list(map(len, strips)), b"".join(strips), b""
    tags = {256: [width], 257: [height], 258: [8 * values.itemsize] * channels, 259: [8 if deflate else 1]}
    tags |= {262: [2 if channels > 2 else 1], 273: np.cumsum([8, *sizes[:-1]]), 277: [channels], 279: sizes}
    tags |= {284: [1 + planar], 339: [" uif".index(values.dtype.kind)] * channels, **dict(more)}
    for tag, numbers in sorted(tags.items()):
        field = struct.pack(f"{order}{len(numbers)}H", *numbers)
        if len(field) > 4:
            field, body = struct.pack(f"{order}I", 8 + len(body)), body + field
        entries += struct.pack(f"{order}HHI4s", tag, 3, len(numbers), field)
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return start + body + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


def png(values, *more):
    """A 16-bit PNG of (H, W, C) values."""
    height, width, channels = values.shape
    header = struct.pack(">IIBB3x", width, height, 16, [0, 4, 2, 6][channels - 1])
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    chunks = [b"IHDR" + header, *more, b"IDAT" + rows, b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def assert_shows(data, expected):
    with Image.open(io.BytesIO(data)) as opened:
        for picture in data, opened, opened:
            np.testing.assert_array_equal(read_pixels(picture), np.broadcast_to(expected, RGB.shape))


@pytest.mark.parametrize("shown", [GREY, RGB], ids=["grey", "colour"])
@pytest.mark.parametrize(("gain", "floor"), [(1, 0), (4, 0), (16, 0), (64, 0), (2, 7800), (257, 0)])
def test_sixteen_bits_fill_the_range(shown, gain, floor):
    values = np.uint16(shown * gain + floor)
    ppm = b"P%d 10 6 65535\n" % (5 if shown is GREY else 6) + values.astype(">u2").tobytes()
    for data in png(values), ppm:
        assert_shows(data, shown)
    for order in "<>":
        for options in {}, {"deflate": True}, {"planar": True}:
            assert_shows(tiff(values, order, **options), shown)


@pytest.mark.parametrize("shown", [GREY, RGB], ids=["grey", "colour"])
def test_more_than_a_quarter_of_the_range_is_not_stretched(shown):
    assert_shows(png(shown * 65), shown * 65 >> 8)


def test_a_flat_picture_keeps_its_level():
    assert_shows(png(np.full_like(GREY, 0x8000)), 128)


@pytest.mark.parametrize("shown", [GREY, RGB], ids=["grey", "colour"])
def test_deep_transparency_is_white(shown):
    hidden = (shown == shown[1, 1]).all(axis=2, keepdims=True)
    key = b"tRNS" + (shown[1, 1] * 16).astype(">u2").tobytes()
    for data in png(np.dstack([shown * 16, ~hidden * 0xFFFF])), png(shown * 16, key):
        assert_shows(data, np.where(hidden, 255, shown))


@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "values", [np.int16(GREY * 99 - 9000), np.int32(GREY), np.float32(GREY / 255), np.float32(GREY / 9 - 5)]
)
def test_signed_numbers_and_floats(values, order, deflate):
    assert_shows(tiff(values, order, deflate=deflate), GREY)


def test_other_layouts():
    assert_shows(tiff(np.uint32(GREY * 0x01010101)), GREY)
    assert_shows(tiff(np.uint16(65535 - GREY * 257), more={262: [0]}), GREY)
    assert_shows(tiff(np.uint8(255 - GREY), planar=True, more={262: [0]}), GREY)
    assert_shows(tiff(np.uint8(RGB), planar=True), RGB)
    assert_shows(tiff(np.uint16(RGB * 257), planar=True, deflate=True), RGB)
    assert_shows(tiff(np.uint16(RGB[::-1, ::-1] * 16), more={274: [3]}), RGB)
    assert_shows(tiff(np.uint16(GREY.swapaxes(0, 1) * 16), more={274: [5]}), GREY)
    luma = np.uint8(np.dstack([GREY, np.full_like(RGB[..., :2], 128)]))
    assert_shows(tiff(luma, more={262: [6], 530: [1, 1]}), GREY)


def test_a_pixel_that_is_no_number_is_black():
    assert_shows(tiff(np.float32(np.where(GREY[1, 1] == GREY, np.nan, GREY))), GREY * (GREY[1, 1] != GREY))


@pytest.mark.parametrize(
    "data",
    [
        tiff(np.uint16(RGB * 4), planar=True, deflate=True),
        tiff(np.uint8(RGB[..., :2]), planar=True, more={338: [2]}),
        tiff(np.int8(GREY - 128)),
        tiff(np.float32(RGB)),
    ],
    ids=["faint planes", "grey and alpha planes", "signed bytes", "float colour"],
)
def test_what_would_be_misread_is_an_error(data):
    with pytest.raises(DarkpyError, match=r"interleaved|Pillow"):
        read_pixels(data)


PAGES = [np.uint8(RGB), np.uint8(GREY[:3, :, 0]), np.uint16(GREY[..., 0] * 4)]


def book(pages, **options):
    first, *rest = map(Image.fromarray, pages)
    return encoded(first, "TIFF", save_all=True, append_images=rest, **options)


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_each_page_is_read(tmp_path, compression):
    (file := tmp_path / "a.tif").write_bytes(data := book(PAGES, compression=compression))
    for source in file, data:
        assert page_count(source) == 3
        for page, shown in enumerate([RGB, GREY[:3].repeat(3, 2), GREY.repeat(3, 2)]):
            np.testing.assert_array_equal(read_pixels(source, page=page), shown)
    with pytest.raises(DarkpyError, match="no page 3"):
        read_pixels(file, page=3)
    file.write_bytes(book(PAGES[:2]))
    assert page_count(file) == 2


def test_a_thumbnail_is_not_a_page():
    data, tag = book(PAGES, tiffinfo={254: 2}), struct.pack("<HHI", 254, 4, 1)
    assert page_count(data := data.replace(tag + b"\2", tag + b"\1", 1)) == 2
    assert read_pixels(data).shape == (3, 10, 3)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_page_that_is_cut_off_counts_and_fails():
    data = book(PAGES[:2])[: len(book(PAGES[:1])) + 1]
    assert page_count(data) == 2
    np.testing.assert_array_equal(read_pixels(data), RGB)
    with pytest.raises(DarkpyError, match="cannot be decoded"):
        read_pixels(data, page=1)


def test_anything_else_has_one_page(tmp_path):
    assert [page_count(source) for source in (encoded(PAGES[0]), b"II*\0", tmp_path / "absent")] == [1] * 3
