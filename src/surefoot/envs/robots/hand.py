"""Work out from a hand's model where its fingers are, and how it cups a cube."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from surefoot.checks import Floats
from surefoot.envs.robots.contact import bounding_box
from surefoot.envs.robots.needs import checked_pose, require
from surefoot.envs.robots.tree import branches, joint_pivots, shapes_below
from surefoot.model.default_pose import body_poses
from surefoot.model.model import Model

CURL = 0.48  # how far through its range a joint that mostly bends one way is in the cupped pose
_HAND, _LINK, _PALM = 1, 2, 4  # collision groups


class Hand:
    """The model's first `joints` joints, in its default pose. The palm faces up.

    Attributes:
        tips: For each finger, its last body and a point near its end, in that body's frame.
        knuckles, fingertips: (fingers, 3), in the world.
        finger_length: The mean over the fingers, in m.
    """

    def __init__(self, model: Model, joints: int) -> None:
        self._wrist, chains = branches(model, joints)
        self._fingers = [chain for chain in chains if chain and shapes_below(model, chain[-1])]
        self._limits = np.array([model.joint_lower[:joints], model.joint_upper[:joints]])
        others = [model.joint_names[k] for k in range(joints) if model.joint_types[k] != "revolute"]
        needs = {
            f"only revolute joints and no loose object, unlike {others[:1]}": not others,
            "limits on each joint": np.isfinite(self._limits).all(),
            "three fingers or more, with collision shapes": len(self._fingers) >= 3,
            "only position servos, on joints or fixed tendons": (
                set(model.actuator_types) == {"position"} and not model.nspan
            ),
        }
        require(needs, f"to turn a cube, {model.name!r}")
        self.model, poses, pivots = model, body_poses(model), joint_pivots(model)
        self.tips, lines = [], []
        for chain in self._fingers:
            body, pivot = model.joint_body[chain[-1]], pivots[chain[-1]]
            middle = bounding_box(model, shapes_below(model, chain[-1])).mean(axis=0)
            tip = pivot + 1.6 * (middle - pivot)
            lines.append(np.array([*pivots[chain], tip]))
            self.tips.append((model.body_names[body], poses[body].inverse.apply(tip)))
        self.knuckles = np.array([line[0] for line in lines])
        self.fingertips = np.array([line[-1] for line in lines])
        lengths = [np.linalg.norm(np.diff(line, axis=0), axis=1).sum() for line in lines]
        self.finger_length = float(np.mean(lengths))

    def cupped(self, pose: ArrayLike | None) -> "Hand":
        """The hand in this pose. By default each joint that mostly bends one way is so bent."""
        (lower, upper), model = self._limits, self.model
        if pose is None:
            curl = CURL * (upper - lower)
            bent = np.where(lower + upper > 0, lower + curl, upper - curl)
            pose = np.where(abs(lower + upper) > 0.3 * (upper - lower), bent, 0.0)
            pose[self._wrist] = 0.0
            pose = pose.clip(lower, upper)
        angles = checked_pose(model, pose, range(len(lower)))
        q = np.r_[angles, model.default_q[len(angles) :]]
        return Hand(dataclasses.replace(model, default_q=q), len(angles))

    @property
    def rest(self) -> Floats:
        """The controls that aim at the default pose."""
        model, tendons = self.model, np.zeros(self.model.ntendon + 1)
        np.add.at(
            tendons, model.term_tendon, model.term_coefficient * model.default_q[model.term_dof]
        )
        is_direct = model.actuator_dof >= 0
        own = np.where(
            is_direct, model.default_q[model.actuator_dof], tendons[model.actuator_tendon]
        )
        return np.asarray(model.actuator_gear * own)

    def with_few_pairs(self) -> Model:
        """The model with little self-collision, which would otherwise take most of a step's time.

        A hand's file has dozens of small shapes. All still touch the held object, which is the last
        shape. Between fingers, only the largest shape of each of the three outer links collides,
        and only a finger's tip touches the palm.
        """
        model, (group, mask) = self.model, np.zeros((2, self.model.nshape), np.int64)
        collides = (model.shape_body > 0) & (model.shape_group + model.shape_mask > 0)
        sizes = np.where(model.shape_size > 0, model.shape_size, model.shape_size[:, :1])
        volumes = np.where(collides, sizes.prod(axis=1), 0)
        group[collides] = _HAND | _PALM
        for chain in self._fingers:
            group[shapes_below(model, chain[0])] &= _HAND
            links = [x for x in model.joint_body[chain] if volumes[model.shape_body == x].any()]
            for body in links[-3:]:
                largest = np.where(model.shape_body == body, volumes, 0).argmax()
                group[largest] = _HAND | _LINK
                mask[largest] = _LINK | _PALM * (body == links[-1])
        group[-1], mask[-1] = 0, _HAND
        return dataclasses.replace(model, shape_group=group, shape_mask=mask)
