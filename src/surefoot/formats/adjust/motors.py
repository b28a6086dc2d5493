"""Give a file's motors the kind of control that the caller asked for."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.formats.options import Options
from surefoot.model.analysis.actuators import DAMPING_TIME, SLIDE_ERROR, TURN_ERROR
from surefoot.model.builder.scene import SceneBuilder, draft
from surefoot.model.default_pose import loads

_SPEED_ERROR = 2.0  # rad/s or m/s: a default velocity servo gives its full effort at this error


class Motor(NamedTuple):
    joint: str
    dof: int | None
    effort: float
    velocity_limit: float


def add_motors(builder: SceneBuilder, motors: list[Motor], options: Options) -> None:
    control = options.control or "torque"
    kp = kd = None
    if control == "position":
        slides = [builder.parts.joints[motor.joint].type == "prismatic" for motor in motors]
        errors = np.where(slides, SLIDE_ERROR, TURN_ERROR)
        kp = _gain(builder, "kp", options.kp, _efforts(builder, motors) / errors)
        kd = _gain(builder, "kd", options.kd, DAMPING_TIME * kp)
    elif control == "velocity":
        kd = _gain(builder, "kd", options.kd, _efforts(builder, motors) / _SPEED_ERROR)
    for k, motor in enumerate(motors):
        builder.add_actuator(
            motor.joint,
            control,
            dof=motor.dof,
            kp=None if kp is None else kp[k],
            kd=None if kd is None else kd[k],
            effort=motor.effort,
            velocity_limit=motor.velocity_limit,
        )


def _gain(builder: SceneBuilder, name: str, given: ArrayLike | None, default: Floats) -> Floats:
    if given is None and len(default):
        values = ", ".join(f"{value:.3g}" for value in default)
        builder.parts.note("assumed", name, f"was not given, so the actuators have {values}")
        return default
    gains = checks.shaped(name, 0 if given is None else given, default.shape)
    if not (np.isfinite(gains) & (gains >= 0)).all():
        raise ArgumentError(f"{name} must be finite and not negative, not {gains.tolist()}")
    return gains


def _efforts(builder: SceneBuilder, motors: list[Motor]) -> Floats:
    """Each motor's effort limit or, without one, the load that its joint may have to carry."""
    model = draft(builder)
    load = dict(zip(model.joint_names, loads(model)[1][model.joint_v_start], strict=True))
    return np.array([m.effort if np.isfinite(m.effort) else load[m.joint] for m in motors])
