"""Read fixed and spatial tendons."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.bodies import Tree
from surefoot.formats.mjcf.elements.passive import polynomial, read_passive, read_soft_limits
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.reading import Reading
from surefoot.model.analysis.tendons import tendon_geometry
from surefoot.model.builder.scene import draft
from surefoot.model.types import SINGLE_AXIS_JOINTS, WRAP_TYPES


def add_tendons(reading: Reading, tree: Tree) -> dict[str, Attributes]:
    """Add the tendons that are supported, and return their attributes by name."""
    added = {}
    elements = [each for each in reading.section("tendon") if each.tag in ("fixed", "spatial")]
    for number, element in enumerate(elements):
        tendon = reading.open(element, "tendon")
        name = reading.names.of(tendon, "tendon", f"tendon{number}")
        with reading.if_supported(tendon, exerts_force=_pulls(reading, tendon)):
            _add_tendon(reading, tree, name, tendon)
            added[name] = tendon
        if name not in added:
            reading.names.leave_out("tendon", name, f"is a {element.tag} one that was left out")
    _rest_with_the_joints(reading)
    return added


def tendon_lengths(reading: Reading, position: str) -> Floats:
    """Each tendon's length, with every hinge and slide at its "reference" or at its "rest"."""
    model = draft(reading.builder)
    q = model.default_q.copy()
    for name, kind, at in zip(
        model.joint_names, model.joint_types, model.joint_q_start, strict=True
    ):
        if kind in SINGLE_AXIS_JOINTS:
            q[at] = getattr(reading.parts.joints[name], position)
    return tendon_geometry(model, q)[0]


def _rest_with_the_joints(reading: Reading) -> None:
    """Give a tendon without a `springlength` the length at which the joints' springs rest."""
    tendons = reading.parts.tendons
    if any(tendon.rest is None for tendon in tendons.values()):
        for name, length in zip(tendons, tendon_lengths(reading, "rest").tolist(), strict=True):
            if tendons[name].rest is None:
                tendons[name] = replace(tendons[name], rest=length)


def _pulls(reading: Reading, tendon: Attributes) -> bool:
    """Whether it exerts a force itself. Its actuators and constraints are checked separately."""
    own = tendon.peek()
    return any(
        [
            *(polynomial(reading, own, name).any() for name in ("stiffness", "damping")),
            own.number("armature", 0),
            own.number("frictionloss", 0) and reading.is_on("frictionloss"),
            reading.is_on("limit") and reading.limits(own, "range", "limited"),
        ]
    )


def _add_tendon(reading: Reading, tree: Tree, name: str, tendon: Attributes) -> None:
    options: dict[str, Any] = {}
    if tendon.tag == "fixed":
        joints = options["joints"] = _read_terms(reading, tendon)
        options["rest"] = sum(x * reading.parts.joints[joint].rest for joint, x in joints.items())
    else:
        options["path"] = _read_path(reading, tree, tendon)
    limits = reading.limits(tendon, "range", "limited")
    tendon.skip("actuatorfrcrange", "actuatorfrclimited")  # the actuators read these
    tendon.skip("tensionref")  # it counts only with capstan friction
    limits = limits if reading.is_on("limit") else None
    options |= read_passive(reading, tendon) | _read_spring_length(tendon)
    options |= read_soft_limits(reading, tendon, limits is not None)
    reading.builder.add_tendon(
        name, limits=limits, armature=tendon.number("armature", 0), **options
    )


def _read_spring_length(tendon: Attributes) -> dict[str, Any]:
    if len(lengths := tendon.array("springlength")) > 2:
        raise tendon.error("springlength must be one or two numbers")
    if (lengths == -1).all():
        return {}
    lower, upper = lengths[[0, -1]].tolist()
    if lower > upper:
        raise tendon.error(f"springlength must not fall, but goes from {lower:g} to {upper:g}")
    if tendon.tag == "spatial" and lower == 0 < upper:
        return {"rest": upper, "cable": True}
    return {"rest": upper, "slack": upper - lower}


def _read_terms(reading: Reading, tendon: Attributes) -> dict[str, float]:
    terms = [reading.open(child) for child in tendon.element.children if child.tag == "joint"]
    coefficients: dict[str, float] = defaultdict(float)
    for term in terms:
        term.skip("joint", "coef")
    for term in terms:
        coefficients[reading.names.referred(term, "joint", "joint")] += term.number("coef")
    return coefficients


def _read_path(reading: Reading, tree: Tree, tendon: Attributes) -> list[Any]:
    """A spatial tendon's sites, wraps and pulleys, as the `path` of `add_tendon`."""
    tags = ("site", "geom", "pulley")
    stops = [reading.open(child) for child in tendon.element.children if child.tag in tags]
    for stop in stops:
        stop.skip("site", "geom", "sidesite", "turns", "divisor")
        if stop.number("capstan", 0) and reading.is_on("frictionloss"):
            reading.unsupported(stop.element, "capstan friction is not supported")
    path: list[Any] = []
    for stop in stops:
        if stop.tag == "site":
            path.append(reading.names.referred(stop, "site", "site"))
        elif stop.tag == "pulley":
            path.append(stop.number("divisor"))
        elif stop.has("turns"):
            if stop.has("sidesite"):
                raise stop.error("a geom with turns can have no sidesite")
            path.append((_wrap(reading, tree, stop), stop.number("turns")))
        else:
            has_side = stop.has("sidesite")
            side = reading.names.referred(stop, "sidesite", "site") if has_side else None
            path.append((_wrap(reading, tree, stop), side))
    return path


def _wrap(reading: Reading, tree: Tree, stop: Attributes) -> str:
    """A geom gets a wrap of its own name when a tendon first asks for it."""
    if (name := reading.names.referred(stop, "geom", "geom")) not in reading.parts.wraps:
        body, geom = tree.geoms[name]
        if geom.kind not in WRAP_TYPES:
            raise stop.error(f"geom {name!r} must be a sphere or a cylinder")
        position, rotation = geom.pose.position, geom.pose.rotation
        reading.builder.add_wrap(
            name, body, str(geom.kind), geom.size[0], position=position, rotation=rotation
        )
    return name
