"""Springs that yield, against MuJoCo, a closed form and finite differences."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import write_mjcf

MASS = '<geom type="box" size="0.1 0.12 0.15" pos="0.1 0 0" contype="0" conaffinity="0"/>'
WORLD = f"""<site name="hook" pos="0 0 1"/>
  <body><joint name="hinge" axis="0 1 0" stiffness="100 0 500" springyield="8" springref="3"/>{MASS}
  </body><body><joint type="ball" stiffness="80" springyield="10" damping="0.1"/>{MASS}</body>
  <body><joint name="slide" type="slide" stiffness="500" springyield="0.02"/>{MASS}</body>
  <body><joint name="x" type="slide" axis="1 0 0"/>{MASS}</body>
  <body><joint name="z" type="slide"/>{MASS}<site name="load"/></body>"""
REST = """<option timestep="0.00005"><flag energy="enable"/></option><tendon>
  <fixed stiffness="9000" springlength="-0.01 0.02" springyield="0.01"><joint joint="x" coef="1"/>
  </fixed><fixed stiffness="900" springlength="0 0.02" springyield="0.01">
  <joint joint="z" coef="1"/></fixed>
  <spatial stiffness="20000" damping="10" springlength="0 1.01" springyield="0.015">
    <site site="hook"/><site site="load"/></spatial></tendon>
  <actuator><general joint="hinge" dyntype="filter" dynprm="0.1"/></actuator>
  <keyframe><key act="0.5"/></keyframe>"""
SPEEDS = np.array([[5, 3, 4, -2, 1, 1, 1.5], [-6, -4, 0, 5, -1, -1, -1]])


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    path = write_mjcf(tmp_path_factory.mktemp("plastic"), WORLD, REST)
    return sf.Simulator(sf.load(path), 0.002, dtype="float64"), mujoco.MjModel.from_xml_path(
        str(path)
    )


def test_springs_yield_as_mujocos_do(both):
    sim, twin = both
    assert (sim.model.na, sim.model.nplastic) == (12, 11)
    assert sim.model.keyframe_act.tolist() == [[0.5] + [0] * 11]
    path = sim.rollout(sim.state(v=SPEEDS), np.ones((25, 1)), 10, outputs=["energy"])
    for world, v in enumerate(SPEEDS):
        data, theirs = mujoco.MjData(twin), []
        data.qvel, data.ctrl = v, 1
        for _ in range(25):
            mujoco.mj_step(twin, data, 400)
            mujoco.mj_forward(twin, data)
            theirs.append(np.r_[data.qpos, data.energy.sum()])
        ours = np.c_[path.q[:, world], path.energy[:, world]]
        sizes = np.ptp(theirs, axis=0)
        sizes[1:5] = sizes[1:5].max()  # of the ball joint's quaternion
        assert (np.abs(ours - theirs).max(axis=0) < 0.01 * sizes).all()
    assert (np.abs(path.final.act).max(axis=0) > 1e-3).all()


def test_a_state_beyond_the_yield_has_mujocos_force(both):
    sim, twin = both
    data = mujoco.MjData(twin)
    mujoco.mj_integratePos(twin, data.qpos, SPEEDS[1], 0.1)
    mujoco.mj_forward(twin, data)
    np.testing.assert_allclose(sim.acceleration(sim.state(q=data.qpos))[0], data.qacc, 1e-9, 1e-9)


def test_the_dent_takes_the_energy_that_the_spring_cannot_hold():
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_body("ram", mass=2.0, inertia=(1, 1, 1))
    builder.add_joint("ram", "prismatic", stiffness=1e4, spring_yield=0.01)
    sim = sf.Simulator(builder.build(), 0.001, dtype="float64")
    dent = sim.step(sim.state(v=[3.0]), [], substeps=200).act[0, 0]
    assert dent == pytest.approx((9 - 0.5) / 100, rel=1e-3)


def test_gradients_pass_through_the_yielding(both):
    sim, names = both[0], ("joint_spring_yield", "tendon_spring_yield", "joint_stiffness")
    params = {name: getattr(sim.model, name) + 1e-3 for name in names}
    state = sim.state(v=SPEEDS, act=np.full(12, 1e-3))
    report = sf.check_gradients(sim, state, np.ones((4, 1)), 12, params=params, outputs=["energy"])
    assert report.ok, str(report)
