"""A ray against the triangles of a mesh, which may be concave or open. Both sides count."""

from surefoot.compiler import Index, Mask, Real, Variable, maximum, minimum, table, where
from surefoot.physics.collision import mesh_tree
from surefoot.physics.collision.mesh_tree import Roots
from surefoot.physics.collision.shapes import as_real
from surefoot.physics.rays.spans import MISS, Crossing, Ray
from surefoot.physics.vectors import Mat3, Vec3

_ROUNDING = 1e-6  # of the distances involved: the boxes of the tree grow by this much


def crossing(ray: Ray, geometry: Index | Real, extents: Vec3, far: Real) -> Crossing:
    nearest = Variable(MISS)
    padding = _ROUNDING * (ray.origin.length + extents.length)
    rates = Vec3(*(1 / where(abs(x) < 1e-12, 1e-12, x) for x in ray.direction))

    def enters(centre: Vec3, half: Vec3) -> Mask:
        middle = (centre - ray.origin).stretched(rates)
        width = (half + Vec3(padding, padding, padding)).stretched(abs(rates))
        (a, b, c), (x, y, z) = middle - width, middle + width
        last = minimum(minimum(minimum(x, y), z), minimum(nearest.get().distance, far))
        return maximum(maximum(a, b), maximum(c, 0)) <= last

    # From the ray's nearest point to the shape, which keeps a distant mesh's precision.
    near = ray.at(-ray.origin.dot(ray.direction))

    def side(start: Vec3, end: Vec3) -> Real:
        """Swapping the ends changes only the sign, so no ray slips between two triangles."""
        return (end - start).cross((start + end) - 2 * near).dot(ray.direction)

    for row in mesh_tree.rows(Roots.of(as_real(geometry)).triangles, extents, enters):
        corners = table("mesh_triangles", Mat3)[row]
        a, b, c = (corner.stretched(extents) for corner in corners)
        ab, bc, ca = side(a, b), side(b, c), side(c, a)
        is_inside = (minimum(ab, minimum(bc, ca)) >= 0) | (maximum(ab, maximum(bc, ca)) <= 0)
        normal = (b - a).cross(c - a)
        rate = normal.dot(ray.direction)
        distance = normal.dot(a - ray.origin) / where(rate == 0, 1, rate)
        is_next = (rate != 0) & (distance >= 0) & (distance < nearest.get().distance)
        nearest.set(where(is_inside & is_next, Crossing(distance, normal), nearest.get()))
    return nearest.get()
