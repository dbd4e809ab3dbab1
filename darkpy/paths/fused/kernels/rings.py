"""How the rows between two stages of a chain lie in memory.

A depthwise convolution does so little with each value that it mostly waits for the second-level cache. Two
things help it. Its source is stored in blocks of one vector's channels, so it reads a few long runs, which
the processor fetches ahead. And it writes each row over the oldest row of its source, which it has just read
for the last time.
"""

from typing import NamedTuple

from darkpy.paths.fused.kernels.base import LINE, Kernel, Layout, ceil_div, odd_lines, round_up
from darkpy.paths.fused.kernels.border import Border
from darkpy.paths.fused.kernels.convolution import Convolution
from darkpy.paths.fused.kernels.depthwise import Depthwise
from darkpy.paths.fused.kernels.direct import Direct
from darkpy.paths.fused.kernels.patched import Patched


class Ring(NamedTuple):
    layout: Layout
    left: int  # pixels of border before each row
    in_place: bool = False  # whether it is only the oldest row of the ring before it

    @property
    def words(self) -> int:
        """With a spare line, for a last vector that overhangs the last pixel."""
        floats = self.layout.ring * self.layout.row
        return 0 if self.in_place else round_up(floats >> self.layout.half, LINE) + LINE


def rings_between(stages: tuple[Kernel, ...], borders: tuple[Border, ...]) -> list[Ring]:
    """Each holds as many rows as one unit of the next stage reads."""
    rings: list[Ring] = []
    for writer, reader, border in zip(stages, stages[1:], borders, strict=False):
        layout, (_, _, left, right) = border.out._replace(ring=reader.rows_read), border.sides
        if isinstance(reader, Depthwise) and _writes_blocks(writer, reader.lanes):
            blocks = odd_lines((left + layout.shape.width + right) * reader.lanes)
            row = ceil_div(layout.shape.channels, reader.lanes) * blocks
            rings.append(Ring(layout._replace(row=row, pixel=reader.lanes, blocks=blocks), left))
        elif rings and not any(border.sides) and _can_overwrite(writer, rings[-1].layout, reader):
            rings.append(Ring(rings[-1].layout._replace(shape=layout.shape, ring=1), 0, in_place=True))
        else:
            rings.append(Ring(layout, left))
    return rings


def _writes_blocks(writer: Kernel, lanes: int) -> bool:
    return isinstance(writer, Convolution) and writer.lanes == lanes < writer.filters


def _can_overwrite(writer: Kernel, source: Layout, reader: Kernel) -> bool:
    """The new row is in blocks too. Only a reader that rounds each window by itself can take those."""
    if not (isinstance(writer, Depthwise) and source.blocks) or isinstance(reader, Patched):
        return False
    rounds = isinstance(reader, Direct) and reader.rounding and reader.lanes == writer.lanes
    return bool(rounds) and reader.rows_read == 1
