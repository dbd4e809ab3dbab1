import numpy as np
import pytest
from helpers import graph_of, net

from darkpy import DarkpyError, limits
from darkpy.vision.nms import BLOCK, corners, overlap, suppress


def measure(a, b, exponent):
    """Darknet's overlap of two boxes given as centre and size."""
    shared, apart, hull = 1, 0, 0
    for axis in 0, 1:
        lows, highs = ([box[axis] + sign * box[axis + 2] / 2 for box in (a, b)] for sign in (-1, 1))
        shared *= max(min(highs) - max(lows), 0)
        apart += (a[axis] - b[axis]) ** 2
        hull += (max(highs) - min(lows)) ** 2
    return shared / (a[2] * a[3] + b[2] * b[3] - shared) - ((apart / hull) ** exponent if exponent else 0)


@pytest.mark.parametrize(("kind", "exponent"), [("default", None), ("greedynms", 0.6), ("diounms", 0.9)])
@pytest.mark.parametrize("count", [0, 1, BLOCK - 1, BLOCK, BLOCK + 1, 3 * BLOCK + 5])
@pytest.mark.parametrize("kinds", [1, 3])
def test_against_a_plain_loop(kind, exponent, count, kinds):
    rng = np.random.default_rng(count)
    boxes = rng.uniform([0.3, 0.3, 0.1, 0.1], [0.7, 0.7, 0.4, 0.4], (count, 4)).astype(np.float32)
    scores, classes = rng.random(count, np.float32), rng.integers(0, kinds, count)
    kept, rows = [], boxes.tolist()
    for i in np.argsort(-scores).tolist():
        if not any(classes[i] == classes[j] and measure(rows[i], rows[j], exponent) > 0.45 for j in kept):
            kept.append(i)
    [head] = graph_of(net((6, 1, 1), f"[yolo] classes=1 nms_kind={kind} beta_nms=0.9")).heads
    assert suppress(corners(boxes), scores, classes, 0.45, head.nms_exponent).tolist() == kept


def survivors(xyxy, threshold, exponent=None):
    ranks = np.arange(len(xyxy))
    return suppress(np.float32(xyxy), np.float32(1 / (1 + ranks)), 0 * ranks, threshold, exponent).tolist()


@pytest.mark.parametrize("first", [0, 1])
def test_a_suppressed_box_suppresses_nothing_even_across_blocks(first):
    chain = [[-9, 0, -8, 1]] * first + [[i, 0, i + 4, 1] for i in range(2 * BLOCK + 3)]
    assert survivors(chain, 0.45) == [*range(first), *range(first, len(chain), 2)]


def test_the_threshold_is_strict():
    assert [survivors([[0, 0, 2, 1], [0, 0, 1, 1]], limit) for limit in (0.5, 0.499)] == [[0, 1], [0]]


@pytest.mark.parametrize("exponent", [None, 0.6])
def test_empty_and_infinite_boxes_suppress_nothing(exponent):
    boxes = [[-np.inf, 0, np.inf, 2], [1, 1, 1, 1], [1, 1, 1, 1], [0, 0, 2, 2]]
    assert survivors(boxes, 0.45, exponent) == [0, 1, 2, 3]


@pytest.mark.parametrize("threshold", [0, 0.1, 0.45, 0.9, 1])
def test_shortcuts_lose_no_pair(monkeypatch, threshold):
    monkeypatch.setattr(limits, "RIVALS", limits.Limit(300, "competing boxes"))
    rng = np.random.default_rng(0)
    boxes = np.float32(rng.uniform([0.4, 0.4, 0, 0], [0.6, 0.6, 0.5, 0.5], (200, 4)))
    boxes[0, 2] = 0
    xyxy, kept = np.tile(corners(boxes), (2, 1)), []
    for i, box in enumerate(xyxy):
        if not (overlap(box[:, None], xyxy[kept].T) > threshold).any():
            kept.append(i)
    assert survivors(xyxy, threshold) == kept


def test_too_many_rivals_are_refused_unless_nothing_is_suppressed():
    xyxy = np.arange(limits.RIVALS.most + 1)[:, None] + [0, 0, 1, 1]
    with pytest.raises(DarkpyError, match="threshold is too low for NMS: 100,001 competing boxes"):
        survivors(xyxy, 0.45)
    assert len(survivors(xyxy, 1)) == len(xyxy)
