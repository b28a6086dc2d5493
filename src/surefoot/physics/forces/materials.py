"""How the materials of two touching shapes combine. `docs/contact.md` gives the rules."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefoot.compiler import Array, Index, Real, maximum, minimum, sqrt, table, where
from surefoot.model.types import FRICTION_MIXES
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.vectors import Components, Vec3


@dataclass(slots=True)
class Coefficients(Components[Real]):
    """The coefficients of friction."""

    sliding: Real
    torsional: Real  # m
    rolling: Real  # m


@dataclass(slots=True)
class Material:
    stiffness: Real
    default_stiffness: Real
    inverse_mass: Real  # for MuJoCo's law
    dissipation: Real
    restitution: Real
    margin: Real  # the gap at which the force begins
    friction: Coefficients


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
        friction = Coefficients(*own("friction", "torsional_friction", "rolling_friction"))
        default, inverse_mass = own("default_stiffness", "inverse_mass")
        margin = table("shape_margin", Real)[shape]
        material = Material(
            stiffness, default, inverse_mass, dissipation, restitution, margin, friction
        )
        return Surface(material, table("shape_rank", Rank)[shape])

    def against(self, other: "Surface", rule: Real | None) -> Material:
        """The combined material: two springs in series, of which the softer does more damping.

        `rule` is their `mixing_rule`.
        """
        one, two = self.material, other.material
        share = two.stiffness / maximum(one.stiffness + two.stiffness, 1e-15)
        is_ranked = self.rank.condim + other.rank.condim > 0
        return Material(
            share * one.stiffness,
            1 / (1 / one.default_stiffness + 1 / two.default_stiffness),
            one.inverse_mass + two.inverse_mass,
            two.dissipation + share * (one.dissipation - two.dissipation),
            (one.restitution + two.restitution) / 2,
            one.margin + two.margin,
            where(is_ranked, self._ranked(other, rule), _blended(one.friction, two.friction)),
        )

    def _ranked(self, other: "Surface", rule: Real | None) -> Coefficients:
        lead = self.rank.priority - other.rank.priority

        def pick(mine: Real, theirs: Real, rule: Real | None = rule) -> Real:
            # Equal values share the gradient, as in a central difference.
            mixed = where(mine == theirs, (mine + theirs) / 2, maximum(mine, theirs))
            if rule is not None:
                least = where(mine == theirs, mixed, minimum(mine, theirs))
                product = mine * theirs  # whose root has no slope at zero
                mean = where(product > 1e-20, sqrt(maximum(product, 1e-20)), least)
                mixed = where(rule == 0, mixed, where(rule == 1, mean, least))
            return where(lead > 0, mine, where(lead < 0, theirs, mixed))

        one, two = self.material.friction, other.material.friction
        mine, theirs = (where(x.rank.condim > 0, x.rank.condim, 3) for x in (self, other))
        condim = pick(mine, theirs, rule=None)
        return Coefficients(
            where(condim >= 3, pick(one.sliding, two.sliding), 0),
            where(condim >= 4, pick(one.torsional, two.torsional), 0),
            where(condim >= 6, pick(one.rolling, two.rolling), 0),
        )


def mixing_rule(features: Features, first: Index | Real, second: Index | Real) -> Real | None:
    """The later of two shapes' places in `FRICTION_MIXES`, or None if all have the first."""
    if not features.has_friction_mixes:
        return None
    return maximum(table("shape_fricmix", Real)[first], table("shape_fricmix", Real)[second])


def _blended(one: Coefficients, two: Coefficients) -> Coefficients:
    # The harmonic mean is smooth, and is slippery if either is.
    total = one.sliding + two.sliding  # a finite difference may nudge it below zero
    grip = two.sliding / where(abs(total) > 1e-15, total, 1e-15)
    torsional, rolling = (one.torsional + two.torsional) / 2, (one.rolling + two.rolling) / 2
    return Coefficients(2 * grip * one.sliding, torsional, rolling)


def of_named_pair(material: Material, friction: Vec3, margin: Real) -> Material:
    return replace(material, margin=margin, friction=Coefficients(*friction))


def tables(layout: Layout) -> Tables:
    """Shapes a and b have the named pair `pair_number[slot[a] * slots + slot[b]]`, or −1."""
    model = layout.model
    named, slots = np.unique(model.pair_shapes, return_inverse=True)
    first, second = 1 + slots.reshape(-1, 2).T
    slot, numbers = np.zeros(model.nshape, np.int64), np.full((len(named) + 1,) * 2, -1)
    slot[named] = 1 + np.arange(len(named))
    numbers[first, second] = numbers[second, first] = np.arange(model.npair)
    return {
        "shape_rank": np.c_[model.shape_condim, model.shape_priority].astype(float),
        "shape_fricmix": np.array([*map(FRICTION_MIXES.index, model.shape_fricmix)], float),
        "shape_margin": model.shape_margin,
        "pair_margin": np.r_[model.pair_margin, 0.0],
        "pair_slots": len(numbers),
        # As indices for a block of worlds, and as reals for each world's own lookups.
        "pair_slot": slot,
        "pair_number": numbers,
        "own_pair_slot": slot.astype(float),
        "own_pair_number": numbers.astype(float),
    }
