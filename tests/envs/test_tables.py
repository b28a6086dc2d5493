"""A task reads a large array by a traced value."""

import pickle
from dataclasses import dataclass

import jax
import numpy as np
import pytest
import torch

import surefoot as sf
from surefoot import envs, learn
from surefoot.envs import Physics, Start, Table, Task, make_jax, make_torch
from tasks import Sled

ROWS = np.random.default_rng(0).normal(size=(150_000, 2, 3))
SCALE = 80_000.3  # rows for a unit of action
ACTIONS = np.r_[-1, 0.0, np.random.default_rng(1).uniform(-1, 1, 14), 1][:, None]


@dataclass
class Reader(Task):
    factor: float = 1.0

    def physics(self):
        builder = sf.Builder()
        builder.add_joint(builder.add_body("puck", mass=1.0, inertia=(1, 1, 1)), "prismatic")
        builder.add_actuator("puck")
        return Physics(builder.build())

    def reset(self, random):
        return Start(q=Table([7.0, 7.0])[random.uniform(0, 1)])

    def reward(self, world):
        return {"first": Table(self.factor * ROWS).at(SCALE * (world.action[0] + 0.95))[0, 0]}

    def observe(self, world):
        rows, place = Table(self.factor * ROWS), SCALE * (world.action[0] + 0.95)
        return {"nearest": rows[place], "between": rows.at([place, place + 2.5]), "q": world.q}


def expected(places):
    columns = ROWS.reshape(len(ROWS), -1).T
    return np.stack([np.interp(places, np.arange(len(ROWS)), each) for each in columns], axis=-1)


@pytest.mark.parametrize("factor", [1.0, -2.0])
def test_rows_and_slopes_are_numpys_though_two_tasks_share_their_kernels(factor):
    env = make_torch(Reader, len(ACTIONS), dtype="float64", factor=factor)
    assert (env.reset(seed=0)[:, -1] == 7).all()
    action, places = torch.tensor(ACTIONS, requires_grad=True), SCALE * (ACTIONS[:, 0] + 0.95)
    step = env.step(action)
    rows = np.hstack([expected(x) for x in (np.round(places), places, places + 2.5)])
    np.testing.assert_allclose(step.observation.detach()[:, :-1], factor * rows, atol=1e-9)
    step.reward.sum().backward()
    slopes = (expected(places + 1e-4) - expected(places - 1e-4))[:, :1] / 2e-4
    np.testing.assert_allclose(action.grad, factor * SCALE * slopes, rtol=1e-5)


def test_jax_and_a_pickled_environment_read_the_same_rows():
    env, twin = make_jax(Reader), pickle.loads(pickle.dumps(make_torch(Reader, 1)))
    found = jax.jit(env.step)(env.reset(jax.random.key(0)), np.float32([0.3])).reward
    twin.reset(seed=0)
    assert found == twin.step(torch.tensor([[0.3]])).reward.item() != 0


def test_plain_numbers_need_no_task():
    table = Table([[0, 10], [2, 30], [4, 20]])
    assert table[1.4].tolist() == [2, 30] and table[[-1, np.nan, 9]][:, 1].tolist() == [10, 10, 20]
    assert table.at(1.5).tolist() == [3, 25] and Table([5]).at(0.5) == 5 and len([*table]) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Table([]), "at least one row"),
        (lambda: Table([1, np.nan]), "finite"),
        (lambda: Table(np.broadcast_to(0.0, (2**24 + 1,))), "a table"),
        (lambda: Table(torch.ones(3, requires_grad=True)), "gradient"),
        (lambda: Table([1, 2]).at(torch.ones((), requires_grad=True)), "gradient"),
        (lambda: Table(np.eye(2))[0, 1], r"table\[row\]\[column\]"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(sf.ArgumentError, match=message):
        call()


class Graded(Sled):
    def reset(self, random):
        return envs.Start(q=[envs.training_progress()], memory={"effort": 0.0})

    def metrics(self, world):
        return {"progress": envs.training_progress()}


def test_the_progress_rises_in_a_training_and_is_whole_elsewhere(tmp_path):
    settings = {"samples": 40 * 4 * 2, "worlds": 4, "horizon": 2, "checkpoint_every": 1}
    history = learn.train(Graded, tmp_path, settings=settings).history
    assert [point["metric/progress"] for point in history] == pytest.approx(np.arange(40) // 2 / 20)
    assert learn.evaluate(tmp_path)["progress"] == envs.training_progress() == 1
    env = envs.make_torch(Graded, 2)
    env.set_progress(0.25)
    assert env.reset(0)[:, 0].tolist() == [0.25, 0.25]
    for bad in (-0.1, 1.5, np.nan):
        with pytest.raises(sf.ArgumentError, match="progress"):
            env.set_progress(bad)
