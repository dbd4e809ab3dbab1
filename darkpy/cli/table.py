"""Plain-text tables."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# A cell that is aligned to the right: a number with an optional unit, a dash, or nothing.
NUMBER = re.compile(r"([-+]?\d[\d,.]*(e[-+]?\d+)?( ?[A-Za-z%]{1,3})?|-)?")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, numbers to the right and words to the left, with no final newline."""
    columns = [_aligned([str(cell) for cell in column]) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _aligned(cells: list[str]) -> list[str]:
    numeric, widest = all(NUMBER.fullmatch(cell) for cell in cells[1:]), max(map(_width, cells))
    gaps = (" " * (widest - _width(cell)) for cell in cells)
    return [gap + cell if numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)]


def _width(text: str) -> int:
    """In a terminal, an East Asian character fills two columns and a combining accent none."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
