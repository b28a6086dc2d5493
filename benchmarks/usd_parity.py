"""Take MJCF robots through USD, or run USD files, and print how they fare.

    python benchmarks/usd_parity.py FILE...

An MJCF file is compiled by MuJoCo and written as UsdPhysics with `pxr`, once in metres with z up,
and once in centimetres and grams with y up. Each figure is the largest difference between
Surefoot's readings of the stage and of the MJCF file, over the larger of 1 and the quantity's
size. Accelerations are those without contact, in random states under random controls.

A USD file is run for 2 s under random controls, on a ground if anything in it floats.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import mujoco
import numpy as np
from pxr import Gf, Sdf, Tf, Usd, UsdGeom, UsdPhysics, UsdShade

import surefoot as sf
from mjcf_parity import difference, reference
from surefoot.model.default_pose import frames

_Y_UP = Gf.Rotation(Gf.Vec3d(1, 0, 0), -90)
_HINGE, _SLIDE, _BALL, _FREE = (
    getattr(mujoco.mjtJoint, f"mjJNT_{kind}") for kind in ("HINGE", "SLIDE", "BALL", "FREE")
)


class Converter:
    """Bodies, primitives, hulls, joints and joint servos or motors, as Isaac's importers write."""

    def __init__(self, twin: mujoco.MjModel, path: Path, metre=1.0, kilogram=1.0, up="Z") -> None:
        self.twin, self.metre, self.kilogram = twin, metre, kilogram
        self.stage = stage = Usd.Stage.CreateNew(str(path))
        UsdGeom.SetStageUpAxis(stage, up)
        UsdGeom.SetStageMetersPerUnit(stage, metre)
        UsdPhysics.SetStageKilogramsPerUnit(stage, kilogram)
        root = UsdGeom.Xform.Define(stage, "/robot")
        if up == "Y":
            root.AddTransformOp().Set(Gf.Matrix4d().SetRotate(_Y_UP))
        UsdPhysics.ArticulationRootAPI.Apply(root.GetPrim())
        scene = UsdPhysics.Scene.Define(stage, "/scene")
        scene.CreateGravityMagnitudeAttr(-twin.opt.gravity[2] / metre)
        mujoco.mj_kinematics(twin, data := mujoco.MjData(twin))
        self.paths = ["/robot"]
        for body in range(1, twin.nbody):
            self._add_body(body, data)
        for geom in np.flatnonzero(twin.geom_contype | twin.geom_conaffinity):
            self._add_geom(geom)
        for body in range(1, twin.nbody):
            for joint in np.flatnonzero(twin.jnt_bodyid == body).tolist() or [None]:
                if joint is None or twin.jnt_type[joint] != _FREE:
                    self._add_joint(body, joint)
        stage.Save()

    def _place(self, prim, position, rotation):
        prim.AddTranslateOp().Set(Gf.Vec3d(*position / self.metre))
        prim.AddOrientOp(UsdGeom.XformOp.PrecisionDouble).Set(Gf.Quatd(*rotation))

    def _add_body(self, k, data):
        body = self.twin.body(k)
        self.paths.append(f"/robot/{Tf.MakeValidIdentifier(body.name or f'body{k}')}")
        self._place(
            node := UsdGeom.Xform.Define(self.stage, self.paths[k]), data.xpos[k], data.xquat[k]
        )
        UsdPhysics.RigidBodyAPI.Apply(node.GetPrim())
        mass = UsdPhysics.MassAPI.Apply(node.GetPrim())
        mass.CreateMassAttr(body.mass[0] / self.kilogram)
        mass.CreateCenterOfMassAttr(Gf.Vec3f(*body.ipos / self.metre))
        mass.CreateDiagonalInertiaAttr(Gf.Vec3f(*body.inertia / self.kilogram / self.metre**2))
        mass.CreatePrincipalAxesAttr(Gf.Quatf(*body.iquat))

    def _add_geom(self, k):
        twin, geom = self.twin, self.twin.geom(k)
        kind = mujoco.mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_").title()
        schema = {"Box": "Cube", "Ellipsoid": "Sphere"}.get(kind, kind)
        node = getattr(UsdGeom, schema).Define(self.stage, f"{self.paths[geom.bodyid[0]]}/geom{k}")
        self._place(node, geom.pos, geom.quat)
        size = geom.size / self.metre
        if kind in ("Box", "Ellipsoid"):
            node.AddScaleOp().Set(Gf.Vec3f(*size))
        elif kind == "Mesh":
            mesh = twin.mesh(geom.dataid[0])
            faces = twin.mesh_face[mesh.faceadr[0] :][: twin.mesh_facenum[mesh.id]]
            node.CreatePointsAttr(twin.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]] / self.metre)
            node.CreateFaceVertexCountsAttr([3] * len(faces))
            node.CreateFaceVertexIndicesAttr(faces.ravel())
            UsdPhysics.MeshCollisionAPI.Apply(node.GetPrim()).CreateApproximationAttr("convexHull")
        elif kind != "Plane":
            node.CreateRadiusAttr(size[0])
            if kind != "Sphere":
                node.CreateHeightAttr(2 * size[1])
        UsdPhysics.CollisionAPI.Apply(node.GetPrim())
        material = UsdShade.Material.Define(self.stage, f"/materials/geom{k}")
        UsdPhysics.MaterialAPI.Apply(material.GetPrim()).CreateDynamicFrictionAttr(geom.friction[0])
        UsdShade.MaterialBindingAPI.Apply(node.GetPrim()).Bind(material, materialPurpose="physics")

    def _add_joint(self, body, k):
        twin, own = self.twin, None if k is None else self.twin.joint(k)
        kinds = {_HINGE: "Revolute", _SLIDE: "Prismatic", _BALL: "Spherical"}
        kind = "Fixed" if own is None else kinds[mujoco.mjtJoint(own.type[0])]
        name = Tf.MakeValidIdentifier((own and own.name) or f"joint{body}_{k}")
        joint = getattr(UsdPhysics, f"{kind}Joint").Define(self.stage, f"/robot/joints/{name}")
        joint.CreateBody0Rel().SetTargets([self.paths[twin.body_parentid[body]]])
        joint.CreateBody1Rel().SetTargets([self.paths[body]])
        anchor, axis = (np.zeros(3), np.eye(3)[0]) if own is None else (own.pos, own.axis)
        inner, outer = (
            Gf.Rotation(Gf.Vec3d(1, 0, 0), Gf.Vec3d(*axis)),
            Gf.Quatd(*twin.body_quat[body]),
        )
        above = twin.body_pos[body] + outer.Transform(Gf.Vec3d(*anchor))
        joint.CreateLocalPos0Attr(Gf.Vec3f(*above / self.metre))
        joint.CreateLocalRot0Attr(Gf.Quatf(outer * inner.GetQuat()))
        joint.CreateLocalPos1Attr(Gf.Vec3f(*anchor / self.metre))
        joint.CreateLocalRot1Attr(Gf.Quatf(inner.GetQuat()))
        if own is not None:
            self._add_forces(joint, own, kind != "Prismatic")

    def _add_forces(self, joint, own, turns):
        twin, prim = self.twin, joint.GetPrim()
        length, arm = (np.pi / 180, self.metre) if turns else (self.metre, 1)
        force = self.kilogram * self.metre * arm
        if own.limited[0]:
            joint.CreateLowerLimitAttr(own.range[0] / length)
            joint.CreateUpperLimitAttr(own.range[1] / length)
        for name, value in {
            "physxJoint:armature": own.armature[0] / self.kilogram / arm**2,
            "newton:damping": own.damping[0] * length / force,
            "newton:friction": own.frictionloss[0] / force,
            "mjc:stiffness": own.stiffness[0] / self.kilogram / arm**2,
        }.items():
            prim.CreateAttribute(name, Sdf.ValueTypeNames.Float).Set(value)
        for k in np.flatnonzero(twin.actuator_trnid[:, 0] == own.id):
            drive = UsdPhysics.DriveAPI.Apply(prim, "angular" if turns else "linear")
            drive.CreateStiffnessAttr(-twin.actuator_biasprm[k, 1] * length / force)
            drive.CreateDampingAttr(-twin.actuator_biasprm[k, 2] * length / force)
            if twin.actuator_forcelimited[k]:
                drive.CreateMaxForceAttr(twin.actuator_forcerange[k, 1] / force)


def differences(original: sf.Model, model: sf.Model) -> dict[str, float]:
    """Controls are matched by their dofs, since drives are in the order of their joints."""
    rng, order = np.random.default_rng(0), np.argsort(original.actuator_dof)
    q = original.default_q + rng.uniform(-0.5, 0.5, (4, original.nq))
    v, ctrl = rng.normal(size=(4, original.nv)), rng.uniform(-0.3, 0.3, (4, original.nu))
    ctrl = ctrl.clip(*original.actuator_ctrl_limits.T)

    def measured(each: sf.Model, ctrl: np.ndarray) -> dict[str, np.ndarray]:
        sim = sf.Simulator(each, dtype="float64")
        poses = [x for at in (each.default_q, *q) for x in frames(each, at)[0]]
        return {
            "mass": each.body_mass,
            "inertia": np.c_[each.body_com, each.body_inertia.reshape(-1, 9)],
            "pose": np.array([np.c_[pose.matrix, pose.position] for pose in poses]),
            "limits": np.clip([each.joint_lower, each.joint_upper], -1e3, 1e3),
            "acceleration": sim.acceleration(sim.state(q=q, v=v), ctrl),
        }

    ours = measured(model, (ctrl * original.actuator_gear)[:, order])
    return {name: difference(ours[name], x) for name, x in measured(original, ctrl).items()}


def through_usd(path: Path, folder: Path) -> dict[str, float]:
    original, worst = sf.load(path, missing_meshes="skip"), {}
    for name, units in {"si.usda": (1, 1, "Z"), "cgs.usdc": (0.01, 0.001, "Y")}.items():
        Converter(reference(path), folder / name, *units)
        found = differences(original, sf.load(folder / name))
        worst = {name: max(value, worst.get(name, 0)) for name, value in found.items()}
    return worst


def run(path: Path) -> str:
    floats = "free" in sf.load(path).joint_types
    sim = sf.Simulator(model := sf.load(path, ground=floats or None))
    ctrls = np.random.default_rng(0).uniform(-0.3, 0.3, (20, 16, model.nu))
    nudge = np.random.default_rng(1).uniform(-0.1, 0.1, (16, model.nv))
    found = sim.rollout(sim.state(v=nudge), ctrls, substeps=round(0.1 / sim.dt))
    moved, fastest = np.abs(found.q - model.default_q).max(), np.abs(found.v).max()
    flagged = np.count_nonzero(found.final.status)
    return f"nv {model.nv}, q moves {moved:.3g}, v reaches {fastest:.3g}, {flagged} of 16 flagged"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    warnings.simplefilter("ignore")
    for path in parser.parse_args().files:
        with tempfile.TemporaryDirectory() as folder:
            if path.suffix == ".xml":
                found = through_usd(path, Path(folder))
                print(f"{path}: {', '.join(f'{n} {x:.1e}' for n, x in found.items())}", flush=True)
            else:
                print(f"{path}: {run(path)}", flush=True)


if __name__ == "__main__":
    main()
