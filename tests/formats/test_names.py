import pytest
from helpers import DETECTOR, graph_of, net

from darkpy import DarkpyError
from darkpy.formats.names import fit_names, parse_tree, read_names


@pytest.mark.parametrize(
    "text",
    ["猫\nun café\n", "猫\r\nun café\r\n", "\ufeff猫\nun café", " 猫\t\n un café \n\n \n"],
    ids=["clean", "crlf", "bom", "blanks"],
)
def test_names_as_users_save_them(tmp_path, text):
    (tmp_path / "m.names").write_bytes(text.encode())
    assert read_names(tmp_path / "m.names") == ["猫", "un café"]


def test_names_have_no_comments_and_inner_blank_lines_count(tmp_path):
    (tmp_path / "m.names").write_text("#1\n\nC#\n")
    assert read_names(tmp_path / "m.names") == ["#1", "", "C#"]


@pytest.mark.parametrize(
    "line",
    [
        b"names=my obj.names",
        b"\xef\xbb\xbfNAMES\t= my obj.names # caf\xe9\r\nnames = other\r\n",
        b"# names = old\nnames = data/my obj.names",
        b"names = C:\\darknet\\data\\my obj.names",
        b'labels = "/elsewhere/my obj.names"',
    ],
)
def test_a_data_file_leads_to_its_names(tmp_path, line):
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / "my obj.names").write_text("cat\ndog\n")
    (folder / "m.data").write_bytes(line)
    assert read_names(folder / "m.data") == ["cat", "dog"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("m.names", b"cat\ncaf\xe9\n", "line 2: this is not UTF-8"),
        ("m.names", b"<html>", "a web page"),
        ("m.names", b"", "it is empty"),
        ("m.names", b" \r\n", "only blank lines"),
        ("m.data", b"classes=2", "no `names = ...` line"),
        ("m.data", b"names=gone.names", "'gone.names', which is not there"),
        ("m.tree", b"a -1\nb 1\n", "line 2: 'b 1' is not a label and an earlier parent"),
        ("m.tree", b"a -1\nb\n", "line 2: 'b' is not a label"),
    ],
)
def test_bad_files(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(DarkpyError, match=message):
        file = tmp_path / name
        parse_tree(file.read_text(), file) if name == "m.tree" else read_names(file)


@pytest.mark.parametrize("count", [1, 80])
def test_a_detector_needs_one_name_for_each_class(count):
    with pytest.raises(DarkpyError, match=f"list has {count} names, but the model has 2 classes"):
        fit_names(["x"] * count, graph_of(DETECTOR), "list")


def test_a_blank_line_among_the_names_is_pointed_out():
    with pytest.raises(DarkpyError, match="line 2 is blank and counts as a name"):
        fit_names(["a", "", "b"], graph_of(DETECTOR), "list")


def test_a_classifiers_list_may_be_longer_but_not_shorter():
    graph = graph_of(net((2, 1, 1), "[softmax]"))
    assert fit_names(["a", "b", "c"], graph, "list") == ["a", "b"]
    with pytest.raises(DarkpyError, match="the model has 2 classes"):
        fit_names(["a"], graph, "list")
