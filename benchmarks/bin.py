"""Time ten boxes that fall into a bin, for 2 s, beside MuJoCo."""

import argparse

import mujoco
import numpy as np
from mujoco import rollout

import piles
import scene
import surefoot as sf
from surefoot.formats.mjcf.export import to_mujoco

BOXES = 10


def mean_height(q):
    return f"mean final height {q.reshape(-1, 7)[:, 2].mean():.3f} m"


def surefoot_job(model, q, dtype):
    sim = sf.Simulator(model, scene.DT, dtype, threads=1)
    state, ctrls = sim.state(q=q), np.zeros((piles.STEPS, 0))
    final = sim.rollout(state, ctrls).final
    assert not final.status.any()
    print(f"{dtype}: {sim.lanes} lanes, {mean_height(final.q)}")
    return lambda: sim.rollout(state, ctrls)


def mujoco_job(model, q):
    twin, start = (
        to_mujoco(model, scene.DT),
        np.c_[np.zeros(len(q)), q, np.zeros((len(q), model.nv))],
    )
    data = mujoco.MjData(twin)
    states, _ = rollout.rollout(twin, data, start, nstep=piles.STEPS)
    print(f"MuJoCo {mujoco.__version__}: {mean_height(states[:, -1, 1 : 1 + model.nq])}")
    return lambda: rollout.rollout(twin, data, start, nstep=piles.STEPS, state=states)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    model, q = piles.boxes(BOXES, options.worlds)
    jobs = {dtype: surefoot_job(model, q, dtype) for dtype in ("float32", "float64")}
    seconds = scene.time_in_turn({"MuJoCo": mujoco_job(model, q), **jobs}, options.rounds)
    for name, times in seconds.items():
        print(f"{name:8} {scene.spread(options.worlds * piles.STEPS / times, ',.0f')} steps/s")
        print(f"         {scene.spread(seconds['MuJoCo'] / times)} × MuJoCo")


if __name__ == "__main__":
    main()
