"""The ways in which processors multiply integers, and which of them a precision permits."""

import numpy as np
from numpy.typing import NDArray

from darkpy.graph import Array
from darkpy.paths.engine import PRECISIONS, Precision
from darkpy.paths.fused.ir.values import Index, Ptr, Vec, known
from darkpy.paths.fused.ir.vector import Sum
from darkpy.paths.fused.kernels.arithmetic.floats import FLOAT32, Ahead, Arithmetic
from darkpy.paths.fused.kernels.arithmetic.integers import MOST_SUM, TINY, Integers
from darkpy.paths.fused.kernels.arithmetic.paired import Paired
from darkpy.paths.fused.kernels.base import ceil_div
from darkpy.paths.fused.target import Target

# LLVM's names for x86's instructions, by the words in a vector.
PMADDWD = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}
PMADDUBSW = {4: "ssse3.pmadd.ub.sw.128", 8: "avx2.pmadd.ub.sw", 16: "avx512.pmaddubs.w.512"}


def _call(like: Vec, name: str, *operands: Vec) -> Vec:
    return like.made(like.fn.intrinsic(like.type, name, *map(str, operands)))


class Pmaddwd(Integers):
    """Every x86 processor: two int16 products and their sum in each word. Adding it is a second step."""

    precision, per_word, spare = "int16", 2, 2

    def add_products(self, total: Vec, inputs: Vec, weights: Vec) -> Vec:
        return total + _call(total, f"x86.{PMADDWD[total.lanes]}", inputs.view("i16"), weights.view("i16"))


class Vpdpwssd(Integers):
    """AVX-512 VNNI and AVX-VNNI: two int16 products added to each word."""

    precision, per_word = "int16", 2

    def add_products(self, total: Vec, inputs: Vec, weights: Vec) -> Vec:
        return _call(total, f"x86.avx512.vpdpwssd.{32 * total.lanes}", total, inputs, weights)


class PairedVpdpwssd(Paired, Vpdpwssd):
    """The same instruction, with AMD's adders taking a third of its work."""


class Vpdpbusd(Integers):
    """AVX-512 VNNI and AVX-VNNI: four products of an unsigned and a signed byte added to each word."""

    precision, per_word, signed = "int8", 4, False

    def add_products(self, total: Vec, inputs: Vec, weights: Vec) -> Vec:
        return _call(total, f"x86.avx512.vpdpbusd.{32 * total.lanes}", total, inputs, weights)


class Sdot(Integers):
    """NEON with dot products: four products of signed bytes added to each word."""

    precision, per_word = "int8", 4

    def add_products(self, total: Vec, inputs: Vec, weights: Vec) -> Vec:
        return _call(total, "aarch64.neon.sdot.v4i32.v16i8", total, inputs.view("i8"), weights.view("i8"))


RUN = 4  # words
MOST_RUN = 128  # 255 times this still fits an int16


class Pmaddubsw(Integers):
    """x86 without VNNI: two products of an unsigned and a signed byte in each half of a word, in 16 bits.

    Widening each of those to 32 bits would cost as much as int16 does. So they are added up in 16 bits over a
    run of four words, and widened once. The eight weights that meet in such a sum are scaled so that neither
    the positive nor the negative ones add up to more than 128, and so no input can saturate or overflow it.

    That would leave few bits, if a whole filter had one scale. But `pmaddwd`, which widens, multiplies too.
    So each eight weights have a whole-number factor of their own, in a fifth row after each run.
    """

    precision, per_word, at_a_time, spare, signed = "int8", 4, RUN, 2, False
    sums_in_memory = True  # the registers are for the 16-bit sums

    def matrix_rows(self, depth: int) -> int:
        return super().matrix_rows(ceil_div(depth, RUN) * (RUN + 1))

    def round_weights(self, planes: Array, out: NDArray[np.int32]) -> tuple[Array, Array]:
        _, depth, filters = planes.shape
        runs = ceil_div(depth, RUN)
        if depth % RUN:
            planes = np.pad(planes, [(0, 0), (0, runs * RUN - depth), (0, 0)])
        eights = planes.reshape(2, 2, runs, RUN, filters)  # half of the word, byte of that half, run, word
        magnitudes = sum(np.abs(eights[:, byte, :, word]) for byte in range(2) for word in range(RUN))
        larger_side = (magnitudes + np.abs(eights.sum(axis=(1, 3)))) / 2
        steps = larger_side / (MOST_RUN - RUN)  # rounding may add half to each of the eight
        most_factor = min(2**15 - 1, MOST_SUM // (255 * MOST_RUN * 2 * runs))
        scales = np.maximum(steps.max(axis=(0, 1)), TINY) / most_factor
        factors = np.ceil(steps / scales).clip(1, most_factor)
        np.rint(np.multiply(eights, (1 / (factors * scales))[:, None, :, None], out=eights), out=eights)

        rows = out.reshape(runs, RUN + 1, filters)
        self.store(eights.reshape(4, runs, RUN, filters), rows[:, :RUN])
        Pmaddwd().store(factors, rows[:, RUN])
        return scales, (eights.sum(axis=(1, 3)) * factors).sum(axis=(0, 1))

    def accumulate(
        self, sums: list[list[Sum]], rows: list[Ptr], matrix: Ptr, depth: Index, ahead: Ahead | None
    ) -> None:
        fn, lanes, panel = matrix.fn, sums[0][0].lanes, len(sums[0]) * sums[0][0].lanes
        for run in fn.loop(ceil_div(known(depth), RUN)):
            weights = matrix + run * ((RUN + 1) * panel)
            if ahead:
                ahead.after(run * (RUN + 1)).prefetch(RUN + 1)
            narrow: dict[Sum, Vec] = {}
            for k in range(RUN):
                for total, inputs, weight in self.operands(
                    sums, [row + run * RUN for row in rows], weights, k
                ):
                    like = fn.constant(0, 2 * lanes, "i16")
                    pairs = _call(like, f"x86.{PMADDUBSW[lanes]}", inputs.view("i8"), weight.view("i8"))
                    pairs = narrow[total] + pairs if k else pairs
                    # If LLVM regrouped a + b + c + d in pairs, the sums would no longer fit the registers.
                    narrow[total] = pairs.fenced() if k == 2 else pairs
            factors = [
                (weights + RUN * panel + lane).load(2 * lanes, "i16") for lane in range(0, panel, lanes)
            ]
            for totals in sums:
                for total, factor in zip(totals, factors, strict=True):
                    total.set(Pmaddwd().add_products(total.get(), narrow[total], factor))


def permitted(target: Target, precision: Precision) -> list[Arithmetic]:
    """What this processor can do that is no coarser than `precision`, finest first."""
    integers: list[Arithmetic]
    if target.arm:  # its int16 is no faster than its float32
        integers = [Sdot()] if target.has("dotprod") else []
    elif target.has("avx512vnni") or (target.has("avxvnni") and target.lanes < 16):
        amd = target.has("sse4a")  # nobody else has these instructions
        integers = [Vpdpwssd(), *[PairedVpdpwssd()] * amd, Vpdpbusd()]
    else:
        integers = [Pmaddwd(), Pmaddubsw()] if target.has("ssse3") else [Pmaddwd()]
    allowed = PRECISIONS[: PRECISIONS.index(precision) + 1]
    return [each for each in (FLOAT32, *integers) if each.precision in allowed]
