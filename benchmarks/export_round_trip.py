"""Export robots to MJCF, and print how far MuJoCo's and Surefoot's readings are from the original.

    python benchmarks/export_round_trip.py FILE...

"tables" is the largest difference between the model and the one that is read back, and names the
table. "MuJoCo" is that of masses, inertias, poses and contact-free accelerations between the model
and MuJoCo's reading of the export. For an MJCF file, "motion" is that between MuJoCo's own runs of
the file and of the export, over 0.2 s under random controls, with contacts and limits.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import mujoco
import numpy as np

import mjcf_parity
import surefoot as sf
from mjcf_parity import difference
from surefoot.model.analysis.touching import Touching
from surefoot.model.default_pose import frames
from surefoot.model.schema import SCHEMA

# What the export says in other terms. Poses and the pairs that touch are compared in their place.
_RESTATED = (
    *("body_offset", "body_orientation", "joint_reference", "body_robot", "excluded_bodies"),
    *("shape_names", "shape_group", "shape_mask", "shape_condim", "shape_colour"),
    *("hull_triangles", "hull_vertices", "shape_vertex_start", "mesh_triangles"),
    *("shape_triangle_start", "body_principal_axes"),
)


def table_differences(model: sf.Model, back: sf.Model) -> dict[str, float]:
    found = {}
    for name in SCHEMA.keys() - _RESTATED:
        ours, theirs = getattr(model, name), getattr(back, name)
        if name.startswith("pair_"):  # the export may add pairs, for their friction
            theirs = theirs[: len(ours)]
        if isinstance(ours, tuple):
            found[name] = 0.0 if ours == theirs else np.inf
        else:
            found[name] = difference(*(np.clip(x, -1e15, 1e15) for x in (theirs, ours)))
    if (model.nq, model.nshape) != (back.nq, back.nshape):
        return found
    q = model.default_q + np.random.default_rng(0).uniform(-0.3, 0.3, model.nq)
    poses = ([np.c_[x.matrix, x.position] for x in frames(each, q)[0]] for each in (back, model))
    shapes = np.arange(model.nshape)
    pairs = (Touching(each).allows(shapes[:, None], shapes) for each in (back, model))
    return found | {"poses": difference(*poses), "pairs": float(not np.array_equal(*pairs))}


def motion_difference(original: mujoco.MjModel, exported: mujoco.MjModel) -> float:
    """Over the size of the motion. Both take the export's solver and integrator."""
    for name in ("integrator", "solver", "iterations", "ls_iterations", "noslip_iterations"):
        setattr(original.opt, name, getattr(exported.opt, name))
    ctrl, ends = np.random.default_rng(0).uniform(-0.5, 0.5, original.nu), []
    for twin in (original, exported):
        data = mujoco.MjData(twin)
        if twin.nkey:
            mujoco.mj_resetDataKeyframe(twin, data, 0)
        data.ctrl += ctrl
        start = data.qpos.copy()
        mujoco.mj_step(twin, data, round(0.2 / twin.opt.timestep))
        ends.append(data.qpos - start)
    return difference(ends[1], ends[0], floor=1e-3)


def compare(path: Path, folder: Path) -> str:
    model = sf.load(path, missing_meshes="skip", unsupported="skip", convex=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.export(file := folder / "robot.xml")
    tables = table_differences(model, sf.load(file))
    twin, worst = mujoco.MjModel.from_xml_path(str(file)), max(tables, key=tables.get)
    line = f"tables {tables[worst]:.1e} ({worst})"
    if path.suffix == ".xml":
        try:
            line += f", motion {motion_difference(mjcf_parity.reference(path), twin):.1e}"
        except ValueError:
            line += ", MuJoCo refuses the original"
    # A weightless link has a trace of mass in the export, and MuJoCo has no speed limits.
    plain = model.replace(actuator_velocity_limit=np.inf)
    mujoco.mj_kinematics(twin, data := mujoco.MjData(twin))
    positions = [pose.position for pose in frames(model, model.default_q)[0]]
    found = [difference(twin.body_mass, model.body_mass), difference(data.xpos, positions)]
    found += [mjcf_parity.acceleration_difference(plain, twin)] if model.nv else []
    lacks = "".join(f"\n    lacks {str(x.message).partition('It lacks ')[2]}" for x in caught)
    return f"{line}, MuJoCo {max(found):.1e}{lacks}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    warnings.simplefilter("ignore")
    mujoco.set_mju_user_warning(lambda _: None)
    for path in parser.parse_args().files:
        with tempfile.TemporaryDirectory() as folder:
            try:
                print(f"{path}: {compare(path, Path(folder))}", flush=True)
            except (sf.SurefootError, ValueError) as error:
                print(f"{path}: REFUSED: {str(error).splitlines()[0]}", flush=True)


if __name__ == "__main__":
    main()
