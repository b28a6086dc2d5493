"""From pairs of convex shapes that are near to the points at which they meet."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Variable,
    clip,
    detach,
    function,
    loop,
    minimum,
    mostly_idle,
    nowhere,
    real,
    replayed,
    scratch,
    when,
    where,
)
from surefoot.physics.collision import hulls
from surefoot.physics.collision.approach import Approach
from surefoot.physics.collision.axis import Axis, axis_of, normal_of, search
from surefoot.physics.collision.convex import BEHIND, Convex, Form, allowance, swap_if
from surefoot.physics.collision.difference import Difference, Overlap
from surefoot.physics.collision.entries import ManifoldPoint, Pair
from surefoot.physics.collision.grid import Grid
from surefoot.physics.collision.manifold import Manifold
from surefoot.physics.collision.mesh import Mesh, padding_of
from surefoot.physics.collision.near_misses import NearMisses
from surefoot.physics.collision.seams import Seams
from surefoot.physics.features import Features
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.own_list import OwnList
from surefoot.physics.vectors import AXES, ZERO, Vec3

# A search goes on until it has proved a gap of this many times what can close in the part, so that
# its cached direction will rule the pair out for some steps.
_PROOF = 4
_UNBOUNDED = 1e9  # m


class NarrowPhase(ABC):
    """Its lists are no longer than that of the candidates, so they cannot overflow."""

    def __init__(self, convex: Array[Convex], features: Features) -> None:
        self._convex, self._features = convex, features
        self._has_ridges = features.has_ridges

    @abstractmethod
    def search(self, candidates: OwnList[Pair]) -> None:
        """Keep those that may touch. This is not differentiated."""

    @abstractmethod
    def measure(self, contacts: OwnList[ManifoldPoint], start: Real) -> None:
        """Put their points in the list, from row `start` on."""

    def _shapes(self, pair: Pair) -> tuple[Convex, Convex]:
        first, second = self._convex[pair.first], self._convex[pair.second]
        field, families = first, self._features.families
        if "heightfield" in families:
            ridge = pair.ridge.as_capsule(field, *Grid(field).ends(pair.ridge))
            first = where(pair.ridge.number < 0, first, ridge)
        if "mesh" in families:
            is_mesh = field.is_a(Form.MESH)
            start, span = Mesh(field).ridge(where(is_mesh, pair.ridge.node.i, 0))
            ridge = pair.ridge.as_capsule(field, start, start + span)
            first = where(is_mesh, replace(ridge, radius=padding_of(second)), first)
        return first, second

    def _admitted(self, near: Mask, pair: Pair, normal: Vec3, witness: Vec3) -> Mask:
        """`near`, less the ridges that may not push along `normal` where met at `witness`."""
        if not self._has_ridges:
            return near
        field, families = detach(self._convex[pair.first]), self._features.families
        admitted = Variable(near)
        if "heightfield" in families:
            admitted.set(near & ((pair.ridge.number < 0) | Grid(field).admits(pair.ridge, normal)))
        if "mesh" in families:
            with when(near & field.is_a(Form.MESH)):
                shape = detach(self._convex[pair.second])
                admitted.set(Mesh(field).admits(pair.ridge.node.i, witness, normal, shape))
        return admitted.get()


class Spheres(NarrowPhase):
    """A closed form, for models whose shapes are all spheres. A ridge is a segment."""

    def __init__(self, convex: Array[Convex], features: Features) -> None:
        super().__init__(convex, features)
        self._kept = OwnList(Pair)

    @function
    def search(self, candidates: OwnList[Pair]) -> None:
        self._kept.resize(0)
        for _, pair in candidates:
            first, second = map(detach, self._shapes(pair))
            point = self._meet(first, second, pair)
            near = -point.depth < allowance(first, second, point.normal)
            with when(self._admitted(near, pair, point.normal, second.centre)):
                self._kept.append(pair)

    @function
    def measure(self, contacts: OwnList[ManifoldPoint], start: Real) -> None:
        for row, pair in self._kept:
            contacts.put(start + row.to_real(), self._meet(*self._shapes(pair), pair))
        contacts.resize(start + self._kept.count)

    def _meet(self, first: Convex, second: Convex, pair: Pair) -> ManifoldPoint:
        apart = second.centre - first.centre
        if self._has_ridges:
            half, along = first.extents.z, first.axes.z
            apart -= clip(apart.dot(along), -half, half) * along
        normal = where(apart.dot(apart) > 1e-20, apart.normalised(), AXES[2])
        depth = first.radius + second.radius - normal.dot(apart)
        point = second.centre + (depth / 2 - second.radius) * normal
        return ManifoldPoint(point, depth, normal, real(1), pair.first, pair.second)


@dataclass(slots=True)
class _Started:
    start: Vec3
    pair: Pair
    approach: Approach


@dataclass(slots=True)
class _Searched:
    axis: Axis
    pair: Pair


class Convexes(NarrowPhase):
    """Any convex shapes. Each stage has its own list, so lanes do not idle while few go on."""

    def __init__(self, convex: Array[Convex], features: Features, misses: NearMisses) -> None:
        super().__init__(convex, features)
        self._misses = misses
        self._started, self._searched = OwnList(_Started), OwnList(_Searched)
        self._manifold = Manifold(features)
        self._seams = Seams(convex, features) if features.has_seams else None

    @function
    def search(self, candidates: OwnList[Pair]) -> None:
        self._started.resize(0)
        self._searched.resize(0)
        with when(candidates.count > 0):
            forecast = self._misses.forecast()
            for _, pair in candidates:
                first, second = map(detach, self._shapes(pair))
                difference = Difference(first, second, self._features)
                overlap, approach = difference.overlap_of_boxes(), forecast(pair, first, second)
                if self._has_ridges:  # `NearMisses` cannot check a ridge again, so none is culled
                    approach.slack = where(pair.ridge.number < 0, approach.slack, _UNBOUNDED)
                is_open = difference.may_touch(overlap) & (difference.gap(overlap) < approach.most)
                with when(is_open):
                    self._started.append(_Started(overlap.normal, pair, approach))
                with when(~is_open):
                    self._note_miss(pair, first, second, overlap, nowhere())
        for _, started in self._started:
            self._search(started)

    def _search(self, started: _Started) -> None:
        pair, approach = started.pair, started.approach
        first, second = map(detach, self._shapes(pair))
        difference = Difference(first, second, self._features)
        found = search(difference, started.start, _PROOF * approach.most)
        gap, normal = difference.gap(found.overlap), first.axes @ found.overlap.normal
        is_expected = difference.may_touch(found.overlap) & (gap < approach.along(normal, BEHIND))
        with when(~is_expected):
            self._note_miss(pair, first, second, found.overlap, gap < _PROOF * approach.most)
        with when(is_expected):
            self._misses.separations.remember(pair.number, first, second, normal, gap)
            axis, near = axis_of(first, second, found, self._features), is_expected
            if self._seams:
                axis, seam, near = self._seams.smooth(pair, first, second, axis, near)
            normal = where(axis.is_swapped > 0, -1, 1) * axis.normal
            along = where(axis.is_swapped > 0, axis.incident, axis.reference).witness.z
            witness = first.centre + (along * first.extents.z) * first.axes.z
            with when(self._admitted(near, pair, normal, witness)):
                if self._seams:
                    self._seams.found.put(self._searched.count, seam)
                self._searched.append(_Searched(axis, pair))

    @function
    def rolls_past(self, active: Mask, change: Array[Motion]) -> Mask:
        """Whether `change` turns a hull so far that a vertex with no weight goes into a solid."""
        found = Variable(nowhere())
        with when(active & (self._searched.count > 0)):
            outcome = self._misses.outcome(change)
            for _, searched in self._searched:
                axis, pair = searched.axis, searched.pair
                (first, second), swapped = self._shapes(pair), axis.is_swapped > 0
                solid, hull = swap_if(swapped, first, second)
                with when(hull.is_a(Form.HULL) & solid.is_a(Form.BOX, Form.CYLINDER, Form.HULL)):
                    twist = where(swapped, -1, 1) * outcome(pair)
                    found.set(found.get() | self._rolls_into(hull, solid, axis, twist))
        return found.get()

    def _rolls_into(self, hull: Convex, solid: Convex, axis: Axis, twist: Motion) -> Mask:
        def depth_of(vertex: hulls.Entry) -> Real:
            """A solid that is a hull counts as its box, cut off at the plane of contact."""
            point = hull.centre + hull.axes @ vertex.vector.stretched(hull.extents)
            point += twist.at(point).linear
            surface = solid.core_point(axis.reference.witness, axis.normal, self._features)
            boxed = replace(solid, form=where(solid.is_a(Form.HULL), float(Form.BOX), solid.form))
            return minimum(boxed.clearance(point), axis.normal.dot(surface - point))

        turns = hull.turn - solid.turn, twist.angular
        expected, actual = (hull.facing(axis.normal, turn) for turn in turns)
        return hulls.is_overtaken(hull.hull, hull.extents, expected, actual, depth_of=depth_of)

    def _note_miss(
        self, pair: Pair, first: Convex, second: Convex, overlap: Overlap, is_exact: Mask
    ) -> None:
        difference = Difference(first, second, self._features)
        gap, normal = difference.gap(overlap), first.axes @ overlap.normal
        self._misses.separations.remember(pair.number, first, second, normal, gap)
        with when(difference.may_touch(overlap)):
            self._misses.add(pair, gap, where(is_exact, normal, ZERO))

    @function
    def measure(self, contacts: OwnList[ManifoldPoint], start: Real) -> None:
        # Running counts are written once each, so that the backward pass can find the rows again.
        first_row, row = scratch(Real, "capacity_and_one"), scratch(Real, "spots")
        first_row[0] = start
        contacts.resize(start)
        for number, searched in self._searched:
            rows = first_row[number], first_row[number + 1] - first_row[number]
            with mostly_idle(contacts.entries, *rows), replayed():
                axis, pair = searched.axis, searched.pair
                (first, second), swapped = self._shapes(pair), axis.is_swapped > 0
                reference, incident = swap_if(swapped, first, second)
                if self._seams:
                    seam = self._seams.found.entries[number]
                    tile, reference = reference, seam.widened(reference)
                normal = normal_of(reference, incident, axis, self._features)
                spots = self._manifold.find(reference, incident, axis, normal)
                widest = detach(allowance(reference, incident, normal))
                onward = where(swapped, -1, 1) * normal
                row[0] = first_row[number]
                for slot in loop(0, spots):
                    spot = self._manifold.spots[slot]
                    is_listed = (spot.weight > 0) & (-spot.depth < widest)
                    if self._seams:
                        is_listed &= self._seams.owns(
                            seam, pair, swapped, (tile, incident), spot.point, slot, is_listed
                        )
                    row[slot + 1] = row[slot] + where(is_listed, 1, 0)
                    with when(is_listed):
                        ends = pair.first, pair.second
                        point = ManifoldPoint(spot.point, spot.depth, onward, spot.weight, *ends)
                        contacts.put(row[slot], point)
                first_row[number + 1] = row[spots]
            contacts.resize(first_row[number + 1])
