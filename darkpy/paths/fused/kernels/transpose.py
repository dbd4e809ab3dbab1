"""Between the caller's planes and channels last."""

from dataclasses import dataclass

from darkpy.paths.fused.ir.values import Vec, least
from darkpy.paths.fused.kernels.base import Call, Kernel, ceil_div, power_below


def interleave(vectors: list[Vec]) -> list[Vec]:
    """Lane 0 of every vector, then lane 1, and so on, cut into vectors again. For a square, its transpose."""
    lanes, half = vectors[0].lanes, len(vectors) // 2
    zipped = [lane + which * lanes for lane in range(lanes) for which in (0, 1)]
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [a.pick(part, b) for a, b in pairs for part in (zipped[:lanes], zipped[lanes:])]
    return vectors


@dataclass(frozen=True)
class Transpose(Kernel):
    """A copy from a planar layout or to one, in square blocks of channels and pixels."""

    family = "transpose"
    most_lanes: int

    @property
    def rows_read(self) -> int:
        return 1

    def emit(self, call: Call) -> None:
        fn, y, (channels, _, width) = call.fn, call.unit, self.out.shape
        side = power_below(min(self.most_lanes, channels, width))
        for v in fn.long_loop(ceil_div(channels, side)):
            for block in fn.long_loop(ceil_div(width, side)):
                channel, x = least(v * side, channels - side), least(block * side, width - side)
                # A vector runs along one axis, and the next vector lies a step along the other.
                source, out = self.source.at(call.source, y, x, channel), self.out.at(call.out, y, x, channel)
                read, write = (max(layout.pixel, layout.channel) for layout in (self.source, self.out))
                for i, vector in enumerate(interleave([(source + i * read).load(side) for i in range(side)])):
                    (out + i * write).store(vector)
                    if self.out.channel > 1:  # the processor cannot follow so many planes by itself
                        (out + i * write + width + (side - 1)).prefetch(write=True)
