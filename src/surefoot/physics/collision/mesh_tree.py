"""Walk a mesh's trees of bounding boxes. Each world goes its own way, and needs no stack."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from surefoot.compiler import (
    Mask,
    Real,
    Variable,
    all_of,
    argument,
    leave_unless,
    loop,
    own_loop,
    real,
    table,
    when,
    where,
)
from surefoot.physics.vectors import Mat3, Vec3

BoxTest: TypeAlias = Callable[[Vec3, Vec3], Mask]
"""Whether to enter the box with this centre and these half-extents, in the mesh's frame."""


@dataclass(slots=True)
class Tree:
    """A run of nodes, in depth-first order."""

    start: Real
    stop: Real


@dataclass(slots=True)
class Roots:
    triangles: Tree
    ridges: Tree

    @staticmethod
    def of(mesh: Real) -> "Roots":
        return table("mesh_roots", Roots)[mesh]


@dataclass(slots=True)
class Node:
    centre: Vec3  # in units of the mesh's extents
    half: Vec3
    after: Real  # the first node that is not below it
    first: Real  # a leaf's first row
    count: Real  # of a leaf's rows; 0 for a node with children


def rows(tree: Tree, extents: Vec3, enters: BoxTest) -> Iterator[Real]:
    """Visit the triangles or the ridges in each leaf whose box passes the test `enters`.

    Each world first finds its next leaf, so that all the worlds visit one together.
    """
    place, nodes = Variable(tree.start), table("mesh_nodes", Node)
    for _ in loop(0, argument("mesh_node_count")):
        leave_unless((place.get() < tree.stop).any())
        leaf = Variable(real(-1))
        for _ in loop(0, argument("mesh_node_count")):
            is_seeking = (place.get() < tree.stop) & (leaf.get() < 0)
            leave_unless(is_seeking.any())
            with when(is_seeking):
                node = nodes[number := place.get()]
                is_hit = enters(node.centre.stretched(extents), node.half.stretched(extents))
                leaf.set(where(is_hit & (node.count > 0), number, -1))
                place.set(where(is_hit, number + 1, node.after))
        with when(leaf.get() >= 0):
            node = nodes[leaf.get()]
            for k in own_loop(node.count):
                yield node.first + k.to_real()


def corners(row: Real, extents: Vec3) -> Mat3:
    """A triangle's three corners, in the frame of a mesh with these extents."""
    return Mat3(*(each.stretched(extents) for each in table("mesh_triangles", Mat3)[row]))


def near_segment(start: Vec3, end: Vec3, padding: Real) -> BoxTest:
    """A test of whether a padded box meets a segment, on their six separating axes."""
    middle, along = 0.5 * (start + end), 0.5 * (end - start)
    x, y, z = size = abs(along)

    def test(centre: Vec3, half: Vec3) -> Mask:
        apart, half = middle - centre, half + Vec3(padding, padding, padding)
        across = Vec3(half.y * z + half.z * y, half.z * x + half.x * z, half.x * y + half.y * x)
        gaps = (*abs(apart) - half - size, *abs(apart.cross(along)) - across)
        return all_of(gap <= 0 for gap in gaps)

    return test
