"""Check the names in a URDF: refuse misspelt ones, and find what is unsupported or repeated."""

from collections.abc import Iterator

from surefoot.formats.urdf.geometry import SHAPES
from surefoot.formats.urdf.reading import Reading, located
from surefoot.formats.xml.spelling import misspellings, near_miss
from surefoot.formats.xml.tree import Element, as_numbers

# The attributes and the children of each element that change the physics.
_PHYSICAL = {
    "robot": ("version", "link joint"),
    "link": ("name", "inertial collision"),
    "inertial": ("", "origin mass inertia"),
    "origin": ("xyz rpy quat_xyzw", ""),
    "mass": ("value", ""),
    "inertia": ("ixx ixy ixz iyy iyz izz", ""),
    "collision": ("", "origin geometry"),
    "geometry": ("", " ".join(SHAPES)),
    "box": ("size", ""),
    "sphere": ("radius", ""),
    "cylinder": ("radius length", ""),
    "capsule": ("radius length", ""),
    "mesh": ("filename scale", ""),
    "joint": ("name type", "parent child origin axis limit dynamics mimic"),
    "parent": ("link", ""),
    "child": ("link", ""),
    "axis": ("xyz", ""),
    "limit": ("lower upper effort velocity", ""),
    "dynamics": ("damping friction", ""),
    "mimic": ("joint multiplier offset", ""),
}
# What other formats call an attribute or a child. One is refused only if URDF's name is missing.
_POSE = "pose xyz rpy pos quat euler"
_OTHER_NAMES = {
    "link": {"inertial": "mass"},
    "inertial": {"origin": f"{_POSE} com"},
    "collision": {"origin": _POSE},
    "joint": {
        "origin": _POSE,
        "limit": "lower upper effort range",
        "dynamics": "damping friction frictionloss",
    },
    "mesh": {"scale": "size scaling"},
    "origin": {
        "xyz": "pos position translation translate trans offset pose x y z",
        "rpy": "euler angles rot rotation orientation axisangle roll pitch yaw r p",
        "quat_xyzw": "quat quaternion quat_wxyz wxyz xyzw q",
    },
    "axis": {"xyz": "axis value dir direction vector pos rpy x y z"},
    "limit": {
        "lower": "min minimum low lo range lower_limit min_position",
        "upper": "max maximum high hi upper_limit max_position",
        "effort": "force torque max_effort max_force max_torque",
        "velocity": "vel speed max_velocity max_vel max_speed",
    },
    "mass": {"value": "mass val kg weight"},
    "inertia": {
        "ixx": "xx diaginertia fullinertia",
        "iyy": "yy",
        "izz": "zz",
        "ixy": "xy yx",
        "ixz": "xz zx",
        "iyz": "yz zy",
    },
    "dynamics": {"damping": "viscous_friction", "friction": "frictionloss coulomb_friction"},
}
_REPEATABLE = ("link", "joint", "collision")
# Where these stand anywhere but in their own parent, a part of the robot is lost.
_PARENTS = {
    "link": "robot",
    "joint": "robot",
    "inertial": "link",
    "collision": "link",
    "mass": "inertial",
}
# Other tools' additions to a <robot> that join links or push them.
_CONNECTIONS = {
    "constraint",
    "loop_joint",
    "force_element",
    "drake:joint",
    "drake:ball_constraint",
    "drake:tendon_constraint",
    "drake:linear_bushing_rpy",
    "drake:linear_spring_damper",
}
_SPRINGS = ("stiffness", "spring_stiffness", "springStiffness")


def check_names(reading: Reading) -> None:
    """Run this first, so that a misspelt name is reported as such and not as a missing one."""
    for element in _physical(reading.robot):
        attributes, children = _names(element)
        _refuse_misspellings(element, attributes, children)
        for stray, what in _unsupported(element):
            reading.unsupported(stray, what)
        for tag in (each for each in children if each not in _REPEATABLE):
            _check_repeats(reading, [child for child in element.children if child.tag == tag])


def _refuse_misspellings(element: Element, attributes: list[str], children: list[str]) -> None:
    """`attributes` and `children` are those of the element's that change the physics."""
    # A misplaced part is unsupported, and a <version> is the robot's own and not URDF's.
    unknown = (x for x in element.children if x.tag not in (*children, *_PARENTS))
    strangers = (x for x in unknown if not near_miss(x.tag, ["version"]))
    others = _OTHER_NAMES.get(element.tag, {})
    for place, message in misspellings(element, attributes, children, strangers, others):
        raise place.error(message)
    lacking = [name for name in attributes if name not in element.attributes]
    if lacking and not children and as_numbers(element.content.replace(",", " ").split()):
        raise element.error(f"numbers between its tags are not read; did you mean {lacking[0]!r}?")


def _check_repeats(reading: Reading, alike: list[Element]) -> None:
    """Report repeated elements that differ from the first, which alone counts, as in ROS."""
    outlines = [[(x.tag, x.attributes) for x in (each, *each.descendants())] for each in alike]
    for other, outline in zip(alike, outlines, strict=True):
        if outline != outlines[0]:
            fault = f"it differs from the <{other.tag}> on line {alike[0].line}"
            reading.repair(other, located(other), fault, "it is left out")


def _names(element: Element) -> tuple[list[str], list[str]]:
    """The attributes and children that change the physics of this particular element."""
    attributes, children = _PHYSICAL[element.tag]
    joint = element.parent if element.tag == "limit" and element.parent else element
    kind = element.tag, joint.attributes.get("type")
    if kind == ("joint", "fixed"):
        children = "parent child origin"
    elif kind in (("joint", "floating"), ("joint", "spherical")):
        children = children.replace("axis", "")
    elif kind == ("limit", "continuous"):
        attributes = "effort velocity"
    elif element.tag == "origin" and element.attributes.keys() & {"rpy", "quat_xyzw"}:
        attributes = "xyz"  # either rotation is enough
    return attributes.split(), children.split()


def _physical(element: Element) -> Iterator[Element]:
    yield element
    tags = _names(element)[1]
    for child in element.children:
        if child.tag in tags:
            yield from _physical(child)


def _unsupported(element: Element) -> Iterator[tuple[Element, str]]:
    for name in _SPRINGS:
        if element.tag == "dynamics" and _is_set(element.attributes.get(name, "")):
            yield element, f"a joint's spring, {name!r},"
    for child in element.children:
        tag = child.tag
        if _PARENTS.get(tag, element.tag) != element.tag:
            yield child, f"a <{tag}> outside a <{_PARENTS[tag]}>"
        elif tag == "include":
            yield child, "what an <include> would add"
        elif element.tag == "robot" and tag in _CONNECTIONS:
            yield child, f"another tool's <{tag}>"
        elif element.tag == "robot" and tag == "gazebo":
            yield from _unsupported_in_gazebo(child)
        elif element.tag == "link" and tag != "collision" and near_miss(tag, ["collision"]):
            yield child, f"a shape in <{tag}>, instead of <collision>,"
        elif element.tag == "link" and tag == "visual":
            yield from _unsupported(child)


def _unsupported_in_gazebo(gazebo: Element) -> Iterator[tuple[Element, str]]:
    for child in gazebo.children:
        if child.tag in ("link", "joint") and child.attributes.get("name") and child.children:
            yield child, f"a {child.tag} that only Gazebo adds"
        elif child.tag in _SPRINGS and _is_set(child.attributes.get("value", child.content)):
            yield child, "a joint's spring"


def _is_set(number: str) -> bool:
    """Whether a text is neither empty nor a zero."""
    return bool(number.strip().strip("+-.0"))
