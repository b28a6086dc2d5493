"""A 64 × 48 camera on one core: in the rover's task, and among rocks of more kinds."""

import argparse
from unittest.mock import patch

import numpy as np

import scene
import surefoot as sf
from surefoot.envs.tasks import rover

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


def rovers_field():
    """With a larger camera than the task's own, which sees the whole field."""
    with patch.multiple(rover, ROWS=48, COLUMNS=64, FAR=20.0):
        return rover.RoverWaypoints().physics().model


def job(model, outputs, places):
    """Every world looks another way, from another place. The steps are too short to move it."""
    sim, rng = sf.Simulator(model, 1e-6, threads=1), np.random.default_rng(0)
    q, heading = np.tile(sim.model.default_q, (WORLDS, 1)), rng.uniform(0, np.pi, WORLDS)
    q[:, :2], q[:, 3], q[:, 6] = places, np.cos(heading), np.sin(heading)
    return lambda: sim.rollout(sim.state(q=q), np.zeros((PICTURES, model.nu)), outputs=outputs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    places = np.random.default_rng(1).uniform(-8, 8, (WORLDS, 2))
    clearings = rover.SPACING * np.round(places / rover.SPACING)
    jobs = {"rover, depth": job(rovers_field(), ["sensors"], clearings)}
    for image in ("depth", "segmentation", "colour"):
        jobs[image] = job(landscape(image), ["sensors"], places)
    jobs["the step alone"] = job(landscape("depth"), [], places)
    scene.time_in_turn(jobs, 1)
    for name, seconds in scene.time_in_turn(jobs, parser.parse_args().rounds).items():
        print(f"{name:16}{scene.spread(1e3 * seconds / (WORLDS * PICTURES), '.3f')} ms a world")


if __name__ == "__main__":
    main()
