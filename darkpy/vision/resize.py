"""Darknet's resize: bilinear, corners aligned, no antialiasing. Sizes are (width, height)."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from darkpy.graph import Array, Graph

Pixels = NDArray[np.uint8]  # (H, W, C)
Size = tuple[int, int]
MARGIN = 0.5  # the grey around a letterboxed picture


class Samples(NamedTuple):
    """Where one axis is sampled: canvas cell `start + i` lies `mix[i]` of the way past source `cells[i]`."""

    start: int
    cells: NDArray[np.int64]
    mix: Array


class Placement(NamedTuple):
    """A picture scaled to `scaled` and centred on the network's canvas, which it may overhang."""

    picture: Size
    scaled: Size
    canvas: Size

    def samples(self, axis: int) -> Samples:
        return _samples(self.picture[axis], self.scaled[axis], self.canvas[axis])

    def to_picture(self, boxes: Array) -> Array:
        """(N, 4) boxes as centre and size, from fractions of the canvas to fractions of the picture."""
        if self.scaled == self.canvas:
            return boxes
        canvas, scaled = np.array([self.canvas, self.scaled], np.float32)
        # Darknet halves the margin exactly here, though it pasted at a whole pixel.
        centres = (boxes[:, :2] * canvas - (canvas - scaled) / 2) / scaled
        return np.hstack([centres, boxes[:, 2:] * canvas / scaled])


def stretch(picture: Size, canvas: Size) -> Placement:
    return Placement(picture, canvas, canvas)


def letterbox(picture: Size, canvas: Size) -> Placement:
    """The whole picture, in proportion, with margins."""
    return Placement(picture, _proportional(picture, canvas)[0], canvas)


def centre_crop(picture: Size, canvas: Size) -> Placement:
    """The middle of the picture, in proportion, with no margins."""
    return Placement(picture, _proportional(picture, canvas)[1], canvas)


METHODS = {"stretch": stretch, "letterbox": letterbox, "centre_crop": centre_crop}


def method_for(graph: Graph, letterbox: bool | None = None) -> str:
    """Which of METHODS fits pictures to a network. `letterbox` is the user's choice, if they made one.

    As in Darknet, only a detector obeys its cfg's `letter_box`.
    """
    if not graph.heads:
        return "letterbox" if letterbox else "centre_crop"
    return "letterbox" if (graph.letterbox if letterbox is None else letterbox) else "stretch"


def place(picture: Size, graph: Graph, letterbox: bool | None = None) -> Placement:
    """Where a picture of some size goes on a network's input."""
    return METHODS[method_for(graph, letterbox)](picture, (graph.input.width, graph.input.height))


def _proportional(picture: Size, canvas: Size) -> tuple[Size, Size]:
    """The picture scaled to fit the canvas, and scaled to cover it."""
    width, height = picture
    wide = canvas[0], max(1, height * canvas[0] // width)
    high = max(1, width * canvas[1] // height), canvas[1]
    return (wide, high) if canvas[0] * height < canvas[1] * width else (high, wide)


@lru_cache(maxsize=64)
def _samples(source: int, scaled: int, canvas: int) -> Samples:
    first = max(0, scaled - canvas) // 2
    index = np.arange(first, first + min(scaled, canvas))
    position = index.astype(np.float32) * np.float32((source - 1) / max(1, scaled - 1))
    position[index == scaled - 1] = source - 1  # rounding must not move the far corner
    cells = np.minimum(position.astype(np.int64), max(0, source - 2))
    return Samples(max(0, canvas - scaled) // 2, cells, (position - cells).astype(np.float32))


def blend(a: Any, b: Any, mix: Any) -> Any:
    """Linear interpolation, for arrays here and for vectors in the fused path."""
    return a + (b - a) * mix


def to_tensor(pixels: Pixels, placement: Placement) -> Array:
    """The network's (C, H, W) input in [0, 1]. Only sampled rows are read, however large the picture."""
    x, y = placement.samples(0), placement.samples(1)

    def across(rows: Pixels) -> Array:
        left, right = (rows.take(x.cells + i, axis=1, mode="clip").transpose(2, 0, 1) for i in (0, 1))
        mixed: Array = blend(left.astype(np.float32, order="C"), right.astype(np.float32, order="C"), x.mix)
        return mixed

    above, below = (across(pixels[np.minimum(y.cells + i, len(pixels) - 1)]) for i in (0, 1))
    tensor = np.full((pixels.shape[2], *placement.canvas[::-1]), MARGIN, np.float32)
    tensor[:, y.start :, x.start :][:, : len(y.mix), : len(x.mix)] = blend(above, below, y.mix[:, None]) / 255
    return tensor
