from pathlib import Path

import numpy as np
import pytest
from helpers import net, noise

import darkpy
from darkpy import DarkpyError
from darkpy.convert import convert_model

save_file = pytest.importorskip("safetensors.numpy").save_file

PLAIN = "[convolutional] filters=2 activation=linear "
NORMED = PLAIN + "batch_normalize=1 "


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def converted(state, sections, shape=(2, 1, 1), **options):
    save_file(state, "state.safetensors")
    Path("m.cfg").write_text(net(shape, sections))
    convert_model("state.safetensors", "m.weights", cfg="m.cfg", **options)
    return darkpy.load("m.cfg", path="im2col")


@pytest.mark.parametrize(
    ("conv", "norm"),
    [
        ("{}.conv", "{}.bn"),
        ("conv{}", "bn{}"),
        ("f.{}.0", "f.{}.1"),
        ("module_list.{0}.conv_{0}", "module_list.{0}.batch_norm_{0}"),
        ("module.module_list.{}.Conv2d", "module.module_list.{}.BatchNorm2d"),
        ("models.{0}.conv{0}", "models.{0}.bn{0}"),
    ],
)
def test_modules_go_by_their_numbers(conv, norm):
    state, x = {}, np.ones(2, np.float32)
    for i in range(12):
        weight, (bias, scale, shift, mean, spread) = noise(2, 2, seed=i), noise(5, 2, seed=20 + i)
        x = (weight @ x + bias - mean) / np.sqrt(1 + spread**2 + 1e-5) * scale + shift
        own = {"weight": scale, "bias": shift, "running_mean": mean, "running_var": 1 + spread**2}
        state |= {f"{norm.format(i)}.{role}": array for role, array in own.items()}
        state |= {f"{conv.format(i)}.weight": weight.reshape(2, 2, 1, 1), f"{conv.format(i)}.bias": bias}
        state[f"{norm.format(i)}.num_batches_tracked"] = np.array(7)
    actual = converted(state, 12 * NORMED).forward(np.ones((2, 1, 1)))
    np.testing.assert_allclose(actual[0].ravel(), x, rtol=1e-4)


def test_keras_names_and_layout():
    first, second = noise(2, 1, 1, 2, 2)
    depthwise, dense = noise(1, 1, 2, 1), noise(24, 5)
    state = {
        "conv2d/kernel:0": first,
        "conv2d_1/kernel:0": second,
        "depthwise_conv2d/depthwise_kernel:0": depthwise,
        "dense/kernel:0": dense,
    }
    sections = 3 * PLAIN + "groups=2 [connected] output=5 activation=linear"
    x = noise(3, 4, 2)  # (H, W, C)
    expected = (x @ first[0, 0] @ second[0, 0] * depthwise.ravel()).ravel() @ dense
    actual = converted(state, sections, (2, 3, 4), layout="hwio").forward(x.transpose(2, 0, 1))
    np.testing.assert_allclose(actual[0].ravel(), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"1": (3, 2, 1, 1)}, r"layer 1 .* \(2, 2, 1, 1\), but next is '1.weight' of shape \(3, 2, 1, 1\)"),
        ({}, "layer 1 .* none is left"),
        ({"1": (2, 2, 1, 1), "2": (4,)}, r"'2.weight' of shape \(4,\) fits no layer"),
        ({"head": (2, 2, 1, 1)}, "both '0.weight' and 'head.weight' could be it"),
    ],
)
def test_a_mismatch_names_both_sides(shapes, message):
    state = {f"{module}.weight": noise(*shape) for module, shape in {"0": (2, 2, 1, 1), **shapes}.items()}
    with pytest.raises(DarkpyError, match=message):
        converted(state, 2 * PLAIN)
    assert not Path("m.weights").exists()


def test_half_floats_are_widened_and_integers_refused():
    with pytest.raises(DarkpyError, match="is I8, not float32"):
        converted({"0.weight": np.ones((2, 2, 1, 1), np.int8)}, PLAIN)
    model = converted({"0.weight": np.ones((2, 2, 1, 1), np.float16)}, PLAIN)
    assert model.forward(np.ones((2, 1, 1)))[0].ravel().tolist() == [2, 2]
