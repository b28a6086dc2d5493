"""Check that a URDF's links form one tree, and decide how its base is held."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from surefoot.formats.urdf.reading import XACRO_ADVICE, Reading
from surefoot.formats.xml.tree import Element
from surefoot.geometry.pose import Pose
from surefoot.model.builder.parts import WORLD

MAX_LINKS = 2000

_JOINT_TYPES = {kind: kind for kind in ("fixed", "revolute", "continuous", "prismatic", "planar")}
_JOINT_TYPES |= {"spherical": "ball", "floating": "free"}  # the first is Bullet's extension


class Branch(NamedTuple):
    link: Element
    parent: str
    pose: Pose  # in the parent
    joint: Element | None  # the root has none
    joint_type: str


class Tree:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._robot = reading, reading.robot
        self.links: dict[str, Element] = {}
        self._joint_above: dict[str, Element] = {}
        self._children: dict[str, list[str]] = defaultdict(list)
        self._collect_links()
        self._connect()

    def depth_first(self) -> Iterator[Branch]:
        root = self._find_root()
        types = self._joint_types(root)
        poses = {WORLD: Pose()}  # in the world, with every joint at zero
        pending = [root] if root == WORLD or WORLD not in self.links else [root, WORLD]
        while pending:
            name = pending.pop()
            joint = self._joint_above.get(name)
            parent = joint.one("parent").text("link") if joint else WORLD
            pose = self._reading.origin(joint)
            poses[name] = poses[parent] @ pose
            if joint and types[name] == "free" and parent != WORLD:
                # No repair: the motion is the same, and only the coordinates differ.
                message = f"floats free of {parent!r}, so it became a child of the world"
                self._reading.note("assumed", f"link {name!r}", message)
                parent, pose = WORLD, poses[name]
            yield Branch(self.links[name], parent, pose, joint, types[name])
            pending += reversed(self._children[name])
        if unreached := self.links.keys() - poses.keys():
            joint = self._joint_above[min(unreached)]
            raise joint.error("is part of a loop, but a URDF must be a tree")

    def _collect_links(self) -> None:
        for element in self._robot.descendants():
            # Within <gazebo> and the like, a leftover cannot change the robot.
            is_physical = element.owner.tag in (element.tag, "link", "joint")
            if element.tag.startswith("xacro:") and is_physical:
                raise element.error(f"this is xacro; {XACRO_ADVICE}")
        for link in self._robot.all("link"):
            if self.links.setdefault(link.text("name"), link) is not link:
                first = self.links[link.text("name")]
                raise link.error(f"another link has this name, on line {first.line}")
            if len(self.links) > MAX_LINKS:
                raise link.error(f"is beyond the limit of {MAX_LINKS:,} links")
        if not self.links:
            raise self._robot.error(
                "has no <link>: it is empty, or only defines macros for other files"
            )

    def _connect(self) -> None:
        for joint in self._robot.all("joint"):
            parent, child = (joint.one(end).text("link") for end in ("parent", "child"))
            for name in (parent, child):
                if name not in self.links and name != WORLD:
                    raise joint.error(f"there is no link named {name!r}")
            if child == WORLD:
                raise joint.error(f"the link {WORLD!r} is the world, and cannot be a child")
            if self._joint_above.setdefault(child, joint) is not joint:
                raise joint.error(f"link {child!r} has two parents, but a URDF must be a tree")
            self._children[parent].append(child)
        if WORLD in self._children and WORLD not in self.links:
            self.links[WORLD] = self._robot.synthetic("link", {"name": WORLD})

    def _find_root(self) -> str:
        roots = [name for name in self.links if name not in self._joint_above]
        if len(roots) == 2 and WORLD in roots and not self._children[WORLD]:
            roots.remove(WORLD)
            fault, remedy = "no joint leads to it", f"the root is {roots[0]!r}"
            self._reading.repair(self.links[WORLD], f"link {WORLD!r}", fault, remedy)
        if len(roots) != 1:
            listed = ", ".join(map(repr, roots[:10])) + (", ..." if roots[10:] else "")
            found = f"{listed} have no parent" if roots else "the joints form a loop"
            raise self._robot.error(f"needs one root link, but {found}")
        return roots[0]

    def _joint_types(self, root: str) -> dict[str, str]:
        """The type of the joint above each link, with the option `floating` applied."""
        floating, types = self._reading.options.floating, {WORLD: "fixed", root: "fixed"}
        for name, joint in self._joint_above.items():
            if (kind := joint.text("type")) not in _JOINT_TYPES:
                raise joint.error(f"type {kind!r} is not supported, only {', '.join(_JOINT_TYPES)}")
            types[name] = _JOINT_TYPES[kind]
        # A root that does nothing but hold the robot by a floating joint is the world by any name.
        below = self._children[root]
        bases = [name for name in below if types[name] == "free"]
        if root != WORLD and (bases != below or self._has_mass(root)):
            bases = []
        if floating is None or (floating and bases):
            return types
        if floating and root == WORLD:
            if [types[name] for name in below] != ["fixed"]:
                raise self._robot.error(
                    "floating=True needs one base link, fixed to the world link"
                )
            bases = below
        for name in bases:
            types[name] = "free" if floating else "fixed"
            message = f"became {types[name]}, because floating={floating}"
            self._reading.note("assumed", f"joint above link {name!r}", message)
        if floating and not bases:
            types[root] = "free"
        return types

    def _has_mass(self, link: str) -> bool:
        masses = (mass for each in self.links[link].all("inertial") for mass in each.all("mass"))
        return any(self._reading.number(mass, "value") for mass in masses)
