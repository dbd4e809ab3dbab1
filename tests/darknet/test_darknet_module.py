"""darkpy.darknet, the stand-in for darknet.py."""

import ctypes
import random
from pathlib import Path

import numpy as np
import pytest
from helpers import DETECTOR, write_model
from PIL import Image

import darkpy
from darkpy import DarkpyError, darknet

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 100, 3), np.uint8)


@pytest.fixture
def network(tmp_path, monkeypatch):
    """Its cfg asks for margins and DIoU, which Darknet's library ignores. plain.cfg asks for neither."""
    monkeypatch.chdir(tmp_path)
    write_model(".", DETECTOR, "plain")
    write_model(".", DETECTOR.replace("[net]", "[net]\nletter_box=1") + "nms_kind=diounms", names=["a", "b"])
    Path("m.data").write_text("names = m.names")
    network, names, colors = darknet.load_network("m.cfg", "m.data", b"m.weights", path="im2row")
    assert names == list(colors) == ["a", "b"]
    return network


def filled(data):
    image = darknet.make_image(100, 40, 3)
    darknet.copy_image_from_bytes(image, data)
    return image


@pytest.mark.parametrize("nms", [0.1, 0])
def test_detections_are_stretched_unclipped_and_sorted_as_text(network, nms):
    found = darknet.detect_image(network, ["x", "y"], filled(PIXELS.tobytes()), 0.01, nms=nms)
    plain = darkpy.load("plain.cfg", names=["x", "y"], path="im2row").detect(
        PIXELS, 0.01, nms or 1, clip=False
    )
    assert len(found) == len(plain) > 5
    assert [each[1] for each in found] == sorted(str(round(100 * each.confidence, 2)) for each in plain)
    for name, percent, (x, y, w, h) in found:
        same = plain[abs(plain.xyxy - [x - w / 2, y - h / 2, x + w / 2, y + h / 2]).max(axis=1) < 1e-3]
        assert (name, percent) in [(each.label, str(round(100 * each.confidence, 2))) for each in same]


def test_an_image_comes_from_bytes_a_pointer_or_a_file(network):
    Image.fromarray(PIXELS).save("x.png")
    images = [filled(PIXELS.tobytes()), filled(PIXELS.ctypes.data_as(ctypes.c_char_p))]
    images += [darknet.load_image(b"x.png", 0, 0), darknet.load_image("x.png", 200, 20)]
    first, *same, scaled = (darknet.detect_image(network, "ab", image, 0.1) for image in images)
    assert first and same == [first, first]
    assert scaled[0][2] == pytest.approx(np.multiply(first[0][2], [2, 0.5, 2, 0.5]))


def test_mistakes_are_errors_and_not_crashes(network):
    with pytest.raises(DarkpyError, match="needs 12,000 bytes, not 3"):
        filled(b"abc")
    with pytest.raises(DarkpyError, match="make_image or load_image"):
        darknet.detect_image(network, "ab", PIXELS)
    assert (darknet.network_width(network), darknet.network_height(network)) == (32, 32)
    darknet.free_network_ptr(network)
    with pytest.raises(DarkpyError, match="was freed"):
        darknet.network_width(network)


def test_printing(capsys):
    for coordinates in False, True:
        darknet.print_detections([("dog", "60.6", (10.2, 20.7, 5, 8))], coordinates)
    plain = "\nObjects:\ndog: 60.6%"
    assert (
        capsys.readouterr().out
        == f"{plain}\n{plain}    (left_x: 10   top_y:  21   width:   5   height:  8)\n"
    )


@pytest.mark.parametrize("shape", [(60, 80, 3), (60, 80)])
def test_drawing_is_in_place(shape):
    image, box = np.zeros(shape, np.uint8), (30.2, 40, 20, 10)
    assert darknet.bbox2points(box) == (20, 35, 40, 45)
    found = [("a", "9.5", box), ("a", "50", (0, 0, 1e30, 1e30))]
    assert darknet.draw_boxes(found, image, {"a": (200, 2, 3)}) is image
    assert np.ravel(image[45, 20])[0] == 200 and not image[40, 30].any()
    assert image[:34].any()  # the label


def test_seeding_fixes_the_colours():
    random.seed(3)
    expected = {name: tuple(random.randint(0, 255) for _ in range(3)) for name in "ab"}
    random.seed(3)
    assert darknet.class_colors("ab") == expected
