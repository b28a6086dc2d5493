"""Check that a robot and its pose suit a task."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError, ModelError
from surefoot.model.model import Model


def require(needs: Mapping[str, object], subject: str) -> None:
    """Raise for the first unmet need. `needs` maps each one's description to whether it is met."""
    for need, is_met in needs.items():
        if not is_met:
            raise ModelError(f"{subject} must have {need}")


def checked_pose(model: Model, pose: ArrayLike, joints: range) -> Floats:
    """An angle for each of these revolute joints, within its limits."""
    angles = checks.shaped("pose", pose, (len(joints),))
    for angle, k in zip(angles, joints, strict=True):
        dof = model.joint_v_start[k]
        lower, upper = model.joint_lower[dof], model.joint_upper[dof]
        if not (lower <= angle <= upper and np.isfinite(angle)):
            raise ArgumentError(
                f"pose puts {model.joint_names[k]!r} at {angle:g}, outside its limits of "
                f"{lower:g} and {upper:g}"
            )
    return angles
