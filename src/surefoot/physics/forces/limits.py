"""The stops at the ends of a joint's or a tendon's range, and at a ball joint's greatest angle."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.checks import Floats
from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    function,
    maximum,
    minimum,
    mostly_idle,
    real,
    scratch,
    sqrt,
    table,
    where,
)
from surefoot.model.defaults import LIMIT_GIVE
from surefoot.model.model import Model
from surefoot.physics.forces import laws
from surefoot.physics.forces.laws import Bottom, Unilateral
from surefoot.physics.forces.scalar_force import Law, ScalarForce, scalar_tables
from surefoot.physics.forces.solref import Reference
from surefoot.physics.jacobians.scalars import Rows, Scalars, first_rows
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import TINY
from surefoot.physics.world import World

# s/rad or s/m: a joint that starts past a stop comes back no faster than 1 / this.
DISSIPATION = 1.0
RELAXATION = 0.05  # s, at the stop itself
HARD_MASS = 1e9  # a stop's hardest ramp, as a multiple of the mass that it stops
PLAY = 0.3  # of a default stop's give: how much further it goes until it is that hard
ORDINARY_LOAD = 5  # a stop with a solref hardens at this multiple of its default load
# rad/s or m/s of the joints: the fastest that a spatial tendon's hard stop pushes them back. Near a
# dead centre, any speed of the tendon itself would ask for a boundless one of theirs.
RETURN_SPEED = 5.0
_FAR = 1e12  # rad or m: no limit at all


@dataclass(slots=True)
class _Stops(Law):
    lower: Unilateral
    upper: Unilateral

    def impulse(self, change: Real) -> Real:
        return self.lower.impulse(change) - self.upper.impulse(-change)

    def acts(self, change: Real) -> Mask:
        return self.lower.pushes(change) | self.upper.pushes(-change)


@dataclass(slots=True)
class _Default:
    stiffness: Real
    give: Real  # under its whole load, and so where it bottoms out


def gives(model: Model) -> dict[str, Floats]:
    """How far the default stop of each dof and tendon gives."""
    slides = np.array(model.joint_types, str)[model.dof_joint] == "prismatic"
    of_dofs, of_tendons = np.where(slides, *LIMIT_GIVE[::-1]), np.zeros(model.ntendon)
    felt = np.abs(model.term_coefficient) * of_dofs[model.term_dof]
    np.maximum.at(of_tendons, model.term_tendon, felt)
    of_tendons[model.span_tendon] = LIMIT_GIVE[1]
    return {"joint": of_dofs, "tendon": of_tendons}


def tables(layout: Layout) -> Tables:
    model = layout.model
    found: Tables = {}
    dofs, tendons = (
        layout.scalars_using(owner, "lower", "upper", unused=np.inf)
        for owner in ("joint", "tendon")
    )
    dofs = dofs[np.array(model.joint_types, str)[model.dof_joint[dofs]] != "ball"]
    balls = model.joint_v_start[layout.limited_balls]
    for name, owner, entries, scalars in (
        ("joint", "joint", dofs, dofs),
        ("tendon", "tendon", tendons, tendons),
        ("ball", "joint", balls, first_rows(layout)[-1] + np.arange(len(balls))),
    ):
        soft = (getattr(model, f"{owner}_limit_{n}") for n in ("solref", "solimp", "inverse_mass"))
        default = np.c_[getattr(model, f"{owner}_default_limit_stiffness"), gives(model)[owner]]
        found |= scalar_tables(f"{name}_limits", scalars) | {
            f"{name}_limits.entry": entries,
            f"{name}_limits.default": default[entries],
            f"{name}_limits.reference": Reference.rows(*soft)[entries],
        }
    return found


class Limits(ScalarForce[_Stops]):
    @function
    def __init__(
        self, world: World, timing: Timing, scalars: Scalars, owner: str, name: str
    ) -> None:
        super().__init__(f"{name}_limits", scalars, _Stops)
        self._world, self._timing, self.owner = world, timing, owner
        is_spatial = name == "tendon" and world.features.has_spans
        self._levers = self._measure_levers() if is_spatial else None
        for term, scalar in self.each():
            with mostly_idle(self.laws, term):
                self.laws[term] = self._stops(term, scalar, is_ball=name == "ball")

    def _measure_levers(self) -> Array[Real]:
        """The square of the size of each term's Jacobian."""
        assert isinstance(self.scalars, Rows)
        squares = scratch(Real, self.count)
        for term, row in self.each():
            squares[term] = TINY
            for _, coefficient in self.scalars.entries(row):
                squares.add(term, coefficient * coefficient)
        return squares

    def own_impulses(self, dv: Array[Real]) -> Iterator[tuple[Index, Real]]:
        """Visit each stop's row of the parameters, and its impulse."""
        impulses = self.impulses(dv)
        for term, _ in self.each():
            yield table(f"{self._name}.entry", Index)[term], impulses[term]

    def _stops(self, term: Index, scalar: Index, *, is_ball: bool) -> _Stops:
        entry = table(f"{self._name}.entry", Index)[term]
        lower, upper, stiffness = (
            self._world.parameters[f"{self.owner}_{n}"][entry]
            for n in ("lower", "upper", "limit_stiffness")
        )
        position = self.scalars.position[scalar]
        stiffness = maximum(0, stiffness) / laws.softness()
        ends = (real(-_FAR) if is_ball else lower - position, 1), (position - upper, -1)
        return _Stops(
            *(self._stop(term, scalar, stiffness, maximum(x, -_FAR), sign) for x, sign in ends)
        )

    def _stop(
        self, term: Index, scalar: Index, stiffness: Real, depth: Real, inward: int
    ) -> Unilateral:
        """One end's law, as a function of the change in the inward velocity. `inward` is ±1."""
        timing, scalars = self._timing, self.scalars
        default = table(f"{self._name}.default", _Default)[term]
        firmness = stiffness / maximum(default.stiffness, 1e-15)
        # The next part may be a whole step, whose first drift must not pass the stop.
        h, horizon = timing.h, timing.rest + timing.dt / 2
        soft = laws.elastic(
            depth, stiffness, RELAXATION + DISSIPATION * maximum(depth, 0), h, horizon
        )
        excess = depth - laws.bottoming_depth(default.give, firmness)
        speed = laws.release_speed(excess, DISSIPATION, horizon)
        velocity, bias = inward * scalars.velocity[scalar], inward * scalars.bias(scalar)
        if self._world.features.has_solref:
            reference = table(f"{self._name}.reference", Reference)[term]
            if self._levers:  # MuJoCo's law does not know that a tendon's length curves
                bias = where(reference.is_given, 0, bias)
            gains = reference.gains(depth, self._world.features)
            ordinary = ORDINARY_LOAD * default.stiffness * default.give
            gains = gains._replace(mass=firmness * gains.mass)
            given = gains.unilateral(
                depth, timing.lead * bias - velocity, ordinary, timing, horizon
            )
            soft = where(reference.is_given, given[0], soft)
            speed = where(reference.is_given, given[1], speed)
        if self._levers:
            speed = minimum(RETURN_SPEED * sqrt(self._levers[term]), speed)
        mass = timing.share / maximum(scalars.mobility[scalar], 1e-9)
        play = laws.play_speed(PLAY * default.give, DISSIPATION, horizon)
        law = Bottom(mass, HARD_MASS, play).under(soft, speed)
        if timing.is_instant:
            law = law.only_if(depth >= 0)
        # A ball joint's stop is curved. To send it back faster than it came would add energy.
        return law.from_speed(velocity + maximum(timing.rest * bias, minimum(velocity, 0)))
