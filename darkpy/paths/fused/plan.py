"""A graph as a list of steps: which kernel runs on which memory. This needs neither weights nor LLVM."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from darkpy.graph import Conv, Graph, Input, Layer, Pool, Product, Route, Upsample
from darkpy.paths.fused.choice import choose
from darkpy.paths.fused.fusion import Job, is_plain_sum, is_view, jobs
from darkpy.paths.fused.kernels.base import Kernel, Layout
from darkpy.paths.fused.kernels.convolution import Finish
from darkpy.paths.fused.kernels.elementwise import Border, Combine, Transpose
from darkpy.paths.fused.kernels.pooling import Pooling
from darkpy.paths.fused.kernels.resize import Resize
from darkpy.paths.fused.storage import Buffer, View, allot, place
from darkpy.paths.fused.target import Target

MOST_ARGUMENTS = 6


class Step(NamedTuple):
    layer: Layer  # whose work this is
    kernel: Kernel | None  # without one, the layer's NumPy code runs from the first views into the last
    views: tuple[View | None, ...]  # the kernel's arguments. None is an array that the caller brings.
    gives: Layer | None = None  # a layer whose tensor is complete after this step


@dataclass(frozen=True)
class Plan:
    steps: list[Step]  # the first fills the input from a tensor, and the last ones copy the outputs out
    resize: Step | None  # fills the input from a picture, in place of the first step
    views: dict[Layer, View]
    offsets: dict[Buffer, int]
    arena: int  # floats


def plan(graph: Graph, target: Target, threads: int) -> Plan:
    work = jobs(graph)
    views = place(work, target)
    steps: list[Step] = []
    bordered: set[Buffer] = set()
    for job in work:
        if own := list(_steps(job, views, target, threads)):
            steps += [*own[:-1], own[-1]._replace(gives=job.result)]
        buffer = views[job.result].buffer
        if any(buffer.border) and buffer not in bordered:
            bordered.add(buffer)
            whole = View(buffer, 0, buffer.shape.channels)
            border = Border(whole.layout, buffer.border, target.lanes_for(whole.channels))
            steps.append(Step(job.layer, border, (whole,)))
    for layer in graph.outputs:
        steps.append(
            Step(layer, Transpose(views[layer].layout, Layout.planar(layer.shape)), (views[layer], None))
        )

    canvas = views[graph.layers[0]]
    resize = (
        Step(graph.layers[0], Resize(canvas.layout), (None, None, canvas)) if canvas.channels <= 4 else None
    )
    return Plan(
        steps, resize, views, *allot([[view.buffer for view in step.views if view] for step in steps])
    )


def _steps(job: Job, views: dict[Layer, View], target: Target, threads: int) -> Iterator[Step]:
    layer, sources, out = job.layer, [views[source] for source in job.inputs], views[job.result]

    def combine(parts: list[View], to: View, layouts: list[Layout] | None = None, zoom: int = 1) -> Step:
        own = tuple(layouts or (part.layout for part in parts))
        kernel = Combine(own, to.layout, target.lanes, layer.activation, isinstance(layer, Product), zoom)
        return Step(layer, kernel, (*parts, to))

    if is_view(layer):
        return
    if isinstance(layer, Input):
        yield Step(layer, Transpose(Layout.planar(layer.shape), out.layout), (None, out))
    elif isinstance(layer, Conv):
        source, *residual = sources
        finish = Finish(out.layout, layer.activation, pool=2 if isinstance(job.result, Pool) else 1)
        if residual:
            finish = finish._replace(residual=residual[0].layout, then=job.result.activation)
        kernel = choose(source.layout, job.window, layer.groups, finish, target, threads)
        yield Step(layer, kernel, (source, out, *residual))
    elif isinstance(layer, Pool) and not (layer.mean and any(layer.window.padding)):
        pooling = Pooling(
            sources[0].layout, out.layout, layer.window, layer.mean, target.lanes_for(out.channels)
        )
        yield Step(job.result, pooling, (sources[0], out))
    elif isinstance(layer, Route):
        parts = [source.part(cut.start, cut.stop) for source, cut in zip(sources, layer.slices, strict=True)]
        for part, end in zip(parts, accumulate(part.channels for part in parts), strict=True):
            if part != (to := out.part(end - part.channels, end)):
                yield combine([part], to)
    elif isinstance(layer, Upsample) and layer.stride > 0 and layer.scale == 1:
        yield combine(sources, out, zoom=layer.stride)
    elif isinstance(layer, Product):
        yield combine(sources, out, [sources[0].layout, _stretched(sources[1].layout)])
    elif is_plain_sum(layer) and len(sources) < MOST_ARGUMENTS and _all_cover(layer):
        # Channels that a source lacks pass without it, so each run of channels has its own set of sources.
        ends = sorted({min(source.channels, out.channels) for source in sources})
        for start, end in zip([0, *ends], ends, strict=False):
            parts = [source.part(start, end) for source in sources if source.channels >= end]
            yield combine(parts, out.part(start, end), [_sampled(part.layout, layer) for part in parts])
    elif type(layer) is Layer:
        yield combine(sources, out)
    else:
        yield Step(layer, None, (*sources, out))


def _all_cover(layer: Layer) -> bool:
    return all(
        i.shape.height >= layer.shape.height and i.shape.width >= layer.shape.width for i in layer.inputs
    )


def _sampled(source: Layout, layer: Layer) -> Layout:
    """Every nth cell of a map that is n times as large as the layer's."""
    step = source.shape.width // layer.shape.width
    return source._replace(row=source.row * step, pixel=source.pixel * step)


def _stretched(gate: Layout) -> Layout:
    """A tensor that repeats along its axes of length 1."""
    channels, height, width = gate.shape
    return Layout(gate.shape, gate.row * (height > 1), gate.pixel * (width > 1), int(channels > 1))
