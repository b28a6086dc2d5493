"""The row of `speed.py` in which Python steps one world, with one call for each step."""

from functools import partial

import mujoco
import numpy as np

import errors
import surefoot as sf
import works
from speed_table import heading, processor_seconds, show_rates, summarise

VARIANTS = ("plain", "forces", "params", "outputs")
PUSH = (0.05, 0, 0, 0, 0, 0)  # N, on the body of the last joint: a shank, or the cube
MASS_SCALE = 1.05
LONG_LOOP = 1000  # steps, after which Surefoot compiles code for one world; they are not timed
OUTPUTS = ["body_position", "body_rotation", "actuator_force"]  # which mj_step has at no cost


def _ctrls(work):
    return work.ctrls[:, 0].repeat(work.substeps, axis=0)


def with_step(work, variant, device, dtype="float32"):
    model, ctrls = work.model, _ctrls(work)
    sim = sf.Simulator(model, work.twin.opt.timestep, dtype, device, 1, on_failure="raise")
    start, forces = sim.state(q=work.q), np.zeros((model.nbody, 6))
    forces[model.joint_body[-1]] = PUSH

    def with_outputs(state, ctrl):
        state = sim.step(state, ctrl, outputs=OUTPUTS)
        _ = state.outputs.body_position, state.outputs.body_rotation, state.outputs.actuator_force
        return state

    step = {
        "plain": sim.step,
        "forces": partial(sim.step, forces=forces),
        "params": partial(sim.step, params={"body_mass": MASS_SCALE * model.body_mass}),
        "outputs": with_outputs,
    }[variant]

    def job():
        state = start
        for ctrl in ctrls:
            state = step(state, ctrl)
        return state.q

    return job


def with_mj_step(work, variant):
    """The forces or masses are written at each step. `mj_setConst` is left out, in its favour."""
    model, ctrls = work.twin.__copy__(), _ctrls(work)
    data, forces = mujoco.MjData(model), np.zeros((model.nbody, 6))
    forces[model.jnt_bodyid[-1]], masses = PUSH, MASS_SCALE * model.body_mass

    def job():
        mujoco.mj_resetData(model, data)
        data.qpos[:] = work.q
        for ctrl in ctrls:
            data.ctrl[:] = ctrl
            if variant == "forces":
                data.xfrc_applied[:] = forces
            elif variant == "params":
                model.body_mass[:] = masses
            mujoco.mj_step(model, data)
            if variant == "outputs":
                _ = data.xpos.copy(), data.xquat.copy(), data.actuator_force.copy()
        return data.qpos[None].copy()

    return job


def _race(title, work, variant, options, has_cube):
    makers = {
        "mj_step": partial(with_mj_step, variant=variant),
        "Surefoot": partial(with_step, variant=variant, device=options.device),
    }
    jobs, found, notes = {name: make(work) for name, make in makers.items()}, {}, {}
    for name, job in jobs.items():
        for _ in range(1 + LONG_LOOP // work.steps):
            last = job()
        if has_cube:
            notes[name] = f"{'holds' if works.holds_cube(work, last[0]) else 'drops'} the cube"
    seconds = processor_seconds(jobs, 4 * options.rounds)
    if options.error_worlds:
        short = work.cut(1, 0.5)
        for name, precise in (("mj_step", {}), ("Surefoot", {"dtype": "float64"})):
            exact = makers[name](errors.refined(short), **precise)()
            found[name] = errors.between(makers[name](short)(), exact)
    show_rates(title, work.steps, seconds, found, notes)
    return np.median(seconds["mj_step"] / seconds["Surefoot"])


def single_steps(scenes, options):
    """`scenes` has a function that makes a `Work` of one world for each name."""
    heading("One world, one step a call", "Scene", "Engine", "Steps/s", "× mj_step", "Error")
    ratios = {}
    for name, make in scenes.items():
        work = make()
        for variant in VARIANTS:
            title = f"{name}, {variant}"
            ratios[title] = _race(title, work, variant, options, name.endswith("_cube"))
    summarise("Surefoot over mj_step", ratios)
