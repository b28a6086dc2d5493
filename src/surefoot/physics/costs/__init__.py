"""The convex costs of the step. A new one is one file and one line of `COSTS`."""

from surefoot.physics.costs.actuators import Actuators
from surefoot.physics.costs.cost import Cost
from surefoot.physics.costs.dry_friction import DryFriction
from surefoot.physics.costs.joint_springs import JointSprings
from surefoot.physics.costs.limits import Limits
from surefoot.physics.costs.pair_contact import PairContact
from surefoot.physics.costs.plane_contact import PlaneContact
from surefoot.physics.costs.springs import Springs

COSTS: tuple[type[Cost], ...] = (
    Actuators, JointSprings, DryFriction, Limits, Springs, PlaneContact, PairContact
)  # fmt: skip
