"""Which blocks the stiffness matrix has, and which more its factorisation fills in.

Blocks are numbered: first each vertex's own, and then those above the diagonal in three groups,
each row by row. The groups are the pairs of nodes that share an element, the pairs that only
bending joins, and the pairs with a vertex that is not a node.
"""

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.solver.nodes.gcr import DIRECTIONS

MAX_FACTOR_BLOCKS = 1_200_000  # a larger mesh is solved by iterations alone
_LEAF = 8  # nodes, below which nested dissection stops


def tables(layout: Layout, stencils: dict[str, Integers]) -> Tables:
    """`stencils` have the vertices of each element, for each kind of element."""
    count, is_node = layout.model.nvertex, layout.is_node
    rigid = layout.body_rigid[layout.model.vertex_body]
    moves = (rigid >= layout.first_jointed) & layout.is_of_mesh
    pairs = {
        n: x[:, np.transpose(np.triu_indices(x.shape[1]))].reshape(-1, 2)
        for n, x in stencils.items()
    }

    def pair_of(ends: Integers) -> Integers:
        return np.asarray(ends.min(axis=1) * count + ends.max(axis=1))

    edges = np.concatenate([[-1], *(pair_of(x) for name, x in pairs.items() if name != "bending")])

    def keys_of(ends: Integers) -> Integers:
        rank = np.where(is_node[ends].all(axis=1), ~np.isin(pair_of(ends), edges), 2)
        return np.asarray(rank * count**2 + pair_of(ends))

    every = np.concatenate([*pairs.values()])
    keys = np.unique(keys_of(every[(every[:, 0] != every[:, 1]) & moves[every].all(axis=1)]))
    rows, columns = keys // count % count, keys % count
    near, inner = np.searchsorted(keys, [count**2, 2 * count**2]).tolist()
    unused = count + len(keys)  # the block that takes what falls on static vertices
    found: Tables = {
        "blocks": unused + 1,
        "block_ends": np.r_[np.tile(np.arange(count), (2, 1)).T, np.c_[rows, columns]],
        "first_far_block": count + near,
        "first_outer_block": count + inner,
        "row_first_block": count + np.searchsorted(rows[:near], np.arange(count + 1)),
        "column_block": count + np.argsort(columns[:near], kind="stable"),
        "column_first_entry": np.searchsorted(np.sort(columns[:near]), np.arange(count + 1)),
        "nodes": int(is_node.sum()),
        "node_vertex": np.flatnonzero(is_node),
        "attached": int((moves & ~is_node).sum()),
        "attached_vertex": np.flatnonzero(moves & ~is_node),
    }
    for name, ends in pairs.items():
        (a, b), corners = ends.T, stencils[name].shape[1]
        blocks = np.where(a == b, a, count + np.searchsorted(keys, keys_of(ends)))
        is_own = np.tile(np.equal(*np.triu_indices(corners)), len(stencils[name]))
        found |= {
            name: len(stencils[name]),
            f"{name}.vertices": stencils[name],
            f"{name}.blocks": np.where(moves[ends].all(axis=1), blocks, unused),
            # The shares of a pair's block and of its transpose. Two corners may be one vertex.
            f"{name}.shares": np.c_[a <= b, (a >= b) & ~is_own].astype(float),
        }
    joints = layout.model.dof_joint
    slides = np.isin(layout.model.joint_types, ("prismatic", "translational", "free"))[joints] * 3
    tree_dofs = np.flatnonzero(layout.joint_rigid[joints] < layout.tree_bodies)
    found |= {
        "tree_dofs": len(tree_dofs),
        "tree_dof": tree_dofs,
        "dof_turns": (np.arange(len(joints)) - np.searchsorted(joints, joints) >= slides) * 1.0,
        "unknowns": 3 * count + len(tree_dofs),
        "directions": DIRECTIONS * (3 * count + len(tree_dofs)),
    }
    return found | _factor_tables(layout, rows[:inner], columns[:inner])


def _factor_tables(layout: Layout, rows: Integers, columns: Integers) -> Tables:
    count = layout.model.nvertex
    order = _dissected(
        layout.model.vertex_rest, np.flatnonzero(layout.is_node), np.c_[rows, columns]
    )
    place = np.zeros(count, np.int64)
    place[order] = np.arange(len(order))
    later = _filled(np.sort(np.c_[place[rows], place[columns]], axis=1), len(order))
    if later is None:
        later, order, threshold = [], order[:0], 1e30
    else:
        # A solve takes about half as many sweeps as the root of the stiffness over the mass.
        sweeps = sum(len(x) * (len(x) + 8) for x in later) // (3 * len(rows) + 3 * count)
        threshold = float(len(order) * (2 * sweeps) ** 2)
    size, own = max(len(order), 1), np.arange(len(order))
    above, after = np.repeat(own, [len(x) for x in later]), np.concatenate([own[:0], *later])
    keys = np.sort(np.r_[own * (size + 1), above * size + after, after * size + above])
    a, b = order[keys // size], order[keys % size]
    wanted = np.minimum(a, b) * count + np.maximum(a, b)
    known = np.r_[rows * count + columns, count**2]
    source = (ranks := np.argsort(known))[np.searchsorted(known, wanted, sorter=ranks)]
    return {
        "factor_rows": len(order),
        "factor_blocks": len(keys),
        "factor_vertex": order,
        "factor_first": np.searchsorted(keys, np.arange(len(order) + 1) * size),
        "factor_diagonal": np.searchsorted(keys, own * (size + 1)),
        "factor_column": keys % size,
        # The block that each starts as; negated if it is that one's transpose, or 0 for none.
        "factor_source": np.where(known[source] == wanted, (count + source) * np.sign(b - a), 0),
        "factor_threshold": np.array([threshold]),  # of the sum of that ratio over the nodes
    }


def _dissected(points: Floats, nodes: Integers, edges: Integers) -> Integers:
    """George's nested dissection, by planes: the nodes that separate two halves come last."""
    if len(nodes) <= _LEAF:
        return nodes
    best = None
    for axis in range(3):
        first = np.zeros(len(points), bool)
        first[nodes[np.argsort(points[nodes, axis], kind="stable")[: len(nodes) // 2]]] = True
        crossing = edges[first[edges[:, 0]] != first[edges[:, 1]]]
        cut = np.unique(crossing[~first[crossing]])
        if best is None or len(cut) < len(best[0]):
            best = cut, first
    assert best
    sides = np.where(best[1], 0, 1)
    sides[best[0]] = 2
    halves = [
        _dissected(points, nodes[sides[nodes] == k], edges[(sides[edges] == k).all(axis=1)])
        for k in (0, 1)
    ]
    return np.concatenate([*halves, best[0]])


def _filled(edges: Integers, count: int) -> list[Integers] | None:
    """For each row, the later ones that it is joined to when it is eliminated."""
    later: list[set[int]] = [set() for _ in range(count)]
    for row, column in edges.tolist():
        later[row].add(column)
    found, total = [], count
    for row in range(count):
        own, later[row] = sorted(later[row]), set()
        if own:
            later[own[0]].update(own[1:])
        found.append(np.array(own, np.int64))
        if (total := total + 2 * len(own)) > MAX_FACTOR_BLOCKS:
            return None
    return found
