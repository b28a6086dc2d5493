"""Film the README's cloth and soil, into docs/images.

The gallery's other films are from `surefoot eval --video`, of the tasks quadruped, biped and spin.
"""

from pathlib import Path

import numpy as np
from scipy.spatial import Delaunay

import surefoot as sf

IMAGES = Path(__file__).parents[1] / "docs" / "images"
WIDTH, HEIGHT, DT = 320, 240, 0.005
ORANGE, BLUE, GREY = (0.9, 0.5, 0.15), (0.2, 0.4, 0.75), (0.8, 0.8, 0.8)


def cloth():
    """A sheet of 21 × 21 vertices falls over a ball."""
    builder = sf.Builder()
    builder.add_ground()
    builder.add_shape("world", "sphere", 0.12, position=(0, 0, 0.12), colour=GREY)
    grid = np.mgrid[-0.25:0.25:21j, -0.25:0.25:21j].reshape(2, -1).T
    vertices, triangles = np.c_[grid, np.full(len(grid), 0.4)], Delaunay(grid).simplices
    builder.add_cloth(
        "sheet", vertices, triangles, thickness=0.001, density=300, young=1e5, colour=BLUE
    )
    camera = sf.Camera(WIDTH, HEIGHT, elevation=0.45, distance=0.95, target=(0, 0, 0.19))
    return builder.build(), None, camera, 4, 45


def soil():
    """A cart of 40 kg drives along an arc on soft soil, and leaves ruts."""
    builder = sf.Builder()
    builder.add_soil(size=(4, 4), cell=0.02, soil="soft")
    builder.add_joint(builder.add_body("cart", position=(-0.7, 0, 0.16), mass=32.0), "free")
    builder.add_shape("cart", "box", (0.28, 0.14, 0.05), position=(0, 0, 0.04), colour=ORANGE)
    for number, (x, y) in enumerate([(0.2, 0.24), (-0.2, 0.24), (0.2, -0.24), (-0.2, -0.24)]):
        wheel = builder.add_body(f"wheel_{number}", "cart", position=(x, y, 0), mass=2.0)
        builder.add_joint(wheel, "continuous", axis=(0, 1, 0))
        builder.add_shape(wheel, "cylinder", (0.15, 0.06), rotation=(1, 1, 0, 0), colour=GREY)
        builder.add_actuator(wheel, "velocity", kd=10.0, effort=30.0)
    camera = sf.Camera(WIDTH, HEIGHT, -2.3, 0.6, distance=2.1, target=(-0.2, 0.1, 0))
    return builder.build(), np.array([2.5, 2.5, 4.0, 4.0]), camera, 12, 50


def film(scene):
    model, ctrl, camera, substeps, frames = scene()
    sim = sf.Simulator(model, DT, on_failure="raise")
    state, pictures = sim.state(), []
    for _ in range(frames):
        pictures.append(sim.render(state, camera=camera))
        state = sim.step(state, ctrl, substeps)
    sf.save_video(IMAGES / f"{scene.__name__}.gif", pictures, fps=1 / (DT * substeps))


if __name__ == "__main__":
    film(cloth)
    film(soil)
