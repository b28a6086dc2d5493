"""Small dense matrices of traced values, as lists of rows."""

from collections.abc import Iterable
from dataclasses import make_dataclass
from functools import cache
from typing import Any, TypeAlias

from surefoot.compiler import Real, lookup, real, where
from surefoot.compiler.memory import Row
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix

Vector: TypeAlias = list[Real]
Matrix: TypeAlias = list[Vector]


def entries(vector: Force | Motion, size: int) -> Vector:
    """A `size` of 3 leaves out the angular part."""
    return [*vector][-size:]


def as_force(vector: Vector) -> Force:
    return Force.of([real(0)] * (6 - len(vector)) + vector)


def rows_of(matrix: SpatialMatrix, size: int) -> Matrix:
    return [entries(row, size) for row in matrix.transposed][-size:]


def as_spatial(matrix: Matrix) -> SpatialMatrix:
    rows: Matrix = [[real(0)] * 6] * (6 - len(matrix)) + matrix
    return SpatialMatrix(*map(as_force, rows)).transposed


def transposed(matrix: Matrix) -> Matrix:
    return [list(column) for column in zip(*matrix, strict=True)]


def dot(a: Iterable[Real], b: Iterable[Real]) -> Real:
    """Over as many entries as both have."""
    return sum((x * y for x, y in zip(a, b, strict=False)), real(0))


def less(total: Real, a: Iterable[Real], b: Iterable[Real]) -> Real:
    """`total − a · b`, in fused operations."""
    for x, y in zip(a, b, strict=False):
        total -= x * y
    return total


def factorise(matrix: Matrix) -> tuple[Matrix, Real]:
    """L and U in one, with 1 / U on the diagonal, and the determinant's sign. No pivoting."""
    rows, sign = [list(row) for row in matrix], real(1)
    for k, own in enumerate(rows):
        sign, own[k] = where(own[k] < 0, -sign, sign), 1 / own[k]
        for row in rows[k + 1 :]:
            row[k] *= own[k]
            row[k + 1 :] = [x - row[k] * y for x, y in zip(row[k + 1 :], own[k + 1 :], strict=True)]
    return rows, sign


def solve(factors: Matrix, vector: Vector) -> Vector:
    half: Vector = []
    for row, value in zip(factors, vector, strict=True):
        half.append(less(value, row, half))
    found: Vector = []
    for k in reversed(range(len(vector))):
        found.insert(0, less(half[k], factors[k][k + 1 :], found) * factors[k][k])
    return found


@cache
def _record(count: int) -> Any:
    return make_dataclass(f"Numbers{count}", [(f"entry{k}", Real) for k in range(count)])


class Matrices:
    """A lookup of matrices whose rows have these `lengths`."""

    def __init__(self, lengths: Iterable[int], rows: str) -> None:
        self._lengths = list(lengths)
        self._record = _record(sum(self._lengths))
        self._array = lookup(self._record, rows)

    def __getitem__(self, row: Row) -> Matrix:
        values = iter(vars(self._array[row]).values())
        return [[next(values) for _ in range(length)] for length in self._lengths]

    def __setitem__(self, row: Row, matrix: Matrix) -> None:
        self._array[row] = self._flat(matrix)

    def add(self, row: Row, matrix: Matrix) -> None:
        self._array.add(row, self._flat(matrix))

    def _flat(self, matrix: Matrix) -> Any:
        return self._record(*(value for row in matrix for value in row))


class Vectors:
    def __init__(self, size: int, rows: str) -> None:
        self._rows = Matrices([size], rows)

    def __getitem__(self, row: Row) -> Vector:
        return self._rows[row][0]

    def __setitem__(self, row: Row, vector: Vector) -> None:
        self._rows[row] = [vector]

    def add(self, row: Row, vector: Vector) -> None:
        self._rows.add(row, [vector])
