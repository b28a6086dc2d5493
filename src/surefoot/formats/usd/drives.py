"""Make actuators of the drives, and of MuJoCo's and Newton's actuator prims."""

from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from surefoot.formats.adjust.motors import Motor, add_motors
from surefoot.formats.usd.joints import force_unit, position_unit
from surefoot.formats.usd.prim import Prim
from surefoot.formats.usd.reading import Reading
from surefoot.formats.usd.tree import Dof
from surefoot.model.analysis.actuators import greatest_forces
from surefoot.model.analysis.inverse_mass import Mobility
from surefoot.model.builder.scene import draft
from surefoot.model.types import DEFAULT_DT

TARGETS = {"MjcActuator": "mjc:target", "NewtonActuator": "newton:targets"}
_NEWTON_SCHEMAS = {"NewtonPDControlAPI", "NewtonMaxEffortClampingAPI", "NewtonActuatorDelayAPI"}
_DYNAMICS = {"none": "none", "integrator": "integrator", "filter": "filter"}
_DYNAMICS["filterexact"] = "filter"


class Drives:
    def __init__(self, reading: Reading, dofs: list[Dof]) -> None:
        self._reading, self._dofs = reading, dofs
        self.targets: dict[str, float] = {}  # the control that the stage gives each actuator

    def add(self, sites: dict[Prim, str], tendons: dict[Prim, str]) -> None:
        """`sites` and `tendons` have the names of those prims."""
        reading = self._reading
        for dof in self._dofs:
            if f"PhysicsDriveAPI:{dof.axis.label}" in dof.prim.schemas:
                self._add_drive(dof)
        for prim, name in reading.names("actuator", reading.of_type(*TARGETS)).items():
            targets = reading.referred(prim, TARGETS[prim.type])
            dofs = [x for x in self._dofs if x.prim in targets]
            is_mujocos = prim.type == "MjcActuator"
            if len(dofs) == 1:
                law = self._mujocos(prim, dofs[0]) if is_mujocos else self._newtons(prim, dofs[0])
                law = law and law | self._on(dofs[0])
            elif is_mujocos and (target := _site_or_tendon(reading, prim, sites, tendons)):
                law = self._mujocos(prim, None)
                law = law and law | target
            else:
                reading.unsupported(
                    prim, "an actuator that is not on a hinge, slide, site or tendon"
                )
                continue
            if law:
                self._add(prim, name, **law)
        if reading.options.control is not None:
            self._replace()
        for dof in (dof for dof in self._dofs if dof.number is None):
            limits = dof.prim.range("mjc:actuatorfrcrange", "mjc:actuatorfrclimited")
            if limits:
                gravity = dof.prim.flag("mjc:actuatorgravcomp", False)
                with dof.prim.in_errors():
                    reading.builder.limit_actuators(limits, joint=dof.joint, gravity=gravity)

    def _on(self, dof: Dof) -> dict[str, Any]:
        return {"joint": dof.joint, "velocity_limit": self._speed_limit(dof)}

    def _add(self, prim: Prim, name: str, effort: float = inf, **law: Any) -> None:
        law |= {"effort": effort} if effort > 0 else {"force_limits": (0, 0)}
        with prim.in_errors():
            self._reading.builder.add_actuator(name=name, **law)

    def _rating(self, dof: Dof) -> float:
        """The effort of the URDF that it came from, which Newton's converter keeps."""
        effort = force_unit(self._reading, dof.axis) * dof.prim.bound("urdf:limit:effort", inf)
        return effort if effort > 0 else inf

    def _speed_limit(self, dof: Dof) -> float:
        own = f"physxJointAxis:{dof.axis.label}:maxJointVelocity"
        name = dof.prim.first(own, "newton:velocityLimit", "physxJoint:maxJointVelocity")
        limit = dof.prim.bound(name, inf)
        # PhysX's default, which its tools write out.
        return position_unit(self._reading, dof.axis) * limit if 0 < limit < 1e6 else inf

    def _add_drive(self, dof: Dof) -> None:
        reading, prim, prefix = self._reading, dof.prim, f"drive:{dof.axis.label}:physics"
        position, force = position_unit(reading, dof.axis), force_unit(reading, dof.axis)
        gain = force / position
        if prim.choice(f"{prefix}:type", ("force", "acceleration"), "force") == "acceleration":
            gain = self._inertias[dof.joint]
            reading.note("assumed", prim, f"its drive's gains are times an inertia of {gain:.4g}")
        kp, kd = (gain * prim.amount(f"{prefix}:{name}") for name in ("stiffness", "damping"))
        place, speed = (
            position * prim.number(f"{prefix}:target{x}") for x in ("Position", "Velocity")
        )
        if (effort := force * prim.bound(f"{prefix}:maxForce", inf)) < 0:
            raise prim.error(f"{prefix}:maxForce must not be negative")
        name = reading.new_name("actuator", dof.joint)
        self._add(prim, name, effort, **_servo(kp, kd, speed), **self._on(dof))
        place += reading.parts.joints[dof.joint].reference
        self.targets[name] = place if kp else speed if kd else 0.0

    @cached_property
    def _inertias(self) -> dict[str, float]:
        """The inertia that a force on each joint meets, with all the other joints free."""
        model = draft(self._reading.builder)
        mobilities = Mobility(model).of_rows(np.eye(model.nv)[model.joint_v_start])
        return dict(zip(model.joint_names, (1 / mobilities).tolist(), strict=True))

    def _newtons(self, prim: Prim, dof: Dof) -> dict[str, Any]:
        """The arguments for a NewtonActuator, whose gains are per radian."""
        for schema in sorted({x for x in prim.schemas if x.startswith("Newton")} - _NEWTON_SCHEMAS):
            self._reading.unsupported(prim, f"an actuator with {schema}")
        force = force_unit(self._reading, dof.axis)
        gain = force / (1 if dof.axis.turns else self._reading.metre)
        kp, kd = (gain * prim.amount(f"newton:{name}") for name in ("kp", "kd"))
        steps = prim.amount("newton:delaySteps", "NewtonActuatorDelayAPI" in prim.schemas)
        return _servo(kp, kd, 0.0) | {
            "effort": force * prim.bound("newton:maxEffort", inf),
            "delay": steps * (self._reading.parts.timestep or DEFAULT_DT),
        }

    def _mujocos(self, prim: Prim, dof: Dof | None) -> dict[str, Any]:
        """The arguments for an MjcActuator, which is in SI units; empty if it is unsupported."""
        gain_type, bias_type, dynamics = (
            str(prim.values[name]) if prim.has(name := f"mjc:{part}Type") else usual
            for part, usual in (("gain", "fixed"), ("bias", "none"), ("dyn", "none"))
        )
        is_affine = gain_type in ("fixed", "affine") and bias_type in ("none", "affine")
        if not is_affine or dynamics not in _DYNAMICS:
            self._reading.unsupported(
                prim, f"an actuator of {gain_type}, {bias_type} and {dynamics}"
            )
            return {}
        gain, bias, lag, gear = (
            np.r_[prim.array(f"mjc:{name}", [usual]).ravel(), 0, 0, 0][:3]
            for name, usual in (("gainPrm", 1), ("biasPrm", 0), ("dynPrm", 1), ("gear", 1))
        )
        gain[1:] *= gain_type == "affine"
        bias *= bias_type == "affine"
        if gain[0] == -bias[1] and bias[2] > 0:  # a damping ratio
            if dof is None:
                self._reading.unsupported(prim, "a damping ratio on a site or a tendon")
                return {}
            bias[2] *= -2 * np.sqrt(max(gain[0], 0) * self._inertias[dof.joint]) / abs(gear[0] or 1)
        law: dict[str, Any] = {"type": "general", "gain": gain, "bias": bias}
        if gain.tolist() == [1, 0, 0] and not bias.any():
            law = {"type": "torque"}
        elif gain[0] == -bias[1] > 0 and not any([*gain[1:], bias[0]]):
            law = _servo(gain[0], -bias[2], 0.0)
        law |= {"gear": gear[0], "delay": prim.amount("mjc:delay"), "dynamics": _DYNAMICS[dynamics]}
        law["time_constant"] = lag[0] if law["dynamics"] == "filter" else None
        for name in ("ctrl", "force", *["act"] * (dynamics != "none")):
            law[f"{name}_limits"] = prim.range(f"mjc:{name}Range", f"mjc:{name}Limited")
        if dof and prim.number("mjc:inheritRange") > 0 and law["ctrl_limits"] is None:
            middle, span = (dof.axis.upper + dof.axis.lower) / 2, dof.axis.upper - dof.axis.lower
            reach = prim.number("mjc:inheritRange") * span / 2
            law["ctrl_limits"] = (middle - reach, middle + reach) if span < inf else None
        return law

    def _replace(self) -> None:
        """For the option `control`, put one motor on each driven dof, or on all if none is."""
        reading, parts, efforts = self._reading, self._reading.parts, dict[str, float]()
        model = draft(reading.builder)
        most = greatest_forces(model) * np.abs(model.actuator_gear)
        for actuator, effort in zip(parts.actuators.values(), most.tolist(), strict=True):
            shares = parts.tendons[actuator.tendon].joints if actuator.tendon else {}
            for joint, share in ({actuator.joint: 1.0} if actuator.joint else shares).items():
                efforts[joint] = efforts.get(joint, 0) + (share and abs(share) * effort)
        mimics = {x.members[0] for x in parts.constraints.values() if x.type == "joint"}
        dofs = [
            x for x in self._dofs if x.joint not in mimics and (x.joint in efforts or not efforts)
        ]
        message = f"{len(dofs)} of type {reading.options.control!r} replace the stage's {model.nu}"
        parts.note("assumed", "actuators", message)
        parts.actuators.clear()
        self.targets.clear()
        motors = [
            Motor(x.joint, x.number, efforts.get(x.joint) or self._rating(x), self._speed_limit(x))
            for x in dofs
        ]
        add_motors(reading.builder, motors, reading.options)


def _servo(kp: float, kd: float, speed: float) -> dict[str, Any]:
    """The simplest of our types with the force kp (target − x) + kd (speed − v)."""
    if kp and kd * speed:
        return {"type": "general", "gain": kp, "bias": (kd * speed, -kp, -kd)}
    if kp:
        return {"type": "position", "kp": kp, "kd": kd}
    return {"type": "velocity", "kd": kd} if kd else {"type": "torque"}


def _site_or_tendon(
    reading: Reading, prim: Prim, sites: dict[Prim, str], tendons: dict[Prim, str]
) -> dict[str, Any]:
    """The arguments of `add_actuator` that say what it drives, if it is one of those."""
    targets, frames = (reading.referred(prim, f"mjc:{name}") for name in ("target", "refSite"))
    if len(targets) == 1 and targets[0] in tendons:
        return {"tendon": tendons[targets[0]]}
    if len(targets) != 1 or {*targets, *frames} - sites.keys() or prim.targets("mjc:sliderSite"):
        return {}
    reference = sites[frames[0]] if frames else None
    axis = prim.array("mjc:gear", [1])
    return {"site": sites[targets[0]], "reference": reference, "axis": axis, "gear": 1.0}
