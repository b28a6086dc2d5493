"""What Surefoot has no law of its own for still moves as in MuJoCo, or is refused."""

import re

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import load_both, write_mjcf


def test_a_weld_with_a_small_torquescale_gives_as_in_mujoco(tmp_path):
    world = '<body name="b"><freejoint/><geom size="0.1" pos="0.004 0 0"/></body>'
    weld = '<equality><weld body1="b" torquescale="0.05"/></equality>'
    model, twin = load_both(write_mjcf(tmp_path, world, weld))
    sim = sf.Simulator(model, dtype="float64")
    mujoco.mj_step(twin, data := mujoco.MjData(twin), 250)
    q = sim.rollout(sim.state(), np.zeros((250, 0))).q[-1, 0]
    assert np.abs(q - data.qpos).max() < 0.03 * np.abs(data.qpos - twin.qpos0).max()


def test_sleeping_bodies_start_awake_if_they_rest_on_something(tmp_path):
    def write(*places):
        cubes = (
            f'<body name="b{k}" pos="{x} 0 {z}" sleep="init"><freejoint/>'
            '<geom type="box" size="0.1 0.1 0.1"/></body>'
            for k, (x, z) in enumerate(places)
        )
        world = '<geom type="plane" size="9 9 1"/>' + "".join(cubes)
        return write_mjcf(tmp_path, world, '<option><flag sleep="enable"/></option>')

    stack = (0, 0.5), (0, 0.1), (0, 0.3)
    model, twin = load_both(write(*stack))
    sim = sf.Simulator(model)
    mujoco.mj_step(twin, data := mujoco.MjData(twin), 250)
    end = sim.rollout(sim.state(), np.zeros((250, 0))).q[-1, 0]
    np.testing.assert_allclose(end, data.qpos, atol=1e-3)
    with pytest.raises(sf.FileError, match="starts asleep") as caught:
        sf.load(write(*stack, (1, 0.2), (1, 0.39)))
    assert re.findall(r"'(b\d)'", str(caught.value)) == ["b3", "b4"]
