"""Torque-speed curves and backlash, against closed forms and finite differences."""

import numpy as np
import pytest

import surefoot as sf

INERTIA, GEAR = 0.04, 2.0
CURVE = {"effort": 3.0, "corner_speed": 8.0, "velocity_limit": 20.0, "gear": GEAR}
KP, PLAY = 5.0, 0.1


def wheels():
    builder = sf.Builder()
    for name in ("motor", "servo"):
        builder.add_joint(
            builder.add_body(name, mass=1.0, inertia=(0.03, 0.03, INERTIA)), "continuous"
        )
    builder.add_actuator("motor", **CURVE)
    builder.add_actuator("servo", "position", kp=KP, backlash=PLAY, gear=GEAR)
    return builder.build()


@pytest.fixture(scope="module")
def sim():
    return sf.Simulator(wheels(), dt=2e-4, dtype="float64")


@pytest.mark.parametrize("sign", [1, -1])
def test_a_motor_speeds_up_evenly_to_its_corner_and_then_exponentially(sim, sign):
    path = sim.rollout(sim.state(), np.tile([sign * 50.0, 0], (100, 1)), 10)
    time, rate = 0.002 * np.arange(1, 101), GEAR**2 * 3.0 / INERTIA
    after = time - 8.0 / rate
    expected = np.where(after < 0, rate * time, 20 - 12 * np.exp(-rate * after / 12))
    np.testing.assert_allclose(sign * GEAR * path.v[:, 0, 0], expected, rtol=2e-3)


def test_it_brakes_with_its_whole_effort_at_any_speed_and_a_small_torque_is_untouched(sim):
    state = sim.state(v=np.array([[15.0, 0], [-15, 0], [7, 0], [7, 0]]))
    ctrl = [[-50.0, 0], [50, 0], [1, 0], [50, 0]]
    forces = sim.measure(state, ctrl, outputs=["actuator_force"]).actuator_force[:, 0]
    on_curve = 1.5 / (1 + sim.dt * GEAR**2 * 3.0 / INERTIA / 12)  # at the step's last speed
    np.testing.assert_allclose(forces, [-3, 3, 1, on_curve], rtol=1e-6)


def test_a_servo_with_backlash_coasts_through_its_play_and_keeps_its_energy(sim):
    speed, rate = 1.5, np.sqrt(GEAR**2 * KP / INERTIA)
    path = sim.rollout(sim.state(v=[0, speed]), np.zeros((400, 2)), 10)
    edge, time = PLAY / 2 / GEAR, 0.002 * np.arange(1, 401)
    half_period = np.pi / rate + 2 * edge / speed
    since = np.minimum(time % half_period, half_period - time % half_period)
    out = np.where(
        since < edge / speed,
        speed * since,
        edge + speed / rate * np.sin(rate * (since - edge / speed)),
    )
    expected = out * (-1) ** (time // half_period)
    assert np.abs(path.q[:, 0, 1] - expected).max() < 1e-3 * expected.max()


def test_gradients_equal_finite_differences():
    sim = sf.Simulator(wheels(), dt=0.005, dtype="float64")
    ctrls, start = np.tile([50.0, 0.03], (12, 1)), sim.state(v=[3.0, 1.5])
    for name, row in (
        ("corner_speed", 0),
        ("velocity_limit", 0),
        ("effort", 0),
        ("backlash", 1),
        ("kp", 1),
    ):
        value = getattr(sim.model, name := f"actuator_{name}")
        tape = sim.record(start, ctrls, 3, params={name: value})[1]
        ahead, behind = (
            sim.rollout(start, ctrls, 3, params={name: value + x * np.eye(2)[row]}).q[-1].sum()
            for x in (1e-6, -1e-6)
        )
        gradient = tape.backward(final={"q": 1.0}).params[name]
        assert abs(gradient[row]) > 1e-4 and np.isfinite(gradient).all()
        assert gradient[row] == pytest.approx((ahead - behind) / 2e-6, rel=1e-5)


def test_wild_controls_and_impossible_curves_stay_finite():
    sim, rng = sf.Simulator(wheels(), dt=0.02, on_failure="raise"), np.random.default_rng(0)
    params = {
        "actuator_corner_speed": rng.choice([0, 19.999, 20, 50, np.inf], (32, 2)),
        "actuator_effort": rng.choice([0, 3, 1e3, np.inf], (32, 2)),
        "actuator_backlash": rng.choice([0, 1e-6, 10], (32, 2)),
    }
    tape = sim.record(sim.state(32), rng.uniform(-9, 9, (20, 32, 2)), params=params)[1]
    grads = tape.backward(q=1.0)
    assert all(np.isfinite(each).all() for each in (grads.ctrl, *grads.params.values()))


def test_a_world_has_the_same_bits_alone_and_beside_others():
    sim, ctrls = sf.Simulator(wheels()), np.random.default_rng(0).uniform(-9, 9, (20, 19, 2))
    (among, tape), (alone, own) = (
        sim.record(sim.state(each.shape[1]), each, 3) for each in (ctrls, ctrls[:, 7:8])
    )
    np.testing.assert_array_equal(among.q[:, 7:8], alone.q)
    np.testing.assert_array_equal(tape.backward(q=1.0).ctrl[:, 7:8], own.backward(q=1.0).ctrl)


def test_they_survive_export_with_a_warning_that_mujoco_lacks_them(tmp_path):
    with pytest.warns(sf.SurefootWarning, match="backlash"):
        wheels().export(tmp_path / "wheels.xml")
    again = sf.load(tmp_path / "wheels.xml")
    assert again.actuator_corner_speed.tolist() == [8, np.inf]
    assert again.actuator_backlash.tolist() == [0, PLAY]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"corner_speed": 5.0, "effort": 1.0}, "needs an effort, a velocity_limit above it"),
        ({"corner_speed": 5.0, "velocity_limit": 9.0}, "needs an effort"),
        (CURVE | {"corner_speed": 25.0}, "velocity_limit above it"),
        ({"backlash": 0.1}, "takes no backlash"),
        ({"type": "position", "kp": 1.0, "backlash": -0.1}, "backlash"),
    ],
)
def test_what_cannot_be_is_refused(arguments, message):
    builder = sf.Builder()
    builder.add_joint(builder.add_body("wheel", mass=1.0, inertia=(1, 1, 1)), "continuous")
    with pytest.raises(sf.ArgumentError, match=message):
        builder.add_actuator("wheel", **arguments)
