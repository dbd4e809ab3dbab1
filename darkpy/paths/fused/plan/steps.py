"""The kernels that do each operation, and the memory that each of them works on."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from darkpy.graph import Conv, Input, Layer, Pool, Product, Route, Upsample
from darkpy.paths.fused.kernels.base import MOST_EXTRAS, Kernel, Layout
from darkpy.paths.fused.kernels.convolution import Finish
from darkpy.paths.fused.kernels.elementwise import Combine
from darkpy.paths.fused.kernels.pooling import Pooling
from darkpy.paths.fused.kernels.read_input import PIXEL, ReadInput
from darkpy.paths.fused.kernels.transpose import Transpose
from darkpy.paths.fused.plan.choice import Task, Terms, choose
from darkpy.paths.fused.plan.fusion import Operation, is_plain_sum, is_view
from darkpy.paths.fused.plan.storage import View

# In place of a view, a number stands for one of the arrays that the caller brings: the input, how to resize
# it and convert its colours (see `ReadInput`), each output, then each head's objectness floor (see `Gated`).
INPUT, SAMPLES, COLOURS, FIRST_OUTPUT = range(4)


class Step(NamedTuple):
    layers: tuple[Layer, ...]  # whose work this is: one for each stage of the kernel
    kernel: Kernel | None  # without one, the layer's NumPy code runs
    tensors: tuple[View | int, ...]  # the source, the output, then any extras
    gives: Layer | None = None  # a layer whose tensor is complete after this step

    @property
    def views(self) -> list[View]:
        return [tensor for tensor in self.tensors if isinstance(tensor, View)]


def steps_for(operation: Operation, views: dict[Layer, View], terms: Terms) -> Iterator[Step]:
    layer, out, target = operation.layer, views[operation.result], terms.target
    sources = [views[source] for source in operation.inputs]

    def step(kernel: Kernel | None, parts: list[View] = sources, to: View = out) -> Step:
        return Step((layer,), kernel, (parts[0], to, *parts[1:]))

    def combine(parts: list[View], to: View, layouts: list[Layout] | None = None, zoom: int = 1) -> Step:
        first, *others = layouts or (part.layout for part in parts)
        product = isinstance(layer, Product)
        kernel = Combine(first, to.layout, tuple(others), target.lanes, layer.activation, product, zoom)
        return step(kernel, parts, to)

    if is_view(layer):
        return
    if isinstance(layer, Input):
        planes = Layout.planar(layer.shape)
        if out.channels <= PIXEL:
            yield Step((layer,), ReadInput(planes, out.layout, target.lanes), (INPUT, out, SAMPLES, COLOURS))
        else:
            yield Step((layer,), Transpose(planes, out.layout, target.lanes), (INPUT, out))
    elif isinstance(layer, Conv):
        finish = Finish(layer.activation, pool=2 if isinstance(operation.result, Pool) else 1)
        if len(sources) > 1:
            finish = finish._replace(residual=sources[1].layout, then=operation.result.activation)
        task = Task(sources[0].layout, out.layout, operation.window, finish, target.lanes_for(out.channels))
        yield step(choose(task, layer.groups, terms))
    elif isinstance(layer, Pool) and not (layer.mean and any(layer.window.padding)):
        lanes = target.lanes_for(out.channels)
        pooling = step(Pooling(sources[0].layout, out.layout, layer.window, layer.mean, lanes))
        yield pooling._replace(layers=(operation.result,))
    elif isinstance(layer, Route):
        parts = [source.part(cut.start, cut.stop) for source, cut in zip(sources, layer.slices, strict=True)]
        for part, end in zip(parts, accumulate(part.channels for part in parts), strict=True):
            if part != (to := out.part(end - part.channels, end)):
                yield combine([part], to)
    elif isinstance(layer, Upsample) and layer.stride > 0 and layer.scale == 1:
        yield combine(sources, out, zoom=layer.stride)
    elif isinstance(layer, Product):
        yield combine(sources, out, [sources[0].layout, _stretched(sources[1].layout)])
    elif is_plain_sum(layer) and len(sources) <= 1 + MOST_EXTRAS and _all_cover(layer):
        # Channels that a source lacks pass without it, so each run of channels has its own set of sources.
        ends = sorted({min(source.channels, out.channels) for source in sources})
        for start, end in zip([0, *ends], ends, strict=False):
            parts = [source.part(start, end) for source in sources if source.channels >= end]
            yield combine(parts, out.part(start, end), [_sampled(part.layout, layer) for part in parts])
    elif type(layer) is Layer:
        yield combine(sources, out)
    else:
        yield step(None)


def _all_cover(layer: Layer) -> bool:
    _, height, width = layer.shape
    return all(source.shape.height >= height and source.shape.width >= width for source in layer.inputs)


def _sampled(source: Layout, layer: Layer) -> Layout:
    """Every nth cell of a map that is n times as large as the layer's."""
    step = source.shape.width // layer.shape.width
    return source._replace(row=source.row * step, pixel=source.pixel * step)


def _stretched(gate: Layout) -> Layout:
    """A tensor that repeats along its axes of length 1."""
    channels, height, width = gate.shape
    row, pixel = gate.row * (height > 1), gate.pixel * (width > 1)
    return gate._replace(row=row, pixel=pixel, channel=int(channels > 1))
