"""What a conversion starts from: Darknet's files, an archive, or a state dict with a cfg."""

import os
from pathlib import Path

from darkpy.convert.state_dict import read_state_dict
from darkpy.errors import DarkpyError
from darkpy.formats.archive import SUFFIXES, ModelData, open_container
from darkpy.loading.locate import WEIGHTS, locate
from darkpy.loading.reading import open_files, read_model
from darkpy.system import PathLike, as_path
from darkpy.vision.resize import Size


def read_source(
    source: PathLike, cfg: PathLike | None, names: PathLike | None, layout: str, size: Size | None
) -> tuple[ModelData, list[Path]]:
    """The model, and the files that it came from."""
    file = as_path(source)
    kind = file.suffix.lower()
    if kind == ".onnx":
        raise DarkpyError(f"{file}: darkpy writes ONNX but does not read it; are SRC and DST swapped?")
    if kind in (".pt", ".pth"):
        advice = "save the state dict with safetensors.torch.save_file, and convert that with --cfg"
        raise DarkpyError(f"{file}: darkpy unpickles nothing; {advice}")
    if kind in SUFFIXES and not cfg:
        return read_model(file, names=names or None, size=size), [file, as_path(names)] if names else [file]

    try:
        files = locate(cfg, source, names)
    except DarkpyError:
        if kind in WEIGHTS and not cfg and os.path.isfile(file):  # locate's advice suits other commands
            raise DarkpyError(f"{file} has no cfg beside it; name one with --cfg") from None
        raise
    sources = list(filter(None, files))
    if kind not in SUFFIXES:
        return open_files(files, size).read(), sources
    with open_container(file) as container:
        if container.description is not None:
            raise DarkpyError(f"{file} holds its own cfg, so {cfg} cannot be used with it")
        opened = open_files(files, size)
        weights = read_state_dict(container, opened.graph, layout, file)
    return ModelData(opened.cfg, opened.graph, weights, opened.read_names()), sources
