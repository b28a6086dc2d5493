"""The first shape that a ray meets.

The search is never differentiated. It finds a point of a shape, and the distance is then
differentiated as that to the tangent plane at this point, which moves with the shape.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
    detach,
    function,
    index,
    lookup,
    loop,
    maximum,
    nowhere,
    real,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.model.geometries import Geometries
from surefoot.model.subjects import sensed_bodies
from surefoot.physics.collision.convex import Form
from surefoot.physics.collision.shapes import Solid, as_real
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.rays import fields, hulls, meshes, spans
from surefoot.physics.rays.deformables import Meshes, SoilSurface
from surefoot.physics.rays.spans import MISS, Crossing, Ray
from surefoot.physics.vectors import AXES, ZERO, Vec3
from surefoot.physics.world import World

FARTHEST = 1e9  # m
_GRAZING = 1e-6  # the least cosine that a derivative is divided by
_UNSEEN = -1  # in place of a `Form`, for a shape that rays ignore


@dataclass(slots=True)
class Sight:
    """Which shapes a ray can meet."""

    ignored_body: Index  # or −1
    rigid_bodies: Index  # only the first so many are seen, so 1 sees only what is static
    sees_edges: Index = field(default_factory=lambda: index(0))  # 1 if planes end at their size

    @property
    def sees_meshes(self) -> Mask:
        return self.rigid_bodies.to_real() >= argument("nrigid").to_real()


@dataclass(slots=True)
class _Found:
    crossing: Crossing
    shape: Real  # nshape for none


@dataclass
class Hit:
    exists: Mask
    shape: Real
    distance: Real  # in lengths of the ray's direction
    normal: Vec3  # outward
    local: Vec3  # the point, in the shape's frame
    look: Real  # its row of `Geometries`; the deformables' and the soil's follow those
    is_ground: Mask
    tint: Real  # a factor on its colour


class Scene:
    def __init__(self, world: World) -> None:
        """Place the shapes in the world."""
        self._solid, self._copy = lookup(Solid, "shapes_and_none"), scratch(Solid, "nshape")
        self._found, self._shapes, self._features = scratch(_Found), world.shapes, world.features
        self._geometry = lookup(Real, "shapes_and_none")
        for shape in loop(0, argument("nshape")):
            solid, rigid = world.shapes.solid[shape], world.shapes.rigid(shape)
            turn = world.kinematics.orientation[rigid]
            solid = solid.in_world(world.kinematics.position[rigid], turn)
            self._solid[shape], self._copy[shape] = solid, detach(solid)
            self._geometry[shape] = as_real(world.shapes.geometry(shape, world.features))
        self._geometry[argument("nshape")] = 0.0
        self._solid[argument("nshape")] = zero(Solid)
        self._meshes = Meshes(world) if world.features.has_meshes else None
        self._soil = SoilSurface(world) if world.features.has_soil else None

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, geometries = layout.model, Geometries.of(layout.model)
        forms = np.array([*(Form[kind.upper()] for kind in model.shape_types), Form.SPHERE])
        seen = np.where(np.diff(model.shape_triangle_start) > 0, Form.MESH, forms[:-1])
        tables: Tables = {
            "shapes_and_none": len(forms),
            "shape_form": forms.astype(float),
            "seen_form": np.where(model.shape_visible, seen, _UNSEEN),
            "seen_body": sensed_bodies(model)[model.shape_body],
            "plane_size": model.shape_size,
        }
        return tables | hulls.tables(geometries) | fields.tables(geometries)

    def cast(self, ray: Ray, far: Real, sight: Sight) -> Hit:
        """In a loop, this must be under `replayed`."""
        hit = self._cast_at_shapes(ray, far, sight)
        for each, among in ((self._meshes, sight.sees_meshes), (self._soil, ~nowhere())):
            if each:
                met = each.cast(ray, where(hit.exists, hit.distance, far), among)
                first = argument("nshape").to_real()
                hit = Hit(
                    hit.exists | met.exists,
                    where(met.exists, first + met.number, hit.shape),
                    where(met.exists, met.distance, hit.distance),
                    where(met.exists, met.normal, hit.normal),
                    hit.local,
                    where(met.exists, first + argument("nspare").to_real() + met.owner, hit.look),
                    hit.is_ground & ~met.exists,
                    where(met.exists, met.tint, hit.tint),
                )
        return hit

    def _cast_at_shapes(self, ray: Ray, far: Real, sight: Sight) -> Hit:
        self._found[0] = self._search(detach(ray), detach(far), sight)
        found = self._found[0]
        shape, distance, flat = found.shape, found.crossing.distance, found.crossing.flat
        solid, exists = self._solid[shape], shape < argument("nshape").to_real()
        form, distance = table("shape_form", Real)[shape], where(exists, distance, 0)
        point = detach(_local(solid, ray).at(distance))
        core = detach(solid.nearest_in_box(point))
        growth = Vec3(*map(_growth, solid.extents))
        carried = solid.axes @ (core.stretched(growth) + _growth(solid.radius) * (point - core))
        outward = detach(solid.axes @ _normal(solid, form, point, flat))
        rate = detach(outward.dot(ray.direction))
        rate = where(rate < 0, -1, 1) * maximum(abs(rate), _GRAZING)
        change = outward.dot(solid.centre + carried - ray.at(distance)) / rate
        distance += change - detach(change)
        local = _local(solid, ray).at(distance)
        normal = _normal(solid, form, local, flat.stretched(Vec3(*(1 / x for x in growth))))
        is_ground = form >= float(Form.PLANE)
        normal, geometry = solid.axes @ normal, self._geometry[shape]
        return Hit(exists, shape, distance, normal, local, geometry, is_ground, tint=real(1))

    def is_blocked(self, ray: Ray, far: Real, sight: Sight) -> Mask:
        found = self._search(detach(ray), far, sight).shape < argument("nshape").to_real()
        if self._meshes:
            found |= self._meshes.search(detach(ray), far, sight.sees_meshes & ~found).x >= 0
        if self._soil:
            found |= self._soil.cast(ray, far, ~found).exists
        return found

    @function
    def _search(self, ray: Ray, far: Real, sight: Sight) -> _Found:
        length = ray.direction.length
        unit = Ray(ray.origin, (1 / length) * ray.direction)
        best = Variable(_Found(Crossing(far * length, ZERO), argument("nshape").to_real()))
        for shape in loop(0, argument("nshape")):
            is_ignored = table("seen_body", Index)[shape].equals(sight.ignored_body)
            with branch(~is_ignored & (self._shapes.rigid(shape) < sight.rigid_bodies)):
                nearest = best.get().crossing.distance
                with when(self._may_meet(unit, shape, nearest)):
                    local = _local(self._copy[shape], unit)
                    for crossing in self._crossings(local, shape, nearest, sight):
                        with when(crossing.distance < nearest):
                            best.set(_Found(crossing, shape.to_real()))
        found = best.get()
        return _Found(Crossing(found.crossing.distance / length, found.crossing.flat), found.shape)

    def _may_meet(self, ray: Ray, shape: Index, nearest: Real) -> Mask:
        """A cheap test on a shape's bounding sphere. Planes and height fields always pass it."""
        solid, form = self._copy[shape], table("shape_form", Real)[shape]
        apart, reach = solid.centre - ray.origin, 1.001 * solid.reach
        along = apart.dot(ray.direction)
        aside = apart - along * ray.direction
        is_near = (aside.dot(aside) <= reach * reach) & (along > -reach) & (along - reach < nearest)
        return (is_near | (form >= float(Form.PLANE))) & self._shapes.is_present(shape)

    def _crossings(self, ray: Ray, shape: Index, far: Real, sight: Sight) -> Iterator[Crossing]:
        """Yield the first crossing, once in each branch that can apply."""
        radius, extents = self._copy[shape].radius, self._copy[shape].extents
        geometry = self._shapes.geometry(shape, self._features)
        crossings: dict[int, Callable[[], Crossing]] = {
            Form.SPHERE: lambda: spans.ball(ray, radius).first_ahead(),
            Form.CAPSULE: lambda: spans.capsule(ray, radius, extents.z).first_ahead(),
            Form.BOX: lambda: spans.box(ray, extents).first_ahead(),
            Form.CYLINDER: lambda: spans.cylinder(ray, extents.x, extents.z).first_ahead(),
            Form.ELLIPSOID: lambda: spans.ellipsoid(ray, extents).first_ahead(),
            Form.HULL: lambda: hulls.span(ray, geometry, extents).first_ahead(),
            Form.MESH: lambda: meshes.crossing(ray, geometry, extents, far),
            Form.PLANE: lambda: _from_above(ray, table("plane_size", Vec3)[shape], sight),
            Form.HEIGHTFIELD: lambda: fields.crossing(ray, geometry, extents, far),
        }
        for form, crossing in crossings.items():
            with branch(table("seen_form", Index)[shape].equals(int(form))):
                yield crossing()


def _from_above(ray: Ray, size: Vec3, sight: Sight) -> Crossing:
    start = spans.behind(ray, AXES[2], real(0)).start
    point = ray.at(start.distance)
    is_past = ((size.x > 0) & (abs(point.x) > size.x)) | ((size.y > 0) & (abs(point.y) > size.y))
    return where((start.distance >= 0) & ~(is_past & (sight.sees_edges.to_real() > 0)), start, MISS)


def _local(solid: Solid, ray: Ray) -> Ray:
    inverse = solid.axes.transposed
    return Ray(inverse @ (ray.origin - solid.centre), inverse @ ray.direction)


def _growth(size: Real) -> Real:
    """Exactly 1, with the derivative of the size's logarithm, so that a point scales with it."""
    return where(size > 0, size, 1) / where(size > 0, detach(size), 1)


def _normal(solid: Solid, form: Real, point: Vec3, flat: Vec3) -> Vec3:
    shrink = spans.reciprocals(solid.extents)
    shrink.z = where(form == float(Form.CYLINDER), 0, shrink.z)
    is_rounded = form <= float(Form.CAPSULE)
    on_ellipsoid = where(is_rounded, ZERO, point).stretched(shrink).stretched(shrink)
    curved = where(is_rounded, point - solid.nearest_in_box(point), on_ellipsoid)
    return where(flat.dot(flat) > 0, flat, curved).normalised()
