"""A state without a worlds axis, as MuJoCo has one and as `vmap` makes one."""

import jax
import numpy as np
import pytest
import torch

import surefoot as sf

MODEL = sf.load("cartpole")
SIM = sf.Simulator(MODEL)
BATCH = SIM.state(q=[[0.1, 2.0], [0.0, -1.0], [0.3, 0.5]], v=[0.3, -0.4])
ONE, CTRL = BATCH[1].squeeze(), np.array([1.0, 0.5], np.float32)


@pytest.mark.parametrize("convert", [np.asarray, torch.as_tensor, jax.numpy.asarray])
def test_its_steps_and_paths_have_no_worlds_axis_and_the_same_bits(convert):
    state = SIM.step(SIM.step(ONE, convert(CTRL)), convert(CTRL), outputs=["energy"])
    batch = SIM.step(BATCH, CTRL, 2, outputs=["energy"])
    assert state.q.shape == (2,) and state.time.shape == state.outputs.energy.shape == ()
    assert np.array_equal(state.q, batch.q[1]) and state.outputs.energy == batch.outputs.energy[1]
    path = SIM.rollout(ONE, convert(np.array([CTRL] * 2)))
    assert path.v.shape == (2, 2) and np.array_equal(path.final.v, batch.v[1])
    assert np.array_equal(SIM.body_poses(state), SIM.body_poses(batch)[1])


@pytest.mark.parametrize("worlds", [1, 3])
def test_any_input_with_a_worlds_axis_gives_the_result_one(worlds):
    assert SIM.step(ONE, np.ones((worlds, 2))).q.shape == (worlds, 2)
    masses = np.tile(MODEL.body_mass, (worlds, 1))
    assert SIM.step(ONE, params={"body_mass": masses}).q.shape == (worlds, 2)


def test_the_short_cut_keeps_it_apart_from_a_batch_of_one():
    options = {"params": {"joint_damping": 0.1}, "outputs": ["energy", "parts", "com"]}
    one, batch = ONE, BATCH[1]
    for _ in range(3):
        one, batch = (SIM.step(each, CTRL, **options) for each in (one, batch))
        assert np.array_equal(one.v, batch.v[0]) and one.time.shape == ()
        assert all(np.array_equal(x, batch.outputs[n][0]) for n, x in vars(one.outputs).items())
        assert SIM.step(one, CTRL[None], **options).q.shape == (1, 2)


def test_it_is_replaced_reset_joined_and_saved(tmp_path):
    moved = SIM.step(ONE.replace(v=[1, 2]))
    assert moved.reset(False).time == SIM.dt and moved.reset(True, q=[1, 1]).q.tolist() == [1, 1]
    assert np.array_equal(sf.State.concatenate([ONE, BATCH, ONE]).q, BATCH.q[[1, 0, 1, 2, 1]])
    ONE.save(tmp_path / "one.npz")
    assert np.array_equal(sf.State.load(tmp_path / "one.npz").q, ONE[0].q)
    with pytest.raises(sf.ArgumentError, match="only one world can be squeezed, not 3"):
        BATCH.squeeze()


def test_vmap_takes_the_axis_off_and_puts_it_back():
    mapped = jax.jit(jax.vmap(SIM.step, (0, None)))(BATCH, CTRL)
    assert np.array_equal(mapped.v, SIM.step(BATCH, CTRL).v)
