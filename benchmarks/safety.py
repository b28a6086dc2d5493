"""Time the Go1 scene with and without all that prevents and contains failures."""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

import scene
import surefoot as sf
from surefoot.compiler import real
from surefoot.physics import step
from surefoot.physics.multibody.dynamics import Dynamics
from surefoot.physics.timestep import Timing
from surefoot.runtime.compilation import compile_kernel
from surefoot.simulation.kernels import control, passes


def plan_whole_step(timing, tree):
    timing._planned[0] = timing._next[0] = 1.0


REMOVALS = [
    (passes.ForwardPass, "flag", lambda own, failed, flag: None),
    (
        passes.ForwardPass,
        "_keep_healthy_state",
        lambda own: own.last_healthy.update(own._world.state),
    ),
    (passes.ForwardPass, "_return_to_healthy_state", lambda own: None),
    (passes, "leave_if_interrupted", lambda: None),
    (control, "all_within", lambda values, among: among),
    (step, "all_within", lambda values, among: among),
    (Timing, "plan", plan_whole_step),
    (Timing, "turns_too_far", lambda timing, change: real(0) > 1),
    (Dynamics, "whips", lambda dynamics, dv, change, h, drives: real(0) > 1),
]


def unsplit_targets(model):
    """Of 64 worlds whose steps the guards never cut, so that they change no result."""
    sim, ctrls = sf.Simulator(model, scene.DT), scene.targets(512)
    path = sim.rollout(sim.state(512, q=scene.START), ctrls, scene.SUBSTEPS, outputs=["parts"])
    return ctrls[:, (path.parts == scene.SUBSTEPS).all(axis=0)][:, :64].copy()


def job(model, ctrls, removals):
    sim = sf.Simulator(model, scene.DT, threads=1)
    state = sim.state(64, q=scene.START)
    with ExitStack() as patches:
        for removal in removals:
            patches.enter_context(patch.object(*removal))
        compile_kernel.cache_clear()
        final = sim.rollout(state, ctrls, scene.SUBSTEPS).final
    return lambda: sim.rollout(state, ctrls, scene.SUBSTEPS), final.q


def main():
    model = scene.surefoot_model(scene.parser(__doc__).parse_args().urdf)
    ctrls = unsplit_targets(model)
    (guarded, ours), (unguarded, theirs) = job(model, ctrls, []), job(model, ctrls, REMOVALS)
    assert (ours == theirs).all(), "the two must do the same work"
    seconds = scene.time_in_turn({"guarded": guarded, "unguarded": unguarded}, rounds=300)
    low, median, high = np.percentile(seconds["guarded"] / seconds["unguarded"] - 1, [25, 50, 75])
    print(f"the guards cost {median:.1%} (quartiles {low:.1%} and {high:.1%})")


if __name__ == "__main__":
    main()
