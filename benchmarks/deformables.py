"""Time a cable, a cloth and a soft block beside MuJoCo, and see how their cost grows with size.

Both engines read the same file, and simulate 1 s on one core with steps of 5 ms. Each of our worlds
starts with its own velocity, so a batch waits for its slowest. An engine's error is its vertices'
mean distance after 0.5 s from its own run with a tenth of the step. Memory needs Linux.
"""

import argparse
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import mujoco
import numpy as np

import scene
import surefoot as sf

DT, STEPS, WORLDS = 0.005, 200, 32
ELASTIC = '<elasticity young="{}" poisson=".3" damping=".01" {}/>'


def cable(count, scale=1):
    """1 m long, times `scale`. It is clamped level, and swings down on to the ground."""
    return f"""<flexcomp name="it" count="{count + 1} 1 1" spacing="{scale / count} 1 1" dim="1"
      pos="0 0 .6" radius=".005" mass="{0.08 * scale}">{ELASTIC.format(1e7, "")}<pin id="0 1"/>
      <edge equality="true" solref=".01 1" solimp=".9999 .9999"/></flexcomp>"""


def cloth(count, scale=1):
    """0.5 m wide. It falls on a sphere, and folds."""
    shell, gap = 'thickness=".001" elastic2d="both"', 0.5 * scale / (count - 1)
    return f"""<geom type="sphere" size="{0.15 * scale}" pos="0 0 {0.3 * scale}"/>
      <flexcomp name="it" count="{count} {count} 1" spacing="{gap} {gap} {gap}" radius=".0005"
      pos="0 0 {0.45 * scale + 0.02}" mass="{0.075 * scale**2}">{ELASTIC.format(1e5, shell)}
      </flexcomp>"""


def block(count, scale=1):
    """0.1 m wide. It falls on a corner."""
    gap = 0.1 * scale / (count - 1)
    return f"""<flexcomp name="it" count="{count} {count} {count}" spacing="{gap} {gap} {gap}"
      dim="3" pos="0 0 {0.075 * scale + 0.075}" euler="20 10 0" radius="0" mass="{scale**3}">
      {ELASTIC.format(5e4, "")}</flexcomp>"""


# The count beside MuJoCo; two of which one has about ten times the elements; and the scale at which
# the second's elements are as large as the first's.
SCENES = {
    "cable": (cable, 40, 40, 400, 10),
    "cloth": (cloth, 21, 11, 33, 3.2),
    "block": (block, 6, 6, 12, 2.2),
}


def document(body, solver="Newton", dt=DT):
    return f"""<mujoco><size memory="200M"/>
      <option integrator="discrete" timestep="{dt}" solver="{solver}"/>
      <worldbody><geom type="plane" size="0 0 1"/>{body}</worldbody></mujoco>"""


def our_run(body, dt=DT, worlds=WORLDS):
    """A function that returns the first world's vertices at the end."""
    sim = sf.Simulator(sf.loads(document(body)), dt, threads=1, on_failure="raise")
    v = np.zeros((worlds, sim.model.nv))
    for joint in map(sim.model.joint, sim.model.joint_names):
        v[1:, joint.v.start : joint.v.start + 3] = np.random.default_rng(0).normal(
            0, 0.03, (worlds - 1, 3)
        )

    def run(steps=STEPS):
        end = sim.rollout(sim.state(v=v), np.zeros((steps, 0)), round(DT / dt), keep="final").final
        return sim.measure(end, outputs=["vertex_position"]).vertex_position["it"][0]

    run(1)
    return run, sim.model


def their_run(body, solver, dt=DT):
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(document(body, solver, dt)))

    def run(steps=STEPS):
        mujoco.mj_resetData(model, data)
        mujoco.mj_step(model, data, steps * round(DT / dt))
        assert not data.warning.number.any()
        mujoco.mj_forward(model, data)
        return data.flexvert_xpos.copy()

    return run


def compare(name, rounds):
    body = SCENES[name][0](SCENES[name][1])
    jobs = {"ours": our_run(body)[0], **{x: their_run(body, x) for x in ("CG", "Newton")}}
    ours, *theirs = map(np.array, scene.time_in_turn(jobs, rounds, time.process_time).values())
    best = np.minimum(*theirs)
    own, other = (1e6 * statistics.median(x) / STEPS for x in (ours / WORLDS, best))
    rate = scene.spread(best * WORLDS / ours)
    print(f"{name:6}{own:5.0f} µs a step, and MuJoCo {other:5.0f}: {rate} times its rate")

    finer = our_run(body, DT / 10, 1)[0], their_run(body, "CG", DT / 10)
    a, b, c, d = (run(STEPS // 2) for run in (jobs["ours"], finer[0], jobs["CG"], finer[1]))
    own, other, apart = (1e3 * np.linalg.norm(x, axis=1).mean() for x in (a - b, c - d, b - d))
    print(f"      error {own:.1f} mm, and MuJoCo's {other:.1f}; their limits are {apart:.1f} apart")


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def cost(name, count, scale=1):
    """Elements, seconds and MB. A tiny scene comes first, to load the code."""
    our_run(SCENES[name][0](4), worlds=16)
    before = megabytes("VmRSS")
    run, model = our_run(SCENES[name][0](count, scale), worlds=16)
    start = time.process_time()
    run()
    elements = len(model.triangle_vertices) + len(model.tetrahedron_vertices) or count
    return elements, time.process_time() - start, megabytes("VmHWM") - before


def growth(name):
    *_, few, many, larger = SCENES[name]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(cost, name, 4).result()  # so that no compiler's memory is counted
        usual = np.array(pool.submit(cost, name, few).result())
        for label, scale in (("larger", larger), ("finer", 1)):
            elements, seconds, memory = pool.submit(cost, name, many, scale).result() / usual
            print(
                f"{name:6}{label:7}{elements:.1f} times the elements: {seconds:.1f} times the "
                f"time, and {memory:.1f} times the memory"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=list(SCENES))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.scenes:
        compare(name, arguments.rounds)
    for name in arguments.scenes:
        growth(name)
