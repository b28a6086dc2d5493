"""Print how far Surefoot's reading of MJCF files is from MuJoCo's, and how alike they move.

    python benchmarks/mjcf_parity.py [FILE...] [--tables-only] [--report]

The default files are Gymnasium's. `docs/mjcf.md` says what each figure is, and when a file passes.
"""

import argparse
import contextlib
import copy
import dataclasses
import math
import re
import warnings
from pathlib import Path

import gymnasium
import mujoco
import numpy as np

import surefoot as sf
from surefoot.model.default_pose import body_poses
from surefoot.model.schema import SCHEMA

GYMNASIUM = sorted((Path(gymnasium.__file__).parent / "envs/mujoco/assets").glob("*.xml"))
TOLERANCE = 1e-6
MOTION_TOLERANCE = 0.03
STATES = 4
PERIOD, HOLD, CONTROLS = 0.02, 5, 5  # s between samples; periods for each control; and controls
SOLREFS = [f"{part}_solref" for part in ("geom", "pair", "jnt", "dof", "eq")]
SOLREFS += ["tendon_solref_lim", "tendon_solref_fri"]
STEP = 1e-4  # s: the longest, so that neither engine's own error counts


def reference(path: Path) -> mujoco.MjModel:
    """MuJoCo's model, with every body kept, and without absent meshes."""
    spec = mujoco.MjSpec.from_file(str(path))
    spec.compiler.fusestatic = False
    with contextlib.suppress(ValueError):  # an attached model's meshes have a folder of their own
        return spec.compile()
    absent = [
        m for m in spec.meshes if m.file and not (path.parent / spec.meshdir / m.file).exists()
    ]
    names = {mesh.name or Path(mesh.file).stem for mesh in absent}
    for element in [*(geom for geom in spec.geoms if geom.meshname in names), *absent]:
        spec.delete(element)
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
    states = len(model.act_kinds) - model.act_kinds.count("history")
    sizes = (model.nbody, model.nq, model.nv, model.nu, states)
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
    twin = copy.copy(twin)
    twin.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT  # through which adhesion acts
    rng, data = np.random.default_rng(0), mujoco.MjData(twin)
    q = np.tile(twin.qpos0, (STATES, 1))
    v, ctrl, act = (rng.uniform(-1.5, 1.5, (STATES, n)) for n in (twin.nv, twin.nu, twin.na))
    expected = []
    for k in range(STATES):
        mujoco.mj_integratePos(twin, q[k], rng.uniform(-0.5, 0.5, model.nv), 1.0)
        data.qpos, data.qvel, data.ctrl, data.act = q[k], v[k], ctrl[k], act[k]
        for stage in ("Position", "Velocity", "Actuation", "Acceleration"):
            getattr(mujoco, f"mj_fwd{stage}")(twin, data)
        expected.append(data.qacc_smooth.copy())
    sim = sf.Simulator(model.replace(joint_friction=0, tendon_friction=0), dtype="float64")
    state = sim.state(q=q, v=v, act=np.pad(act, [(0, 0), (0, model.na - twin.na)]))
    return max(map(difference, sim.acceleration(state, ctrl), expected))


class Motion:
    """MuJoCo's, from the first keyframe under random controls."""

    def __init__(self, twin: mujoco.MjModel) -> None:
        self.twin, self.own_step, self.first = twin, twin.opt.timestep, mujoco.MjData(twin)
        self.flags = twin.opt.disableflags
        self.steps = math.ceil(PERIOD / min(STEP, self.own_step / 5))
        if twin.nkey:
            mujoco.mj_resetDataKeyframe(twin, self.first, 0)
        # MuJoCo keeps each time constant above two steps, which must stay those of the file.
        for name in () if self.flags & mujoco.mjtDisableBit.mjDSBL_REFSAFE else SOLREFS:
            times = getattr(twin, name)[:, 0]
            times[times > 0] = times[times > 0].clip(2 * self.own_step)
        ranges = np.where(twin.actuator_ctrllimited[:, None], twin.actuator_ctrlrange, [-1, 1])
        noise = np.random.default_rng(0).uniform(-1, 1, (CONTROLS, STATES, twin.nu))
        self.offsets = 0.25 * np.ptp(ranges, axis=1) * noise.repeat(HOLD, axis=0)
        for _ in range(4):  # some files allow controls that MuJoCo cannot follow at any step
            self.free = self.run(self.steps, touches=False)
            if self.error(self.run(self.steps // 2, touches=False), self.free) < MOTION_TOLERANCE:
                return
            self.offsets /= 10
        self.free = self.run(self.steps, touches=False)

    def run(self, steps: int, touches: bool) -> np.ndarray:
        twin, path = self.twin, np.zeros((*self.offsets.shape[:2], self.twin.nq))
        twin.opt.disableflags = self.flags | int(mujoco.mjtDisableBit.mjDSBL_CONTACT) * (
            not touches
        )
        twin.opt.timestep = PERIOD / steps
        for world in range(STATES):
            data = copy.copy(self.first)
            for k, data.ctrl in enumerate(self.first.ctrl + self.offsets[:, world]):
                mujoco.mj_step(twin, data, steps)
                path[k, world] = np.nan if data.warning.number.any() else data.qpos
        return path

    def error(self, path: np.ndarray, expected: np.ndarray) -> float:
        """As a share of the motion, in the worst world. It is infinite if either blew up."""
        error, size = (np.linalg.norm(expected - x, axis=(0, 2)) for x in (path, self.first.qpos))
        return float(np.nan_to_num(error / size.clip(1e-9), nan=np.inf).max())

    def differences(self, model: sf.Model, touches: bool) -> tuple[float, float]:
        """Ours, and MuJoCo's own: at the file's step, or with contact in its other cone."""
        if not touches:
            pairs = {name: () for name in SCHEMA if name.startswith("pair_")}
            model = dataclasses.replace(model, shape_mask=0 * model.shape_mask, **pairs)
        sim = sf.Simulator(model, dt=PERIOD / self.steps, dtype="float64")
        start = sim.state(STATES, keyframe=next(iter(model.keyframe_names), None))
        ours = sim.rollout(start, self.first.ctrl + self.offsets, self.steps)
        expected = self.run(self.steps, touches) if touches else self.free
        self.twin.opt.cone ^= touches
        other = self.run(self.steps if touches else math.ceil(PERIOD / self.own_step), touches)
        self.twin.opt.cone ^= touches
        path = np.where(ours.final.status[:, None], np.nan, ours.q)
        return self.error(path, expected), self.error(other, expected)


def differences(path: Path, tables_only: bool = False) -> dict[str, float]:
    model, twin = _load(path), reference(path)
    found = table_differences(model, twin)
    if not tables_only and "sizes" not in found and model.nv:
        found["acceleration"] = acceleration_difference(model, twin)
    return found


def motions(path: Path) -> dict[str, float]:
    model, theirs, found = _load(path, contact="mujoco"), Motion(reference(path)), {}
    for name, touches in (("motion", False), ("with contact", True)):
        found[name], found[f"({name}, MuJoCo's)"] = theirs.differences(model, touches)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=GYMNASIUM)
    parser.add_argument("--tables-only", action="store_true", help="leave out forces and motion")
    parser.add_argument("--report", action="store_true", help="print each model's report too")
    arguments = parser.parse_args()
    # MuJoCo would repeat its remarks on each file, and write them to a log in this folder.
    warnings.simplefilter("ignore")
    mujoco.set_mju_user_warning(lambda _: None)
    worst: dict[str, float] = {}
    compared = passed = with_contact = 0
    for path in arguments.files:
        try:
            reference(path)
        except ValueError as error:
            print(f"{path}: MuJoCo refuses it: {str(error).splitlines()[0]}")
            continue
        compared += 1
        try:
            found, report = differences(path, arguments.tables_only), _load(path).report
            moved = motions(path) if "acceleration" in found else {}
        except sf.SurefootError as error:
            print(f"{path}: REFUSED: {' '.join(str(error).splitlines()[:2])}", flush=True)
            continue
        lost = [entry for entry in report if re.search("not supported|left out", entry.message)]
        worst |= {name: max(value, worst.get(name, 0)) for name, value in (found | moved).items()}
        passes = max(found.values()) <= TOLERANCE and moved.get("motion", 0) <= MOTION_TOLERANCE
        passed += (passes := passes and not lost)
        with_contact += passes and moved.get("with contact", 0) <= MOTION_TOLERANCE
        print(f"{path}: {_listed(found | moved)}{'' if passes else '  FAILS'}", flush=True)
        for entry in report if arguments.report else lost:
            print(f"    {entry}")
    print(f"{passed} of {compared} files pass, and {with_contact} also with contact.")
    print(f"The worst: {_listed(worst)}")


def _load(path: Path, **options: str) -> sf.Model:
    return sf.load(path, missing_meshes="skip", **options)


def _listed(found: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.1e}" for name, value in found.items())


if __name__ == "__main__":
    main()
