"""Small constant matrices applied to vectors, with the sums that their symmetry shares."""

from darkpy.paths.fused.cook_toom import Matrix
from darkpy.paths.fused.values import Vec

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


def spread(matrix: Matrix, xs: list[Vec]) -> list[Vec]:
    """matrix @ xs, where mirrored rows are one part plus and minus another."""
    results: list[Vec] = []
    while len(results) < len(matrix):
        row, *following = matrix[len(results) :]
        terms = list(zip(row, xs, strict=True))
        if following and _mirrored(row, following[0]):
            same = _total([term for term, other in zip(terms, following[0], strict=True) if term[0] == other])
            flipped = [term for term, other in zip(terms, following[0], strict=True) if term[0] != other]
            factor = flipped[-1][0]
            part = _total([(weight / factor, x) for weight, x in flipped])
            results += [_total([(1, same), (sign * factor, part)]) for sign in (1, -1)]
        else:
            results.append(_total(terms))
    return results


def gather(matrix: Matrix, xs: list[Vec]) -> list[Vec]:
    """matrix @ xs, where mirrored columns need only the sum and the difference of their two inputs."""
    columns = [list(column) for column in zip(*matrix, strict=True)]
    rows: list[Terms] = [[] for _ in matrix]
    j = 0
    while j < len(xs):
        paired = j + 1 < len(xs) and _mirrored(columns[j], columns[j + 1])
        for terms, row in zip(rows, matrix, strict=True):
            x = xs[j] if not paired else xs[j] + xs[j + 1] if row[j] == row[j + 1] else xs[j] - xs[j + 1]
            terms.append((row[j], x))
        j += 1 + paired
    return [_total(terms) for terms in rows]
