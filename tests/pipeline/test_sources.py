import itertools
import threading
from pathlib import Path

import pytest
from helpers import DETECTOR, build
from PIL import Image

import darkpy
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
    assert [Path(file).as_posix() for file in files(source)] == expected


def test_a_link_back_up_is_not_followed():
    Path("in/sub/up").symlink_to("..")
    assert len(list(files("in"))) == len(TREE)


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


def test_ordered_runs_side_by_side_within_a_window():
    together, source = threading.Barrier(3, timeout=10), itertools.count()
    results = ordered(lambda i: (i < 3 and together.wait(), i)[1], source, 3)
    assert list(itertools.islice(results, 50)) == list(range(50))
    results.close()
    assert next(source) <= 50 + 3 * AHEAD


def test_ordered_answers_while_the_source_waits_and_raises_in_turn():
    answered = threading.Event()

    def source():
        yield 1
        assert answered.wait(10)
        yield from (2, 0, 4)

    results = ordered(lambda i: 4 // i, source(), 2)
    assert next(results) == 4
    answered.set()
    assert next(results) == 2
    with pytest.raises(ZeroDivisionError):
        next(results)
