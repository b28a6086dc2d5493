"""A standing pose for a quadruped whose file has none, since its default pose may topple."""

import dataclasses

import numpy as np

from surefoot.envs.robots.quadruped import Anatomy, load_quadruped
from surefoot.errors import SurefootError
from surefoot.model.analysis.actuators import with_servos
from surefoot.model.model import Model


def with_standing_keyframe(model: Model) -> Model:
    """Add the keyframes "standing", in which training would start the robot, and "default".

    A model is returned as it is if it has keyframes, or its joints' limits imply no such pose.
    """
    if model.keyframe_names:
        return model
    try:
        anatomy = Anatomy.of(load_quadruped(with_servos(model)), None, None, None, None, None)
    except SurefootError:
        return model
    standing = anatomy.model.default_q.copy()
    standing[2] += model.shape_offset[model.shape_types.index("plane"), 2]
    return dataclasses.replace(
        model,
        keyframe_names=("standing", "default"),
        keyframe_q=np.stack([standing, model.default_q]),
        keyframe_v=np.zeros((2, model.nv)),
        keyframe_ctrl=np.zeros((2, model.nu)),
        keyframe_act=np.zeros((2, model.na)),
        keyframe_mocap=np.stack([model.default_mocap] * 2),
    )
