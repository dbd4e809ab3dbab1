"""Which kernel computes a convolution, with which arithmetic and tiles: the one that `costs` finds fastest.

The choice looks at shapes and the target alone and never times anything, so one machine always gets the same
plan and the same bits.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

from darkpy.graph import Window
from darkpy.paths.engine import Precision
from darkpy.paths.fused.kernels.arithmetic.floats import FLOAT32, Arithmetic
from darkpy.paths.fused.kernels.arithmetic.instructions import permitted
from darkpy.paths.fused.kernels.arithmetic.integers import MOST_VALUES
from darkpy.paths.fused.kernels.base import LINE, Layout, ceil_div, runs
from darkpy.paths.fused.kernels.convolution import Convolution, Finish
from darkpy.paths.fused.kernels.depthwise import Depthwise
from darkpy.paths.fused.kernels.direct import Direct, merged_groups
from darkpy.paths.fused.kernels.patched import BYTES, Patched
from darkpy.paths.fused.kernels.winograd.cook_toom import noise
from darkpy.paths.fused.kernels.winograd.kernel import Winograd
from darkpy.paths.fused.kernels.winograd.lean import LeanWinograd
from darkpy.paths.fused.plan.costs import THREADS, Costs, costs_for
from darkpy.paths.fused.target import Target

# How much a Winograd tile may magnify the variance of rounding errors. That allows 5x5 and 4x4 tiles.
MOST_NOISE: dict[Precision, float] = {"int16": 60, "int8": 15}
# The model is off by a few percent, so a coarser kernel must win by more than that.
HANDICAP: dict[Precision, float] = {"float32": 1.0, "int16": 1.03, "int8": 1.08}
FEWEST_ROUNDED = 8  # channels; with fewer, rounding costs more than it saves
MOST_PATCHED = 32  # channels; with more, a scale for each window costs little and is more exact


class Task(NamedTuple):
    """The fields that every convolution kernel starts with."""

    source: Layout
    out: Layout
    window: Window
    finish: Finish
    lanes: int


class Terms(NamedTuple):
    """What a plan is made for."""

    target: Target
    precision: Precision = "float32"  # the coarsest that is permitted
    winograd: bool = True  # whether that method is permitted
    frugal: bool = False  # for a large model, whose packed weights would take gigabytes if only speed counted


Option = tuple[float, Convolution]


def choose(task: Task, groups: int, terms: Terms) -> Convolution:
    source, out, window, finish, lanes = task
    # Where the tensors lie hardly matters to the choice. So it is left out, and similar layers share one.
    gapless = source.pixel if source.shape.channels <= MOST_PATCHED else 0
    bare = Layout(source.shape, 0, gapless), Layout(out.shape, 0, 0), window, finish._replace(residual=None)
    return replace(_cheapest(Task(*bare, lanes), groups, terms), source=source, out=out, finish=finish)


@lru_cache(maxsize=1024)
def _cheapest(task: Task, groups: int, terms: Terms) -> Convolution:
    costs = costs_for(terms.target)

    def total(option: Option) -> float:
        cycles, kernel = option
        holding = costs.holding * kernel.packed / LINE if terms.frugal else 0
        return cycles * HANDICAP[kernel.precision] + holding

    return min(options(task, groups, terms, costs), key=total)[1]


def options(task: Task, groups: int, terms: Terms, costs: Costs) -> Iterator[Option]:
    window, channels, target = task.window, task.source.shape.channels, terms.target
    if groups == channels == task.out.shape.channels:
        # Each output also keeps about `stride` inputs in registers.
        pixels = (target.registers - window.size[1] - 2) // (1 + window.stride[1]) // task.finish.pool**2
        yield 0, Depthwise(*task, max(1, min(pixels, 10)))
        return
    if groups == 1 and channels <= MOST_PATCHED and window.size != (1, 1):
        for arithmetic in permitted(target, terms.precision):
            if arithmetic.precision == "int8":
                yield from _patched(task, arithmetic, terms, costs)
    roundable = groups == 1 and FEWEST_ROUNDED <= channels <= MOST_VALUES // math.prod(window.size)
    three_by_three = window.size == (3, 3) and window.dilation == 1 and window.stride in ((1, 1), (2, 2))
    for arithmetic in permitted(target, terms.precision if roundable else "float32"):
        yield from _direct(task, groups, arithmetic, terms, costs)
        if three_by_three and groups == 1 and channels > 4 and terms.winograd:
            for tile in _tiles(task, arithmetic):
                yield from _winograd(task, tile, arithmetic, terms, costs)


def _register_tiles(vectors: int, arithmetic: Arithmetic, target: Target) -> Iterator[tuple[int, int]]:
    """Widths in vectors, each with the most rows that leave registers for the operands."""
    for width in range(1, min(vectors, target.registers // 5) + 1):
        yield width, min(14, (target.registers - arithmetic.spare) // width - arithmetic.weight_rows)


def _direct(task: Task, groups: int, arithmetic: Arithmetic, terms: Terms, costs: Costs) -> Iterator[Option]:
    source, (filters, height, width), cells = task.source.shape, task.out.shape, task.finish.pool**2
    merged = merged_groups(groups, filters, task.lanes)
    taps, level2 = math.prod(task.window.size), terms.target.level2
    depth = arithmetic.words(source.channels // groups * merged) * taps
    block = ceil_div(filters // groups * merged, task.lanes)  # vectors that read the same inputs
    inputs = source.size if arithmetic is FLOAT32 else height * width * cells * depth  # words that tiles read
    each_window = costs.rounding(arithmetic, taps * ceil_div(source.channels, task.lanes))
    rounding = height * width * cells * each_window
    for vectors, most in _register_tiles(block, arithmetic, terms.target):
        if most < cells or (merged < groups and block % vectors):
            continue
        panels = ceil_div(filters, vectors * task.lanes)
        panel = arithmetic.matrix_rows(depth) * vectors * task.lanes
        tiles = runs(width, most // cells)
        row = sum(
            n * costs.tile(arithmetic, size * cells, vectors, depth, panel / level2) for _, n, size in tiles
        )
        band = ceil_div(height, ceil_div(inputs, level2 // 2)) if panels * panel > level2 // 2 else 0
        sharing = max(1, THREADS / ceil_div(height, band)) if band else 1  # each rounds the band anew
        cost = panels * math.hypot(height * row, panel / LINE * costs.from_memory) + rounding * sharing
        yield cost, Direct(*task, groups, vectors, tiles[0][2], band, arithmetic=arithmetic)


def _patched(task: Task, arithmetic: Arithmetic, terms: Terms, costs: Costs) -> Iterator[Option]:
    (filters, height, width), cells = task.out.shape, task.finish.pool**2
    for vectors, most in _register_tiles(ceil_div(filters, task.lanes), arithmetic, terms.target):
        pixels = runs(width, max(1, most // cells))[0][2]
        kernel = Patched(*task, 1, vectors, pixels, 0, arithmetic=arithmetic)
        depth = kernel.run * task.window.size[0]
        if most >= cells and kernel.possible and kernel.packed <= terms.target.level2 // 2:
            multiplying = kernel.panels * costs.tile(arithmetic, pixels * cells, vectors, depth)
            rounding = costs.rounding(arithmetic, ceil_div(kernel.rounding.depth * BYTES, task.lanes))
            yield height * kernel.tiles * (multiplying + rounding), kernel


def _tiles(task: Task, arithmetic: Arithmetic) -> list[tuple[int, int]]:
    """The few tiles that need the fewest products, and two whose transformed weights are small."""
    pool, stride = task.finish.pool, task.window.stride[0]

    def products(length: int, side: int) -> int:
        return ceil_div(length * pool, side) * ((side - 1) * stride + 3)

    _, height, width = task.out.shape
    down, across = (sorted(range(2, 7, pool), key=partial(products, n))[:2] for n in (height, width))
    tiles = {(2, 2), (4, 4), *product(down, across)}
    if arithmetic is FLOAT32:
        return list(tiles)
    tiles |= set(product(range(2, 5, pool), range(2, 5, pool)))
    most = MOST_NOISE[arithmetic.precision]
    return [tile for tile in tiles if math.prod(noise(side, stride) for side in tile) <= most]


def _winograd(
    task: Task, tile: tuple[int, int], arithmetic: Arithmetic, terms: Terms, costs: Costs
) -> Iterator[Option]:
    plain = Winograd(*task, tile, vectors=1, stack=1, blocks=1, arithmetic=arithmetic)
    level2, threads = terms.target.level2, THREADS
    depth, tiles, positions = plain.depth, math.prod(plain.grid), plain.positions
    inputs = ceil_div(task.source.shape.channels, task.lanes)
    outputs, each = plain.panels, plain.panel_weights
    heavy = outputs * each > level2 * 3 // 4
    for vectors, most in _register_tiles(min(outputs, 4), arithmetic, terms.target):
        panels, stacks = ceil_div(outputs, vectors), ceil_div(tiles, most)
        stack, lines = ceil_div(tiles, stacks), panels * vectors * each / LINE
        products = positions * stacks * panels
        # Every block reads all the weights again. If they stay in cache, small blocks are best.
        counts = {ceil_div(stacks, ceil_div(size, stack)) for size in ((24, 36, 48) if heavy else (12,))}
        for blocks in {n if n == 1 else min(stacks, ceil_div(n, threads) * threads) for n in counts}:
            scratch = positions * ceil_div(stacks, blocks) * stack * (depth + vectors * task.lanes)
            sharing = max(blocks, threads) / blocks  # threads that share a block each transform it
            transform = costs.transform + costs.spill * task.lanes / LINE * min(1, scratch / level2)
            each_input = inputs * transform + costs.rounding(arithmetic, inputs)
            moving = positions * tiles * (each_input * sharing + outputs * transform)
            uneven = ceil_div(blocks * panels, threads) * threads / (blocks * panels)
            fetching = costs.from_memory + heavy * (blocks - 1) * costs.from_level3

            multiplying = products * costs.tile(arithmetic, stack, vectors, depth)
            cost = math.hypot(multiplying, lines * fetching) + moving
            yield cost * uneven, Winograd(*task, tile, vectors, stack, blocks, arithmetic=arithmetic)
            if heavy and arithmetic is FLOAT32:
                making = blocks * costs.transform_weight * lines * LINE / task.lanes
                multiplying = products * ceil_div(depth, LINE) * costs.tile(arithmetic, stack, vectors, LINE)
                plain_lines = 9 * depth * outputs * task.lanes / LINE
                cost = math.hypot(multiplying + making, plain_lines * fetching) + moving
                yield cost * uneven, LeanWinograd(*task, tile, vectors, stack, blocks)
