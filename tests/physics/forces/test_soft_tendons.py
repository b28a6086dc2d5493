"""A small box that whirls on a soft cord, where the curving of its length is a large term."""

import mujoco
import numpy as np
import pytest

import surefoot as sf

BOX = """<mujoco><option timestep="0.0002"/><worldbody><site name="top" pos="0 0 0.2"/>
  <body pos="0 0 0.15"><freejoint/><geom type="box" size="0.015 0.015 0.015"/>
    <site name="hook" pos="0.015 0.015 0.015"/></body></worldbody>
  <tendon><spatial name="cord" {limit}><site site="hook"/><site site="top"/></spatial></tendon>
  <equality>{equality}</equality></mujoco>"""


@pytest.mark.parametrize(
    ("limit", "equality"),
    [
        ('range="0 0.028" solreflimit="0.02 1"', ""),
        ("", '<tendon tendon1="cord" polycoef="-0.013" solref="0.02 1"/>'),
    ],
    ids=["limit", "equality"],
)
def test_it_moves_as_in_mujoco(limit, equality):
    text = BOX.format(limit=limit, equality=equality)
    sim, twin = sf.Simulator(sf.loads(text)), mujoco.MjModel.from_xml_string(text)
    data, theirs, twin.opt.timestep = mujoco.MjData(twin), [], 1e-5
    for _ in range(25):
        mujoco.mj_step(twin, data, 2000)
        theirs.append(data.qpos.copy())
    ours = sim.rollout(sim.state(), np.zeros((25, 0)), 100).q[:, 0]
    assert np.abs(ours - theirs).max() < 0.03 * np.abs(theirs - twin.qpos0).max()
