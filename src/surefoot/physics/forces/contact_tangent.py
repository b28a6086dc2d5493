"""How Newton's method linearises a contact. `friction.py` says why it is not at Δv itself."""

from dataclasses import dataclass, replace

from surefoot.compiler import Mask, Real, all_of, maximum, minimum, real, where
from surefoot.physics.forces.contact_law import ContactLaw, Flow, Slips
from surefoot.physics.forces.element import Mode
from surefoot.physics.forces.friction import Friction
from surefoot.physics.multibody.spatial import Force, SpatialMatrix
from surefoot.physics.vectors import ZERO, Vec3

_TRUSTED = 0.2  # of the normal impulse: the change over which friction keeps its slope
_LIKELY_LOAD = 0.15  # m/s, times its mass. A stiff contact that seems to bear more will give way.
# The mass that is taken to keep a contact sliding, as a multiple of its own: for one that is
# pressed in already, and for one that is just arriving.
_PERSISTENCE = 30, 4


@dataclass(slots=True)
class Estimate:
    """The point at which Newton's method linearises one contact."""

    ramps: Vec3  # the active set: 1 for each ramp that is taken to push, and else 0
    pressing: Real  # the normal impulse
    slips: Slips
    duals: Slips
    is_true: Real  # 1 if all but the duals are those of the current Δv

    @property
    def is_engaged(self) -> Mask:
        return self.ramps.x + self.ramps.y > 0

    @property
    def released(self) -> "Estimate":
        return replace(self, ramps=ZERO, pressing=real(0), is_true=real(0))

    def pressing_at(self, law: ContactLaw, separating: Real) -> Real:
        """The normal impulse of the active ramps, extended linearly, so that it may be negative."""
        pressing = real(0)
        for share, ramp in zip(self.ramps, law.pressing, strict=True):
            pressing += where(share > 0, ramp.mass * (ramp.speed - separating), 0)
        return pressing


def true_estimate(law: ContactLaw, flow: Flow, duals: Slips) -> Estimate:
    ramps = Vec3(*(where(flow.separating < ramp.speed, 1, 0) for ramp in law.pressing))
    return Estimate(ramps, law.pressing.impulse(flow.separating), flow.slips, duals, real(1))


def first_estimate(law: ContactLaw, flow: Flow, turns: bool) -> Estimate:
    """A contact that is pressed in is expected to go on bearing that load, and slipping as it does.

    `flow` has the slips at the start of the part. A slip that only creeps is kept, since it
    encodes the last part's friction.
    """
    soft = law.pressing.soft
    load = minimum(soft.impulse(real(0)), _LIKELY_LOAD * law.mass)
    pressing = maximum(load + law.mass / 2 * (soft.speed - flow.separating), 0)
    persistence = where(soft.speed > 0, *_PERSISTENCE)
    each = zip(law.frictions(flow.slips, pressing, turns), flow.slips, _masses(law), strict=False)
    slips = _slips(
        [where(x.creeps, slip, x.resolved(ZERO, persistence * mass)) for x, slip, mass in each]
    )
    pushes = where(pressing > 0, 1, 0)
    return Estimate(Vec3.of(pushes, 0, 0), pressing, slips, _slips([]), real(0))


class Tangent:
    """A contact's law, linearised at an `Estimate`."""

    def __init__(self, law: ContactLaw, estimate: Estimate, mode: Mode, turns: bool) -> None:
        self._law, self._estimate, self._mode, self._turns = law, estimate, mode, turns
        self._frictions = law.frictions(estimate.slips, estimate.pressing, turns)

    def impulse(self, flow: Flow) -> Force:
        return self._law.joined(*self._impulses(flow))

    @property
    def slope(self) -> SpatialMatrix:
        hardness = self._estimate.ramps.dot(Vec3(*(ramp.mass for ramp in self._law.pressing)))
        return self._law.slope(hardness, self._frictions, self._duals, self._mode.coupling)

    def next_estimate(self, flow: Flow) -> tuple[Estimate, Mask]:
        """The estimate after a full Newton step to `flow`, and whether this tangent holds there."""
        law, before, masses = self._law, self._estimate, _masses(self._law)
        turned = zip(self._frictions, self._duals, flow.slips, strict=False)
        true = true_estimate(
            law, flow, _slips([x.next_dual(dual, slip) for x, dual, slip in turned])
        )
        # A ramp that the step ran into would give far too much, until it has been linearised.
        given, impulses = self._impulses(flow)
        short = law.pressing.onset - flow.separating
        pressing = minimum(true.pressing, maximum(given, 0) + law.mass / 2 * maximum(short, 0))
        there = law.frictions(flow.slips, pressing, self._turns)
        each = list(zip(there, impulses, masses, strict=False))
        slips = _slips([friction.resolved(impulse, mass) for friction, impulse, mass in each])
        (soft, firm, hard), (was_soft, was_firm, _) = true.ramps, before.ramps
        ramps = Vec3(soft, where(soft > was_soft, 0, firm), was_firm * hard)  # one more at a time
        guess = Estimate(ramps, pressing, slips, true.duals, real(0))

        is_alike = all_of(now == was for now, was in zip(true.ramps, before.ramps, strict=True))
        is_near = abs(true.pressing - before.pressing) <= _TRUSTED * (true.pressing + law.preload)
        is_near &= _hold(self._frictions, flow.slips)
        agrees = all_of(friction.agrees_with(impulse, mass) for friction, impulse, mass in each)
        is_settled = is_alike & (agrees | (is_near & (before.is_true > 0)))
        return where(is_alike & (is_near | _hold(there, slips)), true, guess), is_settled

    @property
    def _duals(self) -> list[Vec3]:
        """The duals are zero after a jam, so that friction resists along its slip and can stick."""
        mode, pairs = self._mode, zip(self._estimate.duals, self._frictions, strict=False)
        return [where(mode.is_careful, mode.coupling * dual, x.direction) for dual, x in pairs]

    def _impulses(self, flow: Flow) -> tuple[Real, list[Vec3]]:
        estimate = self._estimate
        pressing = estimate.pressing_at(self._law, flow.separating)
        change = self._mode.coupling * (pressing - estimate.pressing)
        each = zip(self._frictions, flow.slips, self._law.friction, strict=False)
        return pressing, [
            friction.extrapolated(slip, size * change) for friction, slip, size in each
        ]


def _masses(law: ContactLaw) -> list[Real]:
    """About what each friction moves. The solver needs fewest iterations near these."""
    return [law.mass, 8 * law.inertia, 8 * law.inertia]


def _hold(frictions: list[Friction], slips: Slips) -> Mask:
    return all_of(x.holds_at(slip) for x, slip in zip(frictions, slips, strict=False))


def _slips(given: list[Vec3]) -> Slips:
    return Slips(*given, *[ZERO] * (3 - len(given)))
