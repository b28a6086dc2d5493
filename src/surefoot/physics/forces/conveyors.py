"""Surfaces that move while their shapes do not: belts, treadmills and turntables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from surefoot.compiler import Array, Index, argument, function, lookup, loop, scratch, table
from surefoot.physics.jacobians.contacts import ContactPoint, Contacts
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World


@dataclass(slots=True)
class _Belt:
    """A shape's surface, in world axes."""

    centre: Vec3
    motion: Motion  # over the shape, about that centre
    carrying: Vec3  # the shape's own angular velocity


@function
def conveyed(
    world: World, kinematics: Kinematics, lists: Sequence[Contacts]
) -> list[Array[ContactPoint]]:
    """For each list, its points with the surfaces' own motion added to their slips."""
    belts = lookup(_Belt, "nshape")
    for shape in loop(0, argument("nshape")):
        rigid = world.rigid_bodies.of_body[table("shape_body", Index)[shape]]
        solid, turn = world.shapes.solid[shape], kinematics.orientation[rigid]
        own = (world.parameters[f"shape_surface_{x}"][shape] for x in ("spin", "velocity"))
        belts[shape] = _Belt(
            kinematics.position[rigid] + turn @ solid.centre,
            Motion(*(turn @ (solid.axes @ each) for each in own)),
            kinematics.velocity[rigid].angular,
        )
    found = [scratch(ContactPoint, contacts.capacity) for contacts in lists]
    for contacts, points in zip(lists, found, strict=True):
        for contact in contacts.each():
            first, second, place = contacts.where_is(contact)
            points[contact] = _on_belts(
                contacts.points[contact], place, belts[first], belts[second]
            )
    return found


def _on_belts(point: ContactPoint, place: Vec3, first: _Belt, second: _Belt) -> ContactPoint:
    """A surface only slides and twists. It gives no speed along the normal, and does not roll."""
    one, other = (belt.motion.at(place - belt.centre) for belt in (first, second))
    added, normal = other - one, point.normal
    added = Motion(normal.dot(added.angular) * normal, added.linear.across(normal))
    # Each shape's point travels through the other's field, which turns with its shape. Without
    # this rate, what rides on a turntable would drift outwards.
    rate = second.carrying.cross(other.linear) - first.carrying.cross(one.linear)
    rate -= (one.angular + other.angular).cross(point.velocity.linear)
    return replace(point, velocity=point.velocity + added, bias=point.bias + rate.across(normal))
