"""Running one network in several ways, to see where the time goes and whether they agree."""

import math
import time
import tracemalloc
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from darkpy.compare import agreement
from darkpy.errors import DarkpyError, explained
from darkpy.graph import Array, Arrays, Graph, Layer
from darkpy.model import Model
from darkpy.paths.engine import Precision, Trace
from darkpy.vision import resize
from darkpy.vision.image import Picture, read_pixels

ROUNDS = 3  # how many turns each path gets
PASSES = 20  # at most, in one path's turn
TURN = 0.15  # seconds, after which a turn starts no more passes
PAUSE = 0.12  # seconds for the last path's threads to stop spinning; OpenBLAS's take about 0.1
CANDIDATES = 50  # with no threshold given, one is chosen that about this many boxes pass


@dataclass
class Turn:
    """A few passes of one path."""

    totals: list[float]  # the seconds that each untraced pass took
    traces: list[Trace]
    peak_gflops: float | None


@dataclass
class KernelTotals:
    """One kernel's time and work, summed over all its uses in a pass."""

    name: str
    seconds: float = 0.0
    flops: int = 0  # what direct convolution would need
    multiplied: int = 0  # the FLOPs that the kernel really does, which are fewer with Winograd's method


@dataclass
class Run:
    """What one path did. Differences are from the first path."""

    path: str
    threads: int
    seconds: float
    steps: dict[Layer, dict[str, float]]
    flops: dict[tuple[Layer, str], tuple[int, int]]
    peak_bytes: int
    peak_gflops: float | None
    difference: float = 0.0
    differences: dict[Layer, float] = field(default_factory=dict)
    detections: int | None = None
    same_detections: bool | None = None
    drift: tuple[float, float] | None = None  # the mean and the largest change of a score
    precision: Precision = "float32"

    @property
    def name(self) -> str:
        return self.path if self.precision == "float32" else self.precision

    @property
    def tolerance(self) -> float:
        return agreement.TOLERANCES[self.precision]

    @property
    def agrees(self) -> bool:
        return self.difference <= self.tolerance and self.same_detections is not False

    def kernels(self) -> list[KernelTotals]:
        """The totals of each kernel, slowest first."""
        kernels: dict[str, KernelTotals] = {}
        for steps in self.steps.values():
            for name, seconds in steps.items():
                kernels.setdefault(name, KernelTotals(name)).seconds += seconds
        for (_, name), (flops, multiplied) in self.flops.items():
            kernels[name].flops += flops
            kernels[name].multiplied += multiplied
        return sorted(kernels.values(), key=lambda kernel: -kernel.seconds)


@dataclass
class Comparison:
    graph: Graph
    runs: list[Run]
    threshold: float | None  # of the detections, if the network has heads

    @property
    def agrees(self) -> bool:
        return all(run.agrees for run in self.runs)

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in self.graph.layers if any(layer in run.steps for run in self.runs)]


def network_input(graph: Graph, image: Picture | None) -> Array:
    """A picture as `detect` or `classify` would show it to the network, or else seeded noise."""
    if image is None:
        return agreement.seeded_input(graph)
    pixels = read_pixels(image, graph.input.channels)
    return resize.to_tensor(pixels, resize.place((pixels.shape[1], pixels.shape[0]), graph))


def compare_paths(
    graph: Graph,
    arrays: Arrays,
    ways: Sequence[tuple[str, Precision]],
    x: Array,
    threads: int | None = None,
    threshold: float | None = None,
) -> Comparison:
    """Without a threshold, one is chosen that few candidates pass, as suits noise or untrained weights."""
    models = [Model(graph, arrays, None, path, threads, precision) for path, precision in ways]
    with explained("comparing the paths"):
        rounds = [[_take_turn(model, x) for model in models] for _ in range(ROUNDS)]
        runs = [_summary(model, x, turns) for model, *turns in zip(models, *rounds, strict=True)]
        return Comparison(graph, runs, _check_answers(models, runs, x, threshold))


def _take_turn(model: Model, x: Array) -> Turn:
    """Time a few passes.

    A machine's speed drifts, so the paths take short turns, and each turn measures the peak rate again.
    """
    time.sleep(PAUSE)
    model.engine.forward(x)  # wakes the threads and fills the caches
    totals: list[float] = []
    traces: list[Trace] = []
    end = time.perf_counter() + TURN
    while not totals or (len(totals) < PASSES and time.perf_counter() < end):
        start = time.perf_counter()
        model.engine.forward(x)
        totals.append(time.perf_counter() - start)
        traces.append(Trace())
        model.engine.forward(x, traces[-1])
    return Turn(totals, traces, model.engine.peak_gflops())


def _summary(model: Model, x: Array, turns: list[Turn]) -> Run:
    totals = [seconds for turn in turns for seconds in turn.totals]
    traces = [trace for turn in turns for trace in turn.traces]
    steps = {
        layer: {step: median(trace.seconds[layer].get(step, 0.0) for trace in traces) for step in names}
        for layer, names in traces[0].seconds.items()
    }
    peak = max((turn.peak_gflops for turn in turns if turn.peak_gflops), default=None)
    measured = median(totals), steps, traces[0].flops, _memory(model, x), peak
    return Run(model.path, model.threads, *measured, precision=model.precision)


def _memory(model: Model, x: Array) -> int:
    """The peak bytes of building the path and running one pass.

    A second copy is measured, so that the imports of the first do not count.
    """
    tracemalloc.start()
    try:
        tracemalloc.clear_traces()
        Model(model.graph, model.arrays, None, model.path, model.threads, model.precision).engine.forward(x)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _check_answers(models: list[Model], runs: list[Run], x: Array, threshold: float | None) -> float | None:
    """Fill in how each run differs from the first, and return the threshold that was used."""
    graph, first = models[0].graph, Trace(keep_outputs=True)
    expected = models[0].engine.forward(x, first)
    if agreement.difference(expected, expected):
        raise DarkpyError(f"the {runs[0].path} path's outputs are not finite; is this the weights' own cfg?")
    if not graph.heads:
        threshold = None
    elif threshold is None:
        threshold = agreement.threshold_for(graph, expected, CANDIDATES)

    for model, run in zip(models, runs, strict=True):
        actual = model.engine.forward(x)  # untraced, as users run it
        run.difference = agreement.difference(expected, actual)
        if threshold is not None and math.isinf(run.difference):  # such outputs cannot be decoded
            run.same_detections = False
        elif threshold is not None:
            run.detections = agreement.count_detections(graph, actual, threshold)
            run.same_detections = agreement.same_detections(graph, expected, actual, threshold, run.tolerance)
            if len(changes := agreement.score_changes(graph, expected, actual, threshold)):
                run.drift = float(changes.mean()), float(changes.max())
        if run is not runs[0]:
            model.engine.forward(x, trace := Trace(keep_outputs=True))
            for layer in first.outputs.keys() & trace.outputs.keys():
                run.differences[layer] = agreement.difference([first.outputs[layer]], [trace.outputs[layer]])
    return threshold
