"""Which kernel, with which tiles, computes a convolution: the one that a small model of a core finds fastest.

The model looks at shapes and the target alone and never times anything, so one machine always gets the same
plan and the same bits. Costs are cycles of a core that does two multiply-adds in each. They were fitted to
3,500 timings of randomly tiled layers, at 8 and 16 lanes.
"""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

from darkpy.graph import Window
from darkpy.paths.fused.kernels.base import LINE, Layout, ceil_div, runs
from darkpy.paths.fused.kernels.convolution import Convolution, Finish
from darkpy.paths.fused.kernels.depthwise import Depthwise
from darkpy.paths.fused.kernels.direct import Direct, merged_groups
from darkpy.paths.fused.kernels.winograd.kernel import Winograd
from darkpy.paths.fused.kernels.winograd.lean import LeanWinograd
from darkpy.paths.fused.target import Target

FROM_MEMORY, FROM_LEVEL3 = 9.0, 2.7  # for a line of weights, while the other cores ask too
TRANSFORM = 2.4  # for each vector that Winograd transforms
SPILL = 6.6  # more for a line of it, once the scratch fills the second-level cache
TRANSFORM_WEIGHT = 1.5


class Task(NamedTuple):
    """The fields that every convolution kernel starts with."""

    source: Layout
    out: Layout
    window: Window
    finish: Finish
    lanes: int


Option = tuple[float, Convolution]


@lru_cache(maxsize=1024)
def choose(task: Task, groups: int, target: Target, threads: int) -> Convolution:
    return min(options(task, groups, target, threads), key=lambda option: option[0])[1]


def options(task: Task, groups: int, target: Target, threads: int) -> Iterator[Option]:
    window, channels = task.window, task.source.shape.channels
    if groups == channels == task.out.shape.channels:
        # Each output also keeps about `stride` inputs in registers.
        pixels = (target.registers - window.size[1] - 2) // (1 + window.stride[1]) // task.finish.pool**2
        yield 0, Depthwise(*task, max(1, min(pixels, 10)))
        return
    yield from _direct(task, groups, target)
    three_by_three = window.size == (3, 3) and window.dilation == 1 and window.stride in ((1, 1), (2, 2))
    if three_by_three and groups == 1 and channels > 4:
        for tile in _tiles(task):
            yield from _winograd(task, tile, target, threads)


def _register_tiles(vectors: int, target: Target) -> Iterator[tuple[int, int]]:
    """Widths in vectors, each with the most pixels that leave room for a row of weights and an input."""
    for width in range(1, min(vectors, target.registers // 5) + 1):
        yield width, min(14, (target.registers - width - 1) // width)


def _tile_cost(pixels: int, vectors: int, depth: int, strain: float = 0.0) -> float:
    """One register tile. With few sums, the latency of a multiply-add sets the pace."""
    turn = max(pixels * vectors / 2, 4.5) + 0.07 * pixels + 0.12 * vectors * (1 + strain)
    return depth * turn + 1.1 * pixels * vectors


def _direct(task: Task, groups: int, target: Target) -> Iterator[Option]:
    source, (filters, height, width), cells = task.source.shape, task.out.shape, task.finish.pool**2
    merged = merged_groups(groups, filters, task.lanes)
    depth = source.channels // groups * merged * math.prod(task.window.size)
    block = ceil_div(filters // groups * merged, task.lanes)  # vectors that read the same inputs
    for vectors, most in _register_tiles(block, target):
        if most < cells or (merged < groups and block % vectors):
            continue
        panels, panel = ceil_div(filters, vectors * task.lanes), depth * vectors * task.lanes
        tiles, strain = runs(width, most // cells), 2.2 * min(2, panel / target.level2)
        row = sum(count * _tile_cost(size * cells, vectors, depth, strain) for _, count, size in tiles)
        heavy = panels * panel > target.level2 // 2
        band = ceil_div(height, ceil_div(source.size, target.level2 // 2)) if heavy else 0
        cost = panels * math.hypot(height * row, panel / LINE * FROM_MEMORY)
        yield cost, Direct(*task, groups, vectors, tiles[0][2], band)


def _tiles(task: Task) -> set[tuple[int, int]]:
    """The few tiles that need the fewest products, and the two whose transformed weights are smallest."""
    pool, stride = task.finish.pool, task.window.stride[0]

    def products(length: int, side: int) -> int:
        return ceil_div(length * pool, side) * ((side - 1) * stride + 3)

    _, height, width = task.out.shape
    down, across = (sorted(range(2, 7, pool), key=partial(products, n))[:2] for n in (height, width))
    return {(2, 2), (4, 4), *product(down, across)}


def _winograd(task: Task, tile: tuple[int, int], target: Target, threads: int) -> Iterator[Option]:
    plain = Winograd(*task, tile, vectors=1, stack=1, blocks=1)
    depth, tiles, positions = task.source.shape.channels, math.prod(plain.grid), plain.positions
    inputs, outputs, each = ceil_div(depth, task.lanes), plain.panels, plain.panel_weights
    heavy = outputs * each > target.level2 * 3 // 4
    for vectors, most in _register_tiles(min(outputs, 4), target):
        panels, stacks = ceil_div(outputs, vectors), ceil_div(tiles, most)
        stack, lines = ceil_div(tiles, stacks), panels * vectors * each / LINE
        # Every block reads all the weights again. If they stay in cache, small blocks are best.
        counts = {ceil_div(stacks, ceil_div(size, stack)) for size in ((24, 36, 48) if heavy else (12,))}
        for blocks in {n if n == 1 else min(stacks, ceil_div(n, threads) * threads) for n in counts}:
            scratch = positions * ceil_div(stacks, blocks) * stack * (depth + vectors * task.lanes)
            transforms = max(blocks, threads) / blocks  # threads that share a block each transform it
            moved = positions * tiles * (inputs * transforms + outputs)
            moving = moved * (TRANSFORM + SPILL * task.lanes / LINE * min(1, scratch / target.level2))
            uneven = ceil_div(blocks * panels, threads) * threads / (blocks * panels)
            products, fetching = positions * stacks * panels, FROM_MEMORY + heavy * (blocks - 1) * FROM_LEVEL3

            cost = math.hypot(products * _tile_cost(stack, vectors, depth), lines * fetching) + moving
            yield cost * uneven, Winograd(*task, tile, vectors, stack, blocks)
            if heavy and blocks == 1:
                making = TRANSFORM_WEIGHT * lines * LINE / task.lanes
                multiplying = products * ceil_div(depth, LINE) * _tile_cost(stack, vectors, LINE) + making
                cost = math.hypot(multiplying, 9 * depth * outputs * task.lanes / LINE * fetching) + moving
                yield cost * uneven, LeanWinograd(*task, tile, vectors, stack, blocks)
