"""Forces along scalar Jacobians. A new one needs only a law, whose slope the compiler derives."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar, Generic, TypeVar

from surefoot.checks import Integers
from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    derivative,
    function,
    loop,
    real,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.physics.forces.element import ForceElement, Line, Load, Mode, Slope
from surefoot.physics.jacobians.scalars import Scalars
from surefoot.physics.layout import Tables
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.solver.matrix import NewtonMatrix


class Law:
    """A dataclass of reals, which gives one scalar's impulse over a part."""

    __slots__ = ()
    is_linear: ClassVar[bool] = False

    def impulse(self, change: Real) -> Real:
        """The impulse if the scalar's velocity changes by so much. It must not rise with that."""
        raise NotImplementedError

    def acts(self, change: Real) -> Mask | None:
        """Where the impulse is not zero, for a law that is mostly idle."""
        return None

    def estimate(self, before: Real, change: Real) -> Real:
        """Where to linearise next, if the tangent at `before` led to this `change`."""
        return change

    def is_exact(self, before: Real, change: Real) -> Mask | None:
        """Where that tangent is as good as the law there, so no iteration need confirm it."""
        return None


L = TypeVar("L", bound=Law)


def scalar_tables(name: str, scalars: Integers) -> Tables:
    """For a `ScalarForce` of that name, which has one term on each of these scalars."""
    return {f"{name}.count": len(scalars), f"{name}.scalar": scalars}


class ScalarForce(ForceElement, Generic[L]):
    """A force with one term on each of some `Scalars`. Its maker sets `laws` for `each` term."""

    def __init__(self, name: str, scalars: Scalars, law: type[L]) -> None:
        self._name, self.scalars, self._is_linear = name, scalars, law.is_linear
        self.count = f"{name}.count"  # names the number of terms
        self.laws = scratch(law, self.count)
        # Changes in each term's velocity: at the current Δv, along the Newton direction, and from
        # the current Δv to where the law is linearised.
        self._change, self._heading, self._estimate = (scratch(Real, self.count) for _ in range(3))
        self._estimate.clear()

    def each(self) -> Iterator[tuple[Index, Index]]:
        """Visit each term, with its scalar."""
        for term in loop(0, argument(self.count)):
            yield term, table(f"{self._name}.scalar", Index)[term]

    def impulses(self, dv: Array[Real]) -> Array[Real]:
        changes, found = (scratch(Real, self.count) for _ in range(2))
        self._follow(dv, None, changes)
        for term, _ in self.each():
            found[term] = self.laws[term].impulse(changes[term])
        return found

    def scalar_impulses(self, dv: Array[Real]) -> Iterator[tuple[Index, Real]]:
        impulses = self.impulses(dv)
        for term, scalar in self.each():
            yield scalar, impulses[term]

    @function
    def apply(self, balance: Balance, matrix: NewtonMatrix, mode: Mode | None) -> None:
        self._follow(balance.dv, balance, self._change)
        for term, scalar in self.each():
            change = self._change[term]
            point = self._point(term, mode)
            with self._if_acting(term, point):
                slope = self._slope(term, point, mode)
                impulse = self.laws[term].impulse(point)
                if mode and not self._is_linear:
                    impulse -= slope * (change - point)
                self.scalars.push(scalar, impulse, slope, balance, matrix)

    @function
    def aim(self, matrix: NewtonMatrix, mode: Mode, line: Variable[Line]) -> None:
        for term, scalar in self.each():
            self.scalars.project(scalar, matrix.direction, self._heading, term)
            change = self._change[term]
            if self._is_linear:
                line.add(Line(self._along(term, change), real(0)))
                continue
            point, after = self._point(term, mode), change + self._heading[term]
            offset = self._estimate[term] = self.laws[term].estimate(point, after) - after
            doubt = abs(offset) + abs(point - change)
            is_exact = self.laws[term].is_exact(point, after)
            line.add(Line(zero(Slope), doubt if is_exact is None else where(is_exact, 0, doubt)))

    @function
    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        for term, _ in () if self._is_linear else self.each():
            change = self._change[term] + distance * self._heading[term]
            with self._if_acting(term, change):
                slope.add(self._along(term, change))

    def loads(self, dv: Array[Real], change: Array[Motion]) -> Iterator[Load]:
        return self.scalars.loads(self.scalar_impulses(dv))

    def _follow(self, dv: Array[Real], balance: Balance | None, changes: Array[Real]) -> None:
        """Write to `changes` what `dv` adds to each term's velocity."""
        for term, scalar in self.each():
            self.scalars.project(scalar, dv, changes, term)

    def _point(self, term: Index, mode: Mode | None) -> Real:
        if mode is None or self._is_linear:
            return self._change[term]
        return self._change[term] + where(mode.is_careful, 0, self._estimate[term])

    def _slope(self, term: Index, point: Real, mode: Mode | None) -> Real:
        return -derivative(self.laws[term].impulse, point)

    def _along(self, term: Index, change: Real) -> Slope:
        law, rate = self.laws[term], self._heading[term]
        return Slope(-law.impulse(change) * rate, -derivative(law.impulse, change) * rate * rate)

    def _if_acting(self, term: Index, change: Real) -> AbstractContextManager[None]:
        acts = self.laws[term].acts(change)
        return nullcontext() if acts is None else when(acts)
