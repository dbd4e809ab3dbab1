"""The convolution that feeds a head. In most rows no objectness passes, and their classes are never read."""

from dataclasses import dataclass, fields, replace

from darkpy.graph import Array
from darkpy.paths.fused.ir.values import equal, unequal
from darkpy.paths.fused.ir.vector import Counter
from darkpy.paths.fused.kernels.base import Call
from darkpy.paths.fused.kernels.direct import Direct


@dataclass(frozen=True)
class Gated(Direct):
    """Computes a row's objectness first, and its other channels only if some objectness is high enough.

    Its extra is the address of one float, the floor: objectness at or below that cannot give a box. If the
    address is null, every row is computed in full. Its constants end with a copy of the objectness filters.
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
        fn, (floor,), shut = call.fn, call.extras, Counter(call.fn, 0)
        self.round_windows(call, call.unit, 1)
        with fn.when(unequal(floor.address(), 0)):
            self.probe.part_of_row(call._replace(packed=call.packed + super().packed))
            shut.set(1)
            for x in fn.loop(self.out.shape.width):
                pixel = self.out.at(call.out, call.unit, x)
                values = [(pixel + i).load(1) for i in range(len(self.gates))]
                for gate, value in zip(self.gates, values, strict=True):
                    (pixel + gate).store(value)
                    with fn.when(value.exceeds(floor.load(1))):
                        shut.set(0)
        with fn.when(equal(shut.get(), 0)):
            self.part_of_row(call)
