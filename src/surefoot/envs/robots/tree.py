"""Questions about a model's tree of joints."""

import numpy as np

from surefoot.checks import Floats
from surefoot.model.default_pose import body_poses
from surefoot.model.model import Model


def joints_above(model: Model, body: int) -> list[int]:
    """The joints that move a body, from the world's side down."""
    joints: list[int] = []
    while body > 0:
        joints = [*np.flatnonzero(model.joint_body == body).tolist(), *joints]
        body = int(model.body_parent[body])
    return joints


def joints_below_base(model: Model, body: int) -> list[int]:
    """The joints between a free base and a body, numbered without the base's."""
    return [k - 1 for k in joints_above(model, body)[1:]]


def branches(model: Model, count: int) -> tuple[list[int], list[list[int]]]:
    """Split the first `count` joints into a trunk, which moves every leaf, and a chain for each."""
    chains = [joints_above(model, int(body)) for body in model.joint_body[:count]]
    ends = [
        x for x in chains if not any(x[-1] in other[:-1] and other[-1] != x[-1] for other in chains)
    ]
    ends = [list(end) for end in dict.fromkeys(map(tuple, ends))]
    trunk = [k for k in (ends[0] if ends else []) if all(k in end for end in ends)]
    return trunk, [end[len(trunk) :] for end in ends]


def joint_axes(model: Model) -> Floats:
    """(joints, 3): each joint's axis in world axes, in the default pose."""
    poses, joints = body_poses(model), zip(model.joint_body, model.joint_axis, strict=True)
    return np.array([poses[body].matrix @ axis for body, axis in joints])


def joint_pivots(model: Model) -> Floats:
    """(joints, 3): the world position of each joint's anchor, in the default pose."""
    poses, joints = body_poses(model), zip(model.joint_body, model.joint_anchor, strict=True)
    return np.array([poses[body].apply(anchor) for body, anchor in joints])


def shapes_below(model: Model, joint: int) -> list[int]:
    """The shapes that a joint moves."""
    return [k for k, body in enumerate(model.shape_body) if joint in joints_above(model, int(body))]
