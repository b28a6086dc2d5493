"""Read a URDF joint: its axes, limits, losses and motor."""

from math import inf
from typing import Any

import numpy as np

from surefoot import checks
from surefoot.checks import Floats
from surefoot.formats.adjust.motors import Motor
from surefoot.formats.urdf.mimics import couple_mimics
from surefoot.formats.urdf.reading import Reading
from surefoot.formats.xml.tree import Element

_DEFAULT_AXIS = (1.0, 0.0, 0.0)
_ENDS = ("lower", "upper")


class JointReader:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._builder = reading, reading.builder
        self._names = {joint.text("name", "") for joint in reading.robot.all("joint")}
        self._driven: dict[str, Element] = {}  # the element that each joint of the model is from
        self._fixed: set[str] = set()

    def add(self, joint: Element | None, body: str, kind: str) -> None:
        if joint is None:
            if kind == "free":
                self._builder.add_joint(body, kind, name=self._new_name("root"))
            return
        name = joint.text("name", "")
        if kind == "fixed":
            self._fixed.add(name)
            for tag in ("axis", "limit", "dynamics"):  # exporters leave these, meaning nothing
                for leftover in joint.all(tag):
                    leftover.skip()
            return
        if not name:
            name = self._new_name(f"{body}_joint")
            subject = f"joint above link {body!r}"
            self._reading.repair(
                joint, subject, "it has no name", f"it is named {name!r}", cosmetic=True
            )
        if kind in ("free", "planar", "ball"):
            self._refuse_stops(joint)
        with joint.in_errors():
            if kind == "free":
                self._builder.add_joint(body, kind, name=name, **self._damping_and_friction(joint))
            elif kind == "planar":
                self._add_planar(joint, body, name)
            else:
                axis = np.array(_DEFAULT_AXIS) if kind == "ball" else self._axis(joint)
                limits = self._limits(joint, name) if kind in ("revolute", "prismatic") else None
                self._add_driven(joint, body, kind, name, axis, limits)

    def finish(self) -> list[Motor]:
        """Couple the mimic joints, which may come before their drivers. The others get motors."""
        mimics = couple_mimics(self._reading, self._driven, self._fixed)
        motors = []
        for name, element in self._driven.items():
            joint = self._builder.parts.joints[name]
            if name in mimics:
                continue
            if joint.default:
                whose = "its limits" if not joint.lower <= 0 <= joint.upper else "a mimic's limits"
                message = f"0 is outside {whose}, so its default is {joint.default:g}"
                self._reading.note("assumed", f"joint {name!r}", message)
            effort, speed = (self._rating(element, name, key) for key in ("effort", "velocity"))
            dofs = range(3) if joint.type == "ball" else [None]
            motors += [Motor(name, dof, effort, speed) for dof in dofs]
        return motors

    def _new_name(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def _add_planar(self, joint: Element, body: str, name: str) -> None:
        normal = checks.unit("axis", self._axis(joint), 3)
        # The slides are x and y for the normal z, y and z for x, and z and x for y.
        first = np.roll(np.eye(3)[np.abs(normal).argmax()], 1)
        first -= (first @ normal) * normal
        names = [self._new_name(f"{name}_{suffix}") for suffix in ("x", "y", "turn")]
        kinds = "prismatic", "prismatic", "revolute"
        axes = first, np.cross(normal, first), normal
        for kind, each, axis in zip(kinds, names, axes, strict=True):
            self._add_driven(joint, body, kind, each, axis, None)
        message = f"is planar, so it became two slides and a hinge: {', '.join(names)}"
        self._reading.note("assumed", f"joint {name!r}", message)

    def _add_driven(
        self,
        joint: Element,
        body: str,
        kind: str,
        name: str,
        axis: Floats,
        limits: tuple[float, float] | None,
    ) -> None:
        self._builder.add_joint(
            body,
            kind,
            name=name,
            axis=axis,
            limits=limits,
            armature=self._reading.options.armature or 0.0,
            **self._damping_and_friction(joint),
        )
        self._driven[name] = joint

    def _damping_and_friction(self, joint: Element) -> dict[str, Any]:
        if (dynamics := joint.optional("dynamics")) is None:
            return {}
        return {name: self._reading.number(dynamics, name, 0.0) for name in ("damping", "friction")}

    def _refuse_stops(self, joint: Element) -> None:
        """Refuse limits and mimics on a joint with several axes, where they are not simulated."""
        kind = joint.text("type")
        if limit := joint.optional("limit"):
            lower, upper = (self._reading.bound(limit, end, 0.0) for end in _ENDS)
            if lower < upper and (lower, upper) != (-inf, inf):
                self._reading.unsupported(limit, f"the range of a {kind} joint")
        if kind == "floating" and (mimic := joint.optional("mimic")):
            self._reading.unsupported(mimic, "a floating joint that mimics another")

    def _axis(self, joint: Element) -> Floats:
        if (axis := joint.optional("axis")) is None:
            return np.array(_DEFAULT_AXIS)
        if "xyz" not in axis.attributes:
            subject = f"joint {joint.text('name', '')!r}"
            self._reading.repair(axis, subject, "its <axis> has no xyz", "it is the x axis")
        return self._reading.numbers(axis, "xyz", 3, _DEFAULT_AXIS)

    def _limits(self, joint: Element, name: str) -> tuple[float, float] | None:
        subject, remedy = f"joint {name!r}", "it has no limits"
        if (limit := joint.optional("limit")) is None:
            self._reading.repair(joint, subject, "it has no <limit>", "it moves without limits")
            return None
        if self._reading.version >= (1, 2) and len(limit.attributes.keys() & _ENDS) == 1:
            raise limit.error("needs both lower and upper, which have no default in URDF 1.2")
        lower, upper = (self._reading.bound(limit, end, 0.0) for end in _ENDS)
        if lower > upper or lower == upper == 0:
            fault = f"limits from {lower:g} to {upper:g} leave no room"
            self._reading.repair(limit, subject, fault, remedy)
            return None
        return lower, upper

    def _rating(self, joint: Element, name: str, attribute: str) -> float:
        """The "effort" or "velocity" limit of a joint's motor."""
        if (limit := joint.optional("limit")) is None:
            return inf
        if (value := self._reading.bound(limit, attribute)) > 0:
            return value
        fault = f"the {attribute} limit {value:g} would leave its motor useless"
        self._reading.repair(limit, f"joint {name!r}", fault, "it has no such limit")
        return inf
