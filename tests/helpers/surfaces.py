"""Scenes whose contacts stick, run like belts or slide unevenly, beside MuJoCo's."""

import mujoco
import numpy as np

import surefoot as sf

# The parameters of such contacts, each with a nudge for differences.
OF_SURFACES = {
    "shape_anisotropy": 1e-6,
    "shape_rolling_anisotropy": 1e-6,
    "pair_anisotropy": 1e-6,
    "pair_rolling_anisotropy": 1e-6,
    "shape_surface_velocity": 1e-6,
    "shape_surface_spin": 1e-6,
    "shape_adhesion": 1e-5,
    "pair_adhesion": 1e-5,
}
SLIDES = "".join(f'<joint type="slide" axis="{axis}"/>' for axis in ("1 0 0", "0 1 0", "0 0 1"))


def body(name, position, geom, joints="<freejoint/>"):
    """Of 1 kg, with one geom of the same name."""
    geom = f'<geom name="{name}" mass="1" {geom}/>'
    return f'<body name="{name}" pos="{position}">{joints}{geom}</body>'


def both(world, rest="", option="", flags=""):
    """MuJoCo's friction is nearest to Coulomb's with this cone and this `impratio`."""
    text = f"""<mujoco>
      <option timestep="0.001" cone="elliptic" impratio="10" {option}><flag {flags}/></option>
      <worldbody>{world}</worldbody>{rest}</mujoco>"""
    return sf.loads(text), mujoco.MjModel.from_xml_string(text)


def at_start(twin, v=0.0, ctrl=0.0):
    data = mujoco.MjData(twin)
    data.qvel[:], data.ctrl[:] = v, ctrl
    mujoco.mj_forward(twin, data)
    return data


def motion_errors(model, twin, v=0.0, ctrl=0.0, dtype="float64", seconds=0.5):
    """For each jointed body: how far it ever is from MuJoCo's, over how far that one goes."""
    sim, data, steps = (
        sf.Simulator(model, dtype=dtype),
        at_start(twin, v, ctrl),
        round(seconds * 1e3),
    )
    start, theirs = data.xpos.copy(), []
    ctrls = np.tile(data.ctrl, (steps, 1))
    path = sim.rollout(sim.state(v=data.qvel.copy()), ctrls, outputs=["body_position"])
    for _ in range(steps):
        mujoco.mj_step(twin, data)
        mujoco.mj_kinematics(twin, data)
        theirs.append(data.xpos.copy())
    error, size = (
        np.linalg.norm(np.array(theirs) - x, axis=2).max(axis=0)
        for x in (path.body_position[:, 0], start)
    )
    return {twin.body(k).name: error[k] / size[k] for k in np.flatnonzero(twin.body_jntnum)}
