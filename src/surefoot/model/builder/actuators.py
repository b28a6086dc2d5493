"""Add actuators."""

from math import inf

from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.model.builder.parts import Actuator, Parts, require_new
from surefoot.model.types import ACTUATOR_DYNAMICS, ACTUATOR_TYPES, JOINT_COORDINATES


class Actuators:
    """The methods of `SceneBuilder` that add those parts."""

    parts: Parts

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
        **parameters: ArrayLike,
    ) -> str:
        """Drive a joint or a tendon.

        Below, x and v are the position and the velocity times `gear`, and u is the control, or the
        actuator's entry of `state.act` if it has dynamics. Units are those of a joint that turns.
        One that slides has m for rad, and N for N m.

        Args:
            joint: The joint's name, unless a tendon is given.
            type: "torque" asks for u, "position" for kp (u − x) − kd v, "velocity" for kd (u − v),
                and "general" for (gain · (1, x, v)) u + bias · (1, x, v).
            name: By default the joint's or the tendon's, with `dof` after it if that is given.
            dof: Which of the joint's entries of `v` it drives, if there are several.
            tendon: The tendon's name, in the place of a joint.
            kp: In N m/rad. Only a position actuator has it, and needs it.
            kd: In N m s/rad. A velocity actuator needs it, and a position one may have it.
            gain: Up to 3 numbers. Only a general actuator has it, and needs it.
            bias: Up to 3 numbers, for a general actuator.
            gear: The joint gets the force times this.
            effort: In N m: the force is clipped to ± this.
            velocity_limit: In rad/s. Near it, a force that drives onward fades to zero.
            ctrl_limits: (lower, upper) that the control is clipped to.
            force_limits: (lower, upper) that the force is clipped to, in N m.
            dynamics: "none", "filter" for a u that follows the control, or "integrator" for one
                that adds it up. By default it is "filter" if there is a `time_constant`.
            time_constant: A filter's lag, in s.
            act_limits: (lower, upper) of u, for a filter or an integrator.
            **parameters: Any further parameter of an actuator that the schema declares, named
                without its prefix `actuator_`.

        Returns:
            The actuator's name.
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
        given = {"kp": kp, "kd": kd, "time_constant": time_constant}
        optional = {key: 0.0 if value is None else value for key, value in given.items()}
        self.parts.actuators[name] = Actuator.of(
            name,
            joint,
            0 if dof is None and dofs == 1 else checks.whole(f"{subject}: dof", dof, 0, dofs - 1),
            tendon,
            type,
            effort=checks.bound(f"{subject}: effort", effort),
            gain=checks.padded(f"{subject}: gain", 0 if gain is None else gain, 3),
            bias=checks.padded(f"{subject}: bias", 0 if bias is None else bias, 3),
            ctrl_limits=checks.limits(f"{subject}: ctrl_limits", ctrl_limits),
            force_limits=checks.limits(f"{subject}: force_limits", force_limits),
            dynamics=dynamics,
            act_limits=checks.limits(f"{subject}: act_limits", act_limits),
            **Actuator.checked(
                subject, parameters, gear=gear, velocity_limit=velocity_limit, **optional
            ),
        )
        return name
