"""Tracks, crossings, zones and blur, on clips whose objects are known."""

import csv
import json
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from cameras import picture, see_squares
from helpers import DETECTOR, build
from PIL import Image
from runs import noise, run, three_photos  # noqa: F401

import darkpy
from darkpy.pipeline.frame import Frame, Timing

av = pytest.importorskip("av")
pytest.importorskip("scipy")

from darkpy.pipeline.track import Tracking  # noqa: E402

# Colour, first frame, pixels a frame, and row. In each row one hides another, once on the line.
WALKERS = [
    *((0, 0, 3, 10), (1, 0, -3, 12)),
    *((0, 20, 4, 50), (0, 0, -2, 50)),
    *((2, 10, 2, 90), (1, 60, 5, 90)),
    (2, 70, -6, 130),
]


@pytest.fixture(autouse=True)
def sees_squares(monkeypatch):
    monkeypatch.setattr(darkpy.Model, "detect", see_squares)


def street(name="street.mp4", frames=200):
    with av.open(name, "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "10"}, width=320, height=160, pix_fmt="yuv444p")
        for n in range(frames):
            squares = [(c, (-20 if v > 0 else 320) + v * (n - start), row) for c, start, v, row in WALKERS]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(squares, (320, 160)))))
        container.mux(stream.encode())
    return name


@pytest.mark.parametrize("every", [1, 2, 4])
def test_the_count_is_exact(every):
    results = darkpy.detect_all(build(DETECTOR), street(), every=every, lines=[(160, 0, 160, 160)])
    found = [each for _, each in results]
    passed = [crossing for each in found for crossing in each.crossings]
    expected = Counter(
        (["red", "green", "<b>blue</b>"][c], "right" if v > 0 else "left") for c, _, v, _ in WALKERS
    )
    assert Counter((crossing.label, crossing.direction) for crossing in passed) == expected
    ids = {one.track_id for each in found for one in each}
    assert ids == {None, *range(1, 8)} == {None, *(crossing.track_id for crossing in passed)}


def test_the_command_reports_tracks_and_crossings():
    result = run(street(), street("again.mp4"), "--threshold=0.25", "--line=0.5,0,0.5,1", "-o", "r.jsonl")
    records = [json.loads(line) for line in Path("r.jsonl").read_text().splitlines()]
    assert sum(len(record["crossings"]) for record in records) == 14
    assert {one["track_id"] for record in records for one in record["detections"]} == {None, *range(1, 8)}
    first, header, *rows = (line.split() for line in result.stderr.splitlines())
    assert (
        first[:3] == ["400", "frames", "in"] and " ".join(header[2:]) == "distinct line 0 left line 0 right"
    )
    assert {row[0]: row[2:] for row in rows}["red"] == ["6", "2", "4"]
    assert "#1 went" in run("street.mp4", "--line", "(160, 0), (160, 160)").stdout


def test_csv_and_drawings_gain_the_numbers():
    rows = list(
        csv.DictReader(run(street(frames=20), "--track", "--format=csv", "--save=a").stdout.splitlines())
    )
    assert (rows[0]["track_id"], rows[-1]["track_id"] in "1234") == ("", True) and rows[-1]["track_id"]
    run("street.mp4", "--save=b"), run("street.mp4", "--save=c", "--hide-labels")
    last = [list(darkpy.frames(f"{folder}/street.mp4"))[-1].read().astype(int) for folder in "abc"]
    inked = [(abs(pixels - 100).max(axis=2) > 60).sum() for pixels in last]
    assert inked[0] > inked[1] > inked[2]


def follow(steps, lines=(), name="camera", tracking=None):
    """Feed (time, [(label, confidence, x, y)]) to a tracker. Each box is 40 pixels a side."""
    tracking = tracking or Tracking(0.25, lines)
    for number, (time, objects) in enumerate(steps):
        labels, scores, *centre = zip(*objects, strict=True) if objects else ([], [], [], [])
        boxes = np.tile(np.float32(centre).T, 2) + np.float32([-20, -20, 20, 20])
        found = darkpy.Detections(
            np.zeros(len(labels), int), np.float32(scores), [*labels], boxes, (640, 480)
        )
        yield tracking.update(Frame(name, None, number, Timing(Fraction(time), 10, 1), live=True), found)


def test_a_track_survives_dropped_frames_a_weak_box_and_another_name():
    times = [0, 0.3, 0.35, 0.4, 1.2, 1.25, 1.3, 2.4]
    steps = [
        (t, [("truck" if t == 1.25 else "car", 0.15 if t == 1.3 else 0.9, 50 + 200 * t, 99)]) for t in times
    ]
    assert [found.track_id for found in follow(steps)] == [[None], [None], [1], [1], [1], [1], [], [1]]


def test_an_object_that_appears_long_after_another_left_is_new():
    steps = [(t / 10, [("a", 0.9, 99, 99)] * (t < 5 or t > 40)) for t in range(45)]
    assert list(follow(steps))[-1].track_id == [2]


def test_each_camera_has_its_own_tracks():
    tracking = Tracking(0.25)
    one, other = (
        follow([(t / 10, [("a", 0.9, x, 99)]) for t in range(4)], (), str(x), tracking) for x in (50, 400)
    )
    assert [(a.track_id, b.track_id) for a, b in zip(one, other, strict=True)][-1] == ([1], [1])


@pytest.mark.parametrize(
    ("line", "way", "directions"),
    [
        ((0, 100, 200, 100), [80, 90, 99, 101, 98, 102, 99, 110, 120], ["down"]),
        ((200, 100, 0, 100), [80, 90, 99, 110, 120, 110, 99, 90], ["down", "up"]),
        ((0, 100, 200, 100), [80, 90, 99, 102, 90], []),
        ((120, 100, 200, 100), [80, 90, 99, 110, 120], []),
    ],
    ids=["wavering", "there and back", "touching", "past the end"],
)
def test_what_counts_as_a_crossing(line, way, directions):
    results = follow([(t / 5, [("a", 0.9, 100, y)]) for t, y in enumerate(way)], [line])
    assert [crossing.direction for found in results for crossing in found.crossings] == directions


def test_a_zone_keeps_what_is_inside():
    Image.fromarray(picture([(0, 2, 2), (1, 38, 2), (2, 38, 40)])).save("three.png")
    notched = "0,0 96,0 96,64 70,64 48,5 30,64 0,64"
    for zones, labels in ([notched], ["red"]), ([notched, "0,.5,1,.5,.5,1"], ["<b>blue</b>", "red"]):
        record = json.loads(run("three.png", "--format=json", *(f"--zone={zone}" for zone in zones)).stdout)
        assert sorted(one["label"] for one in record["detections"]) == labels


@pytest.mark.parametrize(
    "option", ["--zone=1,2,3,4", "--zone=0,0,5,5,9,9", "--line=1,2,3", "--line=5,5,5,5", "--line=a,b,c,nan"]
)
def test_bad_points_are_refused(option):
    assert f"a {option[2:6]} " in run("in/1.png", option, status=2).stderr


def test_blur_hides_objects_in_every_saved_picture(monkeypatch):
    found = darkpy.Detections(np.zeros(1, int), np.ones(1), ["a"], np.float32([[8, 8, 72, 40]]), (80, 48))
    monkeypatch.setattr(darkpy.Model, "detect", lambda *_, **__: found)
    run("in/1.png", "--blur", "--hide-labels", "--save=a", "--crops=b", "--export=c")
    drawn, crop, exported = (
        np.asarray(Image.open(name)) for name in ("a/1.png", "b/1.0-a.jpg", "c/images/1.png")
    )
    assert max(drawn[12:36, 12:68].std(), crop.std(), exported[8:40, 8:72].std()) < noise(0).std() / 5
    np.testing.assert_array_equal(exported[:8], noise(0)[:8])
