"""The parts that a builder collects, before they become tables."""

from dataclasses import dataclass, field

from surefoot.model.checks import Floats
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
    size: Floats
    vertices: Floats  # of a hull, in units of its size
    friction: float
    stiffness: float | None
    dissipation: float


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
    report: list[ReportEntry] = field(default_factory=list)

    def note(self, action: Action, subject: str, message: str) -> None:
        self.report.append(ReportEntry(action, subject, message))
