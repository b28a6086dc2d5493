"""A hierarchy of bounding boxes over the static shapes, for scenes that have many.

The model fixes which shapes share a node. The boxes follow each world's own parameters.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.checks import Integers
from surefoot.compiler import (
    Index,
    Mask,
    Variable,
    argument,
    branch,
    detach,
    function,
    index,
    leave_unless,
    loop,
    scratch,
    table,
    where,
)
from surefoot.model.default_pose import body_poses
from surefoot.physics.collision.bounds import Bounds
from surefoot.physics.collision.convex import ABSENT
from surefoot.physics.collision.shapes import Shapes
from surefoot.physics.layout import Layout, Tables

_ROUNDING = 3e-7  # of the distance from the world's origin, where the boxes are measured from


@dataclass(slots=True)
class _Node:
    """Nodes are in depth-first order, so a node's first child is the next one."""

    row: Index  # of `Placed`, or −1 if it has children
    after: Index  # the first node that is not below it


class StaticTree:
    def __init__(self) -> None:
        self._bounds = scratch(Bounds, "static_nodes")

    @staticmethod
    def tables(layout: Layout, rows: Integers) -> Tables:
        model = layout.model
        nodes: list[tuple[int, int]] = []
        poses, shapes = body_poses(model), layout.paired_shapes[rows]
        centres = np.array(
            [poses[model.shape_body[k]].apply(model.shape_offset[k]) for k in shapes]
        )

        def add(members: Integers) -> None:
            is_leaf = len(members) == 1
            nodes.append((rows[members[0]] if is_leaf else -1, len(nodes) + 2 * len(members) - 1))
            if not is_leaf:
                widest = np.ptp(centres[members], axis=0).argmax()
                order = members[np.argsort(centres[members, widest], kind="stable")]
                for half in np.array_split(order, 2):
                    add(half)

        if len(rows):
            add(np.arange(len(rows)))
        return {"static_nodes": len(nodes), "static_node_table": np.array(nodes, np.int64)}

    @function
    def fit(self, shapes: Shapes) -> None:
        nodes = table("static_node_table", _Node)
        for number in loop(0, argument("static_nodes"), reverse=True):
            with branch(nodes[number].row < 0):
                first = number + 1
                self._bounds[number] = self._bounds[first].joined(self._bounds[nodes[first].after])
            with branch(nodes[number].row > -1):
                shape = table("placed_shape", Index)[nodes[number].row]
                solid = detach(shapes.solid[shape])
                padding = solid.radius + shapes.margin(shape) + _ROUNDING * solid.centre.length
                padding = where(shapes.is_present(shape), padding, ABSENT)
                self._bounds[number] = Bounds.of_box(
                    solid.centre, solid.axes, solid.extents, padding
                )

    def overlapping(self, bounds: Bounds) -> Iterator[tuple[Index, Bounds]]:
        """Visit the row and the box of each shape that `bounds` overlaps in any world."""
        place, count = Variable(index(0)), argument("static_nodes")
        for _ in loop(0, count):
            number = place.get()
            leave_unless(number < count)
            node = table("static_node_table", _Node)[number]
            place.set(node.after)
            is_hit: Mask = self._bounds[number].overlaps(bounds)
            with branch(is_hit.any()):
                place.set(number + 1)
                with branch(node.row > -1):
                    yield node.row, self._bounds[number]
