"""OpenCV's Net. A Model has a fixed input size, so a Net keeps one for each recent size of blob."""

import warnings
from collections.abc import Sequence
from time import perf_counter_ns
from typing import overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darkpy.dnn.blob import normalize
from darkpy.dnn.boxes import Integers
from darkpy.dnn.names import INPUT, LayerInfo, layer_names
from darkpy.dnn.rows import to_rows, zero_duplicates
from darkpy.errors import DarkpyError, DarkpyWarning, suggest
from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.graph import Array, Arrays, Connected, Graph, Head, Layer, Region, Softmax
from darkpy.model import Model
from darkpy.paths.engine import Precision
from darkpy.vision.resize import Size

MODELS_KEPT = 4  # each holds its own packed copy of the weights
CPU_TARGETS = (0, 10)
CPU_BACKENDS = (0, 3)  # the default, and OpenCV's own


def getAvailableTargets(be: int) -> Integers:
    """The CPU for the backends that every build of OpenCV has, and nothing for the others."""
    return np.array(CPU_TARGETS[:1], np.int32) if be in CPU_BACKENDS else ()


class Net:
    """Made by `readNet` or `readNetFromDarknet`. The blob decides the size and the batch."""

    def __init__(
        self,
        cfg: Cfg,
        graph: Graph,
        arrays: Arrays,
        path: str | None = None,
        threads: int | None = None,
        precision: Precision = "float32",
    ) -> None:
        self.cfg, self.graph, self.arrays = cfg, graph, arrays
        self.path, self.threads, self.precision = path, threads, precision
        self._indices = layer_names(graph)
        self._last_parts = {index: name for name, index in self._indices.items()}
        self._ends = [graph.layers.index(layer) for layer in _ends(graph)]
        self._models: dict[tuple[Size, int | None], Model] = {}  # the one used last comes last
        self._blob: Array | None = None
        self._nanoseconds = 0
        self._winograd = True

    def empty(self) -> bool:
        return not self._indices

    def getLayerNames(self) -> tuple[str, ...]:
        return tuple(self._indices)

    def getLayerId(self, layer: str) -> int:
        """Counted from 1, or -1 for an unknown name."""
        return self.getLayerNames().index(layer) + 1 if layer in self._indices else -1

    def getLayer(self, layerId: int | str) -> LayerInfo:
        """A layer, by its name or its id."""
        names = dict(enumerate([INPUT, *self._indices]))
        if layerId not in names and layerId not in names.values():
            raise DarkpyError(f"the net has no layer {layerId!r}{suggest(str(layerId), self._indices)}")
        return LayerInfo(layerId if isinstance(layerId, str) else names[layerId])

    def getUnconnectedOutLayersNames(self) -> tuple[str, ...]:
        return tuple(self._last_parts[index] for index in self._ends)

    def getUnconnectedOutLayers(self) -> NDArray[np.int32]:
        return np.array([self.getLayerId(name) for name in self.getUnconnectedOutLayersNames()], np.int32)

    def getPerfProfile(self) -> tuple[int, tuple[()]]:
        """The last forward pass in nanoseconds, which are OpenCV's ticks. Layers are not timed."""
        return self._nanoseconds, ()

    def setPreferableBackend(self, backendId: int) -> None:
        """A preference that changes nothing: darkpy is the only backend."""

    def setPreferableTarget(self, targetId: int) -> None:
        if targetId not in CPU_TARGETS:
            warnings.warn(f"darkpy runs on the CPU, not on target {targetId}", DarkpyWarning, stacklevel=2)

    def enableWinograd(self, useWinograd: bool) -> None:
        """With False, every convolution is computed directly."""
        if bool(useWinograd) != self._winograd:
            self._winograd, self._models = bool(useWinograd), {}

    def setInput(
        self, blob: ArrayLike, name: str = "", scalefactor: float = 1.0, mean: ArrayLike | None = None
    ) -> None:
        given, channels = np.asarray(blob), self.graph.input.channels
        if given.dtype.kind not in "uif" or given.ndim != 4 or given.shape[1] != channels or not given.size:
            raise DarkpyError(f"the blob must be (N, {channels}, H, W), not {given.dtype} {given.shape}")
        self._blob = normalize(given.astype(np.float32, order="C"), scalefactor, mean)

    @overload
    def forward(self, outputName: str | None = None) -> Array: ...
    @overload
    def forward(self, outputName: list[str] | tuple[str, ...]) -> tuple[Array, ...]: ...
    @overload
    def forward(self, *, outBlobNames: Sequence[str]) -> tuple[Array, ...]: ...
    def forward(
        self, outputName: Sequence[str] | None = None, *, outBlobNames: Sequence[str] | None = None
    ) -> Array | tuple[Array, ...]:
        """The output of the named layer, by default the last, or a tuple of outputs for a list of names."""
        if self._blob is None:
            raise DarkpyError("the net has no input; call setInput before forward")
        asked = outputName if outBlobNames is None else outBlobNames
        if asked is None or isinstance(asked, str):
            return self.run(self._blob, [asked or self.getLayerNames()[-1]], region_nms=True)[0]
        return self.run(self._blob, asked, region_nms=True)

    def run(self, blob: Array, names: Sequence[str], region_nms: bool) -> tuple[Array, ...]:
        started = perf_counter_ns()
        wanted, size = [self._index(name) for name in names], (blob.shape[3], blob.shape[2])
        outputs = {}
        for index in wanted:
            if index not in outputs:
                ends = self._ends if index in self._ends else [index]
                model = self._model(size, None if index in self._ends else index)
                batches = zip(*map(model.forward, blob), strict=True)
                for end, layer, tensors in zip(ends, _ends(model.graph), batches, strict=True):
                    outputs[end] = _output(layer, tensors, model, region_nms)
        self._nanoseconds = perf_counter_ns() - started
        return tuple(outputs[index] for index in wanted)

    def _index(self, name: str) -> int:
        if name not in self._indices:
            raise DarkpyError(f"the net has no layer {name!r}{suggest(str(name), self._indices)}")
        if (last := self._last_parts[self._indices[name]]) != name:
            raise DarkpyError(f"{name} is merged into {last} and has no output of its own; ask for {last}")
        return self._indices[name]

    def _model(self, size: Size, cut: int | None) -> Model:
        model = self._models.pop((size, cut), None) or self._build(size, cut)
        self._models = dict([*self._models.items(), ((size, cut), model)][-MODELS_KEPT:])
        return model

    def _build(self, size: Size, cut: int | None) -> Model:
        """The network at a size: whole, or only as far as the layer of index `cut`."""
        graph = build_graph(self.cfg, size)
        pairs = list(zip(graph.layers, self.graph.layers, strict=True))
        for new, old in pairs:
            if new.stored != old.stored:
                raise DarkpyError(f"{old} has weights for a blob of {self.graph.input}, not {graph.input}")
        if cut is not None:
            graph = Graph(tuple(graph.needed_for([graph.layers[cut]])))
            if graph.heads:
                raise DarkpyError(f"{graph.layers[-1]} comes after a head, so its output is not available")
        arrays = {new: self.arrays[old] for new, old in pairs if old in self.arrays}
        return Model(graph, arrays, None, self.path, self.threads, self.precision, self._winograd)


def _ends(graph: Graph) -> Sequence[Layer]:
    return graph.heads or graph.outputs


def _output(layer: Layer, tensors: Sequence[Array], model: Model, region_nms: bool) -> Array:
    """A layer's output in OpenCV's shape, from its (C, H, W) tensor for each image."""
    if isinstance(layer, Head):
        batch = [to_rows(layer, tensor, model.graph.input) for tensor in tensors]
        if region_nms and isinstance(layer, Region):
            for rows in batch:
                zero_duplicates(rows)
        return batch[0] if len(batch) == 1 else np.stack(batch)
    while type(layer) in (Layer, Softmax):  # these keep the shape that they are given
        layer = layer.inputs[0]
    return np.stack(tensors)[:, :, 0, 0] if isinstance(layer, Connected) else np.stack(tensors)
