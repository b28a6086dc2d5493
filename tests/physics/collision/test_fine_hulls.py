"""Hulls of thousands of vertices: their tables by direction, and how they meet a floor."""

import itertools

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import surefoot as sf
from gradient_accuracy import ALLOWED, compare
from mjcf_text import write_mjcf
from robots import loose_body
from shapes import random_turns, with_every_family
from surefoot.physics.collision.cube_map import CubeMap

RADIUS = 0.05


def ball(count):
    """Fibonacci's lattice, which is even."""
    z, angle = 1 - (2 * np.arange(count) + 1) / count, np.pi * (3 - 5**0.5) * np.arange(count)
    return RADIUS * np.c_[np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z]


def wheel(count):
    rim = RADIUS * np.exp(2j * np.pi * np.arange(count) / count)
    return np.vstack([np.c_[rim.real, np.full(count, side), rim.imag] for side in (-0.02, 0.02)])


HULLS = {
    "ball": ball(2000),
    "wheel": wheel(128),
    "rounded box": 0.2 * ball(1600) + np.sign(ball(1600)) * (0.05, 0.03, 0.02),
    "slab": np.array(
        list(itertools.product((-0.1, -0.03, 0.03, 0.1), (-0.04, 0.04), (-0.004, 0.004)))
    ),
    "lens": ball(1000) * (1, 0.8, 0.1),
}


def on_floor(name, floor="plane", **material):
    builder = sf.Builder()
    builder.add_joint(builder.add_body("body", mass=1.0), "free")
    builder.add_shape("body", "hull", vertices=HULLS[name], **material)
    if floor == "plane":
        builder.add_ground()
    elif floor == "box":
        builder.add_shape("world", "box", (5, 5, 0.5), position=(0, 0, -0.5))
    else:
        corners = list(itertools.product((-5, 5), (-5, 5), (-1, 0)))
        builder.add_shape("world", "hull", vertices=corners)
    return with_every_family(builder)


def heights(name, q):
    """Of the lowest vertex, by brute force."""
    up = Rotation.from_quat(q[..., 3:].reshape(-1, 4), scalar_first=True).as_matrix()[:, 2]
    return q[..., 2] + (up @ HULLS[name].T).min(axis=1).reshape(q.shape[:-1])


def cells_of(directions, size):
    axis = np.abs(directions).argmax(axis=1)[:, None]
    local = np.take_along_axis(directions, (axis + np.arange(3)) % 3, axis=1)
    place = np.minimum((local[:, 1:] / np.abs(local[:, :1]) + 1) * size // 2, size - 1)
    return (
        ((2 * axis[:, 0] + (local[:, 0] < 0)) * size + place[:, 0]) * size + place[:, 1]
    ).astype(int)


@pytest.mark.parametrize("name", HULLS)
def test_a_cells_lists_hold_every_vertex_that_matters_there(name):
    model = loose_body("hull", vertices=HULLS[name])
    points, size = model.hull_vertices, model.shape_size[model.shape_types.index("hull")]
    found = CubeMap(points, model.hull_triangles, size)
    directions = np.random.default_rng(0).normal(size=(1500, 3))
    directions[:500] *= (1, 1e-3, 1e-3)  # where whole faces are nearly level
    directions = np.array([np.roll(each, k) for k, each in enumerate(directions)])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    farthest, weighted = (
        np.split(x.vertices, np.cumsum(x.counts)) for x in (found.farthest, found.weighted)
    )
    for direction, cell in zip(directions, cells_of(directions, found.resolution), strict=True):
        along, slope = points @ direction, direction / np.linalg.norm(direction / size)
        assert along[farthest[cell]].max() > along.max() - 1e-15
        assert np.isin(np.flatnonzero((found.edges @ slope < 0.999).all(1)), weighted[cell]).all()


@pytest.mark.parametrize("floor", ["plane", "box", "hull"])
@pytest.mark.parametrize("name", HULLS)
def test_the_least_distance_is_the_lowest_vertexs(name, floor):
    sim, q = sf.Simulator(on_floor(name, floor), dtype="float64"), np.zeros((64, 7))
    q[:, 3:] = random_turns(np.random.default_rng(0), 64)
    q[:, 2] = -heights(name, q) - 0.004
    contacts, least = sim.contacts(sim.state(q=q)), np.zeros(64)
    np.minimum.at(least, contacts.world, contacts.distance)
    np.testing.assert_allclose(least, -0.004, atol=1e-6)
    if name == "ball":  # of which 80 vertices are under the floor
        assert np.bincount(contacts.world).max() <= 12


@pytest.mark.parametrize("floor", ["plane", "box", "hull"])
@pytest.mark.parametrize("name", HULLS)
def test_a_thrown_hull_stays_out_of_the_floor(name, floor):
    rng, sim = np.random.default_rng(1), sf.Simulator(on_floor(name, floor))
    q = np.c_[np.tile([0, 0, 0.25], (32, 1)), random_turns(rng, 32)]
    path = sim.rollout(
        sim.state(q=q, v=rng.normal(size=(32, 6)) * [0.5, 0.5, 0.5, 5, 5, 5]), np.zeros((200, 0))
    )
    assert not path.final.status.any()
    assert heights(name, path.q).min() > -1e-3


@pytest.mark.parametrize("speed", [0.3, 2.0])
def test_a_fine_wheel_rolls_on_without_hopping(speed):
    sim = sf.Simulator(on_floor("wheel"))
    start = sim.state(q=[0, 0, RADIUS, 1, 0, 0, 0], v=[speed, 0, 0, 0, speed / RADIUS, 0])
    path = sim.rollout(start, np.zeros((200, 0)))
    assert np.abs(path.q[:, 0, 2] - RADIUS).max() < 6e-4
    assert 0.45 * speed < path.v[-1, 0, 0] < speed  # the step drags it; see docs/contact.md


@pytest.mark.parametrize("scale", [(1.1, 1, 0.9), (2, 2, 0.2), (0.3, 1, 3)])
@pytest.mark.parametrize("name", HULLS)
def test_a_hull_that_params_resize_lands_as_one_that_replace_does(name, scale):
    """Its vertices keep the weights of the model's size, so the two agree only within the give."""
    model = on_floor(name)
    size = model.shape_size * np.where(np.array(model.shape_types) == "hull", np.c_[[scale]].T, 1).T
    state = {"q": [0, 0, 1.1 * scale[2] * HULLS[name][:, 2].max(), 1, 0, 0, 0]}
    sim, other = sf.Simulator(model), sf.Simulator(model.replace(shape_size=size))
    given = sim.step(sim.state(**state), substeps=20, params={"shape_size": size})
    assert abs(given.q[0, 2] - other.step(other.state(**state), substeps=20).q[0, 2]) < 1e-4
    assert given.q[0, 2] == pytest.approx(scale[2] * HULLS[name][:, 2].max(), abs=3e-4)


@pytest.mark.parametrize("count", [200, 3000])
def test_a_soft_ball_sinks_about_as_far_as_in_mujoco_however_fine_it_is(count, tmp_path):
    vertices = " ".join(map(str, ball(count).ravel()))
    file = write_mjcf(
        tmp_path,
        f'<geom type="plane" size="1 1 1"/><body pos="0 0 {RADIUS}"><freejoint/>'
        '<geom type="mesh" mesh="ball" priority="1" solref="0.02 1" solimp="0.015 1 0.03"/></body>',
        f'<asset><mesh name="ball" vertex="{vertices}"/></asset>',
    )
    twin = mujoco.MjModel.from_xml_path(str(file))
    mujoco.mj_step(twin, data := mujoco.MjData(twin), 250)
    sim = sf.Simulator(sf.load(file))
    sunk = RADIUS - sim.step(sim.state(), substeps=250).q[0, 2]
    assert sunk == pytest.approx(RADIUS - data.qpos[2], rel=0.3)


@pytest.mark.parametrize("name", HULLS)
def test_gradients_go_through_the_weights_of_vertices(name):
    rng = np.random.default_rng(2)
    sim = sf.Simulator(on_floor(name, stiffness=2e3), 0.002, "float64", tolerance=1e-12)
    q, v = np.c_[np.zeros((64, 3)), random_turns(rng, 64)], 0.1 * rng.normal(size=(64, 6))
    q[:, 2] = -heights(name, q) - 0.002
    seed, by_q, by_v = (rng.normal(size=each.shape) for each in (v, q, v))
    path, tape = sim.record(sim.state(q=q, v=v), np.zeros((2, 0)))
    grads = tape.backward(final={"v": seed})

    def rise(nudge):
        start = sim.state(q=q + 0.02 * nudge * by_q, v=v + nudge * by_v)
        return np.vecdot(sim.step(start, substeps=2).v - path.final.v, seed)

    errors, _ = compare(0.02 * np.vecdot(grads.q, by_q) + np.vecdot(grads.v, by_v), rise)
    assert np.isfinite(errors).mean() > 0.9
    assert np.nanmax(errors) < ALLOWED
