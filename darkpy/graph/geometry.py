"""The shape of a tensor, and how a window slides over one."""

import math
from typing import NamedTuple


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    @property
    def size(self) -> int:
        return math.prod(self)

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.channels}"  # as Darknet prints it


class Window(NamedTuple):
    """How a kernel or a pool slides over its input."""

    size: tuple[int, int] = (1, 1)  # y, x
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)  # top, bottom, left, right
    dilation: int = 1

    def span(self, axis: int) -> int:
        """How many input cells one window stretches over, along y (axis 0) or x (axis 1)."""
        return (self.size[axis] - 1) * self.dilation + 1

    def padded(self, shape: Shape) -> Shape:
        top, bottom, left, right = self.padding
        return Shape(shape.channels, top + shape.height + bottom, left + shape.width + right)

    def slide(self, shape: Shape, channels: int) -> Shape:
        """The output's shape, for an input of `shape`."""
        sides = self.padded(shape)[1:]
        return Shape(channels, *((sides[axis] - self.span(axis)) // self.stride[axis] + 1 for axis in (0, 1)))
