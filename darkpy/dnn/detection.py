"""OpenCV's DetectionModel: from a frame to boxes in whole pixels."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darkpy.dnn.blob import Image, blobFromImage
from darkpy.dnn.boxes import Integers, NMSBoxesBatched
from darkpy.dnn.net import Net
from darkpy.dnn.reading import readNet
from darkpy.errors import DarkpyError
from darkpy.graph import Array
from darkpy.system import PathLike


class DetectionModel:
    """Made from a Net, or from a cfg and weights in either order. Setters return the model."""

    def __init__(
        self,
        model: Net | PathLike | None = None,
        config: PathLike | None = None,
        *,
        network: Net | None = None,
    ) -> None:
        self.net = network or (model if isinstance(model, Net) else readNet(model, config))
        self.net.graph.require("detector", instead="the Net's forward")
        self._across_classes = False
        self.setInputParams()

    def setInputParams(
        self,
        scale: float = 1.0,
        size: Sequence[int] | None = None,
        mean: ArrayLike | None = None,
        swapRB: bool = False,
        crop: bool = False,
    ) -> None:
        self._blob: dict[str, Any] = {}  # the arguments of blobFromImage
        self._set(scalefactor=scale, size=size, mean=mean, swapRB=swapRB, crop=crop)

    def _set(self, **arguments: object) -> Self:
        self._blob.update(arguments)
        return self

    def setInputScale(self, scale: ArrayLike) -> Self:
        return self._set(scalefactor=scale)

    def setInputSize(
        self, width: int | Sequence[int] = 0, height: int = 0, *, size: Sequence[int] = ()
    ) -> Self:
        """Takes (width, height) as one argument or as two."""
        return self._set(size=(width, height) if height else size or width)

    def setInputMean(self, mean: ArrayLike) -> Self:
        return self._set(mean=mean)

    def setInputSwapRB(self, swapRB: bool) -> Self:
        return self._set(swapRB=swapRB)

    def setInputCrop(self, crop: bool) -> Self:
        return self._set(crop=crop)

    def setPreferableBackend(self, backendId: int) -> Self:
        self.net.setPreferableBackend(backendId)
        return self

    def setPreferableTarget(self, targetId: int) -> Self:
        self.net.setPreferableTarget(targetId)
        return self

    def enableWinograd(self, useWinograd: bool) -> Self:
        self.net.enableWinograd(useWinograd)
        return self

    def setNmsAcrossClasses(self, value: bool) -> Self:
        self._across_classes = value
        return self

    def getNmsAcrossClasses(self) -> bool:
        return self._across_classes

    def predict(self, frame: Image) -> tuple[Array, ...]:
        """Each head's rows."""
        if not np.any(self._blob["size"]):
            raise DarkpyError("the input size is not set; call setInputParams(scale=1/255, size=...) first")
        blob = blobFromImage(frame, **self._blob)
        return self.net.run(blob, self.net.getUnconnectedOutLayersNames(), region_nms=False)

    def detect(
        self, frame: Image, confThreshold: float = 0.5, nmsThreshold: float = 0.0
    ) -> tuple[Integers, Array | tuple[()], Integers]:
        """Class numbers, scores, and boxes as left, top, width, height. An `nmsThreshold` of 0 keeps all."""
        passed = [rows[rows[:, 5:].max(axis=1) >= confThreshold] for rows in self.predict(frame)]
        rows = np.concatenate(passed)
        classes, scores = rows[:, 5:].argmax(axis=1).astype(np.int32), rows[:, 5:].max(axis=1)
        boxes = _in_pixels(rows[:, :4], np.array(frame.shape[1::-1], np.int32))
        kept = np.arange(len(rows))
        if nmsThreshold:
            rivals = np.zeros_like(classes) if self._across_classes else classes
            kept = np.array(NMSBoxesBatched(boxes, scores, rivals, confThreshold, nmsThreshold), np.intp)
            kept = kept[np.argsort(rivals[kept], kind="stable")]
        return (classes[kept], scores[kept], boxes[kept]) if len(kept) else ((), (), ())


def _in_pixels(boxes: Array, frame: NDArray[np.int32]) -> NDArray[np.int32]:
    """OpenCV truncates first, then moves a box that overhangs the top or left edge instead of cutting it."""
    pixels = np.minimum(boxes * np.tile(frame, 2).astype(np.float32), 1 << 30).astype(np.int32)
    starts = (pixels[:, :2] - pixels[:, 2:] // 2).clip(0, frame - 1)
    return np.hstack([starts, pixels[:, 2:].clip(1, frame - starts)])
