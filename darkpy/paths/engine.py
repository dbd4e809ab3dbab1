"""What every path offers to the model, and what it reports about a traced pass."""

from abc import ABC, abstractmethod
from collections import defaultdict
from copy import copy
from dataclasses import dataclass, field
from time import perf_counter
from typing import Literal, Self, get_args

from darkpy.graph import Array, Arrays, Graph, Layer
from darkpy.vision.resize import Pixels, Placement, to_tensor
from darkpy.vision.yuv import Yuv, whole

# How coarsely a convolution may multiply, finest first.
Precision = Literal["float32", "int16", "int8"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)


@dataclass
class Trace:
    """Where one forward pass spent its time and, if asked, what its layers gave."""

    keep_outputs: bool = False
    # Seconds by layer, then by step: pad, lower, multiply and rest, or on the fused path a kernel's name.
    seconds: dict[Layer, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    outputs: dict[Layer, Array] = field(default_factory=dict)  # lacks layers that were fused into the next
    # For a layer's kernel: its FLOPs counted as direct convolution, and those that it really does.
    flops: dict[tuple[Layer, str], tuple[int, int]] = field(default_factory=dict)
    started: float = 0.0

    def start(self) -> None:
        self.started = perf_counter()

    def lap(self, layer: Layer, step: str) -> None:
        """Charge the time since the last lap, or the start, to one step of a layer."""
        before, self.started = self.started, perf_counter()
        self.seconds[layer][step] = self.seconds[layer].get(step, 0.0) + self.started - before


class Engine(ABC):
    """A graph made ready to run. It may be called from several threads at once."""

    def __init__(self, graph: Graph, arrays: Arrays, threads: int) -> None:
        self.graph, self.arrays, self.threads = graph, arrays, threads

    def with_threads(self, threads: int) -> Self:
        """The same prepared graph and weights, for passes that each use this many threads."""
        other = copy(self)
        other.threads = threads
        return other

    @abstractmethod
    def forward(self, x: Array, trace: Trace | None = None) -> list[Array]:
        """A new (C, H, W) array for each of the graph's outputs, from a contiguous (C, H, W) input."""

    def forward_image(
        self, pixels: Pixels | Yuv, placement: Placement, threshold: float = 0.0
    ) -> list[Array]:
        """The outputs for a picture. Values that decoding at `threshold` will not read may be anything."""
        return self.forward(to_tensor(whole(pixels), placement))

    def peak_gflops(self) -> float | None:
        """The measured rate of bare multiply-adds on this path's threads, if it can measure one."""
        return None
