"""Find a quadruped's legs and feet, and the pose in which its joint limits say that it stands."""

import dataclasses
from typing import NamedTuple

import numpy as np

from surefoot import checks
from surefoot.checks import Floats
from surefoot.envs.robots.tree import joint_axes, joints_below_base
from surefoot.errors import ArgumentError, ModelError
from surefoot.geometry import solids
from surefoot.geometry.pose import Pose, turn_about
from surefoot.model.analysis.shapes import unit_vertices
from surefoot.model.default_pose import body_poses
from surefoot.model.model import Model
from surefoot.physics.layout import Layout

CROUCH = 0.68  # the distance from hip to foot in the standing pose, over the leg's full length


class Foot(NamedTuple):
    """A sphere that stands for the shape which touches the ground."""

    body: str
    centre: Floats  # in the body's frame
    radius: float

    def position(self, model: Model) -> Floats:
        return body_poses(model)[model.body_names.index(self.body)].apply(self.centre)


class Leg(NamedTuple):
    actuators: list[int]  # from the trunk outwards
    foot: Foot


def find_legs(model: Model, feet: list[str] | None) -> list[Leg]:
    """Without names, the legs are the four chains of joints whose ends reach lowest."""
    if feet is None:
        rigid = Layout(model).body_rigid
        ends = set(rigid[model.joint_body[1:]]) - set(rigid[model.body_parent[model.joint_body]])
        groups = [np.flatnonzero(rigid == end).tolist() for end in ends]
        found = [foot for bodies in groups if (foot := _lowest_shape(model, bodies))]
        if len(found) < 4:
            raise ModelError(
                f"{model.name!r} has {len(found)} chains of joints that end in a collision shape, "
                "and a quadruped needs 4"
            )
        lowest = sorted(found, key=lambda foot: foot.position(model)[2])[:4]
        chosen = sorted(lowest, key=lambda foot: model.body_names.index(foot.body))
    else:
        chosen = [_named_foot(model, name) for name in np.ravel(feet).tolist()]
    legs = [
        Leg(joints_below_base(model, model.body_names.index(foot.body)), foot) for foot in chosen
    ]
    actuators = [leg.actuators[-1] for leg in legs if len(leg.actuators) >= 2]
    if len(legs) != 4 or len(set(actuators)) != 4:
        names = ", ".join(foot.body for foot in chosen)
        raise ArgumentError(f"feet must end 4 legs of two joints or more, and {names} do not")
    return legs


def _named_foot(model: Model, name: str) -> Foot:
    body = model.body_names.index(checks.one_of("foot", name, model.body_names[1:]))
    if (foot := _lowest_shape(model, [body])) is None:
        raise ArgumentError(f"{name!r} cannot be a foot, because it has no collision shape")
    return foot


def _lowest_shape(model: Model, bodies: list[int]) -> Foot | None:
    poses, lowest = body_poses(model), None
    for shape in np.flatnonzero(np.isin(model.shape_body, bodies)):
        body = model.shape_body[shape]
        kind, size = model.shape_types[shape], model.shape_size[shape]
        local = Pose(model.shape_offset[shape], model.shape_orientation[shape])
        vertices = unit_vertices(model, int(shape))
        placed = poses[body] @ local

        # How far the shape reaches along each of its own axes, and against them.
        far, near = (
            np.array([solids.support(kind, size, vertices, axis) for axis in sign * np.eye(3)])
            for sign in (1, -1)
        )
        half, down = (far + near) / 2, -placed.matrix[2]
        radius = float(np.median(half))
        # The largest sphere of that width, at the end of the shape that points down.
        centre = (far - near) / 2 + np.sign(down) * np.maximum(half - radius, 0)
        sole = placed.apply(centre)[2] - radius
        if lowest is None or sole < lowest[0]:
            lowest = sole, Foot(model.body_names[body], local.apply(centre), radius)
    return lowest[1] if lowest else None


def standing_pose(model: Model, legs: list[Leg]) -> Floats:
    """Each foot is under its hip. The limits must allow that with the knee bent one way only."""
    model = dataclasses.replace(model, default_q=np.r_[0, 0, 0, 1, 0, 0, 0, model.default_q[7:]])
    angles = model.default_q[7:].copy()
    for leg in legs:
        bent = [_bend(model, leg, direction) for direction in (1, -1)]
        possible = [each for each in bent if each is not None]
        if not possible or np.ptp([each[-1] for each in possible]) > 0.1:
            reason = "can bend either way" if possible else "cannot put its foot under its hip"
            raise ArgumentError(
                f"the limits of {model.name!r} imply no standing pose, because the leg of "
                f"{leg.foot.body!r} {reason}; give one with pose= or --pose, in rad, for "
                f"{', '.join(model.joint_names[1:])}"
            )
        angles[leg.actuators] = possible[0].round(3)
    return np.asarray(np.clip(angles, model.joint_lower[6:], model.joint_upper[6:]))


def _bend(model: Model, leg: Leg, direction: int) -> Floats | None:
    """Newton's method on the foot's position, from a knee that is bent in one direction."""
    poses, joints = body_poses(model), np.add(leg.actuators, 1)
    pivots = np.array([poses[model.joint_body[joint]].position for joint in joints])
    axes = joint_axes(model)[joints]
    foot, start = leg.foot.position(model), model.default_q[7:][leg.actuators]
    hip, knee = pivots[-2:]
    length = sum(np.linalg.norm((a - b)[::2]) for a, b in ((hip, knee), (knee, foot)))
    target = np.array([hip[0], foot[1], hip[2] - CROUCH * length])

    def reached(angles: Floats) -> Floats:
        point = foot
        for pivot, axis, turn in reversed(list(zip(pivots, axes, angles - start, strict=True))):
            point = pivot + Pose(np.zeros(3), turn_about(axis, turn)).apply(point - pivot)
        return point

    lower, upper = model.joint_lower[6:][leg.actuators], model.joint_upper[6:][leg.actuators]
    angles = start.copy()
    angles[-1] = 1.5 * direction
    for _ in range(40):
        angles = np.clip(angles, lower, upper)
        error = target - (here := reached(angles))
        if np.linalg.norm(error) < 1e-4 * length:
            return np.asarray(angles)
        slopes = [(reached(angles + nudge) - here) / 1e-6 for nudge in 1e-6 * np.eye(len(angles))]
        angles = angles + np.clip(np.linalg.lstsq(np.transpose(slopes), error)[0], -0.3, 0.3)
    return None
