"""Particles and springs against closed forms, and their gradients against differences."""

import itertools

import numpy as np
import pytest

import surefoot as sf
from robots import G, coast, rotation
from shapes import add_loose

DTYPES = ["float32", "float64"]
GHOST = {"group": 0, "mask": 0}  # touches nothing


def hanging(gravity=G, mass=2.0, stiffness=200.0, length=0.5, **spring):
    """A particle on a spring from the origin, which points down and is at its rest length."""
    builder = sf.Builder(gravity=(0, 0, -gravity))
    builder.add_particle("bob", (0, 0, -length), mass=mass)
    builder.add_spring("world", "bob", stiffness, **spring)
    return builder.build()


def period(values, dt):
    rising = np.flatnonzero((values[:-1] < 0) & (values[1:] >= 0))
    times = dt * (rising + values[rising] / (values[rising] - values[rising + 1]))
    return np.diff(times).mean()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("damping", [0.0, 4.0, 100.0])
def test_a_damped_oscillator(damping, dtype):
    """From none to more than critical."""
    path = coast(hanging(gravity=0, damping=damping), 2, 2e-4, dtype, q=[0, 0, -0.6])
    t, (a, b) = 2e-4 * np.arange(1, 10001), np.roots([2, damping, 200])
    stretch = 0.1 * ((b * np.exp(a * t) - a * np.exp(b * t)) / (b - a)).real
    np.testing.assert_allclose(-0.5 - path.q[:, 0, 2], stretch, atol=2e-4)


def test_two_particles_ring_with_their_reduced_mass():
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_particle("light", mass=1, **GHOST)
    builder.add_particle("heavy", (0.3, 0.4, 0), mass=3, **GHOST)
    builder.add_spring("heavy", "light", 75.0)
    q = coast(builder.build(), 2, 5e-4, v=[0.3, 0.4, 0, 0, 0, 0]).q[:, 0]
    stretch = np.linalg.norm(q[:, 3:] - q[:, :3], axis=1) - 0.5
    assert period(stretch, 5e-4) == pytest.approx(2 * np.pi * np.sqrt(0.75 / 75), rel=1e-4)


@pytest.mark.parametrize("stiffness", [200.0, 1e4, 1e8])
def test_a_hanging_particle_swings_as_a_pendulum(stiffness):
    length = 0.5 + 2 * G / stiffness
    q = coast(hanging(stiffness=stiffness), 6, q=[0, 0, -length], v=[0.02, 0, 0]).q[:, 0]
    assert period(q[:, 0], 0.005) == pytest.approx(2 * np.pi * np.sqrt(length / G), rel=1e-3)
    assert q[-400:, 0].max() == pytest.approx(0.02 * np.sqrt(length / G), rel=0.01)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("stiffness", [1e3, 1e5, 1e7])
def test_a_chain_let_go_level_settles_with_the_sag_of_its_weight(stiffness, dtype):
    builder, above = sf.Builder(), "world"
    for k in range(1, 21):
        builder.add_particle(f"{k}", (0.05 * k, 0, 0), mass=0.05, **GHOST)
        builder.add_spring(above, above := f"{k}", stiffness, damping=1.0)
    path = coast(builder.build(), 10, dtype=dtype, params={"joint_damping": 0.15})
    depths = np.cumsum(0.05 + 0.05 * G * np.arange(20, 0, -1) / stiffness)
    np.testing.assert_allclose(path.final.q.reshape(20, 3), np.outer(depths, [0, 0, -1]), atol=1e-4)
    assert np.abs(path.final.v).max() < 1e-3


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_cloth_settles_on_a_sphere(dtype):
    builder, cells = sf.Builder(), list(np.ndindex(9, 9))
    builder.add_shape("world", "sphere", 0.15)
    for i, j in cells:
        place = (0.05 * (i - 4), 0.05 * (j - 4), 0.2)
        builder.add_particle(f"{i},{j}", place, mass=0.005, group=2, mask=1)
    for (i, j), (k, m) in itertools.combinations(cells, 2):
        if max(abs(i - k), abs(j - m)) == 1:
            stiffness = 500.0 if i == k or j == m else 2.0  # threads, and shear
            builder.add_spring(f"{i},{j}", f"{k},{m}", stiffness, damping=0.05)
    model = builder.build()
    options = {"params": {"joint_damping": 0.02}, "outputs": ["contact_force"]}
    path = coast(model, 5, dtype=dtype, **options)
    q = path.final.q.reshape(9, 9, 3)
    assert np.abs(path.v[-20:]).max() < 2e-3
    assert path.contact_force[-1, 0, 0, 2] == pytest.approx(-81 * 0.005 * G, rel=0.01)
    assert np.linalg.norm(q, axis=2).min() > 0.158 and q[::8, ::8, 2].max() < 0.05 < q[4, 4, 2]
    assert np.linalg.norm(np.diff(q, axis=0), axis=2) == pytest.approx(0.05, rel=0.03)


ANCHORS = np.array([[0.1, -0.05, 0.02], [0.0, 0.0, 0.0]])


def box_and_bead(gravity=G, damping=0.7):
    """A spring joins a point of the box, which is on a fixed child, to a particle."""
    builder = sf.Builder(gravity=(0, 0, -gravity))
    box = add_loose(builder, "box", rotation=(4, 1, 2, 3), mass=2.0, **GHOST)
    builder.add_body("hook", box, position=ANCHORS[0] / 2, rotation=(0, 0, 0, 1), mass=0)
    builder.add_particle("bead", (0.3, 0.2, -0.1), mass=0.5, **GHOST)
    anchors = ANCHORS * [-0.5, -0.5, 0.5]
    builder.add_spring("hook", "bead", 30.0, damping=damping, length=0.25, anchors=anchors)
    return builder.build()


def test_acceleration_and_energy_with_an_anchor_on_a_rigid_body():
    sim = sf.Simulator(model := box_and_bead(), 1e-7, "float64")
    state = sim.state(v=np.random.default_rng(0).normal(size=9))
    q, v, inertia = state.q[0], state.v[0], model.body_inertia[1]
    turn, spin = rotation(q[3:7]).as_matrix(), v[3:6]
    span = q[7:] - q[:3] - turn @ ANCHORS[0]
    length, rate = np.linalg.norm(span), v[6:] - v[:3] - turn @ np.cross(spin, ANCHORS[0])
    pull = (30 * (length - 0.25) + 0.7 * rate @ span / length) * span / length
    torque = np.cross(ANCHORS[0], pull @ turn) - np.cross(spin, inertia @ spin)
    fall = model.gravity
    expected = np.r_[fall + pull / 2, np.linalg.solve(inertia, torque), fall - pull / 0.5]
    np.testing.assert_allclose(sim.acceleration(state)[0], expected, rtol=1e-8)

    path = sim.rollout(state, np.zeros((1, 0)), outputs=["energy"])
    np.testing.assert_allclose((path.v[0, 0] - v) / sim.dt, expected, rtol=1e-4)
    kinetic = (2 * v[:3] @ v[:3] + spin @ inertia @ spin + 0.5 * v[6:] @ v[6:]) / 2
    potential = G * (2 * q[2] + 0.5 * q[9]) + 30 * (length - 0.25) ** 2 / 2
    assert path.energy[0, 0] == pytest.approx(kinetic + potential, abs=1e-6)


def test_a_spring_keeps_the_momenta_and_the_energy():
    model, v = box_and_bead(gravity=0, damping=0), np.random.default_rng(0).normal(size=(8, 9))
    path = coast(model, 1, 1e-4, v=v, outputs=["energy"])
    q, v = path.q[::100].reshape(-1, 10), path.v[::100].reshape(-1, 9)
    box, bead = 2 * v[:, :3], 0.5 * v[:, 6:]
    spin = rotation(q[:, 3:7]).apply(v[:, 3:6] @ model.body_inertia[1])
    angular = spin + np.cross(q[:, :3], box) + np.cross(q[:, 7:], bead)
    assert np.ptp(bead.reshape(-1, 8, 3), axis=0).max(axis=1).min() > 0.1
    assert np.ptp((box + bead).reshape(-1, 8, 3), axis=0).max() < 1e-8
    assert np.ptp(angular.reshape(-1, 8, 3), axis=0).max() < 1e-4
    assert np.abs(path.energy / path.energy[0] - 1).max() < 1e-5


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_spring_of_no_length_is_harmonic_even_through_its_anchor(dtype):
    sim = sf.Simulator(hanging(gravity=0, length=0), 1e-4, dtype)
    v = np.array([[0, 0, 0], [1, 0, 0], [1, -2, 3]])
    path, tape = sim.record(sim.state(v=v), np.zeros((1, 0)), 4000)
    np.testing.assert_allclose(path.final.q, v * np.sin(4) / 10, rtol=0.005)
    grads = tape.backward(final={"q": 1})
    np.testing.assert_allclose(grads.q, np.cos(4), rtol=0.015)
    np.testing.assert_allclose(grads.v, np.sin(4) / 10, rtol=0.005)


@pytest.mark.parametrize("dtype", DTYPES)
def test_coincident_ends_part_to_the_rest_length_once_they_have_a_direction(dtype):
    sim = sf.Simulator(hanging(gravity=0, damping=30.0), dtype=dtype)
    state = sim.state(q=[[0, 0, 0], [0, 0, 1e-9], [0, 0, 0]], v=[[0, 0, 0], [0, 0, 0], [1, 0, 0]])
    final = sim.step(state, substeps=400)
    np.testing.assert_allclose(final.q, [[0, 0, 0], [0, 0, 0.5], [0.5, 0, 0]], atol=1e-4)
    grads = sim.record(state, np.zeros((3, 0)))[1].backward(q=1)
    assert not grads.status.any() and grads.q.all()


def web():
    """Particles only, with slack springs, and one so taut that its swing is implicit."""
    builder, rng = sf.Builder(), np.random.default_rng(0)
    for name in "abc":
        builder.add_particle(name, 0.3 * rng.normal(size=3), mass=0.1, **GHOST)
    builder.add_spring("a", "world", 1e4, damping=0.1, length=0.01)
    for ends, length in [("ab", 0.2), ("cb", 1.0), ("ac", 0.4)]:
        builder.add_spring(*ends, 30.0, damping=0.3, length=length)
    return builder.build()


@pytest.mark.parametrize("name", ["q", "v", "spring_stiffness", "spring_damping", "spring_length"])
@pytest.mark.parametrize("make", [web, box_and_bead])
def test_gradients_equal_differences(make, name):
    sim, rng = sf.Simulator(model := make(), dtype="float64"), np.random.default_rng(0)
    start = {"q": model.default_q, "v": rng.normal(size=model.nv)}
    value = start[name] if name in start else getattr(model, name)
    nudges = np.diag(1e-6 * np.maximum(np.abs(value), 1))
    values = value + np.r_[0 * nudges[:1], nudges, -nudges]  # one for each world
    state = sim.state(len(values), **start | ({name: values} if name in start else {}))
    path, tape = sim.record(
        state, np.zeros((60, 0)), params={} if name in start else {name: values}
    )
    seed = rng.normal(size=(60, 1, model.nq)) + 0 * path.q
    grads, (ahead, behind) = tape.backward(q=seed), np.sum(seed * path.q, (0, 2))[1:].reshape(2, -1)
    gradient = getattr(grads, name) if name in start else grads.params[name]
    np.testing.assert_allclose(gradient[0], (ahead - behind) / (2 * nudges.diagonal()), rtol=1e-4)
