"""Moving a model between file formats. No result takes its name before it has been run against its source."""

import re
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from darkpy.agreement import TOLERANCE, difference, seeded_input
from darkpy.convert.edits import first_layers, fold_norms
from darkpy.convert.state_dict import read_state_dict
from darkpy.errors import DarkpyError, DarkpyWarning, explained
from darkpy.formats.archive import (
    LAYOUTS,
    SUFFIXES,
    Archive,
    open_container,
    point_at_trees,
    read_trees,
    read_whole,
    write_archive,
)
from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.formats.locate import locate
from darkpy.formats.names import read_names
from darkpy.formats.weights import read_weights, write_weights
from darkpy.graph import Array
from darkpy.loading import checked_size, names_for, read_model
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
    size: Size | int | None = None,
    force: bool = False,
) -> Converted:
    """Write `source` in the format of `target`'s extension. The keywords are the command's options."""
    target = as_path(target)
    kind = target.suffix.lower()
    if layers is not None:  # a backbone goes by any name, such as yolov4.conv.137
        if fold or kind in (*SUFFIXES, ".onnx"):
            raise DarkpyError("--layers writes Darknet weights for the same cfg: no --fold, no other format")
        kind = ".weights"
    if kind not in FORMATS:
        raise DarkpyError(
            f"{target}: the extension picks the format, and must be one of {', '.join(FORMATS)}"
        )
    if (raw or size) and kind != ".onnx":
        raise DarkpyError(f"--raw and --size are for .onnx files, and {target} is none")
    if layout and (layout not in LAYOUTS or not (kind in SUFFIXES or (cfg and _is_container(source)))):
        raise DarkpyError(f"--layout is {' or '.join(LAYOUTS)}, for a state dict SRC or an archive DST")
    layout = layout or LAYOUTS[0]

    original, sources = _read(source, cfg, names, layout, checked_size(size))
    original = original if layers is None else first_layers(original, layers)
    model = fold_norms(original) if fold else original
    texts = _companions(model, target) if kind == ".weights" and layers is None else {}
    texts = {file: text for file, text in texts.items() if not _holds(file, text)}
    for file in target, *texts:
        _check_free(file, sources, force)

    with ExitStack() as drafts:
        draft = drafts.enter_context(replacing(target))
        if kind == ".onnx":
            from darkpy.convert.onnx import check_onnx, write_onnx

            write_onnx(draft, model, raw)
            gap = check_onnx(draft, model.graph, _run(original), raw)
        else:
            back = _to_weights(draft, model) if kind == ".weights" else _to_archive(draft, model, layout)
            # im2row folds by itself, so only im2col is a witness for --fold.
            gap = difference(_run(original, "im2col" if fold else "im2row"), _run(back))
        if gap > TOLERANCE:
            raise DarkpyError(f"{target} was not written: its outputs differ from the source's by {gap:.2g}")
        for file, text in texts.items():
            drafts.enter_context(replacing(file)).write_bytes(text.encode())
    return Converted([target, *texts], gap)


def partial(cfg: PathLike, weights: PathLike, out: PathLike, count: int, *, force: bool = False) -> Converted:
    """Darknet's `partial`: write the weights of layers 0 to `count` - 1, to start a training from."""
    return convert_model(weights, out, cfg=cfg, layers=count, force=force)


def _to_weights(file: Path, model: Archive) -> Archive:
    """Write the file, and return what it reads back as."""
    with file.open("wb") as stream:
        write_weights(stream, model.graph, model.weights)
    return model._replace(weights=read_weights(file, model.graph))


def _to_archive(file: Path, model: Archive, layout: str) -> Archive:
    write_archive(file, model, layout)
    with warnings.catch_warnings(action="ignore", category=DarkpyWarning):  # the source gave them already
        return read_whole(file)


def _is_container(file: PathLike) -> bool:
    return as_path(file).suffix.lower() in SUFFIXES


def _read(
    source: PathLike, cfg: PathLike | None, names: PathLike | None, layout: str, size: Size | None
) -> tuple[Archive, list[Path]]:
    """The model, and the files that it came from."""
    file = as_path(source)
    if file.suffix.lower() == ".onnx":
        raise DarkpyError(f"{file}: darkpy writes ONNX but does not read it; are SRC and DST swapped?")
    if file.suffix.lower() in (".pt", ".pth"):
        advice = "save the state dict with safetensors.torch.save_file, and convert that with --cfg"
        raise DarkpyError(f"{file}: darkpy unpickles nothing; {advice}")
    if _is_container(file) and not cfg:
        model = read_whole(file, size)
        if names:
            return model._replace(names=names_for(model.graph, names)), [file, as_path(names)]
        return model, [file]
    files = locate(cfg, source, names)
    if _is_container(file):
        with open_container(file) as container:
            if container.description is not None:
                raise DarkpyError(f"{file} holds its own cfg, so {cfg} cannot be used with it")
            text = Cfg.read(files.cfg)
            graph = build_graph(text, size)
            data = text, graph, read_state_dict(container, graph, layout, file), names_for(graph, files.names)
    else:
        data = read_model(*files, size)
    return Archive(*data, read_trees(data[0])), list(filter(None, files))


def _companions(model: Archive, target: Path) -> dict[Path, str]:
    """The text files that go beside a .weights file. Their names never come from the source's contents."""
    stem = re.sub(r"[^\w.-]", "_", target.stem)  # a cfg's value cannot hold every character
    trees = [f"{stem}{f'.{i}' if i else ''}.tree" for i in range(len(model.trees))]
    texts = {target.with_suffix(".cfg"): point_at_trees(model.cfg, trees).text}
    if model.names:
        texts[target.with_suffix(".names")] = "".join(f"{name}\n" for name in model.names)
    return texts | {target.with_name(name): text for name, text in zip(trees, model.trees, strict=True)}


def _holds(file: Path, text: str) -> bool:
    """Whether a file already reads as `text`, whatever its byte order mark and line ends."""
    with suppress(DarkpyError):
        held = read_names(file) if file.suffix == ".names" else Cfg.read(file).text.splitlines()
        return held == text.splitlines()
    return False


def _check_free(file: Path, sources: list[Path], force: bool) -> None:
    with explained(file):
        if not file.exists():
            return
        if any(file.samefile(source) for source in sources):
            raise DarkpyError(f"{file} is part of the source, which is never overwritten")
        if not file.is_file():
            raise DarkpyError(f"{file} exists and is not a file")
    if not force:
        raise DarkpyError(f"{file} exists; use --force to replace it")


def _run(model: Archive, path: str = "im2row") -> list[Array]:
    return Model(model.graph, model.weights.arrays, path=path).forward(seeded_input(model.graph))
