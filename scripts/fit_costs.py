"""Fit the constants of the fused path's cost model to this machine.

    python scripts/fit_costs.py timings.pickle --layers 100

It times some of the planner's options for each of many random layers, and adds the timings to the file. Then
it fits `Costs` to all that the file holds, and prints the constants for darkpy/paths/fused/plan/costs.py.
It needs SciPy and a quiet machine, and takes about two seconds a layer.
"""

import argparse
import pickle
import random
import time
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from darkpy.graph import Shape, Window
from darkpy.paths.fused.kernels.base import LINE, round_up
from darkpy.paths.fused.kernels.convolution import Convolution, Finish
from darkpy.paths.fused.plan.choice import Task, Terms, options
from darkpy.paths.fused.plan.costs import THREADS, Costs, costs_for
from darkpy.paths.fused.plan.storage import Buffer, pixel_floats
from darkpy.paths.fused.runtime import memory
from darkpy.paths.fused.runtime.compiler import Code, host
from darkpy.paths.fused.runtime.scheduler import ADDRESSES, STEP_COLUMNS
from darkpy.paths.fused.runtime.team import Team

POOL = 64 << 20  # words. Weights are taken from all over it, so they come from memory, as in a large model.
EACH = 5  # options that are timed for each layer and arithmetic
PASSES = 9

Timed = tuple[Task, dict[Convolution, float]]  # a layer, and the seconds of some of its options


def ones(words: int) -> np.ndarray:
    """Not zeros, because the system backs all untouched pages with one and the same."""
    array = memory.zeros(words)
    array[:] = 1
    return array


def random_task(rng: random.Random, terms: Terms) -> Task:
    """A layer of the kind that detectors have: the smaller its map, the more channels."""
    level, size = rng.randrange(5), rng.choice([1, 3, 3])
    side, stride = rng.choice([10, 13, 16, 19]) << level, rng.choice([1, 1, 1, size // 2 + 1])
    channels, filters = (rng.choice([128, 256, 384, 512, 1024]) >> level for _ in range(2))
    window = Window((size, size), (stride, stride), (size // 2,) * 4)
    source = Shape(channels // stride, side * stride, side * stride)
    buffers = [
        Buffer(shape, pixel_floats(shape.channels, terms.target), window.padding)
        for shape in (source, Shape(filters, side, side))
    ]
    lanes = terms.target.lanes_for(filters)
    return Task(buffers[0].whole.layout, buffers[1].whole.layout, window, Finish("leaky"), lanes)


def time_options(task: Task, terms: Terms, rng: random.Random, pool: np.ndarray) -> Timed:
    """For each arithmetic: the planner's favourite, and others that it finds at most half as slow again."""
    ranked = sorted(options(task, 1, terms, costs_for(terms.target)), key=lambda option: option[0])
    kernels: list[Convolution] = []
    for arithmetic in dict.fromkeys(kernel.arithmetic for _, kernel in ranked):
        (least, best), *others = (option for option in ranked if option[1].arithmetic == arithmetic)
        near = [kernel for cost, kernel in others if cost < 1.5 * least]
        kernels += [best, *rng.sample(near, min(EACH - 1, len(near)))]

    code = Code(kernels, terms.target)
    team = Team(code, THREADS, max(kernel.scratch for kernel in kernels))
    tensors = [ones((each.shape.height + 3) * each.row) for each in (task.source, task.out)]
    origins = [
        tensor[each.row + each.pixel :].ctypes.data for tensor, each in zip(tensors, task, strict=False)
    ]
    seconds: dict[Convolution, list[float]] = {kernel: [] for kernel in kernels}
    row, at = np.zeros(STEP_COLUMNS, np.int64), 0
    for kernel in kernels * PASSES:
        at = at if at + kernel.packed < POOL else 0
        row[: ADDRESSES + 3] = (
            code.kernels[kernel],
            kernel.units,
            kernel.grain(kernel.units),
            pool[at:].ctypes.data,
            *origins,
        )
        at += round_up(kernel.packed, LINE)
        start = time.perf_counter()
        team.run(row.ctypes.data, 1)
        seconds[kernel].append(time.perf_counter() - start)
    return task, {kernel: float(np.quantile(times, 0.25)) for kernel, times in seconds.items()}


def gaps(costs: Costs, timings: list[Timed], terms: Terms) -> list[np.ndarray]:
    """For each layer and each of its timed options, the logarithm of estimate over time."""
    found = []
    for task, seconds in timings:
        estimates = {kernel: cost for cost, kernel in options(task, 1, terms, costs)}
        found.append(np.log([estimates[kernel] / seconds[kernel] for kernel in seconds]))
    return found


def fit(timings: list[Timed], terms: Terms) -> Costs:
    start = np.array(costs_for(terms.target))

    def residuals(changes: np.ndarray) -> np.ndarray:
        # Only the order of one layer's options matters. The pull towards today's constants is weak, and keeps
        # those that this machine says nothing about.
        layers = gaps(Costs(*(start * np.exp(changes)).tolist()), timings, terms)
        return np.concatenate([*(layer - layer.mean() for layer in layers), 0.03 * changes])

    result = least_squares(residuals, np.zeros(len(start)), loss="soft_l1", f_scale=0.05, ftol=1e-3)
    return Costs(*(float(f"{value:.2g}") for value in start * np.exp(result.x)))


def regret(costs: Costs, timings: list[Timed], terms: Terms) -> float:
    """How much slower the choice among the timed options is than the best of them, on average."""
    losses = []
    for (_, timed), layer in zip(timings, gaps(costs, timings, terms), strict=True):
        seconds, precisions = np.array([*timed.values()]), np.array([kernel.precision for kernel in timed])
        for own in (precisions == precision for precision in set(precisions)):
            losses.append(seconds[own][np.argmin((np.log(seconds) + layer)[own])] / seconds[own].min() - 1)
    return float(np.mean(losses))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path, help="where timings are kept between runs")
    parser.add_argument("--layers", type=int, default=100, help="how many more to time")
    args = parser.parse_args()
    terms = Terms(host(), "int8")
    timings: list[Timed] = pickle.loads(args.file.read_bytes()) if args.file.exists() else []
    pool = ones(POOL)
    for _ in range(args.layers):
        rng = random.Random(len(timings))
        timings.append(time_options(random_task(rng, terms), terms, rng, pool))
    args.file.write_bytes(pickle.dumps(timings))
    for costs in costs_for(terms.target), fit(timings, terms):
        print(f"{costs}\n  chooses {regret(costs, timings, terms):.1%} slower than the best that was timed")


if __name__ == "__main__":
    main()
