"""Images to an (N, C, H, W) blob, by OpenCV's resize: bilinear, with pixel centres aligned."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darkpy import limits
from darkpy.errors import DarkpyError
from darkpy.graph import Array
from darkpy.limits import checked_size
from darkpy.vision.nms import Indices

Image = NDArray[Any]  # (H, W) or (H, W, C)
Blob = NDArray[Any]  # float32, or uint8 with CV_8U
CV_8U, CV_32F = 0, 5
BAND = 32  # rows resized at a time, so that the arrays in between stay in cache
WHOLE = 256  # two rows are blended with integer weights of this sum, so that the result just fits 16 bits


def blobFromImage(
    image: Image,
    scalefactor: float = 1.0,
    size: Sequence[int] | None = None,
    mean: ArrayLike | None = None,
    swapRB: bool = False,
    crop: bool = False,
    ddepth: int = CV_32F,
) -> Blob:
    """Resize to `size`, which is (width, height), swap red and blue, subtract `mean`, then scale."""
    return blobFromImages([image], scalefactor, size, mean, swapRB, crop, ddepth)


def blobFromImages(
    images: Iterable[Image],
    scalefactor: float = 1.0,
    size: Sequence[int] | None = None,
    mean: ArrayLike | None = None,
    swapRB: bool = False,
    crop: bool = False,
    ddepth: int = CV_32F,
) -> Blob:
    """As `blobFromImage`, for a batch. Without a size, the first image's applies."""
    if ddepth not in (CV_32F, CV_8U):
        raise DarkpyError(
            f"ddepth must be CV_32F, which is {CV_32F}, or CV_8U, which is {CV_8U}, not {ddepth!r}"
        )
    batch = [_checked(image) for image in images]
    scaled = np.any(np.not_equal(scalefactor, 1)) or (mean is not None and np.any(mean))
    if ddepth == CV_8U and (scaled or any(image.dtype != np.uint8 for image in batch)):
        raise DarkpyError("ddepth=CV_8U takes uint8 images, and no scale or mean; give those to setInput")
    if len(counts := {image.shape[2] for image in batch}) != 1:
        raise DarkpyError(f"a blob needs images with one number of channels, not {sorted(counts) or 'none'}")
    height, width, channels = batch[0].shape
    width, height = checked_size(size if size is not None and np.any(size) else None) or (width, height)
    limits.TENSOR.check(4 * channels * height * width, f"a blob of {width}x{height}")

    order = [2, 1, 0, 3][:channels] if swapRB and channels > 2 else list(range(channels))
    blob = np.empty((len(batch), channels, height, width), np.float32)
    for image, planes in zip(batch, blob, strict=True):
        _resize(image, planes, order, crop)
    return blob.astype(np.uint8) if ddepth == CV_8U else normalize(blob, scalefactor, mean)


def normalize(blob: Array, scale: ArrayLike, mean: ArrayLike | None) -> Array:
    """In place. As in OpenCV, a short `mean`, even a single number, applies to the first channels only."""
    means = np.ravel(() if mean is None else mean).tolist()
    for planes, value in zip(blob.swapaxes(0, 1), means, strict=False):
        if value:
            planes -= value
    if np.any(np.asarray(scale) != 1):
        blob *= np.asarray(scale, np.float32).reshape(-1, 1, 1)[: blob.shape[1]]  # one, or one a channel
    return blob


def _checked(image: object) -> Image:
    if not isinstance(image, np.ndarray):
        hint = "; cv2.imread gives None for a file that it cannot read" if image is None else ""
        raise DarkpyError(f"an image must be an array, not {type(image).__name__}{hint}")
    pixels = image[..., None] if image.ndim == 2 else image
    if pixels.dtype.kind not in "uif" or pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise DarkpyError(
            "an image must be numbers, not empty, and (H, W) or (H, W, C) with C up to 4,"
            f" not {image.dtype} {image.shape}"
        )
    return pixels


def _samples(source: int, count: int, zoom: float) -> tuple[Indices, Indices, Array]:
    """Where the middle `count` cells of a zoomed axis are sampled.

    For each of them: the source cell before it, the one after it, and the weight of the one after.
    """
    first = max(0, round(source * zoom) - count) // 2
    position = ((np.arange(first, first + count) + 0.5) / zoom - 0.5).clip(0, source - 1)
    cells = position.astype(np.intp)
    return cells, np.minimum(cells + 1, source - 1), (position - cells).astype(np.float32)


def _resize(image: Image, planes: Array, order: list[int], crop: bool) -> None:
    """Fill (C, H, W) planes with the channels `order` of an image.

    Picking columns is the slow step, so the sampled rows are blended first, which halves it. The same
    picking sorts the channels into planes.
    """
    channels, height, width = planes.shape
    zooms = [height / image.shape[0], width / image.shape[1]]
    zoom_y, zoom_x = [float(np.float32(max(zooms)))] * 2 if crop else zooms
    above, below, down = _samples(image.shape[0], height, zoom_y)
    left, right, across = _samples(image.shape[1], width, zoom_x)

    lower = WHOLE * down[:, None, None]
    if image.dtype == np.uint8:
        lower = np.rint(lower).astype(np.uint16)
    left, right = (np.add.outer(order, cells * channels).ravel() for cells in (left, right))  # (C * W,)
    near, far = (np.tile(share / WHOLE, channels) for share in (1 - across, across))

    store = np.positive if image.dtype.kind == "f" else np.rint  # whole numbers stay whole
    for band in (slice(top, top + BAND) for top in range(0, height, BAND)):
        rows = image[above[band]] * (WHOLE - lower[band])
        rows += image[below[band]] * lower[band]
        rows = rows.reshape(len(rows), -1)
        mixed = rows.take(left, axis=1) * near
        mixed += rows.take(right, axis=1) * far
        store(mixed.reshape(-1, channels, width), out=planes[:, band].swapaxes(0, 1))
