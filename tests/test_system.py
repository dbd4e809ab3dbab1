import sys

import pytest

from darkpy.system import cache_folder, replacing


@pytest.mark.skipif(sys.platform != "linux", reason="the folders of Linux")
def test_the_cache_folder_is_where_the_docs_say(tmp_path, monkeypatch):
    monkeypatch.delenv("DARKPY_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_folder() == tmp_path / ".cache/darkpy"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
    assert cache_folder() == tmp_path / "other/darkpy"


@pytest.mark.parametrize("draft_name", [None, ".part"])
def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path, draft_name):
    (target := tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target, draft_name) as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"
