"""Springs, servos, bounces and chains keep their energy, and free robots their momentum."""

import numpy as np
import pytest

import surefoot as sf
from robots import GO1, LEGS, STANDING, G, coast, leg_targets, loose_body, quadruped
from shapes import add_loose

STEPS = [0.001, 0.005, 0.02]


def oscillator(kind, mass, stiffness, damping):
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_body("mass", mass=mass)
    spring = {"stiffness": stiffness, "damping": damping}
    builder.add_joint("mass", "prismatic", **spring if kind == "joint" else {})
    if kind == "servo":
        builder.add_actuator("mass", "position", kp=stiffness, kd=damping)
    elif kind == "tendon":
        builder.add_tendon("cord", {"mass": 1.0}, **spring)
    elif kind == "spring":
        builder.add_spring("world", "mass", anchors=[(0, 0, -1), (0, 0, 0)], **spring)
    return builder.build()


KINDS = ["joint", "servo", "tendon", "spring"]


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize("kind", KINDS)
def test_an_undamped_spring_keeps_its_swing(kind, dt):
    for mass, hertz in [(1, 2), (1e-3, 2), (1e3, 0.5), (1, 30)]:
        rate = 2 * np.pi * hertz
        path = coast(oscillator(kind, mass, mass * rate**2, 0), 10, dt, "float32", q=[0.1])
        assert np.abs(np.hypot(path.q, path.v / rate) / 0.1 - 1).max() < 0.002


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_spring_keeps_its_damping_ratio(kind, dt):
    for mass, hertz, ratio in [(1, 2, 0.02), (1e-3, 2, 0.1), (1e3, 4, 0.05)]:
        rate = 2 * np.pi * hertz
        model = oscillator(kind, mass, mass * rate**2, 2 * ratio * mass * rate)
        path = coast(model, 3, dt, q=[0.1])
        swing = np.hypot(path.q, path.v / rate).ravel()
        decay = -np.polyfit(dt * np.arange(len(swing)), np.log(swing), 1)[0]
        assert decay / rate == pytest.approx(ratio, rel=0.02)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("stiffness", [0, 1e3, 1e7])
def test_a_stiff_damper_does_not_ring(kind, stiffness):
    path = coast(oscillator(kind, 0.01, stiffness, 100.0), 0.1, v=[1.0])
    assert np.abs(path.v[5:]).max() < 0.02


@pytest.mark.parametrize("kind", ["joint", "spring"])
def test_a_stiff_spring_gains_nothing_from_parts_that_a_bounce_cuts(kind):
    builder, stiffness = sf.Builder(gravity=(0, 0, 0)), 1e9
    builder.add_body("mass", mass=1.0)
    builder.add_joint("mass", "prismatic", stiffness=stiffness * (kind == "joint"))
    if kind == "spring":
        builder.add_spring("world", "mass", stiffness, anchors=[(0, 0, -1), (0, 0, 0)])
    for height, facing in ((-0.2, (1, 0, 0, 0)), (0.2, (0, 1, 0, 0))):
        builder.add_shape("world", "plane", position=(0, 0, height), rotation=facing, restitution=1)
    builder.add_particle("ball", (1, 0, 0), radius=0.1, restitution=1.0)
    path = coast(builder.build(), 2, v=[1, 0, 0, 3.3])
    assert np.abs(np.diff(np.sign(path.v[:, 0, 3]))).sum() > 50
    assert np.hypot(path.v[:, 0, 0], np.sqrt(stiffness) * path.q[:, 0, 0]).max() < 1.001


@pytest.mark.parametrize("stiffness", [1e2, 1e4, 1e6])
def test_a_mass_that_whirls_on_a_spring_keeps_its_energy(stiffness):
    builder = sf.Builder()
    builder.add_particle("bob", (0.5, 0, 0), mass=1.0)
    builder.add_spring("world", "bob", stiffness)
    v = np.random.default_rng(0).normal(size=(8, 3)) * 3
    energy = coast(builder.build(), 10, v=v, outputs=["energy"]).energy
    assert np.abs(energy - np.sum(v**2, axis=1) / 2).max() < 1e-4


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("dt", STEPS)
def test_an_elastic_ball_comes_back_twenty_times(dt, dtype):
    builder = sf.Builder()
    builder.add_ground(restitution=1.0)
    add_loose(builder, "sphere", (0, 0, 1.05), size=0.05, restitution=1.0)
    model, heavier = builder.build(), np.array([1e-3, 1, 1e3])[:, None]
    params = {"body_mass": model.body_mass * heavier}
    path = coast(model, 40.2 * np.sqrt(2 / G), dt, dtype, v=np.zeros((3, 6)), params=params)
    z, speed = path.q[..., 2], path.v[..., 2]
    assert (np.sum((speed[:-1] < -1) & (speed[1:] > 1), axis=0) == 20).all()
    height = z + speed**2 / (2 * G)
    assert height.max() < 1.0501 and height[-1].min() > 1.04


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("plate", [1e-3, 0.05, 5.0])
def test_a_bounce_off_a_plate_on_the_ground_is_a_bounce_off_the_ground(plate, dtype):
    builder = sf.Builder()
    builder.add_ground()
    add_loose(builder, "sphere", (0.01, 0.02, 0.56), size=0.05, restitution=0.8)
    add_loose(builder, "box", (0, 0, 0.005), mass=plate, size=(0.1, 0.1, 0.005), restitution=0.8)
    path = coast(builder.build(), 0.7, dtype=dtype)
    assert path.q[80:, 0, 2].max() - 0.06 == pytest.approx(0.8**2 * 0.5, rel=0.01)
    assert np.abs(path.q[:, 0, 7:10] - [0, 0, 0.005]).max() < 2e-4


@pytest.mark.parametrize("dt", [0.001, 0.002, 0.005])
def test_a_chain_of_three_rods_gains_no_energy(dt):
    builder, parent = sf.Builder(), "world"
    for k in range(3):
        inertia, position = (0.25 / 12, 0.25 / 12, 1e-4), (0, 0, -0.5 * (k > 0))
        parent = builder.add_body(
            f"rod{k}", parent, position=position, mass=1, com=(0, 0, -0.25), inertia=inertia
        )
        builder.add_joint(parent, "continuous", axis=(0, 1, 0))
    q = [1.9, 0.4, -0.3] + np.r_[np.zeros((1, 3)), np.random.default_rng(0).normal(0, 0.1, (31, 3))]
    builder.add_joint(builder.add_body("cart", mass=100.0), "prismatic", axis=(1, 0, 0))
    path = coast(builder.build(), 10, dt, q=np.c_[q, [0] * 32], v=[0, 0, 0, 10], outputs=["energy"])
    energy = path.energy + G * 2.25 - 5000  # the cart's, which must not hide the chain's error
    assert (energy / energy[0]).max() < 1.03


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize(
    ("kind", "size"),
    [("ellipsoid", (0.05, 0.07, 0.1)), ("cylinder", (0.1, 0.02)), ("box", (0.05, 0.05, 0.05))],
)
def test_a_body_that_rolls_or_tumbles_gains_no_energy(kind, size, dt):
    model = loose_body(kind, size, position=(0, 0, 0.15), friction=1.0)
    v = np.random.default_rng(0).normal(size=(32, 6)) * [2, 2, 0, 20, 20, 20]
    energy = coast(model, 3, dt, "float32", v=v, outputs=["energy"]).energy
    assert (energy / np.minimum.accumulate(energy)).max() < (1.03 if dt < 0.01 else 1.04)


def test_a_robot_that_waves_its_legs_in_space_stays_where_it_is():
    model = quadruped(GO1).replace(gravity=0)
    sim, q = sf.Simulator(model), np.r_[0, 0, 3, STANDING[3:7], LEGS]
    final = sim.rollout(sim.state(16, q=q), leg_targets(500, 16, swing=0.5), 4).final
    momentum = np.einsum("wij,wj->wi", sim.mass_matrix(final)[:, :3], final.v)
    assert np.linalg.norm(momentum, axis=1).max() / model.body_mass.sum() < 0.05


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize("gap", [0.0213, 0.3137])
def test_the_gradient_of_a_knock_does_not_depend_on_when_in_a_step_it_falls(gap, dt):
    builder = sf.Builder(gravity=(0, 0, 0))
    add_loose(builder, "capsule", size=(0.05, 0.1))
    add_loose(builder, "sphere", (0.1 + gap, 0, 0), mass=0.5, size=0.05)
    sim, speeds = sf.Simulator(builder.build(), dt), np.linspace(0.8, 1.2, 200)
    path, tape = sim.record(
        sim.state(v=np.outer(speeds, np.eye(12)[0])), np.zeros((round(0.6 / dt), 0))
    )
    grads = tape.backward(final={"v": np.outer(speeds**0, np.eye(12)[6])})
    assert path.final.v[:, 6] == pytest.approx(2 / 3 * speeds, rel=0.01)
    assert grads.v[:, 0] == pytest.approx(2 / 3 + 0 * speeds, rel=0.1)
