"""Drop a different stone in each world, and compare with one stone in all of them."""

import time

import numpy as np

import surefoot as sf

WORLDS, STEPS = 1024, 200


def scene(count: int) -> sf.Model:
    """A ball falls on the stone. With a count of 0 the model has no variants."""
    rng, builder, stones = np.random.default_rng(0), sf.Builder(), []
    builder.add_ground()
    builder.add_joint(builder.add_body("stone", position=(0, 0, 0.15)), "free")
    builder.add_particle("ball", (0, 0, 0.4), mass=0.1, radius=0.03)
    for _ in range(max(count, 1)):
        points = rng.normal(size=(32, 3))
        points *= rng.uniform(0.04, 0.1, 3) / np.linalg.norm(points, axis=1, keepdims=True)
        stones.append(sf.Builder())
        stones[-1].add_shape("world", "hull", vertices=points)
    if count:
        builder.add_variants("stone", stones)
    else:
        builder.add_builder(stones[0], parent="stone")
    return builder.build()


def main() -> None:
    for count in (0, 1, 10, 100, 1000):
        start = time.process_time()
        sim = sf.Simulator(model := scene(count), threads=1)
        params = model.variant_params(np.arange(WORLDS) % count) if count else None
        q = np.tile(model.default_q, (WORLDS, 1))
        q[:, 3:7] = np.random.default_rng(0).normal(size=(WORLDS, 4))
        sim.step(state := sim.state(q=q), params=params)
        ready, best = time.process_time() - start, np.inf
        for _ in range(5):
            start = time.process_time()
            sim.step(state, substeps=STEPS, params=params)
            best = min(best, time.process_time() - start)
        step = 1e6 * best / (WORLDS * STEPS)
        print(f"{count} variants: {ready:.1f} s to the first step, {step:.2f} µs for a step")


if __name__ == "__main__":
    main()
