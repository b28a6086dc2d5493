"""The inertia that a force meets in the reference pose, from which a file may derive gains."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from surefoot.errors import ModelError
from surefoot.formats.mjcf.lumps import NEGLIGIBLE
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.mjcf.tree import Tree
from surefoot.model.checks import Floats
from surefoot.model.parts import WORLD, Joint
from surefoot.model.pose import skew
from surefoot.model.types import JOINT_COORDINATES


class ReflectedInertia:
    """Nothing is computed until it is asked for, since few files need it."""

    def __init__(self, reading: Reading, tree: Tree) -> None:
        self._parts, self._poses = reading.parts, tree.poses
        self._dofs: dict[str, range] = {}
        self._count = 0
        for name, joint in self._parts.joints.items():
            self._dofs[name] = range(self._count, self._count + JOINT_COORDINATES[joint.type].v)
            self._count = self._dofs[name].stop

    def of_joint(self, joint: str) -> float:
        return 1 / max(float(self._mobility.diagonal()[self._dofs[joint]].mean()), NEGLIGIBLE)

    def along(self, moments: dict[tuple[str, int | None], float]) -> float:
        """What a force meets that is shared out like this among joints and their dofs."""
        dofs = [self._dofs[joint][dof or 0] for joint, dof in moments]
        shares = np.array([*moments.values()])
        mobility = float(shares @ self._mobility[np.ix_(dofs, dofs)] @ shares)
        return 1 / mobility if mobility > NEGLIGIBLE else 0.0

    @cached_property
    def _mobility(self) -> Floats:
        try:
            return np.linalg.inv(self._mass_matrix()).astype(np.float64)
        except np.linalg.LinAlgError:
            raise ModelError("no gain follows from a mass matrix that is singular") from None

    def _mass_matrix(self) -> Floats:
        """The composite-rigid-body algorithm, in world axes about the origin."""
        bodies, joints = self._parts.bodies, self._parts.joints
        composite = {name: self._spatial_inertia(name) for name in bodies}
        for name, body in reversed(bodies.items()):
            if body.parent != WORLD:
                composite[body.parent] += composite[name]
        own: dict[str, list[int]] = {name: [] for name in bodies}
        for name, joint in joints.items():
            own[joint.body] += self._dofs[name]
        motions = np.concatenate([self._motions(joint) for joint in joints.values()])
        matrix, above = np.zeros((self._count, self._count)), {WORLD: list[int]()}
        for name, body in bodies.items():
            above[name] = above[body.parent] + own[name]
            block = motions[own[name]] @ composite[name] @ motions[above[name]].T
            matrix[np.ix_(own[name], above[name])] = block
            matrix[np.ix_(above[name], own[name])] = block.T
        return matrix + np.diag([x.armature for n, x in joints.items() for _ in self._dofs[n]])

    def _spatial_inertia(self, name: str) -> Floats:
        body, pose = self._parts.bodies[name], self._poses[name]
        mass, arm = body.mass or 0.0, skew(pose.apply(np.asarray(body.com)))
        turning = pose.matrix @ np.asarray(body.inertia) @ pose.matrix.T - mass * arm @ arm
        return np.block([[turning, mass * arm], [-mass * arm, mass * np.eye(3)]])

    def _motions(self, joint: Joint) -> Floats:
        """A row for each dof: the angular velocity, and the velocity at the origin."""
        pose = self._poses[joint.body]
        axes = pose.matrix.T if joint.type in ("ball", "free") else (pose.matrix @ joint.axis)[None]
        if joint.type == "prismatic":
            return np.asarray(np.c_[0 * axes, axes])
        turns = np.c_[axes, np.cross(pose.apply(joint.anchor), axes)]
        return np.asarray(np.r_[np.eye(3, 6, 3), turns] if joint.type == "free" else turns)


def tune_springs(reading: Reading, tree: Tree, inertia: ReflectedInertia) -> None:
    """`springdamper` is a time constant and a damping ratio, in the place of two coefficients."""
    joints = reading.parts.joints
    for each in tree.joints:
        time, ratio = each.attributes.numbers("springdamper", 2, (0, 0)).tolist()
        if min(time, ratio) <= 0 or each.name not in joints or not reading.has_passive_forces:
            continue
        if each.type == "free":
            reading.go_without(
                each.attributes.element, "a free joint's springdamper is unsupported"
            )
        else:
            mass = inertia.of_joint(each.name)
            joints[each.name] = replace(
                joints[each.name],
                stiffness=mass / max((time * ratio) ** 2, NEGLIGIBLE) * reading.is_on("spring"),
                damping=2 * mass / max(time, NEGLIGIBLE) * reading.is_on("damper"),
            )
