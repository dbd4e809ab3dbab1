"""Tensors that write ONNX nodes when they are used like NumPy arrays.

Each has a batch axis in front that its `shape` and its methods leave out. So the NumPy code for one picture,
such as an activation's formula, writes the graph for a whole batch.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import GraphProto, helper, numpy_helper

Dims = tuple[int, ...]


class Writer:
    """Adds nodes to a graph. It is also the `Maths` of the activations."""

    def __init__(self, graph: GraphProto) -> None:
        self.graph = graph
        self.scope = ""  # starts each new name, so that a viewer shows which layer a node belongs to

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = f"{self.scope}/constant{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def node(self, op: str, shape: Sequence[int], *inputs: Any, **attributes: Any) -> Tensor:
        """Add a node, and return its output. Each input is a tensor, a tensor's name, or constant floats."""
        names = [
            x.name if isinstance(x, Tensor) else x if isinstance(x, str) else self.constant(x) for x in inputs
        ]
        name = f"{self.scope}/{op}{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op, names, [name], name, **attributes))
        return Tensor(self, name, tuple(shape))

    def elementwise(self, op: str, *inputs: Any, **attributes: Any) -> Tensor:
        return self.node(op, np.broadcast_shapes(*map(np.shape, inputs)), *inputs, **attributes)

    def maximum(self, a: Any, b: Any) -> Tensor:
        return self.elementwise("Max", a, b)

    def minimum(self, a: Any, b: Any) -> Tensor:
        return self.elementwise("Min", a, b)

    def exp(self, x: Tensor) -> Tensor:
        return x.apply("Exp")

    def floor(self, x: Tensor) -> Tensor:
        return x.apply("Floor")

    def concatenate(self, parts: Sequence[Tensor], axis: int = 0) -> Tensor:
        shape = parts[0].shape_with(axis, sum(part.shape[axis] for part in parts))
        return self.node("Concat", shape, *parts, axis=axis + 1) if len(parts) > 1 else parts[0]


class Tensor:
    __array_ufunc__ = None  # makes NumPy leave `array * tensor` to __rmul__

    def __init__(self, writer: Writer, name: str, shape: Dims) -> None:
        self.writer, self.name, self.shape = writer, name, shape

    def apply(self, op: str, *others: Any, **attributes: Any) -> Tensor:
        return self.writer.elementwise(op, self, *others, **attributes)

    def _arithmetic(self, op: str, other: Any, neutral: int) -> Tensor:
        """Write no node for an operation that changes nothing, such as adding 0."""
        idle = not isinstance(other, Tensor) and np.all(other == neutral)
        return self if idle else self.apply(op, other)

    def __add__(self, other: Any) -> Tensor:
        return self._arithmetic("Add", other, 0)

    def __sub__(self, other: Any) -> Tensor:
        return self._arithmetic("Sub", other, 0)

    def __mul__(self, other: Any) -> Tensor:
        return self._arithmetic("Mul", other, 1)

    def __truediv__(self, other: Any) -> Tensor:
        return self._arithmetic("Div", other, 1)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> Tensor:
        return (-self).__add__(other)

    def __rtruediv__(self, other: Any) -> Tensor:
        return self.apply("Reciprocal").__mul__(other)

    def __neg__(self) -> Tensor:
        return self.apply("Neg")

    def __getitem__(self, index: slice | tuple[slice, ...]) -> Tensor:
        parts = index if isinstance(index, tuple) else (index,)
        cuts = [range(size)[part] for size, part in zip(self.shape, parts, strict=False)]
        if (shape := (*map(len, cuts), *self.shape[len(cuts) :])) == self.shape:
            return self
        rows = [(cut.start, cut.stop, axis + 1, cut.step) for axis, cut in enumerate(cuts)]
        return self.writer.node("Slice", shape, self, *map(self._integers, zip(*rows, strict=True)))

    def reshape(self, *dims: Any) -> Tensor:
        if (shape := np.broadcast_to(0, self.shape).reshape(*dims).shape) == self.shape:
            return self
        return self.writer.node("Reshape", shape, self, self._integers([-1, *shape]))

    def transpose(self, *axes: int) -> Tensor:
        shape = [self.shape[axis] for axis in axes]
        return self.writer.node("Transpose", shape, self, perm=[0, *(axis + 1 for axis in axes)])

    def take(self, indices: ArrayLike, axis: int) -> Tensor:
        shape = self.shape_with(axis, np.size(indices))
        return self.writer.node("Gather", shape, self, self._integers(np.ravel(indices)), axis=axis + 1)

    def max(self, axis: int) -> Tensor:
        """Keeps the axis, as `sum` does: without it, the hidden batch axes would not broadcast together."""
        return self.writer.node("ReduceMax", self.shape_with(axis, 1), self, axes=[axis + 1])

    def sum(self, axis: int, keepdims: Literal[True] = True) -> Tensor:
        return self.writer.node("ReduceSum", self.shape_with(axis, 1), self, self._integers([axis + 1]))

    def shape_with(self, axis: int, size: int) -> Dims:
        return (*self.shape[:axis], size, *self.shape[axis + 1 :])

    def _integers(self, values: ArrayLike) -> str:
        return self.writer.constant(values, np.int64)
