import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import encoded

from darkpy import DarkpyError, Detection, Detections

PICTURE = np.random.default_rng(0).integers(0, 256, (60, 100, 3), np.uint8)
BOXES = np.float32([[20, 10, 40, 50], [0.5, 0.5, 9.25, 5], [100, 60, 100, 60]])
LABELS = ["dog", "<b>&$cat$", "dog"]
FOUND = Detections(np.array([16, 15, 16]), np.float32([0.75, 0.5, 0.3]), LABELS, BOXES, (100, 60))


def test_a_number_gives_one_object_in_plain_values():
    assert FOUND[0] == FOUND[-3] == FOUND[np.int64(0)] == Detection(16, "dog", 0.75, (20, 10, 40, 50))
    assert list(FOUND) == [FOUND[0], FOUND[1], FOUND[2]]
    assert json.dumps(FOUND[0]) == '[16, "dog", 0.75, [20.0, 10.0, 40.0, 50.0], null]'
    with pytest.raises(IndexError):
        FOUND[3]


@pytest.mark.parametrize(
    ("index", "rows"),
    [
        (slice(2), [0, 1]),
        (slice(None, None, -1), [2, 1, 0]),
        (FOUND.class_id == 16, [0, 2]),
        ([False, True, False], [1]),
        ([2, 0], [2, 0]),
        (FOUND.confidence > 1, []),
        ([], []),
    ],
)
def test_a_selection_gives_detections(index, rows):
    chosen = pickle.loads(pickle.dumps(FOUND[index]))
    assert list(chosen) == [FOUND[row] for row in rows]
    assert (chosen.size, chosen.xywh.shape, type(chosen.labels)) == ((100, 60), (len(rows), 4), list)
    assert len(chosen.crops(PICTURE)) == len(chosen.to_dicts()) == len(rows)


def test_xywh_and_dicts():
    assert FOUND.xywh[0].tolist() == [20, 10, 20, 40]
    last = '{"class_id": 16, "label": "dog", "confidence": 0.3, "xyxy": [100.0, 60.0, 100.0, 60.0]}'
    assert json.dumps(FOUND.to_dicts()[2]) == last


def test_crops_cover_their_boxes_and_stop_at_the_edge():
    expected = [PICTURE[10:50, 20:40], PICTURE[:5, :10], PICTURE[59:, 99:]]
    for crop, pixels in zip(FOUND.crops(encoded(PICTURE)), expected, strict=True):
        np.testing.assert_array_equal(crop, pixels)
    np.testing.assert_array_equal(FOUND.crops(PICTURE, margin=0.1)[0], PICTURE[6:54, 18:42])
    np.testing.assert_array_equal(FOUND.crops(PICTURE[..., ::-1], 9, bgr=True)[0], PICTURE)


def test_a_bad_margin_or_another_picture_is_refused():
    with pytest.raises(DarkpyError, match="margin must be"):
        FOUND.crops(PICTURE, -0.1)
    with pytest.raises(DarkpyError, match=r"the image is 100x30, but .* 100x60"):
        FOUND.draw(PICTURE[:30])


def test_a_drawing_without_labels_has_only_outlines():
    drawing = np.asarray(FOUND[:1].draw(PICTURE, labels=False))
    outline = np.zeros((60, 100), bool)
    outline[10:50, 20:40], outline[11:49, 21:39] = True, False
    np.testing.assert_array_equal((drawing != PICTURE).any(axis=2), outline)


def test_the_notebook_table_holds_labels_as_text():
    table = ElementTree.fromstring(FOUND._repr_html_())
    assert [row[1].text for row in table.iter("tr")] == ["label", *LABELS]
    long = ElementTree.fromstring(FOUND[[0] * 500]._repr_html_())
    assert (len(long.findall("tr")), long[0].text) == (101, "the first 100 of 500 found in 100x60")
