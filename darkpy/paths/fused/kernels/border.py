"""The zeros around a tensor that a convolution reads. Its memory held another tensor before."""

from dataclasses import dataclass

from darkpy.paths.fused.kernels.base import Call, Kernel, Wrapper


@dataclass(frozen=True)
class Border(Kernel):
    """A unit is a row, the border's own included."""

    family = "border"
    sides: tuple[int, int, int, int]  # top, bottom, left, right
    lanes: int

    @property
    def units(self) -> int:
        return self.sides[0] + self.out.shape.height + self.sides[1]

    @property
    def by_rows(self) -> bool:
        return False

    @property
    def cycles(self) -> int:
        return 0

    def emit(self, call: Call) -> None:
        fn, (_, height, width), (top, _, left, right) = call.fn, self.out.shape, self.sides
        y = call.unit - top

        def clear(x: int, pixels: int) -> None:
            for block in fn.loop(self.out.row // self.out.blocks if self.out.blocks else 1):
                start = self.out.flat.at(call.out, y, x) + block * self.out.blocks
                for v in fn.loop(pixels * self.out.pixel // self.lanes):
                    (start + v * self.lanes).store(fn.constant(0, self.lanes))

        clear(-left, left)
        clear(width, right)
        for outside in y < 0, y > height - 1:
            with fn.when(outside):
                clear(0, width)


@dataclass(frozen=True)
class Bordered(Wrapper):
    """A kernel whose units also clear their share of the border of the buffer that it writes to."""

    inner: Kernel
    border: Border
    first: int  # the output's first channel in that buffer

    @property
    def stages(self) -> tuple[Kernel, ...]:
        return self.inner.stages

    @property
    def scratch(self) -> int:
        return self.inner.scratch

    def units_for(self, threads: int) -> int:
        return self.inner.units_for(threads)

    def emit(self, call: Call) -> None:
        start, end = ((call.unit + i) * self.border.units // call.units for i in (0, 1))
        for row in call.fn.loop(end - start):
            self.border.emit(call._replace(unit=start + row, out=self.out.at(call.out, 0, 0, -self.first)))
        self.inner.emit(call)
