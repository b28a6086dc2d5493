"""Small dense matrices of traced values, as lists of rows."""

from collections.abc import Callable, Iterable
from dataclasses import make_dataclass
from functools import cache
from typing import Any, TypeAlias

from surefoot.compiler import Real, lookup, minimum, real, sqrt
from surefoot.compiler.memory import Row
from surefoot.physics.spatial import ArticulatedInertia, Force, Motion
from surefoot.physics.vectors import AXES, ZERO, Vec3

Vector: TypeAlias = list[Real]
Matrix: TypeAlias = list[Vector]  # a triangular or symmetric one has only its lower part

_UNITS = [Motion(axis, ZERO) for axis in AXES] + [Motion(ZERO, axis) for axis in AXES]


def entries(vector: Force | Motion, size: int = 6) -> Vector:
    """A `size` of 3 leaves out the angular part."""
    return [*vector.angular, *vector.linear][-size:]


def as_motion(vector: Vector) -> Motion:
    return Motion(Vec3(*vector[:-3]) if vector[:-3] else ZERO, Vec3(*vector[-3:]))


def matrix_of(linear_map: Callable[[Motion], Force], size: int = 6) -> Matrix:
    return transposed([entries(linear_map(unit), size) for unit in _UNITS[-size:]])


def between(curvature: ArticulatedInertia, offset: Vec3, size: int = 6) -> Matrix:
    """The impulse on a segment for the motion of one that is `offset` short of it."""
    return matrix_of(lambda motion: -1.0 * (curvature @ motion.at(offset)), size)


def lower(matrix: Matrix) -> Matrix:
    return [row[: k + 1] for k, row in enumerate(matrix)]


def transposed(matrix: Matrix) -> Matrix:
    return [list(column) for column in zip(*matrix, strict=True)]


def less(total: Real, a: Iterable[Real], b: Iterable[Real]) -> Real:
    """`total − a · b`, over as many entries as both have."""
    for x, y in zip(a, b, strict=False):
        total -= x * y
    return total


def cholesky(matrix: Matrix) -> tuple[Matrix, Real]:
    """L, with 1 / L on its diagonal, and the least pivot."""
    root: Matrix = []
    least = real(1)
    for row in lower(matrix):
        own = forwards(root, row[:-1])
        pivot = less(row[-1], own, own)
        least = minimum(pivot, least)
        root.append([*own, 1 / sqrt(pivot)])
    return root, least


def forwards(root: Matrix, vector: Vector) -> Vector:
    """L⁻¹ `vector`."""
    found: Vector = []
    for row, value in zip(root, vector, strict=True):
        found.append(less(value, row, found) * row[-1])
    return found


def backwards(root: Matrix, vector: Vector) -> Vector:
    """L⁻ᵀ `vector`."""
    found: Vector = []
    for k in reversed(range(len(vector))):
        found.insert(0, less(vector[k], (row[k] for row in root[k + 1 :]), found) * root[k][k])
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
