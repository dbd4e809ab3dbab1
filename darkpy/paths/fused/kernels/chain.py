"""Several kernels as one, with only a few rows of each tensor between them alive at a time.

Those rows lie in a ring in the thread's own scratch, so they stay in its cache, and no thread waits for
another between the stages. A thread that goes on from its last unit finds the shared rows still there.
One that starts afresh computes them again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, islice

from darkpy.paths.fused.ir.values import Index, greatest, known, least
from darkpy.paths.fused.kernels.base import LINE, Call, Kernel, Layout, Wrapper, round_up
from darkpy.paths.fused.kernels.border import Border


def ring_rows(stages: tuple[Kernel, ...]) -> list[int]:
    """The rows that one unit needs of each stage's source, from the second stage on."""
    rows = [stages[-1].rows_read]
    for stage in stages[-2:0:-1]:
        rows.insert(0, known(stage.reads(rows[0] - 1, stage.units)[1] - stage.reads(0, stage.units)[0]))
    return rows


@dataclass(frozen=True)
class Chain(Wrapper):
    """The last stage runs as usual. Before each of its units, the others compute the rows that it needs."""

    links: tuple[Kernel, ...]
    borders: tuple[Border, ...]  # around the tensors between them

    @property
    def stages(self) -> tuple[Kernel, ...]:
        return self.links

    @property
    def rings(self) -> list[Layout]:
        pairs = zip(self.borders, ring_rows(self.stages), strict=True)
        return [border.out._replace(ring=rows) for border, rows in pairs]

    @property
    def _starts(self) -> list[int]:
        """Where each ring starts in the scratch, and then where they all end.

        Before them lies the last stage's own room, and then one that the other stages take turns to use.
        """
        sizes = (round_up(ring.ring * ring.row >> ring.half, LINE) + LINE for ring in self.rings)
        shared = max(stage.scratch for stage in self.stages[:-1])
        return list(accumulate(sizes, initial=self._shared_room + round_up(shared, LINE)))

    @property
    def _shared_room(self) -> int:
        return round_up(self.stages[-1].scratch, LINE)

    @property
    def scratch(self) -> int:
        return self._starts[-1]

    def units_for(self, threads: int) -> int:
        return self.units if self.by_rows else self.stages[-1].units_for(threads)

    def spans(self, unit: Index, units: Index) -> list[tuple[Index, Index]]:
        """For each ring, the first row that a unit needs and the row after its last."""
        spans = [self.stages[-1].reads(unit, units)]
        for stage in self.stages[-2:0:-1]:
            first, end = greatest(spans[0][0], 0), least(spans[0][1], stage.out.shape.height)
            spans.insert(0, (stage.reads(first, stage.units)[0], stage.reads(end - 1, stage.units)[1]))
        return spans

    def calls(self, call: Call) -> Iterator[tuple[Kernel, Call]]:
        """Each stage, changed to read and write the rings, with its own share of the call's addresses."""
        layouts, origins = [self.source, *self.rings, self.out], [call.source]
        for start, border in zip(self._starts, self.borders, strict=False):
            origins.append(border.out.at(call.scratch + start, 0, border.sides[2]))
        origins.append(call.out)
        extras = iter(call.extras)
        for i, stage in enumerate(self.stages):
            own = call._replace(source=origins[i], out=origins[i + 1], extras=[*islice(extras, stage.extras)])
            own = own._replace(
                packed=call.packed + self.packed_starts[i], units=stage.units if stage.by_rows else call.units
            )
            yield replace(stage, source=layouts[i], out=layouts[i + 1]), own

    def emit(self, call: Call) -> None:
        fn, (*producers, (last, last_call)) = call.fn, self.calls(call)
        wanted, left = (self.spans(unit, call.units) for unit in (call.unit, greatest(call.previous, 0)))
        follows = least(call.previous + 1, 1) * least(greatest(call.unit - call.previous, 0), 1)  # 0 or 1
        for i, (stage, own) in enumerate(producers):
            (first, end), border = wanted[i], replace(self.borders[i], out=stage.out)
            first += follows * greatest(left[i][1] - first, 0)  # skip what the last unit left in the ring
            for y in (first + row for row in fn.long_loop(end - first)):
                if any(border.sides):
                    border.emit(own._replace(unit=y + border.sides[0]))
                with fn.when(y > -1), fn.when(y < stage.out.shape.height):
                    stage.emit(own._replace(unit=y, previous=-1, scratch=call.scratch + self._shared_room))
        last.emit(last_call)
