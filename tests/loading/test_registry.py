import hashlib
import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner
from helpers import DETECTOR, write_model

from darkpy import DarkpyError
from darkpy.cli import cli
from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.formats.names import read_names
from darkpy.loading import download, read_model
from darkpy.loading.download import Published, fetch, find
from darkpy.loading.locate import locate
from darkpy.loading.registry import KNOWN, Known
from darkpy.system import bundled

BODY = bytes(range(256)) * 1000
WRONG = BODY[:-1] + b"?"


class Mirror(BaseHTTPRequestHandler):
    """The first part of the path says how to misbehave."""

    def do_GET(self):
        _, mood, name = self.path.split("/")
        self.server.asked.append(mood)
        if mood.startswith("once-"):
            mood = mood.removeprefix("once-") if self.server.asked.count(mood) == 1 else "good"
        body = {"wrong": WRONG, "page": b"<!DOCTYPE html><html>"}.get(mood, self.server.files[name])
        self.send_response({"gone": 404, "busy": 503}.get(mood, 200))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: {"cut": 1000, "gone": 0}.get(mood)])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DARKPY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(download, "PAUSES", (0, 0, 0))
    return tmp_path / "cache"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("DARKPY_OFFLINE", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.asked, server.files = [], {}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def publish(server, *moods, name="m.weights", body=BODY):
    server.files[name] = body
    mirrors = [f"http://127.0.0.1:{server.server_port}/{mood}/" for mood in moods]
    return Published(name, hashlib.sha256(body).hexdigest(), mirrors)


def test_a_model_is_downloaded_once(server, tmp_path, monkeypatch):
    cfg = write_model(tmp_path, DETECTOR.replace("classes=2", "classes=80").replace("=14\n", "=170\n"))
    files = [
        publish(server, "good", name=f.name, body=f.read_bytes()) for f in (cfg.with_suffix(".weights"), cfg)
    ]
    monkeypatch.setitem(KNOWN, "m", Known("", 0, *files))
    assert CliRunner().invoke(cli, ["models", "m"]).stdout == f"{files[0].cached}\n"
    assert read_model("m").names[3] == "motorcycle"
    assert CliRunner().invoke(cli, ["models"]).stdout.endswith(f"{files[0].cached}\n")
    assert server.asked == ["good", "good"]


@pytest.mark.parametrize(
    ("mood", "reason"),
    [("cut", "cut off"), ("wrong", "checksum"), ("page", "web page"), ("gone", "status 404")],
)
def test_a_bad_download_is_not_kept_and_the_next_address_is_tried(server, mood, reason):
    file = publish(server, mood)
    with pytest.raises(DarkpyError, match=reason) as caught:
        fetch(file)
    assert str(caught.value).endswith(f"put {file.mirrors[0]}m.weights in {file.cached.parent}")
    assert not list(file.cached.parent.iterdir())
    fetch(publish(server, mood, "good"))
    assert file.cached.read_bytes() == BODY


@pytest.mark.parametrize("mood", ["once-cut", "once-busy"])
def test_only_a_fault_that_may_pass_is_tried_again(server, mood):
    fetch(file := publish(server, "gone", "wrong", mood))
    assert file.cached.read_bytes() == BODY
    assert server.asked == ["gone", "wrong", mood, mood]


def test_a_silent_server_is_given_up_on(server, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(DarkpyError, match="did not answer"):
        fetch(Published("m.weights", "0", [f"http://127.0.0.1:{mute.getsockname()[1]}/"]))


def test_offline_names_every_missing_file_and_asks_for_none(server, monkeypatch, tmp_path):
    monkeypatch.setenv("DARKPY_OFFLINE", "1")
    monkeypatch.setenv("DARKPY_MODELS", str(tmp_path))
    with pytest.raises(DarkpyError, match=r"DARKPY_OFFLINE.*/m\.cfg and .*/m\.weights in ") as caught:
        fetch(publish(server, "good", name="m.cfg"), publish(server, "good"))
    assert str(caught.value).endswith(str(tmp_path))
    assert not server.asked


def test_without_pooch_the_error_says_so(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "pooch", None)
    with pytest.raises(DarkpyError, match="pooch is not installed"):
        fetch(publish(server, "good"))


def test_the_models_folder_comes_first_and_a_wrong_file_there_is_left_alone(server, monkeypatch, tmp_path):
    fetch(file := publish(server, "good"))
    monkeypatch.setenv("DARKPY_MODELS", str(tmp_path))
    assert find(file) == file.cached
    (own := tmp_path / file.name).write_bytes(BODY)
    assert find(file) == own
    own.write_bytes(WRONG)
    with pytest.raises(DarkpyError, match="does not have the checksum"):
        fetch(file)
    assert own.read_bytes() == WRONG


def test_a_file_is_hashed_again_only_when_it_changes(server, monkeypatch):
    fetch(file := publish(server, "good"))
    os.utime(file.cached, (0, 0))
    monkeypatch.setattr(download, "SETTLED", -1)
    find(file)
    with monkeypatch.context() as patch:
        patch.delattr(hashlib, "file_digest")
        assert find(file) == file.cached
    file.cached.write_bytes(WRONG)
    with pytest.raises(DarkpyError, match="checksum"):
        find(file)


def test_locating_need_not_download():
    assert locate(download=False) == (bundled("cfg/yolov4-tiny.cfg"), None, bundled("cfg/coco.names"))
    with pytest.raises(DarkpyError, match="darkpy models yolov4"):
        locate("yolov4", download=False)


@pytest.mark.parametrize("name", [name for name, known in KNOWN.items() if not known.cfg])
def test_a_bundled_cfg_fits_the_published_weights(name):
    graph = build_graph(Cfg.read(bundled(f"cfg/{name}.cfg")))
    assert 20 + 4 * sum(layer.parameters for layer in graph.layers) == KNOWN[name].size
    assert len(set(read_names(bundled("cfg/coco.names")))) == graph.classes == 80


def test_the_models_command_lists_every_model_and_survives_a_bad_file(cache):
    (cache / "models").mkdir(parents=True)
    (cache / "models/yolov4-tiny.weights").write_text("<html>")
    _, *rows = CliRunner().invoke(cli, ["models"]).stdout.splitlines()
    assert [row.split()[0] for row in rows] == list(KNOWN)
    assert "web page" in rows[0]
    assert rows[1].endswith(" no")


def test_the_models_command_suggests_a_name():
    result = CliRunner().invoke(cli, ["models", "yolov7tiny"])
    assert result.exit_code == 2
    assert "did you mean 'yolov7-tiny'" in result.stderr
