"""A Go2's policy gradient in JAX, by `vmap` and on the worlds axis, beside NumPy's tape."""

import argparse
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import surefoot as sf

SUBSTEPS, HIDDEN = 4, 64


def jobs(scene, worlds, controls, threads):
    sim = sf.Simulator(sf.load(scene), dt=0.005, threads=threads)
    model, rng = sim.model, np.random.default_rng(0)
    start = sim.state(worlds, keyframe="home", v=0.1 * rng.normal(size=(worlds, model.nv)))
    pose = start.q[0, 7:]
    sizes = (model.nq + model.nv, HIDDEN), (HIDDEN, model.nu)
    weights = [jnp.asarray(0.1 * rng.normal(size=size), "f4") for size in sizes]

    def episode(weights, state):
        """For one world or for many. The Go2's motors take torques."""

        def advance(state, _):
            seen = jnp.concatenate([state.q, state.v], axis=-1)
            target = pose + 0.3 * jnp.tanh(jnp.tanh(seen @ weights[0]) @ weights[1])
            ctrl = 30 * (target - state.q[..., 7:]) - 0.5 * state.v[..., 6:]
            state = sim.step(state, ctrl, SUBSTEPS)
            return state, (state.v[..., 0], ctrl)

        return jax.lax.scan(advance, state, length=controls)[1]

    def loss(weights, state):
        return -episode(weights, state)[0].sum()

    by_vmap = jax.jit(jax.grad(lambda *x: jax.vmap(loss, (None, 0))(*x).sum()))
    on_axis = jax.jit(jax.grad(loss))
    for_each = jax.jit(jax.vmap(jax.grad(loss), (None, 0)))
    for a, b in zip(by_vmap(weights, start), on_axis(weights, start), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-2 * abs(b).max())
    ctrls = np.asarray(episode(weights, start)[1])
    return {
        "jit(grad(vmap(scan)))": lambda: by_vmap(weights, start),
        "jit(grad(scan)), worlds axis": lambda: on_axis(weights, start),
        "jit(vmap(grad(scan)))": lambda: for_each(weights, start),
        "NumPy's record and backward": lambda: sim.record(start, ctrls, SUBSTEPS)[1].backward(v=1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--menagerie", type=Path, required=True)
    parser.add_argument("--worlds", type=int, default=64)
    parser.add_argument("--controls", type=int, default=50)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--repeats", type=int, default=40)
    options = parser.parse_args()
    scene = options.menagerie / "unitree_go2/scene.xml"
    timed = jobs(scene, options.worlds, options.controls, options.threads)
    seconds = {name: [] for name in timed}
    for _ in range(options.repeats):  # in turn, so that all meet the same load
        for name, job in timed.items():
            began = time.perf_counter()
            jax.block_until_ready(job())
            seconds[name].append(time.perf_counter() - began)
    medians = {name: np.median(each) for name, each in seconds.items()}
    for name, median in medians.items():
        print(f"{name:30} median {1e3 * median:7.1f} ms, least {1e3 * min(seconds[name]):7.1f} ms")
    mapped, on_axis, _, in_numpy = medians.values()
    print(f"vmap takes {mapped / on_axis:.2f} times as long as the worlds axis")
    print(f"vmap takes {mapped / in_numpy:.2f} times as long as NumPy, which runs no policy")


if __name__ == "__main__":
    main()
