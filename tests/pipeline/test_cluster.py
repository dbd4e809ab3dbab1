"""Against a real Ray instance that talks to loopback only."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import DETECTOR, write_model
from PIL import Image

pytest.importorskip("ray")
pytest.importorskip("grpc")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")

DETECT = [sys.executable, "-m", "darkpy", "detect", "-m", "m.cfg", "--path=im2row", "--threshold=0.05"]
HEAD = """
import inspect, ray, socket, sys
from ray.util.client.server import server
info = ray.init("local", num_cpus=1, num_gpus=0, include_dashboard=False, object_store_memory=80 << 20,
                _node_ip_address="127.0.0.1", _temp_dir=sys.argv[1], log_to_driver=False)
with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]
where = ["127.0.0.1", port] if "port" in inspect.signature(server.serve).parameters else [f"127.0.0.1:{port}"]
for_clients = server.serve(*where, lambda *_, **__: None)
print(info.address_info["gcs_address"], f"ray://127.0.0.1:{port}", flush=True)
sys.stdin.read()
ray.shutdown()
"""


@pytest.fixture(autouse=True)
def private(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path, DETECTOR)
    # Even with statistics off, a head node without this file asks the clouds' metadata servers where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: use the loopback address


@pytest.fixture
def cluster(private):
    with (
        tempfile.TemporaryDirectory() as folder,  # short enough for a socket's path
        subprocess.Popen(
            [sys.executable, "-c", HEAD, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder
        ) as head,
    ):
        yield *head.stdout.readline().decode().split(), head.pid


def descendants(pid):
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, listing.read_text().split()):
            yield child
            yield from descendants(child)


def test_ray_writes_the_same_though_a_worker_is_killed(cluster):
    address, _, head = cluster
    Path("in").mkdir()
    for i in range(120):
        Image.fromarray(np.random.default_rng(i).integers(0, 256, (48, 80, 3), np.uint8)).save(f"in/{i}.png")
    Path("in/99.png").write_text("text")
    command = [*DETECT, "in", "--format=json"]
    local = subprocess.run([*command, "--labels=local"], capture_output=True)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "--labels=ray", "--ray", address], bufsize=0, **pipes) as remote:
        first = remote.stdout.readline()
        assert len(local.stdout) > 2 * 65536  # more than the pipe holds, so the run is still under way
        workers = [
            p for p in descendants(head) if Path(f"/proc/{p}/cmdline").read_bytes().startswith(b"ray::")
        ]
        workers = [p for p in workers if b"Agent" not in Path(f"/proc/{p}/cmdline").read_bytes()]
        assert workers
        for worker in workers:
            os.kill(worker, signal.SIGKILL)
        rest, errors = remote.communicate(timeout=120)
    assert (first + rest, remote.returncode) == (local.stdout, 1) and local.stderr.splitlines()[0] in errors
    assert all(Path("ray", file.name).read_bytes() == file.read_bytes() for file in Path("local").iterdir())


def test_a_client_outside_the_cluster_sends_alpha_and_pages(cluster):
    write_model(".", DETECTOR.replace("channels=3", "channels=4"))
    pages = [Image.fromarray(page) for page in np.random.default_rng(0).integers(0, 256, (3, 8, 8, 4), "u1")]
    pages[0].save("x.png"), pages[1].save("y.tif", save_all=True, append_images=pages[2:])
    command = [*DETECT, "x.png", "y.tif", "--format=json"]
    local = subprocess.run(command, capture_output=True, check=True)
    remote = subprocess.run([*command, "--ray", cluster[1]], capture_output=True, timeout=120)
    assert (remote.stdout, remote.stderr) == (local.stdout, b"") and local.stdout.count(b"\n") == 3


def test_no_cluster_is_one_line():
    Image.new("RGB", (8, 8)).save("x.png")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = subprocess.run(
            [*DETECT, "x.png", f"--ray=127.0.0.1:{deaf.getsockname()[1]}"], capture_output=True
        )
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1) and b"cannot join Ray" in done.stderr
