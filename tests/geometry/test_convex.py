import itertools

import coal
import numpy as np
import pytest

from surefoot.geometry.convex import Convex, overlap
from surefoot.geometry.pose import Pose
from surefoot.geometry.shapes import geometry

SIZES = {"sphere": 1, "capsule": 2, "cylinder": 2, "ellipsoid": 3, "box": 3, "hull": 0}


def random_shape(kind, rng):
    """Ours, and Coal's."""
    points = rng.uniform(-0.3, 0.3, (14, 3)) if kind == "hull" else None
    form = geometry(kind, kind, rng.uniform(0.03, 0.3, SIZES[kind]), points, None)
    turn, size = rng.normal(size=4), form.size
    pose = Pose(rng.uniform(-0.22, 0.22, 3), turn / np.linalg.norm(turn))
    if kind == "hull":
        corners = coal.StdVec_Vec3s()
        corners.extend(list(size * form.vertices))
        theirs = coal.Convex.convexHull(corners, False, None)
    else:
        theirs = {
            "sphere": lambda: coal.Sphere(size[0]),
            "capsule": lambda: coal.Capsule(size[0], 2 * size[1]),
            "cylinder": lambda: coal.Cylinder(size[0], 2 * size[1]),
            "ellipsoid": lambda: coal.Ellipsoid(*size),
            "box": lambda: coal.Box(*(2 * size)),
        }[kind]()
    return Convex(kind, size, form.vertices, pose), theirs


def moved(shape, by):
    return Convex(shape.kind, shape.size, shape.vertices, Pose(by) @ shape.pose)


@pytest.mark.parametrize("kinds", list(itertools.combinations_with_replacement(SIZES, 2)), ids=str)
def test_overlap_agrees_with_coal_down_to_a_hairs_breadth(kinds):
    rng, request, signs = np.random.default_rng(0), coal.DistanceRequest(), set()
    request.gjk_tolerance = request.epa_tolerance = 1e-10
    for _ in range(25):
        (one, first), (other, second) = (random_shape(kind, rng) for kind in kinds)
        here, there = (coal.Transform3s(s.pose.matrix, s.pose.position) for s in (one, other))
        result = coal.DistanceResult()
        distance = coal.distance(first, here, second, there, request, result)
        assert overlap(one, other) == overlap(other, one) == (distance < 0)
        signs.add(distance < 0)
        if distance > 0:
            assert not overlap(moved(one, (distance + 2e-6) * result.normal), other)
            assert overlap(moved(one, (distance + 2e-5) * result.normal), other)
    assert signs == {True, False}


@pytest.mark.parametrize("size", [1e-3, 0.1, 30.0])
@pytest.mark.parametrize(("depth", "expected"), [(0, False), (5e-6, False), (2e-5, True)])
def test_flush_faces_do_not_overlap(size, depth, expected):
    box = Convex("box", np.full(3, size), np.zeros((0, 3)), Pose())
    can = Convex("cylinder", np.array([size, size, 0]), np.zeros((0, 3)), Pose())
    for one, other in itertools.product([box, can], repeat=2):
        assert overlap(one, moved(other, np.array([0, 0, 2 * size - depth]))) == expected
        assert overlap(one, other)
