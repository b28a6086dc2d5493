"""Which boxes of one rigid body have faces that meet in one plane, as the model places them.

Faces count if they are flush in any variant of the model.
"""

import itertools

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.geometry.pose import Pose
from surefoot.model.default_pose import body_poses
from surefoot.model.variants import each_variant
from surefoot.physics.layout import Layout

# Two faces are flush if the step and the gap between them, in m, and their angle are below these.
STEP, GAP, TILT = 2e-4, 5e-4, 1e-3
NORMALS = np.kron(np.eye(3), [[1], [-1]])  # of a box's faces, in the order of `faces.tables`
_PLACING = "shape_geometry", "shape_offset", "shape_orientation", "shape_size"


def flush_faces(layout: Layout) -> Integers:
    """Sorted rows of a box, its face, and a box flush with that. Boxes are rows of `Placed`."""
    model, shapes = layout.model, layout.paired_shapes
    rigid_bodies = layout.body_rigid[model.shape_body[shapes]]
    is_box = np.array([model.shape_types[shape] == "box" for shape in shapes], bool)
    counts = np.bincount(rigid_bodies[is_box], minlength=layout.rigid_bodies)
    rows = np.flatnonzero(is_box & (counts[rigid_bodies] > 1))
    if not len(rows):
        return np.zeros((0, 3), np.int64)
    found, bodies = [np.zeros((0, 3), np.int64)], body_poses(model)
    for params in ({}, *each_variant(model)):
        tables = {name: params.get(name, getattr(model, name)) for name in _PLACING}
        present = rows[tables["shape_geometry"][shapes[rows]] > -0.5]
        found += [_among(layout, present, bodies, tables)] if len(present) > 1 else []
    return np.unique(np.concatenate(found), axis=0)


def _among(
    layout: Layout, rows: Integers, bodies: list[Pose], tables: dict[str, Floats]
) -> Integers:
    """`flush_faces` for the boxes in these `rows`, as `tables` places them."""
    boxes, (_, offsets, turns, sizes) = layout.paired_shapes[rows], tables.values()
    owners, turns = layout.model.shape_body, turns / np.linalg.norm(turns, axis=1)[:, None]
    poses = [bodies[owners[k]] @ Pose(offsets[k], turns[k]) for k in boxes]
    centres, axes = np.array([p.position for p in poses]), np.array([p.matrix for p in poses])
    halves = sizes[boxes]

    a, b = _near(centres, np.linalg.norm(halves, axis=1) + GAP, layout.body_rigid[owners[boxes]])
    # Each is seen from both sides. Flush boxes share an axis, so only a face can separate them.
    turn, apart = axes[a].mT @ axes[b], np.vecdot(axes[a].mT, (centres[b] - centres[a])[:, None])
    gaps = np.abs(apart) - halves[a] - np.vecdot(np.abs(turn), halves[b][:, None])
    touch = (gaps.max(axis=1) < 1.01 * GAP).reshape(2, -1).all(axis=0)
    cosines = np.abs(NORMALS @ turn)
    tilts = np.sqrt(np.maximum(1 - cosines.max(axis=2) ** 2, 0))
    steps = apart @ NORMALS.T + np.vecdot(cosines.round(), halves[b][:, None])
    steps -= halves[a] @ np.abs(NORMALS.T)
    # These are the steps at the middle of the other face. The step at the seam is found later.
    is_level = np.abs(steps) < STEP + tilts * np.linalg.norm(halves[b], axis=1)[:, None]
    pair, face = np.nonzero(np.tile(touch, 2)[:, None] & (tilts < TILT) & is_level)
    return np.asarray(np.c_[rows[a[pair]], face, rows[b[pair]]])


def _near(centres: Floats, radii: Floats, rigid_bodies: Integers) -> tuple[Integers, Integers]:
    """Pairs of bounding spheres on one rigid body that may overlap, and then each reversed."""
    from scipy.spatial import KDTree  # slow to import, and few models need it

    places = np.c_[centres, 4 * radii.max() * rigid_bodies]
    found = KDTree(places).query_ball_point(places, 2 * radii)  # so the larger finds the smaller
    a = np.repeat(np.arange(len(found)), [len(each) for each in found])
    b = np.fromiter(itertools.chain.from_iterable(found), np.int64)
    is_larger = (radii[a] > radii[b]) | ((radii[a] == radii[b]) & (a > b))
    a, b = a[is_larger], b[is_larger]
    return np.r_[a, b], np.r_[b, a]
