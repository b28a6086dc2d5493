"""Motion without contact, against closed forms."""

import warnings

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import ellipk

import surefoot as sf
from robots import REAL_ROBOTS, G, coast, loose_body, pendulum, quadruped, rotation, slider

DTYPES = ["float32", "float64"]


def test_a_pendulums_period():
    exact, errors = 4 * np.sqrt(0.5 / G) * ellipk(np.sin(0.5) ** 2), []
    for dt in (0.01, 0.005, 0.0025):
        angle = coast(pendulum(), 8, dt, q=[1.0]).q[:, 0, 0]
        (before,) = np.nonzero((angle[:-1] > 0) & (angle[1:] <= 0))
        crossings = dt * (before + angle[before] / (angle[before] - angle[before + 1]))
        errors.append(abs(np.diff(crossings).mean() / exact - 1))
    assert errors[0] > 3 * errors[1] > 9 * errors[2]
    assert errors[1] < 1e-4


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_double_pendulum_gains_little_energy(dtype):
    def energy(q, v):
        """Above the lowest pose, in closed form."""
        upper, lower = v[..., 0], v.sum(axis=-1)
        kinetic = 0.25 * (upper**2 + lower**2 / 2 + upper * lower * np.cos(q[..., 1]))
        return kinetic + G * (1.5 - np.cos(q[..., 0]) - 0.5 * np.cos(q.sum(axis=-1)))

    q = np.r_[[[np.pi / 2, 0], [2, 1], [3, 0]], np.random.default_rng(0).uniform(-3, 3, (29, 2))]
    path, start = coast(pendulum(2), 10, dtype=dtype, q=q, outputs=["energy"]), energy(q, 0 * q)
    np.testing.assert_allclose(path.energy + 1.5 * G, energy(path.q, path.v), atol=1e-3)
    gain = energy(path.q, path.v) / start - 1
    assert np.abs(gain[-400:].mean(axis=0)).max() < 0.01
    assert np.abs(gain).max() < 0.03


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("com", [(0, 0, 0), (0.05, -0.1, 0.08)])
def test_a_tumbling_body_gains_little_energy(dtype, com):
    model = loose_body("box", (0.05, 0.15, 0.3), ground=False, com=com).replace(gravity=0)
    spin = np.r_[[[0.01, 1, 0.01]], np.random.default_rng(0).normal(size=(15, 3))]
    spin *= 20 / np.linalg.norm(spin, axis=1, keepdims=True)
    energy = coast(
        model, 10, dtype=dtype, v=np.c_[np.cross(com, spin), spin], outputs=["energy"]
    ).energy
    start = 0.5 * np.einsum("wi,ij,wj->w", spin, model.body_inertia[1], spin)
    assert np.abs(energy / start - 1).max() < 0.03


def test_momentum_in_free_flight():
    """A quadruped that kicks in the air keeps its angular momentum, and gains m g t."""
    model, errors = quadruped(), []
    mass, rng = model.body_mass.sum(), np.random.default_rng(0)
    q, v = np.r_[0, 0, 9, 1, 0, 0, 0, np.tile([0, 0.9, -1.8], 4)], rng.normal(size=18)

    def momentum(sim, state):
        # The base's rows of M v are the momenta about its origin; move them to the centre of mass.
        inertia = sim.mass_matrix(state)[0].astype(float)
        linear, angular = np.split(inertia[:6] @ state.v[0], 2)
        turn = rotation(state.q[0, 3:7]).as_matrix()
        skew = turn @ inertia[3:6, :3] / mass
        return np.r_[linear, turn @ angular - skew @ linear]

    for dt in (0.004, 0.002, 0.001):
        sim = sf.Simulator(model, dt, "float64")
        start = sim.state(q=q, v=v)
        end = sim.step(start, q[7:] + 0.3, substeps=round(0.4 / dt))
        change = momentum(sim, end) - momentum(sim, start) + [0, 0, mass * G * 0.4, 0, 0, 0]
        errors.append(np.abs(change).max())
    assert errors[0] > 1.7 * errors[1] > 1.7**2 * errors[2]
    assert errors[2] < 0.02


def test_a_damped_spring_with_armature():
    model = slider(stiffness=50.0, rest=0.1, damping=2.0, armature=0.5)
    decay, errors = 2.0 / (2 * 2.5), []
    rate = np.sqrt(50 / 2.5 - decay**2)
    for dt in (0.002, 0.001):
        t = dt * np.arange(1, round(2 / dt) + 1)
        exact = 0.1 - 0.1 * np.exp(-decay * t) * (
            np.cos(rate * t) + decay / rate * np.sin(rate * t)
        )
        errors.append(np.abs(coast(model, 2, dt).q[:, 0, 0] - exact).max())
    assert errors[1] < errors[0] / 1.8 < 2e-3


def test_a_ball_joints_spring():
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_joint(builder.add_body("ball", mass=1, inertia=(2, 2, 2)), "ball", stiffness=8.0)
    axis = np.array([2, -1, 2]) / 3
    path = coast(builder.build(), 1, 1e-4, q=np.r_[np.cos(0.75), np.sin(0.75) * axis])
    np.testing.assert_allclose(
        rotation(path.final.q[0]).as_rotvec(), 1.5 * np.cos(2) * axis, atol=1e-3
    )


@pytest.mark.parametrize("kind", ["ball", "free"])
@pytest.mark.parametrize(
    ("rest", "stiffness"), [((1.5, 0, 0), (1, 1, 1)), ((0, 2.5, 1), (1, 4, 0))]
)
def test_a_turning_spring_keeps_its_energy(kind, rest, stiffness):
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_joint(builder.add_body("ball", mass=1, inertia=(1, 1.5, 2)), kind)
    model, before = builder.build(), np.zeros(3 * (kind == "free"))
    model = model.replace(joint_rest=np.r_[before, rest], joint_stiffness=np.r_[before, stiffness])
    q = np.r_[before, Rotation.from_rotvec(rest).as_quat(scalar_first=True)]
    energy = coast(model, 10, 2e-4, q=q, v=np.r_[before, 0.8, 0.7, 0.1], outputs=["energy"]).energy
    assert np.abs(energy / (0.5 * (0.64 + 1.5 * 0.49 + 2 * 0.01)) - 1).max() < 0.01


@pytest.mark.parametrize("aim", [(0.5, 0.1, 0.1), (3.0, 0.3, -0.2), (0, 4.0, 1.0)])
def test_servos_bring_a_ball_joint_to_their_aim(aim):
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_joint(builder.add_body("ball", mass=1, inertia=(0.01, 0.015, 0.02)), "ball")
    for dof in range(3):
        builder.add_actuator("ball", "position", dof=dof, kp=50.0, kd=0.1)
    final = coast(builder.build(), 7, 0.001, ctrl=aim).final
    assert (rotation(final.q[0]).inv() * Rotation.from_rotvec(aim)).magnitude() < 1e-6


@pytest.mark.parametrize("dtype", DTYPES)
def test_dry_friction_holds_and_slows(dtype):
    held = coast(slider("torque", friction=4.0), 1, dtype=dtype, ctrl=2.0).final
    assert 0 < held.v[0, 0] < 1e-3
    slid = coast(slider(friction=4.0), 2, 0.001, dtype, v=[2.0]).final
    assert slid.q[0, 0] == pytest.approx(2.0**2 / (2 * 4.0 / 2.0), abs=2e-3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_joint_limits_hold_and_release_gently(dtype):
    model = slider("torque", gravity=G, limits=(-0.1, 0.2), motor={"effort": 100.0})
    assert -0.1005 < coast(model, 1, dtype=dtype).final.q[0, 0] < -0.1
    assert 0.2 < coast(model, 1, dtype=dtype, ctrl=1e3).final.q[0, 0] < 0.2005
    assert coast(model, 1, dtype=dtype, q=[-0.7]).v.max() <= 1


@pytest.mark.parametrize(
    ("actuator", "motor", "ctrl", "field", "expected"),
    [
        ("torque", {}, 2 * G + 3, "v", 3 / 2 * 4),
        ("torque", {"effort": 2 * G + 1}, 500, "v", 1 / 2 * 4),
        ("position", {"kp": 400.0, "kd": 60.0}, 0.5, "q", 0.5 - 2 * G / 400),
        ("position", {"kp": 1e7, "effort": 10.0}, 0.5, "v", (10 / 2 - G) * 4),
        ("velocity", {"kd": 50.0}, 1.0, "v", 1 - 2 * G / 50),
    ],
)
def test_actuators(actuator, motor, ctrl, field, expected):
    final = coast(slider(actuator, gravity=G, motor=motor), 4, ctrl=ctrl).final
    assert getattr(final, field)[0, 0] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_motor_stops_driving_at_its_velocity_limit_but_still_brakes(sign):
    model = slider("torque", motor={"velocity_limit": 3.0})
    speed = sign * coast(model, 1, ctrl=sign * 1e4).v
    assert speed.max() <= 3 + 1e-9
    assert speed[-1] == pytest.approx(3)
    braked = coast(model, 1, v=[sign * 10.0], ctrl=-sign * 4.0).final
    assert braked.v[0, 0] == pytest.approx(sign * 8.0)


def test_a_fast_spin_splits_the_step_and_stays_exact():
    model = loose_body("sphere", 0.1, ground=False)
    path = coast(model, 0.1, 0.02, v=[[0, 0, 0, 0, 0, w] for w in (24, 26, 110)], outputs=["parts"])
    assert (path.parts == [1, 2, 5]).all()
    np.testing.assert_allclose(
        path.final.q[:, 3], np.cos(0.05 * np.array([24, 26, 110])), atol=1e-12
    )
    np.testing.assert_allclose(path.final.v[:, 2], -G * 0.1)


@pytest.mark.parametrize(
    "file",
    [
        "kinova_description/robots/kinova.urdf",
        "allegro_hand_description/urdf/allegro_right_hand.urdf",
        "human_description/robots/human.urdf",
        "romeo_description/urdf/romeo.urdf",
        "ur_description/urdf/ur5_robot.urdf",
    ],
)
def test_limp_robots_with_light_links_gain_no_energy(file, tmp_path):
    (path := tmp_path / "robot.urdf").write_text((REAL_ROBOTS / file).read_text())
    with warnings.catch_warnings(action="ignore"):  # of the repairs that some of them need
        model = sf.load(path, missing_meshes="skip")
    q = model.default_q + np.random.default_rng(0).uniform(-0.3, 0.3, (8, model.nq))
    q = np.clip(q, model.joint_lower, model.joint_upper)
    path, sim = coast(model, 10, dtype="float32", q=q, outputs=["energy"]), sf.Simulator(model)
    inertias = np.array([sim.mass_matrix(sim.state(q=q)) for q in path.q[:400:8]])
    kinetic = 0.5 * np.einsum("twi,twij,twj->tw", path.v[:400:8], inertias, path.v[:400:8])
    assert (path.energy[-1] - path.energy[0] <= 0.03 * kinetic.max(axis=0)).all()
