import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import DETECTOR, write_model

import darkpy
from darkpy import DarkpyError, DarkpyWarning
from darkpy.formats.archive import write_archive
from darkpy.loading import read_model
from darkpy.loading.locate import locate
from darkpy.system import bundled

PETS = ["猫", "café"]


@pytest.fixture(autouse=True)
def pets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model("my pets", DETECTOR, "v1.1", PETS)


CFG, WEIGHTS, NAMES = (Path("my pets", f"v1.1.{suffix}") for suffix in ("cfg", "weights", "names"))


@pytest.mark.parametrize(
    "given",
    [[CFG], [WEIGHTS], ["my pets"], [CFG, WEIGHTS], [WEIGHTS, CFG], [None, WEIGHTS], ["my pets", WEIGHTS]],
)
def test_every_way_to_name_a_model_finds_the_same_files(given):
    assert locate(*given) == (CFG, WEIGHTS, NAMES)
    assert darkpy.load(*given, path="im2row").names == PETS


@pytest.mark.parametrize("ending", ["_best.weights", "_last.weights", "_final.weights", "_1000.weights"])
def test_a_checkpoint_and_its_cfg_find_each_other(ending):
    checkpoint = WEIGHTS.rename(f"my pets/v1.1{ending}")
    assert locate(checkpoint) == locate(CFG) == (CFG, checkpoint, NAMES)


def test_several_checkpoints_are_listed_and_none_is_picked():
    shutil.copy(WEIGHTS.rename("my pets/v1.1_best.weights"), "my pets/v1.1_last.weights")
    assert locate(CFG).weights is None
    for model in CFG, "my pets":
        with pytest.raises(DarkpyError, match=r"one of v1\.1_best\.weights, v1\.1_last\.weights"):
            read_model(model)


def test_a_folder_of_several_models_lists_them():
    write_model("my pets", DETECTOR, "v2")
    with pytest.raises(DarkpyError, match=r"several models; name one of v1\.1\.cfg, v2\.cfg"):
        read_model("my pets")


def test_a_folder_may_hold_other_stems_and_macos_litter():
    weights, names = WEIGHTS.rename("my pets/final.WEIGHTS"), NAMES.rename("my pets/obj.names")
    Path("my pets/._v1.1.cfg").write_bytes(b"\0\5")
    assert locate("my pets") == (CFG, weights, names)


def test_names_may_be_a_list_or_a_data_file():
    assert read_model(CFG, names=("a", "b")).names == ["a", "b"]
    Path("obj.names").write_text("c\nd\n")
    Path("obj.data").write_text("classes = 2\r\nnames = C:\\darknet\\obj.names\r\n")
    assert read_model(CFG, names="obj.data").names == ["c", "d"]


def test_an_archive_is_a_whole_model():
    write_archive(Path("m.npz"), read_model(CFG))
    x = np.ones((3, 64, 64), np.float32)
    stored, original = (darkpy.load(model, size=64, path="im2row") for model in ("m.npz", CFG))
    np.testing.assert_array_equal(stored.forward(x), original.forward(x))
    assert stored.names == PETS
    assert read_model("m.npz", names=["a", "b"]).names == ["a", "b"]
    with pytest.raises(DarkpyError, match="give it alone"):
        read_model(CFG, "m.npz")


def test_own_weights_never_get_coco_names():
    cfg = write_model(".", bundled("cfg/yolov4-tiny.cfg").read_text(), "yolov4-tiny")
    assert read_model(cfg).names is None
    assert read_model("yolov4-tiny", "yolov4-tiny.weights").names is None


def test_a_folder_with_a_known_name_needs_its_path():
    cfg = write_model("yolov4-tiny", DETECTOR)
    assert locate("./yolov4-tiny").cfg == locate(Path("yolov4-tiny")).cfg == cfg
    with pytest.warns(DarkpyWarning, match=r"write \./yolov4-tiny"):
        assert locate("yolov4-tiny", download=False).cfg == bundled("cfg/yolov4-tiny.cfg")


@pytest.mark.parametrize(
    ("size", "expected"), [(64, (64, 64)), ((96, 64), (96, 64)), (np.array([8, 16]), (8, 16))]
)
def test_size_is_width_then_height(size, expected):
    assert darkpy.load(CFG, size=size, path="im2row").size == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "YOLOv4tiny"}, "did you mean 'yolov4-tiny'"),
        ({"model": "qq"}, "the known models are yolov4-tiny, "),
        ({"model": "my pets/v1.cfg"}, "no such file or folder; did you mean 'v1.1.cfg'"),
        ({"model": "yolov4-tiny.weights"}, "no such file"),
        ({"model": "."}, "holds no .cfg file"),
        ({"model": ""}, "'' is not the name of a file"),
        ({"model": 7}, "7 is not the name of a file"),
        ({"model": "x" * 300}, "xxx"),
        ({"model": WEIGHTS, "weights": WEIGHTS}, "both weights files"),
        ({"weights": "gone.weights"}, "gone.weights: No such file"),
        ({"names": "gone.names"}, "gone.names: No such file"),
        ({"names": ["a"]}, "has 1 names, but the model has 2 classes"),
        ({"names": [0, 1]}, "a file or a list of strings"),
        ({"names": {"a", "b"}}, "a file or a list of strings"),
        ({"size": 0}, "size must be a whole number from 1 up, not 0"),
        ({"size": (32, 32.5)}, "not 32.5"),
        ({"size": (3, 32, 32)}, "or one number"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(DarkpyError) as caught:
        darkpy.load(**{"model": CFG} | arguments)
    assert message in str(caught.value)


def test_half_a_model_says_which_half_is_missing():
    with pytest.raises(DarkpyError, match=r"no lone\.cfg beside it"):
        read_model(WEIGHTS.rename("lone_best.weights"))
    with pytest.raises(DarkpyError, match=r"no v1\.1\.weights beside it"):
        read_model(CFG)


@pytest.mark.parametrize(("name", "what"), [("m.onnx", "an ONNX model"), ("best.PT", "a PyTorch")])
def test_another_tools_model_is_named_as_such(tmp_path, name, what):
    cfg, other = write_model(tmp_path, DETECTOR), tmp_path / name
    other.write_bytes(b"\x08\x07\x12" * 99)
    for files in [other], [cfg, other], [None, other]:
        with pytest.raises(DarkpyError, match=f"{name} is {what}.* only Darknet models"):
            read_model(*files)


def test_a_large_binary_file_is_not_called_too_much_text(tmp_path):
    cfg, backbone = write_model(tmp_path, DETECTOR), tmp_path / "m.conv.29"
    backbone.write_bytes(cfg.with_suffix(".weights").read_bytes().ljust(5 << 20))
    for arguments in {"model": backbone}, {"model": cfg, "names": backbone}:
        with pytest.raises(DarkpyError, match="binary data, as a weights file does"):
            read_model(**arguments)
