"""Pair each joint with its mirror image in the plane y = 0."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.model.default_pose import frames
from surefoot.model.model import Model

# The signs by which the mirror multiplies a polar vector, such as a velocity, and an axial one.
VECTOR, AXIS = np.array([1.0, -1, 1]), np.array([-1.0, 1, -1])

_TOLERANCE = 0.01  # by which the two sides may differ, relative to the robot's size or to a gain


class JointMirror(NamedTuple):
    """A permutation with signs, of the revolute joints that follow a free base."""

    order: Integers
    signs: Floats

    def __call__(self, values: Any) -> Any:
        """Mirror the joints' velocities, or their angles from the default pose."""
        return values[self.order] * self.signs

    @staticmethod
    def of(model: Model) -> JointMirror | None:
        """None unless joints, limits and motors are symmetric in the default pose."""
        poses = frames(model, model.default_q)[1][1:]
        pivots = np.array([p.apply(x) for p, x in zip(poses, model.joint_anchor[1:], strict=True)])
        axes = np.array([p.matrix @ x for p, x in zip(poses, model.joint_axis[1:], strict=True)])
        alignment = (axes * AXIS) @ axes.T
        size = np.ptp(pivots, axis=0).max()
        apart = np.linalg.norm(pivots[:, None] * VECTOR - pivots, axis=2) / size
        misfit = apart + 1 - abs(alignment)
        order, joints = misfit.argmin(axis=1), np.arange(len(axes))
        if misfit.min(axis=1).max() > _TOLERANCE or (order[order] != joints).any():
            return None
        mirror = JointMirror(order, np.sign(alignment[joints, order]))
        own = np.argsort(model.actuator_dof)  # each joint's actuator
        motors = np.array([model.actuator_kp, model.actuator_kd, model.actuator_effort]).T[own]
        limits = np.c_[model.joint_lower, model.joint_upper][6:] - model.default_q[7:, None]
        images = np.sort(limits[order] * mirror.signs[:, None], axis=1)
        has_like_motors = np.allclose(motors[order], motors, rtol=_TOLERANCE)
        return mirror if has_like_motors and np.allclose(images, limits, atol=0.1) else None
