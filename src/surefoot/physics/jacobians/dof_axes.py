"""Dense matrices with a column for each dof: Jacobians of points and of centres of mass, and M."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Flag,
    Index,
    Real,
    argument,
    branch,
    function,
    loop,
    scratch,
    table,
)
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Inertia, Motion
from surefoot.physics.vectors import ZERO, Vec3


@dataclass(slots=True)
class _Subtree:
    """The range that a rigid body and all that hangs on it take in a depth-first walk."""

    first: Index
    end: Index


class DofAxes:
    """Each dof's motion at a unit rate, at the pose of some `Kinematics`."""

    @function
    def __init__(self, kinematics: Kinematics) -> None:
        self._kinematics, self._axes = kinematics, scratch(Motion, "nv")
        # From the root of its tree, so that levers keep their digits far from the world's origin.
        self._origins = scratch(Vec3, "nrigid")
        self._origins[0] = ZERO
        for joint in kinematics.outward():
            self._origins[joint.rigid] = self._origins[joint.parent] + joint.offset
            for dof, axis in zip(joint.dofs, joint.axes(), strict=True):
                self._axes[dof] = axis

    @staticmethod
    def tables(layout: Layout) -> Tables:
        parents, count = layout.rigid_parent, layout.rigid_bodies
        sizes, first, taken = np.ones(count, int), np.zeros(count, int), np.ones(count, int)
        for rigid in range(count - 1, 0, -1):
            sizes[parents[rigid]] += sizes[rigid]
        for rigid in range(1, count):
            first[rigid] = first[parents[rigid]] + taken[parents[rigid]]
            taken[parents[rigid]] += sizes[rigid]
        return {"rigid_span": np.c_[first, first + sizes]}

    def columns(self, rigid: Index, arm: Vec3) -> Iterator[tuple[Index, Motion]]:
        """Visit each dof that moves a rigid body, with the motion of the point at `arm`."""
        for dof, own in self._dofs():
            with branch(_carries(own, rigid)):
                yield dof, self._axes[dof].at(self._origins[rigid] - self._origins[own] + arm)

    def write_jacobian(self, rigid: Index, arm: Vec3, target: Array[Real], start: Index) -> None:
        """Fill in a (6, nv) matrix of zeros, whose linear rows come first."""
        for dof, motion in self.columns(rigid, arm):
            for row, value in enumerate((*motion.linear, *motion.angular)):
                target[start + argument("nv") * row + dof] = value

    def momenta(self, inertias: Array[Inertia]) -> Iterator[tuple[Index, Vec3]]:
        """Visit each dof, with the linear momentum that its unit rate gives these inertias.

        They are one for each rigid body, and are overwritten.
        """
        self._add_up(inertias)
        for dof, rigid in self._dofs():
            yield dof, (inertias[rigid] @ self._axes[dof]).linear

    @function
    def write_mass_matrix(self, armature: Array[Real], target: Array[Real]) -> None:
        """Fill in an (nv, nv) matrix of zeros, by the composite-rigid-body algorithm."""
        composite, nv = scratch(Inertia, "nrigid"), argument("nv")
        for rigid in loop(0, argument("nrigid")):
            composite[rigid] = self._kinematics.inertia[rigid]
        self._add_up(composite)
        for dof, rigid in self._dofs():
            momentum = composite[rigid] @ self._axes[dof]
            for other, motion in self.columns(rigid, ZERO):
                with branch(other < dof):  # a parent's dofs come before its child's
                    target[dof * nv + other] = target[other * nv + dof] = motion.dot(momentum)
            target[dof * nv + dof] = self._axes[dof].dot(momentum) + armature[dof]

    def _add_up(self, inertias: Array[Inertia]) -> None:
        for joint in self._kinematics.inward():
            joint.pass_up(inertias, inertias[joint.rigid])

    def _dofs(self) -> Iterator[tuple[Index, Index]]:
        for dof in loop(0, argument("nv")):
            yield dof, table("dof_rigid", Index)[dof]


def _carries(above: Index, below: Index) -> Flag:
    """Whether the rigid body `below` is `above` itself, or hangs on it."""
    outer, inner = (table("rigid_span", _Subtree)[rigid] for rigid in (above, below))
    return ~(inner.first < outer.first) & (inner.first < outer.end)
