"""Conjugate gradients, for any model.

The preconditioner is H without the terms between two segments, which the articulated-body
algorithm solves. H's own product takes each link's relative velocity first. Adding those terms to
the preconditioner's product instead would lose the mass beside a stiff contact in float32.

A robot has few links, mostly on the same segments in each world, so they are `singled_out`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    clip,
    leave_unless,
    loop,
    maximum,
    own_loop,
    real,
    scratch,
    singled_out,
    when,
    where,
    zero,
)
from surefoot.compiler.elementary import power_of_two_below
from surefoot.physics.coupling.links import Coupling, Link, Reader, stiffening, turn_stiffening
from surefoot.physics.dynamics import Dynamics
from surefoot.physics.hessian import Hessian, Progress
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.own_list import OwnList
from surefoot.physics.spatial import Force, Motion
from surefoot.physics.stiffenings import Stiffenings
from surefoot.physics.vectors import ZERO, Sym3, Vec3

MOST_ITERATIONS = 400
_FINEST = 1e-8  # of the first imbalance: a step that is smaller still counts as this


@dataclass(slots=True)
class _Term:
    link: Link
    curvature: Sym3


class Iterative(Coupling):
    def __init__(
        self, hessian: Hessian, kinematics: Kinematics, dynamics: Dynamics, has_turns: bool
    ) -> None:
        super().__init__(hessian, kinematics, dynamics)
        self._turns = OwnList(_Term, "link_room") if has_turns else None
        self._of_links = Stiffenings()  # for the preconditioner alone
        hessian.stiffenings.append(self._of_links)
        self._added, self._terms = OwnList(_Term, "link_room"), scratch(_Term, "link_room")
        self._is_coupled = scratch(Real)
        self._motion, self._load = scratch(Motion, "segments"), scratch(Force, "segments")
        self._unsolved, self._total, self._heading, self._product = (
            scratch(Real, "nv") for _ in range(4)
        )

    def clear(self) -> None:
        self._added.resize(0)
        if self._turns:
            self._turns.resize(0)
        self._is_coupled[0] = 0.0

    def reading(self, motions: Array[Motion], room: str) -> Reader:
        rates = scratch(Vec3, room)  # the backward pass reads them again

        def relative(row: Index, link: Link) -> Vec3:
            for segment in singled_out(link.first):
                rates[row] = -motions[segment].at(link.first_arm).linear
            for segment in singled_out(link.second):
                rates.add(row, motions[segment].at(link.second_arm).linear)
            return rates[row]

        return relative

    @contextmanager
    def _loading(self) -> Iterator[Callable[[Real, Force], None]]:
        yield partial(_add, self._dynamics.load)

    def _stiffen(self, link: Link, curvature: Sym3, exact: bool) -> None:
        _add(self._of_links, link.first, stiffening(curvature, link.first_arm, exact))
        _add(self._of_links, link.second, stiffening(curvature, link.second_arm, exact))
        self._added.append(_Term(link, curvature))
        self._is_coupled.add(0, link.first)

    def _stiffen_turn(self, link: Link, curvature: Sym3) -> None:
        assert self._turns
        for end in (link.first, link.second):
            _add(self._of_links, end, turn_stiffening(curvature))
        self._turns.append(_Term(link, curvature))

    def factorise(self) -> Mask:
        return self._hessian.factorise()

    def solve(self, residual: Array[Real], accuracy: float, wanted: Mask) -> Progress:
        hessian, is_coupled = self._hessian, wanted & (self._is_coupled[0] > 0)
        # A gradient's squares may be beyond the range of floats.
        largest = Variable(real(1e-30))
        for dof in residual.each():
            largest.set(maximum(abs(residual[dof]), largest.get()))
        scale = where(is_coupled & (largest.get() < 1e30), power_of_two_below(largest.get()), 1)
        for dof in residual.each():
            self._unsolved[dof] = residual[dof] * (1 / scale)
        alone = hessian.solve(self._unsolved)
        progress = Variable(alone)
        with when(is_coupled):
            self._iterate(alone.decrement, accuracy)
            for dof in residual.each():
                hessian.direction[dof] = scale * self._total[dof]
            self._kinematics.spread(hessian.direction, hessian.motion)
            progress.set(self._hessian.progress(residual))
        return progress.get()

    def _iterate(self, first_decrement: Real, accuracy: float) -> None:
        hessian, unsolved, heading = self._hessian, self._unsolved, self._heading
        for row, term in self._added:
            self._terms[row] = term
        for array in (self._total, heading, self._motion, self._load):
            array.clear()
        first_imbalance = self._imbalance()
        decrement, kept = Variable(first_decrement), Variable(real(0))
        going = Variable(first_decrement > 0)
        for _ in loop(0, MOST_ITERATIONS):
            leave_unless(going.get().any())
            with when(going.get()):
                for dof in heading.each():
                    heading[dof] = hessian.direction[dof] + kept.get() * heading[dof]
                for segment in loop(1, argument("segments")):
                    self._motion[segment] = (
                        hessian.motion[segment] + kept.get() * self._motion[segment]
                    )
                curvature = self._multiply()
                distance = where(curvature > 0, decrement.get() / curvature, 0)
                for dof in heading.each():
                    self._total.add(dof, distance * heading[dof])
                    unsolved.add(dof, distance * self._product[dof])
                left = hessian.solve(unsolved).decrement
                kept.set(left / decrement.get())
                decrement.set(left)
                # The preconditioner hides an imbalance behind a stiff contact. So what that could
                # do to the bare masses must be small too, also beside the step itself.
                scale = clip(self._energy(), _FINEST * first_imbalance, first_imbalance)
                is_rough = left > accuracy**2 * first_decrement
                is_rough |= self._imbalance() > accuracy**2 * scale
                going.set(is_rough & (curvature > 0) & (left > 0))

    def _multiply(self) -> Real:
        """Find H times the heading, and return the heading's curvature."""
        hessian, relative = self._hessian, self.reading(self._motion, "link_room")
        for row in own_loop(self._added.count):
            link, curvature = (term := self._terms[row]).link, term.curvature
            impulse = curvature @ relative(row, link)
            _add(self._load, link.first, Force(ZERO, -impulse).acting_at(link.first_arm))
            _add(self._load, link.second, Force(ZERO, impulse).acting_at(link.second_arm))
        for _, term in self._turns or ():
            spin = Variable(ZERO)
            for sign, end in ((-1, term.link.first), (1, term.link.second)):
                for segment in singled_out(end):
                    spin.add(sign * self._motion[segment].angular)
            impulse = term.curvature @ spin.get()
            _add(self._load, term.link.first, Force(-impulse, ZERO))
            _add(self._load, term.link.second, Force(impulse, ZERO))
        for joint in self._kinematics.inward():
            rigid = self._kinematics.inertia[joint.segment].articulated
            inertia = hessian.on_segment.added_to(rigid, joint.segment)
            load, self._load[joint.segment] = self._load[joint.segment], zero(Force)
            load += inertia @ self._motion[joint.segment]
            for dof, axis in zip(joint.dofs, joint.axes(), strict=True):
                self._product[dof] = hessian.on_dof[dof] * self._heading[dof] + axis.dot(load)
            joint.pass_up(self._load, load)
        self._hessian.add_ties(self._heading, self._product)
        total = Variable(real(0))
        for dof in self._product.each():
            total.add(self._product[dof] * self._heading[dof])
        return total.get()

    def _imbalance(self) -> Real:
        total = Variable(real(0))
        for dof in self._unsolved.each():
            share = self._unsolved[dof] * self._kinematics.segments.inverse_moved_mass[dof]
            total.add(share * self._unsolved[dof])
        return total.get()

    def _energy(self) -> Real:
        """Of the step so far, with the same masses as `_imbalance`."""
        total = Variable(real(0))
        for dof in self._total.each():
            rate = self._total[dof]
            total.add(rate * rate / self._kinematics.segments.inverse_moved_mass[dof])
        return total.get()


def _add(sums: Array[Any] | Stiffenings, segment: Real, value: Any) -> None:
    with when(segment > 0):  # nothing moves the static one
        for own in singled_out(segment):
            sums.add(own, value)
