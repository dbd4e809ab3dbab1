import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import DETECTOR, build, graph_of, net, noise
from numpy.testing import assert_allclose, assert_array_equal

from darkpy import DarkpyError, Model
from darkpy.paths import PATHS

PICTURE = np.zeros((50, 100, 3), np.uint8)


@pytest.fixture(params=PATHS)
def path(request):
    return request.param


@pytest.fixture
def seeing(path):
    """Makes a one-cell detector that always sees the given (x, y, width, height, cat, dog) boxes."""

    def make(*boxes, settings="", head="", names=("cat", "dog")):
        count = len(boxes)
        layers = f"[conv] size=4 filters={7 * count} activation=linear [yolo] classes=2 num={count}"
        graph = graph_of(net((3, 4, 4), f"{settings} {layers} new_coords=1 anchors={'1,1,' * count} {head}"))
        bias = np.float32([[x, y, w**0.5, h**0.5, 1, *scores] for x, y, w, h, *scores in boxes]).ravel()
        arrays = {graph.layers[1]: {"bias": bias, "weights": np.zeros((7 * count, 3, 4, 4), np.float32)}}
        return Model(graph, arrays, names, path)

    return make


def test_detections_are_in_pixels_and_best_first(seeing):
    found = seeing((0.2, 0.2, 0.2, 0.2, 0.5, 0), (0.6, 0.5, 0.4, 0.6, 0, 0.75)).detect(PICTURE)
    assert (found.labels, found.class_id.tolist(), found.size) == (["dog", "cat"], [1, 0], (100, 50))
    assert found.confidence.tolist() == [0.75, 0.5]
    assert_allclose(found.xyxy, [[40, 10, 80, 40], [10, 5, 30, 15]], atol=1e-4)


def test_there_is_no_hidden_floor_and_no_objects_is_an_empty_result(seeing):
    model = seeing((0.5, 0.5, 0.2, 0.2, 0.1, 0.001))
    assert [len(model.detect(PICTURE, threshold)) for threshold in (0, 0.05)] == [2, 1]
    empty = model.detect(PICTURE)
    assert (empty.xyxy.shape, empty.confidence.shape, empty.labels) == ((0, 4), (0,), [])


def test_one_box_with_two_classes(seeing):
    box = 0.5, 0.5, 0.2, 0.2, 0.8, 0.9
    model = seeing(box)
    assert model.detect(PICTURE).labels == ["dog", "cat"]
    assert model.detect(PICTURE, agnostic_nms=True).labels == ["dog"]
    for wanted in ["cat"], "cat", [0]:
        assert model.detect(PICTURE, classes=wanted, agnostic_nms=True).labels == ["cat"]
    assert seeing(box, names=None).detect(PICTURE).labels == ["1", "0"]


def test_boxes_are_clipped_after_nms(seeing):
    found = seeing((0, 0.5, 1, 1, 0.9, 0), (-1, 0.5, 3, 1, 0.8, 0)).detect(PICTURE)  # their IoU is 1/3
    assert_allclose(found.xyxy, [[0, 0, 50, 50]] * 2, atol=1e-4)


@pytest.mark.parametrize(
    ("in_cfg", "asked", "top"), [(0, None, 20), (1, None, 15), (1, False, 20), (0, True, 15)]
)
def test_letter_box_is_obeyed_unless_overridden(seeing, in_cfg, asked, top):
    model = seeing((0.5, 0.5, 0.2, 0.2, 0.9, 0), settings=f"letter_box={in_cfg}")
    assert_allclose(model.detect(PICTURE, letterbox=asked).xyxy, [[40, top, 60, 50 - top]], atol=1e-4)


@pytest.mark.parametrize(("kind", "count"), [("default", 1), ("greedynms", 2)])
def test_nms_kind_is_obeyed(seeing, kind, count):
    model = seeing((0.4, 0.5, 0.3, 0.3, 0.9, 0), (0.5, 0.5, 0.3, 0.3, 0.8, 0), head=f"nms_kind={kind}")
    assert len(model.detect(PICTURE)) == count  # the IoU is 0.5, less 0.14 for the distance


def test_classify_ranks_classes_or_the_leaves_of_a_tree(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.tree").write_text("r -1\ng 0\nb 0\n")
    pixel, powers = np.uint8([[[255, 0, 51]]]), np.exp([1, 0.2, 0])
    flat = build(net((3, 1, 1), "[softmax] [cost]"), path, names=list("rgb")).classify(pixel, top=2)
    tree = build(net((3, 1, 1), "[softmax] tree=t.tree"), path, names=list("rgb")).classify(pixel)
    assert (flat.labels, tree.labels) == (["r", "b"], ["b", "g"])
    assert_allclose(flat.confidence, powers[:2] / powers.sum(), rtol=1e-5)
    assert_allclose(tree.confidence, powers[1:] / powers[1:].sum(), rtol=1e-5)


def test_kept_results_threads_and_pickles_give_the_serial_answers(path):
    model, inputs = build(DETECTOR, path), [noise(3, 32, 32, seed=seed) for seed in range(16)]
    kept = [model.forward(x) for x in inputs]
    assert_allclose(kept, [build(DETECTOR).forward(x) for x in inputs], atol=1e-4)
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(model.forward, inputs)), kept)
    assert_array_equal(pickle.loads(pickle.dumps(model)).forward(inputs[0]), kept[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.forward(noise(32, 32, 3)), r"floats of shape \(3, 32, 32\)"),
        (lambda model: model.forward(np.zeros((3, 32, 32), np.uint8)), "not uint8"),
        (lambda model: model.detect(PICTURE, threshold=25), "threshold must be .* from 0 to 1, not 25"),
        (lambda model: model.detect(PICTURE, nms=np.nan), "nms must be"),
        (lambda model: model.detect(PICTURE, classes=["dogs"]), "did you mean 'dog'"),
        (lambda model: model.detect(PICTURE, classes=[2]), "it has 0 to 1"),
        (lambda model: model.classify(PICTURE), "use detect"),
        (lambda _: build(net((3, 1, 1), "[softmax]")).detect(PICTURE), "use classify"),
        (lambda _: build(net((3, 1, 1), "[softmax]")).classify(PICTURE, top=0), "top must be"),
        (lambda _: build(DETECTOR, "gpu"), "no path 'gpu'"),
        (lambda _: build(DETECTOR, threads=0), "threads must be"),
    ],
)
def test_misuse(call, message):
    with pytest.raises(DarkpyError, match=message):
        call(build(DETECTOR, names=["cat", "dog"]))


def test_an_overflow_is_an_error_and_not_an_empty_picture(path):
    model = build(DETECTOR)
    huge = {layer: {**own, "weights": own["weights"] * 1e18} for layer, own in model.arrays.items()}
    with pytest.raises(DarkpyError, match="overflowed"):
        Model(model.graph, huge, path=path).detect(np.full((9, 9, 3), 200, np.uint8))


@pytest.mark.parametrize("classes", [1, np.int64(1), "dog", "1", [1]])
def test_one_class_needs_no_list(seeing, classes):
    assert seeing((0.5, 0.5, 0.5, 0.5, 0.9, 0.8)).detect(PICTURE, classes=classes).labels == ["dog"]


def test_a_network_of_four_channels_gets_the_alpha(path):
    graph = graph_of(net((4, 4, 4), "[avgpool]"))
    best = Model(graph, {}, path=path).classify(np.full((9, 9, 4), [10, 20, 30, 99], np.uint8))
    assert_allclose(best.confidence * 255, [99, 30, 20, 10], rtol=1e-5)
