import io
import struct
import sys
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import encoded
from PIL import ExifTags, Image

from darkpy import DarkpyError, limits
from darkpy.vision.image import read_pixels

RGB = np.random.default_rng(0).integers(0, 256, (10, 14, 3), np.uint8)
GREY = np.asarray(Image.fromarray(RGB).convert("L"))[..., None]


@pytest.mark.parametrize(("channels", "expected"), [(3, RGB), (1, GREY)])
def test_every_form_of_one_picture_gives_the_same_pixels(tmp_path, monkeypatch, channels, expected):
    monkeypatch.setattr("darkpy.vision.pixels.BAND", 14 * 3)  # several bands, and a short last one
    file = tmp_path / "a 猫.jpg"  # the contents decide the format
    file.write_bytes(encoded(RGB))
    files = [encoded(RGB, form, lossless=True) for form in ("PNG", "BMP", "TIFF", "WEBP", "PPM", "TGA")]
    arrays = [RGB, RGB.repeat(2, axis=1)[:, ::2], np.asfortranarray(RGB)]
    arrays += [np.dstack([RGB, np.full_like(GREY, padding)]) for padding in (0, 255)]
    files += [io.BytesIO(files[0]), bytearray(files[0]), memoryview(files[0])]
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


@pytest.mark.parametrize("form", ["PNG", "TIFF", "WEBP", "TGA"])
def test_alpha_lies_over_white_or_is_the_fourth_channel(form):
    rgba = np.dstack([RGB, GREY])
    for picture in encoded(rgba, form, lossless=True), rgba, Image.fromarray(rgba):
        np.testing.assert_allclose(read_pixels(picture), 255 - (255 - RGB) * (GREY / 255), atol=0.51)
        np.testing.assert_array_equal(read_pixels(picture, 4), rgba)
    np.testing.assert_array_equal(read_pixels(rgba[..., [2, 1, 0, 3]], 4, bgr=True), rgba)


def test_a_picture_without_alpha_is_opaque():
    for picture in RGB, GREY, encoded(RGB), encoded(RGB, "JPEG"):
        opaque = np.dstack([read_pixels(picture), np.full_like(GREY, 255)])
        np.testing.assert_array_equal(read_pixels(picture, 4), opaque)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("mode", "form"), [("P", "PNG"), ("P", "GIF"), ("L", "PNG"), ("RGB", "PNG")])
def test_a_transparent_colour_is_white(mode, form, channels):
    picture = Image.fromarray(np.uint8([[0, 100]])).convert(mode)
    data = encoded(picture, form, transparency=picture.getpixel((0, 0)))
    assert read_pixels(data, channels).tolist() == [[[255] * channels, [100] * channels]]


def test_a_file_object_is_read_from_its_start_and_left_open(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(RGB))
    with open(tmp_path / "a.png", "rb") as file:
        for _ in range(2):
            np.testing.assert_array_equal(read_pixels(file), RGB)
    with open(tmp_path / "a.png") as file, pytest.raises(DarkpyError, match=r"a\.png: .* binary mode"):
        read_pixels(file)
    download = SimpleNamespace(read=lambda: encoded(RGB))
    np.testing.assert_array_equal(read_pixels(download), RGB)


def test_heic_is_read_upright_without_changing_pillow():
    heif = pytest.importorskip("pillow_heif")
    halves = np.full((64, 96, 3), 40, np.uint8)
    halves[:, 48:] = 200
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    stored = heif.from_bytes("RGB", (96, 64), halves.tobytes())
    stored.save(file := io.BytesIO(), quality=-1, exif=exif.tobytes())
    np.testing.assert_allclose(read_pixels(file), np.rot90(halves, -1), atol=2)
    assert "HEIF" not in Image.OPEN


def test_heic_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(DarkpyError, match=r"the image: .*\[heif\]"):
        read_pixels(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")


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
        (encoded(np.full((2, 2), np.nan, np.float32), "TIFF"), "cannot be decoded: none of its pixels"),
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
    with pytest.raises(DarkpyError, match="takes 5 channels"):
        read_pixels(RGB, 5)


def test_the_size_limit_is_checked_from_the_header():
    data = bytearray(encoded(RGB))
    data[16:24] = struct.pack(">II", 20_000, 20_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(DarkpyError, match=f"400,000,000 pixels is over the limit of {limits.PIXELS.most:,}"):
        read_pixels(bytes(data))


def test_pillows_lower_limit_is_not_changed_to_read_a_png(monkeypatch):
    data = encoded(RGB, "PNG")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 50)
    monkeypatch.setattr("darkpy.vision.pixels.BAND", 14)
    assert read_pixels(data).shape == RGB.shape
    assert Image.MAX_IMAGE_PIXELS == 50


def test_other_formats_obey_pillows_limit_and_name_it(monkeypatch):
    data = encoded(RGB, "TIFF")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 50)
    with pytest.raises(DarkpyError, match="MAX_IMAGE_PIXELS"):
        read_pixels(data)
