"""Each example reaches its goal and saves its plot."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch

pytestmark = pytest.mark.slow


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")

    def run(name, *arguments):
        script = Path(__file__).parents[1] / "examples" / f"{name}.py"
        result = runpy.run_path(str(script))["main"](*arguments)
        assert plt.imread(f"{name}.png").std() > 0
        plt.close("all")
        return result

    return run


def test_repeated_gradient(example):
    gradients = example("repeated_gradient")
    assert gradients.all() and (gradients == gradients[0]).all()


@pytest.mark.parametrize("start", [(0.5, 0.5), (0.5, 1.5), (1.5, 0.5), (1.5, 1.5)])
def test_identification_from_fifty_percent_off(example, start):
    np.testing.assert_allclose(example("identification", start), [3.0, 0.5], rtol=0.01)


def test_swing_up(example):
    np.testing.assert_allclose(example("swing_up"), [0, np.pi, 0, 0], atol=0.02)


def test_pick(example):
    error, cube, forces = example("pick")
    assert error < 1e-4 and cube == pytest.approx([0.3, -0.15, 0.2], abs=1e-3)
    # The fingers share the servo's force, 800 N/m over the last 15 mm, and the cube's weight.
    np.testing.assert_allclose(forces, [[0, 6, -0.981], [0, -6, -0.981]], atol=0.05)


@pytest.mark.parametrize("seed", [0, 1])
def test_mppi(example, seed):
    x, y, z = example("mppi", seed).T
    assert x[-1] > 1.6 and np.abs(y).max() < 0.2 and z.min() > 0.2


def test_arm_identification(example):
    np.testing.assert_allclose(example("arm_identification"), 1, atol=0.01)


def test_materials(example):
    np.testing.assert_allclose(example("materials"), 1, atol=0.02)


def test_jump(example):
    assert example("jump") > 0.6


def test_wall_bounce(example):
    (velocity, loss, _), (_, long_loss, bounces) = example("wall_bounce")
    assert velocity == pytest.approx([10.196, 0, -4.091], abs=0.03)
    assert max(loss, long_loss) < 1e-6 and bounces > 10


def test_two_balls(example):
    assert example("two_balls") == pytest.approx(1.3965, rel=0.005)


def test_push_box(example):
    assert example("push_box") < 1e-3


@pytest.mark.parametrize("envs", [1, 2, 6, 14, 26])
def test_sb3_walk_starts_with_any_number_of_environments(envs, tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "sb3_walk.py"))
    threads = torch.get_num_threads()
    steps, rewards, tally = script["train"]("quadruped", envs, 256 * envs, tmp_path)
    torch.set_num_threads(threads)
    assert steps == 256 * envs and np.isfinite(rewards).all() and tally.flagged == 0
    assert list(tmp_path.glob("checkpoints/*.zip")) and list(tmp_path.glob("tensorboard/*/events*"))
