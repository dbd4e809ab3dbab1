"""Converting a model between file formats. A result is kept only if its outputs match its source's."""

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from darkpy.compare.agreement import NMS, TOLERANCE, difference, seeded_input
from darkpy.convert.edits import first_layers, fold_norms
from darkpy.convert.files import check_free, companions
from darkpy.convert.source import read_source
from darkpy.errors import DarkpyError, DarkpyWarning
from darkpy.formats.archive import LAYOUTS, SUFFIXES, ModelData, read_archive, write_archive
from darkpy.formats.weights import read_weights, write_weights
from darkpy.graph import Array
from darkpy.limits import checked_size, fraction
from darkpy.model import Model
from darkpy.system import PathLike, as_path, replacing
from darkpy.vision.resize import Size

FORMATS = (".weights", *SUFFIXES, ".onnx")


class Converted(NamedTuple):
    files: list[Path]  # those written, the target first
    difference: float


def convert_model(
    source: PathLike,
    target: PathLike,
    *,
    cfg: PathLike | None = None,
    names: PathLike | None = None,
    layout: str | None = None,
    fold: bool = False,
    layers: int | None = None,
    raw: bool = False,
    nms: bool = False,
    threshold: float | None = None,
    iou: float | None = None,
    size: Size | int | None = None,
    force: bool = False,
) -> Converted:
    """Write `source` in the format of `target`'s extension. The keywords are the command's options."""
    target = as_path(target)
    kind = target.suffix.lower()
    if layers is not None:  # a backbone may have any extension, as in yolov4.conv.137
        if fold or kind in (*SUFFIXES, ".onnx"):
            raise DarkpyError("--layers writes Darknet weights only, and cannot be used with --fold")
        kind = ".weights"
    if kind not in FORMATS:
        known = ", ".join(FORMATS)
        raise DarkpyError(f"{target}: the extension picks the format, and must be one of {known}")
    if (raw or nms or size) and kind != ".onnx":
        raise DarkpyError(f"--nms, --raw and --size are for .onnx files, and {target} is not one")
    if nms and raw:
        raise DarkpyError("--raw ends the graph before there are boxes, so it cannot be used with --nms")
    if not nms and (threshold, iou) != (None, None):
        raise DarkpyError("--threshold and --iou are the settings of --nms, which is not given")
    threshold = fraction("threshold", 0.25 if threshold is None else threshold)
    iou = fraction("iou", NMS if iou is None else iou)
    state_dict = cfg and as_path(source).suffix.lower() in SUFFIXES
    if layout and not (layout in LAYOUTS and (state_dict or kind in SUFFIXES)):
        raise DarkpyError(f"--layout is {' or '.join(LAYOUTS)}, for a state dict SRC or an archive DST")
    layout = layout or LAYOUTS[0]

    original, sources = read_source(source, cfg, names, layout, checked_size(size))
    if nms:
        original.graph.require("detector", instead="convert without --nms", name=str(source))
    original = original if layers is None else first_layers(original, layers)
    model = fold_norms(original) if fold else original
    texts = companions(model, target) if kind == ".weights" and layers is None else {}
    check_free([target, *texts], sources, force)

    with ExitStack() as drafts:
        draft = drafts.enter_context(replacing(target))
        if kind == ".onnx":
            from darkpy.convert.onnx import check_onnx, write_onnx
            from darkpy.convert.onnx.nms import Suppression

            suppression = Suppression(threshold, iou) if nms else None
            write_onnx(draft, model, raw, suppression)
            gap = check_onnx(draft, model.graph, _run(original), raw, suppression)
        else:
            back = _to_weights(draft, model) if kind == ".weights" else _to_archive(draft, model, layout)
            # im2row folds batch norm itself, so only im2col can check --fold independently.
            gap = difference(_run(original, "im2col" if fold else "im2row"), _run(back))
        if gap > TOLERANCE:
            raise DarkpyError(f"{target} was not written: its outputs differ from the source's by {gap:.2g}")
        for file, text in texts.items():
            drafts.enter_context(replacing(file)).write_bytes(text.encode())
    return Converted([target, *texts], gap)


def _to_weights(file: Path, model: ModelData) -> ModelData:
    """Write the file, and return what it reads back as."""
    with file.open("wb") as stream:
        write_weights(stream, model.graph, model.weights)
    return model._replace(weights=read_weights(file, model.graph))


def _to_archive(file: Path, model: ModelData, layout: str) -> ModelData:
    write_archive(file, model, layout)
    with warnings.catch_warnings(action="ignore", category=DarkpyWarning):  # reading the source warned once
        return read_archive(file)


def _run(model: ModelData, path: str = "im2row") -> list[Array]:
    return Model(model.graph, model.weights.arrays, path=path).forward(seeded_input(model.graph))
