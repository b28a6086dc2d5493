"""The centre of mass of a body and all that hangs on it. Without a name, that body is the world."""

from collections.abc import Iterator

from surefoot.compiler import (
    Index,
    Real,
    argument,
    branch,
    function,
    loop,
    scratch,
    table,
    zero,
)
from surefoot.physics.jacobians.dof_axes import DofAxes
from surefoot.physics.multibody.spatial import Inertia
from surefoot.physics.outputs.output import Output
from surefoot.physics.sensors.subtrees import DUST, subtree_matter
from surefoot.physics.vectors import Sym3


class _OfSubtree(Output):
    picks, is_of_state = ("body",), True

    @property
    def _root(self) -> int:
        return self.picked[0] if self.picked else 0


class Com(_OfSubtree):
    entry = (3,)

    @function
    def measure(self) -> None:
        self.values[0] = subtree_matter(self.world)[self._root].position


class ComVelocity(_OfSubtree):
    entry = (3,)

    @function
    def measure(self) -> None:
        self.values[0] = subtree_matter(self.world)[self._root].velocity


class ComJacobian(_OfSubtree):
    entry = 3, "nv"

    @function
    def measure(self) -> None:
        world, inertias, total = self.world, scratch(Inertia, "nrigid"), scratch(Real)
        inertias.clear()
        total.clear()
        for body in self._bodies():
            mass = world.parameters["body_mass"][body] + DUST
            moment = mass * world.kinematics.arm(body, world.parameters["body_com"][body])
            inertias.add(world.rigid_bodies.of_body[body], Inertia(mass, moment, zero(Sym3)))
            total.add(0, mass)
        for dof, momentum in DofAxes(world.kinematics).momenta(inertias):
            for row, value in enumerate(momentum):
                self.values[argument("nv") * row + dof] = value / total[0]

    def _bodies(self) -> Iterator[Index]:
        is_inside = scratch(Index, "nbody")
        for body in loop(0, argument("nbody")):
            is_inside[body] = 0
        is_inside[self._root] = 1
        for body in loop(self._root + 1, argument("nbody")):
            is_inside[body] = is_inside[table("body_parent", Index)[body]]
        for body in loop(max(1, self._root), argument("nbody")):
            with branch(is_inside[body] > 0):
                yield body
