"""Each engine turns a `Work` into a job, which simulates it and returns each world's last q."""

import mujoco
import numpy as np
from mujoco import rollout

import surefoot as sf


def _held(work):
    """The controls of each step."""
    return work.ctrls.repeat(work.substeps, axis=0)


def with_surefoot(work, threads=1, dtype="float32", device="cpu"):
    sim = sf.Simulator(
        work.model, work.twin.opt.timestep, dtype, device, threads, on_failure="raise"
    )
    state, ctrls = sim.state(work.ctrls.shape[1], q=work.q), work.ctrls.astype(dtype)
    return lambda: sim.rollout(state, ctrls, work.substeps).final.q


def with_mujoco(work, threads=1):
    model, ctrls = work.twin, np.ascontiguousarray(_held(work).swapaxes(0, 1), float)
    start = np.tile(np.r_[0, work.q, np.zeros(model.nv)], (len(ctrls), 1))
    data = [mujoco.MjData(model) for _ in range(threads)]
    states = np.empty((*ctrls.shape[:2], start.shape[1]))

    def job():
        rollout.rollout(model, data, start, ctrls, state=states)
        return states[:, -1, 1 : 1 + model.nq]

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
