"""Whole robots beside MuJoCo, and in float32 beside float64."""

import mujoco
import numpy as np
import pytest
from scipy.optimize import minimize

import engines
import surefoot as sf
import works
from robots import GO1, loading


def test_the_go1_is_nearer_to_its_exact_motion_than_in_mujoco():
    with loading(GO1):
        work = works.go1(GO1, 32).cut(32, 0.5)

    def error(engine, substeps, **precise):
        exact = engine(work.with_substeps(80), **precise)()
        found = [engine(work.with_substeps(count))() for count in substeps]
        return np.median(np.sqrt(np.mean((found - exact) ** 2, axis=2)), axis=1)

    (peer,) = error(engines.with_mujoco, [4])
    at_5_ms, at_10_ms = error(engines.with_surefoot, [4, 2], dtype="float64")
    assert at_5_ms < 0.6 * peer and at_10_ms < peer


@pytest.mark.parametrize(("scale", "finer", "error"), [(3, 1, 0.1), (1, 10, 0.02)])
def test_a_panda_fitted_to_mujocos_motion_finds_its_damping(scale, finer, error):
    """MuJoCo's own error at 2 ms is worth 1% of kd, so slight damping needs its `finer` step."""
    work = works.panda(4)
    model, twin, damping = work.model, work.twin, scale * np.r_[1, 2, 1.5, 1, 0.8, 1.2, 0.6, 1, 1]
    twin.dof_damping[:], motion = damping, np.zeros((*work.ctrls.shape[:2], model.nq))
    twin.opt.timestep /= finer
    for world in range(4):
        data = mujoco.MjData(twin)
        data.qpos = work.q
        for step, data.ctrl in enumerate(work.ctrls[:, world]):
            mujoco.mj_step(twin, data, finer * work.substeps)
            motion[step, world] = data.qpos
    sim = sf.Simulator(model.replace(actuator_velocity_limit=np.inf), 0.002, "float64")

    def loss(guess):
        params = {"joint_damping": guess}
        path, tape = sim.record(sim.state(4, q=work.q), work.ctrls, work.substeps, params=params)
        miss = 1e2 * (path.q - motion)
        return np.sum(miss**2), tape.backward(q=2e2 * miss).params["joint_damping"]

    fit = minimize(loss, np.full(model.nv, 5.0), jac=True, bounds=[(0, 20)] * model.nv)
    assert fit.x[:7] == pytest.approx(damping[:7], rel=error)


def biped():
    """Each shin is driven through a light rod and a stiff spring, which close a loop."""
    builder, hinge = sf.Builder(), {"axis": (0, 1, 0), "damping": 0.5}
    builder.add_ground()
    builder.add_joint(builder.add_body("pelvis", position=(0, 0, 0.82), mass=20.0), "free")
    for side in (-1, 1):
        thigh, shin, crank, rod = (f"{name}{side}" for name in ("thigh", "shin", "crank", "rod"))
        for name, parent, position, end, mass in [
            (thigh, "pelvis", (0, 0.1 * side, 0), (0.1, 0, -0.4), 4.0),
            (shin, thigh, (0.1, 0, -0.4), (-0.1, 0, -0.4), 1.0),
            (crank, thigh, (0, 0, 0), (-0.08, 0, 0), 0.1),
            (rod, crank, (-0.08, 0, 0), (0.1, 0, -0.4), 0.05),
        ]:
            inertia = [mass * np.dot(end, end) / 12] * 3
            builder.add_body(
                name, parent, position=position, mass=mass, com=np.divide(end, 2), inertia=inertia
            )
        builder.add_joint(thigh, "revolute", armature=0.04, **hinge)
        builder.add_joint(shin, "revolute", **hinge)
        builder.add_joint(crank, "revolute", stiffness=1500.0, **hinge)
        builder.add_joint(rod, "ball")
        builder.add_connect(rod, shin, (0.1, 0, -0.4))
        foot = {"position": (-0.1, 0, -0.4), "rotation": (1, 0, 1, 0)}
        builder.add_shape(shin, "capsule", (0.02, 0.08), **foot)
        builder.add_actuator(thigh, gear=100.0)
        builder.add_actuator(crank, gear=100.0)
    return builder.build()


def biped_in_both_precisions(dt, worlds):
    """For each world: how far q differs, the gradient's relative error, and if the parts differ."""
    model, rng = biped(), np.random.default_rng(1)
    ctrls = rng.uniform(-1, 1, (round(0.1 / dt), worlds, model.nu))
    seed, found = rng.normal(size=(worlds, model.nq)), []
    for dtype in ("float32", "float64"):
        sim = sf.Simulator(model, dt, dtype)
        path, tape = sim.record(sim.state(worlds), ctrls, outputs=["parts"])
        found.append((path, tape.backward(final={"q": seed}).ctrl))
    (path, gradient), (exact_path, exact) = found
    errors = np.linalg.norm(gradient - exact, axis=(0, 2)) / np.linalg.norm(exact, axis=(0, 2))
    is_split = (path.parts != exact_path.parts).any(axis=0)
    return np.abs(path.q - exact_path.q).max(axis=(0, 2)), errors, is_split


@pytest.mark.parametrize("dt", [0.002, 0.005])
def test_float32_follows_float64_on_legs_with_closed_loops(dt):
    apart, errors, _ = biped_in_both_precisions(dt, 16)
    assert apart.max() < 1e-3
    assert errors.max() < 0.01


@pytest.mark.parametrize("dt", [0.002, 0.005])
def test_few_of_many_worlds_part_ways_between_the_precisions(dt):
    """A foot may start to slip a step sooner in one, or its friction may jam a solve."""
    _, errors, is_split = biped_in_both_precisions(dt, 1024)
    assert (errors > 0.01).mean() < 0.08
    assert is_split.mean() < 0.01
