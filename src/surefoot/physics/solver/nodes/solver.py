"""Solve for the nodes and the trees together.

The trees' solver and one for the nodes are each given their own side of every force between them.
Krylov iterations add the rest, and the contacts between vertices. The nodes' solver is a
Gauss-Seidel sweep, or a sparse factorisation in a world that is too stiff for that.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Precision,
    Real,
    Scalar,
    Variable,
    argument,
    branch,
    detach,
    function,
    loop,
    maximum,
    real,
    scratch,
    sqrt,
    table,
    when,
    where,
    zero,
)
from surefoot.compiler.trace import current_precision
from surefoot.physics.deformable.vertices import Vertex, Vertices
from surefoot.physics.multibody.dynamics import add_loads
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix
from surefoot.physics.solver.nodes import gcr
from surefoot.physics.solver.nodes.preconditioners import (
    GaussSeidel,
    SparseLu,
    add_both_ways,
    each_node,
)
from surefoot.physics.solver.nodes.stiffness import Stiffness
from surefoot.physics.solver.tree import TreeSolver
from surefoot.physics.vectors import IDENTITY, TINY, ZERO, Mat3, Vec3

# A preconditioner takes a contact's slope up to this many times the mass that the contact moves.
# More would hide, from the iterations and in float32's rounding, that its sides can move together.
# Against a shape Newton's method is quicker without the limit, so it has one only in a short part.
_MAX_SLOPE, _MAX_SLOPE_ON_SHAPE = 300.0, 1e4
_SHORT_PART = 0.2  # of a step, to which solves that fail shorten it
# The relative error that each solve may leave: for Newton's method, and for a derivative.
_ACCURACY = {Precision.FLOAT32: (0.2, 0.05), Precision.FLOAT64: (1e-3, 1e-3)}


@dataclass
class Stencil:
    """A contact's velocity is a weighted sum of four vertices', less a rigid body's point's."""

    vertices: list[Index]
    weights: list[Real]
    rigid: Index
    arm: Vec3

    def rate(self, velocities: Array[Vec3], motions: Array[Motion]) -> Vec3:
        terms = (
            weight * velocities[x] for x, weight in zip(self.vertices, self.weights, strict=True)
        )
        return sum(terms, -motions[self.rigid].at(self.arm).linear)


class Stencils(Protocol):
    capacity: str

    def listed(self) -> Iterator[Index]:
        """Visit each contact that any world of the block has."""

    def stencil(self, contact: Index) -> Stencil: ...


@dataclass
class Nodes:
    """What the solver needs to know of a part's cloth and solids."""

    vertices: Vertices
    stiffness: Stiffness
    contacts: Stencils
    part_share: Real  # of a step


def _attached() -> Iterator[tuple[Index, Index]]:
    """Visit the vertices that move with a tree, and their rigid bodies."""
    for number in loop(0, argument("attached")):
        vertex = table("attached_vertex", Index)[number]
        yield vertex, Vertex.at(vertex).rigid


def _tree_dofs() -> Iterator[tuple[Index, Index]]:
    """Visit each dof of the trees, with its place among the unknowns, after the vertices'."""
    for number in loop(0, argument("tree_dofs")):
        yield table("tree_dof", Index)[number], argument("nvertex") * 3 + number


def _by_vertex(unknowns: Array[Real]) -> Array[Vec3]:
    return Array(Vec3, unknowns.buffer)


def _on_point(slope: Mat3, arm: Vec3) -> SpatialMatrix:
    return SpatialMatrix.of(zero(Mat3), zero(Mat3), slope).acting_at(arm)


class NodeSolver:
    def __init__(
        self,
        nodes: Nodes,
        kinematics: Kinematics,
        tree: TreeSolver,
        solve_trees: Callable[[Array[Real], Mask], None],
        is_transposed: bool,
        is_for_derivative: bool,
    ) -> None:
        """`solve_trees` leaves its answer in `tree`, which has no nodes."""
        self._nodes, self._kinematics, self._tree = nodes, kinematics, tree
        self._solve_trees, self._is_transposed = solve_trees, is_transposed
        usual = _MAX_SLOPE_ON_SHAPE if is_for_derivative else 1e15
        self._on_shape = where(nodes.part_share < _SHORT_PART, _MAX_SLOPE_ON_SHAPE, usual)
        self._accuracy = _ACCURACY[current_precision()][is_for_derivative]
        self._starts = 12 if is_for_derivative else 4  # a part that fails can be shortened
        self.direction, self.motion = scratch(Real, "nv"), scratch(Motion, "nrigid")
        self.tension, self._diagonal = scratch(Real, "blocks"), scratch(Mat3, "nvertex")
        self._slopes = scratch(Mat3, nodes.contacts.capacity)
        # The share of each slope that the preconditioners have, or 0 unless it joins two unknowns.
        self._shares = scratch(Real, nodes.contacts.capacity)
        self._sweep = GaussSeidel(self._diagonal, self._block, nodes.stiffness.elastic)
        self._lu = SparseLu(self._diagonal, self._block)
        self._has_failed = scratch(Real)
        (mobility := scratch(Real, "unknowns")).clear()
        self._radii = scratch(Real, "unknowns")  # of gyration, or 1 for a dof that slides
        self._radii.clear()
        self.tension.clear()
        stiffness = Variable(real(0))
        for vertex in each_node():
            own = kinematics.rigid_bodies.inverse_moved_mass[Vertex.at(vertex).dof]
            _by_vertex(mobility)[vertex] = Vec3(own, own, own)
            _by_vertex(self._radii)[vertex] = Vec3.of(1, 1, 1)
            block = self._block(vertex)
            stiffness.add(own * (block.x.x + block.y.y + block.z.z))
        self._is_exact = stiffness.get() > table("factor_threshold", Real)[0]
        for dof, place in _tree_dofs():
            rigid, bodies = table("dof_rigid", Index)[dof], kinematics.rigid_bodies
            mass, inertia = bodies.moved_mass[rigid] + TINY, bodies.moved_inertia[rigid] + TINY
            turns = table("dof_turns", Real)[dof] > 0
            radius = self._radii[place] = detach(where(turns, sqrt(inertia / mass), 1))
            mobility[place] = detach(1 / (mass * radius))
        self._mobility = mobility

    @property
    def is_accurate(self) -> Mask:
        """Whether the last `solve` converged."""
        return self._has_failed[0] == 0

    @function
    def clear(self) -> None:
        self.tension.clear()
        self._diagonal.clear()
        for contact in self._nodes.contacts.listed():
            self._shares[contact] = 0.0

    def add_at_contact(self, contact: Index, slope: Mat3) -> None:
        own, slope = self._nodes.contacts.stencil(contact), detach(slope)
        is_alone = own.vertices[0].equals(own.vertices[3])
        moves = own.rigid > argument("nmocap")
        with branch(is_alone & ~moves):
            self._diagonal.add(own.vertices[0], slope)
        with branch(~is_alone | moves):
            squares = [detach(weight * weight) for weight in own.weights]
            pairs = [*zip(own.vertices, squares, strict=True)]
            body_mass = detach(self._kinematics.rigid_bodies.moved_mass[own.rigid])
            mobility = sum((square * self._mobility[x * 3] for x, square in pairs), real(TINY))
            is_one = own.vertices[0].to_real() == own.vertices[3].to_real()
            most = where(is_one, body_mass + TINY, 1 / mobility)
            most *= where(abs(sum(own.weights, real(0))) > 0.5, self._on_shape, _MAX_SLOPE)
            share = most / maximum(slope.x.x + slope.y.y + slope.z.z, most)
            self._shares[contact] = share
            for vertex, square in pairs:
                self._diagonal.add(vertex, (share * square) * slope)
            with branch(moves):
                self._tree.add_on_rigid(own.rigid, _on_point(share * slope, detach(own.arm)))
            self._slopes[contact] = self._oriented(slope)

    @function
    def factorise(self, wanted: Mask) -> None:
        """Call it after every force has added its slope, and before the trees are factorised."""
        for vertex, rigid in _attached():
            slope = self._diagonal[vertex] + self._block(vertex)
            self._tree.add_on_rigid(
                rigid, _on_point(slope, detach(self._nodes.vertices.arm[vertex]))
            )
        for vertex in each_node():
            own = Vertex.at(vertex)
            block = self._block(vertex) + self._kinematics.inertia[own.rigid].mass * IDENTITY
            block += self._tree.linear_slope(own.rigid, own.dof)
            self._diagonal[vertex] = self._oriented(self._diagonal[vertex]) + detach(block)
        with when(wanted & ~self._is_exact):
            self._sweep.factorise()
        with when(wanted & self._is_exact):
            self._lu.factorise()

    @function
    def solve(self, residual: Array[Real], wanted: Mask, tolerance: Scalar) -> None:
        given, answer = scratch(Real, "unknowns"), scratch(Real, "unknowns")
        given.clear()
        for vertex in each_node():
            _by_vertex(given)[vertex] = -Vec3.at(residual, Vertex.at(vertex).dof)
        for dof, place in _tree_dofs():
            given[place] = -residual[dof]
        is_solved = gcr.solve(
            self._apply,
            given,
            self._mobility,
            self._radii,
            answer,
            wanted,
            self._accuracy,
            self._starts,
            tolerance,
        )
        self._has_failed[0] = where(is_solved, 0, 1)
        for vertex in each_node():
            for k, rate in enumerate(_by_vertex(answer)[vertex]):
                self.direction[Vertex.at(vertex).dof + k] = rate
        for dof, place in _tree_dofs():
            self.direction[dof] = answer[place]
        self._kinematics.propagate(self.direction, self.motion)

    def _apply(
        self, given: Array[Real], found: Array[Real], image: Array[Real], wanted: Mask
    ) -> None:
        """Precondition `given` into `found`, and put the matrix times that in `image`.

        The trees are solved for the whole block, so it must not be called under `when`.
        """
        rates, impulses = _by_vertex(found), _by_vertex(image)
        image.copy_from(given)
        found.clear()
        with when(wanted & ~self._is_exact):
            self._sweep.solve(_by_vertex(given), rates, impulses)
        with when(wanted & self._is_exact):
            self._lu.solve(_by_vertex(given), rates)
        (on_dofs := scratch(Real, "nv")).clear()
        for dof, place in _tree_dofs():
            on_dofs[dof] = -given[place]
        self._solve_trees(on_dofs, wanted)
        for vertex, rigid in _attached():
            rates[vertex] = self._tree.motion[rigid].at(self._nodes.vertices.arm[vertex]).linear
        loads = self._join(rates, impulses)
        for vertex, rigid in _attached():
            loads.add(
                rigid, Force(ZERO, impulses[vertex]).acting_at(self._nodes.vertices.arm[vertex])
            )
            rates[vertex] = ZERO
        for vertex in loop(0, argument("nvertex")):
            with branch(Vertex.at(vertex).dof < 0):
                impulses[vertex] = ZERO
        for dof, place in _tree_dofs():
            on_dofs[dof] = given[place]
        add_loads(self._kinematics.without_nodes(), loads, on_dofs)
        for dof, place in _tree_dofs():
            found[place], image[place] = self._tree.direction[dof], on_dofs[dof]

    @function
    def _join(self, rates: Array[Vec3], impulses: Array[Vec3]) -> Array[Force]:
        """Add the blocks that no preconditioner has. Return those on the rigid bodies."""
        loads, contacts = scratch(Force, "nrigid"), self._nodes.contacts
        for rigid in loop(0, argument("tree_bodies")):
            loads[rigid] = zero(Force)
        for number in loop(argument("first_outer_block"), argument("blocks") - 1):
            add_both_ways(number, self._block(number), rates, impulses)
        for contact in contacts.listed():
            with when((share := self._shares[contact]) > 0):
                own, slope = contacts.stencil(contact), self._slopes[contact]
                terms = [w * rates[x] for x, w in zip(own.vertices, own.weights, strict=True)]
                carried = self._tree.motion[own.rigid].at(own.arm).linear
                for k, (vertex, weight) in enumerate(zip(own.vertices, own.weights, strict=True)):
                    others = sum(terms[:k] + terms[k + 1 :], (1 - share) * terms[k] - carried)
                    impulses.add(vertex, weight * (slope @ others))
                on_rigid = -(slope @ sum(terms, (share - 1) * carried))
                loads.add(own.rigid, Force(ZERO, on_rigid).acting_at(own.arm))
        return loads

    def _block(self, number: Index) -> Mat3:
        return self._nodes.stiffness.block(number, self.tension)

    def _oriented(self, slope: Mat3) -> Mat3:
        return slope.transposed if self._is_transposed else slope
