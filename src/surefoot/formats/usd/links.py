"""Find the rigid bodies, and the one that each prim moves with."""

from dataclasses import dataclass

from surefoot.formats.usd.prim import Prim
from surefoot.formats.usd.reading import Reading
from surefoot.geometry.pose import Pose
from surefoot.model.builder.parts import WORLD


@dataclass(frozen=True, eq=False)
class Link:
    """A rigid body of the stage, or the world."""

    name: str
    prim: Prim | None
    pose: Pose  # in the world, as authored
    is_kinematic: bool = False


class Links:
    def __init__(self, reading: Reading) -> None:
        marked = reading.with_schema("PhysicsRigidBodyAPI")
        enabled = [prim for prim in marked if prim.flag("physics:rigidBodyEnabled", True)]
        names = reading.names("body", enabled)
        self.world = Link(WORLD, None, Pose())
        self.bodies = {
            prim: Link(name, prim, reading.pose(prim), prim.flag("physics:kinematicEnabled", False))
            for prim, name in names.items()
        }

    def owner(self, prim: Prim) -> Link:
        return next((self.bodies[x] for x in prim.lineage() if x in self.bodies), self.world)
