"""A loaded model: a graph, its weights and a path, with the steps from a picture to an answer."""

from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from darkpy import limits
from darkpy.errors import DarkpyError, explained, suggest
from darkpy.graph import Array, Arrays, Graph, Softmax
from darkpy.limits import count, fraction
from darkpy.paths import default_path, open_path
from darkpy.paths.engine import Precision
from darkpy.system import usable_cpus
from darkpy.vision import resize, tiles
from darkpy.vision.decode import candidates, refuse_overflow
from darkpy.vision.image import Picture, read_pixels
from darkpy.vision.nms import corners, suppress
from darkpy.vision.probabilities import absolute
from darkpy.vision.resize import Pixels, Placement, Size
from darkpy.vision.results import Classes, Detections
from darkpy.vision.yuv import Yuv, whole

Wanted = int | str | Iterable[int | str]  # classes, by number or by name


class DetectOptions(TypedDict, total=False):
    """The options of `Model.detect`, for functions that pass them on."""

    threshold: float
    nms: float
    letterbox: bool | None
    classes: Wanted | None
    agnostic_nms: bool
    tile: bool
    clip: bool
    bgr: bool


class Model:
    """Made by `darkpy.load`. It can be shared by threads, used after a fork, and pickled."""

    def __init__(
        self,
        graph: Graph,
        arrays: Arrays,
        names: Sequence[str] | None = None,
        path: str | None = None,
        threads: int | None = None,
        precision: Precision = "float32",
        winograd: bool = True,
    ) -> None:
        self.graph, self.arrays, self.names = graph, arrays, names
        self.path, self.precision = path or default_path(), precision
        cores = min(usable_cpus(), limits.THREADS.most)
        self.threads = cores if threads is None else count("threads", threads)
        limits.THREADS.check(self.threads, "threads")
        self._asked = path, threads, precision, winograd
        with explained("loading the model"):
            self.engine = open_path(self.path, graph, arrays, self.threads, precision, winograd)

    def __reduce__(self) -> tuple[Any, ...]:
        # Compiled code suits only one processor, so the process that unpickles a model builds it again.
        return Model, (self.graph, self.arrays, self.names, *self._asked)

    def with_threads(self, threads: int) -> Model:
        """This model for passes that each use `threads` threads. It shares the weights and the code."""
        other = object.__new__(Model)  # `copy` would go through `__reduce__`, and build everything again
        vars(other).update(vars(self), threads=count("threads", threads))
        limits.THREADS.check(other.threads, "threads")
        other.engine = self.engine.with_threads(threads)
        other._asked = self._asked[0], threads, *self._asked[2:]
        return other

    def __repr__(self) -> str:
        how = f"{self.path} path" + f", {self.precision}" * (self.precision != "float32")
        return f"<darkpy.Model {self.graph.input}, {self.graph.classes} classes, {how}>"

    @property
    def size(self) -> Size:
        """The width and height of the network's input."""
        return self.graph.input.width, self.graph.input.height

    def forward(self, x: ArrayLike) -> list[Array]:
        """Run the network on a (C, H, W) input.

        A detector gives the (C, H, W) tensor that enters each head. Any other network gives its last layer's.
        """
        tensor, shape = np.asarray(x), tuple(self.graph.input)
        if tensor.shape != shape or tensor.dtype.kind != "f":
            raise DarkpyError(f"the input must be floats of shape {shape}, not {tensor.dtype} {tensor.shape}")
        with explained("running the model"):
            return self.engine.forward(np.require(tensor, np.float32, ["C", "A"]))

    def detect(
        self,
        image: Picture | Yuv,
        threshold: float = 0.25,
        nms: float = 0.45,
        *,
        letterbox: bool | None = None,
        classes: Wanted | None = None,
        agnostic_nms: bool = False,
        tile: bool = False,
        clip: bool = True,
        bgr: bool = False,
    ) -> Detections:
        """Find objects in a path, a file's bytes, an open file, a Pillow image or a uint8 RGB array.

        `letterbox` overrides the cfg's choice of margins or stretching. `classes` keeps only those names or
        numbers. With `agnostic_nms`, boxes of different classes suppress each other too. `tile` also looks
        at a large picture piece by piece, for small objects. Without `clip`, boxes may overhang the picture.
        """
        self.graph.require("detector", instead="classify")
        threshold, nms = fraction("threshold", threshold), fraction("nms", nms)
        wanted = None if classes is None else self.class_ids(classes)

        def find(view: Pixels | Yuv) -> tiles.Found:
            tensors, placement = self._run(view, letterbox, threshold)
            boxes, scores, ids = candidates(self.graph, tensors, threshold)
            if wanted is not None:
                keep = np.isin(ids, wanted)
                boxes, scores, ids = boxes[keep], scores[keep], ids[keep]
            xyxy = corners(placement.to_picture(boxes))
            rivals = np.zeros_like(ids) if agnostic_nms else ids
            kept = suppress(xyxy, scores, rivals, nms, self.graph.heads[-1].nms_exponent)
            return xyxy.take(kept, axis=0), scores.take(kept), ids.take(kept)

        pixels = self._read(image, bgr)
        size = pixels.shape[1], pixels.shape[0]
        xyxy, scores, ids = (
            tiles.search(whole(pixels), self.size, find, agnostic_nms) if tile else find(pixels)
        )
        xyxy = (xyxy.clip(0, 1) if clip else xyxy) * np.array(size * 2, np.float32)
        return Detections(ids, scores, self.labels(ids), xyxy, size)

    def classify(
        self, image: Picture | Yuv, top: int = 5, *, letterbox: bool = False, bgr: bool = False
    ) -> Classes:
        """The `top` likeliest classes of the middle of a picture or, with `letterbox`, of all of it."""
        self.graph.require("classifier", instead="detect")
        top = count("top", top)
        tensors, _ = self._run(self._read(image, bgr), letterbox)
        scores = tensors[0].ravel()
        refuse_overflow(scores)
        ids = np.arange(len(scores))
        for layer in self.graph.layers:
            if isinstance(layer, Softmax) and layer.tree and len(layer.tree.parents) == len(scores):
                # In a tree of classes a parent is always likelier than its children, so only leaves compete.
                scores, ids = absolute(scores, layer.tree), np.setdiff1d(ids, layer.tree.parents)
        ids = ids[np.argsort(-scores[ids], kind="stable")[:top]]
        return Classes(ids, scores[ids], self.labels(ids))

    def labels(self, class_ids: ArrayLike) -> list[str]:
        """The names of classes. If the model has no names, these are the numbers as text."""
        return [self.names[i] if self.names else str(i) for i in np.asarray(class_ids).ravel().tolist()]

    def class_ids(self, classes: Wanted) -> list[int]:
        """The numbers of classes that are given by name or by number."""
        ids = []
        for wanted in (
            classes if isinstance(classes, Iterable) and not isinstance(classes, str) else [classes]
        ):
            named = [i for i, name in enumerate(self.names or ()) if name == wanted]
            if not named and not (str(wanted).isdecimal() and int(wanted) < self.graph.classes):
                hint = suggest(str(wanted), self.names or ()) or f"; it has 0 to {self.graph.classes - 1}"
                raise DarkpyError(f"the model has no class {wanted!r}{hint}")
            ids += named or [int(wanted)]
        return ids

    def _read(self, image: Picture | Yuv, bgr: bool) -> Pixels | Yuv:
        channels = self.graph.input.channels
        if isinstance(image, Yuv):
            return image if channels == 3 else read_pixels(image.convert(), channels, view=True)
        return read_pixels(image, channels, bgr, view=True)

    def _run(
        self, pixels: Pixels | Yuv, letterbox: bool | None, threshold: float = 0.0
    ) -> tuple[list[Array], Placement]:
        placement = resize.place((pixels.shape[1], pixels.shape[0]), self.graph, letterbox)
        with explained("running the model"):
            return self.engine.forward_image(pixels, placement, threshold), placement
