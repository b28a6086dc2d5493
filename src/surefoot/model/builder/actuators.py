"""Add actuators."""

import math
from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.model import types
from surefoot.model.builder.parts import Actuator, DcMotor, Muscle, Parts, require_new
from surefoot.model.builder.transmissions import Target

_PID = "kp kd ki integral_limit slew_limit"
# The arguments that only some types take: those that each needs, and those that it may have.
_OF_TYPES = {
    "torque": ("", "corner_speed"),
    "position": ("kp", "kd corner_speed backlash"),
    "velocity": ("kd", "corner_speed"),
    "general": ("gain", "bias corner_speed"),
    "muscle": ("force optimal_length", " ".join(Muscle.tables())),
    "pid": ("", f"{_PID} inputs"),
    "pid_plugin": ("", _PID),
    "dcmotor": ("resistance constant", f"{_PID} inputs {' '.join(DcMotor.tables())}"),
    "orientation": ("kp", "kd inputs"),
}
_SPECIFIC = {name for lists in _OF_TYPES.values() for name in " ".join(lists).split()}


class Actuators:
    """The methods of `SceneBuilder` that add actuators."""

    parts: Parts

    def add_actuator(
        self,
        joint: str | None = None,
        type: str = "torque",
        *,
        name: str | None = None,
        dof: int | None = None,
        tendon: str | None = None,
        site: str | None = None,
        reference: str | None = None,
        slider: str | None = None,
        rod_length: float | None = None,
        body: str | None = None,
        axis: ArrayLike | None = None,
        in_parent: bool = False,
        kp: float | None = None,
        kd: float | None = None,
        ki: float | None = None,
        integral_limit: float | None = None,
        slew_limit: float | None = None,
        inputs: Sequence[str] | None = None,
        gain: ArrayLike | None = None,
        bias: ArrayLike | None = None,
        gear: float = 1.0,
        effort: float = inf,
        velocity_limit: float = inf,
        ctrl_limits: ArrayLike | None = None,
        force_limits: ArrayLike | None = None,
        dynamics: str | None = None,
        time_constant: float | None = None,
        smoothing: float = 0.0,
        act_limits: ArrayLike | None = None,
        lead: float = 0.0,
        delay: float = 0.0,
        history: int | None = None,
        **parameters: ArrayLike,
    ) -> str:
        """Drive a joint, a tendon or a site, or make a body stick.

        Below, x and v are the position and the velocity times `gear`, and u is the control, or the
        actuator's entry of `state.act` if it has dynamics. Units are those of a joint that turns.
        One that slides has m for rad, and N for N m.

        Args:
            joint: The joint's name, unless a tendon, a site or a body is given.
            type: "torque" asks for u, "position" for kp (u − x) − kd v, "velocity" for kd (u − v),
                and "general" for (gain · (1, x, v)) u + bias · (1, x, v). The manual describes
                "muscle", "pid", "pid_plugin", "dcmotor" and "orientation".
            name: By default that of what it drives, with `dof` after it if that is given.
            dof: Which of the joint's entries of `v` it drives, if there are several.
            tendon: A tendon's name.
            site: The name of a site to push along `axis`, or of a slider-crank's crank.
            reference: A site that bears the reaction, and in whose frame `axis` and x are.
            slider: The site along whose z axis a slider-crank's slider goes.
            rod_length: Of a slider-crank, in m.
            body: The name of a body whose contacts share the force, as adhesion.
            axis: Up to 6 numbers: the force and then the torque for a unit force, on a site or a
                free joint. A ball joint takes only the torque.
            in_parent: Whether a joint's torque is in the parent's axes, and not the child's.
            kp: In N m/rad. A position actuator needs it.
            kd: In N m s/rad. A velocity actuator needs it.
            ki: In N m/rad s. It gives a PID or a DC motor the integral of its error as a state.
            integral_limit: In rad s: the most that this integral can be.
            slew_limit: In rad/s. It gives those a setpoint that follows their first control.
            inputs: What the controls of those are, of "position", "velocity", "force" and a DC
                motor's "voltage". An orientation servo may take ["quaternion"].
            gain: Up to 3 numbers. Only a general actuator has it, and needs it.
            bias: Up to 3 numbers, for a general actuator.
            gear: The joint gets the force times this.
            effort: In N m: the force is clipped to ± this.
            velocity_limit: In rad/s. Near it, a force that drives onward fades to zero.
            ctrl_limits: (lower, upper) that the control is clipped to, or such a row for each.
            force_limits: (lower, upper) that the force is clipped to, in N m.
            dynamics: "none", "filter" for a u that follows the control, "integrator" for one that
                adds it up, or "muscle". By default it is "muscle" for a muscle, and else "filter"
                if there is a `time_constant`.
            time_constant: In s: a filter's lag, a muscle's activation time, or a DC motor's L / R.
            smoothing: MJCF's `tausmooth`, for a muscle's dynamics.
            act_limits: (lower, upper) of u, for one with dynamics.
            lead: In s: how far ahead the force reads its state, as with MJCF's `actearly`.
            delay: In s: how late its controls arrive.
            history: How many past controls the state keeps, one for each step if they span the
                delay. By default there is one for each 2 ms of it, and one more.
            **parameters: Any further parameter of an actuator, a muscle or a DC motor that the
                schema declares, named without its prefix, such as `backlash`, `corner_speed` or
                `optimal_length`.

        Returns:
            The actuator's name.
        """
        checks.one_of("actuator type", type, _OF_TYPES)
        target = Target(
            joint, dof, tendon, site, reference, slider, rod_length, body, axis, in_parent
        )
        driven = target.name(self.parts)
        subject = f"actuator {(name := driven if name is None else name)!r}"
        require_new("actuator", name, self.parts.actuators)
        own: dict[str, Any] = {"kp": kp, "kd": kd, "ki": ki, "integral_limit": integral_limit}
        own |= {"slew_limit": slew_limit, "inputs": inputs, "gain": gain, "bias": bias}
        own = {key: value for key, value in (own | parameters).items() if value is not None}
        _require_suitable(subject, type, own, target)
        controls, law = _controls(subject, type, own.pop("inputs", None)), _law(subject, type, own)

        if dynamics is None:
            is_filter = time_constant is not None and type != "dcmotor"
            dynamics = "muscle" if type == "muscle" else "filter" if is_filter else "none"
        _require_dynamics(subject, type, dynamics, time_constant, act_limits)
        if dynamics == "muscle":
            own = {"time_constant": 0.01, "deactivation_time": 0.04} | own
        own |= {} if time_constant is None else {"time_constant": time_constant}
        for key in own.keys() & {"gain", "bias"}:
            own[key] = checks.padded(f"{subject}: {key}", own[key], 3)
        fixed = {key: own.pop(key) for key in sorted(own.keys() & {"integral_limit", "slew_limit"})}
        fixed |= {"gear": gear, "velocity_limit": velocity_limit, "smoothing": smoothing}
        values = Actuator.checked(subject, own, **fixed, lead=lead, delay=delay)
        if "corner_speed" in own and not (
            values["corner_speed"] < velocity_limit < inf and effort < inf and body is None
        ):
            raise ArgumentError(
                f"{subject}: a corner_speed needs an effort, a velocity_limit above it, and "
                "something that moves"
            )
        if history is None:
            samples = math.ceil(values["delay"] / types.HISTORY_PERIOD)
            history = samples and min(samples + 1, types.MAX_HISTORY)
        values |= {
            "history": checks.whole(f"{subject}: history", history, delay > 0, types.MAX_HISTORY),
            "states": _states(type, values, law),
            "effort": checks.bound(f"{subject}: effort", effort),
            "force_limits": checks.limits(f"{subject}: force_limits", force_limits),
            "act_limits": checks.limits(f"{subject}: act_limits", act_limits),
        }
        values |= {"type": type, "dynamics": dynamics, "law": law}
        targets = _axes(subject, self.parts, target, gear) if type == "orientation" else [target]
        rows = [values | each.fields(subject, self.parts) for each in targets]
        self._add_controls(name, rows, controls, _ranges(subject, ctrl_limits, len(controls)))
        return name

    def _add_controls(
        self, name: str, rows: list[dict[str, Any]], controls: list[str], ranges: list[Any]
    ) -> None:
        """Add an actuator for each control. Those beyond the `rows` are inputs with no force."""
        idle = {"joint": None, "dof": 0, "tendon": None, "type": "input", "dynamics": "none"}
        idle |= {key: rows[0][key] for key in ("delay", "history")}
        names = [name, *(f"{name}:{control}" for control in controls[1:])]
        for each in names[1:]:
            require_new("actuator", each, self.parts.actuators)
        for k, (each, control, limits) in enumerate(zip(names, controls, ranges, strict=True)):
            values = rows[k] if k < len(rows) else idle
            kind = control if control in types.ACTUATOR_INPUTS else ""
            self.parts.actuators[each] = Actuator.of(each, **values, input=kind, ctrl_limits=limits)

    def limit_actuators(
        self,
        limits: ArrayLike | None,
        *,
        joint: str | None = None,
        tendon: str | None = None,
        gravity: bool = False,
    ) -> None:
        """Clip the force of all the actuators together, on each dof of a joint or on a tendon.

        Args:
            limits: (lower, upper), in N m or N. A tendon's is before its actuators' gears.
            joint: The joint's name, unless a tendon is given.
            tendon: The tendon's name.
            gravity: Whether the joint's gravity compensation counts as the actuators' force.
        """
        if (joint is None) == (tendon is None) or (gravity and joint is None):
            raise ArgumentError("limit_actuators needs a joint, or else a tendon without gravity")
        kind = "tendon" if joint is None else "joint"
        parts = getattr(self.parts, f"{kind}s")
        name = checks.one_of(kind, joint or tendon, parts)
        values = {"actuator_limits": checks.limits(f"{kind} {name!r}: limits", limits)}
        flag = {"actuator_gravity": int(checks.flag("gravity", gravity))} if joint else {}
        parts[name] = replace(parts[name], extra={**parts[name].extra, **values, **flag})


def _require_suitable(subject: str, kind: str, given: dict[str, Any], target: Target) -> None:
    needed, optional = (names.split() for names in _OF_TYPES[kind])
    if missing := [name for name in needed if name not in given]:
        raise ArgumentError(f"{subject}: type {kind!r} needs the argument {missing[0]}")
    if strays := sorted(given.keys() & _SPECIFIC - {*needed, *optional}):
        raise ArgumentError(f"{subject}: type {kind!r} takes no {strays[0]}")
    if not target.has_length and kind in ("position", "muscle"):
        raise ArgumentError(f"{subject}: a {kind} actuator needs a length, which this one lacks")
    if target.body is not None and kind not in ("torque", "general"):
        raise ArgumentError(f"{subject}: one on a body is a torque or a general actuator")


def _require_dynamics(
    subject: str, kind: str, dynamics: str, time_constant: float | None, limits: ArrayLike | None
) -> None:
    allowed = {"pid": ["none"], "dcmotor": ["none"], "orientation": ["none", "integrator"]}
    checks.one_of("kind of dynamics", dynamics, allowed.get(kind, types.ACTUATOR_DYNAMICS))
    is_optional = dynamics == "muscle" or kind == "dcmotor"
    if (time_constant is not None) != (dynamics == "filter") and not is_optional:
        raise ArgumentError(f"{subject}: a filter needs a time_constant, and no other takes it")
    if limits is not None and dynamics == "none":
        raise ArgumentError(f"{subject}: act_limits need a filter or an integrator")


def _controls(subject: str, kind: str, inputs: Sequence[str] | None) -> list[str]:
    """The names of an actuator's controls, in order."""
    if not isinstance(inputs, list | tuple | None):
        raise ArgumentError(f"{subject}: inputs must be a list of names, not {inputs!r}")
    if kind == "orientation":
        if inputs is not None and list(inputs) != ["quaternion"]:
            raise ArgumentError(f'{subject}: inputs must be ["quaternion"], or left out')
        return [*"wxyz"] if inputs else [*"xyz"]
    if inputs is None:
        usual = {"pid": ["position", "velocity"], "pid_plugin": ["position"]}
        return usual.get(kind, ["voltage" if kind == "dcmotor" else ""])
    known = types.ACTUATOR_INPUTS[: 4 if kind == "dcmotor" else 3]
    if not inputs or list(inputs) != [each for each in known if each in inputs]:
        raise ArgumentError(f"{subject}: inputs must be some of {known}, in that order")
    return list(inputs)


def _law(subject: str, kind: str, given: dict[str, Any]) -> Muscle | DcMotor | None:
    """Make a muscle's or a DC motor's part, and remove its values from `given`."""
    if kind not in ("muscle", "dcmotor"):
        return None
    part: type[Muscle] | type[DcMotor] = Muscle if kind == "muscle" else DcMotor
    values = {name: given.pop(name) for name in part.tables() if name in given}
    return part.of(**part.checked(subject, {}, **values))


def _states(kind: str, values: dict[str, Any], law: Muscle | DcMotor | None) -> str:
    """The names of an actuator's states besides its dynamics', in MuJoCo's order."""
    motor = law.extra if isinstance(law, DcMotor) else {}
    has = {
        "slew": values.get("slew_limit", inf) < inf,
        "integral": values.get("ki", 0) > 0,
        "temperature": motor.get("thermal", [0])[0] > 0,
        "bristle": motor.get("bristle_stiffness", 0) > 0,
        "current": kind == "dcmotor" and values.get("time_constant", 0) > 0,
    }
    found = [name for name, is_present in has.items() if is_present]
    return " ".join(reversed(found) if kind == "pid_plugin" else found)


def _axes(subject: str, parts: Parts, target: Target, gear: float) -> list[Target]:
    """The targets of an orientation servo's three actuators, one about each axis."""
    is_ball = target.joint is not None and parts.joints[target.joint].type == "ball"
    has_axis = target.dof is not None or target.axis is not None
    if not (is_ball or target.reference) or gear != 1 or has_axis:
        raise ArgumentError(
            f"{subject}: an orientation servo needs a ball joint, or a site and a reference, and "
            "takes no dof, axis or gear"
        )
    if is_ball:
        return [target._replace(dof=k) for k in range(3)]
    return [target._replace(axis=axis) for axis in np.eye(6)[3:]]


def _ranges(subject: str, limits: Any, count: int) -> list[tuple[float, float]]:
    label = f"{subject}: ctrl_limits"
    if limits is None or checks.numbers(label, limits).ndim < 2:
        return [checks.limits(label, limits)] * count
    return [checks.limits(label, row) for row in checks.shaped(label, limits, (count, 2))]
