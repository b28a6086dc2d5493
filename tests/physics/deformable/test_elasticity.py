"""Cloth and solids, against plate theory and Hooke's law."""

import numpy as np
import pytest
from scipy.spatial import Delaunay

import surefoot as sf
from deformable_scenes import CLOTH, FOAM, G, block, settled, sheet, vertices_of
from surefoot.geometry.elements import lumped, measures

THICKNESS, YOUNG, POISSON = 0.01, 1e10, 0.3
RIGIDITY = YOUNG * THICKNESS**3 / (12 * (1 - POISSON**2))


def plate_error(vertices, triangles):
    builder = sf.Builder()
    builder.add_cloth("it", vertices, triangles, thickness=THICKNESS, density=1000, young=YOUNG)
    builder.pin("it", np.flatnonzero(np.abs(vertices).max(axis=1) > 0.4999))
    sag = -vertices_of(*settled(builder, 0.3))[0, len(vertices) // 2, 2]
    return abs(sag / (0.004062 * 1000 * THICKNESS * G / RIGIDITY) - 1)


def test_a_simply_supported_plate_sags_as_in_plate_theory_and_closer_with_a_finer_mesh():
    coarse, fine = (plate_error(*sheet(count, 1.0)) for count in (11, 21))
    assert fine < min(0.01, coarse / 2)


def test_so_do_other_meshes_whichever_way_their_triangles_turn():
    rng = np.random.default_rng(0)
    assert plate_error(*sheet(21, 1.0, alternating=True)) < 0.01
    vertices, triangles = sheet(21, 1.0)
    is_moved = (np.abs(vertices).max(axis=1) < 0.49) & vertices.any(axis=1)
    vertices[is_moved, :2] += rng.uniform(-0.008, 0.008, (is_moved.sum(), 2))
    assert plate_error(vertices, rng.permuted(triangles, axis=1)) < 0.01
    assert plate_error(vertices, Delaunay(vertices[:, :2]).simplices) < 0.01


def test_a_strip_that_is_clamped_by_two_rows_is_a_cantilever():
    vertices, triangles = sheet(17, 1.6)
    builder = sf.Builder()
    builder.add_cloth(
        "it", vertices, triangles, thickness=0.05, density=1000, young=1e11, poisson=0
    )
    builder.pin("it", range(34))
    sags = -vertices_of(*settled(builder, 0.3))[0, -17:, 2]
    np.testing.assert_allclose(
        sags, 1000 * 0.05 * G * 1.5**4 / (8 * 1e11 * 0.05**3 / 12), rtol=0.02
    )


def pulled(add, vertices, shares, force):
    """The stretch of something 1 m long, whose near end is pinned. `shares` spread the force."""
    builder = sf.Builder(gravity=(0, 0, 0))
    add(builder)
    builder.pin("it", np.flatnonzero(vertices[:, 0] < -0.4999))
    sim = sf.Simulator(builder.build(), on_failure="raise")
    forces = np.zeros((sim.model.nbody, 6))
    forces[sim.model.vertex_body, 0] = force * shares / shares.sum()
    moved = vertices_of(sim, sim.step(sim.state(), None, 200, forces=forces))[0] - vertices
    return np.average(moved[:, 0], weights=shares)


def bar_error(across):
    vertices, cells = block((10 * across + 1, across + 1, across + 1), (1, 0.1, 0.1))
    faces = cells[:, [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]].reshape(-1, 3)
    shares = lumped(vertices, faces[(vertices[faces, 0] > 0.4999).all(axis=1)])
    stretch = pulled(
        lambda x: x.add_solid("it", vertices, cells, density=100, young=1e6), vertices, shares, 10
    )
    return abs(stretch / (10 / (1e6 * 0.01)) - 1)


def test_a_bar_stretches_by_hookes_law_and_closer_with_a_finer_mesh():
    coarse, fine = map(bar_error, (1, 2))
    assert fine < min(0.015, coarse)


def test_a_sheet_stretches_by_hookes_law():
    vertices, triangles = sheet(6, 1.0)
    shares = (vertices[:, 0] > 0.49) * np.where(np.abs(vertices[:, 1]) > 0.49, 0.5, 1)
    material = {"thickness": 1e-3, "density": 100, "young": 1e7, "poisson": 0}
    stretch = pulled(
        lambda x: x.add_cloth("it", vertices, triangles, **material), vertices, shares, 10
    )
    assert stretch == pytest.approx(1e-3, rel=3e-3)


@pytest.mark.parametrize("squash", [0.0, -1.0, None], ids=["flat", "mirrored", "scrambled"])
def test_a_solid_recovers_from_inversion(squash):
    vertices, cells = block((4, 4, 4), 0.1)
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_solid("it", vertices, cells, **FOAM, self_collision=False)
    sim = sf.Simulator(builder.build(), on_failure="raise")
    start = (
        np.random.default_rng(0).uniform(-0.05, 0.05, vertices.shape)
        if squash is None
        else vertices * [1, 1, squash]
    )
    end = vertices_of(sim, sim.step(sim.state(q=start.ravel()), None, 400))[0]
    np.testing.assert_allclose(measures(end, cells), measures(vertices, cells), rtol=0.02)


def loose(kind, **changes):
    builder = sf.Builder(gravity=(0, 0, 0))
    if kind == "cloth":
        builder.add_cloth("it", *sheet(6, 0.3), **CLOTH | changes, self_collision=False)
    else:
        builder.add_solid("it", *block((3, 3, 3), 0.2), **FOAM | changes)
    return sf.Simulator(builder.build(), on_failure="raise")


@pytest.mark.parametrize("kind", ["cloth", "solid"])
def test_damping_does_not_slow_what_only_spins(kind):
    sim = loose(kind, young=1e6)
    points = sim.model.default_q.reshape(-1, 3)
    state = sim.state(v=np.cross([0, 0, 8.0], points).ravel())
    energy = sim.rollout(state, np.zeros((400, 0)), outputs=["energy"]).energy[:, 0]
    np.testing.assert_allclose(energy[50:], energy[50], rtol=5e-3)


@pytest.mark.parametrize("kind", ["cloth", "solid"])
def test_without_damping_a_vibration_keeps_its_energy(kind):
    sim = loose(kind, damping=0)
    state = sim.state(v=(sim.model.default_q.reshape(-1, 3) * [0.3, -0.2, 0]).ravel())
    first = sim.measure(state, outputs=["energy"]).energy
    energy = sim.rollout(state, np.zeros((200, 0)), outputs=["energy"]).energy
    np.testing.assert_allclose(energy, first[0], rtol=0.03)


def test_a_pinned_cloth_pulls_its_body_with_its_whole_weight():
    builder, (vertices, triangles) = sf.Builder(), sheet(5, 0.3)
    builder.add_body("bar", mass=0.1, inertia=[1e-3] * 3)
    builder.add_joint("bar", "prismatic", stiffness=50, damping=3)
    builder.add_cloth("it", vertices[:, [2, 1, 0]], triangles, **CLOTH)
    builder.pin("it", range(20, 25), "bar")
    sag = -settled(builder, 2.0)[1].q[0, 0]
    assert sag == pytest.approx((0.1 + 300 * 1e-3 * 0.09) * G / 50, rel=1e-3)


def test_a_density_that_is_overridden_equals_one_that_is_built():
    def fall(built, **params):
        builder = sf.Builder()
        builder.add_solid("it", *block((3, 2, 2), 0.2), density=built, young=5e4)
        builder.pin("it", range(4))
        sim = sf.Simulator(builder.build(), dtype="float64")
        return sim.step(sim.state(), None, 10, params=params).q

    np.testing.assert_allclose(fall(300, deformable_density=[900]), fall(900), atol=1e-12)
