"""Any kind of picture to upright 8-bit pixels."""

import io
import os

import numpy as np
from PIL import Image, ImageOps

from darkpy.system import PathLike
from darkpy.vision.resize import Pixels

Picture = PathLike | bytes | Image.Image | Pixels


def read_pixels(picture: Picture, channels: int = 3, bgr: bool = False) -> Pixels:
    """The (H, W, channels) contiguous RGB or grey pixels of a picture."""
    if isinstance(picture, np.ndarray):
        return np.ascontiguousarray(picture[..., ::-1] if bgr else picture)
    if isinstance(picture, bytes | str | os.PathLike):
        picture = Image.open(io.BytesIO(picture) if isinstance(picture, bytes) else picture)
    return np.atleast_3d(
        np.asarray(ImageOps.exif_transpose(picture).convert("L" if channels == 1 else "RGB"))
    )
