"""A bounding volume hierarchy of axis-aligned boxes, split at the median.

It is made by comparisons and elementwise arithmetic, so it is the same on every machine.
"""

from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers

LEAF_SIZE = 4


class BoxTree(NamedTuple):
    """Nodes are in depth-first order, so a node's first child is the next one."""

    low: Floats
    high: Floats
    after: Integers  # the first node after its subtree
    first: Integers  # a leaf's first entry of `order`
    counts: Integers  # of a leaf's items; 0 for a node with children
    order: Integers  # the items, leaf by leaf


def box_tree(low: Floats, high: Floats, scale: Floats) -> BoxTree:
    """Build the tree over one or more boxes. `scale` turns their coordinates into lengths."""
    total = len(low)
    depth = (-(-total // LEAF_SIZE) - 1).bit_length()
    size = 2 ** (depth + 1) - 1
    (lows, highs), (after, first, items) = np.zeros((2, size, 3)), np.zeros((3, size), np.int64)
    tree = BoxTree(lows, highs, after, first, items, np.arange(total))
    centres, order, nodes = (low + high) * scale, tree.order, np.zeros(1, np.int64)
    for level in range(depth + 1):
        borders = np.arange(2**level + 1) * total // 2**level
        starts, counts = borders[:-1], np.diff(borders)
        tree.low[nodes] = np.minimum.reduceat(low[order], starts)
        tree.high[nodes] = np.maximum.reduceat(high[order], starts)
        tree.after[nodes] = nodes + 2 ** (depth - level + 1) - 1
        if level == depth:
            tree.first[nodes], tree.counts[nodes] = starts, counts
            break
        own, owner = centres[order], np.repeat(np.arange(len(starts)), counts)
        spreads = np.maximum.reduceat(own, starts) - np.minimum.reduceat(own, starts)
        order[:] = order[np.lexsort((own[np.arange(total), spreads.argmax(axis=1)[owner]], owner))]
        nodes = np.c_[nodes + 1, nodes + 2 ** (depth - level)].ravel()
    return tree
