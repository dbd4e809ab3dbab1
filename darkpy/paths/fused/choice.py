"""Which kernel, with which tiles, computes a convolution: the one that a small model of a core finds fastest.

The model looks at shapes and the target alone, and never times anything, so one machine always gets the same
plan and the same bits. Costs are in cycles of a core that does two multiply-adds and two loads in each.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from darkpy.graph import Window
from darkpy.paths.fused.kernels.base import Layout, ceil_div, runs
from darkpy.paths.fused.kernels.convolution import Convolution, Finish
from darkpy.paths.fused.kernels.depthwise import Depthwise
from darkpy.paths.fused.kernels.direct import Direct, merged_groups
from darkpy.paths.fused.kernels.winograd import Winograd
from darkpy.paths.fused.target import Target

LEVEL1 = 8 << 10  # floats
MEMORY = 8.0  # cycles for a vector of weights to come from memory while every core asks
LEVEL3 = 3.0
LEVEL2 = 2.0


class Task(NamedTuple):
    """The fields that every convolution kernel starts with."""

    source: Layout
    out: Layout
    window: Window
    finish: Finish
    lanes: int


@lru_cache(maxsize=1024)
def choose(task: Task, groups: int, target: Target, threads: int) -> Convolution:
    return min(options(task, groups, target, threads), key=lambda option: option[0])[1]


def options(task: Task, groups: int, target: Target, threads: int) -> Iterator[tuple[float, Convolution]]:
    window = task.window
    if groups == task.out.shape.channels == task.source.shape.channels:
        # Each output also keeps about `stride` inputs in registers.
        pixels = (target.registers - window.size[1] - 2) // (1 + window.stride[1]) // task.finish.pool**2
        yield 0, Depthwise(*task, max(1, min(pixels, 10)))
        return
    yield from _direct(task, groups, target, threads)
    if groups == 1 and window.size == (3, 3) and window.dilation == 1 and window.stride in ((1, 1), (2, 2)):
        if task.source.shape.channels > 4: yield from _winograd(task, target, threads)


def _tallest(vectors: int, target: Target) -> int:
    """The most pixels in a register tile, beside a row of weights and a broadcast input or two."""
    return min(14, (target.registers - vectors - 1) // vectors)


def _step(pixels: int, vectors: int, streamed: bool) -> float:
    """One turn of the register tile: bound by multiply-adds, their latency, or weights that are not near."""
    return max(pixels * vectors / 2, 5, vectors * LEVEL2 * streamed) + (pixels + vectors) / 16 + 0.2


def _direct(task: Task, groups: int, target: Target, threads: int) -> Iterator[tuple[float, Direct]]:
    source, out, window, finish, lanes = task
    (filters, height, width), cells = out.shape, finish.pool**2
    merged = merged_groups(groups, filters, lanes)
    depth = source.shape.channels // groups * merged * math.prod(window.size)
    block = ceil_div(filters // groups * merged, lanes)  # vectors that read the same inputs
    for vectors in range(1, min(block, 8) + 1):
        pixels = min(width, _tallest(vectors, target) // cells)
        if pixels < 1 or (merged < groups and block % vectors):
            continue
        panels, panel = ceil_div(filters, vectors * lanes), depth * vectors * lanes
        row = source.shape.channels * source.shape.width * window.stride[0] * finish.pool
        heavy = panels * panel > target.level2 // 4
        bands = ceil_div(height * row, target.level2 // 2) if heavy else height
        band = ceil_div(height, bands)
        tiles = runs(width, pixels)
        streamed = panel * (panels if band == 1 else 1) > LEVEL1 // 2
        cost = sum(n * (depth * _step(size * cells, vectors, streamed) + 20) for _, n, size in tiles) * height
        if panel > target.level2 // 3:
            cost *= 1 + panel / target.level2 / 4
        kernel = Direct(*task, groups, vectors, tiles[0][2], band * heavy)
        yield max(cost, depth * vectors * MEMORY) * panels, kernel


def _winograd(task: Task, target: Target, threads: int) -> Iterator[tuple[float, Winograd]]:
    source, out, window, finish, lanes = task
    filters, depth = out.shape.channels, source.shape.channels
    sides = [side for side in range(2, 7) if side % finish.pool == 0]
    for tile in product(sides, sides):
        if abs(tile[0] - tile[1]) > 2:
            continue
        for vectors in range(1, min(ceil_div(filters, lanes), 5) + 1):
            shape = Winograd(*task, tile, vectors, 1, 1, False)
            tiles, positions, panels = math.prod(shape.grid), shape.positions, shape.panels
            weights = panels * shape.panel_weights
            stacks = ceil_div(tiles, _tallest(vectors, target))
            stack = ceil_div(tiles, stacks)
            for blocks in sorted({ceil_div(stacks, each) for each in (1, 2, 3, 4, 6, 8)}):
                scratch = positions * ceil_div(stacks, blocks) * stack * (depth + vectors * lanes)
                near = weights + scratch < target.level2 * 0.8
                turn = _step(stack, vectors, depth * vectors * lanes > LEVEL1 // 2 or stacks == blocks)
                multiply = positions * stacks * panels * (depth * turn + 10 + stack * vectors)
                fetch = weights / lanes * (MEMORY + (0 if near else LEVEL3) * (blocks - 1))
                moved = (
                    positions
                    * tiles
                    * (ceil_div(depth, lanes) * (1 + (threads - 1) / blocks / 2) + panels * vectors)
                )
                spill = 1 + min(1, scratch / target.level2)
                cost = max(multiply, fetch) + 0.25 * min(multiply, fetch) + moved * 2.5 * spill
                units = blocks * panels
                cost *= ceil_div(units, threads) * threads / units
                yield cost, Winograd(*task, tile, vectors, stack, blocks, not near)
