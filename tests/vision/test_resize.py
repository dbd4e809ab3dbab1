import numpy as np
import pytest
from numpy.testing import assert_allclose

from darkpy.vision.resize import centre_crop, letterbox, stretch, to_tensor


def picture(width, height):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def resized(pixels, width, height):
    """(C, H, W) by linear interpolation along each axis in turn."""
    result = pixels.transpose(2, 0, 1) / 255
    for axis, wanted in (2, width), (1, height):
        cells = np.arange(result.shape[axis])
        at = np.linspace(0, cells[-1], wanted)
        result = np.apply_along_axis(lambda line, *grid: np.interp(*grid, line), axis, result, at, cells)
    return result


def test_resize_aligns_corners():
    tensor = to_tensor(np.uint8([[[0], [255]]]), stretch((2, 1), (5, 1)))
    assert_allclose(tensor, [[[0, 0.25, 0.5, 0.75, 1]]])


@pytest.mark.parametrize("size", [(1, 1), (2, 30), (8, 6), (31, 17), (5, 3)])
def test_stretch_is_bilinear_with_no_antialiasing(size):
    pixels = picture(*size)
    assert_allclose(to_tensor(pixels, stretch(size, (8, 6))), resized(pixels, 8, 6), atol=1e-5)


@pytest.mark.parametrize(("height", "wanted"), [(240, 416), (452, 416), (1024, 640)])
def test_the_last_row_is_not_black_where_darknets_is(height, wanted):
    assert to_tensor(np.full((height, 1, 1), 255, np.uint8), stretch((1, height), (2, wanted))).min() == 1


@pytest.mark.parametrize(
    ("size", "left", "top", "width", "height"),
    [((16, 7), 0, 2, 8, 3), ((2, 4), 2, 0, 4, 8), ((3, 3), 0, 0, 8, 8)],
)
def test_letterbox_fills_with_a_half(size, left, top, width, height):
    pixels, expected = picture(*size), np.full((3, 8, 8), 0.5)
    expected[:, top : top + height, left : left + width] = resized(pixels, width, height)
    assert_allclose(to_tensor(pixels, letterbox(size, (8, 8))), expected, atol=1e-5)


def test_a_very_thin_picture_keeps_one_row():
    assert letterbox((5000, 3), (32, 32)).scaled == (32, 1)


def test_boxes_come_back_from_a_letterbox_by_the_exact_half_margin():
    boxes = letterbox((16, 7), (8, 8)).to_picture(np.float32([[0.25, 0.5, 0.5, 3 / 8]]))
    assert_allclose(boxes, [[0.25, 0.5, 0.5, 1]])


def test_centre_crop_scales_the_short_side():
    pixels = picture(15, 8)
    assert_allclose(
        to_tensor(pixels, centre_crop((15, 8), (4, 4))), resized(pixels, 7, 4)[..., 1:5], atol=1e-5
    )
