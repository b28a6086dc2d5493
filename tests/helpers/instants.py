"""A robot with every type of joint and many sensors, for us and for MuJoCo."""

from functools import cache

import mujoco
import numpy as np

import surefoot as sf

TEXT = """<mujoco><compiler angle="radian"/><worldbody>
<geom name="floor" type="plane" size="5 5 1"/>
<body name="base" pos="0 0 2"><freejoint/>
 <geom name="hull" type="box" size=".2 .1 .05" pos=".03 0 .01"/><site name="imu" pos=".1 0 0"/>
 <body name="upper" pos=".3 0 0" euler=".2 .3 0">
  <joint name="lift" axis="0 1 0" damping=".3" armature=".02" stiffness="2" range="-1 1"/>
  <joint name="reach" type="slide" axis="1 0 0" damping="1"/>
  <geom type="capsule" size=".03" fromto="0 0 0 .2 0 0"/>
  <body name="hand" pos=".3 0 0"><joint name="wrist" type="ball" damping=".01"/>
   <geom type="ellipsoid" size=".05 .03 .02" pos=".02 .01 0"/>
   <body name="robot:tool" pos=".1 0 0" euler="0 .4 .1"><geom size=".02"/>
    <site name="tcp" pos=".03 .01 0" euler=".5 0 0"/></body></body></body>
 <body name="tail" pos="-.3 0 0"><joint name="wag" pos=".02 0 0"/><geom size=".05" pos="-.1 0 0"/>
 </body></body>
<body name="cube" pos="1 1 2"><freejoint/><geom name="die" type="box" size=".1 .1 .1"/></body>
</worldbody>
<actuator><position joint="lift" kp="50" kv="2"/><motor joint="reach" gear="3"/>
 <general joint="wag" dyntype="filterexact" dynprm=".05"/></actuator>
<sensor><accelerometer name="a" site="tcp"/><gyro name="g" site="imu"/><force name="f" site="tcp"/>
 <torque name="t" site="tcp"/><actuatorfrc name="u" actuator="drive"/></sensor>
</mujoco>""".replace("<position joint", '<position name="drive" joint')
MODEL, TWIN = sf.loads(TEXT), mujoco.MjModel.from_xml_string(TEXT)


@cache
def simulator(dtype="float64"):
    return sf.Simulator(MODEL, dtype=dtype, tolerance=1e-12 if dtype == "float64" else None)


def flying(worlds=3, dtype="float64"):
    """A state in which nothing touches, and controls for it."""
    rng = np.random.default_rng(0)
    q = MODEL.default_q + 0.1 * rng.uniform(-1, 1, (worlds, MODEL.nq))
    v, act = rng.normal(size=(worlds, MODEL.nv)), rng.normal(size=(worlds, MODEL.na))
    return simulator(dtype).state(q=q, v=v, act=act), rng.normal(size=(worlds, MODEL.nu))


@cache
def landed():
    """A state in which the robot slides over the floor, with the cube on its back."""
    sim, q = simulator(), MODEL.default_q.copy()
    q[2], q[-7:-4] = 0.05, [0.02, 0.01, 0.22]
    state = sim.step(sim.state(2, q=q), None, 300)
    v = state.v.copy()
    v[:, :2] += [[0.5, 0.1], [-0.2, 0.4]]
    return sim.step(state.replace(v=v), None, 5)


def forwarded(state, ctrl, world):
    data = mujoco.MjData(TWIN)
    data.qpos, data.qvel, data.act = state.q[world], state.v[world], state.act[world]
    data.ctrl = ctrl[world]
    mujoco.mj_forward(TWIN, data)
    mujoco.mj_subtreeVel(TWIN, data)
    return data
