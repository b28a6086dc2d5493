"""The arrays of a model that can be replaced, overridden for each world and differentiated."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surefoot.errors import ArgumentError, unknown_name


@dataclass(frozen=True)
class Parameter:
    rows: str | None  # the size of a model that counts its entries; None for a single entry
    entry: tuple[int, ...] = ()  # the shape of each
    signed: bool = False
    unlimited: float | None = None  # the infinity that means "no limit", if there is one

    def too_large(self, values: NDArray[np.floating], largest: float) -> NDArray[np.bool]:
        """Where `values` are NaN, or beyond ±`largest` without meaning "no limit"."""
        beyond: NDArray[np.bool] = ~(np.abs(values) <= largest)
        return beyond if self.unlimited is None else beyond & (values != self.unlimited)


PARAMETERS = {
    "gravity": Parameter(None, (3,), signed=True),
    "body_offset": Parameter("nbody", (3,), signed=True),
    "body_orientation": Parameter("nbody", (4,), signed=True),
    "body_mass": Parameter("nbody"),
    "body_com": Parameter("nbody", (3,), signed=True),
    "body_inertia": Parameter("nbody", (3, 3), signed=True),
    "joint_damping": Parameter("nv"),
    "joint_armature": Parameter("nv"),
    "joint_friction": Parameter("nv"),
    "joint_stiffness": Parameter("nv"),
    "joint_rest": Parameter("nv", signed=True),
    "joint_lower": Parameter("nv", signed=True, unlimited=-np.inf),
    "joint_upper": Parameter("nv", signed=True, unlimited=np.inf),
    "joint_limit_stiffness": Parameter("nv"),
    "actuator_kp": Parameter("nu"),
    "actuator_kd": Parameter("nu"),
    "actuator_effort": Parameter("nu", unlimited=np.inf),
    "actuator_velocity_limit": Parameter("nu", unlimited=np.inf),
    "shape_offset": Parameter("nshape", (3,), signed=True),
    "shape_orientation": Parameter("nshape", (4,), signed=True),
    "shape_size": Parameter("nshape", (3,)),
    "shape_friction": Parameter("nshape"),
    "shape_stiffness": Parameter("nshape"),
    "shape_dissipation": Parameter("nshape"),
}


def parameter(name: str) -> Parameter:
    if name not in PARAMETERS:
        raise ArgumentError(unknown_name("parameter", name, PARAMETERS))
    return PARAMETERS[name]
