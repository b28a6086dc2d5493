"""How far one step's float32 gradient is from float64's, on random robots that fall hard.

Their links differ in mass by up to 1,000 times, and their steps are of 1 to 25 ms.
"""

import argparse

import numpy as np

import surefoot as sf

SIZES = {"sphere": 1, "capsule": 2, "cylinder": 2, "box": 3}
WORLDS, STEPS = 16, 40
DEEP = 0.01  # m: robots that overlap by more are counted apart


def random_robot(rng):
    builder, bodies = sf.Builder(), []
    builder.add_ground(friction=rng.uniform(0.1, 2))
    kinds = ["free", "revolute", "prismatic", "ball"]
    for k, kind in enumerate(kinds + rng.choice([*kinds, "fixed"], rng.integers(6)).tolist()):
        parent = "world" if kind == "free" else str(rng.choice(bodies))
        position = rng.uniform(-0.2, 0.2, 3) + np.array([0, 0, kind == "free"])
        name = builder.add_body(f"b{k}", parent, position=position, mass=10 ** rng.uniform(-2, 1))
        bodies.append(name)
        shape = str(rng.choice(list(SIZES)))
        builder.add_shape(
            name, shape, rng.uniform(0.03, 0.15, SIZES[shape]), rotation=rng.normal(size=4)
        )
        if kind not in ("revolute", "prismatic"):
            builder.add_joint(name, kind)
            continue
        passive = {"damping": rng.uniform(0, 0.1), "friction": rng.choice([0, 0.05])}
        builder.add_joint(name, kind, axis=rng.normal(size=3), limits=(-0.3, 0.3), **passive)
        builder.add_actuator(name, "position", kp=10 ** rng.uniform(0, 2), kd=0.1, effort=10.0)
    return builder.build()


def errors(seed):
    """Of the gradient by q, v and the control together, for each step of a float32 rollout.

    It also says which steps begin in a deep overlap.
    """
    rng = np.random.default_rng(seed)
    model, dt = random_robot(rng), rng.uniform(0.001, 0.025)
    single, double = (sf.Simulator(model, dt, dtype) for dtype in ("float32", "float64"))
    held = max(1, round(0.025 / dt))
    ctrls = rng.uniform(-1, 1, (STEPS, WORLDS, model.nu)).astype(np.float32)
    path = single.rollout(single.state(v=2 * rng.normal(size=(WORLDS, model.nv))), ctrls, held)
    q, v, ctrl = (x.reshape(STEPS * WORLDS, -1) for x in (path.q, path.v, ctrls))
    seeds, found = {"q": rng.normal(size=q.shape), "v": rng.normal(size=v.shape)}, []
    for sim in (single, double):
        grads = sim.record(sim.state(q=q, v=v), ctrl[None])[1].backward(final=seeds)
        found.append(np.c_[grads.q, grads.v, grads.ctrl[0]].astype(float))
    contacts = double.contacts(double.state(q=q))
    is_deep = np.isin(np.arange(len(q)), contacts.world[contacts.distance < -DEEP])
    return np.linalg.norm(found[0] - found[1], axis=1) / np.linalg.norm(found[1], axis=1), is_deep


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robots", type=int, default=40)
    found, is_deep = np.hstack([errors(seed) for seed in range(parser.parse_args().robots)])
    for name, some in {"apart": found[is_deep == 0], "in deep overlap": found[is_deep > 0]}.items():
        print(f"{len(some):,} steps {name}: the median is {np.median(some):.1e} off,", end=" ")
        print(f"and {1000 * np.mean(~(some < 0.01)):.1f} in 1,000 are over 1% off")


if __name__ == "__main__":
    main()
