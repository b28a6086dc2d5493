"""Distances and normals of every pair of shapes, against Coal."""

import itertools

import numpy as np
import pytest

import surefoot as sf
from distances import coal_distance, coal_shape
from robots import rotation
from shapes import (
    PAIRS,
    nearest,
    random_turns,
    two_bodies,
)
from surefoot.geometry import solids

TOLERANCES = {"float64": 5e-7, "float32": 2e-5}  # m
QUARTER_TURNS = np.array([(1, 0, 0, 0), (1, 1, 0, 0), (1, 0, 1, 0), (1, 0, 0, 1), (2, 0, 0, 1)])


def by_coal(kinds, q):
    first, second = map(coal_shape, kinds)
    return map(np.array, zip(*(coal_distance(first, x[:7], second, x[7:]) for x in q), strict=True))


def by_us(model, q, dtype):
    sim = sf.Simulator(model, dtype=dtype)
    contacts = sim.contacts(sim.state(q=q), margin=1.0)
    rows = nearest(contacts, len(q))
    return contacts.distance[rows], contacts.normal[rows]


def gaps_along(model, q, normals):
    """How far apart the first two shapes are along each normal. The true normal has the widest."""

    def reach(shape, pose, direction):
        vertices = model.hull_vertices[slice(*model.shape_vertex_start[shape : shape + 2])]
        local = rotation(pose[3:]).inv().apply(direction)
        size = model.shape_size[shape]
        return pose[:3] @ direction + solids.support(
            model.shape_types[shape], size, vertices, local
        )

    return np.array(
        [
            -reach(0, x[:7], n) - reach(1, x[7:], -n)
            for x, n in zip(q, normals.astype(float), strict=True)
        ]
    )


def moved_to(kinds, q, gaps):
    """The second shape, moved along the normal until it is so far from the first."""
    distance, normal = by_coal(kinds, q)
    q = q.copy()
    q[:, 7:10] += np.nan_to_num(gaps - distance)[:, None] * normal
    return q


def compare(kinds, q, dtype):
    """Hold our distances to Coal's. Return both normals, where the two agree."""
    model, (expected, direction) = two_bodies(kinds), by_coal(kinds, q)
    distance, normal = by_us(model, q, dtype)
    tolerance = max(TOLERANCES[dtype], 6e-6 * ("cylinder" in kinds))  # a flat cap has 12 corners
    np.testing.assert_allclose(np.linalg.norm(normal, axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(gaps_along(model, q, normal), distance, rtol=0, atol=10 * tolerance)
    # Coal now and then gives up, or misses a way out that the line above has shown ours to be.
    assert not np.any(distance < expected - tolerance)
    agrees = np.abs(distance - expected) <= tolerance
    assert agrees.mean() > 0.9
    return normal[agrees], direction[agrees], distance


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
@pytest.mark.slow
def test_random_poses_apart_shallow_and_deep(kinds, dtype):
    rng, count = np.random.default_rng(0), 120
    q = np.c_[np.zeros((count, 3)), random_turns(rng, count)]
    q = np.c_[q, rng.uniform(-0.16, 0.16, (count, 3)), random_turns(rng, count)]
    q[:40] = moved_to(kinds, q[:40], rng.uniform(-1e-3, 1e-3, 40))
    normal, direction, distance = compare(kinds, q, dtype)
    assert (distance < -0.01).sum() > 5 < (distance > 0.01).sum()
    errors = np.sort(np.linalg.norm(normal - direction, axis=1))
    # Coal's normals of ellipsoids are that rough, and in float32 two ways out can tie.
    assert errors[-1 if dtype == "float64" else -2] < (2e-2 if "ellipsoid" in kinds else 5e-3)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
def test_parallel_touching_and_coincident_poses(kinds, dtype):
    """Several normals may be right here, so ours is held to the distance that it must show."""
    offsets = [(0, 0, 0), (0, 0, 0.3), (0.3, 0, 0), (0.02, 0, 0.3), (0, 0.3, 0.03), (0.3, 0.3, 0.3)]
    poses = itertools.product(
        offsets, QUARTER_TURNS / np.linalg.norm(QUARTER_TURNS, axis=1)[:, None]
    )
    q = np.array([np.r_[0, 0, 0, 1, 0, 0, 0, offset, turn] for offset, turn in poses])
    apart = q[len(QUARTER_TURNS) :]
    q = np.r_[q, moved_to(kinds, apart, 0.0), moved_to(kinds, apart, -1e-3)]
    compare(kinds, q, dtype)
