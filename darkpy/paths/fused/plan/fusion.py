"""Which layers are computed together, and which need no computing at all."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from darkpy.graph import Conv, Graph, Layer, Pool, Route, Shape, Shortcut, Window
from darkpy.graph.base import record


class Operation(NamedTuple):
    """One layer's work, together with that of any layer that is fused into it."""

    layer: Layer
    inputs: tuple[Layer, ...]
    result: Layer  # whose tensor it gives: the layer's own, or that of a fused shortcut or pool

    @property
    def window(self) -> Window:
        """A convolution's window, without its padding if a Pad layer has added that already."""
        assert isinstance(self.layer, Conv)
        window = self.layer.window
        return window._replace(padding=(0, 0, 0, 0)) if isinstance(self.inputs[0], Pad) else window


@record
class Pad(Layer):
    """Padding that a border of zeros cannot give, as a layer of its own."""

    conv: Conv

    @cached_property
    def shape(self) -> Shape:
        return self.conv.window.padded(self.source)


@record
class PartPool(Pool):
    """A pool of just one source of the route that it reads."""

    whole: Pool


@record
class PooledRoute(Route):
    """Those parts, joined."""

    whole: Pool


def origin(layer: Layer) -> Layer:
    """The layer of the cfg whose work this is."""
    if isinstance(layer, Pad):
        return layer.conv
    return origin(layer.whole) if isinstance(layer, PartPool | PooledRoute) else layer


def is_view(layer: Layer) -> bool:
    """Whether a layer is just some channels of its one input."""
    return type(layer) in (Layer, Route) and len(layer.inputs) == 1 and layer.activation == "linear"


def originals(layers: Iterable[Layer]) -> dict[Layer, Layer]:
    """For each layer that only passes a whole tensor on, the layer that computed it."""
    same: dict[Layer, Layer] = {}
    for layer in layers:
        if is_view(layer) and layer.shape == layer.source:
            same[layer] = same.get(layer.inputs[0], layer.inputs[0])
    return same


def is_plain_sum(layer: Layer) -> bool:
    return isinstance(layer, Shortcut) and (layer.alpha, layer.beta, layer.weights_each) == (1, 1, 0)


def halves(layer: Layer) -> bool:
    """Whether a layer takes the maximum of whole 2x2 blocks."""
    if not isinstance(layer, Pool) or layer.mean or layer.source.height % 2 or layer.source.width % 2:
        return False
    return layer.window.size == layer.window.stride == (2, 2) and layer.window.padding[0] == 0


def operations(graph: Graph) -> list[Operation]:
    """The operations in order, the Input's first."""
    layers = graph.needed_for(graph.outputs)
    readers = Counter([source for layer in layers for source in layer.inputs] + graph.outputs)
    same = originals(layers)
    found: dict[Layer, Operation] = {}
    pooled: dict[Layer, Pool] = {}  # the latest centred pool of each tensor

    def sole_convolution(layer: Layer) -> list[Layer]:
        """The way back from a layer to an unfused convolution that nothing else reads, if there is one."""
        way = [layer.inputs[0]]
        while readers[way[-1]] == 1 and way[-1] in same:
            way.append(way[-1].inputs[0])
        return way if readers[way[-1]] == 1 and isinstance(way[-1], Conv) else []

    def add(layer: Layer) -> None:
        operation = Operation(layer, layer.inputs, layer)
        if isinstance(layer, Conv) and not layer.pads_with_zeros:
            padded = Pad(number=layer.number, kind="pad", inputs=layer.inputs, conv=layer)
            found[padded] = Operation(padded, layer.inputs, padded)
            operation = Operation(layer, (padded,), layer)
        elif (halves(layer) or _adds_one_tensor(layer)) and (way := sole_convolution(layer)):
            conv = [found.pop(step) for step in way][-1]
            operation = Operation(conv.layer, conv.inputs + layer.inputs[1:], layer)
        elif isinstance(layer, Pool) and halves(layer) and _is_join(route := layer.inputs[0], readers):
            # Pooled before they are joined, some sources can be pooled by the convolutions that give them.
            del found[route]
            own: dict[str, Any] = {"number": layer.number, "kind": layer.kind, "whole": layer}
            parts = tuple(PartPool(**own, inputs=(source,), window=layer.window) for source in route.inputs)
            for part in parts:
                add(part)
            operation = Operation(PooledRoute(**own, inputs=parts), parts, layer)
        elif isinstance(layer, Pool) and _is_centred(layer):
            source = same.get(layer.inputs[0], layer.inputs[0])
            operation, pooled[source] = _cascade(layer, pooled.get(source)), layer
        found[layer] = operation

    for layer in layers:
        add(layer)
    return list(found.values())


def _is_join(layer: Layer, readers: Counter[Layer]) -> bool:
    """Whether a layer only joins whole tensors, for one reader."""
    plain = isinstance(layer, Route) and layer.groups == 1 and layer.activation == "linear"
    return plain and len(layer.inputs) > 1 and readers[layer] == 1


def _adds_one_tensor(layer: Layer) -> bool:
    if not is_plain_sum(layer) or len(layer.inputs) != 2:
        return False
    other = layer.inputs[1].shape
    return other[1:] == layer.shape[1:] and other.channels >= layer.shape.channels


def _centred(size: int) -> Window:
    return Window((size, size), padding=(size // 2,) * 4)


def _is_centred(pool: Pool) -> bool:
    return not pool.mean and pool.window.size[0] % 2 == 1 and pool.window == _centred(pool.window.size[0])


def _cascade(pool: Pool, earlier: Pool | None) -> Operation:
    """A maximum over 9 is one over 5 of one over 5. So a wide pool starts from a narrower one's result."""
    if not earlier or earlier.window.size >= pool.window.size:
        return Operation(pool, pool.inputs, pool)
    window = _centred(pool.window.size[0] - earlier.window.size[0] + 1)
    rest = Pool(number=pool.number, kind=pool.kind, inputs=(earlier,), window=window)
    return Operation(rest, (earlier,), pool)
