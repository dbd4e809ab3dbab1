import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from runs import clip, contents, photo, run, three_photos  # noqa: F401

from darkpy.cli import cli

NAMES = ["猫", "no: #1"]
STEMS = ["1", "a, b", "c", "sub-turned", "v-000000", "v-000001"]


@pytest.fixture
def expected():
    """Exports a set and moves it to `moved`. Gives each picture's rows of class and corners, by its stem."""
    clip("in/v.mp4", 2)
    (exif := Image.Exif())[0x112] = 6
    photo("in/sub/turned.jpg", exif=exif)
    run("in/1.png", "in/a, b.jpg", "in/c.png", "in/sub", "in/v.mp4", "--export=set", "-o", "r.json")
    Path("set").rename("moved")
    records = json.loads(Path("r.json").read_bytes())
    rows = ([[one["class_id"], *one["xyxy"]] for one in record["detections"]] for record in records)
    return dict(zip(STEMS, rows, strict=True))


def assert_same(read, expected):
    assert sorted(read) == STEMS
    for stem, rows in expected.items():
        assert rows
        np.testing.assert_allclose(read[stem], rows, atol=0.01)


def test_the_pictures_are_upright_and_listed(expected):
    listed = Path("moved/train.txt").read_text().splitlines()
    assert [Path(line).stem for line in listed] == STEMS
    with Image.open(Path("moved", listed[3])) as picture:
        assert picture.size == (48, 80) and 0x112 not in picture.getexif()


def test_pycocotools_reads_it(expected):
    coco = pytest.importorskip("pycocotools.coco").COCO("moved/annotations.json")
    read = {Path(image["file_name"]).stem: [] for image in coco.imgs.values()}
    for one in coco.anns.values():
        x, y, w, h = one["bbox"]
        read[Path(coco.imgs[one["image_id"]]["file_name"]).stem].append(
            [one["category_id"] - 1, x, y, x + w, y + h]
        )
    assert_same(read, expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["yolo", "coco"])
def test_supervision_reads_it(expected, form):
    sets = pytest.importorskip("supervision").DetectionDataset
    if form == "yolo":
        data = sets.from_yolo("moved/images", "moved/labels", "moved/data.yaml")
    else:
        data = sets.from_coco("moved/images", "moved/annotations.json")
    assert data.classes == NAMES
    assert_same({Path(name).stem: np.c_[one.class_id, one.xyxy] for name, _, one in data}, expected)


@pytest.mark.filterwarnings("ignore")
def test_datumaro_reads_it(expected):
    data = pytest.importorskip("datumaro").Dataset.import_from("moved", "yolo")
    read = {
        Path(item.media.path).stem: [[one.label, *one.points] for one in item.annotations] for item in data
    }
    assert_same(read, expected)


@pytest.mark.parametrize("index", ["data.yaml", "obj.data", "annotations.json"])
def test_eval_reads_it_back(expected, index):
    pytest.importorskip("pycocotools")
    command = ["eval", f"moved/{index}", "-m", "m.cfg", "--path=im2row", "--format=json"]
    result = CliRunner().invoke(cli, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["images"] == len(STEMS)


def test_a_new_export_replaces_the_whole_of_an_untouched_one():
    run("in", "--export=set")
    run("in/c.png", "--export=set", "--threshold=0.3")
    run("in/c.png", "--export=new", "--threshold=0.3")
    assert contents("set") == contents("new")


@pytest.mark.parametrize("name", ["labels/c.txt", "images/c.txt", "data.yaml", "images/mine.jpg"])
def test_a_set_with_the_users_work_in_it_is_replaced_only_by_force(name):
    run("in", "--export=set")
    Path("set", name).write_text("0 .5 .5 .5 .5\n")
    before = contents("set")
    assert Path(name).name in run("in", "--export=set", status=2).stderr and contents("set") == before
    run("in", "--export=set", "--force")
    assert "holds some of the sources" in run("set/images/c.png", "--export=set", "--force", status=2).stderr


def test_resuming_adds_new_photos_and_keeps_corrections():
    run("in", "--export=set")
    Path("set/labels/c.txt").write_text("1 .5 .5 .5 .5\n")
    photo("in/c.png", 7), photo("in/d.png")
    run("in", "--export=set", "--resume")
    coco = json.loads(Path("set/annotations.json").read_bytes())
    assert [image["file_name"] for image in coco["images"]] == ["1.png", "a, b.jpg", "c.png", "d.png"]
    assert [one["bbox"] for one in coco["annotations"] if one["image_id"] == 3] == [[20, 12, 40, 24]]
