"""Read a URDF file's tree of links and joints. `docs/urdf.md` states each rule."""

from collections import defaultdict
from math import inf

from surefoot.formats import repairs
from surefoot.formats.motors import Motor, add_motors
from surefoot.formats.options import Options
from surefoot.formats.self_collision import join_mounted_robots
from surefoot.formats.urdf_links import LinkReader, read_origin
from surefoot.formats.xml_tree import Element
from surefoot.model.builder import SceneBuilder
from surefoot.model.parts import WORLD
from surefoot.model.pose import Pose

_JOINT_TYPES = {
    "fixed": "fixed",
    "revolute": "revolute",
    "continuous": "continuous",
    "prismatic": "prismatic",
    "spherical": "ball",  # Bullet's extension
    "floating": "free",
}


def read_urdf(robot: Element, options: Options) -> SceneBuilder:
    builder = SceneBuilder(self_collision=bool(options.self_collision))
    motors = _Reader(robot, builder, options).read()
    join_mounted_robots(builder.parts)
    repairs.give_every_joint_inertia(builder)
    add_motors(builder, motors, options)
    return builder


class _Reader:
    def __init__(self, robot: Element, builder: SceneBuilder, options: Options) -> None:
        self._robot, self._builder, self._options = robot, builder, options
        self._note = builder.parts.note
        self._motors: list[Motor] = []
        self._links: dict[str, Element] = {}
        self._joint_above: dict[str, Element] = {}
        self._children: dict[str, list[str]] = defaultdict(list)
        self._joint_names = {joint.text("name", "") for joint in robot.all("joint")}

    def read(self) -> list[Motor]:
        self._builder.name = self._robot.text("name", "") or self._robot.path.stem
        self._robot.text("version", "")
        self._connect()
        self._add_links(self._find_root())
        for material in self._robot.all("material"):
            material.skip()
        self._report_unread()
        return self._motors

    def _connect(self) -> None:
        for element in self._robot.children:
            if element.tag.startswith("xacro:"):
                raise element.error("this is a xacro file; run it through xacro first")
        for link in self._robot.all("link"):
            if self._links.setdefault(link.text("name"), link) is not link:
                raise link.error("another link has this name")
        for joint in self._robot.all("joint"):
            parent, child = (joint.one(end).text("link") for end in ("parent", "child"))
            for name in (parent, child):
                if name not in self._links and name != WORLD:
                    raise joint.error(f"there is no link named {name!r}")
            if child == WORLD:
                raise joint.error(f"the link {WORLD!r} is the world, and cannot be a child")
            if self._joint_above.setdefault(child, joint) is not joint:
                raise joint.error(f"link {child!r} has two parents, but a URDF must be a tree")
            self._children[parent].append(child)
        if WORLD in self._children and WORLD not in self._links:
            self._links[WORLD] = Element(
                self._robot.path, self._robot.line, "link", {"name": WORLD}
            )

    def _find_root(self) -> str:
        roots = [name for name in self._links if name not in self._joint_above]
        if len(roots) != 1:
            found = f"{', '.join(map(repr, roots))} have no parent" if roots else "there is none"
            raise self._robot.error(f"needs one root link, but {found}")
        return roots[0]

    def _add_links(self, root: str) -> None:
        links = LinkReader(self._builder, self._options)
        types = self._joint_types(root)
        poses = {WORLD: Pose()}  # in the world, with every joint at zero
        pending = [root]
        while pending:
            name = pending.pop()
            joint = self._joint_above.get(name)
            parent = joint.one("parent").text("link") if joint else WORLD
            pose = read_origin(joint) if joint else Pose()
            poses[name] = poses[parent] @ pose
            if types[name] == "free" and parent != WORLD:
                message = f"floats free of {parent!r}, so it became a child of the world"
                self._note("repaired", f"link {name!r}", message)
                parent, pose = WORLD, poses[name]
            links.add(self._links[name], parent, pose)
            if joint:
                self._add_joint(joint, name, types[name])
            elif types[name] == "free":
                self._builder.add_joint(name, "free", name=self._new_joint_name("root"))
            pending += reversed(self._children[name])
        for name in sorted(self._links.keys() - poses.keys()):
            raise self._joint_above[name].error("is part of a loop, but a URDF must be a tree")

    def _joint_types(self, root: str) -> dict[str, str]:
        """The type of the joint above each link, once `floating` has had its say."""
        types = {root: "fixed"}
        for name, joint in self._joint_above.items():
            if (kind := joint.text("type")) not in _JOINT_TYPES:
                raise joint.error(f"type {kind!r} is not supported, only {', '.join(_JOINT_TYPES)}")
            types[name] = _JOINT_TYPES[kind]
        # A root that does nothing but hold the robot by a floating joint is the world by any name.
        below = self._children[root]
        bases = [name for name in below if types[name] == "free"]
        masses = [each.one("mass").number("value") for each in self._links[root].all("inertial")]
        if root != WORLD and (bases != below or any(masses)):
            bases = []
        if self._options.floating is None or (self._options.floating and bases):
            return types
        if self._options.floating and root == WORLD:
            if [types[name] for name in below] != ["fixed"]:
                raise self._robot.error(
                    "floating=True needs one base link, fixed to the world link"
                )
            bases = below
        for name in bases:
            types[name] = "free" if self._options.floating else "fixed"
            message = f"became {types[name]}, because floating={self._options.floating}"
            self._note("repaired", f"joint above link {name!r}", message)
        if self._options.floating and not bases:
            types[root] = "free"
        return types

    def _new_joint_name(self, name: str) -> str:
        while name in self._joint_names:
            name += "_"
        self._joint_names.add(name)
        return name

    def _add_joint(self, joint: Element, body: str, kind: str) -> None:
        if kind == "fixed":
            for tag in ("axis", "limit", "dynamics"):  # exporters leave these, meaning nothing
                for leftover in joint.all(tag):
                    leftover.skip()
            return
        if not (name := joint.text("name", "")):
            name = self._new_joint_name(f"{body}_joint")
            self._note("repaired", f"joint above link {body!r}", f"has no name; it became {name!r}")
        if kind == "free":
            with joint.blamed():
                self._builder.add_joint(body, kind, name=name)
            return
        axis, dynamics = joint.optional("axis"), joint.optional("dynamics")
        with joint.blamed():
            self._builder.add_joint(
                body,
                kind,
                name=name,
                axis=axis.numbers("xyz", 3, (1, 0, 0)) if axis and kind != "ball" else (1, 0, 0),
                limits=self._read_limits(joint, name)
                if kind in ("revolute", "prismatic")
                else None,
                damping=dynamics.number("damping", 0.0) if dynamics else 0.0,
                friction=dynamics.number("friction", 0.0) if dynamics else 0.0,
                armature=self._options.armature or 0.0,
            )
        if mimic := joint.optional("mimic"):
            message = (
                f"<mimic> of {mimic.text('joint')!r}: the joint moves freely, with no actuator"
            )
            self._note("ignored", f"joint {name!r}", message)
            mimic.skip()
            return
        effort, speed = (self._read_rating(joint, name, key) for key in ("effort", "velocity"))
        dofs = range(3) if kind == "ball" else [None]
        self._motors += [Motor(name, dof, effort, speed) for dof in dofs]

    def _read_limits(self, joint: Element, name: str) -> tuple[float, float] | None:
        subject = f"joint {name!r}"
        if (limit := joint.optional("limit")) is None:
            self._note("assumed", subject, "no <limit>, so it has no limits")
            return None
        lower, upper = limit.bound("lower", 0.0), limit.bound("upper", 0.0)
        if lower > upper or lower == upper == 0:
            self._note("ignored", subject, f"limits from {lower:g} to {upper:g} leave no room")
            return None
        if not lower <= 0 <= upper:
            start = lower if lower > 0 else upper
            self._note("assumed", subject, f"0 is outside its limits, so its default is {start:g}")
        return _unless_vast(lower), _unless_vast(upper)

    def _read_rating(self, joint: Element, name: str, attribute: str) -> float:
        limit = joint.optional("limit")
        value = limit.bound(attribute) if limit else inf
        if value <= 0:
            message = f"{attribute} limit {value:g}, which would leave its motor useless"
            self._note("ignored", f"joint {name!r}", message)
            return inf
        return _unless_vast(value)

    def _report_unread(self) -> None:
        lines = defaultdict(list)
        for what, line in self._robot.unread():
            lines[what].append(line)
        for what, (first, *others) in lines.items():
            more = f" and {len(others)} more" if others else ""
            self._note("ignored", what, f"has no effect (line {first}{more})")


def _unless_vast(limit: float) -> float:
    """Exporters write 1e16 or the largest float for "no limit"."""
    return limit if abs(limit) < 1e12 else limit * inf
