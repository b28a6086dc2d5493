"""Springs and dampers between points of two bodies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    argument,
    detached,
    loop,
    maximum,
    minimum,
    scratch,
    sqrt,
    table,
)
from surefoot.physics.costs.cost import Cost, Load, Slope
from surefoot.physics.coupling.links import Link
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.spatial import Force, Motion
from surefoot.physics.vectors import ZERO, Sym3, Vec3
from surefoot.physics.world import World

_SHORTEST = 1e-6  # m: below this length a spring's direction fades away


@dataclass(slots=True)
class _Pull:
    """The impulse on the second end is `coasting − curvature × the change in relative velocity`."""

    coasting: Vec3
    curvature: Sym3


def spring_ends(world: World, spring: Index) -> Iterator[tuple[Index, Vec3]]:
    """Each end's segment, and its arm from that segment's origin."""
    for end in range(2):
        body = table("spring_bodies", Index)[spring * 2 + end]
        anchor = table("spring_anchors", Vec3)[spring * 2 + end]
        yield world.segments.of_body[body], world.kinematics.arm(body, anchor)


def spring_span(world: World, spring: Index) -> tuple[Vec3, Real]:
    """From the first end to the second, and that vector's length."""
    first, second = (world.kinematics.position[s] + arm for s, arm in spring_ends(world, spring))
    return second - first, sqrt((second - first).dot(second - first) + _SHORTEST**2)


class Springs(Cost):
    """Implicit along its line. Across it, only as far as a taut spring needs to be stable."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._link, self._pull = scratch(Link, "nspring"), scratch(_Pull, "nspring")
        self._impulse = scratch(Vec3, "nspring")  # at the current Δv

    @classmethod
    def is_needed(cls, world: World) -> bool:
        return world.features.has_springs

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        model = layout.model
        ends = layout.body_segment[model.spring_bodies]
        counts = np.bincount(ends.reshape(-1), minlength=layout.segments)
        order = np.arange(model.nspring)[:, None], np.argsort(ends, kind="stable")  # as in a `Link`
        return {
            "spring_bodies": model.spring_bodies[order],
            "spring_anchors": model.spring_anchors[order],
            "spring_can_stretch": (ends[:, 0] != ends[:, 1]).astype(float),
            "segment_spring_share": 1 / np.maximum(counts, 1),
        }

    def prepare(self) -> None:
        world, h = self.world, self.world.clock.h
        assert world.coupling
        for spring in loop(0, argument("nspring")):
            k, damping, rest = (
                world.parameters[f"spring_{name}"][spring]
                for name in ("stiffness", "damping", "length")
            )
            (first, first_arm), (second, second_arm) = spring_ends(world, spring)
            k, damping = (table("spring_can_stretch", Real)[spring] * each for each in (k, damping))
            row = world.coupling.connect(first.to_real(), second.to_real())
            self._link[spring] = Link(first_arm, first.to_real(), second_arm, second.to_real(), row)
            span, length = spring_span(world, spring)
            line, tautness = (1 / length) * span, k * (1 - rest / length)
            # An explicit swing is stable while h² × tautness is less than the mass that it swings.
            shares = table("segment_spring_share", Real)
            mass = minimum(
                *(shares[end] * world.segments.tree_mass[end] for end in (first, second))
            )
            across = maximum(h * h * tautness - mass / 2, 0)
            along = h * (h * k + damping)
            curvature = Sym3.scalar(across) + Sym3.outer((along - across) * line, line)
            coasting = -(h * tautness) * span - curvature @ self._velocity(spring)
            self._pull[spring] = _Pull(coasting, curvature)

    def apply_for_an_instant(self) -> None:
        world, parameters = self.world, self.world.parameters
        for spring in loop(0, argument("nspring")):
            span, length = spring_span(world, spring)
            tension = parameters["spring_stiffness"][spring] * (
                length - parameters["spring_length"][spring]
            )
            tension += (
                parameters["spring_damping"][spring] * span.dot(self._velocity(spring)) / length
            )
            for sign, (segment, arm) in zip((-1, 1), spring_ends(world, spring), strict=True):
                world.dynamics.load.add(
                    segment, Force(ZERO, (sign * tension / length) * span).acting_at(arm)
                )

    def _velocity(self, spring: Index) -> Vec3:
        motions = self.world.kinematics.velocity
        first, second = (motions[s].at(arm).linear for s, arm in spring_ends(self.world, spring))
        return second - first

    def apply(self, exact: bool) -> None:
        assert self.world.coupling
        with self.world.coupling.pushing(exact) as push:
            for spring, impulse in self._impulses(self.world.dynamics.change):
                self._impulse[spring] = detached(impulse)
                push(self._link[spring], impulse, self._pull[spring].curvature)

    def aim(self, quadratic: Variable[Slope]) -> None:
        for spring, rate in self._rates(self.world.hessian.motion):
            curvature = self._pull[spring].curvature
            quadratic.add(Slope(-self._impulse[spring].dot(rate), rate.dot(curvature @ rate)))

    def _rates(self, motions: Array[Motion]) -> Iterator[tuple[Index, Vec3]]:
        assert self.world.coupling
        relative = self.world.coupling.reading(motions, "nspring")
        for spring in loop(0, argument("nspring")):
            yield spring, relative(spring, self._link[spring])

    def _impulses(self, change: Array[Motion]) -> Iterator[tuple[Index, Vec3]]:
        for spring, rate in self._rates(change):
            pull = self._pull[spring]
            yield spring, pull.coasting - pull.curvature @ rate

    def loads(self, change: Array[Motion]) -> Iterator[Load]:
        position = self.world.kinematics.position
        for spring, impulse in self._impulses(change):
            for end, (segment, arm) in enumerate(spring_ends(self.world, spring)):
                body = table("spring_bodies", Index)[spring * 2 + end].to_real()
                yield Load(body, position[segment] + arm, Force(ZERO, (2 * end - 1) * impulse))
