"""Load a noisy scan, and let a quadruped tread on it, on the same height field and on a plane."""

import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh

import surefoot as sf

WORLDS, CONTROLS, SUBSTEPS, HALF = 64, 50, 4, 5.0


def scan(cells: int) -> tuple[np.ndarray, trimesh.Trimesh]:
    """Gentle hills with 2 mm of noise: their heights, and their triangles in any winding."""
    rng = np.random.default_rng(0)
    x, y = np.meshgrid(*[np.linspace(-HALF, HALF, cells + 1)] * 2, indexing="ij")
    heights = 0.03 * np.sin(2 * x) * np.sin(3 * y) + rng.normal(0, 0.002, x.shape) - 0.04
    first = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1, 1)
    faces = (first + np.array([[0, cells + 1, cells + 2], [0, cells + 2, 1]])).reshape(-1, 3)
    points = np.dstack([x, y, heights]).reshape(-1, 3)
    return heights, trimesh.Trimesh(points, rng.permuted(faces, axis=1), process=False)


def walk(builder: sf.Builder) -> tuple[float, float]:
    """The seconds that building and a first step take, and µs for a step of one world."""
    builder.add_file("quadruped", floating=True, control="position", kp=35, kd=0.5)
    start = time.perf_counter()
    model, rng = builder.build(), np.random.default_rng(0)
    sim = sf.Simulator(model, threads=1)
    sim.step(sim.state(), np.zeros(model.nu))
    ready = time.perf_counter() - start
    q = np.tile(model.default_q, (WORLDS, 1))
    q[:, :2] = rng.uniform(-4, 4, (WORLDS, 2))
    q[:, 2], q[:, 7:] = 0.32, np.tile([0, 0.9, -1.8], 4)
    ctrls = q[0, 7:] + rng.uniform(-0.3, 0.3, (CONTROLS, WORLDS, model.nu))
    state, best = sim.rollout(sim.state(q=q), ctrls, substeps=SUBSTEPS).final, np.inf
    for _ in range(3):
        start = time.process_time()
        end = sim.rollout(state, ctrls, substeps=SUBSTEPS).final
        best = min(best, time.process_time() - start)
    assert not end.status.any() and np.median(end.q[:, 2]) > 0.12  # they stand
    return ready, 1e6 * best / (WORLDS * CONTROLS * SUBSTEPS)


def main() -> None:
    builder = sf.Builder()
    builder.add_ground()
    print(f"plane: {walk(builder)[1]:.1f} µs for a step of one world")
    for cells in (72, 224):
        heights, mesh = scan(cells)
        field, builder = sf.Builder(), sf.Builder()
        field.add_shape("world", "heightfield", (HALF, HALF), heights=heights)
        with tempfile.TemporaryDirectory() as folder:
            mesh.export(path := Path(folder, "scan.stl"))
            start = time.perf_counter()
            builder.add_mesh("world", path)
            reading = time.perf_counter() - start
        (ready, step), (_, on_field) = walk(builder), walk(field)
        print(
            f"{len(mesh.faces):,} triangles: {reading + ready:.1f} s to the first step, "
            f"{step:.1f} µs for a step, and {on_field:.1f} µs as a height field"
        )


if __name__ == "__main__":
    main()
