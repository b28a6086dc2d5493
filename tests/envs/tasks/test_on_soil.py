"""The quadruped and the rover, with `terrain="soil"`."""

import numpy as np
import pytest

import surefoot as sf
from surefoot.envs import make_task
from surefoot.envs.runner import Runner
from surefoot.physics.deformable.ruts import listed_ruts

pytestmark = pytest.mark.slow


def after(name, terrain, action, steps):
    """One world's base position and ruts."""
    runner = Runner(task := make_task(name, terrain=terrain), soft=False, threads=1)
    worlds = runner.begin(runner.identities(0, 1))
    for _ in range(steps):
        worlds = runner.step(worlds, np.full((1, task.action_size), action, np.float32)).after
    parts = runner.traced.state.split(worlds.state)
    return parts["q"][0, :3], listed_ruts(task.physics().model, parts["act"][0])


def test_a_quadruped_stands_lower_in_the_softer_soil():
    (mid, (_, deep)), (hard, (_, shallow)) = (
        after("quadruped", terrain, 0, 30) for terrain in ("soil", "hard_soil")
    )
    assert 0.01 < hard[2] - mid[2] < 0.08
    assert 0 < 2 * shallow.max() < deep.max()


def test_a_rover_leaves_tracks():
    ruts = [len(after("rover", "soil", 0.5, steps)[1][1]) for steps in (1, 8)]
    assert 0 < 2 * ruts[0] < ruts[1]


def test_a_soil_that_would_swallow_the_robot_is_refused():
    with pytest.raises(sf.ArgumentError, match=r"would sink .* m into soft_soil"):
        make_task("quadruped", terrain="soft_soil")
