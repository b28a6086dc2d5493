"""The arrays of a model that can be replaced, overridden for each world and differentiated."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surefoot.errors import ArgumentError, unknown_name

LARGEST_PARAMETER = 1e15  # its square still fits float32
NUDGE = 1e-4  # how far an override may be out of range, so that differences can straddle a zero


@dataclass(frozen=True)
class Parameter:
    rows: str | None  # the size of a model that counts its entries; None for a single entry
    entry: tuple[int, ...] = ()  # the shape of each
    signed: bool = False
    positive: bool = False  # zero is impossible too
    unlimited: float | None = None  # the infinity that means "no limit", if there is one

    def is_absurd(self, values: NDArray[np.floating]) -> NDArray[np.bool]:
        """Which of `values` break the rule of `sanity`."""
        sizes = np.abs(values)
        absurd: NDArray[np.bool] = ~(sizes <= LARGEST_PARAMETER)
        if self.unlimited is not None:
            absurd &= values != self.unlimited
        if self.entry == (4,):
            absurd |= sizes.max(axis=-1, keepdims=True) < 1 / LARGEST_PARAMETER
        return absurd

    def faults(self, values: NDArray[np.floating]) -> dict[str, NDArray[np.bool]]:
        """Each rule for an override, and which of `values` break it."""
        faults = {self.sanity: self.is_absurd(values)}
        if self.positive:
            faults["must be positive"] = values <= 0
        elif not self.signed:
            faults["must not be negative"] = values < -NUDGE
        elif self.entry == (3, 3):
            faults["must have no negative moment"] = (values < -NUDGE) & np.eye(3, dtype=bool)
        return faults

    def lowest(self, dtype: np.dtype[np.floating]) -> NDArray[np.floating]:
        """For each number of an entry, the least finite value that has no fault."""
        if self.positive:
            return np.full(self.entry, np.finfo(dtype).smallest_subnormal)
        is_free = (
            ~np.eye(3, dtype=bool) if self.entry == (3, 3) else np.full(self.entry, self.signed)
        )
        return np.where(is_free, -LARGEST_PARAMETER, -NUDGE)

    @property
    def sanity(self) -> str:
        rule = f"must be finite and within ±{LARGEST_PARAMETER:g}"
        return f"{rule}, and not a zero quaternion" if self.entry == (4,) else rule


PARAMETERS = {
    "gravity": Parameter(None, (3,), signed=True),
    "body_offset": Parameter("nbody", (3,), signed=True),
    "body_orientation": Parameter("nbody", (4,), signed=True),
    "body_mass": Parameter("nbody"),
    "body_com": Parameter("nbody", (3,), signed=True),
    "body_inertia": Parameter("nbody", (3, 3), signed=True),
    "body_gravity_compensation": Parameter("nbody", signed=True),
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
    "actuator_velocity_limit": Parameter("nu", positive=True, unlimited=np.inf),
    "actuator_gear": Parameter("nu", signed=True),
    "actuator_gain": Parameter("nu", (3,), signed=True),
    "actuator_bias": Parameter("nu", (3,), signed=True),
    "actuator_time_constant": Parameter("nu"),
    "shape_offset": Parameter("nshape", (3,), signed=True),
    "shape_orientation": Parameter("nshape", (4,), signed=True),
    "shape_size": Parameter("nshape", (3,)),
    "shape_friction": Parameter("nshape"),
    "shape_torsional_friction": Parameter("nshape"),
    "shape_rolling_friction": Parameter("nshape"),
    "shape_stiffness": Parameter("nshape", positive=True),
    "shape_dissipation": Parameter("nshape"),
    "shape_restitution": Parameter("nshape"),
    "pair_friction": Parameter("npair", (3,)),
    "spring_stiffness": Parameter("nspring"),
    "spring_damping": Parameter("nspring"),
    "spring_length": Parameter("nspring"),
    "term_coefficient": Parameter("nterm", signed=True),
    "tendon_damping": Parameter("ntendon"),
    "tendon_friction": Parameter("ntendon"),
    "tendon_stiffness": Parameter("ntendon"),
    "tendon_rest": Parameter("ntendon", signed=True),
    "tendon_lower": Parameter("ntendon", signed=True, unlimited=-np.inf),
    "tendon_upper": Parameter("ntendon", signed=True, unlimited=np.inf),
    "tendon_limit_stiffness": Parameter("ntendon"),
    "constraint_stiffness": Parameter("nconstraint"),
    "constraint_first_anchor": Parameter("nconstraint", (3,), signed=True),
    "constraint_second_anchor": Parameter("nconstraint", (3,), signed=True),
    "site_offset": Parameter("nsite", (3,), signed=True),
    "site_orientation": Parameter("nsite", (4,), signed=True),
}
# Each lower limit, and the upper one that it must not exceed.
LIMIT_PAIRS = {"joint_lower": "joint_upper", "tendon_lower": "tendon_upper"}
USER_PARAMETER = Parameter(None, signed=True)  # the rules for one that a user's function reads


def parameter(name: str) -> Parameter:
    if name not in PARAMETERS:
        raise ArgumentError(unknown_name("parameter", name, PARAMETERS))
    return PARAMETERS[name]
