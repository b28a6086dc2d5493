"""The parts that a builder collects, before they become tables."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError, ModelError
from surefoot.geometry.pose import Pose
from surefoot.geometry.shapes import Geometry
from surefoot.model.report import Action, ReportEntry
from surefoot.model.softness import Softness
from surefoot.model.visuals import Visual

WORLD = "world"


@dataclass(frozen=True)
class Body:
    name: str
    parent: str
    pose: Pose
    # What is None comes from the body's shapes.
    mass: float | None
    com: Floats | None
    inertia: Floats | None
    robot: str | None = None  # bodies that share this name pass through one another
    gravity_compensation: float = 0.0


@dataclass(frozen=True)
class Joint:
    name: str
    body: str
    type: str
    axis: Floats
    lower: float
    upper: float
    default: float
    damping: float
    armature: float
    friction: float
    stiffness: float
    rest: float
    limit_stiffness: float | None
    anchor: Floats
    reference: float
    softness: Softness  # of its limits


@dataclass(frozen=True)
class Shape:
    name: str  # may be empty
    body: str
    type: str
    pose: Pose
    geometry: Geometry
    friction: float
    torsional_friction: float
    rolling_friction: float
    stiffness: float | None
    firmness: float
    dissipation: float
    restitution: float
    margin: float
    softness: Softness
    solmix: float
    impratio: float
    group: int
    mask: int
    condim: int
    priority: int
    colour: Floats | None
    visible: bool


@dataclass(frozen=True)
class Pair:
    shapes: tuple[str, str]
    friction: Floats  # sliding, torsional and rolling
    margin: float
    softness: Softness


@dataclass(frozen=True)
class Spring:
    bodies: tuple[str, str]
    anchors: Floats  # one in each body's frame
    stiffness: float
    damping: float
    length: float | None  # None is that of the default pose


@dataclass(frozen=True)
class Tendon:
    name: str
    joints: dict[str, float]
    lower: float
    upper: float
    damping: float
    friction: float
    stiffness: float
    rest: float | None  # None is the length in the default pose
    limit_stiffness: float | None
    softness: Softness  # of its limits


@dataclass(frozen=True)
class Actuator:
    name: str
    joint: str | None
    dof: int  # within the joint
    tendon: str | None  # in the place of a joint
    type: str
    kp: float
    kd: float
    effort: float
    velocity_limit: float
    gear: float
    gain: Floats
    bias: Floats
    ctrl_limits: tuple[float, float]
    force_limits: tuple[float, float]
    dynamics: str
    time_constant: float
    act_limits: tuple[float, float]


@dataclass(frozen=True)
class Constraint:
    name: str
    type: str
    members: tuple[str, str | None]  # joints, tendons or bodies
    stiffness: float | None
    coefficients: Floats
    # What is None is as in the default pose.
    first_anchor: Floats
    second_anchor: Floats | None
    rotation: Floats | None  # of the second body in the first
    softness: Softness
    torque_scale: float = 1.0


@dataclass(frozen=True)
class Site:
    name: str
    body: str
    pose: Pose
    type: str
    size: Floats


class Rays(NamedTuple):
    """In a site's frame. Both have the shape of the reading, and then 3."""

    origins: Floats
    directions: Floats


@dataclass(frozen=True)
class Sensor:
    name: str
    type: str
    target: str
    reference: str | None  # a site
    cutoff: float
    rays: Rays | None = None


@dataclass(frozen=True)
class Keyframe:
    """Values by the names of joints and actuators. The others keep their defaults."""

    q: dict[str, Floats]
    v: dict[str, Floats]
    ctrl: dict[str, Floats]
    act: dict[str, Floats]


@dataclass
class Parts:
    bodies: dict[str, Body] = field(default_factory=dict)  # a parent comes before its children
    joints: dict[str, Joint] = field(default_factory=dict)
    shapes: list[Shape] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    exclusions: list[tuple[str, str]] = field(default_factory=list)  # of bodies
    springs: list[Spring] = field(default_factory=list)
    tendons: dict[str, Tendon] = field(default_factory=dict)
    actuators: dict[str, Actuator] = field(default_factory=dict)
    constraints: dict[str, Constraint] = field(default_factory=dict)
    sites: dict[str, Site] = field(default_factory=dict)
    sensors: dict[str, Sensor] = field(default_factory=dict)
    keyframes: dict[str, Keyframe] = field(default_factory=dict)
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
