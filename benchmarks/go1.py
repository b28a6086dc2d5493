"""Time the Go1 scene beside MuJoCo, and a backward pass beside a forward one."""

import dataclasses

import engines
import scene
import surefoot as sf
import works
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
    work = works.go1(options.urdf, options.worlds, options.self_collision)
    model, ctrls = work.model, work.ctrls
    print(f"{model} on {target.cpu}, {options.worlds} worlds, {options.threads} thread(s)")
    jobs = {"MuJoCo": engines.with_mujoco(work, options.threads)}
    print(f"MuJoCo: mean final height {jobs['MuJoCo']()[:, 2].mean():.3f} m")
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
