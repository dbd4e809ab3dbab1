"""Which files a conversion writes, and whether it may."""

import re
from contextlib import suppress
from pathlib import Path

from darkpy.errors import DarkpyError, explained
from darkpy.formats.archive import ModelData
from darkpy.formats.cfg import Cfg
from darkpy.formats.names import read_names


def companions(model: ModelData, target: Path) -> dict[Path, str]:
    """The .cfg, .names and .tree files that are still missing beside a .weights `target`, with their texts.

    They are all named after the target, so a source cannot choose where files are written.
    """
    stem = re.sub(r"[^\w.-]", "_", target.stem)  # a cfg's value cannot hold every character
    trees = model.cfg.tree_texts()
    files = {line: f"{stem}.{i}.tree" if i else f"{stem}.tree" for i, line in enumerate(trees)}
    cfg = model.cfg.with_lines({line: f"tree={file}" for line, file in files.items()})
    texts = {target.with_suffix(".cfg"): cfg.text}
    if model.names:
        texts[target.with_suffix(".names")] = "".join(f"{name}\n" for name in model.names)
    texts.update({target.with_name(files[line]): text for line, text in trees.items()})
    return {file: text for file, text in texts.items() if not _holds(file, text)}


def _holds(file: Path, text: str) -> bool:
    """Whether a file already reads as `text`, whatever its byte order mark and line ends."""
    with suppress(DarkpyError):
        held = read_names(file) if file.suffix == ".names" else Cfg.read(file).text.splitlines()
        return held == text.splitlines()
    return False


def check_free(files: list[Path], sources: list[Path], force: bool) -> None:
    """Refuse to overwrite a source or, without `force`, any file.

    The refusal lists every file in the way, so the user knows all that --force would replace.
    """
    with explained(files[0]):
        taken = [file for file in files if file.exists()]
        for file in taken:
            if any(file.samefile(source) for source in sources):
                raise DarkpyError(f"{file} is part of the source, which is never overwritten")
            if not file.is_file():
                raise DarkpyError(f"{file} exists and is not a file")
    if taken and not force:
        verb, them = ("exists", "it") if len(taken) == 1 else ("exist", "them")
        raise DarkpyError(f"{' and '.join(map(str, taken))} {verb}; use --force to replace {them}")
