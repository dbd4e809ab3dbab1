"""What the fused path decides, which needs neither weights nor LLVM."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from helpers import graph_of, net

from darkpy.paths.fused.kernels.winograd.cook_toom import three_taps
from darkpy.paths.fused.kernels.winograd.lean import LeanWinograd
from darkpy.paths.fused.plan import plan
from darkpy.paths.fused.target import AVX2, AVX512, NEON, SSE, describe
from darkpy.system import bundled

CONV = "[conv] size=3 pad=1 activation=leaky filters="
POINT = "[conv] size=1 activation=linear filters="


def stages(shape, layers, target=AVX2):
    """The kernels between the copy in and the copy out."""
    steps = plan(graph_of(net(shape, layers)), target).steps
    return [stage for step in steps for stage in (step.kernel.stages if step.kernel else [None])][1:-1]


def families(*arguments):
    return [stage.family if stage else "numpy" for stage in stages(*arguments)]


def test_planning_does_not_import_llvm():
    program = "import sys, darkpy.paths.fused.plan; sys.exit('llvmlite' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        (f"{CONV}64", ["winograd"]),
        (f"{POINT}64", ["direct"]),
        (f"{CONV}32 groups=32", ["depthwise"]),
        (f"{CONV}32 [maxpool] size=2 stride=2", ["winograd"]),
        (f"{POINT}32 {CONV}32 [dropout] [shortcut] from=0", ["direct", "winograd"]),
        (f"{POINT}32 {POINT}8 [route] layers=-1,-2 [route] layers=-1 groups=2 group_id=1", ["direct"] * 2),
        (f"{POINT}5 {POINT}8 [route] layers=-2,-1", ["direct", "direct", "combine"]),
        (f"{POINT}8 [maxpool] size=2 stride=2 [upsample] [route] layers=0,2", ["direct", "pool", "combine"]),
        (f"{CONV}32 pad_mode=reflect [softmax]", ["numpy", "winograd", "numpy"]),
    ],
)
def test_which_kernels_run(layers, expected):
    assert families((32, 24, 24), layers) == expected


def test_wide_pools_start_from_narrow_ones():
    pools = " [route] layers=0 ".join(f"[maxpool] size={size}" for size in (5, 9, 13))
    kernels = stages((8, 13, 13), f"{POINT}8 {pools} [route] layers=1,3,5")
    assert [kernel.window.size for kernel in kernels[1:]] == [(5, 5)] * 3


def test_deep_layers_keep_plain_weights():
    assert [type(kernel) for kernel in stages((512, 8, 8), f"{CONV}512", AVX512)] == [LeanWinograd]


def test_an_inverted_residual_is_one_step_with_no_wide_buffer():
    made = plan(graph_of(net((16, 80, 80), f"{POINT}96 {CONV}96 groups=96 {POINT}16")), AVX2)
    assert any("direct + depthwise + direct" in step.kernel.name for step in made.steps)
    assert made.arena < 96 * 80 * 80


@pytest.mark.parametrize("target", [AVX512, AVX2, SSE, NEON])
def test_buffers_share_the_arena_but_never_while_both_are_live(target):
    made = plan(graph_of(bundled("cfg/yolov4-tiny.cfg").read_text()), target)
    lives = {}
    for index, step in enumerate(made.steps):
        for view in step.views:
            lives.setdefault(view.buffer, []).append(index)
    for a, b in itertools.combinations(sorted(lives, key=made.offsets.get), 2):
        if made.offsets[a] + a.words > made.offsets[b]:
            assert lives[a][-1] < lives[b][0] or lives[b][-1] < lives[a][0]
    assert max(made.offsets[buffer] + buffer.words for buffer in lives) == made.arena
    assert made.arena < 0.7 * sum(buffer.words for buffer in lives)


@pytest.mark.parametrize("target", [AVX512, AVX2, SSE, NEON])
def test_register_tiles_fit_the_target(target):
    for kernel in stages((64, 26, 26), f"{CONV}100 {POINT}255 {POINT}24 {CONV}64 stride=2", target):
        pixels = kernel.stack if kernel.family == "winograd" else kernel.pixels
        assert kernel.lanes == target.lanes
        assert (pixels + 1) * kernel.vectors + 1 <= target.registers


@pytest.mark.parametrize(
    ("triple", "features", "name"),
    [
        ("x86_64-pc-linux-gnu", "+avx2,+avx512vl", "AVX-512"),
        ("x86_64-pc-linux-gnu", "+avx2,-avx512vl", "AVX2"),
        ("x86_64-pc-windows-msvc", "+sse4.2,-avx2", "SSE"),
        ("arm64-apple-darwin", "", "NEON"),
    ],
)
def test_targets_by_their_features(triple, features, name):
    assert describe(triple, "", features).name == name


@pytest.mark.parametrize("outputs", range(2, 7))
@pytest.mark.parametrize("stride", [1, 2])
def test_cook_toom_is_a_filter(outputs, stride):
    for algorithm in three_taps(outputs, stride), three_taps(outputs, stride).with_simple_g():
        a, g, b = map(np.array, algorithm)
        taps, inputs = np.array([2.0, -3.0, 5.0]), np.random.default_rng(0).normal(size=b.shape[1])
        weights = (g @ taps).take(range(len(b)), mode="clip")
        np.testing.assert_allclose(a @ (weights * (b @ inputs)), np.correlate(inputs, taps)[::stride])
