import io
import struct

import numpy as np
import pytest
from helpers import DETECTOR, graph_of, net, write_model

from darkpy import DarkpyError
from darkpy.formats.cfg import Cfg
from darkpy.formats.weights import parse_weights, read_weights, write_weights

GRAPH = graph_of(DETECTOR)  # its layers 0, 2 and 3 store 248, 608 and 126 floats
HEADER = struct.pack("<3iQ", 0, 2, 5, 0)


def parse(floats, graph=GRAPH, header=HEADER):
    """Read a file, and check that writing it back gives the same bytes."""
    data, written = header + np.asarray(floats, "<f4").tobytes(), io.BytesIO()
    weights = parse_weights(io.BytesIO(data), graph, "m.weights")
    write_weights(written, graph, weights)
    assert written.getvalue() == data
    return weights


@pytest.mark.parametrize(
    ("version", "seen"), [((0, 1, 0), "I"), ((0, 2, 5), "Q"), ((1, 0, 0), "Q"), ((1000, 0, 0), "I")]
)
def test_seen_has_4_or_8_bytes_by_version(version, seen):
    header, arrays = parse(range(982), header=struct.pack(f"<3i{seen}", *version, 64_000))
    assert header == (*version, 64_000)
    assert arrays[GRAPH.layers[1]]["bias"].tolist() == list(range(8))


@pytest.mark.parametrize(
    ("layers", "major", "expected"),
    [
        (
            "[conv] batch_normalize=1",
            0,
            {"bias": [0], "scale": [1], "mean": [2], "variance": [3], "weights": [4, 5]},
        ),
        (
            "[conn] batch_normalize=1",
            0,
            {"bias": [0], "weights": [1, 2], "scale": [3], "mean": [4], "variance": [5]},
        ),
        ("[conv] filters=2 flipped=1", 0, {"bias": [0, 1], "weights": [2, 4, 3, 5]}),
        ("[conv] filters=2", 1001, {"bias": [0, 1], "weights": [2, 3, 4, 5]}),
        ("[conn] output=2", 1001, {"bias": [0, 1], "weights": [2, 4, 3, 5]}),
        ("[batchnorm]", 0, {"bias": [0, 1], "scale": [2, 3], "mean": [4, 5], "variance": [6, 7]}),
        ("[batchnorm]", 0, {"scale": [0, 1], "mean": [2, 3], "variance": [4, 5]}),
        ("[conv] filters=2 [conv] filters=2 share_index=0", 0, {"bias": [0, 1], "weights": [2, 3, 4, 5]}),
    ],
)
def test_the_order_of_arrays(layers, major, expected):
    graph, count = graph_of(net((2, 1, 1), layers)), sum(map(len, expected.values()))
    [stored] = parse(range(count), graph, struct.pack("<4i", major, 0, 0, 0)).arrays.values()
    assert {key: array.ravel().tolist() for key, array in stored.items()} == expected


@pytest.mark.parametrize(
    ("floats", "message"),
    [
        (981, "has 3,944 bytes, but the cfg needs 3,948: it ends inside layer 3"),
        (491, "has 1,984 bytes, but the cfg needs 3,948: it ends inside layer 2"),
        (856, "3,444 bytes.* 3,948.* before layer 3 .* a backbone, not a trained detector"),
        (0, "it ends after its header"),
        (983, "4 bytes are left after the last layer"),
    ],
)
def test_a_file_of_the_wrong_size(floats, message):
    with pytest.raises(DarkpyError, match=message):
        parse(np.ones(floats))


@pytest.mark.parametrize(("trained", "said"), [(80, 1), (1, 80)])
def test_weights_for_another_class_count(tmp_path, trained, said):
    def cfg(classes):
        return DETECTOR.replace("classes=2", f"classes={classes}").replace("=14", f"={2 * classes + 10}")

    with pytest.raises(DarkpyError, match=f"fit classes={trained}, and the cfg says classes={said}$"):
        read_weights(write_model(tmp_path, cfg(trained)).with_suffix(".weights"), graph_of(cfg(said)))


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (0, np.nan, "layer 0 .* nan in its bias"),
        (256, -np.inf, "layer 2 .* -inf in its scale"),
        (981, np.inf, "layer 3 .* has inf in its weights"),
        (981, -1e20, r"layer 3 .* has -1e\+20 in its weights; the training probably diverged"),
        (24, -2e-5, "layer 0 .* negative variance -2e-05"),
    ],
)
def test_values_that_would_spoil_every_answer(index, value, message):
    floats = np.full(982, -1e-6)  # a variance that is this little below 0 is harmless
    parse(floats)
    floats[index] = value
    with pytest.raises(DarkpyError, match=message):
        parse(floats)


@pytest.mark.parametrize("read", [Cfg.read, lambda file: read_weights(file, GRAPH)], ids=["cfg", "weights"])
@pytest.mark.parametrize(
    ("data", "what"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        (b"<!-- sign in -->", "a web page"),
        (bytes(3948), "filled with zeros"),
        (b"PK\x03\x04\0\0", "a zip archive or a PyTorch checkpoint"),
        (b"\x80\x02\x8a\x0a", "a Python pickle"),
        ("[net]".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_file_that_is_something_else(tmp_path, read, data, what):
    (tmp_path / "m").write_bytes(data)
    with pytest.raises(DarkpyError, match=f"m is not a (cfg|weights) file: it is {what}"):
        read(tmp_path / "m")


def test_a_file_in_the_wrong_role_or_missing(tmp_path):
    cfg = write_model(tmp_path, DETECTOR)
    with pytest.raises(DarkpyError, match="not a weights file: it is text"):
        read_weights(cfg, GRAPH)
    with pytest.raises(DarkpyError, match="not a cfg file: it holds binary data"):
        Cfg.read(cfg.with_suffix(".weights"))
    with pytest.raises(DarkpyError, match="it is text, starting b'404: Not Found'"):
        parse([], header=b"404: Not Found")
    with pytest.raises(DarkpyError, match="not a cfg file: give it as the names"):
        Cfg.read(cfg.with_suffix(".data"))
    with pytest.raises(DarkpyError, match=r"gone\.weights: No such file"):
        read_weights(tmp_path / "gone.weights", GRAPH)
    with pytest.raises(DarkpyError, match="18 bytes, which is less than the header"):
        parse([], header=HEADER[:18])


def test_the_header_of_pytorch_yolov3_has_20_bytes_under_an_old_version():
    data = struct.pack("<5i", 0, 0, 0, 640, 0) + np.arange(1, 983, dtype="<f4").tobytes()
    header, arrays = parse_weights(io.BytesIO(data), GRAPH, "m.weights")
    assert header == (0, 0, 0, 640)
    assert arrays[GRAPH.layers[1]]["bias"].tolist() == list(range(1, 9))
    with pytest.raises(DarkpyError, match="fit classes=2"):
        parse_weights(
            io.BytesIO(data), graph_of(DETECTOR.replace("=14\n", "=12\n").replace("s=2", "s=1")), "m"
        )
