"""Choose the joints that make a tree of the links. The others close loops."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from surefoot.formats.usd.joints import FileJoint
from surefoot.formats.usd.links import Link, Links


class Branch(NamedTuple):
    link: Link
    parent: Link
    joints: list[FileJoint]  # none for a body that is loose or kinematic


def spanning_tree(links: Links, joints: list[FileJoint]) -> tuple[list[Branch], list[FileJoint]]:
    """The branches in depth-first order, and the joints that are left over."""
    bodies = list(links.bodies.values())
    leaders = {x: links.world if x.is_kinematic else x for x in (links.world, *bodies)}

    def leader(link: Link) -> Link:
        while leaders[link] is not link:
            leaders[link] = link = leaders[leaders[link]]
        return link

    edges: dict[tuple[Link, Link], list[FileJoint]] = {}
    rest = []
    # A loop is best closed by a plain joint, which needs no coordinate, so those come last.
    for joint in sorted(joints, key=lambda joint: joint.is_plain and bool(joint.axes)):
        first, second = map(leader, joint.links)
        if joint.kind == "distance" or joint.prim.flag("physics:excludeFromArticulation", False):
            rest.append(joint)
        elif first is not second:
            leaders[second] = first
            edges[joint.links] = [joint]
        elif _stacks(edges.get(joint.links, []), joint):
            edges[joint.links].append(joint)
        else:
            rest.append(joint)
    for stack in edges.values():
        stack.sort(key=joints.index)
    groups = defaultdict(list)
    for link in bodies:
        groups[leader(link)].append(link)
    groups.pop(leader(links.world), None)
    children = {second for _, second in edges}
    roots = {min(group, key=lambda x: _rank(x, x in children)) for group in groups.values()}
    tops = [link for link in bodies if link in roots or link.is_kinematic]
    return _depth_first(links, edges, tops), sorted(rest, key=joints.index)


def _rank(link: Link, is_child: bool) -> tuple[bool, bool]:
    """A sort key for the links of a floating tree, whose lowest becomes the root."""
    return not (link.prim and "PhysicsArticulationRootAPI" in link.prim.schemas), is_child


def _stacks(earlier: list[FileJoint], joint: FileJoint) -> bool:
    """Whether a joint adds a dof to the `earlier` ones between the same two bodies.

    Converters write a body's several hinges and slides that way. A joint that adds no motion, such
    as a door's second hinge, closes a loop instead.
    """
    stack = [*earlier, joint]
    if not earlier or any(each.kind not in ("revolute", "prismatic") for each in stack):
        return False
    twists = []
    for each in stack:
        frame, (axis,) = each.frames[1], each.axes
        line = frame.matrix[:, axis.direction]
        twists.append([*line, *np.cross(frame.position, line)] if axis.turns else [0, 0, 0, *line])
    return bool(np.linalg.matrix_rank(twists, tol=1e-5) == len(stack))


def _depth_first(
    links: Links, edges: dict[tuple[Link, Link], list[FileJoint]], tops: list[Link]
) -> list[Branch]:
    """List the branches depth first, with siblings in the order of their prims."""
    order = {link: k for k, link in enumerate([links.world, *links.bodies.values()])}
    below = defaultdict(list, {links.world: [Branch(x, links.world, []) for x in tops]})
    for (first, second), stack in edges.items():
        below[first].append(Branch(second, first, stack))
        below[second].append(Branch(first, second, stack))
    found, pending = [], [Branch(links.world, links.world, [])]
    while pending:
        found.append(branch := pending.pop())
        children = (each for each in below[branch.link] if each.link is not branch.parent)
        pending += sorted(children, key=lambda each: -order[each.link])
    return found[1:]
