"""A ray against the triangles of a mesh, which may be concave or open. Both sides count."""

from surefoot.compiler import Index, Mask, Real, Variable, maximum, minimum, where
from surefoot.physics.collision import mesh_tree
from surefoot.physics.collision.mesh_tree import Roots
from surefoot.physics.collision.shapes import as_real
from surefoot.physics.rays.spans import MISS, Crossing, Ray
from surefoot.physics.vectors import Vec3

ROUNDING = 1e-6  # of the distances involved: the boxes of the tree grow by this much


def enters(ray: Ray, centre: Vec3, half: Vec3, far: Real) -> Mask:
    """Whether the ray meets a box before `far`."""
    rates = Vec3(*(1 / where(abs(x) < 1e-12, 1e-12, x) for x in ray.direction))
    middle, width = (centre - ray.origin).stretched(rates), half.stretched(abs(rates))
    (a, b, c), (x, y, z) = middle - width, middle + width
    return maximum(maximum(a, b), maximum(c, 0)) <= minimum(minimum(minimum(x, y), z), far)


def of_triangle(ray: Ray, near: Vec3, a: Vec3, b: Vec3, c: Vec3) -> tuple[Mask, Crossing]:
    """Whether and where a ray meets a triangle.

    `near` is a point of the ray near the mesh, which keeps precision when the origin is far away.
    """

    def side(start: Vec3, end: Vec3) -> Real:
        """Swapping the ends changes only the sign, so no ray slips between two triangles."""
        return (end - start).cross((start + end) - 2 * near).dot(ray.direction)

    ab, bc, ca = side(a, b), side(b, c), side(c, a)
    is_inside = (minimum(ab, minimum(bc, ca)) >= 0) | (maximum(ab, maximum(bc, ca)) <= 0)
    normal = (b - a).cross(c - a)
    rate = normal.dot(ray.direction)
    distance = normal.dot(a - ray.origin) / where(rate == 0, 1, rate)
    return is_inside & (rate != 0) & (distance >= 0), Crossing(distance, normal)


def crossing(ray: Ray, geometry: Index | Real, extents: Vec3, far: Real) -> Crossing:
    nearest, near = Variable(MISS), ray.at(-ray.origin.dot(ray.direction))
    padding = ROUNDING * (ray.origin.length + extents.length)

    def may_meet(centre: Vec3, half: Vec3) -> Mask:
        padded = half + Vec3(padding, padding, padding)
        return enters(ray, centre, padded, minimum(nearest.get().distance, far))

    for row in mesh_tree.rows(Roots.of(as_real(geometry)).triangles, extents, may_meet):
        is_met, own = of_triangle(ray, near, *mesh_tree.corners(row, extents))
        nearest.set(where(is_met & (own.distance < nearest.get().distance), own, nearest.get()))
    return nearest.get()
