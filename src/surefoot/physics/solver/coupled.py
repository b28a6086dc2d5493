"""Newton's matrix where forces join two moving rigid bodies: a sparse LU factorisation by blocks.

A rigid body on a joint is eliminated as in the articulated-body algorithm, which here also carries
its edges to its parent. A loose one's unknown is its motion in world axes. `ordering.py` has the
plan.
"""

from surefoot.compiler import (
    Array,
    Flag,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
    function,
    lookup,
    loop,
    most,
    own_loop,
    real,
    scratch,
    when,
    where,
    zero,
)
from surefoot.physics.multibody.joints import Joint, Loose, Translational
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix
from surefoot.physics.solver import blocks, krylov
from surefoot.physics.solver.blocks import Matrices, Vectors
from surefoot.physics.solver.ordering import HalfEdge, Ordering, Pivot, node_of
from surefoot.physics.solver.tree import TreeSolver
from surefoot.physics.vectors import IDENTITY, Mat3, Vec3

_LOCKED = 1e15  # kg m²: the inertia that keeps a translational rigid body from turning


class CoupledSolver(TreeSolver):
    def __init__(
        self, kinematics: Kinematics, armature: Array[Real], is_transposed: bool, ordering: Ordering
    ) -> None:
        super().__init__(kinematics, armature, is_transposed)
        self._ordering = ordering
        self._size = size = 3 if kinematics.joint_types == {"translational"} else 6
        self._matrix = Matrices([size] * size, "block_capacity")
        self._contacts = Matrices([size] * size, "edge_capacity")  # about the second end's origin
        self._vectors = Vectors(size, "nrigid")  # loads, and then motions
        # `_reaction` and `_response`, between each dof of a joint and each neighbour.
        self._pushes, self._follows = (lookup(Force, "neighbour_dof_capacity") for _ in range(2))
        self._origins = lookup(Vec3, "nrigid")
        # 1 in a world that has added a slope to an edge. Any other is solved as a tree.
        self._in_use = scratch(Real)
        self._in_use[0] = 1.0
        with when(ordering.given_halves[0] > 0):
            for rigid in loop(0, argument("nrigid")):
                self._origins[rigid] = kinematics.position[rigid]

    @property
    def _uses_edges(self) -> Mask:
        return self._in_use[0] > 0

    def _has_block(self, rigid: Index) -> Mask:
        return self._ordering.has_block(rigid, self._uses_edges)

    def _is_coupled(self, joint: Joint) -> Mask:
        return self._uses_edges & (self._ordering.is_coupled[joint.rigid] > 0)

    @function
    def clear(self) -> None:
        super().clear()
        nothing, ordering = [[real(0)] * self._size] * self._size, self._ordering
        for rigid in loop(1, argument("nrigid")):
            with branch(self._has_block(rigid).any()):
                self._matrix[rigid] = nothing
        # Rows that a world does not use are cleared too, which is quicker than to leave them.
        for row in loop(0, most(where(self._uses_edges, ordering.halves.count, 0))):
            self._matrix[argument("nrigid") + row] = nothing
        for row in loop(0, most(where(self._uses_edges, ordering.given_halves[0] / 2, 0))):
            self._contacts[row] = nothing
        self._in_use[0] = 0.0

    def add_at_contact(self, first: Real, second: Real, edge: Real, slope: SpatialMatrix) -> None:
        """Add a slope for two rigid bodies' relative motion, about the second's origin."""
        rows, first = blocks.rows_of(self._oriented(slope), self._size), node_of(first)
        with when(first == 0):
            self._matrix.add(second, rows)
        with when(first > 0):
            self._contacts.add(edge, rows)
            self._in_use[0] = 1.0

    def add_between(
        self, ends: tuple[Real, Real], edge: Real, arms: tuple[Vec3, Vec3], slope: SpatialMatrix
    ) -> None:
        """Add a slope for two points' relative motion. A static end's share goes to block 0."""
        self._distribute((node_of(ends[0]), node_of(ends[1])), edge, arms, self._oriented(slope))
        self._in_use[0] = 1.0

    def solve(self, residual: Array[Real], wanted: Mask) -> None:
        with branch(uses_edges := (wanted & self._uses_edges).any()):
            self._solve_with_edges(residual, wanted)
        with branch(~uses_edges):
            super().solve(residual, wanted)

    def _has_slope(self, rigid: Index) -> Flag:
        return super()._has_slope(rigid) | self._has_block(rigid).any()

    def _factorise(self) -> None:
        ordering = self._ordering
        with when(self._uses_edges):
            self._distribute_contacts()
        super()._factorise()
        with when(self._uses_edges):
            for number, pivot in ordering.loose if ordering.has_loose else ():
                self._eliminate_loose(pivot, number.to_real() < ordering.eliminated[0])

    @function
    def _distribute_contacts(self) -> None:
        ordering = self._ordering
        for edge in own_loop(ordering.given_halves[0] / 2):
            first, second = (ordering.halves.entries[edge * 2 + k].other for k in (1, 0))
            arms = self._origins[second] - self._origins[first], zero(Vec3)
            slope = blocks.as_spatial(self._contacts[edge])
            self._distribute((first, second), edge.to_real(), arms, slope)

    @function
    def _factorise_general(self, joint: Joint) -> None:
        block = Variable(self._own_block(joint))
        with when(self._has_block(joint.rigid)):
            block.add(blocks.as_spatial(self._matrix[joint.rigid]))
        if isinstance(joint, Loose):
            with when(self._is_coupled(joint)):
                self._matrix[joint.rigid] = self._loose_block(joint, block.get())
            with when(~self._is_coupled(joint)):
                self._eliminate(joint, block.get())
        else:
            self._eliminate(joint, block.get())
            with when(self._uses_edges):
                self._eliminate_edges(joint)

    @function
    def _solve_with_edges(self, residual: Array[Real], wanted: Mask) -> None:
        """A world with no edge in use gets the bits of `TreeSolver.solve`."""
        vectors, size = self._vectors, self._size
        for rigid in loop(1, argument("nrigid")):
            with branch(self._has_block(rigid).any()):
                vectors[rigid] = [real(0)] * size
        for joint in self._kinematics.inward():
            load = Variable(self._loads.received(joint))
            with when(self._uses_edges & self._has_block(joint.rigid)):
                load.add(blocks.as_force(vectors[joint.rigid]))
            if isinstance(joint, Loose):
                with when(self._is_coupled(joint)):
                    own = joint.motion(joint.read(residual))  # its axes are orthonormal
                    whole = load.get() + Force(own.angular, own.linear)
                    vectors[joint.rigid] = blocks.entries(whole, size)
                with when(~self._is_coupled(joint)):
                    self._reduce(joint, residual, load.get())
            else:
                self._reduce(joint, residual, load.get())
                with when(self._uses_edges):
                    self._load_neighbours(joint)
        if self._ordering.has_loose:
            with when(self._uses_edges & (self._ordering.loose.count > 0)):
                self._solve_loose(wanted)
        self.motion[0] = zero(Motion)
        for joint in self._kinematics.outward():
            if isinstance(joint, Loose):
                with when(self._is_coupled(joint)):
                    found = blocks.as_force(vectors[joint.rigid])
                    rates = [axis.dot(found) for axis in joint.axes()]
                    joint.write(self.direction, rates)
                    self.motion[joint.rigid] = joint.motion(rates)
                with when(~self._is_coupled(joint)):
                    self._substitute(joint)
            else:
                with when(self._uses_edges):
                    self._follow_neighbours(joint)
                self._substitute(joint)
            with branch(self._has_block(joint.rigid).any()):
                vectors[joint.rigid] = blocks.entries(self.motion[joint.rigid], size)

    @function
    def _distribute(
        self, ends: tuple[Real, Real], edge: Real, arms: tuple[Vec3, Vec3], slope: SpatialMatrix
    ) -> None:
        between = argument("nrigid").to_real() + 2 * edge
        for k in range(2):
            pushed = slope.pushing_at(arms[k])
            self._add(ends[k], pushed.sensing_at(arms[k]))
            self._add(where(ends[0] > 0, between + k, 0), -pushed.sensing_at(arms[1 - k]))

    def _add(self, block: Real, matrix: SpatialMatrix) -> None:
        self._matrix.add(block, blocks.rows_of(matrix, self._size))

    def _loose_block(self, joint: Joint, block: SpatialMatrix) -> blocks.Matrix:
        for axis, extra in zip(joint.axes(), joint.read(self._on_dof), strict=True):
            along = Force(axis.angular, axis.linear)
            block += SpatialMatrix.outer(extra * along, along)
        if isinstance(joint, Translational):
            block += SpatialMatrix.of(_LOCKED * IDENTITY, zero(Mat3), zero(Mat3))
        return blocks.rows_of(block, self._size)

    def _eliminate_edges(self, joint: Joint) -> None:
        """Take the joint's dofs out of its rigid body's edges, and hand those to the parent."""
        pivot = self._ordering.jointed[joint.rigid]
        for k, half in self._ordering.neighbours(pivot):
            self._eliminate_edge(joint, pivot, k, half)
        for i, _ in self._ordering.neighbours(pivot):
            self._fill_row(joint.dof_count, pivot, i)

    @function
    def _eliminate_edge(self, joint: Joint, pivot: Pivot, k: Real, half: HalfEdge) -> None:
        ordering, matrix, dofs = self._ordering, self._matrix, enumerate(joint.dofs)
        own, other = (blocks.as_spatial(matrix[b]) for b in (half.own_block, half.other_block))
        for (n, dof), axis in reversed(list(zip(dofs, joint.axes(), strict=True))):
            column, row, slot = other @ axis, own.transposed @ axis, _slot(pivot, k, n)
            self._pushes[slot], self._follows[slot] = column, -self._compliance[dof] * row
            own += SpatialMatrix.outer(self._reaction[dof], row)
            other += SpatialMatrix.outer(column, self._response[dof])
        with branch(joint.hangs_on_dofs):
            self._add(ordering.fill(pivot, pivot.degree, k), own.pushing_at(joint.offset))
            self._add(ordering.fill(pivot, pivot.degree + 1, k), other.sensing_at(joint.offset))

    @function
    def _fill_row(self, dofs: int, pivot: Pivot, i: Real) -> None:
        """Join neighbour `i` of an eliminated joint to each of the others."""
        for j, _ in self._ordering.neighbours(pivot):
            terms = (
                SpatialMatrix.outer(
                    self._pushes[_slot(pivot, i, n)], self._follows[_slot(pivot, j, n)]
                )
                for n in range(dofs)
            )
            self._add(self._ordering.fill(pivot, i, j), sum(terms, zero(SpatialMatrix)))

    def _load_neighbours(self, joint: Joint) -> None:
        pivot = self._ordering.jointed[joint.rigid]
        for k, half in self._ordering.neighbours(pivot):
            rates = enumerate(joint.read(self.direction))
            loads = (rate * self._pushes[_slot(pivot, k, n)] for n, rate in rates)
            self._vectors.add(half.other, [*sum(loads, zero(Force))])

    def _follow_neighbours(self, joint: Joint) -> None:
        pivot = self._ordering.jointed[joint.rigid]
        for k, half in self._ordering.neighbours(pivot):
            motion = self._vectors[half.other]
            for n, dof in enumerate(joint.dofs):
                self.direction.add(dof, blocks.dot(self._follows[_slot(pivot, k, n)], motion))

    @function
    def _eliminate_loose(self, pivot: Pivot, fills: Mask) -> None:
        """Factorise a loose rigid body's diagonal block, and update its neighbours' if it `fills`.

        Afterwards the other blocks in its rows are divided by the diagonal one, and negated.
        """
        ordering, matrix = self._ordering, self._matrix
        factors, own_sign = blocks.factorise(matrix[pivot.rigid])
        matrix[pivot.rigid] = factors
        self._sign[0] = own_sign * self._sign[0]
        for j, half in ordering.neighbours(pivot):
            given = blocks.transposed(matrix[half.own_block])
            columns = [blocks.solve(factors, [-x for x in column]) for column in given]
            matrix[half.own_block] = blocks.transposed(columns)
            with when(fills):
                for i, across in ordering.neighbours(pivot):
                    rows = matrix[across.other_block]
                    product = [[blocks.dot(row, column) for column in columns] for row in rows]
                    matrix.add(ordering.fill(pivot, i, j), product)

    @function
    def _solve_loose(self, wanted: Mask) -> None:
        ordering, matrix, vectors = self._ordering, self._matrix, self._vectors
        for number, pivot in ordering.loose:
            alone = blocks.solve(matrix[pivot.rigid], [-x for x in vectors[pivot.rigid]])
            vectors[pivot.rigid] = alone
            with when(number.to_real() < ordering.eliminated[0]):
                for _, half in ordering.neighbours(pivot):
                    rows = matrix[half.other_block]
                    vectors.add(half.other, [blocks.dot(row, alone) for row in rows])
        with when(wanted & (ordering.loose.count > ordering.eliminated[0])):
            krylov.solve_core(ordering, matrix, vectors, self._size)
        for number in loop(0, most(ordering.eliminated[0]), reverse=True):
            with when(number.to_real() < ordering.eliminated[0]):
                pivot = ordering.loose.entries[number]
                for _, half in ordering.neighbours(pivot):
                    rows, motion = matrix[half.own_block], vectors[half.other]
                    vectors.add(pivot.rigid, [blocks.dot(row, motion) for row in rows])


def _slot(pivot: Pivot, neighbour: Real, dof: int) -> Real:
    return 3 * (pivot.first_neighbour + neighbour) + dof
