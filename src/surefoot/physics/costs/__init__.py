"""The convex costs of the step. A new one is one file and one line of `COSTS`."""

from surefoot.physics.costs.actuators import Actuators, TendonActuators
from surefoot.physics.costs.closures import Closures
from surefoot.physics.costs.cost import Cost
from surefoot.physics.costs.dry_friction import DryFriction, TendonFriction
from surefoot.physics.costs.external import GravityCompensation
from surefoot.physics.costs.followers import JointFollowers, TendonFollowers
from surefoot.physics.costs.joint_springs import JointSprings, TendonSprings
from surefoot.physics.costs.limits import Limits, TendonLimits
from surefoot.physics.costs.pair_contact import PairContact
from surefoot.physics.costs.plane_contact import PlaneContact
from surefoot.physics.costs.springs import Springs

COSTS: tuple[type[Cost], ...] = (
    Actuators, JointSprings, DryFriction, Limits,
    TendonActuators, TendonSprings, TendonFriction, TendonLimits,
    JointFollowers, TendonFollowers, Closures,
    GravityCompensation, Springs, PlaneContact, PairContact,
)  # fmt: skip
