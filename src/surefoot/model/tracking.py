"""Where cameras and lights are. MJCF's five modes say how each follows its body."""

import numpy as np

from surefoot.checks import Floats
from surefoot.geometry.pose import Pose, from_matrix
from surefoot.model.default_pose import body_poses
from surefoot.model.sizes import SizedTables
from surefoot.model.subjects import subtree


def homes(model: SizedTables, part: str) -> Floats:
    """Compute the table `camera_home` or `light_home`, for the `part` "camera" or "light"."""
    modes, bodies = getattr(model, f"{part}_mode"), getattr(model, f"{part}_body")
    found, poses = np.zeros((len(modes), 7)), body_poses(model) if modes else []
    for k, (mode, body) in enumerate(zip(modes, bodies, strict=True)):
        pose = _fixed(model, part, k, poses)
        # Given a target, MuJoCo's "trackcom" keeps the offset that it first had from that one.
        target = getattr(model, f"{part}_target")[k]
        anchor = _anchor(model, mode, target if mode == "trackcom" and target >= 0 else body, poses)
        found[k] = np.r_[pose.position - anchor, pose.rotation]
    return found


def mounted_pose(model: SizedTables, part: str, number: int, poses: list[Pose]) -> Pose:
    """The world pose of a "camera" or a "light", if the bodies have these `poses`."""
    mode, body, target, home = (
        getattr(model, f"{part}_{name}")[number] for name in ("mode", "body", "target", "home")
    )
    if mode.startswith("track"):
        return Pose(_anchor(model, mode, body, poses) + home[:3], home[3:])
    pose = _fixed(model, part, number, poses)
    if mode == "fixed":
        return pose
    return looking_along(pose.position, _anchor(model, mode, target, poses) - pose.position)


def looking_along(position: Floats, direction: Floats) -> Pose:
    """The pose whose −z axis is along `direction`, and whose x axis is level."""
    back = _unit(-direction)
    right = _unit(np.cross([0, 0, 1], back)) if direction.any() else np.array([0.0, 1, 0])
    return Pose(position, from_matrix(np.c_[right, np.cross(back, right), back]))


def _unit(vector: Floats) -> Floats:
    """Normalise a vector. A zero one gives the x axis, as in MuJoCo."""
    length = np.linalg.norm(vector)
    return vector / length if length > 1e-15 else np.array([1.0, 0, 0])


def _fixed(model: SizedTables, part: str, number: int, poses: list[Pose]) -> Pose:
    body, offset, orientation = (
        getattr(model, f"{part}_{name}")[number] for name in ("body", "offset", "orientation")
    )
    pose: Pose = poses[body] @ Pose(offset, orientation)
    return pose


def _anchor(model: SizedTables, mode: str, body: int, poses: list[Pose]) -> Floats:
    """A body's origin, or for a mode that ends in "com" the centre of mass of its subtree."""
    if not mode.endswith("com"):
        return poses[body].position
    centres = np.array([pose.apply(x) for pose, x in zip(poses, model.body_com, strict=True)])
    masses = model.body_mass * subtree(model, body)
    return np.asarray(masses @ centres / masses.sum() if masses.any() else centres[body])
