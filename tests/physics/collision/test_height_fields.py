"""Shapes on height fields, against Coal's triangles and against planes."""

import itertools
from functools import cache

import numpy as np
import pytest

import surefoot as sf
from distances import coal_distance, coal_hull, coal_shape
from robots import coast, rotation
from shapes import SHAPES, add_loose, nearest, random_turns, with_every_family

CELL = 0.1
ROUGH = np.random.default_rng(0).uniform(-0.04, 0.04, (9, 9))
STEP = np.repeat([[0.0] * 5 + [0.1] * 4], 9, axis=0).T


def on_field(kind, heights, **material):
    builder, half = sf.Builder(), CELL * (np.array(heights.shape) - 1) / 2
    builder.add_shape("world", "heightfield", half, heights=heights, **material)
    add_loose(builder, kind, **material)
    return with_every_family(builder)


@cache
def prism(top):
    """Under a triangle, whose corners come as bytes."""
    top = np.frombuffer(top).reshape(3, 3)
    return coal_hull(np.r_[top, top - [0, 0, 1]])


def by_coal(kind, heights, q):
    """The least distance to the prism under any of the field's triangles, and its normal."""
    nodes = np.dstack([*CELL * (np.indices(heights.shape) - 4), heights])
    shape, home, found = coal_shape(kind), np.eye(7)[3], []
    for (i, j), (di, dj) in itertools.product(np.ndindex(8, 8), [(1, 0), (0, 1)]):
        if np.abs(nodes[i, j, :2] - q[:2]).max() < 0.27:
            top = np.array([nodes[i, j], nodes[i + di, j + dj], nodes[i + 1, j + 1]])
            found.append(coal_distance(prism(top.tobytes()), home, shape, q))
    return min(found, key=lambda each: each[0])


@pytest.mark.parametrize("heights", [ROUGH, STEP, 0 * ROUGH], ids=["rough", "step", "flat"])
@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.slow
def test_distances_and_normals(kind, heights):
    """Poses are random, or square to the grid. Each is lowered until it almost touches."""
    rng, count = np.random.default_rng(0), 20
    q = np.c_[rng.uniform(-0.12, 0.12, (count, 2)), np.full(count, 0.26), random_turns(rng, count)]
    q[:4, :2], q[:4, 3:] = [(0, 0), (0.1, 0.05), (0.05, 0.05), (0.03, 0.1)], (1, 0, 0, 0)
    for pose, _ in itertools.product(q, range(3)):
        pose[2] -= by_coal(kind, heights, pose)[0] - 2e-3
    expected, direction = map(np.array, zip(*(by_coal(kind, heights, x) for x in q), strict=True))
    for dtype in ("float64", "float32"):
        sim = sf.Simulator(on_field(kind, heights), dtype=dtype)
        contacts = sim.contacts(sim.state(q=q), margin=0.06)
        rows = nearest(contacts, count)
        # The points of a cylinder's cap are rounded off by 0.1 mm where it is all but flat.
        tolerance = 1e-4 if kind == "cylinder" else 5e-6
        np.testing.assert_allclose(contacts.distance[rows], expected, rtol=0, atol=tolerance)
        np.testing.assert_allclose(contacts.normal[rows][4:], direction[4:], rtol=0, atol=0.01)


@pytest.mark.parametrize("kind", SHAPES)
def test_an_even_slope_is_a_plane(kind):
    """Nothing catches on the seams, whether it crosses them or runs along one."""
    slope, builder = 0.3, sf.Builder()
    lean = (np.cos(slope / 2), 0, np.sin(slope / 2), 0)
    builder.add_shape("world", "plane", rotation=lean, friction=0.15)
    add_loose(builder, kind, friction=0.15)
    heights = np.repeat(-np.tan(slope) * CELL * np.arange(-20, 21)[:, None], 41, axis=1)
    field, plane = (
        m.replace(shape_stiffness=4e4)
        for m in (on_field(kind, heights, friction=0.15), builder.build())
    )
    q = np.r_[rotation(lean).apply([0, 0, 0.14 if kind == "capsule" else 0.08]), lean]
    v = np.outer([0, 0.4], np.eye(6)[1])
    np.testing.assert_allclose(
        coast(field, 0.7, q=q, v=v).q, coast(plane, 0.7, q=q, v=v).q, atol=1e-3
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", SHAPES)
def test_nothing_falls_through_or_stays_buried(kind, dtype):
    rng, count = np.random.default_rng(0), 16
    heights = rng.uniform(-0.04, 0.04, (41, 41)) + 3.0 * (np.hypot(*np.indices((41, 41)) - 20) > 8)
    q = np.c_[
        rng.uniform(-0.3, 0.3, (count, 2)), np.linspace(-0.15, 0.5, count), random_turns(rng, count)
    ]
    v = np.c_[rng.uniform(-5, 5, (count, 2)), rng.uniform(-30, 0, count), np.zeros((count, 3))]
    v[q[:, 2] < 0.2] = 0
    model = on_field(kind, heights)
    sim, final = sf.Simulator(model, dtype=dtype), coast(model, 4, dtype=dtype, q=q, v=v).final
    assert (final.q[:, 2] > 0).all() and (np.hypot(*final.q[:, :2].T) < 0.9).all()
    assert sim.contacts(final).distance.min() > -1e-3


def test_a_ridge_holds_up_a_plank_whose_corners_are_in_the_air():
    heights, builder = np.zeros((9, 9)), sf.Builder()
    heights[[3, 5]] = 0.1
    builder.add_shape("world", "heightfield", (0.4, 0.4), heights=heights)
    add_loose(builder, "box", (0, 0.01, 0.12), (1, 0, 0, 0.1), size=(0.25, 0.03, 0.01))
    final = coast(with_every_family(builder), 2).final
    assert final.q[0, 2] == pytest.approx(0.11, abs=5e-4) and np.abs(final.v).max() < 1e-4


def test_spheres_alone_take_a_shorter_way_to_the_same_motion():
    builder = sf.Builder()
    builder.add_shape("world", "heightfield", (0.4, 0.4), heights=ROUGH)
    for k in range(3):
        add_loose(builder, "sphere", (0.03 * k, 0.02, 0.13 + 0.17 * k))
    alone, among_others = builder.build(), with_every_family(builder)
    np.testing.assert_allclose(coast(alone, 0.4).q, coast(among_others, 0.4).q, atol=1e-6)
