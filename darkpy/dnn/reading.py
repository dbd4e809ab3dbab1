"""From files or their contents to a Net."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from darkpy.dnn.net import Net
from darkpy.errors import DarkpyError
from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.formats.text import FOREIGN, refuse_impostor
from darkpy.formats.weights import parse_weights
from darkpy.loading.reading import open_model
from darkpy.paths import check_precision, default_path
from darkpy.paths.engine import Precision
from darkpy.system import PathLike, as_path

BUFFERS = (bytes, bytearray, memoryview, np.ndarray)
Source = PathLike | bytes | bytearray | memoryview | NDArray[np.uint8] | None


def readNetFromDarknet(
    cfgFile: Source = None,
    darknetModel: Source = None,
    *,
    bufferCfg: Source = None,
    bufferModel: Source = None,
    path: str | None = None,
    threads: int | None = None,
    precision: Precision = "float32",
) -> Net:
    """Read a cfg and its weights, as two files or two buffers. The last three are as in `darkpy.load`."""
    check_precision(path or default_path(), precision)  # now, since a Net is built only when it first runs
    source = cfgFile if bufferCfg is None else bufferCfg
    stored = darknetModel if bufferModel is None else bufferModel
    if isinstance(source, BUFFERS) and isinstance(stored, BUFFERS):
        refuse_impostor(text := bytes(source), "the cfg buffer", "cfg")
        cfg = Cfg(text.decode("utf-8-sig", "replace"), Path("the cfg buffer"))
        graph = build_graph(cfg)
        weights = parse_weights(io.BytesIO(bytes(stored)), graph, "the weights buffer")
    elif isinstance(source, BUFFERS) or isinstance(stored, BUFFERS):
        raise DarkpyError("give the cfg and the weights both as buffers or both as files")
    else:
        if as_path(source).suffix.lower() in FOREIGN:
            raise DarkpyError(f"{source}: darkpy.dnn reads only Darknet models; keep cv2.dnn for this one")
        opened = open_model(source, stored or None)
        cfg, graph, weights = opened.cfg, opened.graph, opened.read_weights()
    return Net(cfg, graph, weights.arrays, path, threads, precision)


def readNet(
    model: Source = None,
    config: Source = None,
    framework: Source = None,
    *,
    bufferModel: Source = None,
    bufferConfig: Source = None,
    path: str | None = None,
    threads: int | None = None,
    precision: Precision = "float32",
) -> Net:
    """Read (weights file, cfg file) in either order, or ("darknet", weights buffer, cfg buffer)."""
    if bufferModel is not None:
        framework, model, config = framework if model is None else model, bufferConfig, bufferModel
    elif isinstance(config, BUFFERS):
        framework, model = model, framework if bufferConfig is None else bufferConfig
    if not isinstance(framework, str | None) or (framework or "darknet").lower() != "darknet":
        raise DarkpyError(f"the framework must be 'darknet', not {framework!r:.40}")
    return readNetFromDarknet(model, config, path=path, threads=threads, precision=precision)
