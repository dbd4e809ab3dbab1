import io
import itertools
import os
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import DETECTOR, build
from PIL import Image

import darkpy
from darkpy.pipeline.job import Job
from darkpy.pipeline.parallel import AHEAD, ordered
from darkpy.pipeline.sources import files

TREE = ["in/B.PNG", "in/a[1].jpg", "in/z.jpg", "in/sub/c.jpg"]


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for width, name in enumerate([*TREE, "in/._z.jpg", "in/.cache/d.jpg"], 10):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (width, 8)).save(name)
    Path("in/z.txt").touch()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("in", TREE),
        ("in/*.jpg", TREE[1:3]),
        ("in/**", sorted(TREE)),
        (TREE[1], TREE[1:2]),
        ("in/s*", TREE[3:]),
    ],
)
def test_folders_and_patterns(source, expected):
    assert listed(source) == expected


def listed(source, on_error=None):
    return [Path(file).as_posix() for file in files(source, on_error)]


@pytest.mark.parametrize("source", ["in", "in/**", "**/*.*"])
def test_each_real_folder_comes_once_under_its_own_name(source):
    if os.name == "nt":
        pytest.skip("making links takes a privilege on Windows")
    for link, target in ("sub/up", ".."), ("a", "sub"), ("shown", ".cache"), ("twice", ".cache"):
        Path("in", link).symlink_to(target, target_is_directory=True)
    assert sorted(listed(source)) == sorted([*TREE, "in/shown/d.jpg"])


@pytest.mark.parametrize("source", ["in/sub", "in/sub/*"])
def test_a_picture_is_found_under_any_name(source):
    for name, kind in ("d", "JPEG"), ("e.pcx", "PCX"), ("f.jpg_large", "PNG"):
        Image.new("RGB", (8, 8)).save(f"in/sub/{name}", kind)
    Path("in/sub/m.weights").write_bytes(bytes(100))
    assert [Path(file).name for file in files(source)] == ["c.jpg", "d", "e.pcx", "f.jpg_large"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_an_odd_entry_costs_only_itself():
    os.mkfifo("in/pipe.jpg"), os.mkfifo("in/log")
    Path("in/loop.jpg").symlink_to("loop.jpg"), Path("in/lost").symlink_to("gone")
    errors = []
    assert listed("in", errors.append) == TREE
    assert [str(error).split(":")[0] for error in errors] == ["in/loop.jpg", "in/lost", "in/pipe.jpg"]


def test_a_list_may_be_typed_loosely(monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, os.getcwd())
    lines = [
        '\ufeff "in/z.jpg" ',
        "",
        "# a note",
        "in\\z.jpg\r'~/in/z.jpg'",
        Path("in/z.jpg").resolve().as_uri(),
    ]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\r\n".join(lines).encode())))
    assert [os.path.samefile(file, "in/z.jpg") for file in files("-")] == [True] * 4


def test_a_list_that_is_named_says_how_to_give_it():
    with pytest.raises(darkpy.DarkpyError, match=r"- < in/z\.txt"):
        listed("in/z.txt")


def test_each_page_of_a_tiff_is_a_frame():
    first, *rest = (Image.new("L", (8, 8), shade) for shade in range(3))
    first.save("pages.tif", save_all=True, append_images=rest), first.save("one.tif")
    frames = darkpy.frames(["pages.tif", "one.tif", Path("pages.tif").read_bytes()], every=2)
    assert [(f.number, f.read()[0, 0, 0]) for f in frames] == [(0, 0), (2, 2), (None, 0), (0, 0), (2, 2)]


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_model_gets_the_same_pixels_however_a_picture_comes(channels):
    model = build(DETECTOR.replace("channels=3", f"channels={channels}"), "im2row")
    rgba = np.random.default_rng(0).integers(0, 256, (20, 30, 4), np.uint8)
    (image := Image.fromarray(rgba)).save("x.png")
    content, expected = Path("x.png").read_bytes(), model.detect("x.png", 0.05)
    sources = ["x.png", rgba[..., [2, 1, 0, 3]], image, content, io.BytesIO(content)]
    results = list(darkpy.detect_all(model, sources, threshold=0.05, bgr=True))
    assert [frame.name for frame, _ in results] == ["x.png", *(f"<image {i}>" for i in range(1, 5))]
    for frame, found in results:
        np.testing.assert_allclose(found.confidence, expected.confidence, rtol=1e-5)
        assert Job(model.detect, [lambda _, pixels, __: pixels.shape], channels)(frame)[1] == [(20, 30, 3)]


def test_an_array_may_be_reused_and_a_bad_one_costs_only_itself():
    def camera(buffer):
        for shade in range(3):
            buffer[:] = shade
            yield buffer if shade != 1 else buffer / 255

    errors = []
    frames = list(darkpy.frames(camera(np.empty((8, 8, 3), np.uint8)), on_error=errors.append))
    assert [frame.read()[0, 0, 0] for frame in frames] == [0, 2] and "<image 1>" in str(*errors)


def test_detect_all_gives_each_core_a_frame(monkeypatch):
    together = threading.Barrier(3, timeout=10)
    monkeypatch.setattr("darkpy.pipeline.job.usable_cpus", lambda: 3)
    monkeypatch.setattr(darkpy.Model, "detect", lambda self, _: (together.wait(), self.threads)[1])
    results = darkpy.detect_all(build(DETECTOR, "im2row", threads=3), np.zeros((3, 8, 8, 3), np.uint8))
    assert [threads for _, threads in results] == [1, 1, 1]


@pytest.mark.parametrize("source", ["empty", "in/*.webp", "gone.jpg", ""])
def test_a_source_with_nothing_is_an_error(source):
    Path("empty").mkdir()
    with pytest.raises(darkpy.DarkpyError, match=r"[Nn]o "):
        list(darkpy.frames(source))


def test_detect_all_is_lazy_ordered_and_can_go_on_after_a_bad_file():
    model, errors = build(DETECTOR, "im2row", threads=1), []
    Path("in/bad.jpg").write_text("text")
    results = list(darkpy.detect_all(model, "in", on_error=errors.append, threshold=0.05))
    assert [found.size[0] for _, found in results] == [10, 11, 12, 13] and "bad.jpg" in str(*errors)
    assert all(len(found) == len(model.detect(frame.read(), 0.05)) > 0 for frame, found in results)
    with pytest.raises(darkpy.DarkpyError, match=r"bad\.jpg"):
        list(darkpy.detect_all(model, "in"))
    assert next(darkpy.detect_all(model, itertools.repeat("in/z.jpg")))[0].name == "in/z.jpg"


def test_detect_all_applies_an_iterator_of_classes_to_every_frame():
    model = build(DETECTOR, "im2row", threads=1)
    results = darkpy.detect_all(model, "in", threshold=0.05, classes=iter([1]))
    assert [set(found.class_id) for _, found in results] == [{1}] * len(TREE)


@pytest.mark.parametrize("prompt", [True, False])
def test_ordered_runs_side_by_side_within_a_window(prompt):
    together, source = threading.Barrier(3, timeout=10), itertools.count()
    results = ordered(lambda i: (i < 3 and together.wait(), i)[1], source, 3, prompt)
    assert list(itertools.islice(results, 50)) == list(range(50))
    results.close()
    assert next(source) <= 50 + 3 * AHEAD


@pytest.mark.parametrize("prompt", [True, False])
def test_ordered_answers_while_the_source_waits_and_raises_in_turn(prompt):
    answered = threading.Event()

    def source():
        yield 1
        assert answered.wait(10)
        yield from (2, 0, 4)

    results = ordered(lambda i: 4 // i, source(), 2, prompt)
    assert next(results) == 4
    answered.set()
    assert next(results) == 2
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.parametrize("count", [0, 1, 7, 8, 9, 500])
def test_gathered_results_never_wait_for_the_clock_once_the_window_fills_or_the_source_ends(
    count, monkeypatch
):
    monkeypatch.setattr("darkpy.pipeline.parallel.GATHER", 600)
    results = []
    run = threading.Thread(target=results.extend, args=[ordered(str, range(count), 2, False)], daemon=True)
    run.start()
    run.join(30)
    assert results == list(map(str, range(count))) and not run.is_alive()
