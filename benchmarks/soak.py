"""Shake many robots for long, and count the worlds that fail. Then try MuJoCo on a sample."""

import argparse
import itertools
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import scene
import surefoot as sf

OTHERS = {
    "a1_description/urdf/a1.urdf": True,  # whether it floats, over ground
    "anymal_b_simple_description/robots/anymal.urdf": True,
    "ur_description/urdf/ur5_robot.urdf": False,
    "panda_description/urdf/panda.urdf": False,
    "kinova_description/robots/kinova.urdf": False,
}
STEPS = (0.001, 0.002, 0.005, 0.01, 0.025)
EPISODE, HOLD = 5.0, 0.05  # seconds from the default pose, and between new controls
CASES = list(itertools.product(STEPS, ("position", "torque")))


def name_of(urdf):
    return "/".join(urdf.parts[-2:])


def load(urdf, floating, control):
    return sf.load(urdf, floating=floating, ground=floating, control=control)


def episode(model, dt, worlds, rng):
    """Even worlds get bang-bang controls and odd ones random: ±3 rad, or the full effort."""
    substeps = round(HOLD / dt)
    draws = rng.uniform(-1, 1, (round(EPISODE / HOLD), worlds, model.nu)).astype(np.float32)
    draws[:, ::2] = np.sign(draws[:, ::2])
    scale = 3.0 if model.actuator_types[0] == "position" else model.actuator_effort

    def tenfold(count):
        return 10 ** rng.uniform(-0.5, 0.5, (worlds, count))

    heavier = tenfold(model.nbody)
    params = {
        "body_mass": model.body_mass * heavier,
        "body_inertia": model.body_inertia * heavier[..., None, None],
        "actuator_kp": model.actuator_kp * tenfold(model.nu),
        "actuator_kd": model.actuator_kd * tenfold(model.nu),
        "shape_friction": 0.5 * tenfold(1).repeat(model.nshape, axis=1),
    }
    return draws * np.float32(scale), substeps, params


def soak(urdf, floating, steps, rng):
    worlds = int(np.clip(steps / sum(EPISODE / dt for dt, _ in CASES), 16, 256))
    models = {control: load(urdf, floating, control) for control in ("position", "torque")}
    count, start = Counter(), time.perf_counter()
    while count["steps"] < steps:
        for dt, control in CASES:
            sim = sf.Simulator(models[control], dt)
            ctrls, substeps, params = episode(sim.model, dt, worlds, rng)
            path = sim.rollout(sim.state(worlds), ctrls, substeps, params=params, outputs=["parts"])
            count.update(
                steps=worlds * len(ctrls) * substeps, worlds=worlds, parts=int(path.parts.sum())
            )
            count["not finite"] += int(np.sum(~np.isfinite(path.q)) + np.sum(~np.isfinite(path.v)))
            for status in path.final.status[path.final.status != 0]:
                count["flagged"] += 1
                count[f"{sf.Status(int(status)).name} at {dt} s under {control} control"] += 1
    print(
        f"{name_of(urdf)}: {dict(count)} in {time.perf_counter() - start:.0f} s",
        flush=True,
    )
    return count


def in_mujoco(urdf, floating, worlds, rng):
    """How many worlds MuJoCo's own check finds diverged, with `implicitfast` and its defaults."""
    import mujoco

    diverged = 0
    for dt, control in CASES:
        ours = load(urdf, floating, control)
        ctrls, substeps, params = episode(ours, dt, worlds, rng)
        spec = scene.mujoco_spec(urdf, floating)
        spec.option.timestep = dt
        for name in ours.actuator_names:
            actuator = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            actuator.set_to_position(
                kp=1, kv=1
            ) if control == "position" else actuator.set_to_motor()
        model = spec.compile()
        masses, inertias = model.body_mass.copy(), model.body_inertia.copy()
        bodies = [ours.body_names.index(model.body(k).name) for k in range(model.nbody)]
        for world in range(worlds):
            heavier = np.divide(
                params["body_mass"][world],
                ours.body_mass,
                np.ones(ours.nbody),
                where=ours.body_mass > 0,
            )[bodies]
            model.body_mass[:], model.body_inertia[:] = (
                masses * heavier,
                inertias * heavier[:, None],
            )
            model.geom_friction[:, 0] = params["shape_friction"][world, 0]
            if control == "position":
                model.actuator_gainprm[:, 0] = params["actuator_kp"][world]
                model.actuator_biasprm[:, 1] = -params["actuator_kp"][world]
                model.actuator_biasprm[:, 2] = -params["actuator_kd"][world]
            data = mujoco.MjData(model)
            mujoco.mj_setConst(model, data)
            data.qpos[:] = ours.default_q
            for data.ctrl[:] in ctrls[:, world]:
                mujoco.mj_step(model, data, substeps)
                if any(data.warning[kind].number for kind in range(len(data.warning))):
                    diverged += 1
                    break
    print(
        f"{name_of(urdf)}: {diverged} of {worlds * len(CASES)} diverged in MuJoCo",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--go1", type=Path, nargs="+", default=[scene.PACKAGED_GO1])
    parser.add_argument("--steps", type=float, default=1e9, help="shared equally among the robots")
    parser.add_argument(
        "--mujoco-worlds", type=int, default=16, help="for each robot, dt and control"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", sf.SurefootWarning)
    robots = dict.fromkeys(options.go1, True) | {scene.ROBOTS / f: on for f, on in OTHERS.items()}
    rng, total = np.random.default_rng(options.seed), Counter()
    for urdf, floating in robots.items():
        total += soak(urdf, floating, options.steps / len(robots), rng)
    print(
        f"{total['steps']:,} steps: {total['flagged']} of {total['worlds']:,} worlds flagged,",
        end=" ",
    )
    print(f"{total['not finite']} values not finite")
    for urdf, floating in robots.items() if options.mujoco_worlds else ():
        in_mujoco(urdf, floating, options.mujoco_worlds, rng)


if __name__ == "__main__":
    main()
