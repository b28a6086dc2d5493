"""Actuators that are made in code, against closed forms, and what is refused."""

import numpy as np
import pytest

import surefoot as sf


def puck():
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_body("puck", mass=2.0, inertia=(1, 1, 1))
    builder.add_joint("puck", "prismatic", axis=(0, 0, 1))
    builder.add_site("nozzle", "puck")
    builder.add_site("base", "world")
    return builder


@pytest.mark.parametrize("delay", [0.0004, 0.002, 0.013, 0.02])
@pytest.mark.parametrize("dt", [0.005, 0.002, 0.0005])
def test_a_delayed_force_gives_the_speed_and_its_gradient_at_any_step(delay, dt):
    (builder := puck()).add_actuator("puck", delay=0.02)
    sim, params = sf.Simulator(builder.build(), dt=dt, dtype="float64"), {"actuator_delay": [delay]}
    path, tape = sim.record(sim.state(), [[3.0]] * 5, round(0.02 / dt), params=params)
    assert path.v[-1, 0, 0] == pytest.approx(1.5 * (0.1 - delay), rel=1e-12)
    assert tape.backward(final={"v": 1.0}).params["actuator_delay"] == pytest.approx(-1.5)


def test_a_delay_needs_a_history():
    (builder := puck()).add_actuator("puck")
    with pytest.raises(sf.ModelError, match=r"actuator 'puck' must be 0, since .* no delay"):
        builder.build().replace(actuator_delay=0.01)


def test_a_dc_motor_tends_to_its_free_speed_as_a_second_order_system():
    (builder := puck()).add_actuator(
        "puck", "dcmotor", resistance=2, constant=4, time_constant=0.04
    )
    sim = sf.Simulator(builder.build(), dt=0.002, dtype="float64")
    time = 0.002 * np.arange(1, 501)
    expected = 3 * (1 - (4 * np.exp(-5 * time) - np.exp(-20 * time)) / 3)
    found = sim.rollout(sim.state(), [[12.0]] * 500).v[:, 0, 0]
    np.testing.assert_allclose(found, expected, atol=5e-4)


def test_a_strong_muscle_on_a_light_body_shortens_smoothly_at_its_greatest_speed():
    (builder := puck()).add_actuator(
        "puck", "muscle", force=1e7, optimal_length=10.0, tendon_length=-10.0, max_speed=0.01
    )
    sim = sf.Simulator(builder.build())
    speeds = sim.rollout(sim.state(), [[1.0]] * 40).v[:, 0, 0]
    assert (np.diff(speeds) <= 0).all() and -0.1 <= speeds[-1] < -0.0999


def test_stiff_servos_under_one_limit_give_just_that_force():
    builder = puck()
    builder.add_actuator("puck", "position", kp=1e6, kd=1e4)
    builder.add_actuator(None, "position", site="nozzle", reference="base", axis=(0, 0, 1), kp=1e6)
    builder.limit_actuators((-4, 1), joint="puck")
    sim = sf.Simulator(builder.build(), on_failure="raise")
    path = sim.rollout(sim.state(2), [[[1, 1], [-1, -1]]] * 20)
    np.testing.assert_allclose(path.v[-1, :, 0], [0.05, -0.2], rtol=1e-5)


def test_further_controls_have_names_and_one_slice():
    builder = puck()
    builder.add_actuator("puck", "pid", ki=1, inputs=["position", "force"], delay=0.002)
    builder.add_actuator("puck", name="last", time_constant=0.1)
    model = builder.build()
    assert model.actuator_names == ("puck", "puck:force", "last")
    assert (model.actuator("puck").ctrl, model.actuator("last").act) == (slice(0, 2), slice(1, 2))
    assert model.act_kinds == ("integral", "filter", *["history"] * 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"site": "nozzle"}, "needs an axis"),
        ({"site": "nozle", "axis": [1]}, "nozzle"),
        ({"site": "nozzle", "axis": [1], "type": "position", "kp": 1}, "needs a length"),
        ({"site": "nozzle", "slider": "base"}, "rod_length must be positive"),
        ({"joint": "puck", "axis": [1]}, "axis does not go with joint"),
        ({"joint": "puck", "type": "muscle", "force": 1}, "the argument optimal_length"),
        ({"joint": "puck", "type": "pid", "inputs": ["voltage"]}, "inputs must be some of"),
        ({"joint": "puck", "type": "pid", "time_constant": 1}, "kind of dynamics"),
        ({"joint": "puck", "type": "dcmotor", "resistance": 0, "constant": 1}, "must be positive"),
        ({"joint": "puck", "type": "orientation", "kp": 1}, "needs a ball joint"),
        ({"joint": "puck", "type": "pid", "inputs": 3}, "inputs must be a list"),
        ({"joint": "puck", "resistance": 1}, "takes no resistance"),
        ({"joint": "puck", "delay": -1}, "delay"),
        ({"joint": "puck", "delay": 1, "history": 0}, "history"),
    ],
)
def test_a_mistake_is_named_and_adds_nothing(arguments, message):
    with pytest.raises(sf.SurefootError, match=message):
        (builder := puck()).add_actuator(**arguments)
    assert builder.build().nu == 0


def test_a_muscle_at_rest_has_the_slope_of_a_rising_control():
    (builder := puck()).add_actuator(
        "puck", "muscle", force=9, optimal_length=2, tendon_length=-1.8
    )
    sim = sf.Simulator(builder.build(), dtype="float64")
    path, tape = sim.record(sim.state(), np.zeros((10, 1)))
    rise = sim.rollout(sim.state(), np.full((10, 1), 1e-8)).q[-1] - path.q[-1]
    assert tape.backward(final={"q": 1.0}).ctrl.sum() == pytest.approx(rise.item() / 1e-8, rel=1e-5)
    assert sf.check_gradients(sim, sim.state(), np.full((10, 1), 0.2), verbose=False).ok
