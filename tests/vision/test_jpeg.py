import io

import numpy as np
import pytest
from helpers import encoded
from PIL import ExifTags, Image, ImageOps

from darkpy import DarkpyError
from darkpy.vision.image import read_pixels

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (45, 71, 3), np.uint8))
KINDS = {
    "4:4:4": encoded(PHOTO, "JPEG", subsampling=0),
    "4:2:2": encoded(PHOTO, "JPEG", subsampling=1),
    "4:2:0": encoded(PHOTO, "JPEG", subsampling=2),
    "rgb": encoded(PHOTO, "JPEG", keep_rgb=True),
    "restarts": encoded(PHOTO, "JPEG", restart_marker_rows=1),
    "progressive": encoded(PHOTO, "JPEG", progressive=True),
    "thumbnail": encoded(PHOTO, "JPEG", comment=encoded(PHOTO.resize((8, 8)), "JPEG", progressive=True)),
    "grey": encoded(PHOTO.convert("L"), "JPEG"),
    "cmyk": encoded(PHOTO.convert("CMYK"), "JPEG"),
    "flat": encoded(Image.new("RGB", (300, 200), (128,) * 3), "JPEG"),
    "flat progressive": encoded(Image.new("RGB", (300, 200), (128,) * 3), "JPEG", progressive=True),
    "one pixel": encoded(PHOTO.resize((1, 1)), "JPEG"),
}


def pillows(data, mode="RGB"):
    return np.atleast_3d(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB").convert(mode))


@pytest.fixture(autouse=True)
def several_bands(monkeypatch):
    monkeypatch.setattr("darkpy.vision.pixels.BAND", 1000)


@pytest.fixture(autouse=True, params=["as installed", "Pillow alone"])
def libraries(request, monkeypatch):
    if request.param == "Pillow alone":
        monkeypatch.setattr("darkpy.vision.jpeg.HAS_SIMPLEJPEG", False)


@pytest.mark.parametrize("kind", KINDS)
def test_the_pixels_are_pillows(kind):
    np.testing.assert_array_equal(read_pixels(KINDS[kind]), pillows(KINDS[kind]), strict=True)
    np.testing.assert_array_equal(read_pixels(KINDS[kind], 1), pillows(KINDS[kind], "L"), strict=True)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("orientation", range(10))
def test_every_orientation_is_pillows(orientation, mode):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    pixels = read_pixels(data := encoded(PHOTO.convert(mode), "JPEG", exif=exif))
    np.testing.assert_array_equal(pixels, pillows(data), strict=True)
    assert pixels.flags.c_contiguous and pixels.flags.writeable


@pytest.mark.parametrize(
    "before", [b"", b"\xff\xff", b"\xff\xe2\0\4\xff\xda"], ids=["plain", "padded", "decoy"]
)
def test_an_orientation_is_found_behind_other_segments(before):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    data = encoded(PHOTO, "JPEG", exif=exif)
    np.testing.assert_array_equal(read_pixels(data[:2] + before + data[2:]), pillows(data), strict=True)


@pytest.mark.parametrize("ending", [b"", b"\xff", bytes(500), b"\xff\xd9 and a trailer"], ids=len)
@pytest.mark.parametrize("kind", KINDS)
def test_only_the_end_marker_may_be_missing(kind, ending):
    np.testing.assert_array_equal(read_pixels(KINDS[kind][:-2] + ending), pillows(KINDS[kind]))


@pytest.mark.parametrize("kind", ["4:2:0", "restarts", "progressive", "grey"])
def test_a_cut_is_an_error_wherever_it_is(kind):
    data = KINDS[kind]
    markers = [i for i in range(200, len(data) - 2) if data[i] == 0xFF and data[i + 1]]
    for length in [*range(200, len(data) - 10, 37), *markers, *range(len(data) - 10, len(data) - 3)]:
        with pytest.raises(DarkpyError, match="cannot be decoded"):
            read_pixels(data[:length])


@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(5000)], ids=["marker", "zeros"])
@pytest.mark.parametrize("kind", ["4:2:0", "restarts", "grey", "cmyk"])
def test_half_a_picture_is_an_error_however_it_ends(kind, ending):
    with pytest.raises(DarkpyError, match="truncated"):
        read_pixels(KINDS[kind][: len(KINDS[kind]) // 2] + ending)
