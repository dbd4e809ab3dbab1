"""A .safetensors file as a container of named arrays."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from darkpy.errors import DarkpyError, explained, needs
from darkpy.formats.text import refuse_impostor
from darkpy.graph import Array

with needs("safetensors"):
    from safetensors import SafetensorError, safe_open
    from safetensors.numpy import save

DESCRIPTION = "darkpy"  # the key of the metadata that holds the description


class Safetensors:
    def __init__(self, opened: Any, file: Path) -> None:
        self.opened, self.file = opened, file
        text = (opened.metadata() or {}).get(DESCRIPTION)
        self.description: bytes | None = None if text is None else text.encode()
        self.shapes: Mapping[str, tuple[int, ...]] = {
            name: tuple(opened.get_slice(name).get_shape())
            for name in opened.keys()  # noqa: SIM118 (it is no dict)
        }

    def read(self, name: str) -> Array:
        if (dtype := self.opened.get_slice(name).get_dtype()) not in ("F16", "F32", "F64"):
            raise DarkpyError(f"{self.file}: the array {name!r} is {dtype}, not float32")
        return np.asarray(self.opened.get_tensor(name), np.float32)


@contextmanager
def open_safetensors(file: Path) -> Iterator[Safetensors]:
    with explained(file), file.open("rb") as stream:
        if (start := stream.read(512))[8:9] != b"{":  # the first 8 bytes are a length, and may spell anything
            refuse_impostor(start, file, ".safetensors")
        try:
            with safe_open(file, "np") as opened:
                yield Safetensors(opened, file)
        except SafetensorError as error:
            raise DarkpyError(f"{file} is damaged, cut short or not a .safetensors file: {error}") from None


def write_safetensors(file: Path, description: bytes, arrays: Mapping[str, Array]) -> None:
    dense = {name: np.ascontiguousarray(array) for name, array in arrays.items()}  # `save` ignores strides
    file.write_bytes(save(dense, {DESCRIPTION: description.decode()}))
