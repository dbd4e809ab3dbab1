import re

import pytest
from helpers import DETECTOR, graph_of, net

from darkpy import DarkpyError, DarkpyWarning
from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg

CLEAN = DETECTOR.encode()
PYRAMID = net((3, 64, 64), "[max] stride=16 [max] stride=2 [upsample] [route] layers=-1,0")


def described(graph):
    return [{**vars(layer), "inputs": [source.number for source in layer.inputs]} for layer in graph.layers]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"=", b" \t= ").replace(b"\n", b"\t\n  "),
        CLEAN.replace(b"\n", b" # was 1, 2\n"),
        CLEAN.replace(b"\n", b"#x\n;size=9\n"),
        b"# caf\xe9 \xc3\x28 \x0c size=9\n" + CLEAN,
        CLEAN.upper(),
        CLEAN.rstrip(),
        CLEAN.replace(b"[net]", b"[network]\nbatch=64\nsubdivisions=16").replace(b"convolutional", b"conv"),
        CLEAN.replace(b"filters=8", b"filters=8.0\nfilters=8.0\ngroups="),
        CLEAN.replace(b"mask=0,1", b"mask=0 1,\njitter=.3\nignore_thresh=.7"),
    ],
    ids=range(12),
)
def test_a_cfg_as_users_save_it_reads_as_the_clean_one(tmp_path, saved):
    file = tmp_path / "m.cfg"
    file.write_bytes(saved)
    assert described(build_graph(Cfg.read(file))) == described(graph_of(DETECTOR))
    assert file.read_bytes() == saved


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("filters=14", "filters=255", "line 27: filters=255 .* needs filters=14"),
        ("classes=2", "classes=80", "line 27: filters=14 .* needs filters=170"),
        ("filters=14", "filters=[(classes+5)*5]", r"line 27: filters=\[\(classes\+5\)\*5\] is not a number"),
        ("size=3", "size=3.9", "line 9: size=3.9 is not a whole number"),
        ("size=3", "size=3,3", "line 9: size=3,3 is not one number"),
        ("size=3", "size=nan", "is not a number"),
        ("size=3", "size=1e99", "is too large"),
        ("size=3", "size=2001", "2,001 pixels is over the limit of 1,024"),
        ("stride=2", "stride=0", "line 10: stride=0 must be at least 1"),
        ("[maxpool]", "[maxpol]", "line 14: .* did you mean 'maxpool'"),
        ("[maxpool]", "[maxpool", r"line 14: '\[maxpool' is not a \[section\]"),
        ("[maxpool]", "maxpool]", r"line 14: .* is not a \[section\]"),
        ("[maxpool]", "[lstm]", "line 14: .* recurrent"),
        ("leaky", "leeky", "line 12: activation=leeky is unknown; did you mean 'leaky'"),
        (
            "leaky",
            "SiLU",
            "line 12: .* relu if Darknet trained this model, or swish if PyTorch did.* new_coords=1",
        ),
        ("leaky", " # later", "line 12: activation= is empty"),
        ("pad=1", "xnor=1", "line 11: xnor=1 is not supported"),
        ("pad=1", "groups=2", "must divide both the 3 input channels and the 8 filters"),
        ("pad=1", "dilation=2", "needs an odd size with pad=1"),
        ("mask=0,1", "mask=1,2", "line 32: mask=1,2 asks for more than the 2 anchor pairs"),
        ("num=2", "nms_kind=diou_nms", "did you mean 'diounms'"),
        ("width=32", "", "needs width="),
        ("width=32", "width=99999999", "over the limit"),
        ("[net]", "", r"line 2: 'width=32' is not the \[net\] section"),
        ("[net]", "[conv]", r"must hold a \[net\] section"),
    ],
)
def test_mistakes_in_a_detector(old, new, message):
    with pytest.raises(DarkpyError, match=message):
        graph_of(DETECTOR.replace(old, new, 1))


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ("[max] [max] [route] layers=2", "line 8: layers=2 names no layer .* 0 to 1, or -1 to -2"),
        ("[max] [shortcut] from=-2", "from=-2 names no layer before layer 1"),
        ("[max] [route]", "needs layers="),
        ("[max] [route] layers=0 groups=2 group_id=2", "must be less than groups=2"),
        ("[max] [route] layers=0 groups=4", "does not divide the 6 channels"),
        ("[conv] size=5", "leaves nothing of its 4x4x6 input"),
        ("[conv] [conv] share_index=0", "no weights of shape"),
        ("[max] size=2 padding=3", "no cell to pool"),
        ("[max] [avgpool] [sam] from=0", "to give 4x4x6, not 1x1x6"),
        ("[reorg] stride=2", "multiple of 4 channels"),
        ("[softmax] temperature=0", "must be above 0"),
        ("[detection] coords=4 side=2", "needs 24 inputs"),
        (
            "[yolo] classes=1 [conv] filters=7 [yolo] classes=2",
            "layer 0 .* classes=1, but layer 2 .* classes=2",
        ),
    ],
)
def test_layers_that_do_not_fit(layers, message):
    with pytest.raises(DarkpyError, match=message):
        graph_of(net((6, 4, 4), layers))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("strides=2", "line 15: strides=2 .* did you mean 'stride'"),
        ("stride=2\nstride=3", "line 15: stride=2 comes first, so stride=3 on line 16 is ignored"),
        ("........", r"line 15: '\.+' is not a \[section\] or key=value and is ignored"),
    ],
)
def test_lines_that_darknet_ignores_give_a_warning(line, message):
    with pytest.warns(DarkpyWarning, match=message):
        graph = graph_of(DETECTOR.replace("[maxpool]", f"[maxpool]\n{line}"))
    assert described(graph) == described(graph_of(DETECTOR))


def test_a_size_that_does_not_line_up_names_those_that_do():
    assert graph_of(PYRAMID, (800, 416)).outputs[0].shape == (6, 26, 50)
    with pytest.raises(
        DarkpyError, match=re.escape("420x420 does not suit this network, but 416x416 or 448x448")
    ):
        graph_of(PYRAMID, (420, 420))


@pytest.mark.parametrize(
    ("keys", "amount"), [("size=5 pad=1", 2), ("size=3 pad=7 padding=4", 1), ("pad=1", 0)]
)
def test_pad_is_a_flag_that_means_half_the_size(keys, amount):
    assert graph_of(net((1, 8, 8), f"[conv] {keys}")).layers[1].window.padding == (amount,) * 4


def test_the_default_activation_is_logistic():
    layers = graph_of(net((1, 8, 8), "[conv] [shortcut] from=-1 [connected]")).layers[1:]
    assert [layer.activation for layer in layers] == ["logistic", "linear", "logistic"]


def test_an_archive_that_was_stored_with_an_empty_activation_still_opens():
    stored = Cfg(DETECTOR.replace("leaky", ""), trees=[])
    assert build_graph(stored).layers[1].activation == "logistic"
