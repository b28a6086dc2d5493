"""Time the Go1 scene beside MuJoCo, and a backward pass beside a forward one."""

import dataclasses

import mujoco
import numpy as np
from mujoco import rollout

import scene
import surefoot as sf
from surefoot.compiler import Cpu, Target


def surefoot_jobs(model, dtype, device, threads, ctrls):
    sim = sf.Simulator(model, scene.DT, dtype, device, threads)
    state, ctrls = sim.state(ctrls.shape[1], q=scene.START), ctrls.astype(dtype)
    path, tape = sim.record(state, ctrls, scene.SUBSTEPS)
    tape.backward(final={"q": 1.0})
    assert not path.final.status.any()
    print(f"{dtype}: {sim.lanes} lanes, mean final height {path.final.q[:, 2].mean():.3f} m")
    return {
        dtype: lambda: sim.rollout(state, ctrls, scene.SUBSTEPS),
        f"{dtype} backward": lambda: tape.backward(final={"q": 1.0}),
    }


def mujoco_job(model, threads, ctrls):
    start = np.tile(np.r_[0, scene.START, np.zeros(model.nv)], (ctrls.shape[1], 1))
    held = np.ascontiguousarray(ctrls.transpose(1, 0, 2).repeat(scene.SUBSTEPS, axis=1), float)
    data = [mujoco.MjData(model) for _ in range(threads)]
    states, _ = rollout.rollout(model, data, start, held)
    print(f"MuJoCo {mujoco.__version__}: mean final height {states[:, -1, 3].mean():.3f} m")
    return lambda: rollout.rollout(model, data, start, held, state=states)


def main():
    parser = scene.parser(__doc__)
    parser.add_argument("--worlds", type=int, default=1024)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--avx2", action="store_true", help="compile as for a CPU without AVX-512")
    parser.add_argument("--self-collision", action="store_true")
    options = parser.parse_args()

    target = Target.host()
    if options.avx2:
        target = dataclasses.replace(target, cpu="x86-64-v3", features="", vector_bits=256)
    model = scene.surefoot_model(options.urdf, options.self_collision)
    twin = scene.mujoco_model(options.urdf, options.self_collision)
    ctrls = scene.targets(options.worlds)
    print(f"{model} on {target.cpu}, {options.worlds} worlds, {options.threads} thread(s)")
    jobs = {"MuJoCo": mujoco_job(twin, options.threads, ctrls)}
    for dtype in ("float32", "float64"):
        jobs |= surefoot_jobs(model, dtype, Cpu(target), options.threads, ctrls)

    seconds = scene.time_in_turn(jobs, options.rounds)
    steps = options.worlds * scene.CONTROLS * scene.SUBSTEPS
    print(f"MuJoCo   {scene.spread(steps / seconds['MuJoCo'], ',.0f')} steps/s")
    for dtype in ("float32", "float64"):
        print(f"{dtype}  {scene.spread(steps / seconds[dtype], ',.0f')} steps/s")
        print(f"         {scene.spread(seconds['MuJoCo'] / seconds[dtype])} × MuJoCo")
        ratio = seconds[f"{dtype} backward"] / seconds[dtype]
        print(f"         backward costs {scene.spread(ratio)} forward passes")


if __name__ == "__main__":
    main()
