import numpy as np
import pytest
from helpers import build, graph_of, net, noise
from numpy.testing import assert_allclose, assert_array_equal

from darkpy import DarkpyError, pad
from darkpy.graph.padding import MODES
from darkpy.paths import PATHS

T = [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("mode", "rows"),
    [
        ("CONSTANT", "0000000 0012300 0045600 0000000"),
        ("REFLECT", "6545654 3212321 6545654 3212321"),
        ("SYMMETRIC", "2112332 2112332 5445665 5445665"),
    ],
)
@pytest.mark.parametrize("case", [str.upper, str.lower, str.title])
def test_modes_in_any_letter_case(mode, rows, case):
    assert pad(T, [[1, 1], [2, 2]], case(mode)).tolist() == [list(map(int, row)) for row in rows.split()]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rank", range(1, 6))
def test_every_rank_against_index_arithmetic(mode, rank):
    x = noise(*(3, 4, 3, 3, 3)[:rank])[::-1]
    amounts = [(2, 0), (1, 3), (0, 0), (0, 1), (2, 2)][:rank]
    padded, edge = pad(x, amounts, mode, constant_values=7), int(mode == "SYMMETRIC")
    assert padded.shape == tuple(n + sum(pair) for n, pair in zip(x.shape, amounts, strict=True))
    for index, value in np.ndenumerate(padded):
        at = tuple(i - before for i, (before, _) in zip(index, amounts, strict=True))
        mirrored = tuple(
            -i - edge if i < 0 else 2 * n - 2 + edge - i if i >= n else i
            for i, n in zip(at, x.shape, strict=True)
        )
        assert value == (7 if mode == "CONSTANT" and mirrored != at else x[mirrored])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i4", "u8", "f2", "f4", "f8", "c8", "U1", "S1", "O"])
def test_the_dtype_is_kept(dtype, mode):
    x = np.array([1, 1]).astype(dtype)
    padded = pad(x, [[1, 0]], mode)
    assert padded.dtype == x.dtype
    assert padded.tolist() == [*(np.zeros(1, dtype) if mode == "CONSTANT" else x[:1]).tolist(), *x.tolist()]


@pytest.mark.parametrize(("dtype", "value"), [("i8", 2**62 + 1), ("u1", 255), ("f4", -np.inf), ("U1", "x")])
def test_constant_values_are_exact(dtype, value):
    assert pad(np.ones(1, dtype), [[1, 1]], constant_values=value)[::2].tolist() == [value, value]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(), (0,), (1,), (2, 0)])
def test_no_padding_gives_a_copy(shape, mode):
    x = np.ones(shape)
    padded = pad(x, np.zeros((x.ndim, 2), int), mode)
    assert_array_equal(padded, x, strict=True)
    assert not np.shares_memory(padded, x)


@pytest.mark.parametrize(("mode", "most"), [("REFLECT", 2), ("SYMMETRIC", 3)])
def test_a_mirror_has_a_limit_on_each_side(mode, most):
    assert len(pad([1, 2, 3], [[most, most]], mode)) == 3 + 2 * most
    for pair in [most + 1, 0], [0, most + 1]:
        with pytest.raises(ValueError, match=f"at most {most}, not {most + 1}"):
            pad([1, 2, 3], [pair], mode)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"paddings": [[1, 1]]}, r"\(2, 2\) integers"),
        ({"paddings": 1}, r"\(2, 2\) integers"),
        ({"paddings": [[1, 1, 1]] * 2}, r"\(2, 2\) integers"),
        ({"paddings": [[1.5, 1]] * 2}, "integers"),
        ({"paddings": [[0, -1]] * 2}, "negative"),
        ({"mode": "wrap"}, "mode must be"),
        ({"mode": None}, "mode must be"),
        ({"constant_values": (1, 2)}, "scalar"),
        *(({"constant_values": value}, "must fit uint8") for value in (256, -1, 0.5, np.nan)),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        pad(np.uint8(T), **{"paddings": [[1, 1]] * 2} | arguments)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("conv", "keys", "rows", "columns"),
    [
        ("size=3", "pad=1", (1, 1), (1, 1)),
        ("size=3 groups=4", "padding=2", (2, 2), (2, 2)),
        ("size=3 stride=2", "pad=1 padding=3 paddings=0,1,2,3", (0, 1), (2, 3)),
        ("size=3 dilation=2", "pad=1", (2, 2), (2, 2)),
        ("size=3 dilation=2", "paddings=1,0,3,1", (1, 0), (3, 1)),
        ("size=1", "paddings=5,0,0,6", (5, 0), (0, 6)),
    ],
)
def test_a_convolution_pads_as_pad_does(path, mode, conv, keys, rows, columns):
    conv, x = f"[conv] filters=4 activation=leaky {conv}", noise(4, 6, 7)
    padded = pad(x, [(0, 0), rows, columns], mode, constant_values=-1.5)
    expected = build(net(padded.shape, f"{conv} paddings=0,0,0,0")).forward(padded)
    model = build(net(x.shape, f"{conv} {keys} pad_mode={mode} pad_value=-1.5"), path)
    assert_allclose(model.forward(x), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("pad_mode=reflect paddings=2,0,0,0", "at most 1, not 2"),
        ("pad_mode=symmetric paddings=0,0,0,4", "at most 3, not 4"),
        ("pad_mode=reflct", "did you mean 'reflect'"),
        ("paddings=1,1", "top,bottom,left,right"),
        ("paddings=1,1,1,-1", "negative"),
    ],
)
def test_bad_padding_keys_fail_at_load(keys, message):
    with pytest.raises(DarkpyError, match=message):
        graph_of(net((1, 2, 3), f"[conv] {keys}"))
