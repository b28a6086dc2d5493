"""Print how far Surefoot's reading of MJCF files is from MuJoCo's.

    python benchmarks/mjcf_parity.py [FILE...] [--tables-only] [--report]

The default files are Gymnasium's. Each figure is the largest difference in a quantity, over the
larger of 1 and its size in MuJoCo; an inertia's is over its own size. Accelerations are those
without contact, limits, equality constraints or dry friction, in random states under random
controls. Mesh files that are absent are taken out of MuJoCo's copy too. What Surefoot cannot
simulate is skipped, and shows as a difference.
"""

import argparse
import warnings
from pathlib import Path

import gymnasium
import mujoco
import numpy as np

import surefoot as sf
from surefoot.model.default_pose import body_poses

GYMNASIUM = sorted((Path(gymnasium.__file__).parent / "envs/mujoco/assets").glob("*.xml"))
TOLERANCE = 1e-6
STATES = 4


def reference(path: Path) -> mujoco.MjModel:
    """MuJoCo's model, with every body kept, and without absent meshes."""
    spec = mujoco.MjSpec.from_file(str(path))
    absent = [
        m for m in spec.meshes if m.file and not (path.parent / spec.meshdir / m.file).exists()
    ]
    names = {mesh.name or Path(mesh.file).stem for mesh in absent}
    for element in [*(geom for geom in spec.geoms if geom.meshname in names), *absent]:
        spec.delete(element)
    spec.compiler.fusestatic = False
    return spec.compile()


def difference(ours: np.ndarray, theirs: np.ndarray, floor: float = 1.0) -> float:
    if np.shape(ours) != np.shape(theirs):
        return np.inf
    scale = max(floor, np.abs(theirs).max(initial=0))
    return float(np.abs(np.subtract(ours, theirs)).max(initial=0) / scale)


def matrix(quaternion: np.ndarray) -> np.ndarray:
    mujoco.mju_quat2Mat(entries := np.zeros(9), quaternion)
    return entries.reshape(3, 3)


def table_differences(model: sf.Model, twin: mujoco.MjModel) -> dict[str, float]:
    sizes = (model.nbody, model.nq, model.nv, model.nu, model.na)
    if sizes != (twin.nbody, twin.nq, twin.nv, twin.nu, twin.na):
        return {"sizes": np.inf}
    mujoco.mj_kinematics(twin, data := mujoco.MjData(twin))
    axes = np.array([*map(matrix, twin.body_iquat)])
    inertias = axes * twin.body_inertia[:, None] @ axes.mT
    poses, is_heavy = body_poses(model), twin.body_mass > 0
    return {
        "mass": max(map(difference, model.body_mass, twin.body_mass, [1e-12] * model.nbody)),
        "inertia": max(
            difference(model.body_com[is_heavy], twin.body_ipos[is_heavy]),
            *map(difference, model.body_inertia, inertias, [1e-12] * model.nbody),
        ),
        "pose": max(
            difference(model.default_q, twin.qpos0),
            difference([pose.position for pose in poses], data.xpos),
            difference([pose.matrix.ravel() for pose in poses], data.xmat),
        ),
    }


def acceleration_difference(model: sf.Model, twin: mujoco.MjModel) -> float:
    rng, data = np.random.default_rng(0), mujoco.MjData(twin)
    q = np.tile(twin.qpos0, (STATES, 1))
    v, ctrl, act = (rng.uniform(-1.5, 1.5, (STATES, n)) for n in (model.nv, model.nu, model.na))
    expected = []
    for k in range(STATES):
        mujoco.mj_integratePos(twin, q[k], rng.uniform(-0.5, 0.5, model.nv), 1.0)
        data.qpos, data.qvel, data.ctrl, data.act = q[k], v[k], ctrl[k], act[k]
        for stage in ("Position", "Velocity", "Actuation", "Acceleration"):
            getattr(mujoco, f"mj_fwd{stage}")(twin, data)
        expected.append(data.qacc_smooth.copy())
    sim = sf.Simulator(model.replace(joint_friction=0, tendon_friction=0), dtype="float64")
    state = sim.state(q=q, v=v).replace(act=act)
    return max(map(difference, sim.acceleration(state, ctrl), expected))


def differences(path: Path, tables_only: bool = False) -> dict[str, float]:
    model, twin = _load(path), reference(path)
    found = table_differences(model, twin)
    if not tables_only and "sizes" not in found and model.nv:
        found["acceleration"] = acceleration_difference(model, twin)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=GYMNASIUM)
    parser.add_argument("--tables-only", action="store_true", help="leave out accelerations")
    parser.add_argument("--report", action="store_true", help="print each model's report too")
    arguments = parser.parse_args()
    # MuJoCo would repeat its remarks on each file, and write them to a log in this folder.
    warnings.simplefilter("ignore")
    mujoco.set_mju_user_warning(lambda _: None)
    worst: dict[str, float] = {}
    compared = matched = 0
    for path in arguments.files:
        try:
            reference(path)
        except ValueError as error:
            print(f"{path}: MuJoCo refuses it: {str(error).splitlines()[0]}")
            continue
        compared += 1
        try:
            found = differences(path, arguments.tables_only)
        except sf.SurefootError as error:
            print(f"{path}: REFUSED: {str(error).splitlines()[0]}")
            continue
        worst |= {name: max(value, worst.get(name, 0)) for name, value in found.items()}
        matched += (is_match := max(found.values()) <= TOLERANCE)
        print(f"{path}: {_listed(found)}{'' if is_match else '  DIFFERS'}", flush=True)
        for entry in _load(path).report if arguments.report else ():
            print(f"    {entry}")
    print(f"{matched} of {compared} files match to {TOLERANCE:g}. The worst: {_listed(worst)}")


def _load(path: Path) -> sf.Model:
    return sf.load(path, missing_meshes="skip", unsupported="skip")


def _listed(found: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.1e}" for name, value in found.items())


if __name__ == "__main__":
    main()
