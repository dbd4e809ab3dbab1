"""A small model of a core, with which the planner compares kernels without timing them.

Costs are in cycles of a core that does two vector multiply-adds in each. `scripts/fit_costs.py` fits the
constants to timings of randomly tiled layers.
"""

from typing import NamedTuple

from darkpy.paths.fused.kernels.arithmetic.floats import Arithmetic
from darkpy.paths.fused.kernels.arithmetic.instructions import PairedVpdpwssd, Pmaddubsw, Pmaddwd
from darkpy.paths.fused.target import Target

# Every plan is made for this many, so that any number of threads runs the same code and gets the same bits.
THREADS = 2


class Costs(NamedTuple):
    latency: float  # the least for a turn of a register tile, which waits for the last turn's sums
    row: float  # for each input that a turn loads
    vector: float  # for each vector of weights that a turn loads
    strain: float  # how much dearer those are, once a panel fills the second-level cache
    result: float  # for each sum that leaves the registers
    from_memory: float  # for a line of weights, while the other cores ask too
    from_level3: float
    transform: float  # for each vector that Winograd transforms
    spill: float  # more for a line of those, once the scratch fills the second-level cache
    transform_weight: float  # for each vector of weights that the lean kernel makes
    pmaddwd: float  # for a vector of products; every other instruction takes half a cycle
    pmaddubsw: float
    paired: float
    paired_load: float  # more for each input, if it is paired: it is read at three depths at once
    rescale: float  # for each integer sum that becomes a float again
    round_vector: float  # for each vector of inputs that is rounded
    round_row: float  # for each row's scale
    pair_row: float  # more for each row, if it is paired
    holding: float  # chosen, not fitted: what a large model would pay for a line less of weights

    def tile(self, arithmetic: Arithmetic, rows: int, vectors: int, depth: int, full: float = 0.0) -> float:
        """One register tile, `depth` words deep. Its weights fill this share of the second-level cache."""
        others = {Pmaddwd: self.pmaddwd, Pmaddubsw: self.pmaddubsw, PairedVpdpwssd: self.paired}
        each = next((cost for kind, cost in others.items() if isinstance(arithmetic, kind)), 0.5)
        row = self.row + self.paired_load * isinstance(arithmetic, PairedVpdpwssd)
        loads = row * rows + self.vector * vectors * (1 + self.strain * min(2, full))
        leaving = self.result + self.rescale * (arithmetic.per_word > 1)
        return depth * (max(rows * vectors * each, self.latency) + loads) + leaving * rows * vectors

    def rounding(self, arithmetic: Arithmetic, vectors: int) -> float:
        """One row of so many vectors of floats."""
        row = self.round_row + self.pair_row * isinstance(arithmetic, PairedVpdpwssd)
        return (row + self.round_vector * vectors) * (arithmetic.per_word > 1)


# Fitted on AMD's Zen 3, which has no VNNI, so the three costs of pairing are those below.
NARROW = Costs(
    latency=4.4,
    row=0.42,
    vector=0.43,
    strain=1.6,
    result=1.6,
    from_memory=22.0,
    from_level3=12.0,
    transform=2.3,
    spill=17.0,
    transform_weight=2.9,
    pmaddwd=0.62,
    pmaddubsw=0.91,
    paired=0.4,
    paired_load=0.08,
    rescale=4.0,
    round_vector=4.1,
    round_row=3.6,
    pair_row=1.9,
    holding=55.0,
)
# Fitted on Zen 5 for floats, and on Zen 4 for VNNI. The two pmadd costs are from counting instructions.
WIDE = Costs(
    latency=4.5,
    row=0.07,
    vector=0.12,
    strain=2.2,
    result=1.1,
    from_memory=9.0,
    from_level3=2.7,
    transform=2.4,
    spill=6.6,
    transform_weight=1.5,
    pmaddwd=0.73,
    pmaddubsw=0.85,
    paired=0.4,
    paired_load=0.08,
    rescale=1.6,
    round_vector=3.2,
    round_row=0.5,
    pair_row=1.9,
    holding=8.0,
)


def costs_for(target: Target) -> Costs:
    return WIDE if target.lanes == 16 else NARROW
