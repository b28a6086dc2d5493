"""What two shapes that touch make of their materials. `docs/contact.md` gives the rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.compiler import Array, Index, Real, choose, maximum, table, where
from surefoot.physics.layout import Layout, Tables


@dataclass(slots=True)
class Friction:
    sliding: Real
    torsional: Real  # m
    rolling: Real  # m


@dataclass(slots=True)
class Material:
    stiffness: Real
    dissipation: Real
    restitution: Real
    friction: Friction


@dataclass(slots=True)
class Rank:
    """How a shape's friction counts by MuJoCo's rule. A `condim` of 0 does not ask for it."""

    condim: Real
    priority: Real


@dataclass(slots=True)
class Surface:
    material: Material
    rank: Rank

    @staticmethod
    def of(shape: Index, parameters: dict[str, Array[Any]]) -> "Surface":
        def own(*names: str) -> list[Real]:
            return [parameters[f"shape_{name}"][shape] for name in names]

        stiffness, dissipation, restitution = own("stiffness", "dissipation", "restitution")
        friction = Friction(*own("friction", "torsional_friction", "rolling_friction"))
        material = Material(stiffness, dissipation, restitution, friction)
        return Surface(material, table("shape_rank", Rank)[shape])

    def against(self, other: "Surface") -> Material:
        """Two springs in series, of which the softer does more of the damping."""
        one, two = self.material, other.material
        share = two.stiffness / maximum(one.stiffness + two.stiffness, 1e-15)
        is_ranked = self.rank.condim + other.rank.condim > 0
        return Material(
            share * one.stiffness,
            two.dissipation + share * (one.dissipation - two.dissipation),
            (one.restitution + two.restitution) / 2,
            choose(is_ranked, self._ranked(other), _blended(one.friction, two.friction)),
        )

    def _ranked(self, other: "Surface") -> Friction:
        lead = self.rank.priority - other.rank.priority

        def pick(mine: Real, theirs: Real) -> Real:
            # Equal values share the gradient, as in a central difference.
            greater = where(mine == theirs, (mine + theirs) / 2, maximum(mine, theirs))
            return where(lead > 0, mine, where(lead < 0, theirs, greater))

        one, two = self.material.friction, other.material.friction
        condim = pick(*(where(x.rank.condim > 0, x.rank.condim, 3) for x in (self, other)))
        return Friction(
            where(condim >= 3, pick(one.sliding, two.sliding), 0),
            where(condim >= 4, pick(one.torsional, two.torsional), 0),
            where(condim >= 6, pick(one.rolling, two.rolling), 0),
        )


def _blended(one: Friction, two: Friction) -> Friction:
    # The harmonic mean is smooth, and is slippery if either is.
    grip = two.sliding / maximum(one.sliding + two.sliding, 1e-15)
    torsional, rolling = (one.torsional + two.torsional) / 2, (one.rolling + two.rolling) / 2
    return Friction(2 * grip * one.sliding, torsional, rolling)


def tables(layout: Layout) -> Tables:
    """The pair of shapes a and b is entry slot[a] × slots + slot[b] of the numbers; −1 is none."""
    model = layout.model
    named, slots = np.unique(model.pair_shapes, return_inverse=True)
    first, second = 1 + slots.reshape(-1, 2).T
    slot, numbers = np.zeros(model.nshape, np.int64), np.full((len(named) + 1,) * 2, -1)
    slot[named] = 1 + np.arange(len(named))
    numbers[first, second] = numbers[second, first] = np.arange(model.npair)
    return {
        "shape_rank": np.c_[model.shape_condim, model.shape_priority].astype(float),
        "pair_slots": len(numbers),
        # As indices for a block of worlds, and as reals for each world's own lookups.
        "pair_slot": slot,
        "pair_number": numbers,
        "own_pair_slot": slot.astype(float),
        "own_pair_number": numbers.astype(float),
    }
