"""Contacts, stops, constraints and friction hold under any load, mass and step."""

import numpy as np
import pytest

import surefoot as sf
from robots import G, coast, loose_body, rotation
from shapes import add_loose

STEPS = [0.001, 0.005, 0.02]


def scaled(model, factors):
    """Parameters that make every body so many times heavier in each world."""
    factors = np.asarray(factors, float)[:, None]
    inertia = model.body_inertia * factors[..., None, None]
    return {"body_mass": model.body_mass * factors, "body_inertia": inertia}


def run(model, dt, seconds, ctrls, params=None, **options):
    """Each world holds its own row of `ctrls`."""
    sim, ctrls = sf.Simulator(model, dt), np.asarray(ctrls, float)
    ctrls = np.broadcast_to(ctrls, (round(seconds / dt), *ctrls.shape))
    return sim.rollout(sim.state(ctrls.shape[1]), ctrls, params=params, **options)


def every(*choices):
    return (grid.ravel() for grid in np.meshgrid(*choices))


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize("through", ["joint", "tendon"])
def test_a_servo_cannot_push_a_finger_through_its_stop(through, dt):
    builder, limits = sf.Builder(), {"limits": (-0.5, 0.5)}
    builder.add_body("finger", mass=0.01, com=(0.02, 0, 0), inertia=(1e-7, 2e-6, 2e-6))
    builder.add_joint("finger", "revolute", axis=(0, 1, 0), **limits if through == "joint" else {})
    if through == "tendon":
        builder.add_tendon("cord", {"finger": 1.0}, **limits)
    builder.add_actuator("finger", "position", kp=20.0, kd=0.1)
    model, (heavier, gain, aim) = builder.build(), every([0.1, 1, 1e3], [0.1, 1, 50], [1.5, -1.5])
    params = scaled(model, heavier) | {
        "actuator_kp": 20 * np.c_[gain],
        "actuator_kd": 0.1 * np.c_[gain],
    }
    q = run(model, dt, 1, np.c_[aim], params).q[..., 0]
    assert np.abs(q).max() < 0.51
    is_strong = 20 * gain > 0.01 * heavier * G * 0.02
    assert (q[-1] * np.sign(aim))[is_strong].min() > 0.499


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize("floor", ["plane", "box"])
def test_a_motor_cannot_push_a_ball_into_the_floor(floor, dt):
    builder = sf.Builder()
    builder.add_body("ball", position=(0, 0, 0.03), mass=0.02)
    builder.add_joint("ball", "prismatic")
    builder.add_shape("ball", "sphere", 0.02)
    builder.add_actuator("ball")
    size, drop = ((), 0) if floor == "plane" else ((1, 1, 0.1), 0.1)
    builder.add_shape("world", floor, size, position=(0, 0, -drop))
    model, (heavier, force) = builder.build(), every([0.05, 1, 1e4], [0, 4, 40, 400])
    path = run(model, dt, 1, -np.c_[force], scaled(model, heavier), outputs=["contact_force"])
    assert path.q.min() > -0.011 and path.final.q.max() < -0.01
    assert path.contact_force[-1, :, 1, 2] == pytest.approx(force + 0.02 * heavier * G, rel=0.01)


def test_a_link_with_only_armature_is_held_by_the_floor():
    builder = sf.Builder()
    builder.add_ground()
    builder.add_body("ball", position=(0, 0, 0.02), mass=0.0, inertia=(0, 0, 0))
    builder.add_joint("ball", "prismatic", armature=0.1)
    builder.add_shape("ball", "sphere", 0.02)
    builder.add_actuator("ball")
    assert run(builder.build(), 0.005, 1, [[-1], [-100]]).q.min() > -1e-3


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize("kind", ["coupling", "connect"])
def test_a_constraint_holds_whatever_its_load(kind, dt):
    builder = sf.Builder()
    builder.add_joint(builder.add_body("load", mass=0.01, inertia=(1e-5,) * 3), "prismatic")
    builder.add_actuator("load")
    if kind == "coupling":
        builder.add_coupling("load", coefficients=0.0)
    else:
        builder.add_connect("load", "world", (0, 0, 0))
    model, (heavier, force) = builder.build(), every([0.1, 1, 1e5], [0, 100, -1e4])
    assert np.abs(run(model, dt, 0.5, np.c_[force], scaled(model, heavier)).q).max() < 1e-3


@pytest.mark.parametrize("dt", STEPS)
def test_a_grasped_cube_stays(dt):
    builder = sf.Builder()
    add_loose(builder, "box", size=[0.02] * 3, mass=0.1)
    for side in (-1, 1):
        pad = builder.add_body(f"pad{side}", position=(0.025 * side, 0, 0), mass=0.05)
        builder.add_joint(pad, "prismatic", axis=(-side, 0, 0))
        builder.add_shape(pad, "box", (0.005, 0.03, 0.03))
        builder.add_actuator(pad)
    model, (heavier, harder) = builder.build(), every([0.1, 1, 30], [1, 20])
    params = scaled(model, heavier**0)
    for each in params.values():
        each[:, 1] = (each[:, 1].T * heavier).T
    q = run(model, dt, 20, np.outer(heavier * harder, [1, 1]), params).q
    assert np.linalg.norm(q[..., 1:3], axis=-1).max() < 2e-4  # across the pads' axis


@pytest.mark.parametrize("dt", STEPS)
def test_a_joint_that_sticks_stays_stuck(dt):
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_joint(builder.add_body("arm", mass=1, inertia=(0.01,) * 3), "revolute", friction=2)
    builder.add_actuator("arm")
    model, (heavier, torque) = builder.build(), every([1e-3, 1, 1e3], [0.1, -1.0])
    assert np.abs(run(model, dt, 20, np.c_[torque], scaled(model, heavier)).q).max() < 2e-4


@pytest.mark.parametrize("dt", STEPS)
def test_a_ball_joint_rests_at_its_limit(dt):
    builder = sf.Builder()
    builder.add_body("bob", mass=1, com=(0.3, 0, 0), inertia=(1e-3,) * 3)
    builder.add_joint("bob", "ball", limits=(0, np.radians(30)))
    model, heavier = builder.build(), np.array([0.01, 1, 100, 1, 1])
    sim, v = sf.Simulator(model, dt), np.r_[np.zeros((3, 3)), [[0, 0, 8], [3, -8, 1]]]
    q = sim.rollout(sim.state(v=v), np.zeros((round(3 / dt), 0)), params=scaled(model, heavier)).q
    angles = np.degrees(rotation(q.reshape(-1, 4)).magnitude()).reshape(len(q), -1)
    assert angles[:, :3].max() < 30.5 and angles[-1, :3].min() > 29.5
    assert angles.max() < 30.7  # the last two whirl, and their twist rattles


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("dt", [0.002, 0.01])
@pytest.mark.parametrize("degrees", [2, 10, 30])
def test_a_thin_rod_gains_no_energy_at_its_ball_joints_stop(degrees, dt, dtype):
    builder, inertia = sf.Builder(), np.array([0.0133, 0.0133, 2e-4])
    builder.add_body("rod", mass=1, com=(0, 0, -0.2), inertia=inertia)
    builder.add_joint("rod", "ball", limits=(0, np.radians(degrees)))
    v = 3 * np.random.default_rng(0).normal(size=(256, 3))
    path = coast(builder.build(), 1, dt, dtype, v=v, outputs=["energy"])
    start = v**2 @ (inertia + 0.04 * np.array([1, 1, 0])) / 2
    assert ((path.energy + 0.2 * G) / start).max() < 1.03
    assert rotation(path.q.reshape(-1, 4)).magnitude().max() < np.radians(degrees) + 0.01


def box_on_a_table(place, crate):
    builder, place = sf.Builder(), np.array(place, float)
    builder.add_shape("world", "box", (1, 1, 0.02), position=place - [0, 0, 0.02], friction=0.5)
    add_loose(builder, "box", np.add(place, [0, 0, 0.01]), mass=0.01, size=[0.01] * 3, friction=0.5)
    builder.add_ground()
    add_loose(builder, "box", (place[0] + 5, 0, 0.3), mass=crate, size=[0.3] * 3)
    return builder.build()


@pytest.mark.parametrize("dt", [0.001, 0.005])
def test_a_light_box_slides_alike_at_any_place_and_beside_any_crate(dt):
    def motion(place, crate):
        model = box_on_a_table(place, crate)
        final = coast(model, 0.5, dt, "float32", v=np.eye(12)[0]).final
        return final.q[0, :3] - model.default_q[:3].astype(np.float32) + final.q_remainder[0, :3]

    usual = motion((0, 0, 0.75), 50.0)
    assert usual[0] == pytest.approx(1 / (2 * 0.5 * G), rel=0.01)
    for crate in (0.01, 5e4):
        np.testing.assert_allclose(motion((0, 0, 0.75), crate), usual, atol=1e-7)
    for place in ((0, 0, 100), (5000, -3000, 0.75)):
        np.testing.assert_allclose(motion(place, 50.0), usual, atol=1e-4)


@pytest.mark.parametrize("dt", STEPS)
def test_friction_is_inside_the_cone_in_every_step(dt):
    """Boxes are thrown at the ground, and land, tumble and lift off."""
    model, rng = (
        loose_body("box", (0.05, 0.08, 0.03), position=(0, 0, 0.2)),
        np.random.default_rng(0),
    )
    v = rng.normal(size=(64, 6)) * [3, 3, 2, 10, 10, 10]
    path = coast(model, 1, dt, "float32", v=v, outputs=["contact_force"])
    force = path.contact_force[:, :, 1].astype(float)
    sideways = np.hypot(force[..., 0], force[..., 1])
    assert (sideways <= 0.5 * force[..., 2] * (1 + 1e-5)).all()
    # The same from the change in momentum, which the output has no part in.
    gain = np.diff(np.r_[v[None], path.v][..., :3], axis=0) + G * dt * np.eye(3)[2]
    assert (np.hypot(gain[..., 0], gain[..., 1]) <= 0.5 * gain[..., 2] + 1e-4).all()
    lands = (force[1:, :, 2] > 0) & (force[:-1, :, 2] == 0)
    assert np.median(sideways[1:][lands] / force[1:, :, 2][lands]) > 0.4


def test_softness_and_creep_speed_act():
    model = loose_body("sphere", 0.1, position=(0, 0, 0.1), slope=0.0)
    for softness in (1, 100):
        sim = sf.Simulator(model, dtype="float64", softness=softness)
        depth = 0.1 - sim.step(sim.state(), substeps=600).q[0, 2]
        assert depth == pytest.approx(softness * 5e-5, rel=1e-3)
