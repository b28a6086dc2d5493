"""The elastic force of all cloth and solids."""

from collections.abc import Iterator

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Variable,
    argument,
    function,
    loop,
    maximum,
    real,
    scratch,
    when,
    zero,
)
from surefoot.physics.deformable import bending, membranes, tetrahedra
from surefoot.physics.deformable.elements import Elements
from surefoot.physics.deformable.hinges import find_hinges
from surefoot.physics.deformable.vertices import Vertex, Vertices
from surefoot.physics.forces.element import ForceElement, Line, Load, Mode, Slope
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.spatial import Force, Motion
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.solver.nodes import pattern
from surefoot.physics.solver.nodes.stiffness import Stiffness
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import ZERO, Vec3
from surefoot.physics.world import World

KINDS: dict[str, list[type[Elements]]] = {
    "cloth": [membranes.Membranes, bending.Bending],
    "solid": [tetrahedra.Tetrahedra],
}
# The most that an element's deformation gradient may change in a part, and the most that the part's
# own Δv may add to that. Its strain is only linear in Δv.
_TURN, _UNFORESEEN_TURN = 0.9, 0.4


def tables(layout: Layout) -> Tables:
    model, hinges = layout.model, find_hinges(layout)
    stencils = {
        "membranes": model.triangle_vertices,
        "bending": hinges.patches,
        "tetrahedra": model.tetrahedron_vertices,
    }
    found = membranes.tables(layout) | bending.tables(layout, hinges) | tetrahedra.tables(layout)
    return found | pattern.tables(layout, stencils)


def elements_of(world: World, timing: Timing, vertices: Vertices) -> list[Elements]:
    names = sorted(world.features.deformables & KINDS.keys())
    return [kind(world, timing, vertices) for name in names for kind in KINDS[name]]


class Elasticity(ForceElement):
    def __init__(self, world: World, timing: Timing, vertices: Vertices) -> None:
        self._timing, self._vertices, self.stiffness = timing, vertices, Stiffness()
        self._kinds = elements_of(world, timing, vertices)
        for kind in self._kinds:
            kind.prepare(self.stiffness)

    def apply(self, balance: Balance, matrix: NewtonMatrix, mode: Mode | None) -> None:
        self._impulses = self._impulses_for(
            balance.change, matrix.nodes.tension if matrix.nodes else None
        )
        self._vertices.push(self._impulses, balance.load)

    @function
    def aim(self, matrix: NewtonMatrix, mode: Mode, line: Variable[Line]) -> None:
        assert matrix.nodes
        with when(mode.is_careful):
            rates = self._vertices.rates(matrix.motion)
            slope = Variable(Slope(real(0), self.stiffness.along(rates, matrix.nodes.tension)))
            for vertex in loop(0, argument("nvertex")):
                slope.add(Slope(-self._impulses[vertex].dot(rates[vertex]), real(0)))
            line.add(Line(slope.get(), zero(Real)))

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        """The force is nearly linear in Δv, so `aim` has added its whole slope already."""

    def loads(self, dv: Array[Real], change: Array[Motion]) -> Iterator[Load]:
        impulses = self._impulses_for(change, None)
        for vertex in loop(0, argument("nvertex")):
            body = Vertex.at(vertex).body.to_real()
            yield Load(body, self._vertices.position[vertex], Force(ZERO, impulses[vertex]))

    @function
    def goes_too_far(self, change: Array[Motion]) -> Mask:
        """Whether an element turns or strains too much in the part, after this `change`."""
        excess, timing = Variable(real(0)), self._timing
        for rates, time, most in (
            (self._vertices.velocity, timing.h, _TURN),
            (self._vertices.rates(change), timing.rest, _UNFORESEEN_TURN),
        ):
            for kind in self._kinds:
                for square in kind.squared_rates(rates):
                    excess.set(maximum(time * time * square - most * most, excess.get()))
        return excess.get() > 0

    def _impulses_for(self, change: Array[Motion], tension: Array[Real] | None) -> Array[Vec3]:
        changes, impulses = self._vertices.rates(change), scratch(Vec3, "nvertex")
        impulses.clear()
        for kind in self._kinds:
            kind.push(changes, impulses, tension)
        return impulses
