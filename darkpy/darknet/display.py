"""Detections as darknet.py prints and draws them."""

import random
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from darkpy.vision.resize import Pixels

Found = tuple[str, str, tuple[float, ...]]  # name, percentage, and centre x, centre y, width, height
Colors = dict[str, tuple[int, ...]]
# darknet.py calls the centre left_x and top_y. Programs parse this, so it stays.
COORDINATES = "    (left_x: {:.0f}   top_y:  {:.0f}   width:   {:.0f}   height:  {:.0f})"
TEXT_SIZE = 14  # pixels


def bbox2points(bbox: Sequence[float]) -> tuple[int, ...]:
    """Left, top, right and bottom in whole pixels, from a centre and a size."""
    centre, size = bbox[:2], bbox[2:]
    return tuple(
        round(at + side * length / 2) for side in (-1, 1) for at, length in zip(centre, size, strict=True)
    )


def class_colors(names: Iterable[str]) -> Colors:
    """A random colour for each name. Scripts call `random.seed` first to get the same ones every time."""
    return {name: tuple(random.randrange(256) for _ in range(3)) for name in names}


def print_detections(detections: Iterable[Found], coordinates: bool = False) -> None:
    lines = [
        f"{name}: {percent}%{COORDINATES.format(*box) * bool(coordinates)}"
        for name, percent, box in detections
    ]
    print("", "Objects:", *lines, sep="\n")


def draw_boxes(detections: Iterable[Found], image: Pixels, colors: Colors) -> Pixels:
    """Draw on the array itself, and return it. The colours are in the array's own order of channels."""
    canvas = Image.fromarray(image)
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(TEXT_SIZE)
    reach = 2 * max(canvas.size)  # Pillow takes as long over a line outside the picture as inside
    for name, percent, box in detections:
        left, top, right, bottom = (min(max(edge, -reach), reach) for edge in bbox2points(box))
        colour = tuple(colors[name])[: len(canvas.getbands())]
        pen.rectangle((left, top, right, bottom), outline=colour)
        pen.text((left, top - 5), f"{name} [{float(percent):.2f}]", colour, font, "ls")
    image[...] = np.asarray(canvas)
    return image
