"""A gradient of the Go1 scene, by MuJoCo's finite differences, by MJX and by Surefoot."""

import mujoco
import numpy as np

import scene
import surefoot as sf

MJX_WORLDS, MJX_CONTROLS, MJX_ITERATIONS, MJX_PROBES = 8, 10, 6, 6


def surefoot_job(urdf):
    sim = sf.Simulator(scene.surefoot_model(urdf), scene.DT, threads=1)
    state, ctrls = sim.state(1024, q=scene.START), scene.targets(1024)

    def job():
        sim.record(state, ctrls, scene.SUBSTEPS, keep="final")[1].backward(final={"q": 1.0})

    return job, 1024 * scene.CONTROLS * scene.SUBSTEPS


def finite_difference_job(model):
    """One-sided, which is the cheaper. Chaining the matrices is left out, in MuJoCo's favour."""
    data, ctrls = mujoco.MjData(model), scene.targets(1)[:, 0].repeat(scene.SUBSTEPS, axis=0)
    a, b = np.zeros((2 * model.nv, 2 * model.nv)), np.zeros((2 * model.nv, model.nu))

    def job():
        mujoco.mj_resetData(model, data)
        data.qpos[:] = scene.START
        for data.ctrl[:] in ctrls:
            mujoco.mjd_transitionFD(model, data, 1e-6, False, a, b, None, None)
            mujoco.mj_step(model, data)

    return job, len(ctrls)


def mjx_job(model):
    import jax
    from mujoco import mjx
    from mujoco.mjx._src import solver

    ctrls = scene.targets(MJX_WORLDS, MJX_CONTROLS).repeat(scene.SUBSTEPS, axis=0).swapaxes(0, 1)
    data = mujoco.MjData(model)
    data.qpos[:] = scene.START
    start = mjx.put_data(model, data)
    for data.ctrl[:] in ctrls[0]:
        mujoco.mj_step(model, data)
    model.opt.iterations, model.opt.ls_iterations = MJX_ITERATIONS, MJX_PROBES
    on_device = mjx.put_model(model)

    def loss(ctrls):
        step = lambda data, ctrl: (mjx.step(on_device, data.replace(ctrl=ctrl)), None)  # noqa: E731
        final = jax.lax.scan(step, start, ctrls)[0].qpos
        return final.sum(), final

    # Reverse mode cannot pass the solver's while loop, so it becomes MJX's own bounded scan.
    while_loop = jax.lax.while_loop
    jax.lax.while_loop = lambda *loop: solver._while_loop_scan(*loop, MJX_ITERATIONS)
    try:
        gradient = jax.jit(jax.vmap(jax.grad(loss, has_aux=True)))
        found, final = gradient(ctrls)
    finally:
        jax.lax.while_loop = while_loop
    print(
        f"MJX ends {np.abs(final[0] - data.qpos).max():.1e} from MuJoCo's converged solver;",
        end=" ",
    )
    print(f"its gradient is {'finite' if np.isfinite(found).all() else 'not finite'}")
    return lambda: jax.block_until_ready(gradient(ctrls)), ctrls.shape[0] * ctrls.shape[1]


def jobs(urdf):
    """Each with its count of steps. All have one thread but MJX, for which XLA chooses."""
    return {
        "mjd_transitionFD": finite_difference_job(scene.mujoco_model(urdf)),
        "MJX": mjx_job(scene.mujoco_model(urdf)),
        "Surefoot float32": surefoot_job(urdf),
    }
