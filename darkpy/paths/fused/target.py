"""The one description of a processor that lane counts, tile sizes and instructions come from."""

from typing import NamedTuple


class Target(NamedTuple):
    name: str
    lanes: int  # floats in a vector
    registers: int  # vector registers
    level2: int  # floats that a core's second-level cache can be counted on to hold
    triple: str = ""  # LLVM's names for the machine
    cpu: str = ""
    features: str = ""

    @property
    def arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    def lanes_for(self, channels: int) -> int:
        """A narrower vector for a thin tensor, which then takes less memory."""
        return min(self.lanes, max(4, 1 << (channels - 1).bit_length()))


AVX512 = Target("AVX-512", 16, 32, 256 << 10)
AVX2 = Target("AVX2", 8, 16, 128 << 10)
SSE = Target("SSE", 4, 16, 64 << 10)
NEON = Target("NEON", 4, 32, 128 << 10)


def describe(triple: str, cpu: str, features: str) -> Target:
    bare = SSE._replace(triple=triple, features=features)
    kind = NEON if bare.arm else AVX512 if bare.has("avx512vl") else AVX2 if bare.has("avx2") else SSE
    return kind._replace(triple=triple, cpu=cpu, features=features)
