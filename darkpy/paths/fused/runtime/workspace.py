"""What one pass at a time needs: an arena, a table of steps that point into it, and a team."""

from collections.abc import Sequence

import numpy as np

from darkpy.graph import Array
from darkpy.paths.fused.ir.halves import widened
from darkpy.paths.fused.plan import Plan
from darkpy.paths.fused.plan.storage import View
from darkpy.paths.fused.runtime import memory
from darkpy.paths.fused.runtime.compiler import Code
from darkpy.paths.fused.runtime.scheduler import ADDRESSES, STEP_COLUMNS
from darkpy.paths.fused.runtime.team import Team

Bound = np.ndarray | None  # one of the caller's arrays, or a null address


class Workspace:
    def __init__(self, plan: Plan, code: Code, packed: Array, threads: int) -> None:
        self.plan, self.arena = plan, memory.zeros(plan.arena)
        self.table = np.zeros((len(plan.steps), STEP_COLUMNS), np.int64)
        self.address = self.table.ctypes.data
        self.open: list[tuple[int, int, int]] = []  # the row and column that take each of the caller's arrays
        arena = self.arena.ctypes.data
        for index, (_, kernel, tensors, _) in enumerate(plan.steps):
            if kernel:
                units = kernel.units_for(threads)
                constants = packed.ctypes.data + 4 * plan.packed_starts[index]
                self.table[index, : ADDRESSES + 1] = (
                    code.kernels[kernel],
                    units,
                    kernel.grain(units),
                    constants,
                )
                for column, tensor in enumerate(tensors, ADDRESSES + 1):
                    if isinstance(tensor, View):
                        self.table[index, column] = arena + self.offset(tensor)
                    else:
                        self.open.append((index, column, tensor))
        self.team = Team(code, threads, max(kernel.scratch for kernel in plan.kernels))

    def bind(self, arrays: Sequence[Bound]) -> None:
        """Point the steps at the caller's arrays, which must outlive the pass."""
        for row, column, which in self.open:
            self.table[row, column] = 0 if (array := arrays[which]) is None else array.ctypes.data

    def run(self, start: int, stop: int) -> None:
        self.team.run(self.address + 8 * STEP_COLUMNS * start, stop - start)

    def offset(self, view: View) -> int:
        """In bytes."""
        return 4 * self.plan.offsets[view.buffer] + (4 >> view.buffer.half) * view.origin

    def tensor(self, view: View) -> Array:
        """A view of the arena as (C, H, W), or a copy if its floats are stored in 16 bits."""
        layout = view.layout
        kind = np.dtype(np.uint16 if layout.half else np.float32)
        strides = [kind.itemsize * stride for stride in (1, layout.row, layout.pixel)]
        stored = np.ndarray(layout.shape, kind, self.arena, self.offset(view), strides)
        return widened(stored) if layout.half else stored
