"""Moving a model between file formats. No result takes its name before it has been run against its source."""

import re
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from darkpy.agreement import TOLERANCE, difference, seeded_input
from darkpy.errors import DarkpyError, DarkpyWarning, explained
from darkpy.formats.archive import SUFFIXES, Archive, point_at_trees, read_trees, read_whole, write_archive
from darkpy.formats.cfg import Cfg
from darkpy.formats.locate import as_path, locate
from darkpy.formats.names import read_names
from darkpy.formats.weights import read_weights, write_weights
from darkpy.graph import Array
from darkpy.loading import names_for, read_model
from darkpy.model import Model
from darkpy.system import PathLike, replacing


class Converted(NamedTuple):
    files: list[Path]  # those written, the target first
    difference: float


def convert_model(
    source: PathLike,
    target: PathLike,
    *,
    cfg: PathLike | None = None,
    names: PathLike | None = None,
    force: bool = False,
) -> Converted:
    """Write `source` in the format of `target`'s extension. A .weights file gets its cfg beside it."""
    target = as_path(target)
    if target.suffix.lower() not in WRITERS:
        raise DarkpyError(f"{target}: the extension picks the format, and must be {' or '.join(WRITERS)}")
    model, sources = _read(source, cfg, names)
    texts = _companions(model, target) if target.suffix.lower() == ".weights" else {}
    texts = {file: text for file, text in texts.items() if not _holds(file, text)}
    for file in target, *texts:
        _check_free(file, sources, force)

    with ExitStack() as drafts:
        draft = drafts.enter_context(replacing(target))
        gap = difference(_run(model), _run(WRITERS[target.suffix.lower()](draft, model)))
        if gap > TOLERANCE:
            raise DarkpyError(f"{target} was not written: its outputs differ from the source's by {gap:.2g}")
        for file, text in texts.items():
            drafts.enter_context(replacing(file)).write_bytes(text.encode())
    return Converted([target, *texts], gap)


def _to_weights(file: Path, model: Archive) -> Archive:
    with file.open("wb") as stream:
        write_weights(stream, model.graph, model.weights)
    return model._replace(weights=read_weights(file, model.graph))


def _to_archive(file: Path, model: Archive) -> Archive:
    write_archive(file, model)
    with warnings.catch_warnings(action="ignore", category=DarkpyWarning):  # the source gave them already
        return read_whole(file)


# Each writes a file and returns what it reads back from it.
WRITERS: dict[str, Callable[[Path, Archive], Archive]] = {
    ".weights": _to_weights,
    **dict.fromkeys(SUFFIXES, _to_archive),
}


def _read(source: PathLike, cfg: PathLike | None, names: PathLike | None) -> tuple[Archive, list[Path]]:
    """The model, and the files that it came from."""
    if (file := as_path(source)).suffix.lower() in SUFFIXES:
        if cfg:
            raise DarkpyError(f"{file} holds its own cfg, so {cfg} cannot be used with it")
        model = read_whole(file)
        if names:
            return model._replace(names=names_for(model.graph, names)), [file, as_path(names)]
        return model, [file]
    files = locate(cfg, source, names)
    data = read_model(*files)
    return Archive(*data, read_trees(data.cfg)), list(filter(None, files))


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


def _run(model: Archive) -> list[Array]:
    return Model(model.graph, model.weights.arrays, path="im2row").forward(seeded_input(model.graph))
