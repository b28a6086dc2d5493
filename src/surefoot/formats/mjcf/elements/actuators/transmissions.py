"""Read what an actuator drives, and find the inertia that it meets in the reference pose."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.actuators.force_laws import Law
from surefoot.formats.mjcf.elements.joints import Driven, narrow_limits
from surefoot.formats.mjcf.elements.passive import polynomial
from surefoot.formats.mjcf.elements.reflected_inertia import checked_mobility
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.mass_properties import NEGLIGIBLE
from surefoot.model.analysis.inverse_mass import Mobility
from surefoot.model.analysis.transmissions import actuator_geometry
from surefoot.model.builder.scene import draft
from surefoot.model.default_pose import reference_q
from surefoot.model.model import Model
from surefoot.model.types import JOINT_COORDINATES

TARGETS = ("joint", "jointinparent", "tendon", "site", "cranksite", "body")


class Transmission(NamedTuple):
    kind: str  # "joint", "tendon", "site" or "body"
    name: str
    more: dict[str, Any]  # the other arguments of `add_actuator`
    gear: float = 1.0
    has_length: bool = True

    @property
    def arguments(self) -> dict[str, Any]:
        return {self.kind: self.name, "gear": self.gear, **self.more}

    @property
    def is_scalar(self) -> bool:
        """Whether it is on a tendon, or on a joint with one dof."""
        return self.kind in ("joint", "tendon") and not self.more


def read_transmission(reading: Reading, actuator: Attributes, law: Law) -> Transmission:
    targets = [target for target in TARGETS if actuator.has(target)]
    if len(targets) != 1:
        raise actuator.error(f"needs exactly one of {', '.join(TARGETS)}")
    (target,), gear = targets, actuator.leading("gear", (1, 0, 0, 0, 0, 0))
    kind = {"jointinparent": "joint", "cranksite": "site"}.get(target, target)
    name, more = reading.names.referred(actuator, target, kind), dict[str, Any]()
    if target == "cranksite":
        more["slider"] = reading.names.referred(actuator, "slidersite", "site")
        more["rod_length"] = actuator.number("cranklength")
    elif target == "site" and actuator.has("refsite"):
        more["reference"] = reading.names.referred(actuator, "refsite", "site")
    if law.gain_type == "so3" or kind == "body":
        return Transmission(kind, name, more, has_length=kind != "body")
    if target == "site":
        return Transmission(kind, name, more | {"axis": gear}, has_length=bool(more))
    if kind != "joint" or (count := JOINT_COORDINATES[reading.parts.joints[name].type].v) == 1:
        return Transmission(kind, name, more, float(gear[0]))
    dof, in_parent = int(np.abs(gear[:count]).argmax()), target == "jointinparent"
    is_turned = in_parent and dof >= count - 3
    if np.count_nonzero(gear[:count]) > 1 or is_turned or law.gain_type not in ("fixed", "affine"):
        more = {"axis": gear[:count], "in_parent": in_parent}
        return Transmission(kind, name, more, has_length=count == 3)
    return Transmission(kind, name, {"dof": dof}, float(gear[dof]), has_length=count == 3)


def add_rotor(reading: Reading, actuator: Attributes, drive: Transmission) -> None:
    """An actuator's own damping and armature count as its joint's, through the gear."""
    damping, armature = polynomial(reading, actuator, "damping"), actuator.number("armature", 0)
    if armature < 0:
        raise actuator.error("armature must not be negative")
    if not drive.is_scalar or not (damping.any() or armature):  # MuJoCo ignores them elsewhere
        return
    parts, square = getattr(reading.parts, f"{drive.kind}s"), drive.gear**2
    own, linear = parts[drive.name], max(float(damping[0]), 0.0)
    changes, extra = {"damping": own.damping + square * linear}, dict(own.extra)
    if (rest := damping - [linear, 0, 0]).any():
        extra["damping_polynomial"] = extra.get("damping_polynomial", 0) + square * rest
    if drive.kind == "tendon" or reading.options.armature is None:
        changes["armature"] = own.armature + square * armature
    parts[drive.name] = replace(own, **changes, extra=extra)


class ReferencePose:
    """The actuators' moment arms and inertias at `qpos0`, computed only if a file needs them."""

    def __init__(
        self, reading: Reading, drives: dict[str, tuple[Transmission, Law]], driven: Driven
    ) -> None:
        self._reading, self._drives, self._driven = reading, drives, driven

    def inertia(self, name: str) -> float:
        """The inertia along an actuator. Several axes count by their mean mobility."""
        mobility = float(self._mobility.of_rows(self._arms(name)).mean())
        return 1 / mobility if mobility > NEGLIGIBLE else 0.0

    def acceleration(self, name: str) -> float:
        """MuJoCo's `acc0`."""
        return max(float(self._mobility.accelerations(self._arms(name))[0]), NEGLIGIBLE)

    @cached_property
    def model(self) -> Model:
        """A draft with a plain actuator on each transmission, and limits narrowed by margins."""
        parts, builder = self._reading.parts, self._reading.builder
        kept = parts.actuators, dict(parts.joints), dict(parts.tendons), list(parts.report)
        parts.actuators = {}
        narrow_limits(self._reading, self._driven)
        for name, (drive, law) in self._drives.items():
            servo: dict[str, Any] = {"type": "orientation", "kp": 0}
            own = servo if law.gain_type == "so3" else {}
            builder.add_actuator(name=name, **own, **drive.arguments)
        model = draft(builder)
        parts.actuators, parts.joints, parts.tendons, parts.report = kept
        return model

    def _arms(self, name: str) -> Floats:
        first = self.model.actuator_names.index(name)
        count = 3 if self._drives[name][1].gain_type == "so3" else 1
        return self._all_arms[first : first + count]

    @cached_property
    def _all_arms(self) -> Floats:
        return actuator_geometry(self.model, reference_q(self.model))[1]

    @cached_property
    def _mobility(self) -> Mobility:
        return checked_mobility(self.model)
