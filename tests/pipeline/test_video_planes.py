"""A network that samples a large video's planes finds just what it would in the converted frames."""

import platform

import numpy as np
import pytest
from helpers import DETECTOR, build

import darkpy

pytest.importorskip("av")
import av

from darkpy.pipeline.video import planes
from darkpy.pipeline.video.pixels import Orientation

pytestmark = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="FFmpeg rounds colours differently here"
)


def picture(width=1280, height=720, form="yuv420p", **tags):
    made = av.VideoFrame(width, height, form)
    for seed, plane in enumerate(made.planes):
        plane.update(np.random.default_rng(seed).bytes(plane.buffer_size))
    for tag, value in tags.items():
        setattr(made, tag, value)
    return made


def record(file, width=1280, height=720, options=None, **tags):
    with av.open(str(file), "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "ultrafast", **(options or {})})
        for key, value in {"width": width, "height": height, **tags}.items():
            setattr(stream.codec_context, key, value)
        container.mux(stream.encode(picture(width, height, **tags)) + stream.encode())
    return file


def assert_same(found, expected):
    assert found.size == expected.size and len(expected) > 20
    np.testing.assert_array_equal(found.confidence, expected.confidence)
    np.testing.assert_array_equal(found.xyxy, expected.xyxy)


@pytest.fixture(scope="module")
def model():
    return build(DETECTOR, None)


@pytest.mark.parametrize("colorspace", [1, 2, 6, 9])
@pytest.mark.parametrize("color_range", [1, 2], ids=["limited", "full"])
def test_every_standard_of_colour(model, tmp_path, colorspace, color_range):
    file = record(tmp_path / "v.mp4", 1282, colorspace=colorspace, color_range=color_range)
    ((frame, found),) = darkpy.detect_all(model, file, threshold=0.01)
    assert frame.yuv
    assert_same(found, model.detect(frame.read(), 0.01))


@pytest.mark.parametrize(
    ("cfg", "path", "options"),
    [
        (DETECTOR, None, {"letterbox": True}),
        (DETECTOR.replace("=32", "=320"), None, {"tile": True, "threshold": 0.4}),
        (DETECTOR.replace("channels=3", "channels=1"), None, {}),
        (DETECTOR.replace("channels=3", "channels=4"), None, {}),
        (DETECTOR, "im2row", {}),
    ],
    ids=["letterbox", "tiles", "grey", "alpha", "NumPy"],
)
def test_other_ways_to_look(cfg, path, options):
    model, yuv = build(cfg, path), planes.planes_of(picture(), Orientation(), "v")
    options = {"threshold": 0.01} | options
    assert_same(model.detect(yuv, **options), model.detect(yuv.convert(), **options))


@pytest.mark.parametrize(
    "kind",
    [
        {"width": 640},
        {"height": 721},
        {"width": 1281},
        {"form": "yuv422p"},
        {"form": "yuv420p10le"},
        {"color_trc": 18},
        {"colorspace": 7},  # SMPTE 240M, which is not among the standards that are tried
        {"colorspace": 8},  # YCgCo, which FFmpeg cannot convert
    ],
    ids=str,
)
def test_other_pictures_are_left_to_ffmpeg(kind):
    assert planes.planes_of(picture(**kind), Orientation(), "v") is None


def test_an_interlaced_video_is_left_to_ffmpeg(tmp_path):
    (frame,) = darkpy.frames(record(tmp_path / "v.mp4", options={"x264-params": "interlaced=1"}))
    assert frame.yuv is None


@pytest.mark.parametrize("orientation", [Orientation(1), Orientation(2), Orientation(0, True)])
def test_a_turned_picture_is_left_to_ffmpeg(orientation):
    assert planes.planes_of(picture(), orientation, "v") is None
