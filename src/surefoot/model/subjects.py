"""The shapes and sites that a sensor of contact or distance watches.

Such a sensor has two sides, its target (0) and its reference (1). Each side is a list of subjects:
shapes, bodies, subtrees or sites.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot.checks import Integers
from surefoot.model.sizes import SizedTables
from surefoot.model.types import CONVEX_SENSORS


def unmeasured(sensor_type: str) -> set[str]:
    """The types of shape that a sensor of distance or protrusion cannot have for a subject."""
    return {"heightfield", "mesh", *["plane"] * (sensor_type == "protrusion")}


def sensed_bodies(model: SizedTables) -> Integers:
    """(nbody,): each body's number, or for a fused one that of the body it is fused into."""
    owners = np.arange(model.nbody)
    for body in np.flatnonzero(model.body_fused[1:]) + 1:
        owners[body] = owners[model.body_parent[body]]
    return owners


def subtree(model: SizedTables, root: int) -> NDArray[np.bool]:
    """(nbody,): whether each is `root` or hangs on it."""
    is_inside = np.arange(model.nbody) == root
    for body in range(root + 1, model.nbody):
        is_inside[body] = is_inside[model.body_parent[body]]
    return np.asarray(is_inside)


def sensed_shapes(
    model: SizedTables, sensor: int, side: int, bodies: Integers | None = None
) -> Integers:
    """The shapes on one side of a sensor.

    `bodies` has each shape's body, and may go on with those of vertices and soil, which are
    numbered after the shapes.
    """
    bodies = model.shape_body if bodies is None else bodies
    is_sensed = np.zeros(len(bodies), bool)
    for kind, part in _subjects(model, sensor, side):
        if kind == "shape":
            is_sensed[part] = True
        elif kind == "body":
            is_sensed |= sensed_bodies(model)[bodies] == part
        elif kind != "site":
            is_sensed |= subtree(model, 0 if kind == "any" else part)[bodies]
    return np.flatnonzero(is_sensed)


def sensed_sites(model: SizedTables, sensor: int, side: int) -> list[int]:
    return [part for kind, part in _subjects(model, sensor, side) if kind == "site"]


def measured_shapes(model: SizedTables) -> Integers:
    """The shapes that any sensor of distance or protrusion watches."""
    sensors = (k for k, kind in enumerate(model.sensor_types) if kind in CONVEX_SENSORS)
    found = [sensed_shapes(model, sensor, side) for sensor in sensors for side in (0, 1)]
    return np.unique(np.concatenate([np.zeros(0, np.int64), *found]))


def renumbered_subjects(model: SizedTables, shapes: ArrayLike) -> dict[str, Any]:
    """The tables of the subjects, if the shapes get these numbers. One with −1 is left out."""
    parts, is_shape = model.subject_part.copy(), np.array(model.subject_types, str) == "shape"
    parts[is_shape] = np.asarray(shapes, np.int64)[parts[is_shape]]
    kept = np.flatnonzero(parts >= 0)
    return {
        "subject_types": tuple(model.subject_types[row] for row in kept),
        "subject_part": parts[kept],
        "subject_sensor": model.subject_sensor[kept],
        "subject_side": model.subject_side[kept],
    }


def _subjects(model: SizedTables, sensor: int, side: int) -> list[tuple[str, int]]:
    rows = np.flatnonzero((model.subject_sensor == sensor) & (model.subject_side == side))
    return [(model.subject_types[row], int(model.subject_part[row])) for row in rows]
