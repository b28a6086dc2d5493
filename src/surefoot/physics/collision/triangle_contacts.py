"""A shape's point against a triangle, which the searches of height fields and meshes share."""

from dataclasses import dataclass

from surefoot.compiler import Index, Real, where
from surefoot.physics.collision import shapes
from surefoot.physics.collision.convex import Convex, Form
from surefoot.physics.collision.grid import Node
from surefoot.physics.collision.shapes import Height
from surefoot.physics.features import Features
from surefoot.physics.vectors import Vec3


@dataclass(slots=True)
class SurfacePair:
    """The rows in `Placed` of a surface and of a shape that may touch it."""

    surface: Index
    shape: Index

    def to_reals(self) -> tuple[Real, Real]:
        return self.surface.to_real(), self.shape.to_real()


@dataclass(slots=True)
class TriangleContact:
    """A point of a shape, and the triangle of a surface that it may touch."""

    surface: Real  # rows of `Placed`
    shape: Real
    point: Real  # a row of the table "points", or −1 for the ball of `mesh.inner_radius`
    is_upper: Real  # which half of a field's cell, or 1 for the front of a mesh's triangle
    cell: Node  # a mesh's triangle has its row in `i`


def centre_of(shape: Convex, unit: Vec3, features: Features) -> Vec3:
    """Where a point is, or for a curved shape the centre round which it moves."""
    return shape.centre + shape.axes @ shape.span(unit, features)


def core_point(shape: Convex, unit: Vec3, base: Vec3, normal: Vec3, features: Features) -> Vec3:
    """Where a point of the shape's core is, when it meets the plane through `base`."""
    local = unit.stretched(shape.extents)
    if "curved" in features.families:
        height = Height(normal.dot(shape.centre - base), shape.axes.transposed @ normal)
        local = where(shape.is_a(Form.CYLINDER), shapes.on_cap(unit, shape.extents, height), local)
        local = where(shape.is_a(Form.ELLIPSOID), shapes.on_ellipsoid(shape.extents, height), local)
    return shape.centre + shape.axes @ local
