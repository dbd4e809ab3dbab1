"""A graph as a list of steps: which kernel runs on which memory. This needs neither weights nor LLVM."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from darkpy.graph import Graph, Layer
from darkpy.paths.fused.fusion import jobs
from darkpy.paths.fused.kernels.base import MOST_EXTRAS, Layout
from darkpy.paths.fused.kernels.border import Border, Bordered
from darkpy.paths.fused.kernels.chain import Chain, ring_rows
from darkpy.paths.fused.kernels.transpose import Transpose
from darkpy.paths.fused.steps import FIRST_OUTPUT, Step, steps_for
from darkpy.paths.fused.storage import Buffer, View, allot, place
from darkpy.paths.fused.target import Target

MOST_STAGES = 8
HANDOVER = 8_000  # cycles that threads lose in waiting for each other between two steps
TRIP = 0.25  # cycles for a float to go out to a far cache and come back


class Plan(NamedTuple):
    steps: list[Step]
    views: dict[Layer, View]
    offsets: dict[Buffer, int]
    arena: int  # floats


def plan(graph: Graph, target: Target, threads: int) -> Plan:
    work = jobs(graph)
    views, wanted = place(work, target), defaultdict(list)
    for index, layer in enumerate(graph.outputs, FIRST_OUTPUT):
        wanted[layer].append(index)

    steps: list[Step] = []
    for job in work:
        if own := list(steps_for(job, views, target, threads)):
            steps += [*own[:-1], own[-1]._replace(gives=job.result)]
        for index in wanted[job.result]:
            view = views[job.result]
            copy = Transpose(view.layout, Layout.planar(job.result.shape), target.lanes)
            steps.append(Step((job.result,), copy, (view, index)))

    steps = list(_with_borders(_chained(steps, target, threads), target))
    return Plan(steps, views, *allot([[view.buffer for view in step.views] for step in steps]))


def _border(buffer: Buffer, target: Target) -> Border:
    layout = buffer.whole.layout
    return Border(layout, layout, buffer.border, target.lanes_for(buffer.shape.channels))


def _with_borders(steps: list[Step], target: Target) -> Iterator[Step]:
    """The first step that writes to a buffer clears its border."""
    seen: set[Buffer] = set()
    for step in steps:
        kernel, out = step.kernel, step.tensors[1]
        if not isinstance(out, View) or not any(out.buffer.border) or out.buffer in seen:
            yield step
            continue
        seen.add(out.buffer)
        border = _border(out.buffer, target)
        if kernel:
            yield step._replace(kernel=Bordered(kernel.source, kernel.out, kernel, border, out.first))
        else:
            yield from (step, Step(step.layers, border, (out.buffer.whole,) * 2))


def _chained(steps: list[Step], target: Target, threads: int) -> list[Step]:
    """Join each step to the one before it, where it alone reads that one's output and joining pays."""
    uses = Counter(view.buffer for step in steps for view in step.views)
    joined = steps[:1]
    for step in steps[1:]:
        before, between = joined[-1], step.tensors[0]
        if (
            isinstance(between, View)
            and between == before.tensors[1] == between.buffer.whole
            and uses[between.buffer] == 2
            and before.kernel
            and before.kernel.by_rows
            and step.kernel
            and step.kernel.source == between.layout
            and step.kernel.rows_read
        ):
            earlier = before.kernel.borders if isinstance(before.kernel, Chain) else ()
            stages, borders = (
                (*before.kernel.stages, step.kernel),
                (*earlier, _border(between.buffer, target)),
            )
            chain = Chain(before.kernel.source, step.kernel.out, stages, borders)
            if _pays(chain, target, threads):
                tensors = before.tensors[0], step.tensors[1], *before.tensors[2:], *step.tensors[2:]
                joined[-1] = Step(before.layers + step.layers, chain, tensors, step.gives)
                continue
        joined.append(step)
    return joined


def _pays(chain: Chain, target: Target, threads: int) -> bool:
    """Whether the chain fits the cache, and the rows that threads compute twice cost less than it saves."""
    *producers, last = chain.stages
    if chain.extras > MOST_EXTRAS or len(chain.stages) > MOST_STAGES:
        return False
    held = (
        chain.scratch - last.scratch + sum(stage.packed for stage in producers) + last.packed * last.by_rows
    )
    if held > target.level2 * 3 // 4:
        return False
    rows = last.source.shape.height
    again = ring_rows(chain.stages)[-1] - rows / last.units  # by each thread that starts in mid-map
    repeated = sum(stage.cycles for stage in producers) * again / rows * (threads - 1)
    return repeated <= HANDOVER * threads + last.source.shape.size * TRIP
