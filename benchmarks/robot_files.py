"""Load every URDF, xacro and MJCF file under some folders, and simulate each for 10 s.

    python benchmarks/robot_files.py [FOLDER...] [--skip-missing-meshes]

The default folder is the package example-robot-data. Each robot runs as its file has it. A URDF
with collision shapes also runs floating, on the ground.
"""

import argparse
import importlib.metadata
import re
import warnings
from pathlib import Path

import numpy as np

import surefoot as sf

SECONDS, DT, SUBSTEPS = 10.0, 0.005, 20
WORLDS = 4  # the first starts at rest, and the others with random speeds
SPEED = 0.5  # rad/s or m/s


def robot_files(folder: Path) -> list[Path]:
    def is_robot(path: Path) -> bool:
        if path.suffix.lower() == ".xml":
            return bool(re.search(rb"<(mujoco|robot)[\s>]", path.read_bytes()))
        return path.suffix.lower() in (".urdf", ".xacro")

    paths = [folder] if folder.is_file() else sorted(folder.rglob("*"))
    return [path for path in paths if path.is_file() and is_robot(path)]


def simulate(model: sf.Model, dtype: str) -> sf.Status:
    """The flags of all worlds together, with every control at zero."""
    sim = sf.Simulator(model, DT, dtype, threads=1)
    v = np.random.default_rng(0).uniform(-SPEED, SPEED, (WORLDS, model.nv))
    v[0] = 0
    ctrls = np.zeros((round(SECONDS / DT / SUBSTEPS), model.nu))
    path = sim.rollout(sim.state(worlds=WORLDS, v=v), ctrls, substeps=SUBSTEPS, keep="final")
    return sf.Status(int(np.bitwise_or.reduce(path.final.status)))


def try_file(path: Path, missing_meshes: str, dtype: str) -> tuple[sf.Model, dict[str, sf.Status]]:
    model = sf.load(path, missing_meshes=missing_meshes)
    outcomes = {"as written": simulate(model, dtype)}
    if path.suffix.lower() != ".xml" and model.nshape:
        try:
            floating = sf.load(path, missing_meshes=missing_meshes, floating=True, ground=True)
        except sf.FileError:  # several things are mounted on its world, so it has no one base
            return model, outcomes
        outcomes["on the ground"] = simulate(floating, dtype)
    return model, outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--skip-missing-meshes", action="store_true")
    parser.add_argument("--dtype", default="float32")
    arguments = parser.parse_args()
    folders = arguments.folders or [
        Path(str(importlib.metadata.distribution("example-robot-data").locate_file("")))
        / "cmeel.prefix/share/example-robot-data"
    ]
    files = [(path, folder) for folder in folders for path in robot_files(folder)]
    if not files:
        parser.error("there is no robot file in these folders")
    warnings.simplefilter("ignore", sf.SurefootWarning)  # repairs and flags are printed instead
    missing_meshes, loaded, sound = "skip" if arguments.skip_missing_meshes else "error", 0, 0
    for path, folder in files:
        name = path.relative_to(folder if folder.is_dir() else folder.parent)
        try:
            model, outcomes = try_file(path, missing_meshes, arguments.dtype)
        except sf.SurefootError as error:
            print(f"{name}: REFUSED: {str(error).splitlines()[0][:400]}", flush=True)
            continue
        loaded += 1
        sound += not any(outcomes.values())
        repairs = sum(entry.action == "repaired" for entry in model.report)
        told = ", ".join(f"{how} {flags.name}" for how, flags in outcomes.items())
        print(f"{name}: nv {model.nv}, {repairs} repairs, {told}", flush=True)
    print(f"{loaded} of {len(files)} files loaded ({loaded / len(files):.1%}); ", end="")
    print(f"{sound} of those ran for {SECONDS:g} s with no world flagged")


if __name__ == "__main__":
    main()
