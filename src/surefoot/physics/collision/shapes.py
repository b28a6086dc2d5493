"""Shapes, as the points by which they can touch a plane.

Most are a fixed set of points with a radius: one for a sphere, two for a capsule, and the corners
of a box or a hull with radius zero. Those of a cylinder and an ellipsoid move as the shape tilts.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    argument,
    branch,
    detach,
    floor,
    function,
    loop,
    maximum,
    own_loop,
    scratch,
    sqrt,
    table,
    when,
    where,
)
from surefoot.model.geometries import Geometries
from surefoot.model.model import Model
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.rigid_bodies import RigidBodies
from surefoot.physics.vectors import Mat3, Pose, Vec3

# m. While a cylinder's rim dips less than this below its cap's centre, the cap counts as flat.
FLAT_CAP = 2e-4
ADHESION_FADE = 1e-4  # m: beyond the margin and the gap, adhesion falls to nothing over this

Row = TypeVar("Row", bound=Index | Real)


class _Outline(NamedTuple):
    extents: tuple[int | None, int | None, int | None]  # which entry of the size each one is
    rounded: bool  # whether the first entry of the size is a radius round each point
    points: list[tuple[float, ...]]  # in units of the extents


_DIAGONALS = itertools.product((-math.sqrt(0.5), math.sqrt(0.5)), repeat=2)
_CAP = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), *_DIAGONALS]
_OUTLINES = {
    "plane": _Outline((None, None, None), False, []),
    "sphere": _Outline((None, None, None), True, [(0, 0, 0)]),
    "capsule": _Outline((None, None, 1), True, [(0, 0, -1), (0, 0, 1)]),
    "cylinder": _Outline((0, 0, 1), False, [(x, y, z) for z in (-1, 1) for x, y in _CAP]),
    "ellipsoid": _Outline((0, 1, 2), False, [(0, 0, 0)]),
    "heightfield": _Outline((0, 1, 2), False, []),
    "mesh": _Outline((0, 1, 2), False, []),
    "box": _Outline((0, 1, 2), False, list(itertools.product((-1, 1), repeat=3))),
    "hull": _Outline((0, 1, 2), False, []),
}


@dataclass(slots=True)
class Height:
    """How far above a plane each point of a frame is, or will be: `origin + slope · point`."""

    origin: Real
    slope: Vec3

    def at(self, point: Vec3) -> Real:
        return self.origin + self.slope.dot(point)


@dataclass(slots=True)
class Solid:
    """A shape, placed in its rigid body."""

    centre: Vec3
    reach: Real  # the radius of a sphere that holds it
    axes: Mat3
    extents: Vec3
    radius: Real

    def seen(self, height: Height) -> Height:
        """Turn a height over the rigid body's frame into one over the shape's, less its radius."""
        return Height(height.at(self.centre) - self.radius, self.axes.transposed @ height.slope)

    def in_world(self, origin: Vec3, turn: Mat3) -> "Solid":
        """The same shape, for a rigid body with this origin and orientation."""
        centre = origin + turn @ self.centre
        return replace(self, centre=centre, axes=Mat3(*(turn @ axis for axis in self.axes)))

    def nearest_in_box(self, point: Vec3) -> Vec3:
        """The nearest point of the box of the extents. Both points are in the shape's frame."""
        axes = zip(point, self.extents, strict=True)
        return Vec3(*(where(abs(x) < half, x, where(x < 0, -half, half)) for x, half in axes))


class Shapes:
    def __init__(self, rigid_bodies: RigidBodies, parameters: dict[str, Array[Any]]) -> None:
        self._rigid_bodies, self._parameters = rigid_bodies, parameters
        self.solid = scratch(Solid, "nshape")
        self._chosen = scratch(Real, "nshape")  # its row of `Geometries`, or −1 if it is absent

    @staticmethod
    def points_of(forms: Geometries | Model) -> list[Floats]:
        hulls = np.split(forms.hull_vertices, forms.shape_vertex_start[1:-1])
        return [
            hulls[shape] if kind == "hull" else np.reshape(_OUTLINES[kind].points, (-1, 3))
            for shape, kind in enumerate(forms.shape_types)
        ]

    @staticmethod
    def tables(layout: Layout) -> Tables:
        types, forms = layout.model.shape_types, Geometries.of(layout.model)
        starts = np.cumsum([0, *map(len, points := Shapes.points_of(forms))])
        outlines = [_OUTLINES[kind] for kind in types]
        extents = [[[k == entry for entry in o.extents] for k in range(3)] for o in outlines]
        return {
            "shape_extents": np.array(extents, np.float64),
            "shape_is_rounded": np.array([outline.rounded for outline in outlines], np.float64),
            "shape_is_cylinder": np.array([kind == "cylinder" for kind in types], np.int64),
            "shape_is_ellipsoid": np.array([kind == "ellipsoid" for kind in types], np.int64),
            "shape_widest_margin": widest_margins(layout),
            "nspare": layout.model.nspare,
            "geometry_type": np.array([*map(list(_OUTLINES).index, forms.shape_types)], float),
            **runs("shape_first_point", starts),
            "points": np.concatenate([*points, np.zeros((1, 3))]),
        }

    @function
    def place(self) -> None:
        offset, orientation, size = (
            self._parameters[f"shape_{name}"] for name in ("offset", "orientation", "size")
        )
        for shape in loop(0, argument("nshape")):
            body = self._rigid_bodies.body_pose[table("shape_body", Index)[shape]]
            pose = body @ Pose(offset[shape], orientation[shape].normalised())
            extents = table("shape_extents", Mat3)[shape] @ size[shape]
            radius = table("shape_is_rounded", Real)[shape] * size[shape].x
            reach = detach(sqrt(extents.dot(extents)) + radius)
            self.solid[shape] = Solid(pose.position, reach, pose.rotation.matrix, extents, radius)
            self._choose(shape)

    def _choose(self, shape: Index) -> None:
        """Pick the shape's geometry, by the same rule as `model.geometries.chosen_rows`."""
        choice = floor(detach(self._parameters["shape_geometry"][shape]) + 0.5)
        self._chosen[shape] = where(choice == 0, shape.to_real(), -1)
        with when((choice > 0) & (choice <= argument("nspare").to_real())):
            row, types = argument("nshape").to_real() - 1 + choice, table("geometry_type", Real)
            self._chosen[shape] = where(types[row] == types[shape], row, -1)

    def rigid(self, shape: Index) -> Index:
        """The rigid body that a shape is fixed to."""
        return self._rigid_bodies.of_body[table("shape_body", Index)[shape]]

    def is_present(self, shape: Index) -> Mask:
        return self._chosen[shape] >= 0

    def geometry(self, shape: Index, features: Features) -> Index | Real:
        """A shape's row in the tables of geometries. An absent shape keeps its own row."""
        if not features.has_variants:
            return shape
        return where(self.is_present(shape), self._chosen[shape], shape.to_real())

    @staticmethod
    def margin(shape: Index) -> Real:
        return table("shape_widest_margin", Real)[shape]

    def semi_axes(self, shape: Index, point: Index) -> Vec3:
        """Those of the disc or ellipsoid round which a point moves, or zeros for a fixed point."""
        unit = table("points", Vec3)[point]
        is_ellipsoid, is_cylinder = (
            table(f"shape_is_{n}", Index)[shape].to_real() for n in ("ellipsoid", "cylinder")
        )
        across = where(abs(unit.x) + abs(unit.y) == 0, is_ellipsoid + is_cylinder, 0)
        return self.solid[shape].extents.stretched(Vec3(across, across, is_ellipsoid))

    @staticmethod
    def points(geometry: Row) -> Iterator[Row]:
        return run_of("shape_first_point", geometry)

    def locate(
        self, shape: Index, point: Index, height: Height, features: Features
    ) -> Iterator[Vec3]:
        """Yield where a point is in its shape's frame, once in each branch that can apply."""
        extents, unit = self.solid[shape].extents, table("points", Vec3)[point]
        is_cylinder = table("shape_is_cylinder", Index)[shape] > 0
        is_fixed = ~is_cylinder
        if features.has_ellipsoids:
            is_ellipsoid = table("shape_is_ellipsoid", Index)[shape] > 0
            is_fixed &= ~is_ellipsoid
            with branch(is_ellipsoid):
                yield on_ellipsoid(extents, height)
        with branch(is_fixed):
            yield unit.stretched(extents)
        with branch(is_cylinder):
            yield on_cap(unit, extents, height)


def extents_and_radius(kind: str, size: Floats) -> list[float]:
    """The three extents and the radius that `Shapes.place` makes of a shape's size."""
    outline = _OUTLINES[kind]
    return [*(0 if k is None else size[k] for k in outline.extents), outline.rounded * size[0]]


def runs(name: str, starts: Integers) -> Tables:
    """For `run_of`: where each geometry's rows of some table start, and where the last's end."""
    return {name: starts, f"own_{name}": starts.astype(float)}


def run_of(name: str, geometry: Row) -> Iterator[Row]:
    """Visit a geometry's rows in a table. An `Index` is all worlds', and a `Real` each one's."""
    if isinstance(geometry, Index):
        first = table(name, Index)
        yield from cast(Iterator[Row], loop(first[geometry], first[geometry + 1]))
        return
    start, stop = (table(f"own_{name}", Real)[as_real(geometry) + k] for k in (0, 1))
    for number in own_loop(stop - start):
        yield cast(Row, start + number.to_real())


def as_real(row: Index | Real) -> Real:
    return row.to_real() if isinstance(row, Index) else row


def widest_margins(layout: Layout) -> Floats:
    """A margin for each shape, such that the sum for two covers the reach of their forces."""
    model = layout.model
    of_shapes, of_pairs = model.shape_margin, model.pair_margin
    if layout.has_sticky_materials or "body" in model.actuator_transmission:
        of_shapes = of_shapes + model.shape_gap + ADHESION_FADE / 2
        of_pairs = of_pairs + model.pair_gap + ADHESION_FADE
    widest = np.maximum(of_shapes, 0)
    np.maximum.at(widest, model.pair_shapes, of_pairs[:, None] / 2)
    return np.asarray(widest)


def rolling_rate(semi_axes: Vec3, radius: Real, outward: Vec3, turn: Vec3, time: Real) -> Vec3:
    """How fast a round shape's farthest point moves over it, if `outward` changes at that `turn`.

    All are in the shape's axes. On a disc that lies nearly flat the rate has no bound, and there
    it is held to what can last for this `time`.
    """
    squashed, change = outward.stretched(semi_axes), turn.stretched(semi_axes)
    unit = squashed.normalised()
    least = time * change.length + FLAT_CAP * abs(outward.z) * where(semi_axes.z > 0, 0, 1)
    across = (1 / maximum(squashed.length, least)) * (change - unit.dot(change) * unit)
    return across.stretched(semi_axes) + radius * turn


def on_ellipsoid(extents: Vec3, height: Height) -> Vec3:
    return -height.slope.stretched(extents).normalised().stretched(extents)


def on_cap(unit: Vec3, extents: Vec3, height: Height) -> Vec3:
    """One of the nine points of a cylinder's cap, each a smooth function of the pose.

    The middle one runs out to the lowest point of the rim as the cap tilts, so a cylinder rolls on
    its true circle. The other eight hold a flat cap up, and draw in as it tilts, out of the way.
    """
    radius, up, cap = extents.x, height.slope, unit.z * extents.z
    upright = up.z * up.z
    dip_x, dip_y = radius * up.x, radius * up.y
    # Going by the depth as well keeps the middle point from rocking a cap on soft ground.
    depth = maximum(-height.at(Vec3.of(0, 0, cap)), 0)
    flat = (FLAT_CAP**2 + depth * depth) * upright
    is_middle = where(abs(unit.x) + abs(unit.y) == 0, 1, 0)
    outward = is_middle / sqrt(dip_x * dip_x + dip_y * dip_y + flat + 1e-30)
    return Vec3(
        radius * (upright * unit.x - outward * dip_x),
        radius * (upright * unit.y - outward * dip_y),
        cap,
    )
