"""MuJoCo's soft constraints, for contacts, stops and equalities whose file gives their softness.

As in the Computation chapter of its manual, the force is M (b ẋ + k d x + ẍ) for a violation x,
with M = d / (1 − d) times the row's own mass and an impedance d that rises with x. Beyond an
ordinary load M becomes vast here, so that the violation grows no further.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats
from surefoot.compiler import Index, Mask, Real, clip, maximum, minimum, real, sqrt, table, where
from surefoot.model.model import Model
from surefoot.model.softness import in_series
from surefoot.physics.features import Features
from surefoot.physics.forces.laws import Ramp, SpringDamper
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import Components

_DEFAULT = 0.02, 1.0  # the solref of a shape that has none, against one that has
_SLOW = 10.0  # m/s² or rad/s²: a crossing is slow if this gives its speed within a step
_GRAZE = 1e-7  # m or rad


@dataclass(slots=True)
class Reference(Components[Real]):
    """A solref and a solimp, with what else a row needs."""

    time: Real  # or minus a stiffness
    ratio: Real  # or minus a damping
    near: Real  # the impedance at no violation,
    far: Real  # and from `width` on
    width: Real
    midpoint: Real
    power: Real
    inverse_mass: Real
    given: Real  # 0 if the default law holds

    @staticmethod
    def rows(solref: Floats, solimp: Floats, inverse_mass: Floats) -> Floats:
        """The rows of a table of `Reference`."""
        given = np.abs(solref).sum(axis=1, keepdims=True) > 0
        return np.column_stack([np.where(given, solref, _DEFAULT), solimp, inverse_mass, given])

    @property
    def is_given(self) -> Mask:
        return self.given > 0

    def mixed(self, other: "Reference", share: Real) -> "Reference":
        """The mean with `other`, in which this one has the weight `share`.

        A solref in the direct form, a stiffness and a damping, takes the greater of each instead.
        """
        mix = Reference(*(b + share * (a - b) for a, b in zip(self, other, strict=True)))
        is_direct = minimum(self.time, other.time) <= 0
        mix.time = where(is_direct, minimum(self.time, other.time), mix.time)
        mix.ratio = where(is_direct, minimum(self.ratio, other.ratio), mix.ratio)
        return mix

    def in_series(self, other: "Reference") -> "Reference":
        mix = in_series([*self][:7], [*other][:7], where, sqrt)
        return Reference(*mix, *[*self][7:])

    def gains(self, violation: Real, features: Features) -> "Gains":
        x = clip(violation / maximum(self.width, 1e-15), 0, 1)
        is_low = x <= self.midpoint
        side = where(is_low, self.midpoint, 1 - self.midpoint)
        share = maximum(where(is_low, x, 1 - x) / side, 1e-12)
        rise = side * (share**self.power if features.has_solimp_powers else share * share)
        rise = where(self.width > 1e-15, where(is_low, rise, 1 - rise), 0.5)
        impedance = self.near + rise * (self.far - self.near)

        time = maximum(self.time, table("least_time_constant", Real)[0])
        period = maximum(time * self.ratio, 1e-7)
        stiffness = where(self.time > 0, 1 / (period * period), -self.time)
        damping = where(self.time > 0, 2 / time, -self.ratio)
        mass = impedance / ((1 - impedance) * maximum(self.inverse_mass, 1e-12))
        stiffness *= impedance / (self.far * self.far)
        return Gains(mass, stiffness, damping / self.far, self.inverse_mass)


class Gains(NamedTuple):
    mass: Real
    stiffness: Real  # 1/s²
    damping: Real  # 1/s
    inverse_mass: Real  # the row's own

    def ramp(self, violation: Real, closing: Real, share: Real, timing: Timing) -> Ramp:
        """If the spring and damper act for this `share` of a part that starts at `closing`."""
        law = SpringDamper.of(self.stiffness, self.damping, real(1), timing)
        slope = 1 + timing.h * law.slope
        gain = share * timing.h * (self.stiffness * violation + law.damping * closing)
        return Ramp(self.mass * slope, gain / slope - closing)

    def unilateral(
        self, depth: Real, closing: Real, ordinary: Real, timing: Timing, horizon: Real
    ) -> tuple[Ramp, Real]:
        """The ramp of a contact or a stop, and the separating speed for an `ordinary` force."""
        start, end = depth - timing.lead * closing, depth + timing.rest * closing
        inside = maximum(start, 0) + maximum(end, 0)
        share = inside / (abs(start) + abs(end) + _GRAZE)
        ramp = self.ramp(inside / 2, closing, share, timing)
        # The added mass lets a gap close freely. To switch it on at the touch would be a jump.
        speed = ramp.speed + minimum(end, 0) / horizon
        bottom = speed - ordinary * timing.h / maximum(ramp.mass, 1e-15)
        # In a fast crossing it acts only for its share, or each bounce would lose to gravity.
        square = closing * closing
        slowness = (_SLOW * timing.dt) * (_SLOW * timing.dt)
        acting = (share * square + slowness) / (square + slowness)
        mass = self.mass * acting / (1 + (1 - acting) * self.mass * self.inverse_mass)
        crossing = self._replace(mass=mass).ramp(inside / 2, closing, share / acting, timing)
        gap = minimum(maximum(start, end), 0)
        return Ramp(crossing.mass, crossing.speed + gap / horizon), bottom


def tables(model: Model) -> dict[str, Floats]:
    references = {
        "shape": (model.shape_solref, model.shape_solimp, np.zeros(model.nshape)),
        "pair": (model.pair_solref, model.pair_solimp, np.zeros(model.npair)),
    }
    found = {f"{n}_reference": Reference.rows(*each) for n, each in references.items()}
    found["pair_reference"] = np.r_[found["pair_reference"], np.zeros((1, len(fields(Reference))))]
    return found | {
        "least_time_constant": np.array([max(2 * (model.timestep or 0), 1e-9)]),
        "shape_in_series": model.shape_in_series.astype(float),
        "shape_mixing": np.c_[model.shape_priority, model.shape_solmix, model.shape_impratio],
    }


@dataclass(slots=True)
class _Mixing:
    priority: Real
    solmix: Real
    impratio: Real  # 0 unless the file's cone is pyramidal


def of_contact(
    first: Real | Index, second: Real | Index, pair: Real, inverse_mass: Real, features: Features
) -> tuple[Reference, Real]:
    """The `Reference` and `impratio` of two shapes, or of their named `pair` if it is not −1."""
    one, two = (table("shape_reference", Reference)[shape] for shape in (first, second))
    mine, theirs = (table("shape_mixing", _Mixing)[shape] for shape in (first, second))
    total, lead = mine.solmix + theirs.solmix, mine.priority - theirs.priority
    mixed = one.mixed(two, where(total > 1e-15, mine.solmix / total, 0.5))
    if features.has_softness_in_series:
        asks = table("shape_in_series", Real)
        mixed = where(asks[first] + asks[second] > 0, one.in_series(two), mixed)
    reference = where(lead > 0, one, where(lead < 0, two, mixed))
    reference.given = maximum(one.given, two.given)
    reference = where(pair < 0, reference, table("pair_reference", Reference)[maximum(pair, 0)])
    reference.inverse_mass = inverse_mass
    return reference, maximum(mine.impratio, theirs.impratio)
