import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DETECTOR, write_model
from PIL import Image

import darkpy
from darkpy import DarkpyError, DarkpyWarning, Detections
from darkpy.cli import cli
from darkpy.evaluation.curves import Curve
from darkpy.evaluation.darknet import average_iou, judge
from darkpy.evaluation.instances import match_classes
from darkpy.evaluation.labels import Example, read_examples, read_labels
from darkpy.evaluation.mistakes import NOTHING, confusion, outcomes


def curve(truths, *judged):
    return Curve.ranked(truths, *np.array(judged, float).reshape(-1, 2).T)


def test_ap_is_the_area_under_the_envelope_or_its_samples():
    known = curve(4, (0.9, 1), (0.8, 0), (0.7, 0), (0.6, 1), (0.5, 1))  # precisions 1, 2/4, 3/5
    assert known.ap() == pytest.approx((1 + 0.6 + 0.6) / 4)
    assert known.ap(11) == pytest.approx((3 * 1 + 5 * 0.6) / 11)
    assert curve(10, *[(0.5, 1)] * 3).ap(11) == pytest.approx(4 / 11)  # a recall of exactly 0.3 counts
    assert curve(3).ap() == curve(3).ap(11) == curve(0, (0.5, 0)).ap() == 0


def test_the_best_threshold_lies_between_scores_and_never_splits_a_tie():
    assert curve(2, (0.9, 1), (0.7, 1), (0.5, 0)).best_f1(0.005) == (0.599, 2, 0, 0)
    assert curve(2, (0.9, 1), (0.5, 1), *[(0.5, 0)] * 3).best_f1(0.005) == (0.699, 1, 0, 1)
    assert curve(2).best_f1(1).f1 == 0


def judged(truths, found, difficult=(), iou=0.5):
    """Rows are a class and a box's left and right in a 100x100 picture; detections come best first."""

    def labels(rows):
        return np.array([(k, (a + b) / 200, 0.5, (b - a) / 100, 1) for k, a, b in rows]).reshape(-1, 5)

    xyxy = np.array([(a, 0, b, 100) for _, a, b in found]).reshape(-1, 4)
    scores = 0.9 - 0.1 * np.arange(len(found))
    answer = Detections(np.array([row[0] for row in found]), scores, [], xyxy, (100, 100))
    return judge([Example(Path(), labels(truths), labels(difficult))], [answer], {0: 0, 1: 1}, iou, 0)


def test_a_detection_gets_no_second_choice():
    first, _ = judged([(0, 0, 50), (0, 10, 60)], [(0, 0, 40), (0, 2, 52)]).curves
    assert first.matches == pytest.approx([0.8, 0])
    assert first.counts(0.25) == (0.25, 1, 1, 1)
    assert (average_iou(first, 0.25), average_iou(first, 0.85)) == pytest.approx((0.4, 0.8))


def test_a_match_needs_the_class_and_more_than_the_iou():
    assert judged([(0, 0, 50)], [(1, 0, 50), (0, 0, 25)]).aps == [0, 0]
    result = judged([(0, 0, 50)], [(1, 0, 50), (0, 0, 25)], iou=0.4)
    assert (result.aps, result.map, result.overall.counts(0)) == ([1, 0], 0.5, (0, 1, 1, 0))


def test_difficult_objects_excuse_only_unlinked_detections_of_their_class():
    found = [(0, 60, 90), (0, 0, 50), (0, 1, 50), (1, 60, 90)]
    curves = judged([(0, 0, 50)], found, difficult=[(0, 60, 90), (0, 0, 50)]).curves
    assert [each.matches.tolist() for each in curves] == [[1, 0], [0]]


def write(file, content=""):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(file)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_labels_as_people_save_them():
    file = write("x.txt", "\ufeff1 0.5 .25 1 5e-1 \r\n\r\n0.0\t0.5\t0.5\t1.25\t0.5")
    assert read_labels(file, 2).tolist() == [[1, 0.5, 0.25, 1, 0.5], [0, 0.5, 0.5, 1.25, 0.5]]
    assert read_labels(write("x.txt"), 2).shape == (0, 5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 320 240 50 60", "not pixels"),
        ("0 .1 .1 .2 .2 30 .1", "30 is too far outside"),
        ("0 .5 .5 nan .5", "'nan' is not a finite number"),
        ("0 .5 .5 -.1 .5", "negative width"),
        ("2 .5 .5 .5 .5", "no class 2; it has 0 to 1"),
        ("-1 .5 .5 .5 .5", "no class -1"),
        ("0.5 .5 .5 .5 .5", "no class 0.5"),
        ("dog .5 .5 .5 .5", "not the name"),
        ("0 0,5 0,5 0,5 0,5", "with a point"),
        ("0 .5 .5 .5", "it has 4 numbers"),
        ("0 .5 .5 .5 .5 .9", "confidence"),
        ("0 .1 .1 .2 .2 .3 .1 .4", "it has 8 numbers"),
    ],
)
def test_a_bad_label_is_named_by_file_and_line(line, message):
    with pytest.raises(DarkpyError, match=f"x.txt, line 3: .*{message}"):
        read_labels(write("x.txt", f"0 .5 .5 .5 .5\n\n{line}\n"), 2)


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("set/a.b.JPG", "set/a.b.txt"),
        ("set/JPEGImages/a.jpg", "set/labels/a.txt"),
        ("set/images/val2017/a.png", "set/labels/val2017/a.txt"),
        ("set/images/x/images/val/a.webp", "set/images/x/labels/val/a.txt"),
        ("set/images/a.jpg", "set/images/a.txt"),
    ],
)
def test_where_labels_lie(image, label):
    write(image), write(label, "1 .5 .5 .5 .5")
    for source in "set", write("list.txt", image):
        (example,) = read_examples(source, 2)
        assert example.image.samefile(image) and example.truths[:, 0].tolist() == [1]


def test_lists_from_another_machine_and_the_difficult_list():
    write("data/JPEGImages/a b.jpg"), write("data/labels/a b.txt", "0 .5 .5 .5 .5")
    write("data/labels/difficult_a b.txt", "1 .5 .5 .5 .5")
    write("data/valid.txt", "\ufeffC:\\darknet\\data\\JPEGImages\\a b.jpg \r\n\r\n")
    write("data/hard.txt", "data/JPEGImages/difficult_a b.jpg")
    data = write("data/obj.data", "valid = data\\valid.txt\r\ndifficult = /home/x/hard.txt\r\n")
    (example,) = read_examples(data, 2)
    assert (example.truths[0, 0], example.difficult[0, 0]) == (0, 1)
    write("data/hard.txt", "a.jpg\nb.jpg")
    with pytest.raises(DarkpyError, match=r"lists 2 images, but .* lists 1"):
        read_examples(data, 2)


def test_missing_labels_are_never_silent():
    write("set/a.jpg"), write("set/b.jpg")
    with pytest.raises(DarkpyError, match=r"no labelled objects.*a\.txt"):
        read_examples("set", 2)
    write("set/a.txt", "0 .5 .5 .5 .5")
    with pytest.warns(DarkpyWarning, match=r"1 of 2 images have no label file.*b\.jpg"):
        assert [len(example.truths) for example in read_examples("set", 2)] == [1, 0]


def matched(names, categories, empty=()):
    return match_classes(names.split(), categories, set(categories) - set(empty))


def test_classes_meet_categories_by_name_or_else_by_order():
    assert matched("cat dog", {1: "Dog", 5: "cat"}) == {0: 5, 1: 1}
    assert match_classes(["hot dog", "cat"], {1: "hot\xa0dog "}, [1]) == {0: 1}
    assert matched("cat dog cow", {3: "dog"}) == {1: 3}
    assert matched("person motorbike", {1: "person", 4: "motorcycle"}) == {0: 1, 1: 4}
    assert matched("0 1", {0: "pets", 1: "cat", 2: "dog"}, empty=[0]) == {0: 1, 1: 2}
    assert matched("cat dog", {0: "dog", 1: "dog"}, empty=[0]) == {1: 1}
    with pytest.warns(DarkpyWarning, match="1 of 2 categories .* 'motorcycle'"):
        assert matched("motorbike person", {1: "person", 4: "motorcycle"}) == {1: 1}
    with pytest.raises(DarkpyError, match="no class named 'cow'"):
        matched("cat dog", {1: "cow"})


@pytest.fixture
def coco():
    """Three pictures labelled, in both forms, with what the model itself finds in them above 0.24."""
    model = darkpy.load(write_model(".", DETECTOR, names=["猫", "$^$"]), path="im2row")
    images, annotations = [], []
    for i in range(3):
        pixels = np.random.default_rng(i).integers(0, 256, (40, 50, 3), np.uint8)
        Image.fromarray(pixels).save(write(f"images/{i}.png"))
        images.append({"id": f"n{i}", "file_name": f"D:\\photos\\{i}.png", "width": 50, "height": 40})
        found, lines = model.detect(pixels, 0.24, clip=False), []
        for kind, box in zip(found.class_id.tolist(), found.xyxy.tolist(), strict=True):
            x1, y1, x2, y2 = box
            lines.append(f"{kind} {(x1 + x2) / 100} {(y1 + y2) / 80} {(x2 - x1) / 50} {(y2 - y1) / 40}\n")
            x1, y1, x2, y2 = np.clip(box, 0, (50, 40) * 2).tolist()
            record = {"image_id": f"n{i}", "category_id": 7 - kind, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            annotations.append({"id": len(annotations), **record})
        write(f"labels/{i}.txt", "".join(lines))
    categories = [{"id": 7, "name": "猫"}, {"id": 6, "name": "$^$"}]
    return {"images": images, "annotations": annotations, "categories": categories}


def run(*arguments, status=0):
    command = ["eval", *arguments, "-m", "m.cfg", "--path=im2row"]
    result = CliRunner().invoke(cli, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def run_coco(data, *arguments, status=0):
    pytest.importorskip("pycocotools")
    write("i.json", data if isinstance(data, str) else "\ufeff" + json.dumps(data))
    return run("i.json", "--images=images", *arguments, status=status)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_map_of_a_models_own_unclipped_boxes_is_1(coco, threads):
    result = json.loads(run("images", "--format=json", "--iou=0.99", "--threads", threads))
    assert (result["images"], result["map"], result["best_f1"]["tp"]) == (3, 1, len(coco["annotations"]))
    assert result["best_f1"]["threshold"] == pytest.approx(0.24, abs=0.01)


def test_a_data_file_gives_the_names_and_text_gives_a_table(coco):
    write("v.txt", "images/0.png\nimages/1.png"), write("o.names", "cat\ndog")
    header, cat, dog, _, model, data, summary, best = run(
        str(write("o.data", "valid=v.txt\nnames=o.names"))
    ).splitlines()
    assert model.startswith("Model: m.weights with m.cfg, ") and data.startswith("Data: o.data (valid);")
    assert header.split()[:3] == ["class", "objects", "AP"]
    assert (cat.split()[0], dog.split()[0], dog.split()[2]) == ("cat", "dog", "1.0000")
    assert summary.startswith("mAP 1.0000 on 2 images") and best.startswith("Best F1 1.000 at")


def test_coco_ap_of_a_models_own_clipped_boxes_is_1(coco):
    result = json.loads(run_coco(coco, "--format=json"))
    assert (result["ap"], result["ap50"], result["best_f1"]["f1"]) == pytest.approx((1, 1, 1))
    assert result["ap_large"] is None
    assert [(row["category_id"], row["name"]) for row in result["classes"]] == [(6, "$^$"), (7, "猫")]
    assert sum(row["objects"] for row in result["classes"]) == len(coco["annotations"])


def test_ids_may_end_in_point_zero_and_other_classes_are_not_scored(coco):
    coco["categories"] = [{"id": 7.0, "name": "猫"}]
    coco["annotations"] = [record for record in coco["annotations"] if record["category_id"] == 7]
    result = json.loads(run_coco(coco, "--format=json"))
    assert (result["ap"], result["best_f1"]["fp"], len(result["classes"])) == pytest.approx((1, 0, 1))


def test_crowds_are_neither_found_nor_missed_and_no_detections_score_0(coco):
    coco["annotations"][0]["iscrowd"] = 1
    best = json.loads(run_coco(coco, "--format=json"))["best_f1"]
    assert (best["tp"], best["fp"], best["fn"]) == (len(coco["annotations"]) - 1, 0, 0)
    assert "AP 0.0000, AP50 0.0000" in run_coco(coco, "--threshold=1")
    for record in coco["annotations"]:
        record["iscrowd"] = 1
    assert "only crowds" in run_coco(coco, status=1)


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("images", {"id": "n1"}, "two of its images have the same id"),
        ("images", {"file_name": "x.png"}, "names 'x.png', but there is no images"),
        ("images", {"width": 40, "height": 50}, "is 50x40 when upright, but was labelled at 40x50"),
        ("categories", {"name": None}, "categories[0] has no valid 'name'"),
        ("annotations", {"category_id": 9}, "annotations[0] has the unknown category_id 9"),
        ("annotations", {"bbox": [1, 2, "wide", 4]}, "annotations[0] needs a bbox"),
        ("annotations", {"bbox": [1, 2, -3, 4]}, "annotations[0] needs a bbox"),
    ],
)
def test_a_bad_coco_record_is_named(coco, part, change, message):
    coco[part][0].update(change)
    assert message in run_coco(coco, status=1)


def test_other_files_and_misuse(coco):
    assert "it lists no images" in run_coco("[]", status=1)
    assert "not valid JSON" in run_coco('{"images": [', status=1)
    assert "a web page" in run_coco("<html>", status=1)
    assert "No such file" in run("nowhere", status=1)
    assert "not a list of images" in run("labels/0.txt", status=1)
    assert "--iou" in run_coco(coco, "--iou=0.7", status=2)
    assert "--images" in run("images", "--images=images", status=2)
    assert "--plot" in run("images", "--plot=labels/0.txt", status=2)
    write("images/1.png", "text")
    assert "1.png: not an image" in run("images", status=1)


def test_the_plot_is_drawn_but_never_over_an_input(coco):
    pytest.importorskip("matplotlib")
    run("images", "--plot=pr.png", "--threshold=0.3")  # the classes' recalls differ, so no line hides another
    with Image.open("pr.png") as picture:
        blue = (np.asarray(picture.convert("RGB")) == (31, 119, 180)).all(axis=2)  # a class's line
    assert blue.sum() > 200
    before = Path("images/0.png").read_bytes()
    assert "would replace" in run("images", "--plot=images/0.png", status=2)
    assert Path("images/0.png").read_bytes() == before


def test_a_missing_extra_is_named(coco, monkeypatch):
    monkeypatch.delitem(sys.modules, "darkpy.evaluation.coco", raising=False)
    monkeypatch.setitem(sys.modules, "pycocotools.coco", None)
    assert "[eval]" in run(str(write("i.json", json.dumps(coco))), status=1)


def test_a_sets_own_names_meet_the_models_by_name(coco):
    for file in Path("labels").iterdir():
        write(file, re.sub(r"(?m)^0", "2", file.read_text()))
    write("data.yaml", "val: images\nnames: [bird, $^$, 猫]")
    for source in "data.yaml", "images":
        result = CliRunner().invoke(cli, ["eval", source, "-m", "m.cfg", "--path=im2row", "--format=json"])
        classes = [(row["class_id"], row["name"], row["ap"]) for row in json.loads(result.stdout)["classes"]]
        assert classes == [(1, "$^$", 1), (2, "猫", 1)] and "no class named 'bird'" in result.stderr
    Path("m.names").unlink()
    assert "data.yaml has 3 names, but the model has 2 classes" in run("data.yaml", status=1)


def test_a_model_without_names_takes_the_sets_in_their_order(coco):
    Path("m.names").unlink()
    assert "mAP 1.0000" in run(str(write("data.yaml", "val: images\nnames: ['1', '0']")))


def test_each_checkpoint_and_size_gets_a_row_and_the_best_is_named(coco):
    good = Path("m.weights").read_bytes()
    write("b/m_900.weights", good[:20] + (np.frombuffer(good, "f4", offset=20) / 2).tobytes())
    write("b/m_1000.weights", good)
    own = "{}x{}".format(*darkpy.load("m.cfg", path="im2row").size)
    result = json.loads(run("images", "--weights=b/*.weights", "--size", "64", own, "--format=json"))
    rows = [(Path(row["weights"]).stem, "{}x{}".format(*row["size"])) for row in result["runs"]]
    assert rows == [(stem, size) for stem in ("m_900", "m_1000") for size in ("64x64", own)]
    assert [row["map"] == 1 for row in result["runs"]] == [False, False, False, True]
    assert result.items() >= result["runs"][3].items() and result["images_per_second"] > 0

    lines = run("--weights", "b/m_1000.weights", "b/m_900.weights", "images").splitlines()
    assert [line.endswith("best") for line in lines[1:3]] == [True, False]
    assert lines[1].startswith("m_1000.weights  ") and lines[4].startswith(
        f"Best model: {Path('b/m_1000.weights')}"
    )
    assert "no file matches" in run("images", "--weights=c/*", status=1)
    assert "one data set, not images and labels" in run("images", "labels", status=2)


def test_a_false_box_on_a_missed_object_of_another_class_is_one_confusion():
    found = [(0, 0, 20), (0, 1, 20), (0, 30, 50), (1, 60, 80)]
    marks = judged([(0, 0, 20), (1, 30, 50), (1, 60, 80)], found).marks
    (outcome,) = outcomes(marks, 0.65)
    assert (len(outcome.right), len(outcome.false), len(outcome.missed)) == (1, 2, 2)
    assert confusion([outcome], 0.5) == {(0, 0): 1, (NOTHING, 0): 1, (1, 0): 1, (1, NOTHING): 1}


def test_the_report_stands_alone_adds_up_and_keeps_names_as_text(coco):
    pytest.importorskip("matplotlib")
    coco["categories"][0]["name"] = name = '_<script>"$^$'
    write("m.names", f"{name}\n$^$")
    coco["annotations"][0]["iscrowd"] = 1
    coco["annotations"][-1]["bbox"] = [0, 0, 0.1, 0.1]
    best = json.loads(run_coco(coco, "--report=r.html", "--format=json"))["best_f1"]
    page = Path("r.html").read_text("utf-8")
    assert "<script" not in page and '>_&lt;script&gt;"$^$ (' in page  # in a legend
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="([^"]*)', page))
    drawn = [page.count(f'<g class="{style}">') for style in ("missed", "false")]
    assert drawn == [best["fn"], best["fp"]] and best["fn"] == 1


@pytest.mark.parametrize("option", ["--plot=x.png", "--plot=x.svg", "--plot=x.PDF", "--report=x.html"])
def test_only_darkpys_own_file_is_replaced_without_force(coco, option):
    pytest.importorskip("matplotlib")
    file = write(option.partition("=")[2], "my notes on darkpy eval")
    assert "--force" in run("images", option, status=2) and file.read_text() == "my notes on darkpy eval"
    run("images", option, "--force", "--threshold=0.9")
    first = file.read_bytes()
    run("images", option)
    assert file.read_bytes() != first


def test_scoring_by_category_gives_what_pycocotools_gives_for_the_whole():
    pytest.importorskip("pycocotools")
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    from darkpy.evaluation import coco
    from darkpy.evaluation.instances import Instances, annotation

    rng, objects, answers, results = np.random.default_rng(0), [], [], []
    for image, count in enumerate([260, 0, 30]):  # the first has more of a class than COCO scores
        boxes, kinds = rng.integers(5, 140, (count + 4, 4)), rng.integers(0, 2, count + 4)
        for i in range(0, count + 4, 3):
            objects.append(annotation(image, int(kinds[i]), boxes[i].tolist(), iscrowd=i == 6))
        boxes, kinds = boxes[:count] + rng.integers(0, 5, (count, 4)), kinds[:count]
        scores = np.sort(rng.integers(1, 32, count) / 32)[::-1]
        rows = zip(kinds.tolist(), boxes.tolist(), scores, strict=True)
        answers += [annotation(image, kind, box, score=score) for kind, box, score in rows]
        xyxy = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        results.append(Detections(kinds, scores, [], xyxy, (300, 300)))

    whole = COCO()
    ids, records = [{"id": i} for i in range(3)], [{**each, "id": i} for i, each in enumerate(objects, 1)]
    whole.dataset = {"info": {}, "images": ids, "categories": ids, "annotations": records}
    whole.createIndex()
    scorer = COCOeval(whole, whole.loadRes(answers), "bbox")
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    instances = Instances([Path()] * 3, [None] * 3, dict(enumerate("abc")), objects)
    assert list(coco.judge(instances, results, {0: 0, 1: 1, 2: 2}).figures.values()) == scorer.stats.tolist()


def test_an_export_of_detect_is_read_back_after_a_move(coco):
    pytest.importorskip("pycocotools")
    command = ["detect", "images", "-m", "m.cfg", "--path=im2row", "--threshold=0.24", "--export=out"]
    assert CliRunner().invoke(cli, command).exit_code == 0
    Path("out").rename("moved")
    for file in "data.yaml", "obj.data", "annotations.json":
        best = json.loads(run(f"moved/{file}", "--format=json"))["best_f1"]
        assert best["tp"] + best["fn"] == len(coco["annotations"]) and best["tp"]
    assert best["f1"] == 1  # only COCO's AP clips boxes, as the export does
