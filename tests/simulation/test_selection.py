"""Choosing and joining worlds, and one world under many inputs, in all three libraries."""

import jax
import numpy as np
import pytest
import torch

import surefoot as sf
from kernels import assert_same_bits
from surefoot.simulation.state import FIELDS

MASK = np.array([True, False, False, True, True])
KEYS = [2, -1, np.int32(0), slice(1, None, 2), [4, 0, 0], MASK, MASK.tolist(), []]
LIBRARIES = {"numpy": np.asarray, "torch": torch.tensor, "jax": jax.numpy.asarray}


@pytest.fixture(scope="module")
def sim():
    builder = sf.Builder()
    builder.add_file("cartpole")
    builder.add_sensor("angle", "joint_position", builder.build().joint_names[1])
    return sf.Simulator(builder.build())


@pytest.fixture
def state(sim):
    q = 9 * np.random.default_rng(0).normal(size=(5, 2))  # large, so that it leaves a remainder
    start = sim.state(q=q, v=[1, 2]).replace(time=np.arange(5))
    return sim.step(start, outputs=["energy", "sensors"])


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("key", KEYS, ids=str)
def test_chosen_worlds_have_their_own_rows(sim, state, key, library):
    own = state.replace(q=LIBRARIES[library](state.q), q_remainder=state.q_remainder)
    rows = np.atleast_1d(np.arange(5)[key])
    for chosen in (own[key], own[key if isinstance(key, slice) else LIBRARIES[library](key)]):
        assert type(chosen.q) is type(own.q)
        for name in FIELDS:
            np.testing.assert_array_equal(getattr(chosen, name), getattr(state, name)[rows])
    np.testing.assert_array_equal(state[key].outputs.energy, state.outputs.energy[rows])
    angles = state.outputs.sensors["angle"]
    np.testing.assert_array_equal(state[key].outputs.sensors["angle"], angles[rows])


def test_worlds_that_are_parted_stepped_and_joined_have_the_bits_of_the_batch(sim, state):
    assert state.q_remainder.any()
    whole = sim.step(state, substeps=9, outputs=["energy"])
    parts = [sim.step(state[:2], substeps=9, outputs=["sensors", "energy"])]
    parts += [sim.step(each, substeps=9, outputs=["energy"]) for each in state[2:]]
    joined = sf.State.concatenate(iter(parts))
    for name in FIELDS:
        np.testing.assert_array_equal(getattr(joined, name), getattr(whole, name), strict=True)
    assert list(vars(joined.outputs)) == ["energy"]
    assert_same_bits(joined.outputs.energy, whole.outputs.energy)


def test_a_choice_is_a_copy(state):
    assert not np.shares_memory(state[:2].q, state.q)


def test_failures_follow_their_worlds(sim, state):
    with pytest.warns(sf.SurefootWarning):
        failed = sim.step(state, np.where(np.arange(5)[:, None] == 3, np.nan, [0, 0]))
    assert failed[:3].failures == ()
    assert [each.world for each in failed[[4, 3, 3]].failures] == [1, 2]
    joined = sf.State.concatenate([state, failed[2:]])
    assert [each.world for each in joined.failures] == np.flatnonzero(joined.status).tolist() == [6]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (5, "has 5 worlds"),
        ([0, -6], "has 5 worlds"),
        (slice(0.5), "has 5 worlds"),
        (MASK[:4], r"mask must have shape \(5,\)"),
        (True, "mask must have shape"),
        (1.0, "not by float64"),
        ("q", "not by <U1"),
        (None, "not by object"),
        ([[0]], r"shape \(1, 1\)"),
        ((0, 1), "one index"),
        ([0, [1]], "ragged"),
        (torch.ones(1, requires_grad=True), "not by float32"),
    ],
    ids=str,
)
def test_a_bad_index_is_named(state, key, message):
    with pytest.raises(sf.ArgumentError, match=message):
        state[key]


def test_only_like_states_are_joined(sim, state):
    moved = sim.model.replace(default_q=1)
    for other, message in [
        (sf.Simulator(sim.model, dtype="float64").state(), "dtypes.*float32 and float64"),
        (sf.Simulator(sf.load("quadruped")).state(), "models.*q is"),
        (sf.Simulator(moved).state(), "models.*default_q"),
        (state.q, "list of one or more states"),
    ]:
        with pytest.raises(sf.ArgumentError, match=message):
            sf.State.concatenate([state, other])
    for given in ([], state):
        with pytest.raises(sf.ArgumentError, match="list of one or more states"):
            sf.State.concatenate(given)


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_numpys_states_join_another_librarys_but_keep_their_precision(sim, state, library):
    other = sim.step(state, LIBRARIES[library](np.ones(2, "float32")), outputs=["sensors"])
    joined = sf.State.concatenate([state, other])
    assert type(joined.q) is type(other.q)
    angles = [each.outputs.sensors["angle"] for each in (state, other)]
    np.testing.assert_array_equal(joined.outputs.sensors["angle"], np.concatenate(angles))
    with pytest.raises(sf.ArgumentError, match="different dtypes"):
        sf.State.concatenate([sf.Simulator(sim.model, dtype="float64").state(), other])


def test_a_state_keeps_its_structure_through_jax(state):
    assert jax.tree.structure(jax.jit(lambda x: x)(state)) == jax.tree.structure(state)


def test_jax_traces_an_index_but_not_a_mask(state):
    pick = jax.jit(lambda whole, key: whole[key].q)
    np.testing.assert_array_equal(pick(state, 3), state.q[3:4])
    np.testing.assert_array_equal(jax.jit(lambda key: state[key].v)(np.r_[4, 1]), state.v[[4, 1]])
    np.testing.assert_array_equal(pick(state, [4, 0]), state[np.where(MASK)].q[[2, 0]])
    with pytest.raises(sf.ArgumentError, match="cannot trace a slice"):
        jax.jit(lambda start: state[start:].q)(1)
    with pytest.raises(sf.ArgumentError, match=r"under jax\.jit"):
        pick(state, MASK)


@pytest.mark.parametrize("varied", ["ctrls", "forces", "params"])
def test_one_world_is_repeated_to_suit_any_input(sim, state, varied):
    rng, model = np.random.default_rng(1), sim.model
    given = {"ctrls": np.ones((4, 2))} | {
        "ctrls": {"ctrls": rng.normal(size=(4, 3, 2))},
        "forces": {"forces": rng.normal(size=(4, 3, model.nbody, 6))},
        "params": {"params": {"gravity": rng.normal(size=(3, 3))}},
    }[varied]
    path = sim.rollout(state[1], **given)
    assert_same_bits(path.q, sim.rollout(state[[1, 1, 1]], **given).q)
    assert len(np.unique(path.v[-1], axis=0)) == 3
    first = {name: x if name == "params" else x[0] for name, x in given.items()}
    ctrl = first.pop("ctrls")
    for _ in range(3):  # after which a step would have been prepared
        assert_same_bits(sim.step(state[1], ctrl, **first).q, path.q[0])


def test_inputs_that_disagree_on_the_worlds_are_refused(sim, state):
    with pytest.raises(sf.ArgumentError, match=r"params\['gravity'\] must have shape"):
        sim.step(state[0], np.zeros((3, 2)), params={"gravity": np.zeros((4, 3))})
    with pytest.raises(sf.ArgumentError, match="ctrl must have shape"):
        sim.step(state[:2], np.zeros((4, 2)))


def test_the_gradient_of_a_repeated_world_is_the_sum_over_its_copies(sim):
    ctrls = np.random.default_rng(2).normal(size=(6, 4, 2)).astype("float32")
    q = np.array([[0.1, 0.5], [0.3, -1.0]], np.float32)
    rows = sim.record(sim.state(q=q)[1], ctrls)[1].backward(final={"v": 1.0}).q
    expected = np.array([[0, 0], rows.sum(axis=0)])
    assert rows.shape == (4, 2) and expected.any()

    def loss(q):
        start = sf.State.concatenate([sim.state(), sim.state(q=q)])
        return sim.rollout(start[2], ctrls).final.v.sum()

    tensor = torch.tensor(q, requires_grad=True)
    loss(tensor).backward()
    np.testing.assert_allclose(tensor.grad, expected, rtol=1e-6)
    np.testing.assert_allclose(jax.jit(jax.grad(loss))(q), expected, rtol=1e-6)
