"""Predict a pass's time on more cores than this machine has.

    python scripts/predict_cores.py yolov4-tiny yolo-fastest-1.1 --precision int16

For each step and each imagined thread, one real core runs that thread's share of the units, with any work
that threads repeat. A step takes as long as its slowest share, plus a handover. This knows nothing of memory
bandwidth or of moving data between cores, so real machines will be slower.
"""

import argparse
import ctypes
import time

import numpy as np

import darkpy
from darkpy.paths.engine import PRECISIONS
from darkpy.paths.fused.engine import Fused
from darkpy.paths.fused.runtime.scheduler import ADDRESSES
from darkpy.paths.fused.runtime.workspace import Workspace

HANDOVER = 2e-6  # seconds between two steps
PASSES = 15
Kernel = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 5)


def step_seconds(engine: Fused, threads: int) -> np.ndarray:
    workspace = Workspace(engine.plan, engine.code, engine.packed, 1)
    x = np.random.default_rng(0).random(engine.graph.input, np.float32)
    outputs = [np.empty(layer.shape, np.float32) for layer in engine.graph.outputs]
    workspace.bind([x, None, *outputs, *[None] * len(engine.graph.heads)])
    seconds, scratch = np.zeros((PASSES, len(engine.plan.steps), threads)), workspace.team.scratch.ctypes.data
    for shares in seconds:
        for index, step in enumerate(engine.plan.steps):
            if not step.kernel:
                raise SystemExit("this model has layers that run in NumPy")
            run, units = Kernel(engine.code.kernels[step.kernel]), step.kernel.units_for(threads)
            addresses = workspace.table[index, ADDRESSES:].ctypes.data
            for thread in range(threads):
                first, end = ((units * (thread + i) + threads - 1) // threads for i in (0, 1))
                start = time.perf_counter()
                for unit in range(first, end):
                    run(addresses, unit, units, unit - 1 if unit > first else -1, scratch)
                shares[index, thread] = time.perf_counter() - start
    return np.median(seconds, axis=0).max(axis=1) + HANDOVER * (threads > 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--precision", choices=PRECISIONS, default="float32")
    args = parser.parse_args()
    for model in args.models:
        engine = darkpy.load(model, precision=args.precision).engine
        times = {threads: step_seconds(engine, threads) for threads in (1, 2, 4, 8, 16)}
        print(
            model, *(f"{threads}: {1e3 * steps.sum():.2f} ms" for threads, steps in times.items()), sep="  "
        )
        for index in np.argsort(times[1] / 16 - times[16])[:5]:
            kernel, gain = engine.plan.steps[index].kernel, times[1][index] / times[16][index]
            print(f"  step {index} gains {gain:.1f}x on 16, with {kernel.units_for(16)} units: {kernel.name}")


if __name__ == "__main__":
    main()
