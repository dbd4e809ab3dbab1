import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from darkpy import DarkpyError, limits
from darkpy.vision import image
from darkpy.vision.image import read_pixels

RGB = np.random.default_rng(0).integers(0, 256, (10, 14, 3), np.uint8)
GREY = np.asarray(Image.fromarray(RGB).convert("L"))[..., None]


def encoded(picture, form="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(file, form, **options)
    return file.getvalue()


@pytest.mark.parametrize(("channels", "expected"), [(3, RGB), (1, GREY)])
def test_every_form_of_one_picture_gives_the_same_pixels(tmp_path, monkeypatch, channels, expected):
    monkeypatch.setattr(image, "BAND", 14 * 3)  # several bands, and a short last one
    file = tmp_path / "a 猫.jpg"  # the contents decide the format
    file.write_bytes(encoded(RGB))
    files = [encoded(RGB, form, lossless=True) for form in ("PNG", "BMP", "TIFF", "WEBP", "PPM", "TGA")]
    arrays = [RGB, RGB.repeat(2, axis=1)[:, ::2], np.asfortranarray(RGB), np.dstack([RGB, GREY])]
    for picture in [file, str(file), Image.fromarray(RGB), *files, *arrays]:
        pixels = read_pixels(picture, channels)
        np.testing.assert_array_equal(pixels, expected, strict=True)
        assert pixels.flags.c_contiguous
    np.testing.assert_array_equal(read_pixels(RGB[..., ::-1], channels, bgr=True), expected)


def test_a_contiguous_array_is_not_copied():
    assert read_pixels(RGB) is RGB


@pytest.mark.parametrize("form", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_undone(orientation, form):
    across = RGB.swapaxes(0, 1)
    stored = [RGB, RGB[:, ::-1], RGB[::-1, ::-1], RGB[::-1]]
    stored += [across, across[::-1], across[::-1, ::-1], across[:, ::-1]]
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encoded(stored[orientation - 1], form, exif=exif, lossless=True)
    np.testing.assert_array_equal(read_pixels(data), RGB)
    with Image.open(io.BytesIO(data)) as opened:
        for _ in range(2):  # the caller's image is not turned
            np.testing.assert_array_equal(read_pixels(opened), RGB)


def test_damaged_exif_is_ignored():
    np.testing.assert_array_equal(read_pixels(encoded(RGB, exif=b"Exif\0\0not a directory")), RGB)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "CMYK"])
def test_modes_are_converted(mode, channels):
    data = encoded(Image.new("RGB", (3, 2), (102,) * 3).convert(mode), "TIFF")
    np.testing.assert_array_equal(read_pixels(data, channels), np.full((2, 3, channels), 102))


def test_a_translucent_palette_keeps_its_colours():
    picture = Image.fromarray(RGB).quantize(4)
    data = encoded(picture, transparency=bytes([0, 99, 200, 255]))
    np.testing.assert_array_equal(read_pixels(data), picture.convert("RGB"))


@pytest.mark.parametrize("form", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled(form):
    data = encoded(GREY[..., 0].astype(np.int32 if form == "PPM" else np.uint16) * 257, form)
    np.testing.assert_array_equal(read_pixels(data), GREY.repeat(3, axis=2))


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (5000, 3)])
def test_extreme_shapes(shape):
    grey = np.full(shape, 7, np.uint8)
    for picture in grey, encoded(grey):
        np.testing.assert_array_equal(read_pixels(picture), np.full((*shape, 3), 7))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "the file is empty"),
        (b"<html>", "not an image.*<html>"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\n", "not an image"),
        (encoded(RGB, "JPEG")[:-40], "cannot be decoded.*truncated"),
        (encoded(RGB)[:20], "cannot be decoded"),
        (encoded(np.ones((2, 2), np.float32), "TIFF"), "float32 pixels have no known range"),
        (None, "No such file"),
    ],
    ids=["empty", "page", "postscript", "cut", "cut header", "float", "missing"],
)
def test_a_bad_file_is_named(tmp_path, contents, message):
    if contents is not None:
        (tmp_path / "x.jpg").write_bytes(contents)
    with pytest.raises(DarkpyError, match=f"x.jpg: {message}"):
        read_pixels(tmp_path / "x.jpg")


@pytest.mark.parametrize(
    "picture", [RGB / 255, RGB.transpose(2, 0, 1), RGB[None], RGB[:0], None, Image.new("RGB", (0, 4))]
)
def test_nothing_is_guessed(picture):
    with pytest.raises(DarkpyError, match=r"must be|no pixels"):
        read_pixels(picture)


def test_a_network_that_takes_no_picture():
    with pytest.raises(DarkpyError, match="takes 4 channels"):
        read_pixels(RGB, 4)


def test_the_size_limit_is_checked_from_the_header():
    data = bytearray(encoded(RGB))
    data[16:24] = struct.pack(">II", 20_000, 20_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(DarkpyError, match=f"400,000,000 pixels is over the limit of {limits.PIXELS.most:,}"):
        read_pixels(bytes(data))


@pytest.mark.parametrize("form", ["PNG", "JPEG"])
def test_pillows_lower_limit_neither_applies_nor_changes(monkeypatch, form):
    data = encoded(RGB, form)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 50)
    monkeypatch.setattr(image, "BAND", 14)
    assert read_pixels(data).shape == RGB.shape
    assert Image.MAX_IMAGE_PIXELS == 50


def test_other_formats_obey_pillows_limit_and_name_it(monkeypatch):
    data = encoded(RGB, "TIFF")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 50)
    with pytest.raises(DarkpyError, match="MAX_IMAGE_PIXELS"):
        read_pixels(data)


def test_a_picture_is_turned_even_if_its_exif_cannot_be_rewritten(monkeypatch):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    data = encoded(RGB[::-1, ::-1], exif=exif)
    monkeypatch.delattr(Image.Exif, "tobytes")
    for picture in data, Image.open(io.BytesIO(data)):
        np.testing.assert_array_equal(read_pixels(picture), RGB)
