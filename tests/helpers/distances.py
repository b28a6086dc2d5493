"""Distances by Coal."""

import coal
import numpy as np

from robots import rotation
from shapes import PEBBLE, SHAPES


def coal_hull(points):
    corners = coal.StdVec_Vec3s()
    corners.extend(list(points))
    return coal.Convex.convexHull(corners, False, None)


def coal_shape(kind):
    size = np.atleast_1d(SHAPES[kind].get("size", 0.0))
    return {
        "sphere": lambda: coal.Sphere(size[0]),
        "capsule": lambda: coal.Capsule(size[0], 2 * size[1]),
        "cylinder": lambda: coal.Cylinder(size[0], 2 * size[1]),
        "ellipsoid": lambda: coal.Ellipsoid(*size),
        "box": lambda: coal.Box(*(2 * size)),
        "hull": lambda: coal_hull(PEBBLE),
    }[kind]()


def coal_distance(first, here, second, there):
    request, result = coal.DistanceRequest(), coal.DistanceResult()
    request.gjk_tolerance, request.epa_tolerance = 1e-9, 1e-8
    request.gjk_max_iterations = request.epa_max_iterations = 2000
    poses = (coal.Transform3s(rotation(q[3:]).as_matrix(), q[:3]) for q in (here, there))
    distance = coal.distance(first, next(poses), second, next(poses), request, result)
    gave_up = abs(distance) > 1e3
    return (np.nan, np.zeros(3)) if gave_up else (distance, np.array(result.normal))
