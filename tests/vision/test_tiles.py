import numpy as np
import pytest
from helpers import DETECTOR, build

from darkpy import DarkpyError, limits
from darkpy.vision import tiles

PICTURE, NETWORK = (3840, 2160), (416, 416)


def search(see, picture=PICTURE, agnostic=False):
    """`see(window)` plays the network: rows of a box in the picture's pixels, a score and a class."""
    windows = tiles.tiles_of(picture, NETWORK)

    def find(view):
        x1, y1, x2, y2 = window = next(windows)
        assert view.shape[:2] == (y2 - y1, x2 - x1)
        rows = np.array(see(window), float).reshape(-1, 6)
        return (rows[:, :4] - (x1, y1) * 2) / (view.shape[1::-1] * 2), rows[:, 4], rows[:, 5]

    xyxy, _, classes = tiles.search(np.zeros((*picture[::-1], 1), np.uint8), NETWORK, find, agnostic)
    boxes = (xyxy * (picture * 2)).round().tolist()
    return sorted((*box, kind) for box, kind in zip(boxes, classes.tolist(), strict=True))


def seeing(objects):
    """Sees whatever fills 12 pixels of the network's input, and is surest of fragments."""

    def see(window):
        low, high = np.array(window[:2]), np.array(window[2:])
        parts = np.clip(objects, np.tile(low, 2), np.tile(high, 2))
        visible = ((parts[:, 2:] - parts[:, :2]) / (high - low) * NETWORK >= 12).all(axis=1)
        scores = np.where((parts == objects).all(axis=1), 0.6, 0.9)
        return np.column_stack([parts, scores, 0 * scores])[visible]

    return see


@pytest.mark.parametrize("side", [14, 60, 100, 150, 300, 500, 900, 2000])
def test_an_object_of_any_size_is_found_once_wherever_it_lies(side):
    room = np.subtract(PICTURE, side)
    corners = [(0, 0), room, (416 - side // 2,) * 2, *np.random.default_rng(side).integers(0, room, (5, 2))]
    for x, y in np.clip(corners, 0, room).tolist():
        box = x, y, x + side, y + side
        assert search(seeing([box])) == [(*box, 0)]


def test_neighbours_on_a_seam_and_a_small_object_inside_a_large_one_stay_apart():
    objects = [(200, 200, 1500, 1400), (380, 400, 420, 440), (400, 400, 440, 440), (440, 400, 480, 440)]
    assert search(seeing(objects)) == [(*box, 0) for box in objects]


def two_views(whole, first_tile, **options):
    return search(lambda w: {(0, 0, *PICTURE): whole, (0, 0, *NETWORK): first_tile}.get(w, []), **options)


def test_what_one_view_tells_apart_stays_apart():
    close = [(10, 10, 110, 110, 0.9, 0), (10, 10, 110, 110, 0.8, 1), (20, 10, 120, 110, 0.7, 0)]
    assert len(two_views([], close)) == 3


def test_views_that_disagree_on_the_class_give_one_object():
    assert two_views([(10, 10, 110, 110, 0.5, 0)], [(12, 10, 112, 110, 0.9, 1)]) == [(12, 10, 112, 110, 1)]
    rider, horse = [(10, 10, 110, 110, 0.5, 0)], [(10, 40, 110, 140, 0.9, 1)]
    assert len(two_views(rider, horse)) == 2
    assert two_views(rider, horse, agnostic=True) == [(10, 40, 110, 140, 1)]


def test_comparisons_grow_with_the_area_and_not_its_square(monkeypatch):
    pairs, overlap = [], tiles.overlap
    monkeypatch.setattr(tiles, "overlap", lambda a, b: pairs.append(b.shape[1]) or overlap(a, b))
    objects = [(x, y, x + 20, y + 20) for x in range(0, 6000, 200) for y in range(0, 6000, 200)]
    assert len(search(seeing(objects), (6000, 6000))) == len(objects)
    assert max(pairs) < 40


@pytest.mark.parametrize("picture", [(1, 1), (520, 520), (521, 100), (5000, 3), (833, 4001), PICTURE])
def test_windows_are_distinct_and_inside_the_picture(picture):
    whole, *rest = windows = list(tiles.tiles_of(picture, NETWORK))
    assert whole == (0, 0, *picture) and bool(rest) == (max(picture) > 520)
    assert len(set(windows)) == len(windows)
    assert all(0 <= x1 < x2 <= picture[0] and 0 <= y1 < y2 <= picture[1] for x1, y1, x2, y2 in rest)


def test_a_small_picture_gives_the_untiled_answer():
    model, pixels = (
        build(DETECTOR, "im2row"),
        np.random.default_rng(0).integers(0, 256, (36, 40, 3), np.uint8),
    )
    plain, tiled = model.detect(pixels, 0.1), model.detect(pixels, 0.1, tile=True)
    assert len(plain) and tiled.labels == plain.labels
    np.testing.assert_allclose(tiled.xyxy, plain.xyxy, atol=1e-4)


def test_detect_gives_tiles_boxes_in_the_pictures_pixels():
    model, pixels = (
        build(DETECTOR, "im2row"),
        np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8),
    )
    found = model.detect(pixels, 0.1, tile=True, classes=[1])
    assert found.size == (120, 90) and set(found.labels) == {"1"} and found.xyxy.dtype == np.float32
    assert (np.diff(found.confidence) <= 0).all()
    assert (found.xyxy >= 0).all() and (found.xyxy <= (120, 90) * 2).all()
    last = model.detect(pixels[-32:, -32:], 0.1, classes=[1]).xyxy + (88, 58) * 2
    assert np.isclose(found.xyxy[:, None], last, atol=1e-3).all(axis=2).any()
    assert len(model.detect(pixels, 1, tile=True)) == 0


def test_a_threshold_that_floods_a_tile_is_refused():
    with pytest.raises(DarkpyError, match="too low for tiles"):
        search(lambda window: [[0, 0, 9, 9, 0.5, 0]] * (limits.TILE_BOXES.most + 1))
