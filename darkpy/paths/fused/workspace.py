"""What one pass at a time needs: an arena, a table of steps that point into it, and a team."""

from collections.abc import Sequence

import numpy as np

from darkpy.graph import Array
from darkpy.paths.fused import memory
from darkpy.paths.fused.compiler import Code
from darkpy.paths.fused.plan import Plan, Step
from darkpy.paths.fused.scheduler import ARGUMENTS, STEP_WORDS
from darkpy.paths.fused.storage import View
from darkpy.paths.fused.team import Team


class Workspace:
    def __init__(self, plan: Plan, code: Code, packed: Sequence[Array | None], threads: int) -> None:
        self.plan, self.code, self.arena = plan, code, memory.zeros(plan.arena)
        self.table = np.array([self.row(*pair) for pair in zip(plan.steps, packed, strict=True)], np.int64)
        self.address = self.table.ctypes.data
        self.from_tensor = self.table[0].copy()
        self.from_picture = np.array(self.row(plan.resize or plan.steps[0]), np.int64)
        self.team = Team(code, threads, max(step.kernel.scratch for step in plan.steps if step.kernel))

    def row(self, step: Step, packed: Array | None = None) -> list[int]:
        row = [self.code.kernels[step.kernel], step.kernel.units] if step.kernel else [0, 0]
        base = self.arena.ctypes.data
        row += [
            base + 4 * (self.plan.offsets[view.buffer] + view.origin) if view else 0 for view in step.views
        ]
        row += [] if packed is None else [packed.ctypes.data]
        return (row + [0] * STEP_WORDS)[:STEP_WORDS]

    def bind(self, inputs: Sequence[np.ndarray], outputs: Sequence[Array]) -> None:
        """Point the first step at a tensor, or a picture and its samples, and the last ones at the outputs."""
        self.table[0] = self.from_tensor if len(inputs) == 1 else self.from_picture
        for i, array in enumerate(inputs):
            self.table[0, ARGUMENTS + i] = array.ctypes.data
        for i, array in enumerate(outputs, -len(outputs)):
            self.table[i, ARGUMENTS + 1] = array.ctypes.data

    def run(self, start: int, stop: int) -> None:
        self.team.run(self.address + 8 * STEP_WORDS * start, stop - start)

    def tensor(self, view: View) -> Array:
        """A view of the arena as (C, H, W)."""
        layout, offset = view.layout, self.plan.offsets[view.buffer] + view.origin
        return np.ndarray(
            layout.shape, np.float32, self.arena, 4 * offset, (4, 4 * layout.row, 4 * layout.pixel)
        )
