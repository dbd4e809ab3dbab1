"""Boxes and their labels on a picture."""

import math
from colorsys import hsv_to_rgb
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from darkpy.graph import Array
from darkpy.vision.nms import Indices
from darkpy.vision.resize import Pixels, Size

Colour = tuple[int, int, int]
Box = tuple[int, int, int, int]  # left, top, right, bottom; the last two lie just outside
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

GOLDEN = (math.sqrt(5) - 1) / 2  # steps of this part of the colour wheel keep nearby classes' hues apart
SMALLEST_TEXT = 11  # pixels
MOST_LABELS = 1000  # this many cover the whole picture several times over
# Pillow's own font has little beyond ASCII. These come with Linux, macOS or Windows.
WIDER_FONTS = ("DejaVuSans.ttf", "NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "arial.ttf", "msyh.ttc")


def draw(
    pixels: Pixels, xyxy: Array, class_ids: Indices, scores: Array, names: list[str], tracks: list[int | None]
) -> Image.Image:
    """A copy of the (H, W, 3) picture with boxes, given best first, and labels if there are `names`."""
    image = Image.fromarray(pixels)
    pen, (line, text_size) = ImageDraw.Draw(image), _pen_sizes(image)
    # An unclipped box may be huge. Its sides are brought to just outside the picture.
    edges = np.nan_to_num(xyxy).round().clip(-line, np.add(image.size * 2, line)).astype(int)
    edges[:, 2:] = np.maximum(edges[:, 2:], edges[:, :2] + 1)
    boxes, ids = edges.tolist(), class_ids.tolist()

    # The best detection is painted last. A box that has several classes shows the best one's colour.
    for row in np.sort(np.unique(edges, axis=0, return_index=True)[1])[::-1].tolist():
        x1, y1, x2, y2 = boxes[row]
        width = max(1, min(line, (x2 - x1) // 4, (y2 - y1) // 4))  # a small box stays hollow
        pen.rectangle((x1, y1, x2 - 1, y2 - 1), outline=colour(ids[row]), width=width)

    # The best detection chooses its label's place first.
    tags: list[Box] = []
    texts: list[tuple[str, Font, Colour]] = []
    for row, name in enumerate(names[:MOST_LABELS]):
        font = _font_for(name, text_size)
        track = "" if tracks[row] is None else f" #{tracks[row]}"
        text = f"{name if font else ids[row]}{track}  {scores[row]:.2f}"  # one space is too narrow to see
        texts.append((text, font := font or _own_font(text_size), colour(ids[row])))
        size = round(font.getlength(text) + text_size / 2), round(text_size * 1.3)
        tags.append(_place(size, boxes[row], image.size, tags))
    for (x1, y1, x2, y2), (text, font, fill) in zip(tags[::-1], texts[::-1], strict=True):
        pen.rectangle((x1, y1, x2 - 1, y2 - 1), fill=fill)
        pen.text((x1 + text_size // 4, y1 + round(text_size * 0.97)), text, ink(fill), font, "ls")
    return image


def outline(image: Image.Image, corners: Array) -> None:
    """Join some (N, 2) points in white on black, which shows on any picture."""
    pen, (line, _) = ImageDraw.Draw(image), _pen_sizes(image)
    for fill, width in ("black", line + 2), ("white", line):
        pen.line(corners.ravel().tolist(), fill, width, "curve")


def _pen_sizes(image: Image.Image) -> tuple[int, int]:
    """The width of lines and the size of text, which grow with the picture."""
    scale = math.sqrt(image.width * image.height)
    return max(1, round(scale / 260)), max(SMALLEST_TEXT, round(scale / 42))


def colour(class_id: int) -> Colour:
    """The same in every picture and every run."""
    red, green, blue = hsv_to_rgb((0.14 + class_id * GOLDEN) % 1, 0.8, 1)
    return round(red * 255), round(green * 255), round(blue * 255)


def ink(background: Colour) -> Colour:
    """Black or white, whichever has the higher contrast ratio."""
    red, green, blue = ((value / 255) ** 2.2 for value in background)
    return (0, 0, 0) if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.18 else (255, 255, 255)


def _place(size: Size, box: Box, picture: Size, taken: list[Box]) -> Box:
    """A label's place: at a corner of its box, inside the picture, covering the least of other labels."""
    (width, height), (x1, y1, x2, y2) = size, box
    lefts = [max(0, min(x, picture[0] - width)) for x in (x1, x2 - width)]
    tops = [max(0, min(y, picture[1] - height)) for y in (y1 - height, y1, y2 - height, y2)]
    places = [(x, y, x + width, y + height) for y in tops for x in lefts]
    rivals = taken[:100]  # beyond that no arrangement is legible, and the cost would grow with the square
    return min(places, key=lambda place: sum(_shared_area(place, other) for other in rivals))


def _shared_area(a: Box, b: Box) -> int:
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))


@lru_cache(maxsize=16)
def _own_font(size: int) -> Font:
    return ImageFont.load_default(size)


@lru_cache(maxsize=256)
def _font_for(label: str, size: int) -> Font | None:
    """A font with every letter of `label`, if there is one."""
    if label.isascii():
        return _own_font(size)
    for name in WIDER_FONTS:
        with suppress(OSError):  # not installed
            font = ImageFont.truetype(name, size)
            missing = bytes(font.getmask("\U0010ffff"))  # no font has this, so it draws the font's stand-in
            if all(bytes(font.getmask(letter)) != missing for letter in label):
                return font
    return None
