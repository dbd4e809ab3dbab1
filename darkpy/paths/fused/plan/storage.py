"""Where each tensor lies. Routes become offsets into shared buffers, and buffers share one arena."""

import sys
from bisect import bisect
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from darkpy.graph import Conv, Input, Layer, Route, Shape
from darkpy.paths.fused.kernels.base import LINE, Layout, round_up
from darkpy.paths.fused.kernels.border import Border
from darkpy.paths.fused.plan.fusion import Operation, is_view, originals
from darkpy.paths.fused.target import Target


@dataclass(eq=False)
class Buffer:
    shape: Shape
    pixel: int  # floats from one to the next
    border: tuple[int, int, int, int] = (0, 0, 0, 0)  # top, bottom, left, right
    half: bool = False  # whether each float is stored in 16 bits

    @property
    def row(self) -> int:
        return (self.border[2] + self.shape.width + self.border[3]) * self.pixel

    @property
    def whole(self) -> View:
        return View(self, 0, self.shape.channels)

    def clearing(self, target: Target) -> Border:
        """The kernel that zeroes this buffer's border."""
        layout = self.whole.layout
        return Border(layout, layout, self.border, target.lanes_for(self.shape.channels))

    @property
    def words(self) -> int:
        """With a spare line, for a view whose last vector overhangs the last pixel."""
        floats = (self.border[0] + self.shape.height + self.border[1]) * self.row
        return round_up(floats >> self.half, LINE) + LINE


class View(NamedTuple):
    """Some channels of a buffer."""

    buffer: Buffer
    first: int
    channels: int

    @property
    def layout(self) -> Layout:
        shape = self.buffer.shape._replace(channels=self.channels)
        return Layout(shape, self.buffer.row, self.buffer.pixel, half=self.buffer.half)

    @property
    def origin(self) -> int:
        """Floats from the start of the buffer to the top left pixel."""
        top, _, left, _ = self.buffer.border
        return top * self.buffer.row + left * self.buffer.pixel + self.first

    def part(self, start: int, stop: int) -> View:
        return View(self.buffer, self.first + start, stop - start)


def place(operations: list[Operation], target: Target, halved: Container[Layer] = ()) -> dict[Layer, View]:
    """A view for each operation's result. The `halved` layers' buffers hold 16 bits a value."""
    same = originals(operation.layer for operation in operations)
    within: dict[Layer, tuple[Layer, int]] = {}  # for a layer that lies in another: that, and at what channel
    for layer, _, result in operations:
        if is_view(layer):
            within[layer] = layer.inputs[0], layer.slices[0].start if isinstance(layer, Route) else 0
        elif isinstance(layer, Route) and layer.groups == 1:
            starts = accumulate((source.shape.channels for source in layer.inputs), initial=0)
            for source, start in zip(layer.inputs, starts, strict=False):
                # A part may spill up to the next whole vector. What belongs there is copied in afterwards.
                source = same.get(source, source)
                if start % target.lanes == 0 and source not in within and not isinstance(source, Input):
                    within[source] = result, start

    parted = {home for layer, (home, _) in within.items() if layer.shape != home.shape}
    views: dict[Layer, View] = {}
    for operation in operations:
        way = [operation.result]
        while way[-1] not in views and way[-1] in within:
            way.append(within[way[-1]][0])
        if (root := way.pop()) not in views:
            half = root in halved
            pixel = pixel_floats(root.shape.channels, target, root in parted, half)
            views[root] = Buffer(root.shape, pixel, half=half).whole
        for layer in reversed(way):
            home, start = within[layer]
            views[layer] = views[home].part(start, start + layer.shape.channels)
        if isinstance(operation.layer, Conv):
            buffer = views[operation.inputs[0]].buffer
            top, bottom, left, right = map(max, buffer.border, operation.window.padding, strict=True)
            buffer.border = top, bottom, left, right
    return views


def pixel_floats(channels: int, target: Target, parted: bool = False, half: bool = False) -> int:
    """Multiples of 1 KiB collide in the cache. If a step uses only part of each pixel, so do smaller ones."""
    floats = round_up(channels, target.lanes_for(channels))
    return floats + (LINE << half) if floats % ((128 if parted else 256) << half) == 0 else floats


def allot(uses: Sequence[Sequence[Buffer]]) -> tuple[dict[Buffer, int], int]:
    """The offset of each buffer and the arena's size, given the buffers that each step uses.

    A buffer takes the lowest gap that fits, which keeps the memory in use, and so the cache, warm.
    """
    last = {buffer: index for index, buffers in enumerate(uses) for buffer in buffers}
    offsets: dict[Buffer, int] = {}
    gaps = [(0, sys.maxsize)]  # the start and end of each free stretch, in order
    for index, buffers in enumerate(uses):
        for buffer in buffers:
            if buffer not in offsets:
                i = next(i for i, (start, end) in enumerate(gaps) if end - start >= buffer.words)
                offsets[buffer], end = gaps[i]
                start = offsets[buffer] + buffer.words
                gaps[i : i + 1] = [(start, end)] if start < end else []
        for buffer in dict.fromkeys(buffers):
            if last[buffer] == index:
                _release(gaps, offsets[buffer], offsets[buffer] + buffer.words)
    return offsets, max((offset + buffer.words for buffer, offset in offsets.items()), default=0)


def _release(gaps: list[tuple[int, int]], start: int, end: int) -> None:
    """Add a gap, joined with those that it touches."""
    i = bisect(gaps, (start, end))
    if gaps[i][0] == end:
        end = gaps.pop(i)[1]
    if i and gaps[i - 1][1] == start:
        i -= 1
        start = gaps.pop(i)[0]
    gaps.insert(i, (start, end))
