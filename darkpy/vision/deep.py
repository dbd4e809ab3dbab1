"""Pictures of more than 8 bits a sample, brought to 8."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base

from darkpy.vision.pixels import bands
from darkpy.vision.resize import Pixels

NARROW = 0.25  # a picture that spans this much of its range, or less, is stretched
# Pillow keeps the high byte of 16-bit colour. Told the opposite byte order, it keeps the low one.
OPPOSITE = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}


def layout_of(tile: Any) -> str:
    """How the samples lie in one of the pieces that Pillow decodes: its "raw mode", such as RGB;16B."""
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def with_layout(tile: Any, layout: str) -> Any:
    return tile._replace(args=(layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout)


def is_colour(image: Any) -> bool:
    """Whether this is a 16-bit colour picture that is not yet decoded."""
    tiles = getattr(image, "tile", None)
    return bool(tiles and image.mode in ("RGB", "RGBA") and layout_of(_plain(tiles[0]))[-3:] in OPPOSITE)


def colour(image: Any, twin: Any) -> Pixels:
    """The (H, W, 3 or 4) samples of such a picture. `twin`, the file opened again, gives the low bytes."""
    image.tile = tiles = [_plain(tile) for tile in image.tile]
    high = np.asarray(image)
    if np.ptp(high[..., :3]) > 256 * NARROW and "transparency" not in image.info:
        return high
    if tiles[0].codec_name == "libtiff" and _tag(image, Base.PlanarConfiguration) == 2:
        raise ValueError("faint 16-bit colours in compressed planes are not read; save it interleaved")
    if layout_of(tiles[0]) == "LA;16B":  # this has no opposite, but read as RGBA its low bytes are the green
        twin.tile, planes = [with_layout(tiles[0], "RGBA")], slice(1, 2)
    else:
        layouts = [layout[:-3] + OPPOSITE[layout[-3:]] for layout in map(layout_of, tiles)]
        twin.tile, planes = list(map(with_layout, tiles, layouts, strict=True)), slice(3)
    values = high[..., :3].astype(np.uint16) << 8 | np.asarray(twin)[..., planes]
    return np.dstack([_eight_bit(values), *_alpha(image, values), high[..., 3:]])


def grey(image: Image.Image) -> Pixels:
    """The (H, W, 1) samples of a picture in a mode I or F, or (H, W, 4) if it has transparency."""
    values = np.asarray(image)[..., None]
    if values.dtype == np.int32 and image.format == "TIFF" and _tag(image, Base.SampleFormat) != (2,):
        values = values.view(np.uint32)  # unsigned, for which Pillow has no mode
    samples = _eight_bit(values)
    if _tag(image, Base.PhotometricInterpretation) == 0:  # 0 is white
        samples = 255 - samples
    return np.dstack([samples] * 3 + alpha) if (alpha := _alpha(image, values)) else samples


def _plain(tile: Any) -> Any:
    """A 16-bit PPM's samples are plain big-endian numbers, which Pillow's own decoder would round."""
    if tile.codec_name == "ppm" and tile.args[-1] == 0xFFFF:
        return tile._replace(codec_name="raw", args="RGB;16B")
    return tile


def _tag(image: Image.Image, tag: int) -> Any:
    return getattr(image, "tag_v2", {}).get(tag)


def _alpha(image: Image.Image, values: NDArray[Any]) -> list[Pixels]:
    """An alpha plane, if the file names one colour as transparent."""
    if (key := image.info.get("transparency")) is None:
        return []
    return [(values != key).any(axis=2) * np.uint8(255)]


def _eight_bit(values: NDArray[Any]) -> Pixels:
    """Scale (H, W, C) values from their range: 0 to 1 for floats, and 16 bits for integers.

    If they fill little of it or do not fit in it, their own least and greatest become black and white.
    """
    floats = values.dtype.kind == "f"
    known = values[np.isfinite(values)] if floats else values
    if not known.size:
        raise ValueError("none of its pixels is a number")
    least, most, whole = float(known.min()), float(known.max()), 1 if floats else 1 << 16
    if least < most and (most - least <= whole * NARROW or least < 0 or most > whole):
        scale, rounding = 255 / (most - least), 0.5
    else:
        least, scale, rounding = 0, 256 / whole, 0
    result = np.empty(values.shape, np.uint8)
    for rows in bands(*values.shape[:2]):
        result[rows] = np.nan_to_num((values[rows] - np.float64(least)) * scale + rounding).clip(0, 255)
    return result
