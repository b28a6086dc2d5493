"""Which joint is which other's image, in the plane y = 0."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.model.default_pose import frames
from surefoot.model.model import Model

VECTOR, AXIS = np.array([1.0, -1, 1]), np.array([-1.0, 1, -1])  # what the mirror multiplies them by

_SLACK = 0.01  # between the two sides: over the robot's size, and over a gain


class JointMirror(NamedTuple):
    """Of the revolute joints that follow a free base."""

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
        apart = (
            np.linalg.norm(pivots[:, None] * VECTOR - pivots, axis=2) / np.ptp(pivots, axis=0).max()
        )
        misfit = apart + 1 - abs(alignment)
        order, joints = misfit.argmin(axis=1), np.arange(len(axes))
        if misfit.min(axis=1).max() > _SLACK or (order[order] != joints).any():
            return None
        mirror, own = (
            JointMirror(order, np.sign(alignment[joints, order])),
            np.argsort(model.actuator_dof),
        )
        motors = np.array([model.actuator_kp, model.actuator_kd, model.actuator_effort]).T[own]
        limits = np.c_[model.joint_lower, model.joint_upper][6:] - model.default_q[7:, None]
        images = np.sort(limits[order] * mirror.signs[:, None], axis=1)
        is_alike = np.allclose(motors[order], motors, rtol=_SLACK) and np.allclose(
            images, limits, atol=0.1
        )
        return mirror if is_alike else None
