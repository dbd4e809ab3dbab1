"""The fused path's engine: a plan, its compiled kernels and its packed weights."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from time import perf_counter

import numpy as np

from darkpy.folding import affine, conv_arrays
from darkpy.graph import Array, Arrays, Conv, Graph
from darkpy.paths.blas import blas_threads
from darkpy.paths.engine import Engine, Trace
from darkpy.paths.fused import memory
from darkpy.paths.fused.compiler import Code, host
from darkpy.paths.fused.fusion import Pad
from darkpy.paths.fused.kernels.convolution import Convolution
from darkpy.paths.fused.kernels.peak import Peak
from darkpy.paths.fused.kernels.resize import sample_table
from darkpy.paths.fused.plan import Step, plan
from darkpy.paths.fused.target import Target
from darkpy.paths.fused.team import Team
from darkpy.paths.fused.workspace import Workspace
from darkpy.paths.layers import pad_input, run_layer
from darkpy.system import usable_cpus
from darkpy.vision.resize import Pixels, Placement


class Fused(Engine):
    def __init__(self, graph: Graph, arrays: Arrays, threads: int, target: Target | None = None) -> None:
        super().__init__(graph, arrays, threads)
        self.target = target or host()
        self.plan = plan(graph, self.target, threads)
        steps = self.plan.steps
        self.code = Code(
            [step.kernel for step in (*steps, self.plan.resize) if step and step.kernel], self.target
        )
        self.packed = self._pack()
        self.in_numpy = [index for index, step in enumerate(steps) if not step.kernel]
        self._start_afresh()

    def _pack(self) -> list[Array | None]:
        """Each step's weights, one after another in the order that a pass reads them."""
        sizes = [
            step.kernel.packed if isinstance(step.kernel, Convolution) else 0 for step in self.plan.steps
        ]
        room = memory.zeros(sum(sizes))
        packed = [
            room[end - size : end] if size else None
            for size, end in zip(sizes, accumulate(sizes), strict=True)
        ]
        with blas_threads(1):
            for (layer, kernel, *_), out in zip(self.plan.steps, packed, strict=True):
                if isinstance(kernel, Convolution) and isinstance(layer, Conv) and out is not None:
                    stored = conv_arrays(layer, self.arrays)
                    kernel.pack(stored["weights"].reshape(layer.kernel), *affine(stored), out)
        return packed

    def _start_afresh(self) -> None:
        # Callers run side by side while there are cores for all their threads, and take turns beyond that.
        self._turns = threading.Semaphore(max(1, usable_cpus() // self.threads))
        self._idle: list[Workspace] = []
        self._process = os.getpid()

    @contextmanager
    def _workspace(self) -> Iterator[Workspace]:
        if self._process != os.getpid():  # a fork keeps neither the helpers nor whoever held a turn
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
        return self._run([x], trace)

    def forward_image(self, pixels: Pixels, placement: Placement) -> list[Array]:
        if not self.plan.resize or min(placement.picture) < 2:
            return super().forward_image(pixels, placement)
        return self._run([np.ascontiguousarray(pixels), sample_table(placement, self.graph.input.channels)])

    def _run(self, inputs: Sequence[np.ndarray], trace: Trace | None = None) -> list[Array]:
        outputs = [np.empty(layer.shape, np.float32) for layer in self.graph.outputs]
        with self._workspace() as workspace:
            workspace.bind(inputs, outputs)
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
        *inputs, out = (workspace.tensor(view) for view in step.views if view)
        if isinstance(step.layer, Pad):
            conv = step.layer.conv
            out[...] = pad_input(inputs[0], conv.window, conv.pad_mode, conv.pad_value)
        else:
            with np.errstate(all="ignore"):
                out[...] = run_layer(step.layer, inputs, self.arrays)

    def _run_traced(self, workspace: Workspace, trace: Trace) -> None:
        for index, step in enumerate(self.plan.steps):
            layer = step.layer.conv if isinstance(step.layer, Pad) else step.layer
            trace.start()
            if step.kernel:
                workspace.run(index, index + 1)
            else:
                self._run_in_numpy(workspace, step)
            trace.lap(layer, step.kernel.name if step.kernel else "numpy")
            if isinstance(step.kernel, Convolution):
                trace.multiplied[layer] = step.kernel.multiplied
            if trace.keep_outputs and step.gives and not isinstance(step.gives, Pad):
                trace.outputs[step.gives] = workspace.tensor(self.plan.views[step.gives]).copy()

    def peak_gflops(self) -> float:
        kernel = Peak(self.target.lanes, self.threads)
        code = Code([kernel], self.target)
        team, row = Team(code, self.threads, kernel.scratch), np.array([code.kernels[kernel], kernel.units])

        def seconds() -> float:
            start = perf_counter()
            team.run(row.ctypes.data, 1)
            return perf_counter() - start

        return kernel.multiplied / min(seconds() for _ in range(20)) / 1e9
