"""Read joints."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from surefoot.formats.mjcf.elements.passive import has_spring, read_passive, read_soft_limits
from surefoot.formats.mjcf.parse.attributes import Attributes, Span
from surefoot.formats.mjcf.parse.placement import unit
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.pose import ORIGIN, Pose, rotation_vector
from surefoot.model.types import SINGLE_AXIS_JOINTS

Driven: TypeAlias = dict[tuple[str, str], Attributes]  # by the kind and name of a joint or a tendon
_TYPES = {"hinge": "revolute", "slide": "prismatic", "ball": "ball", "free": "free"}


@dataclass(frozen=True)
class FileJoint:
    """A joint of the file, which `floating=False` may have kept out of the model."""

    name: str
    type: str
    attributes: Attributes


def joint_type(joint: Attributes) -> str:
    return "free" if joint.tag == "freejoint" else _TYPES[joint.choice("type", _TYPES, "hinge")]


def force_cap(reading: Reading, driven: Attributes) -> Span | None:
    """A joint's or a tendon's limit on all its actuators together."""
    if driven.tag not in ("fixed", "spatial") and joint_type(driven) not in SINGLE_AXIS_JOINTS:
        return None
    return reading.limits(driven, "actuatorfrcrange", "actuatorfrclimited")


def add_joint(reading: Reading, joint: FileJoint, body: str, frame: Pose) -> None:
    attributes, kind = joint.attributes, joint.type
    limits = reading.limits(attributes, "range", "limited") if kind != "free" else None
    limits = limits if reading.is_on("limit") else None
    passive, armature = read_passive(reading, attributes), attributes.number("armature", 0)
    if reading.options.armature is not None and kind != "free":
        armature = reading.options.armature
    attributes.skip("axis", "pos", "ref", "springref", "range", "limited", "align")
    # The actuators' reader takes these.
    attributes.skip("actuatorfrcrange", "actuatorfrclimited", "actuatorgravcomp")
    anchor = frame.apply(attributes.numbers("pos", 3, ORIGIN)) if kind != "free" else ORIGIN
    radians = reading.settings.of(attributes.element).radians_per_unit
    axis, scale = frame.matrix[:, 2], 0.0
    if kind in SINGLE_AXIS_JOINTS:
        axis = frame.matrix @ unit(attributes, "axis", attributes.numbers("axis", 3, (0, 0, 1)))
        scale = radians if kind == "revolute" else 1.0
        limits = limits and (scale * limits[0], scale * limits[1])
    elif limits:
        limits = 0.0, radians * max(limits)
    if "spring_yield" in passive and kind != "prismatic":
        passive["spring_yield"] *= radians
    rest: Any = scale * attributes.number("springref", 0) + 0.0
    if kind == "free" and (has_spring(passive) or attributes.has("springdamper")):
        pose = reading.parts.bodies[body].pose
        rest = np.r_[pose.position, rotation_vector(pose.rotation)] + 0.0
    reference = scale * attributes.number("ref", 0) + 0.0
    with attributes.in_errors():
        reading.builder.add_joint(
            body,
            kind,
            name=joint.name,
            axis=axis,
            anchor=anchor,
            reference=reference,
            rest=rest,
            limits=limits,
            armature=armature,
            **passive,
            **read_soft_limits(reading, attributes, limits is not None),
        )
    # As in MuJoCo, the default position is the reference even outside the limits.
    reading.parts.joints[joint.name] = replace(reading.parts.joints[joint.name], default=reference)


def narrow_limits(reading: Reading, driven: Driven) -> None:
    """Move each limit inwards by its `margin`, in rad or m, which is where it starts to act.

    This comes after the actuators, since `inheritrange` takes the whole range.
    """
    for (kind, name), attributes in driven.items():
        parts: dict[str, Any] = getattr(reading.parts, f"{kind}s")
        if name not in parts or not (margin := attributes.number("margin", 0)):
            continue
        lower, upper = parts[name].lower + margin, parts[name].upper - margin
        is_ball = kind == "joint" and parts[name].type == "ball"
        if upper > (0 if is_ball else lower):
            parts[name] = replace(parts[name], lower=lower, upper=upper)
        else:
            reading.unsupported(
                attributes.element, "a margin that leaves no range is not supported"
            )
