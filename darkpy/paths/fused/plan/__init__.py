"""A graph as a list of steps: which kernel runs on which memory. This does not need LLVM."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from itertools import accumulate
from typing import NamedTuple

from darkpy.graph import Graph, Layer, Region, Yolo
from darkpy.paths.engine import Precision
from darkpy.paths.fused.kernels.base import LINE, Kernel, Layout, round_up
from darkpy.paths.fused.kernels.border import Bordered
from darkpy.paths.fused.kernels.direct import Direct
from darkpy.paths.fused.kernels.gated import Gated
from darkpy.paths.fused.kernels.transpose import Transpose
from darkpy.paths.fused.plan.chaining import chained
from darkpy.paths.fused.plan.choice import Terms
from darkpy.paths.fused.plan.fusion import Operation, operations
from darkpy.paths.fused.plan.halving import worth_halving
from darkpy.paths.fused.plan.steps import FIRST_OUTPUT, Step, steps_for
from darkpy.paths.fused.plan.storage import Buffer, View, allot, place
from darkpy.paths.fused.target import Target
from darkpy.vision.decode import objectness_channels

LARGE = 25_000_000  # parameters


class Plan(NamedTuple):
    steps: list[Step]
    views: dict[Layer, View]  # where each layer's tensor lies
    offsets: dict[Buffer, int]  # where each buffer starts in the arena
    arena: int  # its size; like all of these, in floats
    packed_starts: list[int]  # where each step's constants start, and then where they all end

    @property
    def kernels(self) -> list[Kernel]:
        return [step.kernel for step in self.steps if step.kernel]


def plan(
    graph: Graph,
    target: Target,
    precision: Precision = "float32",
    winograd: bool = True,
    exact: Container[Layer] = (),
) -> Plan:
    """The `exact` convolutions run directly and in floats, whatever else is permitted."""
    usual = Terms(target, precision, winograd, sum(layer.parameters for layer in graph.layers) > LARGE)
    work = {
        operation: Terms(target, winograd=False) if operation.layer in exact else usual
        for operation in operations(graph)
    }
    views = place(list(work), target)
    steps = list(_steps(work, views, graph.outputs))
    if halved := worth_halving(steps):
        views = place(list(work), target, {layer for layer, view in views.items() if view.buffer in halved})
        steps = list(_steps(work, views, graph.outputs))

    steps = list(_with_borders(chained(_gated(steps, graph), target), target))
    offsets, arena = allot([[view.buffer for view in step.views] for step in steps])
    sizes = (round_up(step.kernel.packed, LINE) if step.kernel else 0 for step in steps)
    return Plan(steps, views, offsets, arena, list(accumulate(sizes, initial=0)))


def _steps(work: dict[Operation, Terms], views: dict[Layer, View], outputs: list[Layer]) -> Iterator[Step]:
    wanted = defaultdict(list)
    for index, layer in enumerate(outputs, FIRST_OUTPUT):
        wanted[layer].append(index)
    for operation, terms in work.items():
        if own := list(steps_for(operation, views, terms)):
            yield from (*own[:-1], own[-1]._replace(gives=operation.result))
        for index in wanted[operation.result]:
            view = views[operation.result]
            copy = Transpose(view.layout, Layout.planar(operation.result.shape), terms.target.lanes)
            yield Step((operation.result,), copy, (view, index))


def _gated(steps: list[Step], graph: Graph) -> list[Step]:
    """Let a plain convolution that only a head reads skip the tiles in which that head will find nothing."""
    readers = Counter(source for layer in graph.layers for source in layer.inputs)
    floors = dict(zip(graph.outputs, enumerate(graph.heads, FIRST_OUTPUT + len(graph.outputs)), strict=False))
    needed, gated = set(graph.needed_for(graph.outputs)), list(steps)
    for i, (layers, kernel, tensors, gives) in enumerate(steps):
        if type(kernel) is not Direct or layers != (gives,) or gives not in floors or readers[gives] > 1:
            continue
        floor, head = floors[gives]
        if isinstance(head, Yolo | Region) and head not in needed and kernel.by_rows and kernel.groups == 1:
            gates = tuple(objectness_channels(head))
            if len(gates) <= kernel.lanes < kernel.filters // 2:
                gated[i] = Step(layers, Gated(**vars(kernel), gates=gates), (*tensors, floor), gives)
    return gated


def _with_borders(steps: list[Step], target: Target) -> Iterator[Step]:
    """The first step that writes to a buffer clears its border."""
    seen: set[Buffer] = set()
    for step in steps:
        kernel, out = step.kernel, step.tensors[1]
        if not isinstance(out, View) or not any(out.buffer.border) or out.buffer in seen:
            yield step
            continue
        seen.add(out.buffer)
        border = out.buffer.clearing(target)
        if kernel:
            yield step._replace(kernel=Bordered(kernel.source, kernel.out, kernel, border, out.first))
        else:
            yield from (step, Step(step.layers, border, (out.buffer.whole,) * 2))
