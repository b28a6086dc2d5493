"""Tactile sensors, by MuJoCo's rule. Like contact sensors, they read the last part of a control.

Each taxel is tried against the primitives that its rigid body touches. It reads its greatest depth
in one, and the sum of its sliding speeds over them along each of its tangents.
"""

from collections.abc import Iterator

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    argument,
    detach,
    lookup,
    loop,
    minimum,
    real,
    replayed,
    scratch,
    table,
    when,
    where,
)
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.part import Solution
from surefoot.physics.sensors.contacts import is_touching
from surefoot.physics.sensors.mounts import Frame, Readings, mounts
from surefoot.physics.sensors.zones import Zone
from surefoot.physics.vectors import ZERO, Mat3, Vec3
from surefoot.physics.world import World


def tables(layout: Layout) -> Tables:
    model = layout.model
    counts = model.sensor_count * (np.array(model.sensor_types, str) == "tactile")
    return {"taxel_frames": model.taxel_frames, "first_taxel": np.cumsum(counts) - counts}


def readings(world: World, solution: Solution) -> Readings:
    for mount in mounts("tactile"):
        with replayed():
            rigid = world.rigid_bodies.of_body[table("site_body", Index)[mount.target]]
            touched = _touched(solution, rigid.to_real())
            for k in loop(0, mount.count):
                with replayed():
                    first = table("first_taxel", Index)[mount.sensor]
                    taxel = table("taxel_frames", Mat3)[first + k]
                    frame = Frame.of(world, mount.target, solution.kinematics)
                    for row, value in enumerate(_feel(world, solution, touched, frame, taxel)):
                        yield mount.start + mount.count * row + k, value


def _touched(solution: Solution, rigid: Real) -> Array[Real]:
    """1 for each shape that has a contact with this rigid body."""
    marks, found = lookup(Real, "shapes_and_none"), scratch(Real, "nshape")
    marks.clear()
    for forces in solution.part.contacts:
        contacts = forces.contacts
        for contact, impulse in forces.impulses(solution.change):
            (first, second, _), pairing = contacts.where_is(contact), contacts.pairing(contact)
            is_ours = (pairing.first == rigid) | (pairing.second == rigid)
            with when(is_ours & is_touching(contacts, contact, impulse)):
                other = where(pairing.first == rigid, second, first)  # taxels feel only shapes
                marks[detach(minimum(other, argument("nshape").to_real()))] = 1.0
    for shape in found.each():
        found[shape] = marks[shape]
    return found


def _feel(
    world: World, solution: Solution, touched: Array[Real], frame: Frame, taxel: Mat3
) -> Vec3:
    def each_touched() -> Iterator[Index]:
        for shape in loop(0, argument("nshape")):
            with when(touched[shape] > 0):
                yield shape

    kinematics, arm = solution.kinematics, frame.pose.rotation.matrix @ taxel.x
    felt, deepest = scratch(Vec3, "nshape"), Variable(Vec3.of(0, -1, 0))  # a depth, and its shape
    for shape in each_touched():
        rigid, solid = world.shapes.rigid(shape), world.shapes.solid[shape]
        offset = frame.pose.position + arm - kinematics.position[rigid]
        in_rigid = kinematics.orientation[rigid].transposed @ offset
        local = solid.axes.transposed @ (in_rigid - solid.centre)
        depth = Zone(table("shape_form", Real)[shape], solid.extents, solid.radius).depth(local)
        slip = frame.own(frame.motion.at(arm).linear - kinematics.velocity[rigid].at(offset).linear)
        felt[shape] = where(
            depth > 0, Vec3(depth, abs(slip.dot(taxel.y)), abs(slip.dot(taxel.z))), ZERO
        )
        own = Vec3(detach(depth), shape.to_real(), real(0))
        deepest.set(where(own.x > deepest.get().x, own, deepest.get()))
    chosen, total = scratch(Real), scratch(Vec3)
    chosen[0] = deepest.get().y
    total.clear()
    for shape in each_touched():
        depth, *speeds = felt[shape]
        total.add(0, Vec3(where(chosen[0] == shape.to_real(), depth, 0), *speeds))
    return total[0]
