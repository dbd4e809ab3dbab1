"""Darknet's activations. Each is one formula over arithmetic and the few functions of `Maths`.

NumPy supplies those functions as it is, and so does the vector layer of the fused path.
"""

from collections.abc import Callable
from typing import Any, Protocol


class Maths(Protocol):
    def maximum(self, a: Any, b: Any, /) -> Any: ...
    def minimum(self, a: Any, b: Any, /) -> Any: ...
    def exp(self, x: Any, /) -> Any: ...
    def floor(self, x: Any, /) -> Any: ...


def clamp(m: Maths, x: Any, low: float, high: float) -> Any:
    return m.minimum(m.maximum(x, low), high)


def logistic(m: Maths, x: Any) -> Any:
    return 1.0 / (1.0 + m.exp(m.minimum(-x, 80.0)))  # e^80 still fits a float32


def tanh(m: Maths, x: Any) -> Any:
    return 2.0 * logistic(m, 2.0 * x) - 1.0


def leaky(m: Maths, x: Any) -> Any:
    return m.maximum(x, 0.1 * x)


def elu(m: Maths, x: Any, alpha: float = 1.0) -> Any:
    return m.maximum(x, 0.0) + alpha * (m.exp(m.minimum(x, 0.0)) - 1.0)


def mish(m: Maths, x: Any) -> Any:
    """x tanh(ln(1 + e^x)) from a single exp: with e = e^x, the tanh is n / (n + 2) for n = e (e + 2)."""
    e = m.exp(m.minimum(x, 20.0))
    n = e * (e + 2.0)
    return x * (n / (n + 2.0))


def bent(m: Maths, x: Any, low: float, high: float, inside: float, outside: float) -> Any:
    """A line through the origin with one slope between `low` and `high` and another beyond them."""
    middle = clamp(m, x, low, high)
    return inside * middle + outside * (x - middle)


def stair(m: Maths, x: Any) -> Any:
    steps = m.floor(0.5 * x)
    return steps + m.maximum(x - 2.0 * steps - 1.0, 0.0)


ACTIVATIONS: dict[str, Callable[[Maths, Any], Any]] = {
    "linear": lambda m, x: x,
    "leaky": leaky,
    "revleaky": leaky,
    "relu": lambda m, x: m.maximum(x, 0.0),
    "relu6": lambda m, x: clamp(m, x, 0.0, 6.0),
    "relie": lambda m, x: m.maximum(x, 0.01 * x),
    "ramp": lambda m, x: m.maximum(x, 0.0) + 0.1 * x,
    "elu": elu,
    "selu": lambda m, x: 1.0507 * elu(m, x, 1.6732),
    "logistic": logistic,
    "loggy": lambda m, x: 2.0 * logistic(m, x) - 1.0,
    "tanh": tanh,
    "hardtan": lambda m, x: clamp(m, x, -1.0, 1.0),
    "swish": lambda m, x: x * logistic(m, x),
    "mish": mish,
    "hard_mish": lambda m, x: x * clamp(m, 0.5 * x + 1.0, 0.0, 1.0),
    "gelu": lambda m, x: 0.5 * x * (1.0 + tanh(m, 0.797885 * x + 0.035677 * x * x * x)),
    "lhtan": lambda m, x: bent(m, x, 0.0, 1.0, 1.0, 0.001),
    "plse": lambda m, x: 0.5 + bent(m, x, -4.0, 4.0, 0.125, 0.01),
    "stair": stair,
}
