"""A joint or a tendon that is held to a polynomial of another."""

from dataclasses import dataclass

import numpy as np

from surefoot.compiler import Index, Real, scratch, table
from surefoot.physics.costs.constraint import Constraint
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.world import World


@dataclass(slots=True)
class _Quartic:
    constant: Real
    linear: Real
    square: Real
    cube: Real
    fourth: Real

    def about(self, x: Real) -> "_Quartic":
        """The same polynomial, of the distance from `x`, by Horner's scheme."""
        c = [self.constant, self.linear, self.square, self.cube, self.fourth]
        for lowest in range(4):
            for k in reversed(range(lowest, 4)):
                c[k] += x * c[k + 1]
        return _Quartic(*c)

    def rise(self, x: Real) -> Real:
        return x * (self.linear + x * (self.square + x * (self.cube + x * self.fourth)))


@dataclass(slots=True)
class _Lines:
    follower: Index
    leader: Index


class JointFollowers(Constraint):
    types = ("joint",)

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._lines = world.lines[self.types[0]]
        self._members = table(self.named("lines"), _Lines)
        self._position = scratch(Real, self._lines.size)
        self._law = scratch(_Quartic, self.named("count"))  # of the leader's travel

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        model, own = layout.model, cls.own(layout)
        members, laws = model.constraint_members[own], model.constraint_coefficients[own]
        # One without a leader leads itself, by a constant.
        laws = np.where((members[:, 1:] >= 0) | (np.arange(5) == 0), laws, 0)
        members = np.where(members >= 0, members, members[:, :1])
        lines = model.joint_v_start[members] if cls.types == ("joint",) else members
        return super().tables(layout) | {cls.named("lines"): lines, cls.named("laws"): laws}

    def prepare(self) -> None:
        self._lines.measure_errors(None, self._position)
        for number, entry in self.each():
            members = self._members[number]
            law = table(self.named("laws"), _Quartic)[number].about(self._position[members.leader])
            self._law[number] = law
            for line, slope in ((members.follower, 1), (members.leader, -law.linear)):
                for dof, coefficient in self._lines.terms(line):
                    self.ties.lean(entry.first_tie, dof, slope * coefficient)

    def apply(self, exact: bool) -> None:
        lines, h = self._lines, self.world.clock.h
        for number, entry in self.each():
            members, law = self._members[number], self._law[number]
            own, led = (h * (lines.v[k] + lines.dv[k]) for k in (members.follower, members.leader))
            error = self._position[members.follower] - law.constant
            impulse = self.pull(entry.first_tie, self.stiffness(entry), error, own - law.rise(led))
            lines.push(members.follower, impulse)
            lines.push(members.leader, -law.linear * impulse)


class TendonFollowers(JointFollowers):
    types = ("tendon",)
