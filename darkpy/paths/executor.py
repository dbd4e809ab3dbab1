"""Runs a graph layer by layer in NumPy. The im2col and im2row paths differ only in `convolve`."""

from abc import abstractmethod
from contextlib import AbstractContextManager

import numpy as np

from darkpy.graph import Array, Arrays, Conv, Graph
from darkpy.paths.blas import blas_threads
from darkpy.paths.engine import Engine, Trace
from darkpy.paths.layers import pad_input, run_layer


class Executor(Engine):
    def __init__(self, graph: Graph, arrays: Arrays, threads: int) -> None:
        super().__init__(graph, arrays, threads)
        self.layers = graph.needed_for(graph.outputs)[1:]
        self.last_reader = {source: layer for layer in self.layers for source in layer.inputs}
        for output in graph.outputs:
            self.last_reader.pop(output, None)

    def cores(self) -> AbstractContextManager[None]:
        """A context for one pass, within which the engine's threads are available."""
        return blas_threads(self.threads)

    @abstractmethod
    def convolve(self, layer: Conv, padded: Array, trace: Trace) -> Array:
        """The layer's activated (filters, H, W) output from its padded (C, H, W) input."""

    def forward(self, x: Array, trace: Trace | None = None) -> list[Array]:
        trace = trace or Trace()
        tensors = {self.graph.layers[0]: x}
        with self.cores(), np.errstate(all="ignore"):
            for layer in self.layers:
                trace.start()
                inputs = [tensors[source] for source in layer.inputs]
                if isinstance(layer, Conv):
                    padded = pad_input(inputs[0], layer.window, layer.pad_mode, layer.pad_value)
                    trace.lap(layer, "pad")
                    tensors[layer] = self.convolve(layer, padded, trace)
                else:
                    tensors[layer] = run_layer(layer, inputs, self.arrays)
                for source in set(layer.inputs):
                    if self.last_reader.get(source) is layer:
                        del tensors[source]
                trace.lap(layer, "rest")
                if trace.keep_outputs:
                    trace.outputs[layer] = tensors[layer]
        return [tensors[layer].copy() for layer in self.graph.outputs]
