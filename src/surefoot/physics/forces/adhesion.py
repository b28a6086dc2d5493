"""Contacts that pull: by a sticky material here, or by an actuator in `actuators/adhesion.py`.

Either is a force along the normal that is constant over a part. The contact's own law pushes back
against it, so friction's bound grows with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    clip,
    detach,
    function,
    lookup,
    loop,
    maximum,
    minimum,
    scratch,
    table,
    where,
)
from surefoot.physics.collision.shapes import ADHESION_FADE
from surefoot.physics.forces.contact_law import Grip
from surefoot.physics.jacobians.contacts import Contacts
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import ZERO, Vec3
from surefoot.physics.world import World

# A material pulls at each point, but at no more points than MuJoCo would find for the two shapes.
_FACE_POINTS, _CAP_POINTS = 4.0, 3.0  # the second is for a cylinder on a plane
_ROUNDED_UP = 1.01  # the weights of a face's corners add up to a little under four


@dataclass(slots=True)
class _Sticky:
    gap: Real
    priority: Real
    is_plane: Real
    is_cylinder: Real


def tables(layout: Layout) -> Tables:
    model = layout.model
    forms = np.array(model.shape_types, str)[:, None] == ["plane", "cylinder"]
    return {
        "shape_sticky": np.c_[model.shape_gap, model.shape_priority, forms],
        "pair_gap": np.r_[model.pair_gap, 0.0],
    }


def reach_of(timing: Timing, contacts: Contacts, contact: Index) -> Real:
    """The share of the part for which a contact is within its margin and gap.

    So the force is continuous in the state, and a gradient sees when a shape is caught or let go.
    """
    (first, second, _), pairing = contacts.where_is(contact), contacts.pairing(contact)
    sticky, pair = table("shape_sticky", _Sticky), pairing.named_pair
    named = table("pair_gap", Real)[maximum(pair, 0)]
    gap = where(pair < 0, sticky[first].gap + sticky[second].gap, named)
    point = contacts.points[contact]
    inside = point.depth + pairing.material.margin + gap + ADHESION_FADE
    if timing.is_instant:
        return clip(inside / ADHESION_FADE, 0, 1)
    deepest = inside + maximum(timing.rest * point.closing, -timing.lead * point.closing)
    return clip(deepest / (timing.h * abs(point.closing) + ADHESION_FADE), 0, 1)


@function
def grips(world: World, timing: Timing, lists: Sequence[Contacts]) -> list[Array[Grip]]:
    """For each list, what the materials' adhesion does at each contact."""
    of_shape, of_pair = lookup(Real, "nshape"), lookup(Real, "npair")
    for owner, copy in (("shape", of_shape), ("pair", of_pair)):
        for row in loop(0, argument(f"n{owner}")):
            copy[row] = world.parameters[f"{owner}_adhesion"][row]
    found = [scratch(Grip, contacts.capacity) for contacts in lists]
    for contacts, own in zip(lists, found, strict=True):
        run, counts = _runs(contacts), lookup(Real, contacts.capacity)
        counts.clear()
        for contact in contacts.each():
            counts.add(run[contact], count_of(timing, contacts, contact))
        for contact in contacts.each():
            (first, second, _), pairing = contacts.where_is(contact), contacts.pairing(contact)
            one, other = (table("shape_sticky", _Sticky)[shape] for shape in (first, second))
            force = where(one.priority >= other.priority, of_shape[first], 0)
            force += where(other.priority >= one.priority, of_shape[second], 0)
            if world.features.has_pairs:
                pair = pairing.named_pair
                force = where(pair < 0, force, of_pair[maximum(pair, 0)])
            most = where(one.is_plane * other.is_cylinder > 0, _CAP_POINTS, _FACE_POINTS)
            count = count_of(timing, contacts, contact) * most / maximum(counts[run[contact]], most)
            share = where(force > 0, reach_of(timing, contacts, contact), 0)
            own[contact] = Grip(timing.h * force * count, share)
    return found


def count_of(timing: Timing, contacts: Contacts, contact: Index) -> Real:
    """How much of one point a contact counts for, from 0 to 1."""
    weight = minimum(_ROUNDED_UP * contacts.pairing(contact).weight, 1)
    return reach_of(timing, contacts, contact) * weight


def _runs(contacts: Contacts) -> Array[Real]:
    """For each contact, the number of the first one between the same two shapes.

    The contacts of two shapes follow one another in a list.
    """
    found, last = scratch(Real, contacts.capacity), scratch(Vec3)
    last[0] = Vec3.of(-1, -1, 0)  # two shapes, and that number
    for contact in contacts.each():
        first, second, _ = contacts.where_is(contact)
        before = last[0]
        start = where((first == before.x) & (second == before.y), before.z, contact.to_real())
        found[contact], last[0] = detach(start), detach(Vec3(first, second, start))
    return found


@function
def pull_together(
    kinematics: Kinematics,
    lists: Sequence[Contacts],
    sources: Sequence[Sequence[Array[Grip]]],
    impulses: Array[Force],
) -> None:
    """Subtract the `sources`' pulls from the `impulses` that the rigid bodies need.

    Each of those is about its rigid body's origin.
    """
    origins, loads = lookup(Vec3, "nrigid"), lookup(Force, "nrigid")
    loads.clear()
    for rigid in loop(0, argument("nrigid")):
        origins[rigid] = kinematics.position[rigid]
    for contacts, *each in zip(lists, *sources, strict=True):
        for contact in contacts.each():
            pairing, place = contacts.pairing(contact), contacts.where_is(contact)[2]
            pull = Force(ZERO, sum(x[contact].pull for x in each) * contacts.points[contact].normal)
            loads.add(pairing.first, -1.0 * pull.acting_at(place - origins[pairing.first]))
            loads.add(pairing.second, pull.acting_at(place - origins[pairing.second]))
    for rigid in loop(1, argument("nrigid")):
        impulses.add(rigid, loads[rigid])
