"""darkpy.dnn alone, beside any OpenCV, and against OpenCV 4's Darknet reader."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from helpers import DETECTOR, build, net, noise, write_model
from numpy.testing import assert_allclose, assert_array_equal

from darkpy import DarkpyError, DarkpyWarning, dnn
from darkpy.dnn.net import MODELS_KEPT

BODY = """
[convolutional] batch_normalize=1 filters=8 size=3 stride=2 pad=1 activation=leaky
[route] layers=-1 groups=2 group_id=1
[convolutional] batch_normalize=1 filters=8 size=3 stride=2 pad=1 activation=mish
[dropout] [shortcut] from=-2 activation=leaky [maxpool] size=2 stride=2
"""
FEED = "[convolutional] filters=16 size=1 activation={} "
YOLO = FEED + "[yolo] mask={} anchors=6,8,14,10,9,20,22,18 classes=3 num=4 {} "
NECK = "[route] layers=5 [upsample] stride=2 [route] layers=-1,2 "
HEADS = {
    "yolo": YOLO.format("linear", "2,3", "scale_x_y=1.05") + NECK + YOLO.format("linear", "0,1", ""),
    "new_coords": YOLO.format("logistic", "1,3", "new_coords=1 scale_x_y=2"),
    "region": FEED.format("linear") + "[region] anchors=1,2,3,2.5 classes=3 num=2 softmax=1",
}
CLASSIFIERS = ["[avgpool] [softmax] [cost]", "[connected] output=5 activation=linear [softmax]"]
EPSILON = 1e-4  # OpenCV adds 1e-6 to each variance, and Darknet 1e-5
read = partial(dnn.readNetFromDarknet, path="im2row")


def frame(height=90, width=120, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)


def files(folder, text=DETECTOR):
    cfg = write_model(folder, text)
    return str(cfg), str(cfg.with_suffix(".weights"))


def outputs(network, blob):
    network.setInput(blob)
    return network.forward(network.getUnconnectedOutLayersNames())


def usual_script(module, network, blob, threshold=0.3):
    names = network.getLayerNames()
    network.setPreferableBackend(module.DNN_BACKEND_OPENCV)
    network.setPreferableTarget(module.DNN_TARGET_CPU)
    network.setInput(blob)
    boxes, scores, classes = [], [], []
    for rows in network.forward([names[i - 1] for i in network.getUnconnectedOutLayers()]):
        for row in rows:
            if row[5:].max() > threshold:
                x, y, width, height = row[:4] * [120, 90, 120, 90]
                boxes.append([x - width / 2, y - height / 2, width, height])
                scores.append(float(row[5:].max()))
                classes.append(row[5:].argmax())
    return np.array([[*boxes[i], scores[i], classes[i]] for i in module.NMSBoxes(boxes, scores, 0.3, 0.5)])


@pytest.fixture
def cv4():
    cv2 = pytest.importorskip("cv2")
    if not hasattr(cv2.dnn, "readNetFromDarknet"):
        pytest.skip("needs OpenCV 4")
    return cv2.dnn


@pytest.fixture
def pair(cv4, tmp_path):
    """Makes our net and OpenCV's from the same files."""

    def make(layers):
        model = files(tmp_path, net((3, 32, 32), BODY + layers))
        return read(*model), cv4.readNetFromDarknet(*model)

    return make


# Against OpenCV


@pytest.mark.parametrize("layers", [*HEADS.values(), *CLASSIFIERS], ids=[*HEADS, "pooled", "connected"])
def test_names_and_ids_are_opencvs(pair, layers):
    ours, theirs = pair(layers)
    assert ours.getLayerNames() == theirs.getLayerNames()
    assert ours.getUnconnectedOutLayersNames() == theirs.getUnconnectedOutLayersNames()
    assert_array_equal(ours.getUnconnectedOutLayers(), theirs.getUnconnectedOutLayers(), strict=True)
    assert [ours.getLayerId(name) for name in ("bn_2", "x")] == [theirs.getLayerId("bn_2"), -1]
    for key in [*range(len(ours.getLayerNames()) + 1), "bn_2", ours.getUnconnectedOutLayers()[0]]:
        mine, real = (
            (layer.name, layer.type, layer.outputNameToIndex("im_info"), layer.outputNameToIndex("data"))
            for layer in (ours.getLayer(key), theirs.getLayer(key))
        )
        assert mine == real


@pytest.mark.parametrize("options", [(0.3, 0.4), (0.3, 0.4, 5), (0.1, 0.2, 0, 0.1), (0.2, 0.3, 0, 0.5, 1)])
def test_soft_nms_is_opencvs(cv4, options):
    rng = np.random.default_rng(0)
    boxes, scores = rng.integers(5, 40, (60, 4)).tolist(), rng.random(60, np.float32)
    ours, theirs = (module.softNMSBoxes(boxes, scores, *options) for module in (dnn, cv4))
    assert_array_equal(ours[1], theirs[1], strict=True)
    assert_allclose(ours[0], theirs[0], 1e-5, strict=True)
    assert dnn.softNMSBoxes(boxes, scores, 1, 0.5) == cv4.softNMSBoxes(boxes, scores, 1, 0.5) == ((), ())


def test_an_8_bit_blob_is_scaled_by_set_input_as_in_opencvs_sample(cv4, pair):
    rows = []
    for module, network in zip((dnn, cv4), pair(HEADS["yolo"]), strict=True):
        blob = module.blobFromImage(frame(32, 32), size=(32, 32), swapRB=True, ddepth=0)
        assert blob.dtype == np.uint8
        network.setInput(blob, scalefactor=0.00392, mean=[9, 0, 30])
        rows.append(network.forward(network.getUnconnectedOutLayersNames())[0][:, :5])
    assert_allclose(*rows, EPSILON, EPSILON)


def test_the_only_target_is_the_cpu():
    assert dnn.getAvailableTargets(dnn.DNN_BACKEND_OPENCV).tolist() == [dnn.DNN_TARGET_CPU]
    assert dnn.getAvailableTargets(dnn.DNN_BACKEND_CUDA) == ()


def test_winograd_can_be_turned_off(tmp_path):
    pytest.importorskip("llvmlite")
    network = read(
        *files(tmp_path, net((64, 24, 24), "[convolutional] filters=64 size=3 pad=1")), path="fused"
    )
    for enabled in True, False:
        network.enableWinograd(enabled)
        outputs(network, noise(1, 64, 24, 24))
        (model,) = network._models.values()
        assert (
            any("winograd" in stage.family for each in model.engine.plan.kernels for stage in each.stages)
            == enabled
        )


@pytest.mark.parametrize("shape", [(1, 3, 32, 32), (1, 3, 48, 80), (2, 3, 64, 32)])
@pytest.mark.parametrize("head", HEADS)
def test_rows_are_opencvs_but_for_its_zeroing_of_low_scores(pair, head, shape):
    ours, theirs = (outputs(network, noise(*shape)) for network in pair(HEADS[head]))
    assert type(ours) is type(theirs)
    for a, b in zip(ours, theirs, strict=True):
        low = (a[..., 5:] > 0) & (a[..., 5:] <= (0.001 if head == "region" else 0.2))
        assert head == "region" or low.any()
        a[..., 5:][low] = 0
        assert_allclose(a, b, EPSILON, EPSILON, strict=True)


@pytest.mark.parametrize("size", [(32, 32), (80, 48)])
@pytest.mark.parametrize("head", HEADS)
def test_the_usual_script_finds_opencvs_boxes(cv4, pair, head, size):
    ours, theirs = pair(HEADS[head])
    blob = cv4.blobFromImage(frame(), 1 / 255, size, swapRB=True)
    expected = usual_script(cv4, theirs, blob)
    assert len(expected) > 1
    assert_allclose(usual_script(dnn, ours, blob), expected, EPSILON, 120 * EPSILON)


@pytest.mark.parametrize(("nms", "across"), [(0, False), (0.4, False), (0.4, True)])
@pytest.mark.parametrize("head", HEADS)
def test_detection_model_finds_opencvs_boxes(cv4, pair, head, nms, across):
    results = []
    for module, network in zip((dnn, cv4), pair(HEADS[head]), strict=True):
        model = module.DetectionModel(network)
        model.setInputParams(size=(80, 48), scale=1 / 255, swapRB=True)
        model.setNmsAcrossClasses(across)
        image = frame(48, 80)  # needs no resize, so both make the same blob
        results.append(model.detect(image, confThreshold=0.3, nmsThreshold=nms))
        assert model.detect(image, 1.0, nms) == ((), (), ())
    assert len(results[1][0]) > 1
    for a, b in zip(*results, strict=True):
        assert_allclose(a, b, EPSILON, strict=True)


@pytest.mark.parametrize(
    ("layers", "name"),
    [*((text, "") for text in CLASSIFIERS), (HEADS["yolo"], "leaky_5"), (HEADS["yolo"], "conv_6")],
)
def test_other_layers_give_opencvs_tensors(pair, layers, name):
    ours, theirs = pair(layers)
    for network in ours, theirs:
        network.setInput(noise(2, 3, 32, 32), scalefactor=0.5, mean=(1, 0, -1))
    assert_allclose(ours.forward(name), theirs.forward(name), EPSILON, EPSILON, strict=True)


@pytest.mark.parametrize("crop", [False, True])
@pytest.mark.parametrize("shape", [(576, 768, 3), (33, 100, 3), (7, 5, 4), (1, 1, 3), (96, 160, 1)])
def test_a_blob_is_within_one_grey_level_of_opencvs(shape, crop):
    cv2 = pytest.importorskip("cv2")
    options = {"size": (80, 48), "swapRB": shape[2] > 1, "crop": crop}
    images = [frame(*shape), frame(50, 61, shape[2])[::-1, 3:]]
    ours, theirs = (module.blobFromImages(images, **options) for module in (dnn, cv2.dnn))
    assert_allclose(ours, theirs, rtol=0, atol=1, strict=True)
    assert_array_equal(ours, np.rint(ours))


@pytest.mark.parametrize("mean", [(104, 117, 123), 5])
def test_a_blob_of_floats_is_opencvs(cv4, mean):
    arguments = frame().astype(np.float32), 1 / 255, (50, 70), mean, True
    assert_allclose(dnn.blobFromImage(*arguments), cv4.blobFromImage(*arguments), atol=1e-4, strict=True)


@pytest.mark.parametrize("options", [{}, {"top_k": 40}, {"eta": 0.99}])
@pytest.mark.parametrize("threshold", [0.0, 0.3, 0.5, 0.8])
def test_nms_keeps_opencvs_boxes(cv4, options, threshold):
    rng = np.random.default_rng(0)
    boxes, scores = rng.integers(1, 30, (300, 4)).tolist(), rng.random(300).round(2).tolist()
    for name, extra in ("NMSBoxes", []), ("NMSBoxesBatched", [rng.integers(0, 3, 300).tolist()]):
        ours, theirs = (
            getattr(m, name)(boxes, scores, *extra, 0.3, threshold, **options) for m in (dnn, cv4)
        )
        assert_array_equal(ours, theirs, strict=True)


def test_constants_are_opencvs(cv4):
    names = [name for name in dir(cv4) if name.startswith(("DNN_BACKEND", "DNN_TARGET"))]
    assert [getattr(dnn, name) for name in names] == [getattr(cv4, name) for name in names]


# With or without OpenCV


def test_opencv_is_never_imported(tmp_path):
    code = """if True:
        import sys, numpy
        from darkpy import dnn
        model = dnn.DetectionModel(*sys.argv[1:]).setInputSize(32, 32).setInputScale(1 / 255)
        assert len(model.detect(numpy.zeros((40, 50, 3), "uint8"), 0.01, 0.4)[0])
        assert "cv2" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code, *files(tmp_path)], check=True)


def test_rows_hold_what_detect_finds_with_no_floor(tmp_path):
    image = frame(32, 32)
    (rows,) = outputs(read(*files(tmp_path)), dnn.blobFromImage(image, 1 / 255))
    expected = build(DETECTOR).detect(image, threshold=0, nms=1).confidence
    assert rows.shape == (32, 7) and expected.min() < 0.2
    assert_allclose(np.sort(rows[:, 5:], axis=None)[::-1], expected, atol=1e-5)


def test_every_way_to_name_a_model_gives_the_same_net(tmp_path):
    cfg, weights = files(tmp_path)
    (tmp_path / "m.names").write_text("names\nthat\ndo not fit\n")
    text, stored = b"\xef\xbb\xbf" + DETECTOR.encode(), np.fromfile(weights, np.uint8)
    read_net = partial(dnn.readNet, path="im2row")
    (expected,) = outputs(read(cfg, weights), noise(1, 3, 32, 32))
    for network in (
        read(cfgFile=tmp_path / "m.cfg", darknetModel=weights),
        read(text, stored),
        read(bufferCfg=bytearray(text), bufferModel=stored.tobytes()),
        read_net(weights, cfg),
        read_net(cfg, weights, "Darknet"),
        read_net(model=weights, config=cfg),
        read_net("darknet", stored, text),
        read_net("darknet", stored, bufferConfig=text),
        read_net("darknet", bufferModel=stored, bufferConfig=text),
        read_net(framework="darknet", bufferModel=stored, bufferConfig=text),
    ):
        assert_array_equal(outputs(network, noise(1, 3, 32, 32))[0], expected)


def test_a_blob_samples_pixel_centres_then_swaps_subtracts_and_scales():
    image = np.array([[[0, 10, 20], [100, 10, 60]]], np.uint8)
    blob = dnn.blobFromImage(image, 2, (4, 1), (20, 1, 0), swapRB=True)
    assert blob.tolist() == [[[[0, 20, 60, 80]], [[18] * 4], [[0, 50, 150, 200]]]]
    assert_array_equal(dnn.blobFromImage(image[..., 0], size=(0, 0)), [[[[0, 100]]]])


def test_nms_of_nothing_is_an_empty_tuple():
    assert dnn.NMSBoxes([], [], 0.5, 0.4) == dnn.NMSBoxes([[0, 0, 5, 5]], [0.5], 0.5, 0.4) == ()


def test_only_the_sizes_used_last_are_kept(tmp_path):
    network = read(*files(tmp_path))
    first = outputs(network, noise(1, 3, 32, 32))[0]
    (model,), copy = network._models.values(), first.copy()
    for width in range(40, 104, 8):
        assert outputs(network, noise(1, 3, 32, width))[0].shape == (width, 7)
        outputs(network, noise(1, 3, 32, 32, seed=width))
    assert len(network._models) == MODELS_KEPT and model in network._models.values()
    assert_array_equal(first, copy)


def test_the_single_setters_do_what_set_input_params_does(tmp_path):
    network = read(*files(tmp_path))
    whole, single = dnn.DetectionModel(network), dnn.DetectionModel(network=network)
    whole.setInputParams(1 / 255, (48, 32), (1, 2, 3), True, True)
    single.setInputScale([1 / 255] * 3).setInputMean((1, 2, 3)).setInputSwapRB(True).setInputCrop(True)
    for resize in partial(single.setInputSize, (48, 32)), partial(single.setInputSize, width=48, height=32):
        assert_array_equal(resize().predict(frame()), whole.predict(frame()))


def test_a_gpu_target_warns(tmp_path):
    with pytest.warns(DarkpyWarning, match="runs on the CPU"):
        read(*files(tmp_path)).setPreferableTarget(dnn.DNN_TARGET_CUDA)


MISTAKES = {
    "call setInput": lambda n: n.forward(),
    r"must be \(N, 3, H, W\)": lambda n: n.setInput(frame()),
    "did you mean 'yolo_4'": lambda n: (n.setInput(noise(1, 3, 32, 32)), n.forward("yolo_5")),
    "merged into leaky_1": lambda n: (n.setInput(noise(1, 3, 32, 32)), n.forward("conv_0")),
    "not finite": lambda n: outputs(n, noise(1, 3, 32, 32) * np.nan),
    "size is not set": lambda n: dnn.DetectionModel(n).detect(frame()),
    "imread gives None": lambda n: dnn.blobFromImage(None),
    "one number of channels": lambda n: dnn.blobFromImages([frame(), frame(channels=1)]),
    "from 1 up, not -1": lambda n: dnn.blobFromImage(frame(), size=(-1, 5)),
    "2 scores": lambda n: dnn.NMSBoxes([[0, 0, 1, 1]], [1, 1], 0.5, 0.5),
    "keep cv2.dnn": lambda n: dnn.readNet("m.onnx"),
    "not 'caffe'": lambda n: dnn.readNet("caffe", b"", b""),
    "both as buffers": lambda n: dnn.readNetFromDarknet(DETECTOR.encode()),
    "weights buffer .* a web page": lambda n: dnn.readNetFromDarknet(DETECTOR.encode(), b"<html>"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_explained(tmp_path, message):
    with pytest.raises(DarkpyError, match=message):
        MISTAKES[message](read(*files(tmp_path)))


def test_a_connected_layer_fixes_the_size(tmp_path):
    network = read(*files(tmp_path, net((3, 32, 32), CLASSIFIERS[1])))
    with pytest.raises(DarkpyError, match="weights for a blob of 32x32x3, not 64x32x3"):
        outputs(network, noise(1, 3, 32, 64))
