"""A plan in words and numbers, for `darkpy info --plan`."""

from typing import NamedTuple

from darkpy.graph import Shape
from darkpy.paths.fused.plan import Plan
from darkpy.paths.fused.plan.steps import Step


class Listed(NamedTuple):
    """One step."""

    layers: list[int]  # Darknet's numbers of the layers whose work it does
    kernels: list[str]  # more than one if it is a chain
    precisions: list[str]  # of each kernel
    output: Shape
    units: int
    constant_bytes: int


def listing(plan: Plan, threads: int) -> list[Listed]:
    return [_listed(step, threads) for step in plan.steps]


def _listed(step: Step, threads: int) -> Listed:
    layers = [*step.layers, step.gives] if step.gives else step.layers  # with a fused shortcut or pool
    numbers = list(dict.fromkeys(layer.number for layer in layers))
    if not (kernel := step.kernel):
        return Listed(numbers, ["numpy"], ["float32"], layers[-1].shape, 1, 0)
    names, precisions = [each.name for each in kernel.stages], [str(each.precision) for each in kernel.stages]
    return Listed(numbers, names, precisions, kernel.out.shape, kernel.units_for(threads), 4 * kernel.packed)
