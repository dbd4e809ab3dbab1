import numpy as np
import pytest

from darkpy import Detections
from darkpy.vision import draw as drawing
from darkpy.vision.draw import colour, ink


def drawn(boxes, label="dog", size=(300, 200)):
    pixels, count = np.full((size[1], size[0], 3), 128, np.uint8), len(boxes)
    xyxy = np.array(boxes, np.float32).reshape(-1, 4)
    picture = Detections(np.zeros(count, int), np.full(count, 0.5), [label] * count, xyxy, size).draw(pixels)
    assert (pixels == 128).all()
    return np.asarray(picture)


def lettering(picture):
    """How many pixels are darker than both the background and class 0's colour."""
    return (picture.max(axis=2) < 100).sum()


def test_a_box_is_hollow_and_lies_on_its_pixels():
    picture = drawn([[50, 60, 150, 160]])
    assert tuple(picture[100, 50]) == tuple(picture[100, 149]) == tuple(picture[159, 100]) == colour(0)
    assert (picture[100, [49, 100, 150]] == 128).all()


def test_nothing_found_draws_nothing():
    assert (drawn([]) == 128).all()


@pytest.mark.parametrize("box", [[0, 0, 300, 200], [295, 0, 300, 5], [300, 200, 300, 200]])
def test_a_label_at_an_edge_is_whole(box):
    assert lettering(drawn([box])) == lettering(drawn([[50, 60, 150, 160]])) > 0


def test_labels_of_one_box_do_not_cover_each_other():
    assert lettering(drawn([[50, 60, 200, 160]] * 3)) == 3 * lettering(drawn([[50, 60, 200, 160]]))


def test_labels_grow_with_the_picture():
    box = [[50, 60, 150, 160]]
    assert lettering(drawn(box, size=(2000, 1500))) > 9 * lettering(drawn(box))


def test_a_single_pixel():
    assert tuple(drawn([[0, 0, 1, 1]], size=(1, 1))[0, 0]) == colour(0)


@pytest.mark.parametrize("label", ["猫", "café", "", "x" * 500])
def test_any_label_is_drawn(label):
    assert lettering(drawn([[50, 60, 150, 160]], label)) > 0


def test_a_label_that_no_font_has_becomes_the_class_number(monkeypatch):
    monkeypatch.setattr(drawing, "WIDER_FONTS", ())
    np.testing.assert_array_equal(drawn([[50, 60, 150, 160]], "犬"), drawn([[50, 60, 150, 160]], "0"))


def test_colours_differ_and_ink_contrasts():
    assert len({colour(i) for i in range(80)}) == 80
    assert (ink((255, 255, 0)), ink((0, 0, 255))) == ((0, 0, 0), (255, 255, 255))


def test_only_the_best_labels_are_drawn(monkeypatch):
    monkeypatch.setattr(drawing, "MOST_LABELS", 2)
    np.testing.assert_array_equal(drawn([[50, 60, 200, 160]] * 5000), drawn([[50, 60, 200, 160]] * 2))


def test_an_unclipped_box_of_any_size_is_drawn():
    assert tuple(drawn([[-np.inf, 60, 1e30, 160]])[159, 150]) == colour(0)
