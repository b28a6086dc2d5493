"""A sparse Cholesky factorisation of each world's own Hessian, for many loose bodies or particles.

A body in a pile has few neighbours, so most are eliminated exactly, with little fill.
"""

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Variable,
    argument,
    detach,
    lookup,
    loop,
    minimum,
    most,
    own_loop,
    real,
    when,
    where,
    zero,
)
from surefoot.physics.coupling import blocks
from surefoot.physics.coupling.blocks import Matrices, Matrix
from surefoot.physics.coupling.core import Core
from surefoot.physics.coupling.links import Coupling, Link, stiffening, turn_stiffening
from surefoot.physics.coupling.ordering import Ordering, Pivot
from surefoot.physics.dynamics import Dynamics
from surefoot.physics.hessian import Hessian, Progress
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.spatial import ArticulatedInertia, Force, Motion
from surefoot.physics.vectors import Mat3, Sym3, Vec3


class Sparse(Coupling):
    """Blocks have a `size` of 6, or of 3 for particles. Then a link's two points may differ."""

    def __init__(
        self, hessian: Hessian, kinematics: Kinematics, dynamics: Dynamics, size: int
    ) -> None:
        super().__init__(hessian, kinematics, dynamics)
        self._size, self._ordering = size, Ordering()
        self._core = Core(self._ordering, size)
        # The links' curvature about the second's origin: for each segment against all that is
        # static, and then for each edge.
        self._joinings = Matrices(range(1, size + 1), "joining_room")
        self._roots = Matrices(range(1, size + 1), "segments")
        self._blocks, self._vectors = (
            Matrices([size] * size, "edge_room"),
            Matrices([size], "segments"),
        )

    def forget_links(self) -> None:
        self._ordering.clear()

    def connect(self, first: Real, second: Real) -> Real:
        row = Variable(detach(second))
        with when((first > 0) & (first < second)):
            row.set(
                argument("segments").to_real() + self._ordering.edge(detach(first), detach(second))
            )
        return row.get()

    def plan(self) -> None:
        self._ordering.plan()

    def clear(self) -> None:
        nothing = blocks.lower([[real(0)] * self._size] * self._size)
        for row in own_loop(argument("segments").to_real() + self._ordering.linked[0]):
            self._joinings[row] = nothing

    def _stiffen(self, link: Link, curvature: Sym3, exact: bool) -> None:
        self._joinings.add(
            link.row, self._lower(stiffening(curvature, link.second_arm, exact=False))
        )

    def _stiffen_turn(self, link: Link, curvature: Sym3) -> None:
        self._joinings.add(link.row, self._lower(turn_stiffening(curvature)))

    def factorise(self) -> Mask:
        self._assemble()
        ordering, least = self._ordering, Variable(real(1))
        for _, pivot in ordering.pivots:
            root, smallest = blocks.cholesky(self._roots[pivot.segment])
            self._roots[pivot.segment] = root
            least.set(minimum(smallest, least.get()))
            for spoke in ordering.spokes_of_pivot(pivot):
                block = [blocks.forwards(root, row) for row in self._blocks[spoke.edge]]
                self._blocks[spoke.edge] = block
                self._roots.add(spoke.other, blocks.lower(_minus_product(block, block)))
            for fill in ordering.fills_of_pivot(pivot):
                rows, columns = self._blocks[fill.rows.edge], self._blocks[fill.columns.edge]
                self._blocks.add(fill.target, _minus_product(rows, columns))
        self._core.gather(self._roots, self._blocks)
        return least.get() > 0

    def solve(self, residual: Array[Real], accuracy: float, wanted: Mask) -> Progress:
        ordering, vectors, kinematics = self._ordering, self._vectors, self._kinematics
        for joint in kinematics.outward():
            load = joint.motion([-each for each in joint.read(residual)])
            vectors[joint.segment] = [blocks.entries(load, self._size)]
        for _, pivot in ordering.pivots:
            half = blocks.forwards(self._roots[pivot.segment], vectors[pivot.segment][0])
            vectors[pivot.segment] = [half]
            for spoke in ordering.spokes_of_pivot(pivot):
                vectors.add(spoke.other, _minus_product([half], self._blocks[spoke.edge]))
        with when(wanted):
            self._core.solve(vectors, accuracy)
        for row in loop(0, most(ordering.pivots.count), reverse=True):
            self._substitute_back(ordering.pivots.entries[row])

        self._hessian.motion[0] = zero(Motion)
        for joint in kinematics.outward():
            motion = self._hessian.motion[joint.segment] = blocks.as_motion(
                vectors[joint.segment][0]
            )
            rates = [axis.dot(Force(motion.angular, motion.linear)) for axis in joint.axes()]
            joint.write(self._hessian.direction, rates)
        return self._hessian.progress(residual)

    def _substitute_back(self, pivot: Pivot) -> None:
        for spoke in self._ordering.spokes_of_pivot(pivot):
            columns = blocks.transposed(self._blocks[spoke.edge])
            self._vectors.add(pivot.segment, _minus_product(self._vectors[spoke.other], columns))
        found = blocks.backwards(self._roots[pivot.segment], self._vectors[pivot.segment][0])
        self._vectors[pivot.segment] = [found]

    def _assemble(self) -> None:
        ordering, size, origins = self._ordering, self._size, lookup(Vec3, "segments")
        for joint in self._kinematics.outward():
            own = self._hessian.of_loose(joint)
            origins[joint.segment] = self._kinematics.position[joint.segment]
            self._roots[joint.segment] = self._joinings[joint.segment]
            self._roots.add(joint.segment, self._lower(own))
        for number, edge in ordering.edges:
            self._blocks[number] = [[real(0)] * size] * size
            with when(number.to_real() < ordering.linked[0]):
                curvature = _as_inertia(self._joinings[number + argument("segments")])
                offset = origins[edge.second] - origins[edge.first]
                # As in `implicit_gradient`, rounding must leave the blocks too stiff, if anything.
                self._roots.add(edge.second, self._lower(curvature.padded()))
                self._roots.add(edge.first, self._lower(curvature.acting_at(offset).padded()))
                block = blocks.between(curvature, offset, size)
                is_upright = ordering.rank(edge.second) > ordering.rank(edge.first)
                pairs = zip(block, blocks.transposed(block), strict=True)
                self._blocks[number] = [
                    [where(is_upright, *xy) for xy in zip(*each, strict=True)] for each in pairs
                ]

    def _lower(self, inertia: ArticulatedInertia) -> Matrix:
        return blocks.lower(blocks.matrix_of(inertia.__matmul__, self._size))


def _minus_product(a: Matrix, b: Matrix) -> Matrix:
    """−a bᵀ."""
    return [[blocks.less(real(0), row, other) for other in b] for row in a]


def _as_inertia(lower: Matrix) -> ArticulatedInertia:
    missing = 6 - len(lower)

    def at(row: int, column: int) -> Real:
        return lower[column - missing][row - missing] if row >= missing else real(0)

    coupling = Mat3(*(Vec3(*(at(row, column) for row in range(3))) for column in range(3, 6)))
    return ArticulatedInertia(Sym3.of(at), coupling, Sym3.of(lambda i, j: at(i + 3, j + 3)))
