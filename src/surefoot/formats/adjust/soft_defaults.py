"""The option `contact="mujoco"`."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.model.builder.parts import Parts
from surefoot.model.softness import HARD, MUJOCO_DEFAULT


def soften(parts: Parts) -> None:
    """Give MuJoCo's default softness to each contact, limit and constraint that has none."""

    def soft(part: Any) -> Any:
        return replace(part, softness=MUJOCO_DEFAULT) if part.softness == HARD else part

    def soft_limits(part: Any) -> Any:
        return soft(part) if np.isfinite([part.lower, part.upper]).any() else part

    parts.shapes, parts.pairs = list(map(soft, parts.shapes)), list(map(soft, parts.pairs))
    parts.joints = {name: soft_limits(joint) for name, joint in parts.joints.items()}
    parts.tendons = {name: soft_limits(tendon) for name, tendon in parts.tendons.items()}
    parts.constraints = {name: soft(each) for name, each in parts.constraints.items()}
