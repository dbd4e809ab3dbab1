"""How column-major products chain, and that the two NumPy paths work as they say."""

import numpy as np
import pytest
from helpers import build, net, noise
from numpy.testing import assert_allclose, assert_array_equal

from darkpy import ops
from darkpy.graph.folding import folded
from darkpy.paths import im2row, layers

X = noise(2, 7, 8)
CONV = "[conv] filters=3 size=3 activation=linear "


def spy(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **kw: calls.append(a) or real(*a, **kw))
    return calls


def same_memory(a, b):
    return a.flags.c_contiguous and (a.ctypes.data, a.nbytes) == (b.ctypes.data, b.nbytes)


def test_im2col_runs_through_im2col_and_gemm_nn(monkeypatch):
    lowered, products, rows = (spy(monkeypatch, ops, name) for name in ("im2col", "gemm", "im2row"))
    build(net(X.shape, CONV * 2), "im2col").forward(X)
    assert (len(lowered), rows) == (2, [])
    assert [call[:5] for call in products] == [(0, 0, 3, 30, 18), (0, 0, 3, 12, 27)]


def test_im2row_runs_through_im2row_and_a_column_major_sgemm(monkeypatch):
    lowered, products, *others = (spy(monkeypatch, ops, n) for n in ("im2row", "sgemm", "im2col", "gemm"))
    build(net(X.shape, CONV * 2), "im2row").forward(X)
    assert (len(lowered), others) == (2, [[], []])
    assert [call[:6] for call in products] == [("col", 0, 0, 30, 3, 18), ("col", 0, 0, 12, 3, 27)]


@pytest.mark.parametrize("norm", [0, 1])
def test_weights_keep_the_files_order(monkeypatch, norm):
    model = build(net(X.shape, f"{CONV} batch_normalize={norm}"), "im2row")
    layer, products = model.graph.layers[1], spy(monkeypatch, ops, "sgemm")
    model.forward(X)
    stored, (b, ldb) = model.arrays[layer], products[0][9:11]
    gain = stored["scale"] / np.sqrt(stored["variance"] + 1e-5) if norm else np.ones(3)
    assert ldb == 18
    assert_allclose(b, stored["weights"].ravel() * gain.repeat(18), rtol=1e-6)
    assert norm or same_memory(b, stored["weights"])


@pytest.mark.parametrize("reader", ["pad", "im2row", "sgemm"])
def test_a_result_is_the_next_layers_input_as_it_lies(monkeypatch, reader):
    second = {"pad": CONV + "pad=1", "im2row": CONV, "sgemm": "[conv] size=1"}[reader]
    products = spy(monkeypatch, ops, "sgemm")
    reads = spy(monkeypatch, layers if reader == "pad" else ops, reader)
    build(net(X.shape, f"[conv] filters=3 size=3 activation=leaky {second}"), "im2row").forward(X)
    assert same_memory(reads[-1][7 if reader == "sgemm" else 0], products[0][12])


def test_im2row_chains_through_sgemm_but_not_through_darknets_gemm():
    model = build(net(X.shape, CONV * 2))

    def chain(darknet, count):
        x = X
        for layer in model.graph.layers[1 : count + 1]:
            (weights, bias), rows = folded(layer, model.arrays), ops.im2row(x, 3, 1)
            (m, k), n, a, b = rows.shape, len(bias), rows.ravel("F"), weights.ravel()
            c = np.tile(bias, m) if darknet else bias.repeat(m)
            if darknet:
                ops.gemm(1, 1, m, n, k, 1, a, m, b, k, 1, c, n)
            else:
                ops.sgemm("col", 0, 0, m, n, k, 1, a, m, b, k, 1, c, m)
            x = c.reshape(layer.shape)
        return x

    [right] = model.forward(X)
    assert_allclose(chain(False, 2), right, atol=1e-5)
    # One layer gives the right numbers as HWC. After two, not even the numbers are right.
    assert_allclose(chain(True, 1).reshape(5, 6, 3), chain(False, 1).transpose(1, 2, 0), atol=1e-5)
    assert abs(np.sort(chain(True, 2), None) - np.sort(right, None)).max() > 0.1


@pytest.mark.parametrize("keys", ["", "stride=2", "dilation=2", "groups=3", "groups=6 stride_y=3"])
@pytest.mark.parametrize("floats", [1, 1200, 3600])
def test_bands_of_any_size_give_the_same_answer(monkeypatch, keys, floats):
    for name, value in ("BAND_FLOATS", floats), ("BAND_PIXELS", 1), ("SHARED_FLOPS", 0):
        monkeypatch.setattr(im2row, name, value)
    x = noise(6, 11, 9)
    cfg, before = net(x.shape, f"[conv] filters=6 size=3 pad=1 batch_normalize=1 {keys}"), x.copy()
    assert_allclose(build(cfg, "im2row").forward(x), build(cfg).forward(x), atol=1e-5)
    assert_array_equal(x, before)
