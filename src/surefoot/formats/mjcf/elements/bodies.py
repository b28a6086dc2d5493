"""Walk `<worldbody>`: the bodies, and the joints, geoms, sites and cameras on each."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from surefoot.formats.mjcf.elements.cameras import Mounted, add_cameras_and_lights
from surefoot.formats.mjcf.elements.fluids import add_fluid_shapes
from surefoot.formats.mjcf.elements.geoms import Geom, Geoms
from surefoot.formats.mjcf.elements.joints import FileJoint, add_joint, joint_type
from surefoot.formats.mjcf.elements.masses import body_inertial, read_inertial
from surefoot.formats.mjcf.elements.sensed import SensedGeoms
from surefoot.formats.mjcf.elements.visuals import Visuals
from surefoot.formats.mjcf.parse.attributes import Attributes, error_at
from surefoot.formats.mjcf.parse.classes import MAIN
from surefoot.formats.mjcf.parse.placement import read_pose, read_solid
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element
from surefoot.geometry.mass_properties import MassProperties
from surefoot.geometry.pose import Pose
from surefoot.model.builder.parts import WORLD
from surefoot.model.types import SITE_TYPES

_JOINTS = ("joint", "freejoint")


class Placed(NamedTuple):
    """An element of a body, with what the `<frame>`s and bodies around it hand down."""

    element: Element
    frame: Pose
    enclosing: str  # a default class


@dataclass
class Tree:
    """What later stages need and the builder does not keep, by the names of bodies and geoms."""

    poses: dict[str, Pose] = field(default_factory=lambda: {WORLD: Pose()})  # in the world
    inertials: dict[str, MassProperties] = field(default_factory=lambda: {WORLD: MassProperties()})
    elements: dict[str, Element] = field(default_factory=dict)
    joints: list[FileJoint] = field(default_factory=list)
    geoms: dict[str, tuple[str, Geom]] = field(default_factory=dict)  # each with its body
    shapes: dict[str, list[str]] = field(default_factory=dict)  # each geom's, colliding or not
    generators: list[tuple[str, Placed]] = field(default_factory=list)  # flexcomps and composites

    def add_generated(self, reading: Reading, element: Element, bodies: list[str]) -> None:
        """Let the rest of the file refer to the bodies that a flex or a composite has made."""
        for name in bodies:
            body = reading.parts.bodies[name]
            reading.names.add("body", name)
            self.poses[name] = self.poses[body.parent] @ body.pose
            self.inertials[name], self.elements[name] = MassProperties(), element


class TreeReader:
    def __init__(self, reading: Reading, geoms: Geoms, visuals: Visuals) -> None:
        self._reading, self._geoms, self._tree = reading, geoms, Tree()
        self._visuals = visuals
        sensors = reading.section("sensor")
        self._casts_rays = any(each.tag == "rangefinder" for each in sensors)
        self._sensed = SensedGeoms(sensors, reading.settings.fuses_static_bodies)
        self._mounted: list[Mounted] = []
        self._base: Element | None = None

    def read(self) -> Tree:
        content = self._content(self._reading.section("worldbody"), MAIN)
        self._base = self._find_base([each.element for each in content["body"]])
        for misplaced in (*content["joint"], *content["inertial"]):
            raise error_at(misplaced.element, "belongs in a <body>, not in the world")
        self._add_contents(WORLD, content, [self._geoms.read(*each) for each in content["geom"]])
        pending = [(WORLD, each) for each in reversed(content["body"])]
        while pending:
            name, children = self._add_body(*pending.pop())
            pending += [(name, each) for each in reversed(children)]
        add_cameras_and_lights(self._reading, self._mounted)
        # MuJoCo draws only the first object of an OBJ file.
        parts = self._reading.parts
        parts.visuals = [replace(each, first_object=bool(each.mesh)) for each in parts.visuals]
        return self._tree

    def _content(self, elements: list[Element], enclosing: str) -> dict[str, list[Placed]]:
        """Group a body's children by tag. A `<frame>` is replaced by its own children."""
        reading, content = self._reading, defaultdict(list)
        pending = [Placed(element, Pose(), enclosing) for element in reversed(elements)]
        while pending:
            element, frame, enclosing = placed = pending.pop()
            if element.tag != "frame":
                content["joint" if element.tag in _JOINTS else element.tag].append(placed)
                continue
            attributes = reading.open(element)
            attributes.skip("childclass", "scale", "massscale", "scaling")  # applied already
            frame = frame @ read_pose(attributes, reading.settings)
            enclosing = reading.classes.named_by(element, "childclass", enclosing)
            pending += [Placed(child, frame, enclosing) for child in reversed(element.children)]
        return content

    def _find_base(self, tops: list[Element]) -> Element | None:
        """The body that `floating` applies to: the child of the world with the most joints."""
        if self._reading.options.floating and not tops:
            raise error_at(self._reading.root, "floating=True needs a body")
        return max(
            tops, key=lambda top: sum(x.tag in _JOINTS for x in top.descendants()), default=None
        )

    def _add_body(self, parent: str, placed: Placed) -> tuple[str, list[Placed]]:
        reading, tree, element = self._reading, self._tree, placed.element
        body = reading.open(element)
        body.skip("childclass", "fuse")
        name = reading.names.of(body, "body", f"body{len(tree.poses)}")
        enclosing = reading.classes.named_by(element, "childclass", placed.enclosing)
        content = self._content(element.children, enclosing)
        pose = placed.frame @ read_pose(body, reading.settings)
        geoms = [self._geoms.read(*each) for each in content["geom"]]
        given = self._read_inertial(content["inertial"])
        inertial = body_inertial(reading, element, given, geoms, self._geoms)
        if self._is_aligned(element, content, inertial):
            undo = inertial.principal_frame.inverse
            pose = pose @ inertial.principal_frame
            inertial = replace(inertial, frame=Pose(), turn=Pose())
            geoms = [replace(geom, pose=undo @ geom.pose) for geom in geoms]
            for tag in ("site", "camera", "light"):
                content[tag] = [each._replace(frame=undo @ each.frame) for each in content[tag]]
        tree.poses[name], tree.inertials[name] = tree.poses[parent] @ pose, inertial
        tree.elements[name] = element
        is_freed = element is self._base and bool(reading.options.floating)
        with body.in_errors():
            reading.builder.add_body(
                name,
                parent,
                position=pose.position,
                rotation=pose.rotation,
                mass=inertial.mass,
                com=inertial.frame.position,
                inertia=inertial.inertia,
                gravity_compensation=body.number("gravcomp", 0) * reading.has_passive_forces,
                mocap=body.is_true("mocap") and not is_freed,
            )
        add_fluid_shapes(reading, name, inertial, geoms)
        self._sensed.add_body(name, parent)
        self._add_joints(name, body, content["joint"])
        self._add_contents(name, content, geoms)
        return name, content["body"]

    def _is_aligned(
        self, body: Element, content: dict[str, list[Placed]], inertial: MassProperties
    ) -> bool:
        """Whether `align` moves the frame of a free body without children to its inertial one."""
        reading = self._reading
        is_held = body is self._base and reading.options.floating is False
        if len(content["joint"]) != 1 or content["body"] or is_held:
            return False
        element, _, enclosing = content["joint"][0]
        inherited = reading.classes.inherited(element, "joint", enclosing)
        joint = Attributes(element, inherited if element.tag == "joint" else ())
        chosen = joint.choice("align", ("false", "true", "auto"), "auto")
        is_default = reading.settings.of(body).aligns_free_joints
        is_asked = is_default if chosen == "auto" else chosen == "true"
        if not is_asked or joint_type(joint) != "free":
            return False
        if inertial.has_chosen_axes:
            message = "its mesh has equal moments, so it may align with other axes than in MuJoCo"
            reading.note("assumed", body, message)
        return True

    def _read_inertial(self, inertials: list[Placed]) -> MassProperties | None:
        if len(inertials) > 1:
            raise error_at(inertials[1].element, "a body has only one of these")
        for element, frame, _ in inertials:
            return read_inertial(self._reading, self._reading.open(element)).at(frame)
        return None

    def _add_joints(self, name: str, body: Attributes, joints: list[Placed]) -> None:
        reading = self._reading
        floating = reading.options.floating if body.element is self._base else None
        for element, frame, enclosing in joints:
            kind = "joint" if element.tag == "joint" else None  # a <freejoint> takes no defaults
            attributes = reading.open(element, kind, enclosing)
            joint_name = reading.names.of(attributes, "joint", name)
            joint = FileJoint(joint_name, joint_type(attributes), attributes)
            self._tree.joints.append(joint)
            if floating and joint.type != "free":
                raise body.error(
                    "floating=True needs a base that is fixed or free, and not jointed"
                )
            if floating is None or floating or joint.type != "free":
                add_joint(reading, joint, name, frame)
                continue
            reading.mark_read(attributes)
            reading.names.leave_out("joint", joint.name, "was left out by floating=False")
            reading.note("ignored", element, "left out, because floating=False")
        if floating and not joints:
            reading.builder.add_joint(name, "free", name=reading.names.new("joint", "root"))
            reading.note("assumed", body.element, "has a free joint, because floating=True")

    def _add_contents(self, body: str, content: dict[str, list[Placed]], geoms: list[Geom]) -> None:
        reading = self._reading
        for geom, colour in zip(geoms, self._visuals.add(body, geoms), strict=True):
            is_visible = self._visuals.is_visible(geom.attributes) if self._casts_rays else None
            first, is_sensed = len(reading.parts.shapes), self._sensed.has(body, geom.name)
            self._geoms.add_shapes(body, geom, colour, is_visible, is_sensed)
            self._tree.shapes[geom.name] = [shape.name for shape in reading.parts.shapes[first:]]
            self._tree.geoms[geom.name] = body, geom
        for site in content["site"]:
            self._add_site(body, site)
        self._tree.generators += [(body, x) for x in content["flexcomp"] + content["composite"]]
        self._mounted += [(body, *each) for each in content["camera"] + content["light"]]

    def _add_site(self, body: str, placed: Placed) -> None:
        reading = self._reading
        site = reading.open(placed.element, "site", placed.enclosing)
        if (kind := site.choice("type", (*SITE_TYPES, "mesh"), "sphere")) == "mesh":
            reading.note("ignored", site.element, "type 'mesh' is not supported, so it is a sphere")
            kind = "sphere"
        pose, size = read_solid(site, reading.settings, kind)
        pose = placed.frame @ pose
        name = reading.names.of(site, "site", f"site{len(reading.parts.sites)}")
        with site.in_errors():
            reading.builder.add_site(
                name, body, position=pose.position, rotation=pose.rotation, type=kind, size=size
            )
