"""Another framework's named arrays, matched to the layers of a cfg.

A file does not keep the order of a state dict, so only the numbers in the names say which module comes first:
`conv2` is before `conv10`, but `head` may be before or after `neck`. Where that leaves a choice, the shapes
must settle it. A guess would give a model that runs and is wrong.
"""

import re
from pathlib import Path

import numpy as np

from darkpy.errors import DarkpyError
from darkpy.formats.archive import Container, from_layout, shape_in
from darkpy.formats.weights import Header, Weights, check_values
from darkpy.graph import Array, Conv, Graph, Layer

KERAS = {
    "kernel": "weight",
    "depthwise_kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}
ORDER = "modules go by the numbers in their names, so number them in the cfg's order"


def read_state_dict(container: Container, graph: Graph, layout: str, file: Path) -> Weights:
    state = StateDict(container, layout, file)
    arrays = {layer: state.arrays_for(layer) for layer in graph.layers if layer.stored}
    if left := [name for module in state.modules.values() for name in module.values()]:
        name = min(left)
        raise DarkpyError(f"{file}: {name!r:.80} of shape {container.shapes[name]} fits no layer of the cfg")
    check_values(arrays, file)
    return Weights(Header(), arrays)


class StateDict:
    """The arrays that no layer has taken yet."""

    def __init__(self, container: Container, layout: str, file: Path) -> None:
        self.container, self.layout, self.file = container, layout, file
        self.modules: dict[str, dict[str, str]] = {}  # the arrays' full names, by module and by role
        for name in sorted(container.shapes):
            *path, role = re.split("[./]", name.removesuffix(":0"))
            if role != "num_batches_tracked":
                self.modules.setdefault(".".join(path), {})[KERAS.get(role, role)] = name

    def arrays_for(self, layer: Layer) -> dict[str, Array]:
        stored, module = layer.stored, ""
        arrays: dict[str, Array] = {}
        if "weights" in stored:
            shape = self.kernel_shape(layer)
            module = self.find(layer, "weight", shape)
            arrays["weights"] = from_layout(self.layout, layer, "weights", self.take(module, "weight", shape))
            if "bias" in stored:
                arrays["bias"] = self.take(module, "bias", stored["bias"], 0)
        if shape := stored.get("variance", ()):
            norm = self.find(layer, "running_mean", shape, near=module)
            # Darknet has no bias before a batch norm, but subtracting it from the mean has the same effect.
            arrays["mean"] = self.take(norm, "running_mean", shape) - arrays.get("bias", 0)
            arrays["variance"] = self.take(norm, "running_var", shape)
            arrays["scale"] = self.take(norm, "weight", shape, 1)
            arrays["bias"] = self.take(norm, "bias", shape, 0)
        return arrays

    def kernel_shape(self, layer: Layer) -> tuple[int, ...]:
        shape = shape_in(self.layout, layer, "weights")
        if self.layout == "hwio" and isinstance(layer, Conv) and 1 < layer.groups == layer.source.channels:
            depthwise = (*shape[:2], layer.groups, layer.filters // layer.groups)  # TensorFlow's own shape
            return depthwise if depthwise in self.container.shapes.values() else shape
        return shape

    def find(self, layer: Layer, role: str, shape: tuple[int, ...], near: str = "") -> str:
        """The next module whose `role` array has this shape. Of several, the nearest in name to `near`."""
        names = {
            module: roles[role]
            for module, roles in self.modules.items()
            if role in roles and (role == "running_mean" or "running_mean" not in roles)
        }
        shapes = {module: self.container.shapes[name] for module, name in names.items()}
        what = f"{layer} needs a {role} of shape {shape}"
        if not (first := earliest(list(names))):
            raise DarkpyError(f"{self.file}: {what}, but none is left")
        if not (fitting := [module for module in first if shapes[module] == shape]):
            found = ", ".join(f"{names[module]!r:.80} of shape {shapes[module]}" for module in first[:3])
            raise DarkpyError(f"{self.file}: {what}, but next is {found}")
        kinship = {module: len(parents(module) & parents(near)) for module in fitting}
        best, *rivals = (module for module in fitting if kinship[module] == max(kinship.values()))
        if rivals:
            both = f"{names[best]!r:.80} and {names[rivals[0]]!r:.80}"
            raise DarkpyError(f"{self.file}: {what}, and both {both} could be it; {ORDER}")
        return best

    def take(self, module: str, role: str, shape: tuple[int, ...], default: float | None = None) -> Array:
        name = self.modules[module].pop(role, None)
        if name is None and default is not None:  # as with bias=False or affine=False
            return np.full(shape, default, np.float32)
        if name is None or self.container.shapes[name] != shape:
            found = "none" if name is None else self.container.shapes[name]
            raise DarkpyError(f"{self.file}: {module!r:.80} needs a {role} of shape {shape}, but has {found}")
        return self.container.read(name)


def parents(module: str) -> set[str]:
    return {module[: dot.start()] for dot in re.finditer(r"\.", module)}


def earliest(modules: list[str]) -> list[str]:
    """The modules that may come first: no other has the same start of a name followed by a lower number."""
    numbers = {module: numbers_in(module) for module in modules}
    least: dict[str, int] = {}
    for module in modules:
        for before, number in numbers[module]:
            least[before] = min(number, least.get(before, number))
    return [module for module in modules if all(least[before] == n for before, n in numbers[module])]


def numbers_in(module: str) -> list[tuple[str, int]]:
    """Each number in a name, with the text before it. Keras leaves the `_0` out of its first `conv2d`."""
    name = module + "_0"
    return [(name[: match.start()], int(match[0])) for match in re.finditer(r"\d{1,18}", name)]
