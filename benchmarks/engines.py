"""Each engine turns a `Work` into a job, which simulates it and returns each world's last q.

With `at=slice(None)`, a job returns q after every control. A world that has diverged is NaN.
"""

import os
from contextlib import contextmanager
from functools import cache

import mujoco
import numpy as np
from mujoco import batch, rollout

import surefoot as sf


class Refusal(Exception):
    """An engine cannot do this work."""

    def __init__(self, engine, reason):
        super().__init__(" ".join(reason.split()))
        self.engine = engine


def _held(work):
    """The controls of each step."""
    return work.ctrls.repeat(work.substeps, axis=0)


def _unless(diverged, q):
    return np.where(diverged[:, None], np.nan, q)


def with_surefoot(work, threads=1, dtype="float32", device="cpu", at=-1):
    sim = sf.Simulator(
        work.model, work.twin.opt.timestep, dtype, device, threads, on_failure="raise"
    )
    state, ctrls = sim.state(work.ctrls.shape[1], q=work.q), work.ctrls.astype(dtype)
    return lambda: sim.rollout(state, ctrls, work.substeps).q[at]


def with_mujoco(work, threads=1, at=-1):
    model, ctrls = work.twin, np.ascontiguousarray(_held(work).swapaxes(0, 1), float)
    data = [mujoco.MjData(model) for _ in range(threads)]
    full = mujoco.mjtState.mjSTATE_FULLPHYSICS
    start = np.empty(mujoco.mj_stateSize(model, full))
    mujoco.mj_getState(model, _start_of(work), start, full)
    start = np.tile(start, (len(ctrls), 1))
    states = np.empty((*ctrls.shape[:2], start.shape[1]))
    path = states[:, work.substeps - 1 :: work.substeps, 1 : 1 + model.nq].swapaxes(0, 1)

    def job():
        rollout.rollout(model, data, start, ctrls, state=states)
        # A world that diverges stops, and so does its clock.
        return _unless(~np.isclose(states[:, -1, 0], work.seconds), path[at])

    return job


def with_batch(work, at=-1):
    """`mujoco.batch`, through bound arrays and with one call for each control."""
    sims = batch.Batch(work.twin, work.ctrls.shape[1], nthread=1)
    qpos, ctrl, clock = (sims.bind(name) for name in ("qpos", "ctrl", "time"))
    path = np.empty((len(work.ctrls), *qpos.shape))

    def job():
        sims.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        qpos[:] = work.q
        for t, target in enumerate(work.ctrls):
            ctrl[:] = target
            sims.step(nstep=work.substeps)
            path[t] = qpos
        # A world that diverges is reset, and so is its clock.
        return _unless(~np.isclose(clock, work.seconds), path[at])

    return job


@cache
def _motrixsim():
    """Its pool of threads can be sized only once, before the first model."""
    os.environ.setdefault("RUST_LOG", "error")  # or it lists each attribute that it ignores
    import motrixsim

    motrixsim.init_thread_pool(1)
    return motrixsim


@contextmanager
def _motrixsim_errors(what):
    """A panic in Rust, as when it diverges, is a `BaseException` whose class cannot be imported."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, RuntimeError) or type(error).__name__ == "PanicException":
            raise Refusal("MotrixSim", f"{what}: {error}") from error
        raise


def _scalar_last(twin):
    """The order that turns each quaternion of q from (w, x, y, z) to (x, y, z, w)."""
    order = np.arange(twin.nq)
    offsets = {int(mujoco.mjtJoint.mjJNT_FREE): 3, int(mujoco.mjtJoint.mjJNT_BALL): 0}
    for kind, address in zip(twin.jnt_type, twin.jnt_qposadr, strict=True):
        if kind in offsets:
            first = address + offsets[kind]
            order[first : first + 4] = first + np.array([1, 2, 3, 0])
    return order


def with_motrixsim(work, at=-1):
    """One batched `SceneData`, and `step_n` for each control. It has only float32."""
    motrixsim, order = _motrixsim(), _scalar_last(work.twin)
    with _motrixsim_errors("refuses the file"):
        model = motrixsim.load_model(str(work.file))
    default = model.compute_init_dof_pos()
    if len(default) != len(order) or not np.allclose(default, work.twin.qpos0[order], atol=1e-5):
        raise Refusal("MotrixSim", "its coordinates are not MuJoCo's")
    model.options.timestep = work.twin.opt.timestep
    data = motrixsim.SceneData(model, batch=(work.ctrls.shape[1],))
    start, ctrls = work.q[order].astype("float32"), work.ctrls.astype("float32")
    rest = np.zeros(work.twin.nv, "float32")

    @_motrixsim_errors("crashes")
    def job():
        data.reset(model, start, rest, forward_kinematic=True)
        path = []
        for ctrl in ctrls:
            if ctrl.size:
                data.actuator_ctrls = ctrl
            model.step_n(data, work.substeps)
            path.append(data.dof_pos.copy())
        path = np.array(path)[..., np.argsort(order)]
        # It has no flag. No sound world goes 1,000 m or rad in so short a run.
        return _unless(~(np.abs(path) < 1e3).all(axis=(0, 2)), path[at])

    return job


def _start_of(work):
    data = mujoco.MjData(work.twin)
    data.qpos[:] = work.q
    return data


def with_mjx(work):
    """XLA chooses its own threads."""
    import jax
    from mujoco import mjx

    model, start = mjx.put_model(work.twin), mjx.put_data(work.twin, _start_of(work))

    def step(data, ctrl):
        return mjx.step(model, data.replace(ctrl=ctrl)), None

    run = jax.jit(jax.vmap(lambda ctrls: jax.lax.scan(step, start, ctrls)[0].qpos, in_axes=1))
    ctrls = _held(work).astype("float32")
    return lambda: np.asarray(run(ctrls))


def with_warp(work):
    """Warp's kernels for the CPU have one thread."""
    import mujoco_warp
    import warp

    warp.config.log_level = warp.LOG_WARNING
    warp.set_device("cpu")
    model, ctrls = mujoco_warp.put_model(work.twin), _held(work).astype("float32")

    def job():
        data = mujoco_warp.put_data(work.twin, _start_of(work), nworld=ctrls.shape[1], njmax=200)
        for ctrl in ctrls:
            data.ctrl.assign(ctrl)
            mujoco_warp.step(model, data)
        return data.qpos.numpy()

    return job
