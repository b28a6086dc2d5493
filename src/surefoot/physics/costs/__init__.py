"""The convex costs of the step. A new one is one file and one line of `COSTS`."""

from surefoot.physics.costs.actuators import Actuators
from surefoot.physics.costs.contact import Contact
from surefoot.physics.costs.cost import Cost
from surefoot.physics.costs.dry_friction import DryFriction
from surefoot.physics.costs.limits import Limits
from surefoot.physics.costs.springs import Springs

COSTS: tuple[type[Cost], ...] = (Actuators, Springs, DryFriction, Limits, Contact)
