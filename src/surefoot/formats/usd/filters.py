"""Decide what touches what, and put each collider on a body that can be excluded as a whole."""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from typing import TypeAlias

import numpy as np

from surefoot.formats.usd.colliders import Collider, add_shapes
from surefoot.formats.usd.joints import FileJoint
from surefoot.formats.usd.prim import Prim
from surefoot.formats.usd.reading import Reading
from surefoot.formats.usd.topology import Branch
from surefoot.model.builder.material import DEFAULT_FRICTION
from surefoot.model.builder.parts import WORLD

MAX_EXCLUSIONS = 200_000  # pairs of bodies
_SELF_COLLISION = "newton:selfCollisionEnabled", "physxArticulation:enabledSelfCollisions"
# The prim that says so, and two sets of colliders that pass through each other.
Filter: TypeAlias = tuple[Prim, list[Collider], list[Collider]]


def mark_robots(reading: Reading, branches: list[Branch]) -> None:
    """Turn self-collision off in each tree where its articulation or the caller says so."""
    roots = reading.with_schema("PhysicsArticulationRootAPI")
    off = {prim for prim in roots if not prim.flag(prim.first(*_SELF_COLLISION), True)}
    tops, bodies = dict[str, str](), reading.parts.bodies
    for name, body in bodies.items():
        tops[name] = tops.get(body.parent, name)
    robots = set()  # the tops of those trees
    for link, _, joints in branches:
        assert link.prim
        prims = [link.prim, *(joint.prim for joint in joints)]
        if any(each in off for prim in prims for each in prim.lineage()):
            robots.add(tops[link.name])
    if (chosen := reading.options.self_collision) is not None:
        robots = set() if chosen else set(tops.values())
    for name, body in bodies.items():
        bodies[name] = replace(body, robot=tops[name] if tops[name] in robots else None)


def add_colliders(reading: Reading, colliders: list[Collider], joints: list[FileJoint]) -> None:
    under, on = defaultdict(list), defaultdict(list)
    for collider in colliders:
        on[collider.link].append(collider)
        is_outside = False  # a body within a body is no part of it
        for prim in collider.prim.lineage():
            if not (is_outside and _is_body(prim)):
                under[prim].append(collider)
            is_outside |= prim is collider.link.prim
    filters = _groups(reading, colliders)
    for prim in reading.with_schema("PhysicsFilteredPairsAPI"):
        others = reading.referred(prim, "physics:filteredPairs")
        filters.append((prim, under[prim], [x for other in others for x in under[other]]))
    touching, parents = [], {name: body.parent for name, body in reading.parts.bodies.items()}
    for joint in joints:
        # Of the world, only the prim that the joint names counts, and not a group of prims.
        first, second = (
            on[link] if link.prim else _named(reading, joint.prim, k, under)
            for k, link in enumerate(joint.links)
        )
        one, other = (link.name for link in joint.links)
        is_in_tree = parents.get(one) == other or parents.get(other) == one
        if joint.prim.flag("physics:collisionEnabled", False):
            touching += [(first, second)] * (is_in_tree and WORLD not in (one, other))
        else:
            filters.append((joint.prim, first, second))
    filters = [each for each in filters if each[1] and each[2]]
    owners = _filter_bodies(reading, colliders, filters)
    for collider in colliders:
        add_shapes(reading, collider, owners[collider])
    excluded = _exclude(reading, filters, owners)
    for a, b in (pair for ends in touching for pair in product(*ends)):
        robots = [reading.parts.bodies[owners[each]].robot for each in (a, b)]
        if not robots[0] and frozenset((owners[a], owners[b])) not in excluded:
            _add_pairs(reading, a, b)


def _is_body(prim: Prim) -> bool:
    return "PhysicsRigidBodyAPI" in prim.schemas


def _named(
    reading: Reading, joint: Prim, end: int, under: dict[Prim, list[Collider]]
) -> list[Collider]:
    targets = reading.referred(joint, f"physics:body{end}")
    found = [each for prim in targets for each in under[prim] if not each.link.prim]
    return [each for each in found if each.holder in targets or _is_body(targets[0])]


def _groups(reading: Reading, colliders: list[Collider]) -> list[Filter]:
    groups = reading.of_type("PhysicsCollisionGroup")
    keys = {
        x: str(x.values["physics:mergeGroup"]) if x.has("physics:mergeGroup") else ""
        for x in groups
    }
    paths: dict[object, set[str]] = defaultdict(set)
    for group in groups:
        paths[keys[group] or group].update(group.targets("members"))
    by_path, found = {each.prim.path: each for each in colliders}, []
    for group in groups:
        others: set[str] = set()
        for other in reading.referred(group, "physics:filteredGroups"):
            if other not in keys:
                raise group.error(f"physics:filteredGroups names {other.path}, which is no group")
            others |= paths[keys[other] or other]
        if group.flag("physics:invertFilteredGroups", False):
            others = by_path.keys() - others
        own = paths[keys[group] or group]
        first, second = (
            [by_path[x] for x in sorted(each & by_path.keys())] for each in (own, others)
        )
        found.append((group, first, second))
    return found


def _filter_bodies(
    reading: Reading, colliders: list[Collider], filters: list[Filter]
) -> dict[Collider, str]:
    """Choose a body for each collider, since exclusions are between bodies.

    A collider whose filters differ from those of its link's first goes on a new body, fixed to the
    link.
    """
    marks: dict[Collider, list[int]] = defaultdict(list)
    for k, members in enumerate(side for _, *sides in filters for side in sides):
        for collider in members:
            marks[collider].append(k)
    bodies: dict[str, dict[tuple[int, ...], str]] = defaultdict(dict, {WORLD: {(): WORLD}})
    owners, parts = {}, reading.parts
    for collider in colliders:
        body, mark = collider.link.name, tuple(marks[collider])
        if not bodies[body]:
            bodies[body][mark] = body
        elif mark not in bodies[body]:
            name = bodies[body][mark] = reading.new_name("body", collider.names[0])
            reading.builder.add_body(name, body, mass=0, com=np.zeros(3), inertia=np.zeros(3))
            robot = None if body == WORLD else parts.bodies[body].robot
            parts.bodies[name] = replace(parts.bodies[name], robot=robot)
            reading.note("assumed", collider.prim, f"is on a fixed body {name!r}, for its filters")
        owners[collider] = bodies[body][mark]
    return owners


def _exclude(
    reading: Reading, filters: list[Filter], owners: dict[Collider, str]
) -> set[frozenset[str]]:
    found, bodies = set[frozenset[str]](), reading.parts.bodies
    for prim, *sides in filters:
        first, second = ({owners[each]: None for each in side} for side in sides)
        if len(found) + len(first) * len(second) // 2 > MAX_EXCLUSIONS:
            raise prim.error(f"is past the limit of {MAX_EXCLUSIONS:,} filtered pairs of bodies")
        for pair in product(first, second):
            if len(key := frozenset(pair)) == 2 and key not in found:
                found.add(key)
                # A child passes through its parent anyway, unless that is the world.
                if WORLD in key or not any(bodies[name].parent in key for name in key):
                    reading.parts.exclusions.append(pair)
    return found


def _add_pairs(reading: Reading, a: Collider, b: Collider) -> None:
    """Make colliders on the two sides of a joint touch, which needs explicit pairs."""
    first, second = (each.material.get("friction", DEFAULT_FRICTION) for each in (a, b))
    known = {frozenset(pair.shapes) for pair in reading.parts.pairs}
    for names in product(a.names, b.names):
        if frozenset(names) not in known:
            reading.builder.add_pair(*names, 2 * first * second / (first + second or 1))
