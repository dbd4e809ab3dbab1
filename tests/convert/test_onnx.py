import json
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import DETECTOR, net, noise, write_model

import darkpy
from darkpy import DarkpyError
from darkpy.convert import convert_model
from darkpy.graph.activations import ACTIVATIONS

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
from darkpy.convert.onnx import decoded, layers, nms  # noqa: E402

CONV = "[convolutional] filters=8 size=3 pad=1 activation=linear "
ANCHORS = "num=2 anchors=3,4,5,2 classes=5 "


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("kinds.tree").write_text("animal -1\ncar -1\ncat 0\ndog 0\npug 3\n")


def exported(cfg, names=None, **options):
    """The model in darkpy and in ONNX Runtime."""
    write_model(".", cfg, names=names)
    convert_model("m.weights", "m.onnx", **options)
    onnx.checker.check_model("m.onnx", full_check=True)
    model = darkpy.load("m.cfg", path="im2col", size=options.get("size"))
    return model, onnxruntime.InferenceSession("m.onnx")


def assert_same(cfg, **options):
    model, session = exported(cfg, **options)
    batch = 3 * noise(3, *model.graph.input)
    outputs = session.run(None, {"images": batch})
    for i, x in enumerate(batch):
        expected = model.forward(x)
        if model.graph.heads and not options.get("raw"):
            expected = decoded(model.graph, expected)
        for ours, theirs in zip(expected, outputs, strict=True):
            np.testing.assert_allclose(theirs[i], ours, rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name):
    assert_same(net((2, 5, 5), f"[activation] activation={name}"))


@pytest.mark.parametrize(
    "sections",
    [
        "[convolutional] filters=6 groups=2 size=3 pad=1 dilation=2 stride_x=2 batch_normalize=1",
        "[convolutional] size=3 paddings=1,2,0,3",
        "[convolutional] size=3 paddings=1,2,0,3 pad_value=0.5",
        "[convolutional] size=3 paddings=1,2,0,3 pad_mode=reflect",
        "[convolutional] size=3 paddings=6,2,0,3 pad_mode=symmetric",
        "[convolutional] size=3 pad=1 stride=2 antialiasing=1",
        CONV + CONV + CONV + "share_index=-1",
        "[connected] output=3 batch_normalize=1 [batchnorm] [dropout]",
        "[local] filters=3 size=3 stride=2 pad=1",
        "[maxpool] size=2 stride=1 [local_avgpool] size=3 stride=2",
        "[maxpool] maxpool_depth=1 out_channels=3",
        CONV + "[avgpool] [scale_channels] from=-2",
        CONV + CONV + "[route] layers=0,1 groups=2 group_id=1 [sam] from=0",
        CONV + CONV + "[shortcut] from=0,1 weights_type=per_channel weights_normalization=softmax",
        CONV + "[convolutional] filters=3 stride=2 [shortcut] from=0 alpha=0.5 beta=2",
        "[convolutional] filters=3 stride=2 [upsample] " + CONV + "[shortcut] from=0 alpha=0.5",
        "[upsample] stride=3 scale=2 [upsample] stride=-4",
        "[reorg] stride=2 [reorg] stride=2 reverse=1 [reorg3d] stride=2",
        "[crop] crop_height=3 crop_width=5 [l2norm]",
        "[activation] activation=normalize_channels",
        "[activation] activation=normalize_channels_softmax_maxval",
        "[softmax] groups=4 temperature=2",
        "[connected] output=5 [softmax] tree=kinds.tree",
    ],
)
def test_layers(sections):
    assert_same(net((4, 6, 8), sections))


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    ("filters", "head"),
    [
        (20, "[yolo] " + ANCHORS + "scale_x_y=1.2 [convolutional] filters=20 [yolo] " + ANCHORS),
        (20, "[logistic] [yolo] new_coords=1 scale_x_y=2 " + ANCHORS),
        (28, "[gaussian_yolo] yolo_point=left_top " + ANCHORS),
        (20, "[region] classfix=-1 " + ANCHORS),
        (20, "[region] softmax=1 background=1 " + ANCHORS),
        (20, "[region] tree=kinds.tree " + ANCHORS),
        (4, "[connected] output=52 [detection] side=2 num=2 classes=3 coords=4 sqrt=1 softmax=1"),
    ],
)
def test_heads(filters, head, raw):
    assert_same(net((3, 4, 6), f"[convolutional] filters={filters} activation=tanh {head}"), raw=raw)


def test_boxes_are_those_of_detect_before_nms():
    model, session = exported(DETECTOR, size=(64, 32))
    picture = np.random.default_rng(0).integers(0, 256, (32, 64, 3), np.uint8)
    images = picture.transpose(2, 0, 1)[None] / np.float32(255)
    boxes, scores = (output[0] for output in session.run(["boxes", "scores"], {"images": images}))
    found = model.detect(picture, threshold=0, nms=1)
    ours = np.column_stack([found.xyxy, found.confidence])[found.class_id == 1]
    theirs = np.column_stack([boxes.clip(0, [64, 32, 64, 32]), scores[:, 1]])
    np.testing.assert_allclose(theirs[np.argsort(-scores[:, 1])], ours, atol=1e-3)


def test_the_metadata_says_how_to_feed_the_model():
    _, session = exported(DETECTOR.replace("[net]", "[net]\nletter_box=1"), names=["猫", "café"])
    about = session.get_modelmeta().custom_metadata_map
    assert (json.loads(about["names"]), about["resize"]) == (["猫", "café"], "letterbox")


def test_a_wrong_graph_leaves_no_file(monkeypatch):
    monkeypatch.setitem(layers.FUSED, "leaky", layers.FUSED["relu"])
    with pytest.raises(DarkpyError, match="differ"):
        exported(DETECTOR)
    assert not list(Path().glob("*.onnx"))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "darkpy.convert.onnx")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(DarkpyError, match=r"\[onnx\]"):
        exported(DETECTOR)


@pytest.mark.parametrize("kind", ["default", "greedynms", "diounms\nbeta_nms=1.5"])
@pytest.mark.parametrize("size", [(32, 32), (160, 96)])
def test_nms_in_the_graph_gives_what_detect_does(kind, size):
    cfg = DETECTOR.replace("6,8, 14,10", "26,28, 34,30") + f"nms_kind={kind}"
    model, session = exported(cfg, nms=True, threshold=0.2, iou=0.3, size=size)
    pictures = np.random.default_rng(0).integers(0, 256, (2, size[1], size[0], 3), np.uint8)
    (batch,) = session.run(None, {"images": pictures.transpose(0, 3, 1, 2).astype(np.float32) / 255})
    for picture, rows in zip(pictures, batch, strict=True):
        found = model.detect(picture, 0.2, 0.3)
        assert 0 < len(found) < len(model.detect(picture, 0.2, 1)) <= nms.CANDIDATES
        expected = np.column_stack([found.xyxy, found.confidence, found.class_id])
        np.testing.assert_allclose(rows[: len(found)], expected, atol=1e-3)
        assert not rows[len(found) :].any()


def test_the_check_notices_wrong_suppression(monkeypatch):
    monkeypatch.setattr(nms, "_survivors", lambda beats, passed: passed)
    with pytest.raises(DarkpyError, match="was not written"):
        exported(DETECTOR, nms=True, threshold=0.99, iou=0.1)


@pytest.mark.parametrize(
    ("cfg", "options", "message"),
    [
        (DETECTOR, {"nms": True, "raw": True}, "cannot be used with --nms"),
        (DETECTOR, {"threshold": 0}, "settings of --nms"),
        (DETECTOR, {"nms": True, "iou": 45}, "from 0 to 1"),
        (net((3, 8, 8), CONV + "[avgpool] [softmax]"), {"nms": True}, "without --nms"),
    ],
    ids=["raw", "no nms", "range", "classifier"],
)
def test_nms_is_refused_where_it_means_nothing(cfg, options, message):
    with pytest.raises(DarkpyError, match=message):
        exported(cfg, **options)
