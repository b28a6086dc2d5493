"""Limits on several actuators together: on a tendon, on an orientation's torque, and on a joint."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    derivative,
    detach,
    function,
    maximum,
    minimum,
    real,
    scratch,
    sqrt,
    table,
    where,
)
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.physics.actuators.drive import Actuators, Drive
from surefoot.physics.actuators.servos import OrientationServos, Triple
from surefoot.physics.forces.element import ForceElement, Line, Load, Mode, Slope
from surefoot.physics.forces.laws import Range
from surefoot.physics.jacobians.scalars import Dofs
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import Vec3


@dataclass(slots=True)
class _Saturation:
    scale: Real  # the factor on the impulse that an actuator wants
    weight: Real  # the factor on its slope


class Exertion(NamedTuple):
    """What the actuators exert at some Δv. The lists have an array of terms for each group."""

    saturations: list[Array[_Saturation]]
    impulses: list[Array[Real]]
    totals: Array[Real]  # on each dof, before its limits


def tables(layout: Layout) -> Tables:
    model, big = layout.model, LARGEST_PARAMETER
    of_tendons = np.r_[model.tendon_actuator_limits, [[-big, big]]][model.actuator_tendon]
    return {
        "joint_actuator_limits": model.joint_actuator_limits.clip(-big, big),
        "joint_actuator_gravity": model.joint_actuator_gravity.astype(float),
        "actuator_tendon_limits": of_tendons.clip(-big, big),
    }


class SharedLimits(ForceElement):
    """One force element that replaces all the `groups` of actuators in the solver.

    The slope of an actuator on several joints, of which only some are at a limit, is an estimate.
    """

    def __init__(
        self, groups: Sequence[Actuators[Any]], timing: Timing, dofs: Dofs, lift: Array[Real]
    ) -> None:
        """`lift` is the impulse of the gravity compensation that counts towards a dof's limits."""
        self._groups, self._duration, self._dofs, self._lift = groups, timing.duration, dofs, lift
        self._changes, self._headings = self._per_term(), self._per_term()
        self._direction = scratch(Real, "nv")

    def exertion(self, dv: Array[Real]) -> Exertion:
        self._project(dv, changes := self._per_term())
        return self._exert(changes)

    def limited(self, dof: Index, total: Real) -> Real:
        return self._range("joint_actuator_limits", dof).clip(total)

    @function
    def apply(self, balance: Balance, matrix: NewtonMatrix, mode: Mode | None) -> None:
        self._project(balance.dv, self._changes)
        found = self._exert(self._changes)
        for dof in found.totals.each():
            balance.residual.add(dof, self._lift[dof] - self.limited(dof, found.totals[dof]))
        for number, _, scalar, slope in self._slopes(self._changes, found):
            self._groups[number].scalars.push(scalar, real(0), slope, balance, matrix)

    @function
    def aim(self, matrix: NewtonMatrix, mode: Mode, line: Variable[Line]) -> None:
        self._direction.copy_from(matrix.direction)
        self._project(matrix.direction, self._headings)

    @function
    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        changes = self._per_term()
        for there, here, heading in zip(changes, self._changes, self._headings, strict=True):
            for term in there.each():
                there[term] = here[term] + distance * heading[term]
        found = self._exert(changes)
        for dof in found.totals.each():
            impulse = self.limited(dof, found.totals[dof]) - self._lift[dof]
            slope.add(Slope(-impulse * self._direction[dof], real(0)))
        for number, term, _, own in self._slopes(changes, found):
            rate = self._headings[number][term]
            slope.add(Slope(real(0), own * rate * rate))

    def loads(self, dv: Array[Real], change: Array[Motion]) -> Iterator[Load]:
        for group, impulses in zip(self._groups, self.exertion(dv).impulses, strict=True):
            yield from group.scalars.loads((row, impulses[term]) for term, row in group.each())

    @function
    def _exert(self, changes: list[Array[Real]]) -> Exertion:
        wanted, impulses, totals = self._per_term(), self._per_term(), scratch(Real, "nv")
        for group, own, change in zip(self._groups, wanted, changes, strict=True):
            for term in own.each():
                own[term] = group.laws[term].wanted(change[term])
        saturations = self._saturations(wanted)
        totals.copy_from(self._lift)
        for k, group in enumerate(self._groups):
            for term, scalar in group.each():
                scaled = saturations[k][term].scale * wanted[k][term]
                impulse = impulses[k][term] = group.laws[term].exerted(scaled, changes[k][term])
                for dof, coefficient in group.scalars.entries(scalar):
                    totals.add(dof, coefficient * impulse)
        return Exertion(saturations, impulses, totals)

    def _saturations(self, wanted: list[Array[Real]]) -> list[Array[_Saturation]]:
        saturations = [scratch(_Saturation, group.count) for group in self._groups]
        on_rows = [k for k, group in enumerate(self._groups) if group.scalars.owner == "tendon"]
        if on_rows:
            (pulls := scratch(Real, "rows")).clear()
        for k in on_rows:
            for term, actuator, row in self._groups[k].actuators():
                pulls.add(row, self._groups[k].before_gear(actuator, wanted[k][term]))
        for k, group in enumerate(self._groups):
            for term, actuator, scalar in group.actuators():
                saturation = _Saturation(real(1), real(1))
                if isinstance(group, OrientationServos):
                    saturation = self._saturate_torque(group, term, actuator, wanted[k])
                elif k in on_rows:
                    pull = pulls[scalar]
                    allowed = self._range("actuator_tendon_limits", actuator).clip(pull)
                    is_saturated = (allowed != pull) & (abs(pull) > 1e-18)
                    scale = allowed / where(is_saturated, pull, 1)
                    saturation = where(is_saturated, _Saturation(scale, real(0)), saturation)
                saturations[k][term] = saturation
        return saturations

    def _saturate_torque(
        self, group: OrientationServos, term: Index, actuator: Index, wanted: Array[Real]
    ) -> _Saturation:
        """A saturated torque keeps its direction, so only its component across that follows Δv."""
        triple = table("actuator_triple", Triple)[actuator]
        torque = Vec3.at(wanted, term - triple.axis)
        most = self._duration * minimum(group.parameter("effort", triple.first), LARGEST_PARAMETER)
        is_saturated = torque.dot(torque) > maximum(most * most, 1e-30)
        size = sqrt(where(is_saturated, torque.dot(torque), 1))
        along = wanted[term] / size
        scale = where(is_saturated, most / size, 1)
        return _Saturation(scale, where(is_saturated, 1 - along * along, 1))

    def _slopes(
        self, changes: list[Array[Real]], found: Exertion
    ) -> Iterator[tuple[int, Index, Index, Real]]:
        """Visit each term of each group: the group's number, the term, its scalar and its slope."""
        for k, group in enumerate(self._groups):
            for term, scalar in group.each():
                law, saturation = group.laws[term], found.saturations[k][term]
                free, whole = Variable(real(0)), Variable(real(1e-30))
                for dof, coefficient in group.scalars.entries(scalar):
                    share = coefficient * coefficient * self._dofs.mobility[dof]
                    total = found.totals[dof]
                    free.add(where(self.limited(dof, total) == total, share, 0))
                    whole.add(share)
                impulse = partial(_saturated_impulse, law, saturation.scale)
                slope = -derivative(impulse, changes[k][term]) * saturation.weight
                yield k, term, scalar, detach(slope * (free.get() / whole.get()))

    def _range(self, name: str, row: Index) -> Range:
        limits = table(name, Range)[row]
        return Range(self._duration * limits.lower, self._duration * limits.upper)

    def _project(self, rates: Array[Real], found: list[Array[Real]]) -> None:
        for group, own in zip(self._groups, found, strict=True):
            for term, scalar in group.each():
                group.scalars.project(scalar, rates, own, term)

    def _per_term(self) -> list[Array[Real]]:
        return [scratch(Real, group.count) for group in self._groups]


def _saturated_impulse(law: Drive, scale: Real, change: Real) -> Real:
    return law.exerted(scale * law.wanted(change), change)
