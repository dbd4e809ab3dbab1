"""The fused path's engine: a plan, its compiled kernels and its packed weights."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from timeit import repeat
from typing import Self

import numpy as np

from darkpy.graph import Array, Arrays, Graph, Shape
from darkpy.paths.blas import blas_threads
from darkpy.paths.engine import Engine, Precision, Trace
from darkpy.paths.fused.kernels.base import Layout
from darkpy.paths.fused.kernels.peak import Peak
from darkpy.paths.fused.kernels.read_input import PIXEL, arguments_for
from darkpy.paths.fused.plan import plan
from darkpy.paths.fused.plan.fusion import Pad, origin
from darkpy.paths.fused.plan.outliers import layers_with_outliers
from darkpy.paths.fused.plan.steps import Step
from darkpy.paths.fused.runtime import memory
from darkpy.paths.fused.runtime.compiler import Code, host
from darkpy.paths.fused.runtime.scheduler import STEP_COLUMNS
from darkpy.paths.fused.runtime.team import Team
from darkpy.paths.fused.runtime.workspace import Bound, Workspace
from darkpy.paths.fused.target import Target
from darkpy.paths.layers import pad_input, run_layer
from darkpy.system import usable_cpus
from darkpy.vision.decode import objectness_floor
from darkpy.vision.resize import Pixels, Placement
from darkpy.vision.yuv import Yuv

MOST_PACKERS = 4  # threads; any more would only wait for Python's lock


class Fused(Engine):
    def __init__(
        self,
        graph: Graph,
        arrays: Arrays,
        threads: int,
        precision: Precision = "float32",
        winograd: bool = True,
        target: Target | None = None,
    ) -> None:
        super().__init__(graph, arrays, threads)
        self.target, self.precision = target or host(), precision
        self.plan = plan(graph, self.target, precision, winograd, layers_with_outliers(graph, arrays))
        self.packed = memory.zeros(self.plan.packed_starts[-1])  # in the order that a pass reads them
        self.code = self._compile_and_pack()
        self.in_numpy = [index for index, step in enumerate(self.plan.steps) if not step.kernel]
        self._start_afresh()

    def _compile_and_pack(self) -> Code:
        """Other threads start on the weights while this one gets the code. NumPy and LLVM allow that."""
        steps = zip(self.plan.steps, self.plan.packed_starts, strict=False)
        work = [(step.kernel, step.layers, start) for step, start in steps if step.kernel]
        left = iter(sorted(work, key=lambda each: -each[0].packed))  # so that threads finish together

        def pack() -> None:
            for kernel, layers, start in left:
                with np.errstate(all="ignore"):  # weights that overflow show in the outputs
                    kernel.pack(layers, self.arrays, self.packed[start : start + kernel.packed])

        with blas_threads(1), ThreadPoolExecutor(MOST_PACKERS) as pool:
            others = []
            with suppress(RuntimeError):  # no thread can be started, so this one will do it all
                for _ in range(min(self.threads, MOST_PACKERS) - 1):
                    others.append(pool.submit(pack))
            code = Code(self.plan.kernels, self.target)
            pack()
            for other in others:
                other.result()
        return code

    def with_threads(self, threads: int) -> Self:
        other = super().with_threads(threads)
        other._start_afresh()
        return other

    def _start_afresh(self) -> None:
        # Callers run side by side while there are cores for all their threads, and take turns beyond that.
        self._turns = threading.Semaphore(max(1, usable_cpus() // self.threads))
        self._idle: list[Workspace] = []
        self._process = os.getpid()

    @contextmanager
    def _workspace(self) -> Iterator[Workspace]:
        if self._process != os.getpid():  # a forked child has no helper threads, and a turn may be taken
            self._start_afresh()
        with self._turns:
            try:
                workspace = self._idle.pop()
            except IndexError:
                workspace = Workspace(self.plan, self.code, self.packed, self.threads)
            try:
                yield workspace
            finally:
                self._idle.append(workspace)

    def forward(self, x: Array, trace: Trace | None = None) -> list[Array]:
        return self._run([x, None, None], [None] * len(self.graph.heads), trace)

    def forward_image(
        self, pixels: Pixels | Yuv, placement: Placement, threshold: float = 0.0
    ) -> list[Array]:
        if pixels.shape[2] > PIXEL or min(placement.picture) < 2:
            return super().forward_image(pixels, placement)
        floors = [objectness_floor(head, threshold) for head in self.graph.heads]
        return self._run(arguments_for(pixels, placement), floors)

    def _run(
        self, inputs: Sequence[Bound], floors: Sequence[Bound], trace: Trace | None = None
    ) -> list[Array]:
        outputs: list[Array] = [np.empty(layer.shape, np.float32) for layer in self.graph.outputs]
        with self._workspace() as workspace:
            workspace.bind([*inputs, *outputs, *floors])
            if trace:
                self._run_traced(workspace, trace)
                return outputs
            start = 0
            for index in self.in_numpy:
                workspace.run(start, index)
                self._run_in_numpy(workspace, self.plan.steps[index])
                start = index + 1
            workspace.run(start, len(self.plan.steps))
        return outputs

    def _run_in_numpy(self, workspace: Workspace, step: Step) -> None:
        (layer,), (source, out, *others) = step.layers, map(workspace.tensor, step.views)
        if isinstance(layer, Pad):
            out[...] = pad_input(source, layer.conv.window, layer.conv.pad_mode, layer.conv.pad_value)
        else:
            with np.errstate(all="ignore"):
                out[...] = run_layer(layer, [source, *others], self.arrays)

    def _run_traced(self, workspace: Workspace, trace: Trace) -> None:
        for index, step in enumerate(self.plan.steps):
            layers = list(map(origin, dict.fromkeys(step.layers)))
            layer = max(layers, key=lambda layer: layer.flops)
            trace.start()
            if step.kernel:
                workspace.run(index, index + 1)
            else:
                self._run_in_numpy(workspace, step)
            trace.lap(layer, step.kernel.name if step.kernel else "numpy")
            if step.kernel and (multiplied := step.kernel.multiplied):
                trace.flops[layer, step.kernel.name] = sum(each.flops for each in layers), multiplied
            if trace.keep_outputs and step.gives and origin(step.gives) is step.gives:
                trace.outputs[step.gives] = workspace.tensor(self.plan.views[step.gives]).copy()

    def peak_gflops(self) -> float:
        extent = Layout.planar(Shape(self.target.lanes, 16 * self.threads, 1))
        kernel = Peak(extent, extent)
        code = Code([kernel], self.target)
        team = Team(code, self.threads, kernel.scratch)
        row = np.array([code.kernels[kernel], kernel.units, 1] + [0] * STEP_COLUMNS, np.int64)
        seconds = min(repeat(lambda: team.run(row.ctypes.data, 1), repeat=20, number=1))
        return kernel.multiplied / seconds / 1e9
