"""Several kernels as one, with only a few rows of each tensor between them alive at a time.

Those rows lie in a ring in the thread's own scratch, so they stay in its cache, and no thread waits for
another between the stages. A thread that goes on from its last unit finds the shared rows still there.
One that starts afresh computes them again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, islice

from darkpy.paths.fused.ir.values import Index, Ptr, greatest, least
from darkpy.paths.fused.kernels.base import LINE, Call, Kernel, Wrapper, round_up
from darkpy.paths.fused.kernels.border import Border
from darkpy.paths.fused.kernels.rings import Ring, rings_between


@dataclass(frozen=True)
class Chain(Wrapper):
    """The last stage runs as usual. Before a stage does a unit, the one before it makes the rows for that."""

    links: tuple[Kernel, ...]
    borders: tuple[Border, ...]  # around the tensors between them

    @property
    def stages(self) -> tuple[Kernel, ...]:
        return self.links

    @cached_property
    def rings(self) -> list[Ring]:
        return rings_between(self.stages, self.borders)

    @property
    def _starts(self) -> list[int]:
        """Where each ring starts in the scratch, and then where they all end.

        Before them lie the last stage's own room, one that the other stages take turns to use, and the number
        of each ring's next row.
        """
        numbers = round_up(2 * len(self.rings), LINE)
        return list(accumulate((ring.words for ring in self.rings), initial=self._next_rows + numbers))

    @property
    def _shared_room(self) -> int:
        return round_up(self.stages[-1].scratch, LINE)

    @property
    def _next_rows(self) -> int:
        return self._shared_room + round_up(max(stage.scratch for stage in self.stages[:-1]), LINE)

    @property
    def scratch(self) -> int:
        return self._starts[-1]

    def units_for(self, threads: int) -> int:
        return self.units if self.by_rows else self.stages[-1].units_for(threads)

    def first_rows(self, call: Call) -> list[Index]:
        """For each ring, the first row that a unit needs."""
        rows = [self.stages[-1].reads(call.unit, call.units)[0]]
        for stage in self.stages[-2:0:-1]:
            rows.insert(0, stage.reads(greatest(rows[0], 0), stage.units)[0])
        return rows

    def origin(self, call: Call, i: int, y: Index) -> Ptr:
        """The origin of ring i, at the time when row y is written to it or read."""
        ring, writer = self.rings[i], self.stages[i]
        if not ring.in_place:
            return ring.layout.flat.at(call.scratch + self._starts[i], 0, ring.left)
        host, oldest = self.rings[i - 1], writer.reads(y, writer.units)[0]
        return host.layout.flat.at(self.origin(call, i - 1, y), oldest, -host.left)

    def calls(self, call: Call) -> Iterator[tuple[Kernel, Call]]:
        """Each stage, changed to read and write the rings, with its own share of the call's addresses."""
        layouts, extras = [self.source, *(ring.layout for ring in self.rings), self.out], iter(call.extras)
        for i, stage in enumerate(self.stages):
            own = call._replace(
                units=stage.units if stage.by_rows else call.units,
                packed=call.packed + self.packed_starts[i],
                extras=[*islice(extras, stage.extras)],
            )
            yield replace(stage, source=layouts[i], out=layouts[i + 1]), own

    def emit(self, call: Call) -> None:
        fn, stages = call.fn, list(self.calls(call))
        next_rows = [(call.scratch + self._next_rows).entry(i) for i in range(len(self.rings))]
        follows = least(call.previous + 1, 1) * least(greatest(call.unit - call.previous, 0), 1)  # 0 or 1
        for cell, first in zip(next_rows, self.first_rows(call), strict=True):
            cell.store_int(greatest(first, first * (1 - follows) + cell.load_int() * follows))

        def run(i: int, own: Call) -> None:
            """One unit of stage i."""
            stage = stages[i][0]
            if i:
                first, end = stage.reads(own.unit, own.units)
                fill(i - 1, end)
                own = own._replace(source=self.origin(call, i - 1, first))
            stage.emit(own)

        def fill(i: int, end: Index) -> None:
            """Make ring i's rows, up to `end`."""
            (stage, own), first = stages[i], next_rows[i].load_int()
            border = replace(self.borders[i], out=stage.out)
            own = own._replace(previous=-1, scratch=call.scratch + self._shared_room)
            for y in (first + step for step in fn.long_loop(end - first)):
                next_rows[i].store_int(y + 1)
                row = own._replace(unit=y, out=self.origin(call, i, y))
                if any(border.sides):
                    border.emit(row._replace(unit=y + border.sides[0]))
                with fn.when(y > -1), fn.when(y < stage.out.shape.height):
                    run(i, row)

        run(len(self.rings), stages[-1][1])
