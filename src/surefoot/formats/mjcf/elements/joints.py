"""Read joints and fixed tendons, which have the same springs, dampers, friction and limits."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.softness import read_softness
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.parse.placement import unit
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.pose import ORIGIN, Pose
from surefoot.model.types import SINGLE_AXIS_JOINTS

_TYPES = {"hinge": "revolute", "slide": "prismatic", "ball": "ball", "free": "free"}


@dataclass(frozen=True)
class FileJoint:
    """A joint of the file, which `floating=False` may have kept out of the model."""

    name: str
    type: str
    attributes: Attributes


class Passive(TypedDict):
    stiffness: float
    damping: float
    friction: float


def joint_type(joint: Attributes) -> str:
    return "free" if joint.tag == "freejoint" else _TYPES[joint.choice("type", _TYPES, "hinge")]


def _read_passive(reading: Reading, attributes: Attributes) -> Passive:
    stiffness = linear_term(reading, attributes, "stiffness")
    if not (stiffness or attributes.has("springdamper")):
        attributes.skip("springyield")
    return Passive(
        stiffness=stiffness,
        damping=linear_term(reading, attributes, "damping"),
        friction=attributes.number("frictionloss", 0) * reading.is_on("frictionloss"),
    )


def _read_soft_limits(reading: Reading, attributes: Attributes, is_limited: bool) -> dict[str, Any]:
    if not is_limited:
        attributes.skip("solreflimit", "solimplimit", "margin")
        return {}
    soft = read_softness(reading, attributes, "{}limit")
    return {f"limit_{name}": value for name, value in soft.items()}


def _polynomial(reading: Reading, attributes: Attributes, name: str) -> Floats:
    """The three terms of "stiffness" or "damping", which are zero if a flag says so."""
    is_on = reading.is_on("spring" if name == "stiffness" else "damper")
    return attributes.leading(name, ORIGIN) * is_on + 0.0


def linear_term(reading: Reading, attributes: Attributes, name: str) -> float:
    linear, *higher = _polynomial(reading, attributes, name).tolist()
    if any(higher):
        reading.go_without(attributes.element, f"only the linear term of {name} is supported")
    if linear < 0:
        reading.go_without(attributes.element, f"a negative {name} is not supported")
    return max(float(linear), 0.0)


def force_cap(reading: Reading, driven: Attributes) -> tuple[float, float] | None:
    """A joint's or a tendon's limit on all its actuators together."""
    if driven.tag != "fixed" and joint_type(driven) not in SINGLE_AXIS_JOINTS:
        return None
    return reading.limits(driven, "actuatorfrcrange", "actuatorfrclimited")


def add_joint(reading: Reading, joint: FileJoint, body: str, frame: Pose) -> None:
    attributes, kind = joint.attributes, joint.type
    limits = reading.limits(attributes, "range", "limited") if kind != "free" else None
    limits = limits if reading.is_on("limit") else None
    passive, armature = _read_passive(reading, attributes), attributes.number("armature", 0)
    if reading.options.armature is not None and kind != "free":
        armature = reading.options.armature
    attributes.skip("axis", "pos", "ref", "springref", "range", "limited", "align")
    attributes.skip("actuatorfrcrange", "actuatorfrclimited")  # the actuators read these
    anchor = frame.apply(attributes.numbers("pos", 3, ORIGIN)) if kind != "free" else ORIGIN
    axis, scale = frame.matrix[:, 2], 0.0
    if kind in SINGLE_AXIS_JOINTS:
        axis = frame.matrix @ unit(attributes, "axis", attributes.numbers("axis", 3, (0, 0, 1)))
        scale = reading.settings.radians_per_unit if kind == "revolute" else 1.0
        limits = limits and (scale * limits[0], scale * limits[1])
    elif limits:
        limits = 0.0, reading.settings.radians_per_unit * max(limits)
    pose = reading.parts.bodies[body].pose
    if kind == "free" and passive["stiffness"] and (pose.position.any() or pose.rotation[1:].any()):
        message = "the stiffness of a free joint is supported only for a body at the origin"
        reading.go_without(attributes.element, message)
        passive["stiffness"] = 0.0
    reference = scale * attributes.number("ref", 0) + 0.0
    with attributes.in_errors():
        reading.builder.add_joint(
            body,
            kind,
            name=joint.name,
            axis=axis,
            anchor=anchor,
            reference=reference,
            rest=scale * attributes.number("springref", 0) + 0.0,
            limits=limits,
            armature=armature,
            **passive,
            **_read_soft_limits(reading, attributes, limits is not None),
        )
    # As in MuJoCo, the default position is the reference even outside the limits.
    reading.parts.joints[joint.name] = replace(reading.parts.joints[joint.name], default=reference)


def narrow_limits(reading: Reading, driven: dict[tuple[str, str], Attributes]) -> None:
    """A limit acts from its `margin` on, in rad or m. `inheritrange` takes the whole range."""
    for (kind, name), attributes in driven.items():
        parts: dict[str, Any] = getattr(reading.parts, f"{kind}s")
        if name not in parts or not (margin := attributes.number("margin", 0)):
            continue
        lower, upper = parts[name].lower + margin, parts[name].upper - margin
        is_ball = kind == "joint" and parts[name].type == "ball"
        if upper > (0 if is_ball else lower):
            parts[name] = replace(parts[name], lower=lower, upper=upper)
        else:
            reading.go_without(attributes.element, "a margin that leaves no range is not supported")


def add_tendons(reading: Reading) -> dict[str, Attributes]:
    """Return those that were added, by name."""
    added = {}
    for number, element in enumerate(reading.section("tendon")):
        tendon = reading.open(element, "tendon")
        name = reading.names.of(tendon, "tendon", f"tendon{number}")
        with reading.if_supported(tendon, exerts_force=_pulls(reading, tendon)):
            if element.tag != "fixed":
                raise UnsupportedError(f"a {element.tag} tendon is not supported")
            _add_fixed(reading, name, tendon)
            added[name] = tendon
        if name not in added:
            reading.names.leave_out("tendon", name, f"is a {element.tag} one that was left out")
    return added


def _pulls(reading: Reading, tendon: Attributes) -> bool:
    """Whether it exerts a force itself. Its actuators and constraints are checked separately."""
    own = tendon.aside()
    return any(
        [
            *(_polynomial(reading, own, name).any() for name in ("stiffness", "damping")),
            own.number("armature", 0),
            own.number("frictionloss", 0) and reading.is_on("frictionloss"),
            reading.is_on("limit") and reading.limits(own, "range", "limited"),
        ]
    )


def _add_fixed(reading: Reading, name: str, tendon: Attributes) -> None:
    terms = [reading.open(child) for child in tendon.element.children if child.tag == "joint"]
    coefficients: dict[str, float] = defaultdict(float)
    for term in terms:
        term.skip("joint", "coef")
    for term in terms:
        coefficients[reading.names.referred(term, "joint", "joint")] += term.number("coef")
    limits, passive = reading.limits(tendon, "range", "limited"), _read_passive(reading, tendon)
    tendon.skip("actuatorfrcrange", "actuatorfrclimited")  # the actuators read these
    lengths = tendon.array("springlength")
    if len(lengths) > 2:
        raise tendon.error("springlength must be one or two numbers")
    if (lengths == -1).all():  # the length with every joint's own spring at rest
        rest = sum(x * reading.parts.joints[joint].rest for joint, x in coefficients.items())
    else:
        rest = float(lengths.mean())
        if passive["stiffness"] and lengths[0] != lengths[-1]:
            message = "a slack range of springlength is not supported"
            passive["stiffness"] = 0.0
            reading.go_without(tendon.element, message, "it has no spring")
    limits = limits if reading.is_on("limit") else None
    soft = _read_soft_limits(reading, tendon, limits is not None)
    reading.builder.add_tendon(name, coefficients, limits=limits, rest=rest, **passive, **soft)
