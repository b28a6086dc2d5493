"""Cables, against beam theory and the catenary."""

import numpy as np
import pytest
from scipy.optimize import brentq

import surefoot as sf
from deformable_scenes import ROPE, G, line, settled, vertices_of

RADIUS, YOUNG, POISSON, DENSITY = 0.01, 1e10, 0.3, 1000.0
AREA, SECOND_MOMENT = np.pi * RADIUS**2, np.pi * RADIUS**4 / 4


def cantilever(count, gravity=G, young=YOUNG):
    """1 m beyond its clamp."""
    builder = sf.Builder(gravity=(0, 0, -gravity))
    points = line(count + 1, 1 + 1 / count, (-1 / count, 0, 0))
    builder.add_cable("it", points, radius=RADIUS, density=DENSITY, young=young, damping=0.03)
    builder.pin("it", [0, 1])
    return builder


def sag_error(count, young=YOUNG):
    tip = vertices_of(*settled(cantilever(count, young=young), 1.5))[0, -1]
    return abs(-tip[2] / (DENSITY * AREA * G / (8 * young * SECOND_MOMENT)) - 1)


def test_a_cantilever_sags_as_in_beam_theory_and_closer_with_more_segments():
    coarse, middle, fine = map(sag_error, (10, 20, 40))
    assert fine < 2e-3
    assert fine < middle / 2 < coarse / 4


def test_so_does_one_as_stiff_as_steel_in_float32():
    assert sag_error(40, young=2e11) < 2e-3


@pytest.mark.parametrize("count", [10, 40])
def test_a_torque_twists_it_and_a_pull_stretches_it_as_in_beam_theory(count):
    builder = sf.Builder(gravity=(0, 0, 0))
    points = line(count + 2, 1 + 2 / count, (-1 / count, 0, 0))
    builder.add_cable("it", points, radius=RADIUS, density=DENSITY, young=1e8, poisson=POISSON)
    builder.add_body("grip", position=(1, 0, 0), mass=0.1, inertia=[1e-5] * 3)
    for kind in ("prismatic", "revolute"):
        builder.add_joint("grip", kind, name=kind, axis=(1, 0, 0))
        builder.add_actuator(kind, "torque")
    builder.pin("it", [0, 1])
    builder.pin("it", [-2, -1], "grip")
    stretch, twist = settled(builder, 1.0, [30.0, 0.5])[1].q[0, -2:]
    shear = 1e8 / (2 * (1 + POISSON))
    assert stretch == pytest.approx(30 / (1e8 * AREA), rel=1e-3)
    assert twist == pytest.approx(0.5 / (shear * 2 * SECOND_MOMENT), rel=1e-3)


def catenary_error(count):
    """It starts as a V, and is 1 m long between pins 0.7 m apart."""
    builder, along = sf.Builder(), np.linspace(-0.5, 0.5, count + 1)
    points = np.c_[0.7 * along, 0 * along, (np.abs(along) - 0.5) * np.sqrt(1 - 0.7**2)]
    builder.add_cable("it", points, radius=1e-5, density=1000, young=1e8, straight=True)
    builder.pin("it", [0, -1])
    drag = {"force_field": lambda _, body: -8 * body.mass * body.velocity}
    x, _, z = vertices_of(*settled(builder, 3.0, **drag))[0].T
    a = brentq(lambda a: 2 * a * np.sinh(0.35 / a) - 1, 0.05, 5)
    true = a * (np.cosh(x / a) - np.cosh(0.35 / a))
    return np.abs(z - true).max() / -true.min()


def test_a_slack_one_hangs_as_a_catenary():
    coarse, fine = map(catenary_error, (20, 40))
    assert fine < min(2e-3, coarse / 2)


def test_a_loose_one_keeps_its_momentum_and_gains_no_energy():
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_cable("it", line(12, 0.6), **ROPE)
    sim = sf.Simulator(builder.build(), on_failure="raise")
    state = sim.state(v=np.random.default_rng(0).normal(size=(4, sim.model.nv)))
    first = sim.measure(state, outputs=["com_velocity", "energy"])
    path = sim.rollout(state, np.zeros((200, 0)), outputs=["com_velocity", "energy"])
    assert np.abs(path.com_velocity - first.com_velocity).max() < 2e-3
    # Those velocities pull its segments apart, which the junctions undo in a few steps.
    assert (path.energy[5:] < first.energy).all()
    assert np.diff(path.energy, axis=0).max() < 1e-3 * first.energy.min()


def writhe(points):
    """Gauss's integral, by midpoints. A trefoil's is about 3.4, and it jumps by 2 at a crossing."""
    middles, steps = (points[1:] + points[:-1]) / 2, np.diff(points, axis=0)
    apart = middles[:, None] - middles
    kernel = (np.cross(steps[:, None], steps) * apart).sum(axis=2)
    return (kernel / (np.linalg.norm(apart, axis=2) ** 3 + 1e-12)).sum() / (4 * np.pi)


def test_a_knot_is_pulled_tight_and_stays_a_knot():
    t = np.pi + np.linspace(0.3, 2 * np.pi - 0.3, 400)  # a trefoil, cut open at a lobe
    curve = (
        0.012 * np.c_[np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), np.sin(3 * t)]
    )
    curve = np.vstack([curve[0] + [0.1, -0.02, 0], curve, curve[-1] + [-0.1, -0.02, 0]])
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1))]
    points = np.column_stack([np.interp(np.linspace(0, along[-1], 101), along, x) for x in curve.T])
    builder, radius = sf.Builder(gravity=(0, 0, 0)), 0.004
    builder.add_cable(
        "it", points, radius=radius, density=1000, young=5e6, straight=True, friction=0.1
    )
    builder.add_body("hand", position=points[-1], mass=0.2, inertia=[1e-3] * 3)
    builder.add_joint("hand", "prismatic", axis=(-1, 0, 0), damping=40)
    builder.add_actuator("hand", "torque")
    builder.pin("it", 0)
    builder.pin("it", -1, "hand")
    sim = sf.Simulator(builder.build(), on_failure="raise")
    path = sim.rollout(sim.state(), np.full((400, 1), 20.0), outputs=["vertex_position"])
    shapes = path.vertex_position["it"][:, 0].astype(float)

    is_far = np.abs(np.subtract.outer(*[np.arange(101)] * 2)) > 3
    assert min(np.linalg.norm(x[:, None] - x, axis=2)[is_far].min() for x in shapes) > 1.7 * radius
    fine = [
        np.column_stack([np.interp(np.arange(501) / 5, np.arange(101), c) for c in x.T])
        for x in shapes[::20]
    ]
    assert min(abs(writhe(x)) for x in fine) > 2.5
    # An ideal open trefoil takes up 10.1 diameters of its rope (Pierański et al., 2001).
    taken = np.linalg.norm(np.diff(shapes[-1], axis=0), axis=1).sum() - np.linalg.norm(
        shapes[-1, -1] - shapes[-1, 0]
    )
    assert 9 < taken / (2 * radius) < 13


def test_its_pin_loads_a_force_sensor_with_its_weight():
    builder = sf.Builder()
    builder.add_body("hook", position=(0, 0, 1))
    builder.add_site("hook", "hook")
    builder.add_sensor("load", "force", "hook")
    builder.add_cable("it", line(10, 0.5)[:, ::-1] * -1 + [0, 0, 1], **ROPE)
    builder.pin("it", 0, "hook")
    sim, state = settled(builder, 0.5)
    load = sim.step(state, None, outputs=["sensors"]).outputs.sensors["load"][0]
    np.testing.assert_allclose(load, [0, 0, G * sim.model.body_mass.sum()], atol=1e-4)


def test_one_that_is_pinned_over_the_floor_meets_that_with_its_first_segment():
    builder = sf.Builder()
    builder.add_ground()
    builder.add_cable("it", line(1, 0.3, (0, 0, 0.1)), **ROPE)
    builder.pin("it", 0)
    assert vertices_of(*settled(builder, 1.0))[0, 1, 2] == pytest.approx(0.005, abs=1e-3)
