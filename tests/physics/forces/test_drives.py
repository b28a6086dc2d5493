"""Tendons, gears, ranges, filters and gravity compensation, against closed forms."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import BALL, write_mjcf
from robots import G, coast, slider
from urdf_text import joint, link, write_urdf


def two_sliders(gravity=0.0, motor=None, **tendon):
    """Masses of 1 and 4 kg. The tendon's length is 2a − b, and it feels 1 / 4.25 kg."""
    builder = sf.Builder(gravity=(0, 0, -gravity))
    for name, mass in (("a", 1.0), ("b", 4.0)):
        builder.add_joint(builder.add_body(name, mass=mass), "prismatic")
    builder.add_tendon("cord", {"a": 2, "b": -1}, **tendon)
    if motor:
        builder.add_actuator(tendon="cord", **motor)
    return builder.build()


def lengths(path):
    return path.q[:, 0] @ [2, -1]


def test_a_tendons_spring_and_damper():
    path = coast(two_sliders(stiffness=10.0, damping=0.4, rest=0.1), 2, dt=1e-4, outputs=["energy"])
    t, decay = 1e-4 * np.arange(1, 20_001), 0.4 * 4.25 / 2
    rate = np.sqrt(42.5 - decay**2)
    exact = 0.1 - 0.1 * np.exp(-decay * t) * (np.cos(rate * t) + decay / rate * np.sin(rate * t))
    np.testing.assert_allclose(lengths(path), exact, atol=1e-4)
    np.testing.assert_allclose(
        path.v[:, 0] @ [1, 8], 0, atol=1e-9
    )  # which the tendon cannot change
    assert path.energy[0, 0] == pytest.approx(10 * 0.1**2 / 2, rel=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_tendon_at_its_limit_is_a_pulley(dtype):
    path = coast(two_sliders(G, limits=(-0.05, 1)), 1, dtype=dtype)
    assert lengths(path)[-1] == pytest.approx(-0.05, abs=1e-3)
    assert np.diff(path.v[-2:, 0, 0]) / 0.005 == pytest.approx(-G * (1 + 8) / (1 + 16), rel=1e-3)


def test_a_tendons_friction_stops_it():
    path = coast(two_sliders(friction=0.5), 1, dt=1e-3, v=[0.5, 0])
    assert lengths(path)[-1] == pytest.approx(1 / (2 * 0.5 * 4.25), rel=0.01)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_stiff_geared_servo_on_a_tendon(dtype):
    motor = {"type": "position", "kp": 1e6, "kd": 1e3, "gear": -2.0}
    path = coast(two_sliders(motor=motor), 0.2, dtype=dtype, ctrl=0.3)
    assert lengths(path)[-1] == pytest.approx(-0.15, rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "motor", "ctrl", "force"),
    [
        ("torque", {"gear": -3.0}, 2, 2),
        ("torque", {"gear": 3.0, "ctrl_limits": (-1, 0.5)}, 2, 0.5),
        ("torque", {"gear": -3.0, "force_limits": (-0.2, 4)}, -2, -0.2),
        ("torque", {"force_limits": (-9, 4), "effort": 3.0}, 5, 3),
        ("position", {"gear": 2.0, "kp": 5.0, "kd": 0.5}, 1, 5 * (1 - 0.6) - 0.5 * -1.4),
        ("velocity", {"gear": -2.0, "kd": 0.5}, 1, 0.5 * (1 - 1.4)),
        ("general", {"gear": 2.0, "gain": (3, 1, -2), "bias": (1, 4, 5)}, 2, 12.8 + 3.4 - 7),
        ("general", {"gain": (3, -1, 2), "bias": (1, -4, -5)}, 2, 2 * 1.3 + 1 - 1.2 + 3.5),
    ],
)
def test_each_law(kind, motor, ctrl, force):
    model, start = slider(kind, motor=motor), {"q": [0.3], "v": [-0.7]}
    sim, gear = sf.Simulator(model, dtype="float64"), motor.get("gear", 1)
    assert sim.acceleration(sim.state(**start), [ctrl])[0, 0] == pytest.approx(gear * force / 2)
    path = coast(model, 1e-7, dt=1e-7, ctrl=ctrl, outputs=["actuator_force"], **start)
    assert path.actuator_force[0, 0, 0] == pytest.approx(force, rel=1e-4)


def test_a_filter_is_exact_at_any_step_and_has_a_gradient():
    sim = sf.Simulator(slider("torque", motor={"time_constant": 0.01}), 0.02, "float64")
    params, t = {"actuator_time_constant": 0.05}, 0.02 * np.arange(1, 6)
    path, tape = sim.record(sim.state(act=[0.5]), np.full((5, 1), 2.0), params=params)
    np.testing.assert_allclose(path.act[:, 0, 0], 2 - 1.5 * np.exp(-t / 0.05))
    assert path.final.v[0, 0] == pytest.approx(np.sum(2 - 1.5 * np.exp(-(t - 0.01) / 0.05)) * 0.01)
    grads = tape.backward(final={"act": 1.0})
    assert grads.act[0, 0] == pytest.approx(np.exp(-2))
    assert grads.params["actuator_time_constant"] == pytest.approx(
        -1.5 * np.exp(-2) * 0.1 / 0.05**2
    )
    assert sim.acceleration(sim.state(act=[0.5]), [2])[0, 0] == 0.25


def test_an_integrator_stops_at_its_limits():
    motor = {"dynamics": "integrator", "act_limits": (-1, 0.3), "ctrl_limits": (-1, 1)}
    path = coast(slider("torque", motor=motor), 0.5, dt=0.1, ctrl=5.0)
    assert path.act[:, 0, 0] == pytest.approx([0.1, 0.2, 0.3, 0.3, 0.3])


def ball_joint(folder, actuators, joint='type="ball"'):
    world = f'<body><joint name="b" {joint}/>{BALL}</body>'
    option = '<option timestep="0.0005" gravity="0 0 0" integrator="implicitfast"/>'
    path = write_mjcf(folder, world, f"{option}<actuator>{actuators}</actuator>")
    return sf.load(path), mujoco.MjModel.from_xml_path(str(path))


def servo(gear, more="", kind="position"):
    return f'<{kind} joint="b" gear="{gear}" kp="0.5" kv="0.2" {more}/>'


def pushing(gain, bias):
    return f'<general joint="b" gear="0 0 1" gainprm="{gain}" biastype="affine" biasprm="{bias}"/>'


THREE_SERVOS = servo("1 0 0") + servo("0 2 0") + servo("0 0 1")


@pytest.mark.parametrize(
    ("actuators", "kind"),
    [
        (servo("0 0 1"), "ball"),
        (servo("0 -2 0"), "ball"),
        (servo("0.5 0 0", 'ctrlrange="-1 2.5" forcerange="-0.3 0.4"'), "ball"),
        (servo("0 0 1") + servo("0 0 3"), "ball"),
        (THREE_SERVOS, "ball"),
        (pushing(2, "0.3 -2 -0.1"), "ball"),
        (pushing(2, "0 -1 -0.1"), "ball"),  # which is no servo
        (servo("0 0 0 0 0 1"), "free"),
        (servo("1"), "hinge"),
    ],
)
def test_forces_past_half_a_turn_are_mujocos(tmp_path, actuators, kind):
    (model, twin), rng = ball_joint(tmp_path, actuators, f'type="{kind}"'), np.random.default_rng(0)
    sim, data = sf.Simulator(model, dtype="float64"), mujoco.MjData(twin)
    q, v, ctrl = (rng.normal(size=(200, size)) for size in (model.nq, model.nv, model.nu))
    for k, ours in enumerate(sim.acceleration(sim.state(q=q, v=v), 10 * ctrl)):
        data.qpos, data.qvel, data.ctrl = q[k], v[k], 10 * ctrl[k]
        mujoco.mj_normalizeQuat(twin, data.qpos)
        mujoco.mj_forward(twin, data)
        np.testing.assert_allclose(ours, data.qacc, atol=1e-7)


@pytest.mark.parametrize(
    ("actuators", "spring", "ctrl", "spin", "turned"),
    [
        (servo("0 0 1"), "", [4.0], 0, 4 - 2 * np.pi),
        (servo("0 0 1", 'timeconst="0.2"'), "", [4.0], 0, 4 - 2 * np.pi),
        (servo("0 0 -2"), "", [7.0], 0, 2 * np.pi - 3.5),
        (servo("0 0 1"), "", [3.0], 20, 3),  # it overshoots half a turn, and comes back
        (servo("0 0 1", kind="intvelocity"), "", [3.0], 0, 3 * 3 - 3 * 0.2 / 0.5),
        ("", 'stiffness="0.5" damping="0.1"', [], 40, 2 * np.pi),
    ],
)
def test_a_ball_joint_goes_the_short_way(tmp_path, actuators, spring, ctrl, spin, turned):
    model, twin = ball_joint(tmp_path, actuators, f'type="ball" {spring}')
    sim, data = sf.Simulator(model, dtype="float64"), mujoco.MjData(twin)
    path = sim.rollout(sim.state(v=[0, 0, spin]), np.tile(ctrl, (6000, 1)))
    data.ctrl, data.qvel[2], rates = ctrl, spin, []
    for _ in range(6000):
        mujoco.mj_step(twin, data)
        rates.append(data.qvel[2])
    means = (np.r_[spin, path.v[:-1, 0, 2]] + path.v[:, 0, 2]) / 2  # MuJoCo's v is that already
    angles = sim.dt * np.cumsum([means, rates], axis=1)
    np.testing.assert_allclose(*angles, atol=0.03)
    assert angles[0, -1] == pytest.approx(turned, abs=0.01)


def test_a_spherical_joints_servos_take_the_shortest_turn(tmp_path):
    links = link("a"), link("b", moments=[0.01] * 3)
    path = write_urdf(tmp_path / "r.urdf", *links, joint("a", "b", "spherical", ""))
    axis = np.array([2, -1, 2]) / 3
    path = coast(sf.load(path, control="position", kp=1, kd=0.5), 8, ctrl=4 * axis)
    np.testing.assert_allclose(0.005 * path.v[:, 0].sum(axis=0), (4 - 2 * np.pi) * axis, atol=1e-4)


def test_servos_past_half_a_turn_have_true_gradients_and_keep_their_bits(tmp_path):
    model, _ = ball_joint(tmp_path, THREE_SERVOS)
    sim = sf.Simulator(model, 0.005, "float64", tolerance=1e-12)
    ctrls = np.tile([[4.0, -8.0, 11.0], [0, 0, 0], [np.pi, 2 * np.pi, 1e8]], (10, 1, 1))
    params = {f"actuator_{n}": getattr(model, f"actuator_{n}") for n in ("gear", "gain", "bias")}
    path, tape = sim.record(sim.state(3), ctrls, params=params)
    grads = tape.backward(final={"v": [[1.0] * 3, [0] * 3, [0] * 3]})
    assert not path.final.status.any() and not grads.status.any()

    def final(ctrls, params):
        return sim.rollout(sim.state(), ctrls, params=params).final.v[0]

    own, rng = ctrls[:, :1], np.random.default_rng(0)
    assert (final(own, params) == path.final.v[0]).all()
    for name, value in {"ctrl": own, **params}.items():
        nudge = 1e-6 * rng.normal(size=value.shape) * (value != 0)
        ends = [
            final(x, params) if name == "ctrl" else final(own, params | {name: x})
            for x in (value + nudge, value - nudge)
        ]
        slope = grads.ctrl[:, :1] if name == "ctrl" else grads.params[name]
        assert 2 * np.vdot(slope, nudge) == pytest.approx(np.subtract(*ends).sum(), rel=1e-5), name


@pytest.mark.parametrize("share", [0.25, 1.0, 2.0])
def test_gravity_compensation(share):
    builder = sf.Builder()
    builder.add_joint(builder.add_body("arm", mass=1, com=(0.5, 0, 0)), "revolute", axis=(0, 1, 0))
    builder.add_body("load", "arm", position=(1, 0, 0), mass=2, gravity_compensation=share)
    sim, expected = (
        sf.Simulator(builder.build(), dtype="float64"),
        G * (0.5 + 2 * (1 - share)) / 2.25,
    )
    assert sim.acceleration(sim.state())[0, 0] == pytest.approx(expected)
    assert sim.step(sim.state()).v[0, 0] == pytest.approx(expected * sim.dt)
