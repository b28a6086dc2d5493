"""The parts that a builder collects, before they become tables."""

import itertools
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from surefoot import checks
from surefoot.checks import Floats, Integers
from surefoot.errors import ArgumentError, ModelError, unknown_name
from surefoot.geometry.pose import UNTURNED, Pose, turn_about
from surefoot.geometry.shapes import Geometry
from surefoot.model.builder.row import Part
from surefoot.model.report import Action, ReportEntry
from surefoot.model.softness import Softness
from surefoot.model.types import SINGLE_AXIS_JOINTS
from surefoot.model.visuals import Visual

WORLD = "world"


@dataclass(frozen=True)
class Body(Part):
    name: str
    parent: str
    pose: Pose
    # What is None comes from the body's shapes.
    mass: float | None
    com: Floats | None
    inertia: Floats | None
    robot: str | None = None  # bodies that share this name pass through one another
    gravity_compensation: float = 0.0
    mocap: bool = False


@dataclass(frozen=True)
class Joint(Part):
    name: str
    body: str
    type: str
    lower: float
    upper: float
    default: float
    damping: float
    armature: float
    stiffness: float
    rest: Any  # one number for all its dofs, or an array with one for each
    reference: float
    softness: Softness  # of its limits


@dataclass(frozen=True)
class Shape(Part):
    name: str  # may be empty
    body: str
    type: str
    pose: Pose
    geometry: Geometry
    friction: float
    torsional_friction: float
    rolling_friction: float
    firmness: float
    margin: float
    softness: Softness
    group: int
    mask: int
    condim: int
    priority: int
    fricmix: str


@dataclass(frozen=True)
class Pair(Part):
    shapes: tuple[str, str]
    friction: Floats  # sliding, torsional and rolling
    margin: float
    softness: Softness


@dataclass(frozen=True)
class Fluid(Part):
    density: float = 0.0
    viscosity: float = 0.0
    wind: tuple[float, ...] = (0.0, 0.0, 0.0)

    @property
    def acts(self) -> bool:
        return bool(self.density or self.viscosity)


@dataclass(frozen=True)
class Ellipsoid(Part):
    body: str
    pose: Pose


@dataclass(frozen=True)
class Spring(Part):
    bodies: tuple[str, str]
    anchors: Floats  # one in each body's frame


@dataclass(frozen=True)
class Wrap(Part):
    name: str
    body: str
    pose: Pose
    type: str


@dataclass(frozen=True)
class Idler(Part):
    wrap: str
    side: str


@dataclass(frozen=True)
class Span(Part):
    tendon: str
    sites: tuple[str, str]
    divisor: float
    wrap: str | None = None
    side: str | None = None  # a site
    spool: str | None = None  # a joint
    turns: float = 0.0
    chain: tuple[Idler, ...] = ()  # the wraps after the first


@dataclass(frozen=True)
class Tendon(Part):
    """A fixed one has only `joints`, and a spatial one only `spans`."""

    name: str
    joints: dict[str, float]
    spans: tuple[Span, ...]
    lower: float
    upper: float
    damping: float
    armature: float
    rest: float | None
    softness: Softness  # of its limits


@dataclass(frozen=True)
class Term(Part):
    tendon: str
    dof: str  # the name of a joint that has one
    coefficient: float


@dataclass(frozen=True)
class Actuator(Part):
    name: str
    joint: str | None
    dof: int  # within the joint
    tendon: str | None  # in the place of a joint
    type: str
    dynamics: str
    sites: tuple[str | None, str | None] = (None, None)
    body: str | None = None
    states: str = ""
    history: int = 0
    law: "Muscle | DcMotor | None" = None

    def references(self) -> dict[str, str]:
        return {"joint": "njoint", "tendon": "ntendon", "sites": "nsite", "body": "nbody"}


@dataclass(frozen=True)
class Muscle(Part):
    pass


@dataclass(frozen=True)
class DcMotor(Part):
    pass


@dataclass(frozen=True)
class Constraint(Part):
    name: str
    type: str
    members: tuple[str, str | None]  # joints, tendons or bodies
    softness: Softness
    # What is None is as in the default pose. A rotation is of the second body in the first.
    first_anchor: Floats = field(default_factory=lambda: np.zeros(3))
    second_anchor: Floats | None = field(default_factory=lambda: np.zeros(3))
    rotation: Floats | None = field(default_factory=lambda: np.array(UNTURNED))
    active: bool = True


@dataclass(frozen=True)
class Site(Part):
    name: str
    body: str
    pose: Pose
    type: str
    camera: str | None = None


@dataclass(frozen=True)
class Camera(Part):
    name: str
    body: str
    pose: Pose
    type: str
    target: str | None  # a body
    mode: str


@dataclass(frozen=True)
class Light(Part):
    name: str
    body: str
    pose: Pose
    type: str
    target: str | None  # a body
    mode: str


class Rays(NamedTuple):
    """A sensor's rays, in its site's frame. Both arrays are (*shape of the reading, 3)."""

    origins: Floats
    directions: Floats


@dataclass(frozen=True)
class Sensor(Part):
    name: str
    type: str
    target: str
    reference: str | None  # a site
    cutoff: float
    rays: Rays | None = None
    taxels: Floats | None = None
    reduce: str = "none"
    interpolation: str = "zoh"


@dataclass(frozen=True)
class Subject(Part):
    sensor: str
    side: int
    type: str
    part: str


@dataclass(frozen=True)
class Deformable(Part):
    """A cable is a row of bodies, its `segments`. Any other has a body for each vertex."""

    name: str
    type: str
    bodies: tuple[str, ...]  # the body that each vertex moves with
    offsets: Floats  # each vertex in its body's frame
    rest: Floats  # each vertex in the shape that has no stress
    elements: Integers  # rows of the vertices
    radius: float
    segments: tuple[str, ...] = ()
    pinned: frozenset[int] = frozenset()
    # For each segment, the rotation of the next one in its frame, when there is no stress.
    rest_turns: tuple[Floats, ...] = ()

    def references(self) -> dict[str, str]:
        return {"bodies": "nbody", "segments": "nbody"}


@dataclass(frozen=True)
class Soil(Part):
    name: str
    cell: float
    group: int
    mask: int


@dataclass(frozen=True)
class Keyframe:
    """Values by the names of joints, actuators and mocap bodies. The others keep their defaults."""

    q: dict[str, Floats]
    v: dict[str, Floats]
    ctrl: dict[str, Floats]
    act: dict[str, Floats]
    mocap: dict[str, Floats]


class Variant(NamedTuple):
    shapes: tuple[Shape, ...]
    body: Body | None  # whose mass, centre of mass and inertia it has, where those are given


class Variants(NamedTuple):
    body: str
    options: tuple[Variant, ...]


@dataclass
class Parts:
    bodies: dict[str, Body] = field(default_factory=dict)  # a parent comes before its children
    joints: dict[str, Joint] = field(default_factory=dict)
    shapes: list[Shape] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    exclusions: list[tuple[str, str]] = field(default_factory=list)  # of bodies
    fluid: Fluid = field(default_factory=Fluid)
    ellipsoids: list[Ellipsoid] = field(default_factory=list)
    springs: list[Spring] = field(default_factory=list)
    tendons: dict[str, Tendon] = field(default_factory=dict)
    wraps: dict[str, Wrap] = field(default_factory=dict)
    actuators: dict[str, Actuator] = field(default_factory=dict)
    constraints: dict[str, Constraint] = field(default_factory=dict)
    sites: dict[str, Site] = field(default_factory=dict)
    sensors: dict[str, Sensor] = field(default_factory=dict)
    subjects: list[Subject] = field(default_factory=list)
    cameras: dict[str, Camera] = field(default_factory=dict)
    lights: dict[str, Light] = field(default_factory=dict)
    deformables: dict[str, Deformable] = field(default_factory=dict)
    soil: Soil | None = None
    keyframes: dict[str, Keyframe] = field(default_factory=dict)
    variants: dict[str, Variants] = field(default_factory=dict)
    visuals: list[Visual] = field(default_factory=list)
    report: list[ReportEntry] = field(default_factory=list)
    timestep: float | None = None  # s: the shortest that a file asks for

    @property
    def shape_names(self) -> set[str]:
        return {shape.name for shape in self.shapes} - {""}

    def note(self, action: Action, subject: str, message: str) -> None:
        self.report.append(ReportEntry(action, subject, message))

    def require_body(self, name: str) -> None:
        if not isinstance(name, str) or name not in self.bodies:
            checks.one_of("body", name, [WORLD, *self.bodies])

    def attachment(self, parent: str, site: str | None, pose: Pose) -> tuple[str, Pose]:
        """The body to attach to, and `pose` in its frame. With a site, `pose` is in the site's."""
        if site is None:
            self.require_body(parent)
            return parent, pose
        if parent != WORLD:
            raise ArgumentError("give a parent or a site, and not both")
        if not isinstance(site, str) or site not in self.sites:
            raise ModelError(unknown_name("site", site, self.sites))
        return self.sites[site].body, self.sites[site].pose @ pose

    def world_pose(self, name: str) -> Pose:
        """A body's pose in the world, with each joint at its default."""
        pose = Pose()
        while name != WORLD:
            local = (body := self.bodies[name]).pose
            for joint in self.joints.values():
                if joint.body == name and (travel := joint.default - joint.reference):
                    axis, anchor = joint.extra["axis"], Pose(joint.extra["anchor"])
                    turn = anchor @ Pose(rotation=turn_about(axis, travel)) @ anchor.inverse
                    local = local @ (turn if joint.type == "revolute" else Pose(travel * axis))
            name, pose = body.parent, local @ pose
        return pose

    def require_single_axis(self, subject: str, joint: str) -> None:
        kind = self.joints[checks.one_of("joint", joint, self.joints)].type
        if kind not in SINGLE_AXIS_JOINTS:
            raise ArgumentError(f"{subject}: joint {joint!r} is {kind}, not revolute or prismatic")

    def require_two_bodies(self, subject: str, first: str, second: str) -> None:
        self.require_body(first)
        self.require_body(second)
        if first == second:
            raise ArgumentError(f"{subject}: the two bodies must differ, but both are {first!r}")


def require_new(what: str, name: str, taken: Container[str]) -> None:
    if not isinstance(name, str) or not name:
        raise ArgumentError(f"a {what}'s name must be a string that is not empty, not {name!r}")
    if name in taken:
        raise ModelError(f"there is already a {what} named {name!r}")


def unused(name: str, taken: Container[str]) -> str:
    """`name` if it is not taken, and else `name` with the first number that makes it new."""
    candidates = (f"{name}_{k}" if k > 1 else name for k in itertools.count(1))
    return next(each for each in candidates if each not in taken)


def checked_stiffness(name: str, value: float | None) -> float | None:
    """None leaves it to the builder. Only `Model.replace` can switch a stiffness off."""
    return None if value is None else checks.positive(name, value)
