import json
from pathlib import Path

import pytest

from darkpy import DarkpyError
from darkpy.evaluation.instances import read_instances
from darkpy.evaluation.labels import read_examples
from darkpy.evaluation.layouts import read_layout
from darkpy.formats.names import read_names

BOX = "1 .5 .5 .5 .25"


@pytest.fixture(autouse=True)
def set_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lay(files):
    for name, text in files.items():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).write_text(text, "utf-8")


def pair(folder, label=BOX):
    return {f"{folder}/a.jpg": "", f"{folder.replace('images', 'labels')}/a.txt": label}


EXPORTS = {
    "CVAT": ("obj.data", {
        "obj.data": "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/",
        "train.txt": "data/obj_train_data/a.jpg", "obj.names": "cat\ndog", **pair("obj_train_data"),
    }),
    "CVAT for Ultralytics, with tracks": ("data.yaml", {
        "data.yaml": "Train: Train.txt\nnames:\n  1: dog\n  0: cat\npath: .",
        "Train.txt": "data/images/Train/a.jpg", **pair("images/Train", BOX + " 12"),
    }),
    "Roboflow, with outlines": ("data.yaml", {
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['cat', 'dog']",
        **pair("valid/images", "1 .25 .5 .5 .375 .75 .5 .5 .625"), **pair("train/images", ""),
        **pair("../valid/images", ""),
    }),
    "Roboflow for Darknet": ("valid", {"valid/_darknet.labels": "cat\ndog", **pair("valid")}),
    "Ultralytics": ("d.yml", {
        "d.yml": "path: ../datasets/pets # root\nval: [images/val]\ntest:\nnames: [cat, dog]",
        **pair("images/val"),
    }),
    "Ultralytics poses": ("images/val", {
        "data.yaml": "kpt_shape: [1, 2]\nnames: [cat, dog]", **pair("images/val", BOX + " .1 .1"),
    }),
    "DarkMark": ("p.data", {
        "p.data": "valid = /home/x/nn/p/p_valid.txt\nnames = /home/x/nn/p/p.names", "p.names": "cat\ndog",
        "p_valid.txt": "/home/x/nn/p/darkmark_image_cache/zoom/a.jpg", **pair("darkmark_image_cache/zoom"),
    }),
    "DarkMark's folder": ("", {
        "obj.names": "cat\ndog", "p.cfg": "", "chart.png": "", "day/a.json": "{}",
        **pair("day"), **pair("darkmark_image_cache/zoom"),
    }),
}  # fmt: skip


@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export_is_read_as_it_comes(tool):
    source, files = EXPORTS[tool]
    lay(files)
    (example,) = read_examples(Path("set", source), 2)
    assert example.truths.tolist() == [[1, 0.5, 0.5, 0.5, 0.25]]
    assert read_names(read_layout(Path("set", source)).names) == ["cat", "dog"]


def coco(*names):
    images = [{"id": i, "file_name": name} for i, name in enumerate(names)]
    box = {"image_id": 0, "category_id": 1, "bbox": [1, 2, "3.5", 4]}
    return json.dumps({"images": images, "annotations": [box], "categories": [{"id": 1, "name": "cat"}]})


@pytest.mark.parametrize(
    ("file", "image"),
    [
        ("valid/_annotations.coco.json", "valid/a.jpg"),
        ("annotations/instances_default.json", "images/default/a.jpg"),
        ("annotations/instances_default.json", "images/a.jpg"),
        ("annotations/instances_val2017.json", "val2017/a.jpg"),
        ("annotations.json", "images/a.jpg"),
    ],
)
def test_a_coco_file_finds_its_images(file, image):
    lay({file: coco("a.jpg"), image: ""})
    instances = read_instances(Path("set", file))
    assert instances.images[0].samefile(Path("set", image)) and instances.annotations[0]["area"] == 14
    with pytest.raises(DarkpyError, match=f"COCO's form; give .*{Path(file).name}"):
        read_examples("set", 2)


@pytest.mark.parametrize(
    "names",
    [
        ["day/a.jpg", "night/a.jpg"],
        ["a.jpg", "night/a.jpg"],
        ["empty/a.jpg"],
        ["C:\\set\\day\\a.jpg", "C:\\set\\night\\a.jpg"],
        ["/gone/dusk/a.jpg", "/gone/night/a.jpg"],
        ["a.jpg", "outside.jpg"],
    ],
)
def test_a_missing_image_is_never_replaced_by_another_of_its_name(names):
    lay({**pair("day"), **pair("."), "empty/x": "", "../outside.jpg": ""})
    lay({"i.json": coco(*names), "list.txt": "\n".join(names)})
    for read in lambda: read_instances("set/i.json"), lambda: read_examples("set/list.txt", 2):
        with pytest.raises(DarkpyError, match=r"there is no|but only"):
            read()


def test_a_missing_split_is_never_replaced_by_other_images():
    lay({**pair("images"), "d.yaml": "val: ../valid/images"})
    with pytest.raises(DarkpyError, match="its valid folder is missing"):
        read_layout(Path("set/d.yaml"))


def test_a_list_may_be_typed_loosely():
    lay({**pair("my day"), "#1.jpg": "", "#1.txt": BOX})
    whole = Path("set/my day/a.jpg").absolute()
    lay({"list.txt": f"\ufeff# mine\n \"my day\\a.jpg\"\t\n\n'./my day//a.jpg'\n{whole}\nmy day/\n#1.jpg"})
    assert [each.image.name for each in read_examples("set/list.txt", 2)] == ["a.jpg"] * 4 + ["#1.jpg"]


def test_names_in_yaml_stay_text():
    lay({"d.yaml": "\ufeffnames: [no, 007, 1.10, null, 猫, !!python/name:os.system x]"})
    assert read_names(Path("set/d.yaml")) == ["no", "007", "1.10", "null", "猫", "x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nc: 2", "needs `names`"),
        ("names: [[a]]", "needs `names`"),
        ("names: {1: a, 2: b}", "has no class 0"),
        ("nc: 1\nnames:\n\t0: a", "line 3: this is not valid YAML"),
        ("cat\ndog", "no `key: value` lines"),
        ("names: \x07", "not valid YAML"),
    ],
)
def test_a_bad_yaml_file_names_the_cause(text, message):
    lay({"d.yaml": text})
    with pytest.raises(DarkpyError, match=message):
        read_names(Path("set/d.yaml"))
