"""Time `linearize` and a loop of differential inverse kinematics for one world, against MuJoCo."""

import argparse
import statistics
from pathlib import Path

import mujoco
import numpy as np

import scene
import surefoot as sf

REPEATS = 200


def compare(name, ours, theirs):
    def repeated(work):
        return lambda: [work() for _ in range(REPEATS)]

    for _ in range(1200):  # a long loop of one world changes to code with one lane
        ours()
    seconds = scene.time_in_turn({"ours": repeated(ours), "MuJoCo": repeated(theirs)}, 9)
    own, other = (1e6 * statistics.median(times) / REPEATS for times in seconds.values())
    ratios = np.divide(*seconds.values())
    print(f"{name:38}{own:8.0f} µs{other:8.0f} µs   {scene.spread(ratios)}")


def linearize(menagerie, dtype):
    """A Go2 that stands, with forward differences in MuJoCo, which take half as long as central."""
    path = menagerie / "unitree_go2/scene.xml"
    sim, twin = sf.Simulator(sf.load(path), dtype=dtype), mujoco.MjModel.from_xml_path(str(path))
    state, data, home = sim.state(keyframe="home"), mujoco.MjData(twin), sim.model.keyframe_q[0]
    for _ in range(500):
        ctrl = 60 * (home[7:] - state.q[0, 7:]) - 2 * state.v[0, 6:]
        state = sim.step(state, ctrl)
    data.qpos, data.qvel, data.ctrl = state.q[0], state.v[0], ctrl
    mujoco.mj_forward(twin, data)
    a, b = np.zeros((2 * twin.nv,) * 2), np.zeros((2 * twin.nv, twin.nu))
    compare(
        f"Go2's linearize, {dtype}",
        lambda: sim.linearize(state, ctrl),
        lambda: mujoco.mjd_transitionFD(twin, data, 1e-6, False, a, b, None, None),
    )


def differential_ik(menagerie):
    """Damped least squares sends a Panda's hand round a circle, through its position servos."""
    path = menagerie / "franka_emika_panda/scene.xml"
    sim, twin = sf.Simulator(sf.load(path)), mujoco.MjModel.from_xml_path(str(path))
    data, hand = mujoco.MjData(twin), twin.body("hand").id
    mujoco.mj_resetDataKeyframe(twin, data, 0)
    mujoco.mj_forward(twin, data)
    centre, jacobian, damping = data.xpos[hand].copy(), np.zeros((3, twin.nv)), 1e-4 * np.eye(3)
    state, ctrl = sim.state(keyframe="home"), data.ctrl.copy()

    def targets(time, q, position, jacobian):
        error = centre + 0.1 * np.array([0, np.sin(time), np.cos(time) - 1]) - position
        return (q + jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + damping, error))[:7]

    def theirs():
        mujoco.mj_kinematics(twin, data)
        mujoco.mj_comPos(twin, data)
        mujoco.mj_jacBody(twin, data, jacobian, None, hand)
        data.ctrl[:7] = targets(data.time, data.qpos, data.xpos[hand], jacobian)
        mujoco.mj_step(twin, data)

    def ours():
        nonlocal state
        now = sim.measure(state, outputs=["body_position:hand", "body_jacobian:hand"])
        position, jacobian = now["body_position:hand"][0], now["body_jacobian:hand"][0, :3]
        ctrl[:7] = targets(state.time[0], state.q[0], position, jacobian)
        state = sim.step(state, ctrl)

    def ours_in_one_call():
        nonlocal state
        position, jacobian = (state.outputs[name][0, :3] for name in names)
        ctrl[:7] = targets(state.time[0], state.q[0], position, jacobian)
        state = sim.step(state, ctrl, outputs=names)

    compare("Panda's loop, measure and step", ours, theirs)
    state = sim.step(state, ctrl, outputs=(names := ["body_position:hand", "body_jacobian:hand"]))
    compare("Panda's loop, step with outputs", ours_in_one_call, theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--menagerie", type=Path, required=True, help="a checkout of it")
    menagerie = parser.parse_args().menagerie
    print(f"{'':38}{'Surefoot':>11}{'MuJoCo':>11}   ratio")
    for dtype in ("float32", "float64"):
        linearize(menagerie, dtype)
    differential_ik(menagerie)


if __name__ == "__main__":
    main()
