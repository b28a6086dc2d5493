"""The parts that a builder collects, before they become tables."""

from dataclasses import dataclass, field

from surefoot.model.checks import Floats
from surefoot.model.geometry import Geometry
from surefoot.model.pose import Pose
from surefoot.model.report import Action, ReportEntry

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


@dataclass(frozen=True)
class Shape:
    body: str
    type: str
    pose: Pose
    geometry: Geometry
    friction: float
    stiffness: float | None
    dissipation: float
    restitution: float
    group: int
    mask: int


@dataclass(frozen=True)
class Spring:
    bodies: tuple[str, str]
    anchors: Floats  # one in each body's frame
    stiffness: float
    damping: float
    length: float | None  # None is that of the default pose


@dataclass(frozen=True)
class Actuator:
    name: str
    joint: str
    dof: int  # within the joint
    type: str
    kp: float
    kd: float
    effort: float
    velocity_limit: float


@dataclass
class Parts:
    bodies: dict[str, Body] = field(default_factory=dict)  # a parent comes before its children
    joints: dict[str, Joint] = field(default_factory=dict)
    shapes: list[Shape] = field(default_factory=list)
    actuators: dict[str, Actuator] = field(default_factory=dict)
    springs: list[Spring] = field(default_factory=list)
    exclusions: list[tuple[str, str]] = field(default_factory=list)  # of bodies
    report: list[ReportEntry] = field(default_factory=list)

    def note(self, action: Action, subject: str, message: str) -> None:
        self.report.append(ReportEntry(action, subject, message))
