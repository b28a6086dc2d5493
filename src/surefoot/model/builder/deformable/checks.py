"""Check a user's mesh or material, and name what is wrong with it."""

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats, Integers
from surefoot.errors import ArgumentError, ModelError
from surefoot.geometry.elements import longest_edges, measures
from surefoot.model.builder.parts import Deformable
from surefoot.model.table import LARGEST_PARAMETER

MAX_VERTICES, MAX_ELEMENTS = 50_000, 300_000
_FLATTEST = 1e-6  # an element's area or volume, over that of a square or cube on its longest edge
_SHORTEST = 1e-6  # m
_ELEMENTS = {2: ("segment", "length"), 3: ("triangle", "area"), 4: ("tetrahedron", "volume")}


def checked_points(subject: str, given: ArrayLike) -> Floats:
    if (
        isinstance(given, Sized)
        and getattr(given, "shape", None) != ()
        and len(given) > MAX_VERTICES
    ):
        raise ArgumentError(f"{subject} has {len(given):,} rows, and the limit is {MAX_VERTICES:,}")
    points = checks.numbers(subject, given, 3 * MAX_VERTICES)
    if points.ndim != 2 or points.shape[1] != 3 or len(points) < 2:
        raise ArgumentError(f"{subject} must have shape (2 or more, 3), not {points.shape}")
    for row in np.flatnonzero(~(np.abs(points) < LARGEST_PARAMETER).all(axis=1))[:1]:
        raise ArgumentError(f"{subject}[{row}] must be finite, not {points[row].tolist()}")
    return points.astype(np.float64)


def checked_indices(subject: str, given: ArrayLike, count: int) -> Integers:
    """Indices into `count` vertices, in an array of any shape."""
    return checks.indices(subject, checks.numbers(subject, given, 4 * MAX_ELEMENTS), count)


def checked_elements(subject: str, points: Floats, given: ArrayLike, corners: int) -> Integers:
    kind, measure = _ELEMENTS[corners]
    elements = checked_indices(f"{subject}: the vertices of each {kind}", given, len(points))
    if elements.ndim != 2 or elements.shape[1] != corners or not len(elements):
        wanted = f"(1 or more, {corners})"
        raise ArgumentError(f"{subject}: its mesh must have shape {wanted}, not {elements.shape}")

    def refuse(is_wrong: Any, fault: str) -> None:
        for row in (rows := np.flatnonzero(is_wrong))[:1]:
            more = f"; {len(rows)} of {len(elements)} are so" * (len(rows) > 1)
            own = f"{kind} {row}, of vertices {elements[row].tolist()},"
            raise ModelError(f"{subject}: {own} {fault}{more}")

    sizes, edges = measures(points, elements), longest_edges(points, elements)
    is_flat = (np.abs(sizes) <= _FLATTEST * edges ** (corners - 1)) | (edges < _SHORTEST)
    refuse(is_flat, f"is degenerate: it has no {measure}")
    refuse(sizes < 0, "is inverted: swap two of its vertices")
    _, firsts = np.unique(np.sort(elements, axis=1), axis=0, return_index=True)
    refuse(~np.isin(np.arange(len(elements)), firsts), "repeats an earlier one")
    for unused in np.setdiff1d(np.arange(len(points)), elements)[:1]:
        raise ModelError(f"{subject}: vertex {unused} is in no {kind}")
    return elements


def checked_material(
    subject: str, colour: ArrayLike, self_collision: bool, **values: Any
) -> dict[str, Any]:
    """The checked fields of a `Deformable`, other than its mesh."""
    for name, value in values.items():
        if value is None:  # `checked` would let it pass, but no default can be worked out
            checks.number(f"{subject}: {name}", values[name])
    found = Deformable.checked(subject, {}, **values)
    return found | {
        "built_density": found["density"],
        "colour": checks.colour(f"{subject}: colour", colour, 3),
        "self_collision": checks.flag(f"{subject}: self_collision", self_collision),
    }
