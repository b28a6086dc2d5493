"""Equality constraints, which are very stiff springs with dampers.

Each holds its error's rate at the end of the part, at the pose that the part ends in. So it neither
drifts nor takes energy from the motion that it allows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    argument,
    branch,
    clip,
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
from surefoot.model.defaults import LIMIT_GIVE
from surefoot.physics.forces import laws
from surefoot.physics.forces.element import Load
from surefoot.physics.forces.limits import gives
from surefoot.physics.forces.scalar_force import Law, ScalarForce, scalar_tables
from surefoot.physics.forces.solref import Reference
from surefoot.physics.held import read_switch
from surefoot.physics.jacobians.rows import anchors, coupled_tendons, equalities
from surefoot.physics.jacobians.scalars import Rows, first_rows
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.dynamics import Balance, Dynamics
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, point_bias
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import TINY, ZERO, Vec3
from surefoot.physics.world import World

RECOVERY = 0.02  # s: the time in which a large violation falls by 1 / e
DISSIPATION = 10.0  # s/m or s/rad: a small one falls at up to 1 / this
_ROUNDED = 1e-4  # m or rad: the size of a violation is smoothed below this, so it has no kink
HARDENING = 1e3  # the factor on its stiffness, once a constraint has given as much as a stop may
ORDINARY_SHARE = 0.02  # MuJoCo's law hardens at this share of the default law's hardening load


@dataclass(slots=True)
class _Bilateral(Law):
    mass: Real
    excess: Real  # at Δv = 0, the velocity less the one that gives no impulse
    play: Real  # the excess at which it hardens

    def impulse(self, change: Real) -> Real:
        excess = self.excess + change
        return -self.mass * (excess + HARDENING * (excess - clip(excess, -self.play, self.play)))


@dataclass(slots=True)
class _Default:
    stiffness: Real
    give: Real
    scale: Real  # the factor on the stiffness: a weld turns as if that acted at its reach
    lever: Real  # the factor on this row's error, in the size of the whole violation


def tables(layout: Layout) -> Tables:
    model, starts = layout.model, first_rows(layout)
    rows = np.arange(starts[0], starts[-1])
    own = np.repeat(np.arange(len(starts) - 1), np.diff(starts))  # each row's constraint
    turns, give = rows - starts[own] >= 3, np.full(model.nconstraint, LIMIT_GIVE[1])
    of_scalars = gives(model)
    of_scalars["joint"] = of_scalars["joint"][model.joint_v_start]
    for k, kind in enumerate(model.constraint_types):
        if kind in of_scalars:
            give[k] = of_scalars[kind][model.constraint_members[k, 0]]
    scale = np.where(turns, model.constraint_reach[own] ** 2, 1)
    give = np.where(turns, LIMIT_GIVE[0], give[own])
    lever = np.where(turns, model.constraint_torque_scale[own] / 2, 1)  # as in MuJoCo
    inverse_mass = model.constraint_inverse_mass[own, turns.astype(int)]
    soft = model.constraint_solref[own], model.constraint_solimp[own], inverse_mass
    return scalar_tables("equalities", rows) | {
        "equalities.constraint": own,
        "equalities.default": np.c_[model.constraint_default_stiffness[own], give, scale, lever],
        "equalities.reference": Reference.rows(*soft),
    }


class Equalities(ScalarForce[_Bilateral]):
    @function
    def __init__(
        self,
        world: World,
        timing: Timing,
        kinematics: Kinematics,
        dynamics: Dynamics,
        rows: Rows,
        is_impact: Mask,
        held: Array[Real],
    ) -> None:
        """Where the part `is_impact` it takes no time, and they only hold their rates at zero."""
        super().__init__("equalities", rows, _Bilateral)
        self._world, self._timing, self._rows = world, timing, rows
        self._kinematics, self._dynamics, self._held = kinematics, dynamics, held
        # The error at the end of the part, if it ends with no rate.
        errors, squares = scratch(Real, "rows"), scratch(Real, "nconstraint")
        squares.clear()
        for term, row in self.each():
            curving = timing.rest * timing.rest / 2 * rows.bias(row)
            error = errors[row] = rows.position[row] - curving
            error *= table("equalities.default", _Default)[term].lever
            squares.add(table("equalities.constraint", Index)[term], error * error)
        for term, row in self.each():
            constraint = table("equalities.constraint", Index)[term]
            default = table("equalities.default", _Default)[term]
            size = sqrt(squares[constraint] + TINY)
            stiffness = maximum(0, world.parameters["constraint_stiffness"][constraint])
            firmness, h = stiffness / default.stiffness, where(is_impact, timing.dt, timing.h)
            rounded = sqrt(squares[constraint] + _ROUNDED**2) - _ROUNDED
            time = timing.rest + timing.dt / 2 + minimum(DISSIPATION * rounded, RECOVERY)
            coasting = rows.velocity[row] + timing.rest * rows.bias(row)
            law = _Bilateral(
                default.scale * stiffness * h * time,
                coasting + where(is_impact, 0, errors[row] / time),
                laws.bottoming_depth(default.give, firmness) / time,
            )
            if world.features.has_solref:
                reference = table("equalities.reference", Reference)[term]
                rate = rows.velocity[row] - timing.lead * rows.bias(row)
                error = rows.position[row] + timing.lead * timing.lead / 2 * rows.bias(row)
                ramp = reference.gains(size, world.features).ramp(error, rate, real(1), timing)
                mass = firmness * ramp.mass
                ordinary = ORDINARY_SHARE * default.scale * default.stiffness * default.give
                play = ordinary * h / maximum(mass, 1e-15)
                soft = _Bilateral(mass, coasting + ramp.speed, play)
                law = where(reference.is_given & ~is_impact, soft, law)
            law.mass = where(read_switch(held, constraint).active > 0, law.mass, 0)
            self.laws[term] = law
            self._estimate[term] = detach(-coasting)  # most likely it ends with no rate

    def _follow(self, dv: Array[Real], balance: Balance | None, changes: Array[Real]) -> None:
        """The anchors of a connect or a weld end the part on the arcs of v + Δv, and not of v."""
        super()._follow(dv, balance, changes)
        if not self._world.features.joins_bodies:
            return
        balance = balance or self._dynamics.balance(dv, self._timing.h)
        for _, equality in equalities("body"):
            ends = anchors(self._kinematics, self._world.parameters, equality, self._held)
            near, far = (point_bias(balance.spin[s], balance.bias[s], arm) for s, arm in ends)
            for k, bias in enumerate(far - near):
                row = equality.first_row + k
                changes.add(
                    row - argument("ntendon"), self._timing.rest * (bias - self._rows.bias(row))
                )

    def loads(self, dv: Array[Real], change: Array[Motion]) -> Iterator[Load]:
        impulses, kinematics = self.impulses(dv), self._kinematics
        yield from self._rows.loads(
            (tendon, slope * impulses[equality.first_row - argument("ntendon")])
            for _, equality in equalities("tendon")
            for tendon, slope in coupled_tendons(self._rows, equality)
        )
        for _, equality in equalities("body"):
            term = equality.first_row - argument("ntendon")
            ends = anchors(kinematics, self._world.parameters, equality, self._held)
            for body, sign, (rigid, arm) in zip(
                (equality.first, equality.second), (-1.0, 1.0), ends, strict=True
            ):
                point = kinematics.position[rigid] + arm
                force = Vec3(*(sign * impulses[term + k] for k in range(3)))
                yield Load(body.to_real(), point, Force(ZERO, force))
                with branch(equality.is_weld):
                    torque = Vec3(*(sign * impulses[term + k] for k in range(3, 6)))
                    yield Load(body.to_real(), point, Force(torque, ZERO))
