from math import log

import numpy as np
import pytest
from helpers import graph_of, net
from numpy.testing import assert_allclose

from darkpy import DarkpyError, limits
from darkpy.vision.decode import candidates

UP, DOWN, TWICE = log(3), -log(3), log(2)  # the sigmoids are 3/4, 1/4 and 2/3
SLOT = [UP, DOWN, TWICE, 0, UP, UP, 0]
GAUSSIAN = [UP, 0, DOWN, 0, TWICE, DOWN, 0, DOWN, UP, UP, 0]
YOLO, REGION = "mask=2,0 num=3 anchors=4,1,9,9,7,7", "num=2 anchors=9,9,1,0.5"


def found(head, slot, threshold=0.01, classes=2):
    """Decode a 4x2 grid on an 8x4 input, empty but for the second anchor of column 2, row 1."""
    tensor = np.full((2, len(slot), 2, 4), -50, np.float32)
    tensor[1, :, 1, 2] = slot
    graph = graph_of(net((2 * len(slot), 4, 8), f"[maxpool] stride=2 {head} classes={classes}"))
    return candidates(graph, [tensor.reshape(-1, 2, 4)], threshold)


@pytest.mark.parametrize(
    ("head", "slot", "box", "scores"),
    [
        (f"[yolo] {YOLO}", SLOT, [2.75 / 4, 1.25 / 2, 1, 0.25], [9 / 16, 3 / 8]),
        (f"[yolo] {YOLO} scale_x_y=2", SLOT, [3 / 4, 1 / 2, 1, 0.25], [9 / 16, 3 / 8]),
        (
            f"[yolo] {YOLO} scale_x_y=2 new_coords=1",
            [0.75, 0.25, 0.5, 0.25, 0.8, 0.5, 1],
            [3 / 4, 1 / 2, 0.5, 1 / 16],
            [0.4, 0.8],
        ),
        (f"[Gaussian_yolo] {YOLO}", GAUSSIAN, [2.75 / 4, 1.25 / 2, 1, 0.25], [45 / 128, 15 / 64]),
        (
            f"[Gaussian_yolo] {YOLO} yolo_point=left_top",
            GAUSSIAN,
            [4.75 / 4, 0.75, 1, 0.25],
            [45 / 128, 15 / 64],
        ),
        (f"[region] {REGION}", SLOT, [2.75 / 4, 1.25 / 2, 0.5, 0.25], [9 / 16, 3 / 8]),
        (f"[region] {REGION} softmax=1", [0, 0, 0, 0, 0, UP, 0], [2.5 / 4, 0.75, 0.25, 0.25], [3 / 8, 1 / 8]),
    ],
)
def test_heads_against_hand_worked_boxes(head, slot, box, scores):
    result = found(head, slot)
    assert result.classes.tolist() == [0, 1]
    assert_allclose(result.boxes, [box, box], rtol=1e-6)
    assert_allclose(result.scores, scores, rtol=1e-6)


@pytest.mark.parametrize(
    ("threshold", "classes"), [(0, [0, 1]), (0.249, [0, 1]), (0.25, [1]), (0.5, []), (1, [])]
)
def test_the_threshold_is_strict(threshold, classes):
    result = found(f"[yolo] {YOLO} new_coords=1", [0, 0, 1, 1, 0.5, 0.5, 1], threshold)
    assert result.classes.tolist() == classes


def test_classfix_drops_an_objectness_below_a_half():
    slot = [0, 0, 0, 0, DOWN, UP, UP]
    assert [len(found(f"[region] {REGION} classfix={n}", slot).scores) for n in (0, -1)] == [2, 0]


def test_background_competes_in_the_softmax():
    result = found(f"[region] {REGION} softmax=1 background=1", [0, 0, 0, 0, 0, log(8), 0], 0.5)
    assert_allclose(result.scores, [0.8], rtol=1e-6)


@pytest.mark.parametrize(
    ("given_parent", "chosen"),
    [
        ([0.9, 0.05, 0.05, 0.1, 0.9], 4),
        ([0.9, 0.05, 0.05, 0.4, 0.6], 0),  # the running product is 0.9 x 0.54
        ([0.1, 0.8, 0.1, 0.1, 0.9], 1),
        ([0.4, 0.3, 0.3, 0.1, 0.9], 0),  # no root is sure enough, so the best one
    ],
)
def test_yolo9000_descends_while_it_is_sure_and_scores_the_objectness(
    tmp_path, monkeypatch, given_parent, chosen
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.tree").write_text("animal -1\nplant -1\nstone -1\ncat 0\ndog 0\n")
    result = found(f"[region] {REGION} tree=t.tree", [0, 0, 0, 0, UP, *np.log(given_parent)], classes=5)
    assert result.classes.tolist() == [chosen]
    assert_allclose(result.scores, [0.75], rtol=1e-6)


@pytest.mark.parametrize(("sqrt", "size"), [(0, [0.5, 0.25]), (1, [0.25, 0.0625])])
def test_yolov1_reads_three_blocks(sqrt, size):
    classes, confidence, boxes = np.zeros((4, 3)), np.zeros((4, 2)), np.zeros((4, 2, 4))
    classes[1, 2], confidence[1, 1], boxes[1, 1] = 0.5, 0.75, (0.5, 0.25, 0.5, 0.25)
    graph = graph_of(net((52, 1, 1), f"[detection] classes=3 coords=4 side=2 num=2 sqrt={sqrt}"))
    tensor = np.concatenate([classes, confidence, boxes], axis=None, dtype=np.float32)
    result = candidates(graph, [tensor.reshape(52, 1, 1)], 0.1)
    assert [column.tolist() for column in result] == [[[0.75, 0.125, *size]], [0.375], [2]]


def test_too_many_candidates_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "CANDIDATES", limits.CANDIDATES._replace(most=1))
    with pytest.raises(DarkpyError, match=r"threshold 0\.01 is too low .* 2 candidate boxes"):
        found(f"[yolo] {YOLO}", SLOT)
