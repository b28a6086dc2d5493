"""Contact sensors, by MuJoCo's rules: match, reduce, and pick the fields.

They read the last part of a control, so each part overwrites what the one before it read.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
    detach,
    lookup,
    loop,
    maximum,
    minimum,
    real,
    replayed,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.model.subjects import sensed_shapes, sensed_sites
from surefoot.model.types import REDUCTIONS
from surefoot.physics.jacobians.contacts import Contacts
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.spatial import Force, Motion
from surefoot.physics.part import Solution
from surefoot.physics.sensors import zones
from surefoot.physics.sensors.mounts import Frame, Mount, Readings, chosen_fields, mounts
from surefoot.physics.vectors import AXES, Mat3, Vec3
from surefoot.physics.world import World

# MuJoCo's normal points from the shape that is earlier here to the other.
_ORDER = "plane", "heightfield", "sphere", "capsule", "ellipsoid", "cylinder", "box", "hull", "mesh"
_LAST = 1e30  # a key beyond all others


@dataclass(slots=True)
class _Filter:
    first: Index  # where each side's row of `contact_members` starts
    second: Index
    site: Index  # or −1
    reduction: Index


@dataclass(slots=True)
class _Shape:
    rank: Real
    body: Real
    is_surface: Real
    is_capsule: Real


@dataclass(slots=True)
class _Point:
    """A contact, with its shapes in MuJoCo's order. Vectors are the second's, against the first."""

    first: Real
    second: Real
    counts: Real  # 0 for one that is listed only because it may touch soon
    distance: Real
    position: Vec3
    normal: Vec3
    tangent: Vec3
    force: Force
    velocity: Motion


@dataclass(slots=True)
class _Slot:
    """The fields of `SENSOR_FIELDS`."""

    found: Real
    force: Vec3
    torque: Vec3
    distance: Real
    position: Vec3
    normal: Vec3
    tangent: Vec3
    linear: Vec3
    angular: Vec3


@dataclass(slots=True)
class _Key:
    """Sorts by its value, and then by the contact's number among all the lists."""

    value: Real
    number: Real

    def precedes(self, other: "_Key") -> Mask:
        is_less, is_tie = self.value < other.value, self.value == other.value
        return is_less | (is_tie & (self.number < other.number))


@dataclass(slots=True)
class _Match:
    sign: Real  # 0 if it does not match, and −1 if the sensor has its shapes the other way round
    key: _Key


def tables(layout: Layout) -> Tables:
    model, filters = layout.model, np.zeros((layout.model.nsensor, 4), np.int64)
    sets: dict[tuple[int, ...], int] = {(): 0}
    bodies = model.contact_bodies
    sensors = [k for k, kind in enumerate(model.sensor_types) if kind == "contact"]
    for k in sensors:
        sides = [tuple(sensed_shapes(model, k, side, bodies)) for side in (0, 1)]
        starts = [len(bodies) * sets.setdefault(shapes, len(sets)) for shapes in sides]
        site = [*sensed_sites(model, k, 0), -1][0]
        filters[k] = *starts, site, REDUCTIONS.index(model.sensor_reduce[k])
    members = np.zeros((len(sets), len(bodies)))
    for shapes, row in sets.items():
        members[row, [*shapes]] = 1
    more = len(bodies) - model.nshape
    ranks = np.array([*map(_ORDER.index, model.shape_types), *[len(_ORDER)] * more], np.int64)
    return {
        "contact_filters": filters,
        "contact_members": np.r_[members.ravel(), 0],
        "contact_slots": int(model.sensor_count[sensors].max(initial=1)),
        "contact_shapes": np.c_[
            ranks * len(bodies) + np.arange(len(bodies)),
            bodies,
            np.r_[layout.touching.is_surface, np.zeros(more)],
            ranks == _ORDER.index("capsule"),
        ].astype(float),
    }


def is_touching(contacts: Contacts, contact: Index, impulse: Force) -> Mask:
    point = contacts.points[contact]
    is_near = point.depth > -contacts.pairing(contact).material.margin
    return is_near | (point.normal.dot(impulse.linear) > 0)


def readings(world: World, solution: Solution) -> Readings:
    reader = _Reader(world, solution)
    for mount in mounts("contact"):
        with replayed():
            yield from chosen_fields(reader.read(mount), mount.start, mount.size)


class _Reader:
    def __init__(self, world: World, solution: Solution) -> None:
        self._world, self._kinematics = world, solution.kinematics
        self._lists: list[tuple[Contacts, Array[_Point], Array[_Match]]] = []
        self._long_axis = lookup(Vec3, "shapes_and_none")
        for shape in loop(0, argument("nshape")):
            turn = self._kinematics.orientation[world.shapes.rigid(shape)]
            self._long_axis[shape] = turn @ world.shapes.solid[shape].axes.z
        for number, forces in enumerate(solution.part.contacts):
            contacts = forces.contacts
            points, matches = scratch(_Point, contacts.capacity), scratch(_Match, contacts.capacity)
            for contact, impulse in forces.impulses(solution.change):
                force = (1 / maximum(solution.h, 1e-15)) * impulse
                points[contact] = self._point(contacts, contact, force, is_on_plane=number == 0)
            self._lists.append((contacts, points, matches))

    def _point(self, contacts: Contacts, contact: Index, force: Force, is_on_plane: bool) -> _Point:
        (first, second, place), own = contacts.where_is(contact), contacts.points[contact]
        a, b = (table("contact_shapes", _Shape)[detach(shape)] for shape in (first, second))
        # MuJoCo's contact is halfway between the surfaces. Ours is on the shape that meets a plane.
        overlap = own.depth
        if is_on_plane:
            overlap += contacts.pairing(contact).material.margin
        shift = ((a.is_surface - b.is_surface) * overlap / 2) * own.normal
        is_ordered = a.rank < b.rank
        sign = where(is_ordered, 1, -1)
        hint = where(abs(own.normal.y) < 0.5, AXES[1], AXES[2])
        if is_on_plane:
            hint = where(b.is_capsule > 0, self._long_axis[detach(second)], hint)
        across = hint - hint.dot(own.normal) * own.normal
        return _Point(
            detach(where(is_ordered, first, second)),
            detach(where(is_ordered, second, first)),
            where(is_touching(contacts, contact, force), 1, 0),
            -own.depth,
            place + shift,
            sign * own.normal,
            where(across.dot(across) > 1e-12, across.normalised(), own.normal.perpendicular()),
            sign * force,
            sign * own.velocity.at(shift),
        )

    def read(self, mount: Mount) -> Array[_Slot]:
        own, found = table("contact_filters", _Filter)[mount.sensor], scratch(Real)
        slots = scratch(_Slot, "contact_slots")
        slots.clear()
        found.clear()
        self._match(own)
        for _ in self._matched():
            found.add(0, real(1))
        is_net = own.reduction.equals(REDUCTIONS.index("netforce"))
        with when(found[0] > 0):
            with branch(is_net):
                slots.add(0, self._net(found[0]))
            with branch(~is_net):
                self._fill(slots, mount.count, found[0])
        return slots

    def _match(self, own: _Filter) -> None:
        members, shapes = table("contact_members", Real), table("contact_shapes", _Shape)
        by_distance, by_force = (
            own.reduction.to_real() == REDUCTIONS.index(x) for x in ("mindist", "maxforce")
        )
        for number, (contacts, points, matches) in enumerate(self._lists):
            for contact in contacts.each():
                point = detach(points[contact])
                a, b = point.first, point.second
                first, second = own.first.to_real(), own.second.to_real()
                reverse = where(members[first + b] * members[second + a] > 0, -1, 0)
                sign = Variable(where(members[first + a] * members[second + b] > 0, 1, reverse))
                with branch(own.site > -1):
                    zone = detach(Frame.of(self._world, own.site, self._kinematics))
                    sign.set(where(zones.holds(own.site, zone, point.position), sign.get(), 0))
                one, other = shapes[a].body, shapes[b].body
                key = minimum(one, other) * argument("nbody").to_real() + maximum(one, other)
                key = where(
                    by_force, -point.force.linear.length, where(by_distance, point.distance, key)
                )
                place = len(self._lists) * contact.to_real() + number
                matches[contact] = _Match(point.counts * sign.get(), _Key(key, place))

    def _matched(self) -> Iterator[tuple[_Point, _Match]]:
        for contacts, points, matches in self._lists:
            for contact in contacts.each():
                with when(matches[contact].sign != 0):
                    yield points[contact], matches[contact]

    def _fill(self, slots: Array[_Slot], count: Index, found: Real) -> None:
        chosen, last = scratch(Real, "contact_slots"), Variable(_Key(real(-_LAST), real(-1)))
        for slot in loop(0, count):
            best = Variable(_Key(real(_LAST), real(-1)))
            for _, match in self._matched():
                is_next = last.get().precedes(match.key) & match.key.precedes(best.get())
                best.set(where(is_next, match.key, best.get()))
            chosen[slot] = best.get().number
            last.set(best.get())
        for slot in loop(0, count):
            for point, match in self._matched():
                with when(match.key.number == chosen[slot]):
                    slots.add(slot, self._slot(point, match.sign, found))

    def _slot(self, point: _Point, sign: Real, found: Real) -> _Slot:
        normal, tangent = sign * point.normal, sign * point.tangent
        to_frame = Mat3(normal, tangent, normal.cross(tangent)).transposed
        force, velocity = sign * point.force, sign * point.velocity
        return _Slot(
            found,
            to_frame @ force.linear,
            to_frame @ force.angular,
            point.distance,
            point.position - self._kinematics.position[0],
            normal,
            tangent,
            to_frame @ velocity.linear,
            to_frame @ velocity.angular,
        )

    def _net(self, found: Real) -> _Slot:
        """The net wrench, in world axes, about the force-weighted mean of the contacts' places."""
        weight, moment, total = scratch(Real), scratch(Vec3), scratch(Force)
        for array in (weight, moment, total):
            array.clear()
        for point, _ in self._matched():
            size = where(point.force.linear.length > 1e-14, point.force.linear.length, 0)
            weight.add(0, size)
            moment.add(0, size * point.position)
        origin = self._kinematics.position[0]
        centre = where(weight[0] > 0, (1 / maximum(weight[0], 1e-15)) * moment[0], origin)
        for point, match in self._matched():
            total.add(0, (match.sign * point.force).acting_at(point.position - centre))
        net = replace(zero(_Slot), found=found, position=centre - origin)
        force, torque = total[0].linear, total[0].angular
        return replace(net, force=force, torque=torque, normal=AXES[0], tangent=AXES[1])
