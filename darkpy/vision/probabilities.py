"""Softmax, over a flat list of classes or over a tree of them. Classes lie along the last axis."""

import numpy as np
from numpy.typing import NDArray

from darkpy.graph import Array, Tree

SURE_ENOUGH = 0.5  # Darknet's default for -hier


def softmax(x: Array) -> Array:
    powers: Array = np.exp(x - x.max(axis=-1, keepdims=True))
    powers /= powers.sum(axis=-1, keepdims=True)
    return powers


def tree_softmax(x: Array, tree: Tree) -> Array:
    """Each class's probability given its parent: one softmax for each run of siblings."""
    starts = tree.groups
    sizes = np.diff(starts, append=len(tree.parents))
    powers: Array = np.exp(x - np.maximum.reduceat(x, starts, axis=-1).repeat(sizes, axis=-1))
    sums: Array = np.add.reduceat(powers, starts, axis=-1)
    return powers / sums.repeat(sizes, axis=-1)


def absolute(conditional: Array, tree: Tree) -> Array:
    """The product of the probabilities on the way from a root to each class."""
    result, starts = conditional.copy(), tree.groups
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        if (parent := tree.parents[start]) >= 0:
            result[..., start:end] *= result[..., parent, None]
    return result


def descend(probabilities: Array, tree: Tree) -> NDArray[np.intp]:
    """The most specific class that each row of absolute probabilities is sure enough of."""
    parents, chosen = np.array(tree.parents), []
    for row in probabilities:
        node, sureness = -1, 1.0
        while len(children := np.flatnonzero(parents == node)):
            best = children[row[children].argmax()]
            sureness *= row[best]
            if sureness <= SURE_ENOUGH and node >= 0:
                break
            node = best
        chosen.append(node)
    return np.array(chosen, np.intp)
