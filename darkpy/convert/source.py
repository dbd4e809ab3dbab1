"""What a conversion starts from: Darknet's files, an archive, or a state dict with a cfg."""

import os
from pathlib import Path

from darkpy.convert.state_dict import read_state_dict
from darkpy.errors import DarkpyError
from darkpy.formats.archive import SUFFIXES, ModelData, open_container, read_archive
from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.loading import names_for, read_model
from darkpy.loading.locate import WEIGHTS, locate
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
        model = read_archive(file, size)
        if names:
            return model._replace(names=names_for(model.graph, names)), [file, as_path(names)]
        return model, [file]

    try:
        files = locate(cfg, source, names)
    except DarkpyError:
        if kind in WEIGHTS and not cfg and os.path.isfile(file):  # locate's advice suits other commands
            raise DarkpyError(f"{file} has no cfg beside it; name one with --cfg") from None
        raise
    if kind in SUFFIXES:
        with open_container(file) as container:
            if container.description is not None:
                raise DarkpyError(f"{file} holds its own cfg, so {cfg} cannot be used with it")
            text = Cfg.read(files.cfg)
            graph = build_graph(text, size)
            weights = read_state_dict(container, graph, layout, file)
        labels = names_for(graph, files.names)
    else:
        text, graph, weights, labels = read_model(*files, size)
    return ModelData(text, graph, weights, labels), list(filter(None, files))
