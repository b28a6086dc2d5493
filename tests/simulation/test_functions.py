"""Users' functions, compiled into the rollout."""

import math
import pickle

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from robots import STANDING, G, leg_targets, loose_body, quadruped, rotation
from surefoot import ops

CARTPOLE = sf.load("cartpole")
GAINS = np.array([[-3.0, 2.0, -1.0, 0.5], [0.1, -0.2, 0.0, -0.05]])


def feedback(q, v, ctrl, time, gains):
    error = np.array([q[0], np.sin(q[1]), v[0], ops.clip(v[1], -1.5, 1.5)])
    return ops.tanh(gains @ error) * 5 + ctrl * ops.cos(3 * time)


def controller(world):
    return feedback(world.q, world.v, world.ctrl, world.time, world.params["gains"])


def test_a_controller_and_a_cost_equal_the_same_python_between_steps():
    def cost(world):
        return world.body_position("pole")[0] ** 2 + world.ctrl @ world.ctrl + world.time

    sim = sf.Simulator(
        CARTPOLE, dtype="float64", controller=controller, cost=cost, user_params={"gains": GAINS}
    )
    plain = sf.Simulator(CARTPOLE, dtype="float64")
    state, ctrls = sim.state(q=[0.2, 1.0]), np.random.default_rng(0).normal(size=(30, 2))
    path = sim.rollout(state, ctrls, 4)
    for t, ctrl in enumerate(ctrls):
        applied = feedback(state.q[0], state.v[0], ctrl, state.time[0], GAINS)
        state = plain.step(state, applied, 4)
        np.testing.assert_allclose(path.q[t], state.q, atol=1e-10)
        assert path.cost[t, 0] == pytest.approx(
            state.q[0, 0] ** 2 + applied @ applied + state.time[0]
        )


def test_a_force_field_of_drag_gives_the_terminal_speed():
    def drag(world, body):
        return -world.params["drag"] * ops.norm(body.velocity) * body.velocity

    model = loose_body("sphere", 0.1, mass=2.0, ground=False)
    sim = sf.Simulator(model, dtype="float64", force_field=drag, user_params={"drag": 1.0})
    drags = np.array([1.0, 4.0])
    path, tape = sim.record(sim.state(2), np.zeros((1, 0)), 2000, params={"drag": drags})
    terminal = np.sqrt(2 * G / drags)
    np.testing.assert_allclose(path.final.v[:, 2], -terminal)
    grads = tape.backward(final={"v": np.tile(np.eye(6)[2], (2, 1))})
    np.testing.assert_allclose(grads.params["drag"], terminal / (2 * drags))


def test_all_three_differentiate_through_contact_and_checkpoints():
    def hold_height(world):
        lean = ops.rotate(world.body_rotation("trunk"), np.array([0, 0, 1.0]))[0]
        return world.ctrl + world.params["gain"] * (world.body_position("FR_foot")[2] + lean)

    def wind(world, body):
        return (
            body.mass
            * (world.params["wind"] * body.position[2] - body.velocity)
            * (1 + world.ctrl[0])
        )

    def cost(world):
        return world.body_velocity("RL_calf") @ np.arange(6.0) + np.sum(world.ctrl**2) * world.q[2]

    model, own = quadruped(), {"gain": np.linspace(-1, 1, 12), "wind": [1.0, 2.0, 0.0]}
    sim = sf.Simulator(
        model, dtype="float64", controller=hold_height, force_field=wind, cost=cost, user_params=own
    )
    call = sim.state(2, q=STANDING), leg_targets(16, 2), 2
    params = {**own, "body_mass": model.body_mass, "body_offset": model.body_offset}
    assert sf.check_gradients(sim, *call, params=params, tolerance=1e-5).ok
    whole, lean = (
        sim.record(*call, params=params, keep="final", memory_budget=budget)[1].backward(cost=1)
        for budget in (None, 70_000)
    )
    for name in params:
        assert_same_bits(whole.params[name], lean.params[name])


@pytest.mark.parametrize("angle", [0, 1e-12, 1e-6, 1e-3, 2.1e-3, 2.5])
def test_the_squared_rotation_angle(angle):
    def cost(world):
        return np.sum(ops.rotation_vector(world.q[3:]) ** 2)

    model = loose_body("sphere", 0.1, ground=False)
    sim, turn = (
        sf.Simulator(model, dt=1e-3, dtype="float64", cost=cost),
        angle * np.array([2, -1, 2]) / 3,
    )
    q = np.r_[0, 0, 0, np.cos(angle / 2), np.sinc(angle / 2 / np.pi) * turn / 2]
    path, tape = sim.record(sim.state(q=q), np.zeros((1, 0)))
    assert path.cost[0, 0] == pytest.approx(angle**2, rel=1e-12, abs=0)
    # In one step, the angular velocity turns the body by dt times itself.
    np.testing.assert_allclose(tape.backward(cost=1).v[0, 3:] / 1e-3, 2 * turn, rtol=1e-9)
    np.testing.assert_allclose(ops.rotation_vector(q[3:]), rotation(q[3:]).as_rotvec())


def test_a_function_is_fixed_when_the_simulator_is_made():
    push = [2.0]
    sim = sf.Simulator(CARTPOLE, controller=lambda world: [push[0] * world.ctrl[0], 0])
    push[0] = 100.0
    expected = sf.Simulator(CARTPOLE).step(sim.state(), [2, 0]).v
    assert_same_bits(pickle.loads(pickle.dumps(sim)).step(sim.state(), [1, 0]).v, expected)


@pytest.mark.parametrize(
    ("role", "function", "flag"),
    [
        ("controller", lambda world: [ops.log(world.q[0]), 0], sf.Status.BAD_CONTROL),
        ("cost", lambda world: ops.sqrt(world.q[0]), sf.Status.BAD_OUTPUT),
        ("force_field", lambda world, body: [ops.sqrt(world.q[0]), 0, 0], sf.Status.DIVERGED),
    ],
)
def test_a_nan_from_a_function_flags_its_world(role, function, flag):
    sim = sf.Simulator(CARTPOLE, **{role: function})
    with pytest.warns(sf.SurefootWarning, match="world 1"):
        path, tape = sim.record(sim.state(q=[[1, 0], [-1, 0]]), np.zeros((3, 2)))
    grads = tape.backward(**dict.fromkeys(path.series, 1))
    assert grads.status.tolist() == [0, flag] and grads.q[0].any() and not grads.q[1].any()
    assert all(np.isfinite(array).all() for array in path.series.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": lambda world: 1 if world.q[0] > 0 else 2}, "Python's `if`"),
        ({"cost": lambda world: math.sin(world.q[0])}, "`math` module"),
        ({"cost": lambda world: world.q}, "cost must return one number"),
        ({"cost": lambda world: None}, "expected a number, not NoneType"),
        ({"controller": lambda world: world.q[0]}, r"controller must return shape \(2,\)"),
        ({"cost": lambda world: world.body_position("poll")[0]}, "did you mean 'pole'"),
        ({"cost": lambda world: world.params["k"]}, "unknown entry of user_params"),
        ({"cost": lambda world: 0, "user_params": {"k": 1}}, "no function uses"),
        ({"user_params": {"gravity": 1}}, "names that the model does not use"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(sf.SurefootError, match=message):
        sf.Simulator(CARTPOLE, **options)


def test_the_simulators_own_precision_is_traced_first():
    """Or a function that draws its weights would depend on the order of a set."""
    for dtype in ("float32", "float64"):
        costs = iter([1.0, 2.0])
        sim = sf.Simulator(CARTPOLE, dtype=dtype, cost=lambda world, costs=costs: next(costs))
        assert sim.rollout(sim.state(), np.zeros((1, 2))).cost == 1
