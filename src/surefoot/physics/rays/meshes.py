"""A ray against the triangles of a mesh, which may be concave or open. Both sides count."""

from surefoot.compiler import Index, Real, Variable, loop, maximum, minimum, table, where
from surefoot.model.model import Model
from surefoot.physics.layout import Tables
from surefoot.physics.rays.spans import MISS, Crossing, Ray
from surefoot.physics.vectors import Mat3, Vec3


def crossing(ray: Ray, shape: Index, extents: Vec3) -> Crossing:
    first, nearest = table("shape_triangle_start", Index), Variable(MISS)
    # From the ray's nearest point to the shape, which keeps a distant mesh's precision.
    near = ray.at(-ray.origin.dot(ray.direction))

    def side(start: Vec3, end: Vec3) -> Real:
        """Swapping the ends changes only the sign, so no ray slips between two triangles."""
        return (end - start).cross((start + end) - 2 * near).dot(ray.direction)

    for row in loop(first[shape], first[shape + 1]):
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


def tables(model: Model) -> Tables:
    return {
        "shape_triangle_start": model.shape_triangle_start,
        "mesh_triangles": model.mesh_triangles.reshape(-1, 9),
    }
