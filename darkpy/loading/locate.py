"""From a name, a file or a folder to the files of one model."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from darkpy.errors import DarkpyError, DarkpyWarning, explained, suggest
from darkpy.formats.text import FOREIGN
from darkpy.loading.download import fetch, find
from darkpy.loading.registry import DEFAULT, KNOWN, Bundled
from darkpy.system import PathLike, as_path, bundled

WEIGHTS = (".weights", ".backup")
CHECKPOINT = re.compile(r"_(best|last|final|ema|\d+)$")  # what Darknet's training adds to the cfg's stem


class ModelFiles(NamedTuple):
    cfg: Path
    weights: Path | None
    names: Path | None


def locate(
    model: PathLike | None = None,
    weights: PathLike | None = None,
    names: PathLike | None = None,
    download: bool = True,
) -> ModelFiles:
    """Fill in the files that were not given. Without `download`, weights that are not on disk are None."""
    for file in model, weights:
        if file is not None and (what := FOREIGN.get(as_path(file).suffix.lower())):
            raise DarkpyError(f"{file} is {what}, and darkpy runs only Darknet models: a cfg and its weights")
    if weights is not None and (
        model is None or _is_known(weights) or _is(weights, ".cfg") or _is(model, *WEIGHTS)
    ):
        model, weights = weights, model
    if _is_known(model) and _files(as_path(model), *WEIGHTS):
        advice = f"{model} means the published model; write ./{model} for the folder of that name"
        warnings.warn(advice, DarkpyWarning, stacklevel=2)
    model = DEFAULT if model is None else model
    given = None if weights is None else as_path(weights)
    with explained(model):
        if _is_known(model):
            found = _by_name(str(model), given, download)
        elif (path := as_path(model)).is_dir():
            found = _in_folder(path, given)
        elif path.exists():
            found = _by_file(path, given)
        else:
            raise _not_found(path)
    return found if names is None else found._replace(names=as_path(names))


def checkpoints(cfg: Path) -> list[Path]:
    """The weights files that training left beside a cfg."""
    return [file for file in _files(cfg.parent, *WEIGHTS) if CHECKPOINT.sub("", file.stem) == cfg.stem]


def listed(files: Iterable[Path]) -> str:
    return ", ".join(file.name for file in files)


def _by_name(name: str, weights: Path | None, download: bool) -> ModelFiles:
    known = KNOWN[name]
    if isinstance(known, Bundled):
        return _by_file(known.cfg, weights or known.weights)
    if download:
        try:
            fetch(*filter(None, [known.cfg, None if weights else known.weights]))
        except DarkpyError as error:
            if name != DEFAULT or find(known.weights):  # a wrong copy on disk raises its own error again
                raise
            raise DarkpyError(
                f"{error}, or try the bundled detector of QR codes and barcodes: -m codes"
            ) from None
    cfg = find(known.cfg) if known.cfg else bundled(f"cfg/{name}.cfg")
    if cfg is None:
        raise DarkpyError(f"{name} is not on disk; get it with `darkpy models {name}`")
    if weights:  # the user's own, which may know other classes than COCO's
        return ModelFiles(cfg, weights, _sibling(weights, ".names"))
    return ModelFiles(cfg, find(known.weights), bundled("cfg/coco.names"))


def _by_file(file: Path, weights: Path | None) -> ModelFiles:
    cfg = file
    if _is(file, *WEIGHTS):
        if weights:
            raise DarkpyError(f"{weights} and {file} are both weights files; a model needs a cfg")
        cfg, weights = _cfg_for(file), file
    weights = weights or _sibling(cfg, ".weights") or _only(checkpoints(cfg))
    own_names = _sibling(weights, ".names") if weights else None
    return ModelFiles(cfg, weights, own_names or _sibling(cfg, ".names"))


def _cfg_for(weights: Path) -> Path:
    if cfg := _sibling(weights, ".cfg"):
        return cfg
    stem = CHECKPOINT.sub("", weights.stem)
    hint = f"a cfg file, or the name {stem}," if stem in KNOWN else "its cfg"
    raise DarkpyError(
        f"{weights} has no {stem}.cfg beside it; give {hint} as the model and this as the weights"
    )


def _in_folder(folder: Path, weights: Path | None) -> ModelFiles:
    cfgs, all_weights = _files(folder, ".cfg"), [weights] if weights else _files(folder, *WEIGHTS)
    if not cfgs:
        raise DarkpyError(f"the folder {folder} holds no .cfg file")
    for files in cfgs, all_weights:
        if len(files) > 1:
            raise DarkpyError(f"the folder {folder} holds several models; name one of {listed(files)}")
    found = _by_file(cfgs[0], _only(all_weights))
    return found._replace(names=found.names or _only(_files(folder, ".names")))


def _not_found(path: Path) -> DarkpyError:
    nearby = [file.name for file in _files(path.parent, ".cfg", *WEIGHTS)]
    if path.parent != Path() or _is(path, ".cfg", *WEIGHTS):
        return DarkpyError(f"{path}: no such file or folder{suggest(path.name, nearby)}")
    hint = suggest(path.name.lower(), [*KNOWN, *nearby]) or f"; the known models are {', '.join(KNOWN)}"
    return DarkpyError(f"{str(path)!r} is not a known model, a file or a folder{hint}")


def _sibling(file: Path, suffix: str) -> Path | None:
    stems = [file.stem, CHECKPOINT.sub("", file.stem)] if _is(file, *WEIGHTS) else [file.stem]
    candidates = (file.parent / (stem + ending) for stem in stems for ending in (suffix, suffix.upper()))
    return next(filter(Path.is_file, candidates), None)


def _files(folder: Path, *suffixes: str) -> list[Path]:
    """Hidden files are left out: macOS writes a ._NAME beside each file that it copies."""
    return sorted(file for file in folder.glob("[!.]*") if _is(file, *suffixes) and file.is_file())


def _only(files: list[Path]) -> Path | None:
    return files[0] if len(files) == 1 else None


def _is(file: PathLike, *suffixes: str) -> bool:
    return as_path(file).suffix.lower() in suffixes


def _is_known(model: object) -> bool:
    """Whether this is a known model's name. If a folder has that name too, only a Path means the folder."""
    return str(model) in KNOWN and (isinstance(model, str) or not as_path(model).exists())
