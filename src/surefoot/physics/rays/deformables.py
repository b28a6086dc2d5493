"""A ray against cloth, solids and soil. It meets a cloth's mid-surface, and each rut's floor."""

from dataclasses import dataclass
from typing import NamedTuple

from surefoot.compiler import (
    Mask,
    Real,
    Variable,
    argument,
    detach,
    floor,
    function,
    leave_unless,
    lookup,
    loop,
    maximum,
    minimum,
    real,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.physics.collision.bounds import Bounds
from surefoot.physics.deformable.collision.box_trees import BoxTree, item_vertices
from surefoot.physics.deformable.ruts import visible_ruts
from surefoot.physics.deformable.vertices import Vertices
from surefoot.physics.rays import meshes
from surefoot.physics.rays.spans import Ray
from surefoot.physics.vectors import AXES, Vec3
from surefoot.physics.world import World

_DARK = 0.01  # m: a rut is drawn darker from about this depth, or its floor would not show
_MAX_CELLS = 512  # a ray below the soil's surface stops after crossing this many


class DeformableHit(NamedTuple):
    exists: Mask
    number: Real  # a vertex of the triangle, or `nvertex` for the soil
    owner: Real  # a deformable's number, or `ndeformable` for the soil
    distance: Real
    normal: Vec3
    tint: Real


class Meshes:
    def __init__(self, world: World) -> None:
        positions, boxes = Vertices(world.kinematics).position, scratch(Bounds, "nvertex")
        self._position, self._copy = lookup(Vec3, "nvertex"), positions
        for vertex in loop(0, argument("nvertex")):
            point = self._position[vertex] = positions[vertex]
            boxes[vertex] = detach(Bounds(point, point))
        self._tree = BoxTree("triangles", boxes)

    def cast(self, ray: Ray, far: Real, among: Mask) -> DeformableHit:
        """In a loop, this must be under `replayed`."""
        (found := scratch(Vec3))[0] = self.search(detach(ray), detach(far), among)
        exists, corners = found[0].x >= 0, [maximum(x, 0) for x in found[0]]
        a, b, c = (self._position[corner] for corner in corners)
        own = meshes.of_triangle(ray, a, a, b, c)[1]
        is_back = own.flat.dot(ray.direction) > 0
        is_back &= table("vertex_is_of_cloth", Real)[corners[0]] > 0
        owner = table("vertex_owner", Real)[corners[0]]
        normal = where(is_back, -1, 1) * own.flat.normalised()
        return DeformableHit(exists, corners[0], owner, own.distance, normal, tint=real(1))

    @function
    def search(self, ray: Ray, far: Real, among: Mask) -> Vec3:
        """The vertices of the first triangle that the ray meets, or −1 for each."""
        nearest, found, whole = Variable(far), Variable(Vec3.of(-1, -1, -1)), self._tree.whole
        offset = whole.low - ray.origin
        near = ray.at(offset.dot(ray.direction) / ray.direction.dot(ray.direction))
        scale = offset.length + (whole.high - whole.low).length + ray.origin.length
        padding = meshes.ROUNDING * scale

        def enters(box: Bounds) -> Mask:
            half = 0.5 * (box.high - box.low) + Vec3(padding, padding, padding)
            return meshes.enters(ray, 0.5 * (box.low + box.high), half, nearest.get())

        for triangle in self._tree.query(enters, among):
            corners = item_vertices("triangles", triangle)
            is_met, own = meshes.of_triangle(ray, near, *(detach(self._copy[x]) for x in corners))
            with when(is_met & (own.distance < nearest.get())):
                nearest.set(own.distance)
                found.set(Vec3(*(x.to_real() for x in corners)))
        return found.get()


@dataclass(slots=True)
class _Face:
    """A cell's floor, or a wall between two."""

    normal: Vec3  # zero for none
    offset: Real  # of a wall, along that
    cell: Real


class SoilSurface:
    def __init__(self, world: World) -> None:
        self._ruts = visible_ruts(world.act)

    def cast(self, ray: Ray, far: Real, among: Mask) -> DeformableHit:
        """In a loop, this must be under `replayed`."""
        (found := scratch(_Face))[0] = self._search(detach(ray), among)
        normal = found[0].normal
        offset = where(normal.z > 0, -self._ruts.depth(found[0].cell), found[0].offset)
        rate = normal.dot(ray.direction)
        distance = (offset - normal.dot(ray.origin)) / where(rate < 0, rate, -1)
        exists = (rate < 0) & (distance >= 0) & (distance < far)
        number, owner = argument("nvertex").to_real(), argument("ndeformable").to_real()
        depth = self._ruts.depth(found[0].cell)
        return DeformableHit(
            exists, number, owner, distance, normal, 1 - 0.3 * depth / (depth + _DARK)
        )

    @function
    def _search(self, ray: Ray, among: Mask) -> _Face:
        """From cell to cell, as in Amanatides and Woo's method."""
        ruts, (way_x, way_y, way_z) = self._ruts, ray.direction
        start = ray.at(maximum(ray.origin.z, 0) / maximum(-way_z, 1e-12))
        corner = Vec3.of(ruts.across / 2, ruts.along / 2, 0)
        width, axes = ruts.width, zip(start, corner, strict=True)
        middle = Variable(Vec3(*(width * (floor(x / width + c) - c + 0.5) for x, c in axes)))
        going, found = Variable(among & ((way_z < 0) | (ray.origin.z < 0))), Variable(zero(_Face))
        steps = [where(way_x < 0, -1, 1) * AXES[0], where(way_y < 0, -1, 1) * AXES[1]]
        for _ in loop(0, _MAX_CELLS):
            leave_unless(going.get().any())
            with when(going.get()):
                walls = [step.dot(middle.get()) + ruts.width / 2 for step in steps]
                x, y = (
                    (wall - step.dot(ray.origin)) / maximum(step.dot(ray.direction), 1e-12)
                    for wall, step in zip(walls, steps, strict=True)
                )
                cell, height = ruts.cell_at(middle.get()), ray.at(minimum(x, y)).z
                step = where(x < y, *steps)
                middle.add(ruts.width * step)
                meets_floor = height <= -detach(ruts.depth(cell))
                meets_wall = height <= -detach(ruts.depth(ruts.cell_at(middle.get())))
                wall = _Face(-step, -where(x < y, *walls), cell)
                found.set(where(meets_floor | ~meets_wall, _Face(AXES[2], real(0), cell), wall))
                going.set(~meets_floor & ~meets_wall & (height < 0))
        return found.get()
