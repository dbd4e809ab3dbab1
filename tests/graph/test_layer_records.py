import pytest

from darkpy.graph import Conv, Input, Shape, Window

INPUT = Input(number=-1, kind="net", inputs=(), size=Shape(3, 8, 8))


def conv(**fields):
    return Conv(number=0, kind="convolutional", inputs=(INPUT,), **{"window": Window(), **fields})


def test_a_misspelt_or_missing_field_is_refused():
    with pytest.raises(TypeError, match="filtres"):
        conv(filters=3, filtres=3)
    with pytest.raises(TypeError, match="filters"):
        conv()


def test_layers_are_frozen_and_compare_by_identity():
    layer = conv(filters=3)
    with pytest.raises(AttributeError):
        layer.filters = 4
    assert len({layer, layer, conv(filters=3)}) == 2


@pytest.mark.parametrize(
    ("amount", "fields", "zeros"),
    [
        (1, {}, True),
        (1, {"pad_value": 1}, False),
        (1, {"pad_mode": "REFLECT"}, False),
        (0, {"pad_value": 1}, True),
    ],
)
def test_pads_with_zeros(amount, fields, zeros):
    assert conv(filters=3, window=Window(padding=(amount,) * 4), **fields).pads_with_zeros is zeros
