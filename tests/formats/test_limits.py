"""Refusals come before the allocation, real models stay well inside, and reading takes linear work."""

import os
import subprocess
import sys
import tracemalloc

import pytest
from helpers import graph_of, net
from PIL import Image

from darkpy import DarkpyError, limits
from darkpy.formats.cfg import Cfg
from darkpy.paths.fused.plan import plan
from darkpy.paths.fused.target import AVX2

SMALL, LARGE = (3, 8, 8), (3, 8192, 8192)
EXCESSES = {
    "lines": (limits.CFG_LINES, "\n" * 100_000 + net(SMALL, "[max]")),
    "layers": (limits.LAYERS, net(SMALL, "[max] " * 5_001)),
    "sources": (limits.SOURCES, net(SMALL, "[max] [route] layers=" + "0," * 65)),
    "size": (limits.WINDOW, net(SMALL, "[conv] size=1025 pad=1")),
    "paddings": (limits.WINDOW, net(SMALL, "[conv] paddings=0,0,1025,0")),
    "input": (limits.TENSOR, net((3, 10**9, 10**9), "[max]")),
    "filters": (limits.TENSOR, net(SMALL, "[conv] filters=1e30")),
    "upsample": (limits.TENSOR, net(SMALL, "[upsample] stride=100000")),
    "padded": (limits.TENSOR, net((512, 1, 1), "[conv] padding=1024 stride=1024")),
    "windows": (limits.LOWERED, net(LARGE, "[conv] size=5")),
    "tensors": (limits.ALL_TENSORS, net(LARGE, "[logistic] " * 22)),
    "weights": (limits.WEIGHTS, net((3, 448, 448), "[connected] output=4096")),
}


@pytest.mark.parametrize(("limit", "text"), EXCESSES.values(), ids=EXCESSES)
def test_a_refusal_names_its_limit_and_allocates_little(limit, text):
    tracemalloc.start()
    try:
        with pytest.raises(DarkpyError, match=f"{limit.unit} is over the limit of {limit.most:,}"):
            graph_of(text)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def test_a_long_text_file_is_refused(tmp_path):
    (file := tmp_path / "m.cfg").write_text("[net]".ljust(999))
    os.truncate(file, 50_000_000)
    with pytest.raises(DarkpyError, match="50,000,000 bytes of text is over the limit"):
        Cfg.read(file)


def conv(filters, size=1, stride=1):
    return f"[conv] filters={filters} size={size} stride={stride} pad=1 batch_normalize=1 activation=mish "


def csp(filters, depth):
    """A stage of YOLOv4's backbone."""
    half = conv(filters // 2)
    blocks = (half + conv(filters // 2, 3) + "[shortcut] from=-3 ") * depth
    split = conv(filters, 3, 2) + half + "[route] layers=-2 " + half
    return split + blocks + half + f"[route] layers=-1,-{3 * depth + 4} " + conv(filters)


@pytest.mark.parametrize(
    ("shape", "layers"),
    [
        (
            (3, 1536, 1536),
            conv(40, 3) + csp(80, 1) + csp(160, 3) + csp(320, 15) + csp(640, 15) + csp(1280, 21),
        ),
        ((1024, 7, 7), conv(1024, 3) * 6 + "[connected] output=4096 [connected] output=1470"),
        ((1024, 17, 17), "[conv] filters=28269 [region] classes=9418 num=3"),
    ],
    ids=["like yolov4-p7", "like YOLOv1's last layers", "like YOLO9000's head"],
)
def test_the_largest_real_models_take_under_half_of_each_limit(monkeypatch, shape, layers):
    for name, limit in vars(limits).items():
        if isinstance(limit, limits.Limit):
            monkeypatch.setattr(limits, name, limit._replace(most=limit.most // 2))
    assert graph_of(net(shape, layers)).input == shape


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space that is enforced")
@pytest.mark.parametrize(
    ("layers", "weights", "message"),
    [
        ("[connected] output=1e7", 20, "over the limit"),
        ("[max]", 3 << 30, "bytes are left after the last layer"),
        ("[connected] output=3e6", 20 + 4 * 193 * 3_000_000, "m.weights: not enough memory"),
        ("[upsample] stride=1000 [logistic] [logistic] [shortcut] from=0,1", 20, "not enough memory"),
    ],
)
def test_under_a_cap_of_2_gb(tmp_path, layers, weights, message):
    Image.new("RGB", (8, 8)).save(tmp_path / "x.png")
    (tmp_path / "m.cfg").write_text(net(SMALL, layers))
    (tmp_path / "m.weights").write_bytes(b"\0\0\0\0\2")  # a header's start; the rest is a hole in the file
    os.truncate(tmp_path / "m.weights", weights)
    command = 'ulimit -v 2097152; exec "$0" -m darkpy classify x.png -m m.cfg --threads 1'
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # it reserves memory for each core
    result = subprocess.run(
        ["sh", "-c", command, sys.executable], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def lines_run(function, *arguments):
    """Unlike a clock, this gives the same figure every time."""
    count, earlier = 0, sys.gettrace()

    def tally(*_):
        nonlocal count
        count += 1
        return tally

    sys.settrace(tally)
    try:
        function(*arguments)
    finally:
        sys.settrace(earlier)
    return count


@pytest.mark.parametrize(
    "block",
    [
        csp(32, 3) + "[upsample]",
        (conv(16) + conv(16) + "share_index=-1 ") * 8,
        "[conv] filters=6 [yolo] classes=1 [route] layers=0 " * 5,
    ],
    ids=["stages", "shared weights", "heads"],
)
def test_reading_and_planning_grow_linearly(block):
    texts = [net((3, 16, 16), conv(16) + f"{block} " * n) for n in (10, 100)]  # yolov4 has 162 layers
    reading = [lines_run(graph_of, text) for text in texts]
    planning = [lines_run(plan, graph_of(text), AVX2) for text in texts]
    assert reading[1] < 10.5 * reading[0]
    assert planning[1] < 10.5 * planning[0]
