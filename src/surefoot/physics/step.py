"""One part of a step, and its gradient. Most steps have only one part."""

from collections.abc import Callable, Sequence
from operator import add
from typing import Any, NamedTuple

from surefoot.compiler import Array, Mask, Real, Stage, adjoint, detach, real, scratch, when, where
from surefoot.physics.costs import COSTS
from surefoot.physics.costs.contact import Contact
from surefoot.physics.costs.cost import Cost
from surefoot.physics.costs.spin_friction import SpinFriction
from surefoot.physics.implicit_gradient import ImplicitGradient
from surefoot.physics.joints import Ball, Joint
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.lookahead import Lookahead
from surefoot.physics.solver import Solver
from surefoot.physics.soundness import all_sound
from surefoot.physics.world import World

LARGE_COORDINATE = 4.0  # m or rad: a smaller one has no remainder


class Outcome(NamedTuple):
    accepted: Mask
    diverged: Mask  # no part, however short, can be solved
    crowded: Mask  # the lists of contacts need more room


class Step:
    def __init__(self, world: World, extra_costs: Sequence[Cost] = ()) -> None:
        self.world = world
        self.costs = [*(cost(world) for cost in COSTS if cost.is_needed(world)), *extra_costs]
        self.contacts = [cost for cost in self.costs if isinstance(cost, Contact)]
        if world.features.has_spin_friction:
            self.costs += map(SpinFriction, self.contacts)
        self._lookahead = Lookahead(world, self.contacts)
        self._solver = Solver(world, self.costs)
        self._last_shortfall = scratch(Real)  # not 0 if Δv is the answer with too few contacts
        self._next_q, self._next_v = scratch(Real, "nq"), scratch(Real, "nv")
        self._next_remainder, self._turns = scratch(Real, "nq"), scratch(Real, "nq")
        self.velocity_change = scratch(Real, "nv")  # Δv, and what `Joint.carried` adds
        # What one part hands to the next.
        self.state: list[Array[Any]] = [*world.state.values(), world.clock.dial]
        self._next_state: list[Array[Any]] = [
            self._next_q, self._next_v, world.activation.next_act, self._next_remainder,
            world.clock.next_dial,
        ]  # fmt: skip
        if world.bounce:
            self.state += world.bounce.state
            self._next_state += world.bounce.next_state

    @staticmethod
    def tables(layout: Layout) -> Tables:
        tables = World.tables(layout) | ImplicitGradient.tables(layout)
        for cost in COSTS:
            tables |= cost.tables(layout)
        return tables

    def set_up(self) -> None:
        """All that depends on the parameters alone."""
        self.world.segments.fuse()
        self.world.shapes.place()
        for cost in self.costs:
            cost.set_up()

    def start(self) -> None:
        """Make ready for the first part of a step."""
        self._last_shortfall[0] = 0.0
        self.world.clock.start()
        self.world.collision.extra_margin.clear()
        if self.world.bounce:
            self.world.bounce.start()

    def prepare(self, active: Mask) -> None:
        self.world.kinematics.update()
        self.world.clock.plan()
        self.world.collision.find(active)
        self.world.begin_part()
        for contacts in self.contacts:
            contacts.measure()
        self._lookahead.settle()
        self.world.activation.update(self.world.clock.h)
        for cost in self.costs:
            cost.prepare()
        if self.world.coupling:
            self.world.coupling.plan()

    def attempt(self, active: Mask) -> Outcome:
        """Try one part."""
        self.prepare(active)
        crowded = self.world.collision.overflowed(active)
        active &= ~crowded
        with when(self._last_shortfall[0] == 0):
            self.world.dv.clear()
        converged = self._solver.solve(active)
        self._integrate()
        accepted = self._judge(active, converged)
        return Outcome(accepted, active & self.world.clock.is_stuck(), crowded)

    def commit(self) -> None:
        """Move on to the end of the accepted part."""
        for now, following in zip(self.state, self._next_state, strict=True):
            now.copy_from(following)
        self.world.collision.extra_margin.clear()

    def pull_back(
        self, active: Mask, inputs: list[Array[Any]], observe: Callable[[], object]
    ) -> Mask:
        """Take the adjoint of `state` from the end of a part to its start, and add to `inputs`'.

        `state`, `world.dv` and the collision margin must be as they were when the part was
        accepted. `observe` is what else was computed from the part. Returns where that converged.
        """
        preparation = Stage(lambda: self.prepare(active))
        ending = Stage(self._integrate, observe)
        known = preparation.dependents([*self.state, *inputs])
        with when(active):
            for now, following in zip(self.state, self._next_state, strict=True):
                adjoint(following).copy_from(adjoint(now))
                adjoint(now).clear()
            ending.pull_back([*known, self.world.dv])
        converged = ImplicitGradient(self.world, self._solver).pull_back(active, known)
        with when(active):
            preparation.pull_back([*self.state, *inputs])
        return converged

    def _integrate(self) -> None:
        """v ← v + Δv, and then q moves at the new v."""
        kinematics, h = self.world.kinematics, self.world.clock.h
        for joint in kinematics.outward():
            before, dv = joint.read(kinematics.v), joint.read(self.world.dv)
            rates = [*map(add, before, dv)]
            changes = [*map(add, dv, joint.carried(rates, h))]
            joint.write(self.velocity_change, changes)
            joint.write(self._next_v, [*map(add, before, changes)])
            self._move(joint, rates, h)
        if self.world.tendons:  # for the outputs
            self.world.tendons.begin(self.world.dv)
        self.world.clock.advance()
        if self.world.bounce:
            self.world.bounce.advance()

    def _move(self, joint: Joint, rates: Sequence[Real], h: Real) -> None:
        """Kahan's compensated sum, so that small motions of a large coordinate add up."""
        q, remainder, first = (
            self.world.kinematics.q,
            self.world.state["q_remainder"],
            joint.first_q,
        )
        is_ball = isinstance(joint, Ball)
        plain = joint.dof_count - 3 * is_ball  # the coordinates before any quaternion
        for k in range(plain + 4 * is_ball):
            self._turns[first + k] = 0.0 if k < plain else q[first + k]
        for k, value in enumerate(joint.moved(self._turns, rates, h)):
            left = real(0)
            if k < plain:
                before = q[first + k]
                change = value + where(
                    abs(before) < LARGE_COORDINATE, 0, detach(remainder[first + k])
                )
                value = before + change
                left = where(abs(value) < LARGE_COORDINATE, 0, detach(change - (value - before)))
            self._next_q[first + k], self._next_remainder[first + k] = value, left

    def _judge(self, active: Mask, converged: Mask) -> Mask:
        """Where the part stands. Others will try it again, shorter or with more contacts."""
        world, change = self.world, self.world.dynamics.change
        world.kinematics.spread(world.dv, change)
        sound = active & converged & ~world.clock.turns_too_far(change)
        for following in (self._next_q, self._next_v, world.activation.next_act):
            sound = all_sound(following, sound)
        shortfall = world.collision.shortfall(sound, change)
        self._last_shortfall[0] = shortfall
        with when(shortfall > 0):
            world.collision.extra_margin.add(0, shortfall)
        with when(active & ~sound):
            world.clock.shorten()
        return sound & (shortfall == 0)
