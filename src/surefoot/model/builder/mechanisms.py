"""What acts between the bodies of a model: springs, tendons, actuators and constraints."""

from collections.abc import Mapping
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.geometry.pose import ORIGIN, UNTURNED
from surefoot.model.builder.parts import Actuator, Constraint, Parts, Spring, Tendon, require_new
from surefoot.model.softness import checked_softness
from surefoot.model.types import (
    ACTUATOR_DYNAMICS,
    ACTUATOR_TYPES,
    JOINT_COORDINATES,
    SINGLE_AXIS_JOINTS,
)


class Rigging:
    """The methods of `SceneBuilder` that add those parts."""

    parts: Parts

    def add_spring(
        self,
        first: str,
        second: str,
        stiffness: float,
        *,
        damping: float = 0.0,
        length: float | None = None,
        anchors: ArrayLike = (ORIGIN, ORIGIN),
    ) -> int:
        """Join a point of each body by a spring and a damper, and return the spring's number.

        The rest `length` is by default that of the default pose.
        """
        subject = f"spring from {first!r} to {second!r}"
        self.parts.require_two_bodies(subject, first, second)
        spring = Spring(
            (first, second),
            checks.finite(f"{subject}: anchors", anchors, (2, 3)),
            checks.non_negative(f"{subject}: stiffness", stiffness),
            checks.non_negative(f"{subject}: damping", damping),
            None if length is None else checks.non_negative(f"{subject}: length", length),
        )
        self.parts.springs.append(spring)
        return len(self.parts.springs) - 1

    def add_tendon(
        self,
        name: str,
        joints: Mapping[str, float],
        *,
        limits: ArrayLike | None = None,
        damping: float = 0.0,
        friction: float = 0.0,
        stiffness: float = 0.0,
        rest: float | None = None,
        limit_stiffness: float | None = None,
        limit_solref: ArrayLike | None = None,
        limit_solimp: ArrayLike | None = None,
    ) -> str:
        """Add a length that is the sum of these joints' positions, each times its coefficient.

        The other arguments are as for a joint. `rest` is by default the default pose's length.
        """
        subject = f"tendon {name!r}"
        require_new("tendon", name, self.parts.tendons)
        if not isinstance(joints, Mapping) or not joints:
            raise ArgumentError(f"{subject}: joints must map at least one name to a coefficient")
        for joint in joints:
            self._require_single_axis(subject, joint)
        self.parts.tendons[name] = Tendon(
            name,
            {n: checks.number(f"{subject}: joints[{n!r}]", each) for n, each in joints.items()},
            *checks.limits(f"{subject}: limits", limits),
            checks.non_negative(f"{subject}: damping", damping),
            checks.non_negative(f"{subject}: friction", friction),
            checks.non_negative(f"{subject}: stiffness", stiffness),
            None if rest is None else checks.number(f"{subject}: rest", rest),
            _stiffness(f"{subject}: limit_stiffness", limit_stiffness),
            checked_softness(f"{subject}: limit_", limit_solref, limit_solimp),
        )
        return name

    def add_actuator(
        self,
        joint: str | None = None,
        type: str = "torque",
        *,
        name: str | None = None,
        dof: int | None = None,
        tendon: str | None = None,
        kp: float | None = None,
        kd: float | None = None,
        gain: ArrayLike | None = None,
        bias: ArrayLike | None = None,
        gear: float = 1.0,
        effort: float = inf,
        velocity_limit: float = inf,
        ctrl_limits: ArrayLike | None = None,
        force_limits: ArrayLike | None = None,
        dynamics: str | None = None,
        time_constant: float | None = None,
        act_limits: ArrayLike | None = None,
    ) -> str:
        """Drive a joint, entry `dof` of a ball or free joint, or a tendon, and take its name.

        With x and v the position and velocity times `gear`, "torque" asks for u, "position" for
        kp (u − x) − kd v, "velocity" for kd (u − v), and "general" for
        (gain · (1, x, v)) u + bias · (1, x, v). The joint gets that times `gear`.

        u is the control within `ctrl_limits`. With a `time_constant` it is an entry of `state.act`
        that follows the control, and with `dynamics="integrator"` one that adds it up.
        """
        checks.one_of("actuator type", type, ACTUATOR_TYPES)
        if (joint is None) == (tendon is None):
            raise ArgumentError("an actuator needs a joint or a tendon, and not both")
        if joint is None:
            driven, dofs = checks.one_of("tendon", tendon, self.parts.tendons), 1
        else:
            driven = checks.one_of("joint", joint, self.parts.joints)
            dofs = JOINT_COORDINATES[self.parts.joints[joint].type].v
        name = (driven if dof is None else f"{driven}_{dof}") if name is None else name
        subject = f"actuator {name!r}"
        require_new("actuator", name, self.parts.actuators)
        if (kp is not None) != (type == "position"):
            raise ArgumentError(f"{subject}: a position actuator needs kp, and no other takes it")
        if (kd is None and type == "velocity") or (
            kd is not None and type in ("torque", "general")
        ):
            raise ArgumentError(f"{subject}: a velocity actuator needs kd; a {type} one takes none")
        if (gain is not None) != (type == "general") or (bias is not None and gain is None):
            raise ArgumentError(f"{subject}: only a general actuator has a bias, and needs a gain")
        if dynamics is None:
            dynamics = "none" if time_constant is None else "filter"
        checks.one_of("kind of dynamics", dynamics, ACTUATOR_DYNAMICS)
        if (time_constant is not None) != (dynamics == "filter"):
            raise ArgumentError(f"{subject}: a filter needs a time_constant, and no other takes it")
        if act_limits is not None and dynamics == "none":
            raise ArgumentError(f"{subject}: act_limits need a filter or an integrator")
        self.parts.actuators[name] = Actuator(
            name,
            joint,
            0 if dof is None and dofs == 1 else checks.whole(f"{subject}: dof", dof, 0, dofs - 1),
            tendon,
            type,
            0.0 if kp is None else checks.non_negative(f"{subject}: kp", kp),
            0.0 if kd is None else checks.non_negative(f"{subject}: kd", kd),
            checks.bound(f"{subject}: effort", effort),
            checks.bound(f"{subject}: velocity_limit", velocity_limit),
            checks.number(f"{subject}: gear", gear),
            checks.padded(f"{subject}: gain", 0 if gain is None else gain, 3),
            checks.padded(f"{subject}: bias", 0 if bias is None else bias, 3),
            checks.limits(f"{subject}: ctrl_limits", ctrl_limits),
            checks.limits(f"{subject}: force_limits", force_limits),
            dynamics,
            checks.non_negative(
                f"{subject}: time_constant", 0.0 if time_constant is None else time_constant
            ),
            checks.limits(f"{subject}: act_limits", act_limits),
        )
        return name

    def add_coupling(
        self,
        first: str,
        second: str | None = None,
        coefficients: ArrayLike | None = None,
        *,
        type: str = "joint",
        name: str | None = None,
        stiffness: float | None = None,
        solref: ArrayLike | None = None,
        solimp: ArrayLike | None = None,
    ) -> str:
        """Hold a joint, or with `type="tendon"` a tendon, to a polynomial of another.

        first = c₀ + c₁ second + ... + c₄ second⁴, and by default first = second. Without a second,
        first = c₀, by default 0.
        """
        checks.one_of("coupling type", type, ["joint", "tendon"])
        subject = f"coupling of {type} {first!r}"
        for member in (first,) if second is None else (first, second):
            if type == "joint":
                self._require_single_axis(subject, member)
            else:
                checks.one_of("tendon", member, self.parts.tendons)
        if first == second:
            raise ArgumentError(f"{subject}: a {type} cannot follow itself")
        given = (0, int(second is not None)) if coefficients is None else coefficients
        polynomial = checks.padded(f"{subject}: coefficients", given, 5)
        if second is None and polynomial[1:].any():
            raise ArgumentError(f"{subject}: without a second {type} it takes one coefficient")
        constraint = Constraint(
            self._constraint_name(name, type, first),
            type,
            (first, second),
            _stiffness(f"{subject}: stiffness", stiffness),
            polynomial,
            np.zeros(3),
            np.zeros(3),
            np.array(UNTURNED),
            checked_softness(f"{subject}: ", solref, solimp),
        )
        self.parts.constraints[constraint.name] = constraint
        return constraint.name

    def add_connect(
        self,
        first: str,
        second: str,
        anchor: ArrayLike = ORIGIN,
        *,
        second_anchor: ArrayLike | None = None,
        name: str | None = None,
        stiffness: float | None = None,
        solref: ArrayLike | None = None,
        solimp: ArrayLike | None = None,
    ) -> str:
        """Hold a point of one body to a point of another, like a ball joint.

        Each anchor is in its body's frame. By default they are one point in the default pose.
        """
        anchors, soft = (anchor, second_anchor), (solref, solimp)
        return self._join("connect", first, second, anchors, UNTURNED, name, stiffness, soft)

    def add_weld(
        self,
        first: str,
        second: str,
        anchor: ArrayLike = ORIGIN,
        *,
        second_anchor: ArrayLike | None = None,
        rotation: ArrayLike | None = None,
        name: str | None = None,
        stiffness: float | None = None,
        solref: ArrayLike | None = None,
        solimp: ArrayLike | None = None,
        torque_scale: float = 1.0,
    ) -> str:
        """`add_connect`, and hold the second's `rotation` in the first, by default as it starts.

        `torque_scale` is MJCF's `torquescale`, and counts only with a `solref` or a `solimp`.
        """
        anchors, soft = (anchor, second_anchor), (solref, solimp)
        return self._join(
            "weld", first, second, anchors, rotation, name, stiffness, soft, torque_scale
        )

    def _join(
        self,
        kind: str,
        first: str,
        second: str,
        anchors: tuple[ArrayLike, ArrayLike | None],
        rotation: ArrayLike | None,
        name: str | None,
        stiffness: float | None,
        soft: tuple[ArrayLike | None, ArrayLike | None],
        torque_scale: float = 1.0,
    ) -> str:
        subject, (here, there) = f"{kind} of {first!r} and {second!r}", anchors
        self.parts.require_two_bodies(subject, first, second)
        constraint = Constraint(
            self._constraint_name(name, kind, first),
            kind,
            (first, second),
            _stiffness(f"{subject}: stiffness", stiffness),
            np.zeros(5),
            checks.finite(f"{subject}: anchor", here, (3,)),
            None if there is None else checks.finite(f"{subject}: second_anchor", there, (3,)),
            None if rotation is None else checks.unit(f"{subject}: rotation", rotation, 4),
            checked_softness(f"{subject}: ", *soft),
            checks.positive(f"{subject}: torque_scale", torque_scale),
        )
        self.parts.constraints[constraint.name] = constraint
        return constraint.name

    def _constraint_name(self, name: str | None, kind: str, first: str) -> str:
        if name is None:
            name = f"{first}_{kind}"
            while name in self.parts.constraints:
                name += "_"
        require_new("constraint", name, self.parts.constraints)
        return name

    def _require_single_axis(self, subject: str, joint: str) -> None:
        kind = self.parts.joints[checks.one_of("joint", joint, self.parts.joints)].type
        if kind not in SINGLE_AXIS_JOINTS:
            raise ArgumentError(f"{subject}: joint {joint!r} is {kind}, not revolute or prismatic")


def _stiffness(name: str, value: float | None) -> float | None:
    return None if value is None else checks.positive(name, value)
