"""The convolution that feeds a head. Few objectnesses pass, and the other slots are never read."""

from dataclasses import dataclass, fields, replace

from darkpy.graph import Array
from darkpy.paths.fused.ir.values import Index, equal, unequal
from darkpy.paths.fused.ir.vector import Counter
from darkpy.paths.fused.kernels.arithmetic.floats import Ahead
from darkpy.paths.fused.kernels.base import Call
from darkpy.paths.fused.kernels.direct import Direct


@dataclass(frozen=True)
class Gated(Direct):
    """Computes a row's objectness first, and its other channels only in tiles where some is high enough.

    Its extra is the address of one float, the floor: objectness at or below that cannot give a box. If the
    address is null, every tile is computed in full. Its constants end with a copy of the objectness filters.
    """

    gates: tuple[int, ...]  # the channels of objectness, at most a vector of them

    @property
    def probe(self) -> Direct:
        """The gates alone, written to the first lanes of each pixel."""
        whole = Direct(**{field.name: getattr(self, field.name) for field in fields(Direct)})
        out = self.out._replace(shape=self.out.shape._replace(channels=len(self.gates)))
        return replace(whole, out=out, vectors=1, pixels=10)

    @property
    def extras(self) -> int:
        return 1

    @property
    def packed(self) -> int:
        return super().packed + self.probe.packed

    def units_for(self, threads: int) -> int:
        return self.units

    def pack_filters(self, weights: Array, gain: Array, bias: Array, out: Array) -> None:
        super().pack_filters(weights, gain, bias, out)
        gates = list(self.gates)
        self.probe.pack_filters(weights[gates], gain[gates], bias[gates], out[super().packed :])

    def emit(self, call: Call) -> None:
        call = call._replace(units=self.units)
        self.round_windows(call, call.unit, 1)
        with call.fn.when(unequal(call.extras[0].address(), 0)):
            self.probe.part_of_row(call._replace(packed=call.packed + super().packed))
            for x in call.fn.loop(self.out.shape.width):
                pixel = self.out.at(call.out, call.unit, x)
                values = [(pixel + i).load(1) for i in range(len(self.gates))]
                for gate, value in zip(self.gates, values, strict=True):
                    (pixel + gate).store(value)
        self.part_of_row(call)

    def tile(self, call: Call, y: Index, xs: list[Index], panel: Index, ahead: Ahead | None) -> None:
        fn, (floor,), shut = call.fn, call.extras, Counter(call.fn, 0)
        with fn.when(unequal(floor.address(), 0)):
            shut.set(1)
            for i in fn.loop(len(xs)):
                for gate in self.gates:
                    with fn.when(self.out.at(call.out, y, xs[0] + i, gate).load(1).exceeds(floor.load(1))):
                        shut.set(0)
        with fn.when(equal(shut.get(), 0)):
            super().tile(call, y, xs, panel, ahead)
