"""Write a sample to tests/stored for each file format whose current version has none.

A released version's sample is never written again. To remake another, delete it first.
"""

import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np

import surefoot as sf
from surefoot import learn
from surefoot.diagnosis.trial import run_trial
from surefoot.files import VERSIONS

STORED = Path(__file__).parents[1] / "tests" / "stored"
TINY = {"samples": 8, "worlds": 2, "horizon": 4, "policy_layers": [4], "critic_layers": [4]}


def dressed(robot: str, folder: Path, **options: object) -> sf.Model:
    """With a red triangle as its last visual."""
    (folder / "flag.mtl").write_text("newmtl red\nKd 1 0 0\n")
    triangle = "v 0 0 0\nv 1 0 0\nv 0 0 2\nusemtl red\nf 1 2 3\n"
    (folder / "flag.obj").write_text(f"mtllib flag.mtl\n{triangle}")
    builder = sf.Builder()
    builder.add_file(robot, **options)
    builder.add_visual("world", "mesh", mesh=folder / "flag.obj")
    return builder.build()


def write_all(folder: Path) -> dict[str, Path]:
    """By the names that they have as samples."""
    sim = sf.Simulator(dressed("cartpole", folder, control="position"))
    sim.model.save(folder / "model")
    poses = [[0.0, 1.0], [0.0, 5000.0]]  # the second gets a remainder
    sim.step(sim.state(q=poses, v=[0, 1]), poses).save(folder / "state")
    run_trial(sim, 2, 0.1, 0, 0.3, with_gradient=False).save(folder / "run")
    with warnings.catch_warnings(action="ignore"):
        sim.rollout(sim.state(), [[0, 0], [np.nan, 0]]).final.failures[0].save(folder / "failure")
    robot = dressed("quadruped", folder, floating=True, ground=True, control="position")
    learn.train("quadruped", folder / "training", options={"robot": robot}, settings=TINY)
    learn.export(folder / "training", folder / "policy.onnx")
    archives = ("model", "state", "run", "failure")
    checkpoint = "checkpoint.safetensors"
    return {f"{kind}-{VERSIONS[kind]}.npz": folder / kind for kind in archives} | {
        f"training-{VERSIONS['checkpoint']}/{checkpoint}": folder / "training" / checkpoint,
        f"policy-{VERSIONS['policy']}.onnx": folder / "policy.onnx",
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, file in write_all(Path(scratch)).items():
            if not (sample := STORED / name).exists():
                sample.parent.mkdir(exist_ok=True)
                shutil.copy(file, sample)
                print(sample)
