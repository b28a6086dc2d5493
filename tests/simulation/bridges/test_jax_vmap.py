"""`vmap` becomes the worlds axis, and every order of transformations gives NumPy's bits."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import surefoot as sf
from jax_calls import assert_same_trees, general_calls, in_64_bits, natively
from kernels import assert_same_bits
from robots import STANDING, leg_targets, quadruped

MODEL, WORLDS = quadruped(), 42
SIM = sf.Simulator(MODEL, threads=3)
ONE, MANY = SIM.state(q=STANDING).squeeze(), SIM.state(WORLDS, q=STANDING)
CTRLS, MASSES = leg_targets(6, WORLDS).astype("f4"), MODEL.body_mass.astype("f4")
PATH, TAPE = SIM.record(MANY, CTRLS, 4, params={"body_mass": MASSES}, outputs=["energy"])
GRADS = TAPE.backward(v=1)


def speeds(ctrls, masses=MASSES, state=ONE):
    return SIM.rollout(state, ctrls, 4, params={"body_mass": masses}, outputs=["energy"]).v


def loss(*arguments):
    return speeds(*arguments).sum()


def test_vmap_makes_one_call_for_all_worlds():
    mapped = jax.vmap(speeds, 1, 1)
    assert_same_bits(natively(mapped, CTRLS), PATH.v)
    with general_calls() as modes:
        assert_same_bits(mapped(CTRLS), PATH.v)
    assert modes == ["EVALUATE"]
    assert jax.jit(mapped)(CTRLS[:, :0]).shape == (6, 0, MODEL.nv)


def test_nested_vmaps_over_states_that_have_worlds():
    def pairs(ctrls):
        return speeds(ctrls, state=MANY[:2])

    found = natively(jax.vmap(jax.vmap(pairs, 1, 1), 1, 1), CTRLS.reshape(6, 3, 7, 2, 12))
    assert_same_bits(found.reshape(PATH.v.shape), PATH.v)


@pytest.mark.parametrize("run", [natively, lambda function, *x: function(*x)])
def test_grad_of_vmap_sums_a_shared_input_as_numpy_does(run):
    gradient = jax.grad(lambda *x: jax.vmap(loss, (1, None))(*x).sum(), (0, 1))
    assert_same_trees(run(gradient, CTRLS, MASSES), (GRADS.ctrl, GRADS.params["body_mass"]))


@pytest.mark.parametrize("run", [natively, lambda function, *x: function(*x)])
def test_vmap_of_grad_gives_each_world_its_own_gradient_by_a_shared_input(run):
    own = {"body_mass": np.tile(MASSES, (WORLDS, 1))}
    grads = SIM.record(MANY, CTRLS, 4, params=own, outputs=["energy"])[1].backward(v=1)
    found = run(jax.vmap(jax.grad(loss, (0, 1)), (1, None), (1, 0)), CTRLS, MASSES)
    assert_same_trees(found, (grads.ctrl, grads.params["body_mass"]))


@pytest.mark.parametrize("masses", [np.stack([MASSES, 2 * MASSES]), np.float32([0.5, 2])])
def test_mapped_parameters_that_several_worlds_share(masses):
    state = SIM.state(5, q=STANDING, v=np.linspace(0, 0.2, 5)[:, None] * np.ones(MODEL.nv))
    gradient = jax.grad(lambda m, ctrls: loss(ctrls, m, state), (0, 1))
    found = natively(jax.vmap(gradient, (0, None)), masses, CTRLS[:, 0])
    for k, each in enumerate(masses):
        options = {"params": {"body_mass": each}, "outputs": ["energy"]}
        grads = SIM.record(state, CTRLS[:, 0], 4, **options)[1].backward(v=1)
        assert_same_trees([x[k] for x in found], (grads.params["body_mass"], grads.ctrl))


@pytest.mark.parametrize("wrap", [lambda function: function, jax.checkpoint])
def test_a_scan_of_steps_in_either_order(wrap):
    def final_speed(ctrls):
        advance = wrap(lambda state, ctrl: (SIM.step(state, ctrl, 4), None))
        return jax.lax.scan(advance, ONE, ctrls)[0].v.sum()

    expected = TAPE.backward(final={"v": 1}).ctrl
    outside = jax.grad(lambda ctrls: jax.vmap(final_speed, 1)(ctrls).sum())
    assert_same_bits(natively(outside, CTRLS), expected)
    assert_same_bits(natively(jax.vmap(jax.grad(final_speed), 1, 1), CTRLS), expected)


def test_a_mapped_condition_picks_each_worlds_own_records():
    def either(ctrls, is_first):
        return jax.lax.cond(is_first, loss, lambda x: loss(x[::-1]), ctrls)

    is_first = np.arange(WORLDS) % 3 == 0
    ctrls = np.where(is_first[:, None], CTRLS, CTRLS[::-1])
    found = natively(jax.vmap(jax.grad(either), (1, 0), 1), ctrls, is_first)
    np.testing.assert_array_equal(np.where(is_first[:, None], found, found[::-1]), GRADS.ctrl)


def test_a_query_is_mapped_in_one_call():
    def height(q, positions):
        poses = SIM.body_poses(ONE.replace(q=q), params={"body_offset": positions})
        return poses[:, 2].sum()

    def total(q, positions):
        return SIM.body_poses(MANY.replace(q=q), params={"body_offset": positions})[..., 2].sum()

    inputs = PATH.q[-1], MODEL.body_offset.astype("f4")
    found = natively(jax.grad(lambda *x: jax.vmap(height, (0, None))(*x).sum(), (0, 1)), *inputs)
    assert_same_trees(found, jax.grad(total, (0, 1))(*inputs))
    assert_same_bits(jax.vmap(jax.grad(height), (0, None))(*inputs), found[0])


INSTANTS = {
    "measure": lambda s, x: SIM.measure(s, x, outputs=["acceleration"]).acceleration,
    "a picked output": lambda s, x: SIM.step(s, x, outputs=[TRUNK]).outputs[TRUNK],
    "acceleration": lambda s, x: SIM.acceleration(s, x, params={"body_mass": MASSES}),
    "body_jacobian": lambda s, x: SIM.body_jacobian(s, MODEL.body_names[-1], x[..., :3]),
    "contacts": lambda s, x: SIM.contacts(s, x, size=8).force,
}
TRUNK = f"body_position:{MODEL.body_names[1]}"


@pytest.mark.parametrize("name", INSTANTS)
def test_calls_about_one_instant(name):
    def both_passes(function, state, ctrl):
        value, pull = jax.vjp(lambda q, x: function(state.replace(q=q), x), state.q, ctrl)
        return value, pull(jnp.ones_like(value))

    function, state = INSTANTS[name], SIM.rollout(MANY, np.tile(CTRLS, (3, 1, 1)), 4).final
    state = state.replace(status=np.eye(WORLDS, dtype=int)[5])  # one that was flagged earlier
    mapped = jax.vmap(partial(both_passes, function))
    found = (jax.jit(mapped) if name == "contacts" else partial(natively, mapped))(state, CTRLS[0])
    assert_same_trees(found, both_passes(function, state, CTRLS[0]))
    assert_same_bits(found[0], function(state, CTRLS[0]))
    assert all(each.any() for each in found[1])


def test_forward_and_reverse_jacobians_equal_differences():
    sim = sf.Simulator(sf.load("cartpole"), dtype="float64")
    start, x = sim.state().squeeze(), np.array([0.1, 2.0, 0.5, -1.0, 1.3])

    def final(x):
        def advance(state, _):
            return sim.step(state, x[2:4], 2, params={"body_mass": x[4] * sim.model.body_mass}), _

        state = jax.lax.scan(advance, start.replace(q=x[:2]), length=5)[0]
        return jnp.r_[state.q, state.v]

    with in_64_bits():
        compiled = jax.jit(final)
        rises = [compiled(x + nudge) - compiled(x - nudge) for nudge in 1e-6 * np.eye(5)]
        expected = np.array(rises).T / 2e-6
        for jacobian in (jax.jacfwd(final), jax.jacfwd(compiled), jax.jit(jax.jacfwd(final))):
            np.testing.assert_allclose(jacobian(x), expected, atol=1e-7)
        np.testing.assert_allclose(natively(jax.jacrev(final), x), expected, atol=1e-7)
        _, linear = jax.linearize(compiled, x)
        np.testing.assert_allclose(linear(x), expected @ x, atol=1e-6)


@pytest.mark.parametrize("outer", [jax.jacfwd, jax.jacrev])
@pytest.mark.parametrize("inner", [jax.jacfwd, jax.jacrev])
def test_second_derivatives_are_refused(outer, inner):
    with pytest.raises(sf.SurefootError, match="first derivatives only"):
        jax.jit(outer(inner(lambda x: loss(x * CTRLS[:, 0]))))(1.0)
