"""Which neighbouring steps become one chain."""

from collections import Counter

from darkpy.paths.fused.kernels.base import MOST_EXTRAS
from darkpy.paths.fused.kernels.chain import Chain
from darkpy.paths.fused.plan.costs import THREADS
from darkpy.paths.fused.plan.steps import Step
from darkpy.paths.fused.plan.storage import View
from darkpy.paths.fused.target import Target

MOST_STAGES = 8
HANDOVER = 8_000  # cycles that a thread loses in waiting for the others between two steps
TRIP = 0.25  # cycles for a float to go out to a far cache and come back


def chained(steps: list[Step], target: Target) -> list[Step]:
    """Join each step to the one before it, where it alone reads that one's output and joining pays."""
    uses = Counter(view.buffer for step in steps for view in step.views)
    joined = steps[:1]
    for step in steps[1:]:
        before, between = joined[-1], step.tensors[0]
        private = isinstance(between, View) and between == before.tensors[1] and uses[between.buffer] == 2
        if private and (chain := _join(before, step, target)) and _pays(chain, target):
            tensors = before.tensors[0], step.tensors[1], *before.tensors[2:], *step.tensors[2:]
            joined[-1] = Step(before.layers + step.layers, chain, tensors, step.gives)
        else:
            joined.append(step)
    return joined


def _join(before: Step, after: Step, target: Target) -> Chain | None:
    """The chain of two steps, if the first writes a whole buffer by rows and the second can read a ring."""
    first, second, buffer = before.kernel, after.kernel, after.views[0].buffer
    if not (first and second and first.by_rows and second.rows_read and second.source == buffer.whole.layout):
        return None
    borders = first.borders if isinstance(first, Chain) else ()
    return Chain(first.source, second.out, (*first.stages, second), (*borders, buffer.clearing(target)))


def _pays(chain: Chain, target: Target) -> bool:
    """Whether the chain fits the cache, and the rows that threads compute twice cost less than it saves."""
    *producers, last = chain.stages
    rings = chain.scratch - last.scratch
    weights = chain.packed if last.by_rows else chain.packed - last.packed  # those read again for each row
    too_long = chain.extras > MOST_EXTRAS or len(chain.stages) > MOST_STAGES
    if too_long or rings + weights > 0.75 * target.level2:
        return False
    rows = last.source.shape.height
    again = last.rows_read - rows / last.units  # rows redone by a thread that starts midway
    repeated = sum(stage.cycles for stage in producers) * again / rows * (THREADS - 1)
    return repeated <= HANDOVER * THREADS + last.source.shape.size * TRIP
