"""Small constant matrices applied to vectors, with the sums that their symmetry shares."""

from collections.abc import Iterator

from darkpy.paths.fused.ir.values import Vec
from darkpy.paths.fused.kernels.winograd.cook_toom import Matrix

Terms = list[tuple[float, Vec]]


def _total(terms: Terms) -> Vec:
    """A weighted sum. It starts from a term of weight 1 where there is one, which saves a product."""
    (weight, total), *rest = sorted((term for term in terms if term[0]), key=lambda term: term[0] != 1)
    total = total if weight == 1 else total * weight
    for weight, x in rest:
        total = total + x if weight == 1 else total - x if weight == -1 else x.times_plus(weight, total)
    return total


def _mirrored(a: list[float], b: list[float]) -> bool:
    """Whether two rows or columns differ in signs alone, as those of opposite points do."""
    return a != b and [abs(x) for x in a] == [abs(x) for x in b]


def families(matrix: Matrix) -> Iterator[tuple[int, Matrix]]:
    """The rows in order, mirrored neighbours together, each family with the index of its first row."""
    i = 0
    while i < len(matrix):
        size = 1 + (i + 1 < len(matrix) and _mirrored(matrix[i], matrix[i + 1]))
        yield i, matrix[i : i + size]
        i += size


def spread(matrix: Matrix, xs: list[Vec]) -> list[Vec]:
    """matrix @ xs, where mirrored rows are one part plus and minus another."""
    results: list[Vec] = []
    for _, (row, *mirror) in families(matrix):
        terms = list(zip(row, xs, strict=True))
        if not mirror:
            results.append(_total(terms))
            continue
        same = _total([term for term, other in zip(terms, mirror[0], strict=True) if term[0] == other])
        flipped = [term for term, other in zip(terms, mirror[0], strict=True) if term[0] != other]
        factor = flipped[-1][0]
        part = _total([(weight / factor, x) for weight, x in flipped])
        results += [_total([(1, same), (sign * factor, part)]) for sign in (1, -1)]
    return results


def gather(matrix: Matrix, xs: list[Vec]) -> list[Vec]:
    """matrix @ xs, where mirrored columns need only the sum and the difference of their two inputs."""
    rows: list[Terms] = [[] for _ in matrix]
    for j, (column, *mirror) in families([list(column) for column in zip(*matrix, strict=True)]):
        for i, terms in enumerate(rows):
            x = xs[j] if not mirror else xs[j] + xs[j + 1] if column[i] == mirror[0][i] else xs[j] - xs[j + 1]
            terms.append((column[i], x))
    return [_total(terms) for terms in rows]
