"""From what a user names to a model."""

from typing import Literal

from darkpy.loading.reading import Names, read_model
from darkpy.model import Model
from darkpy.paths.engine import Precision
from darkpy.system import PathLike
from darkpy.vision.resize import Size

__all__ = ["PathName", "load", "read_model"]

PathName = Literal["im2col", "im2row", "fused"]


def load(
    model: PathLike | None = None,
    weights: PathLike | None = None,
    *,
    names: Names | None = None,
    path: PathName | None = None,
    size: Size | int | None = None,
    threads: int | None = None,
    precision: Precision = "float32",
) -> Model:
    """Load a model, by default yolov4-tiny.

    `model` is a known name, a .cfg or .weights file, a converted archive, or a folder that holds one model.
    Files of the same stem beside it are found. `names` is a .names or .data file, or the names themselves.
    `path` is "im2col", "im2row" or "fused". `size` is the network's (width, height), or one number for both.
    `precision` may be "int16" or "int8", which let the fused path trade a little accuracy for speed.
    """
    data = read_model(model, weights, names, size)
    return Model(data.graph, data.weights.arrays, data.names, path, threads, precision)
