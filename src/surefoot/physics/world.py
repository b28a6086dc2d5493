"""`World`: all that the stages of a step share."""

from surefoot.compiler import Array, Mask, Real, Scalar, scratch
from surefoot.model.model import Model
from surefoot.physics.activation import Activation
from surefoot.physics.bounce import Bounce
from surefoot.physics.clock import Clock
from surefoot.physics.collision.detection import Collision
from surefoot.physics.collision.shapes import Shapes
from surefoot.physics.coupling.dense import Dense
from surefoot.physics.coupling.iterative import Iterative
from surefoot.physics.coupling.links import Coupling
from surefoot.physics.coupling.ordering import Ordering
from surefoot.physics.coupling.sparse import Sparse
from surefoot.physics.coupling.ties import TiedHessian
from surefoot.physics.dynamics import Dynamics
from surefoot.physics.features import Features
from surefoot.physics.hessian import Hessian, Progress
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.lines import Dofs, Lines, Tendons
from surefoot.physics.parameters import Segments, read_parameters
from surefoot.physics.relay import Relay


class World:
    """Each member owns the arrays that it writes. The others only read them, or add to them."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.parameters = read_parameters()
        self.segments = Segments(self.parameters)
        self.shapes = Shapes(self.segments, self.parameters)
        self.kinematics = Kinematics(self.segments, features.joint_types)
        self.clock = Clock(self.kinematics)
        self.collision = Collision(self.kinematics, self.shapes, self.clock, features)
        self.dynamics = Dynamics(self.kinematics, self.parameters)
        armature, gravity = self.parameters["joint_armature"], self.parameters["gravity"]
        self.ties = TiedHessian(self.kinematics, armature) if features.has_ties else None
        self.hessian = self.ties or Hessian(self.kinematics, armature)
        self.coupling = self._make_coupling()
        self.bounce = Bounce(self.kinematics, self.clock, gravity) if features.bounces else None
        self.ctrl = scratch(Real, "nu")
        self.activation = Activation(self.ctrl, self.parameters, features)
        self.state = {"q": self.kinematics.q, "v": self.kinematics.v, "act": self.activation.act}
        self.state["q_remainder"] = scratch(Real, "nq")  # what rounding left out of q; no gradient
        self.dv = scratch(Real, "nv")  # the unknown: the change in v over a part
        self.tendons = Tendons(self.kinematics, self.parameters) if self.ties else None
        dofs = Dofs(self.kinematics, self.dynamics, self.hessian, self.dv)
        self.lines: dict[str, Lines] = {"joint": dofs}
        if self.tendons:
            self.lines["tendon"] = self.tendons

    def _make_coupling(self) -> Coupling | None:
        features, members = self.features, (self.hessian, self.kinematics, self.dynamics)
        if features.coupling == "sparse":
            return Sparse(*members, size=6 if "free" in features.joint_types else 3)
        if features.coupling == "iterative":
            return Iterative(*members, has_turns=features.has_spin_friction)
        return Dense(*members) if features.coupling else None

    @staticmethod
    def sizes(room: int, model: Model) -> Tables:
        """The sizes that follow from the `room` for each world's contacts."""
        links, segments = room + model.nspring, len(model.joint_types) + 1
        sizes = {"room": room, "room_and_one": room + 1, "link_room": links}
        return {**sizes, "joining_room": links + segments, **Ordering.sizes(links, segments)}

    @staticmethod
    def tables(layout: Layout) -> Tables:
        return (
            layout.tables()
            | Kinematics.tables(layout)
            | Relay.tables(layout)
            | Collision.tables(layout)
            | Activation.tables(layout)
            | Tendons.tables(layout)
            | TiedHessian.tables(layout)
            | Dense.tables(layout)
            | Ordering.tables(layout)
        )

    def begin_part(self) -> None:
        """Forget the last part's links and ties."""
        if self.coupling:
            self.coupling.forget_links()
        if self.ties and self.tendons:
            self.ties.forget_ties()
            self.tendons.update()
            self.tendons.describe(self.ties)

    def begin_residual(self, h: Scalar, *, is_instant: bool = False) -> None:
        self.hessian.reset()
        if self.coupling:
            self.coupling.clear()
        if self.tendons:
            self.tendons.begin(self.dv)
        self.dynamics.begin(self.dv, h, is_instant=is_instant)

    def finish_residual(self) -> None:
        if self.ties and self.tendons:
            self.tendons.finish(self.dynamics.residual, self.ties)
        self.dynamics.finish()

    def find_direction(self, accuracy: float, wanted: Mask) -> tuple[Mask, Progress]:
        """`finish_residual`, `factorise` and `solve`, which a plain tree does in one sweep."""
        if not (self.coupling or self.ties):
            return self.hessian.factorise_and_solve(self.dynamics.residual, self.dynamics.load)
        self.finish_residual()
        is_definite = self.factorise()
        return is_definite, self.solve(self.dynamics.residual, accuracy, wanted & is_definite)

    def factorise(self) -> Mask:
        return (self.coupling or self.hessian).factorise()

    def solve(self, residual: Array[Real], accuracy: float, wanted: Mask) -> Progress:
        """Find `hessian.direction`. Only coupled worlds need the `accuracy`; others are exact."""
        if self.coupling:
            return self.coupling.solve(residual, accuracy, wanted)
        return self.hessian.solve(residual)
