"""A small model of a core, with which the planner compares kernels without timing them.

Costs are in cycles of a core that does two vector multiply-adds in each. `scripts/fit_costs.py` fits the
constants to timings of randomly tiled layers.
"""

from typing import NamedTuple

from darkpy.paths.fused.kernels.arithmetic.floats import Arithmetic
from darkpy.paths.fused.kernels.arithmetic.instructions import Pmaddubsw, Pmaddwd
from darkpy.paths.fused.target import Target


class Costs(NamedTuple):
    latency: float = 4.5  # the least for a turn of a register tile, which waits for the last turn's sums
    row: float = 0.07  # for each input that a turn loads
    vector: float = 0.12  # for each vector of weights that a turn loads
    strain: float = 2.2  # how much dearer those are, once a panel fills the second-level cache
    result: float = 1.1  # for each sum that leaves the registers
    from_memory: float = 9.0  # for a line of weights, while the other cores ask too
    from_level3: float = 2.7
    transform: float = 2.4  # for each vector that Winograd transforms
    spill: float = 6.6  # more for a line of those, once the scratch fills the second-level cache
    transform_weight: float = 1.5  # for each vector of weights that the lean kernel makes
    pmaddwd: float = 0.73  # for a vector of products; every other instruction takes half a cycle
    pmaddubsw: float = 0.85
    rescale: float = 1.0  # for each integer sum that becomes a float again
    round_vector: float = 1.5  # for each vector of inputs that is rounded
    round_row: float = 8.0  # for each row's scale

    def tile(self, arithmetic: Arithmetic, rows: int, vectors: int, depth: int, full: float = 0.0) -> float:
        """One register tile, `depth` words deep. Its weights fill this share of the second-level cache."""
        slower: dict[type, float] = {Pmaddwd: self.pmaddwd, Pmaddubsw: self.pmaddubsw}
        each = slower.get(type(arithmetic), 0.5)
        loads = self.row * rows + self.vector * vectors * (1 + self.strain * min(2, full))
        leaving = self.result + self.rescale * (arithmetic.per_word > 1)
        return depth * (max(rows * vectors * each, self.latency) + loads) + leaving * rows * vectors

    def rounding(self, arithmetic: Arithmetic, vectors: int) -> float:
        """One row of so many vectors of floats."""
        return (self.round_row + self.round_vector * vectors) * (arithmetic.per_word > 1)


def costs_for(target: Target) -> Costs:
    return Costs()
