"""A 64 × 48 camera on a wheeled body among rocks on rough ground, on one core."""

import argparse

import numpy as np

import scene
import surefoot as sf

WORLDS, PICTURES, ROCKS = 64, 10, 60
LOOKING_AHEAD = (0.56, 0.43, -0.43, -0.56)  # along x, and 15° down


def landscape(image):
    """It is 32 m wide, in cells of 0.1 m. A third of the rocks are hulls."""
    builder, rng = sf.Builder(), np.random.default_rng(0)
    terrain = sf.terrain.rough(0.15, width=2.0, seed=0, size=32, cell=0.1)
    builder.add_terrain(terrain)
    for k, (x, y) in enumerate(rng.uniform(-10, 10, (ROCKS, 2))):
        size, pose = (
            rng.uniform(0.2, 0.5, 3),
            {"position": (x, y, 0), "rotation": rng.normal(size=4)},
        )
        if k % 3:
            builder.add_shape("world", ("ellipsoid", "box")[k % 3 - 1], size, **pose)
        else:
            builder.add_shape("world", "hull", vertices=size * rng.normal(size=(30, 3)) / 2, **pose)
    builder.add_joint(builder.add_body("chassis", position=(0, 0, 0.9), mass=20), "free")
    builder.add_shape("chassis", "box", (0.4, 0.25, 0.1))
    for k, (x, y) in enumerate(np.ndindex(3, 2)):
        wheel = builder.add_body(
            f"wheel{k}", "chassis", position=(0.4 * x - 0.4, 0.7 * y - 0.35, -0.2)
        )
        builder.add_joint(wheel, "continuous", axis=(0, 1, 0))
        builder.add_shape(wheel, "cylinder", (0.12, 0.04), rotation=(1, 1, 0, 0))
    builder.add_site("eye", "chassis", position=(0.4, 0, 0.2), rotation=LOOKING_AHEAD)
    builder.add_camera("image", "eye", image, far=20.0)
    return builder.build()


def job(image, outputs):
    """Every world looks another way, from another place. The steps are too short to move it."""
    sim, rng = sf.Simulator(landscape(image), 1e-6, threads=1), np.random.default_rng(0)
    q, heading = np.tile(sim.model.default_q, (WORLDS, 1)), rng.uniform(0, np.pi, WORLDS)
    q[:, :2], q[:, 3], q[:, 6] = rng.uniform(-8, 8, (WORLDS, 2)), np.cos(heading), np.sin(heading)
    return lambda: sim.rollout(sim.state(q=q), np.zeros((PICTURES, 0)), outputs=outputs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    jobs = {image: job(image, ["sensors"]) for image in ("depth", "segmentation", "colour")}
    jobs["the step alone"] = job("depth", [])
    scene.time_in_turn(jobs, 1)
    for name, seconds in scene.time_in_turn(jobs, parser.parse_args().rounds).items():
        print(f"{name:16}{scene.spread(1e3 * seconds / (WORLDS * PICTURES), '.3f')} ms a world")


if __name__ == "__main__":
    main()
