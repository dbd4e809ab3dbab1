"""How a Winograd convolution cuts up its work, and where the pieces lie in a thread's scratch.

The output is cut into tiles, numbered row by row. A few tiles make a stack, which is multiplied in registers.
A few stacks make a block, which is transformed at once. Transformed, a tile is a grid of positions.
"""

import math
from dataclasses import dataclass

from darkpy.graph import Shape
from darkpy.paths.fused.ir.values import Index, known, least
from darkpy.paths.fused.kernels.arithmetic.integers import Integers
from darkpy.paths.fused.kernels.arithmetic.rounding import Rounding
from darkpy.paths.fused.kernels.base import ceil_div, odd_lines, round_up
from darkpy.paths.fused.kernels.convolution import Convolution
from darkpy.paths.fused.kernels.winograd.cook_toom import QUIET, SIMPLE, Algorithm, Points, three_taps


@dataclass(frozen=True)
class Tiling(Convolution):
    """A unit is one panel of one block."""

    family = "winograd"
    tile: tuple[int, int]  # outputs, y and x
    vectors: int  # across a register tile
    stack: int  # tiles down a register tile
    blocks: int  # at least

    @property
    def name(self) -> str:
        return self.labelled(f"winograd {self.tile[1]}x{self.tile[0]}")

    @property
    def points(self) -> Points:
        return SIMPLE if self.precision == "float32" else QUIET

    @property
    def axes(self) -> list[Algorithm]:
        return [three_taps(*axis, self.points) for axis in zip(self.tile, self.window.stride, strict=True)]

    @property
    def rounding(self) -> Rounding | None:
        """In integers, each position of each tile is rounded as one row."""
        if not isinstance(self.arithmetic, Integers):
            return None
        return Rounding(self.arithmetic, self.source.shape.channels, 1, self.lanes)

    @property
    def depth(self) -> int:
        return self.arithmetic.words(self.source.shape.channels)

    @property
    def matrix(self) -> int:
        """Words from one position's weights to the next one's."""
        return self.arithmetic.matrix_rows(self.depth) * self.panel

    @property
    def grid(self) -> tuple[int, int]:
        """Tiles down and across."""
        _, height, width = self.out.shape
        return ceil_div(height, self.patch.height), ceil_div(width, self.patch.width)

    @property
    def overhang(self) -> tuple[int, int]:
        """By how many outputs whole tiles exceed the map's height and width."""
        _, height, width = self.out.shape
        return -height % self.patch.height, -width % self.patch.width

    def left(self, tile: Index) -> Index:
        """A tile's first output column. A row's last tile is moved left to fit, so it reads like the rest."""
        if self.grid[1] == 1:
            return 0
        column = tile % self.grid[1] * self.patch.width
        return least(column, self.out.shape.width - self.patch.width) if self.overhang[1] else column

    @property
    def patch(self) -> Shape:
        """What one tile of one panel gives, after any pooling."""
        return Shape(self.panel, *(side // self.finish.pool for side in self.tile))

    @property
    def positions(self) -> int:
        return math.prod(len(axis.b) for axis in self.axes)

    @property
    def stacks(self) -> int:
        return ceil_div(math.prod(self.grid), self.stack)

    @property
    def panel(self) -> int:
        return self.vectors * self.lanes

    @property
    def panel_weights(self) -> int:
        return math.prod(len(axis.g) for axis in self.axes) * self.matrix

    @property
    def multiplied(self) -> int:
        tiles = self.stacks * self.stack
        return 2 * self.positions * tiles * self.source.shape.channels * self.panels * self.panel

    @property
    def units(self) -> int:
        return self.blocks * self.panels

    def units_for(self, threads: int) -> int:
        """Each thread gets whole blocks, if there are nearly enough.

        A layer with fewer has heavy weights, which every block reads again. So its threads share blocks.
        """
        shared = max(self.blocks, ceil_div(threads, self.panels))
        blocks = round_up(self.blocks, threads) if 2 * self.blocks > threads else shared
        return self.panels * min(self.stacks, blocks)

    @property
    def by_rows(self) -> bool:
        return False

    def stacks_of(self, unit: Index, units: Index) -> tuple[Index, Index]:
        """The first stack of a unit's block, and the one after its last."""
        block, blocks = unit // self.panels, units // self.panels
        return block * self.stacks // blocks, (block + 1) * self.stacks // blocks

    def reads(self, unit: Index, units: Index) -> tuple[Index, Index]:
        return self.rows_of(*self.stacks_of(unit, units))

    def rows_of(self, start: Index, end: Index) -> tuple[Index, Index]:
        """The first row of the source that some stacks read, and the row after their last."""
        first, last = start * self.stack // self.grid[1], (end * self.stack - 1) // self.grid[1]
        step, height = self.tile[0] * self.window.stride[0], self.window.padded(self.source.shape).height
        top = self.window.padding[0]
        return first * step - top, least(last * step + len(self.axes[0].b[0]), height) - top

    @property
    def rows_read(self) -> int:
        """Wherever a block may start. After one row of tiles' worth of stacks, the starts repeat."""
        starts, length = range(min(self.stacks, self.grid[1])), self.block // self.stack
        return max(known(end - first) for first, end in (self.rows_of(i, i + length) for i in starts))

    @property
    def block(self) -> int:
        """Tiles in the largest block."""
        return ceil_div(self.stacks, self.blocks) * self.stack

    # The scratch holds the products as (positions, tiles, panel), and then the inputs as
    # (chunks, positions, tiles, channels of a chunk). In integers the inputs are rounded rows, and they are
    # followed by one tile's (positions, channels) as floats, and by the rounding's own room.

    @property
    def chunk(self) -> int:
        """Channels that are multiplied at a time."""
        return round_up(self.source.shape.channels, self.lanes)

    @property
    def chunks(self) -> int:
        return ceil_div(self.source.shape.channels, self.chunk)

    def product(self, position: Index, tile: Index) -> Index:
        return position * odd_lines(self.block * self.panel) + tile * self.panel

    def input(self, chunk: Index, position: Index, tile: Index) -> Index:
        stride = odd_lines(self.chunk) if self.chunk >= 256 else self.chunk
        if self.rounding:
            stride = self.rounding.arithmetic.row_words(self.depth)
        matrix = (chunk * self.positions + position) * odd_lines(self.block * stride)
        return self.product(self.positions, 0) + matrix + tile * stride

    def unrounded(self, position: Index) -> Index:
        return self.input(self.chunks, 0, 0) + position * odd_lines(self.chunk)

    @property
    def scratch(self) -> int:
        if self.rounding:
            return known(self.unrounded(self.positions)) + self.rounding.scratch
        return known(self.input(self.chunks, 0, 0))
