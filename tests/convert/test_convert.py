import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DETECTOR, graph_of, net, noise, write_model

import darkpy
from darkpy import DarkpyError
from darkpy.cli import cli
from darkpy.formats import npz
from darkpy.formats.archive import read_archive
from darkpy.formats.weights import Header, slots

MIXED = net(
    (3, 6, 6),
    """[convolutional] filters=4 size=3 pad=1 flipped=1 batch_normalize=1 [batchnorm]
    [shortcut] from=-2 weights_type=per_channel [local] filters=2 size=3 stride=1
    [connected] output=5 batch_normalize=1 [connected] output=3""",
)


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path, DETECTOR, names=["猫", "café"])


def convert(*words):
    return CliRunner().invoke(cli, ["convert", *words], catch_exceptions=False)


def contents():
    return {file: file.read_bytes() for file in Path().iterdir()}


def refused(*words):
    before, result = contents(), convert(*words)
    assert (result.exit_code, len(result.stderr.splitlines()), contents()) == (1, 1, before)
    return result.stderr


@pytest.mark.parametrize("norm_bias", [True, False])
@pytest.mark.parametrize("header", [Header(0, 1, 0, 7), Header(0, 2, 5, 2**40), Header(1001, 0, 0, 3)])
@pytest.mark.parametrize("layout", ["oihw", "hwio"])
@pytest.mark.parametrize("archive", ["a.npz", "a.safetensors"])
def test_the_way_back_is_byte_identical(header, norm_bias, layout, archive):
    count = sum(np.prod(shape) for _, _, shape in slots(graph_of(MIXED), norm_bias))
    original = header.layout.pack(*header) + np.random.default_rng(0).random(count, np.float32).tobytes()
    Path("a.cfg").write_text(MIXED)
    Path("a.weights").write_bytes(original)
    assert convert("a.weights", archive, "--layout", layout).stdout.endswith("outputs: 0\n")
    assert convert(archive, "b.weights").exit_code == 0
    assert Path("b.weights").read_bytes() == original
    assert Path("b.cfg").read_text() == MIXED


def test_the_stored_form_is_the_documented_one():
    convert("m.weights", "m.npz")
    floats = np.fromfile("m.weights", "<f4", offset=20)
    with np.load("m.npz") as stored:
        assert json.loads(stored["darkpy"].tobytes()) == {
            "version": 1,
            "cfg": DETECTOR,
            "header": {"major": 0, "minor": 2, "revision": 5, "seen": 0},
            "names": ["猫", "café"],
            "trees": [],
            "layout": "oihw",
        }
        for i, name in enumerate(["bias", "weight", "running_mean", "running_var"]):
            assert np.array_equal(stored[f"layers.0.bn.{name}"], floats[8 * i :][:8])
        assert np.array_equal(stored["layers.0.conv.weight"], floats[32:248].reshape(8, 3, 3, 3))
        assert stored["layers.3.conv.bias"].shape == (14,)
    assert read_archive(Path("m.npz"), (64, 32))[1].input == (3, 32, 64)


@pytest.mark.parametrize("name", ["version1.npz", "version1.safetensors"])
def test_an_archive_of_version_1_still_opens(name):
    """Never write these files again: they stand for those that users keep. The second one is hwio."""
    archive = Path(__file__).parents[1] / "archives" / name
    model = darkpy.load(archive, path="im2col")
    np.testing.assert_allclose(
        model.forward(np.ones((3, 3, 4)))[0].ravel(), [1.0, 0.498884, 0.501116], rtol=1e-5
    )
    assert convert(str(archive), "old.weights").exit_code == 0
    floats = np.arange(1, 204, dtype="<f4") / 1024
    assert Path("old.weights").read_bytes() == Header().layout.pack(0, 2, 5, 64000) + floats.tobytes()
    assert Path("old.names").read_text("utf-8") == "animal\n猫\ncafé\n"
    assert Path("old.tree").read_text() == "animal -1\ncat 0\ndog 0\n"


def test_hwio_is_tensorflows_order():
    convert("m.weights", "m.npz", "--layout", "HWIO")
    kernel = np.fromfile("m.weights", "<f4", offset=20)[32:248].reshape(8, 3, 3, 3)
    with np.load("m.npz") as stored:
        assert np.array_equal(stored["layers.0.conv.weight"], np.einsum("oihw->hwio", kernel))


def test_folding_keeps_the_outputs_and_changes_the_cfg():
    write_model(".", MIXED, "a")
    assert convert("a.weights", "b.weights", "--fold").exit_code == 0
    assert Path("b.cfg").read_text() == MIXED.replace("batch_normalize=1", "batch_normalize=0")
    before, after = (darkpy.load(cfg, path="im2col").forward(noise(3, 6, 6)) for cfg in ("a.cfg", "b.cfg"))
    np.testing.assert_allclose(after, before, atol=1e-6)


def test_partial_keeps_the_first_layers_and_forgets_the_images_seen():
    floats = Path("m.weights").read_bytes()[20:]
    Path("m.weights").write_bytes(Header().layout.pack(*Header(seen=64000)) + floats)
    assert convert("m.weights", "m.conv.2", "--layers", "2").stdout.startswith("Wrote m.conv.2\nLargest")
    assert Path("m.conv.2").read_bytes() == Header().layout.pack(0, 2, 5, 0) + floats[: 4 * 248]


def test_a_tree_travels_with_the_archive():
    tree = "animal -1\ncat 0\ndog 0\n"
    Path("old").mkdir()
    Path("old/kinds.tree").write_text(tree)
    write_model("old", net((3, 2, 2), "[connected] output=3 [softmax] tree=kinds.tree"))
    convert("old/m.weights", "t.npz")
    shutil.rmtree("old")
    assert read_archive(Path("t.npz"))[1].layers[-1].tree.parents == (-1, 0, 0)
    convert("t.npz", "t.weights")
    assert Path("t.tree").read_text() == tree
    assert convert("t.weights", "again.npz").exit_code == 0


def test_files_are_replaced_only_with_force_and_the_source_never():
    Path("link.weights").hardlink_to("m.weights")
    assert "source" in refused("m.weights", "link.weights", "--force")
    convert("m.weights", "m.npz")
    assert "source" in refused("m.npz", "m.npz", "--force")
    assert "--force" in refused("m.weights", "m.npz")
    Path("b.cfg").write_text("mine")
    assert "b.cfg exists" in refused("m.npz", "b.weights")
    Path("b.weights").write_text("mine too")
    assert "b.weights and b.cfg exist;" in refused("m.npz", "b.weights")
    assert convert("m.npz", "b.weights", "--force").exit_code == 0
    assert Path("b.names").read_bytes() == Path("m.names").read_bytes()


def test_an_equal_cfg_and_names_are_no_conflict():
    Path("m.cfg").write_text(DETECTOR, "utf-8-sig", newline="\r\n")
    convert("m.weights", "m.npz")
    before = contents()
    Path("m.weights").unlink()
    assert convert("m.npz", "m.weights").exit_code == 0
    assert contents() == before


def test_weights_without_a_cfg_point_to_the_option():
    Path("m.cfg").rename("other.cfg")
    assert "name one with --cfg" in refused("m.weights", "m.npz")
    assert convert("m.weights", "m.npz", "--cfg", "other.cfg").exit_code == 0


def test_a_wrong_result_leaves_no_file(monkeypatch):
    write = npz.write_npz
    monkeypatch.setattr(
        npz, "write_npz", lambda f, d, arrays: write(f, d, {k: 2 * arrays[k] for k in arrays})
    )
    assert "differ" in refused("m.weights", "m.npz")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("m.weights m.txt", "must be one of .weights, .npz"),
        ("m.weights m.npz --raw", "are for .onnx files"),
        ("m.weights x.weights --layout hwio", "--layout is"),
        ("m.weights m.onnx --layers 2", "Darknet weights only"),
        ("m.weights x.weights --layers 6", "allows 1 to 5"),
        ("m.pt x.weights", "save the state dict"),
        ("gone.safetensors x.weights", "gone.safetensors: No such file"),
        ("gone.npz x.weights", "gone.npz: No such file"),
        ("m.weights gone/x.npz", "x.npz: No such file"),
    ],
)
def test_bad_arguments(words, message):
    assert message in refused(*words.split())


@pytest.mark.parametrize(
    ("arrays", "about", "message"),
    [
        ({"layers.3.conv.bias": np.zeros(3, "f")}, {}, "has shape (3,), but layer 3 [convolutional] needs"),
        ({"layers.3.conv.bias": np.full(14, np.nan, "f")}, {}, "has nan in its bias"),
        ({"layers.3.conv.bias": np.array([{}] * 14)}, {}, "is object, not float32"),
        ({"spare": np.zeros(3, "f")}, {}, "'spare' belongs to no layer"),
        ({}, {"version": 2}, "format version 2"),
        ({}, {"header": {"seen": -1}}, "description is damaged"),
        ({}, {"names": "ab"}, "description is damaged"),
        ({}, {"names": ["one"]}, "has 1 names"),
    ],
)
def test_an_edited_archive_is_explained(arrays, about, message):
    convert("m.weights", "m.npz")
    with np.load("m.npz") as stored:
        text = json.dumps(json.loads(stored["darkpy"].tobytes()) | about).encode()
        np.savez("bad.npz", **{**stored, **arrays, "darkpy": np.frombuffer(text, np.uint8)})
    assert message in refused("bad.npz", "x.weights")


def test_other_files_are_explained():
    convert("m.weights", "m.npz")
    Path("cut.npz").write_bytes(Path("m.npz").read_bytes()[:-100])
    Path("page.npz").write_text("<html>")
    np.savez("plain.npz", x=[1])
    for name, message in {"cut": "cut short", "page": "web page", "plain": "no 'darkpy' entry"}.items():
        assert message in refused(f"{name}.npz", "x.weights")


def test_a_cut_safetensors_file_is_explained():
    convert("m.weights", "m.safetensors")
    assert darkpy.load("m.safetensors", path="im2row").names == ["猫", "café"]
    Path("cut.safetensors").write_bytes(Path("m.safetensors").read_bytes()[:-4])
    assert "cut short" in refused("cut.safetensors", "x.weights")


def test_a_shape_is_checked_before_its_array_is_allocated():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": (2**50,)})
    with zipfile.ZipFile("huge.npz", "w") as zipped:
        zipped.writestr("darkpy.npy", header.getvalue())
    with pytest.raises(DarkpyError, match="over the limit"):
        read_archive(Path("huge.npz"))


def test_the_script_is_the_command():
    script = Path(__file__).parents[2] / "scripts/convert_weights.py"
    Path("m.cfg").rename("other.cfg")
    subprocess.run([sys.executable, script, "m.weights", "m.npz", "--cfg", "other.cfg"], check=True)
    assert read_archive(Path("m.npz"))[3] == ["猫", "café"]
