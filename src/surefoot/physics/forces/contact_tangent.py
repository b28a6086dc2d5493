"""How Newton's method linearises a contact. `friction.py` says why it is not at Δv itself."""

from dataclasses import dataclass

from surefoot.compiler import Mask, Real, all_of, maximum, minimum, real, where
from surefoot.physics.forces.contact_law import ContactLaw, Flow, Slips
from surefoot.physics.forces.element import Mode
from surefoot.physics.multibody.spatial import Force, SpatialMatrix
from surefoot.physics.vectors import ZERO, Vec3

_TRUSTED = 0.2  # of the normal impulse: the change over which friction keeps its slope


@dataclass(slots=True)
class Estimate:
    ramps: Vec3  # for each, 1 if it is taken to push and else 0
    pressing: Real  # the normal impulse
    slips: Slips
    duals: Slips
    is_true: Real  # 1 if all but the duals are those of the current Δv

    @property
    def is_engaged(self) -> Mask:
        return self.ramps.x + self.ramps.y > 0


def true_estimate(law: ContactLaw, flow: Flow, duals: Slips) -> Estimate:
    ramps = Vec3(*(where(flow.separating < ramp.speed, 1, 0) for ramp in law.pressing))
    return Estimate(ramps, law.pressing.impulse(flow.separating), flow.slips, duals, real(1))


def first_estimate(law: ContactLaw, flow: Flow, turns: bool) -> Estimate:
    """A contact that is pressed in is expected to go on bearing that load."""
    soft, masses = law.pressing.soft, _masses(law)
    pressing = maximum(soft.impulse(real(0)) + masses[0] * (soft.speed - flow.separating), 0)
    frictions = law.frictions(flow.slips, pressing, turns)
    slips = _slips([x.resolved(ZERO, mass) for x, mass in zip(frictions, masses, strict=False)])
    pushes = where(pressing > 0, 1, 0)
    return Estimate(Vec3.of(pushes, 0, 0), pressing, slips, _slips([]), real(0))


class Tangent:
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
        """After a whole step to `flow`. It also says whether the tangent is still fair there."""
        law, before, masses = self._law, self._estimate, _masses(self._law)
        turned = zip(self._frictions, self._duals, flow.slips, strict=False)
        true = true_estimate(
            law, flow, _slips([x.next_dual(dual, slip) for x, dual, slip in turned])
        )
        holds = all_of(
            x.holds_at(slip) for x, slip in zip(self._frictions, flow.slips, strict=False)
        )
        holds &= all_of(now == was for now, was in zip(true.ramps, before.ramps, strict=True))
        holds &= abs(true.pressing - before.pressing) <= _TRUSTED * (true.pressing + law.preload)

        # A ramp that the step ran into would give far too much, until it has been linearised.
        given, frictions = self._impulses(flow)
        short = law.pressing.onset - flow.separating
        pressing = minimum(true.pressing, maximum(given, 0) + masses[0] * maximum(short, 0))
        there = zip(
            law.frictions(flow.slips, pressing, self._turns), frictions, masses, strict=False
        )
        slips = _slips([x.resolved(impulse, mass) for x, impulse, mass in there])
        (soft, firm, hard), (was_soft, was_firm, _) = true.ramps, before.ramps
        ramps = Vec3(soft, where(soft > was_soft, 0, firm), was_firm * hard)  # one more at a time
        guess = Estimate(ramps, pressing, slips, true.duals, real(0))
        return where(holds, true, guess), holds

    @property
    def _duals(self) -> list[Vec3]:
        pairs = zip(self._estimate.duals, self._frictions, strict=False)
        return [where(self._mode.is_careful, dual, friction.direction) for dual, friction in pairs]

    def _impulses(self, flow: Flow) -> tuple[Real, list[Vec3]]:
        estimate, pressing = self._estimate, real(0)
        for share, ramp in zip(estimate.ramps, self._law.pressing, strict=True):
            pressing += where(share > 0, ramp.mass * (ramp.speed - flow.separating), 0)
        change = self._mode.coupling * (pressing - estimate.pressing)
        each = zip(self._frictions, flow.slips, self._law.friction, strict=False)
        return pressing, [
            friction.extrapolated(slip, size * change) for friction, slip, size in each
        ]


def _masses(law: ContactLaw) -> list[Real]:
    return [law.mass / 2, law.inertia, law.inertia]  # a push off its centre also turns a body


def _slips(given: list[Vec3]) -> Slips:
    return Slips(*given, *[ZERO] * (3 - len(given)))
