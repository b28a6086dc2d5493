"""What every `Model` must satisfy. The kernels trust its indices without checking them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from surefoot.errors import ModelError
from surefoot.model.geometry import MOST_HEIGHTS
from surefoot.model.parameters import PARAMETERS
from surefoot.model.solids import SIZE_MEANINGS
from surefoot.model.types import ACTUATOR_TYPES, JOINT_COORDINATES

if TYPE_CHECKING:
    from surefoot.model.model import Model


def validate(model: Model) -> None:
    _check_structure(model)
    _check_values(model)


def _check_structure(model: Model) -> None:
    def require(name: str, holds: object) -> None:
        if not holds:
            raise ModelError(f"{name} does not fit the rest of the model")

    require("joint_types", {*model.joint_types} <= JOINT_COORDINATES.keys())
    require("actuator_types", {*model.actuator_types} <= {*ACTUATOR_TYPES})
    require("shape_types", {*model.shape_types} <= SIZE_MEANINGS.keys())
    joints, sizes = len(model.joint_types), [JOINT_COORDINATES[kind] for kind in model.joint_types]
    require("joint_names", len(model.joint_names) == joints)
    require("actuator_names", len(model.actuator_types) == model.nu)
    require("joint_damping", model.nv == sum(size.v for size in sizes))
    reals = {
        name: (getattr(model, spec.rows), *spec.entry) if spec.rows else spec.entry
        for name, spec in PARAMETERS.items()
    }
    reals |= {"default_q": (sum(size.q for size in sizes),), "joint_axis": (joints, 3)}
    reals |= {"hull_vertices": (len(model.hull_vertices), 3)}
    reals |= {"field_heights": (len(model.field_heights),), "spring_anchors": (model.nspring, 2, 3)}
    for name, shape in reals.items():
        require(name, getattr(model, name).shape == shape and getattr(model, name).dtype == float)
    nbody, nshape, vertices = model.nbody, model.nshape, len(model.hull_vertices)
    for name, shape, least, limit in [
        ("body_parent", (nbody,), np.r_[-1, np.zeros(nbody - 1)], np.arange(nbody)),
        ("body_robot", (nbody,), 0, nbody),
        ("excluded_bodies", (len(model.excluded_bodies), 2), 0, nbody),
        ("joint_body", (joints,), 1, nbody),
        ("actuator_dof", (model.nu,), 0, model.nv),
        ("shape_body", (nshape,), 0, nbody),
        ("shape_group", (nshape,), 0, 2**32),
        ("shape_mask", (nshape,), 0, 2**32),
        ("shape_vertex_start", (nshape + 1,), 0, vertices + 1),
        ("hull_triangles", (len(model.hull_triangles), 3), 0, vertices),
        ("shape_grid", (nshape, 2), 0, MOST_HEIGHTS),
        ("spring_bodies", (model.nspring, 2), 0, nbody),
    ]:
        table = getattr(model, name)
        require(name, table.shape == shape and table.dtype == np.int64)
        require(name, np.all((table >= least) & (table < limit)))
    require("joint_body", np.all(np.diff(model.joint_body) > 0))
    types = np.array(model.shape_types, str)
    corners = np.diff(model.shape_vertex_start)
    require("shape_vertex_start", np.all(np.where(types == "hull", corners > 0, corners == 0)))
    owners = np.searchsorted(model.shape_vertex_start, model.hull_triangles, "right")
    require("hull_triangles", np.all(owners == owners[:, :1]))
    require("shape_grid", np.all(model.shape_grid[types == "heightfield"] > 1))
    heights = model.shape_grid.prod(axis=1).sum()
    require("field_heights", heights == len(model.field_heights) <= MOST_HEIGHTS)
    for name in ("hull_vertices", "field_heights"):
        require(name, np.all(np.abs(getattr(model, name)) < 1 + 1e-6))
    require("spring_anchors", np.isfinite(model.spring_anchors).all())


def _check_values(model: Model) -> None:
    def refuse(name: str, wrong: NDArray[np.bool], rule: str) -> None:
        if wrong.any():
            row = int(np.argwhere(wrong)[0, 0])
            value = getattr(model, name)[row].tolist()
            raise ModelError(f"{model.describe_row(name, row)} {rule}, but is {value}")

    for name, spec in PARAMETERS.items():
        values = getattr(model, name)
        beyond = spec.is_absurd(values)
        refuse(name, beyond, spec.sanity)
        if not spec.signed:
            refuse(name, values < 0, "must not be negative")
        if spec.positive:
            refuse(name, values == 0, "must be positive")
    refuse("shape_restitution", model.shape_restitution > 1, "must not exceed 1")
    refuse("joint_lower", model.joint_lower > model.joint_upper, "must not exceed joint_upper")

    inertia = model.body_inertia
    rounding = 1e-9 * np.abs(inertia).max(axis=(1, 2), keepdims=True)
    refuse("body_inertia", np.abs(inertia - inertia.mT) > rounding, "must be symmetric")
    negative = np.linalg.eigvalsh(inertia) < -rounding[:, 0]
    refuse("body_inertia", negative, "must have no negative principal moment")

    quaternions = model.default_q[model.quaternion_starts[:, None] + np.arange(4)]
    if not np.isfinite(model.default_q).all() or (np.abs(quaternions).max(axis=1) < 1e-6).any():
        raise ModelError("default_q must be finite, and its quaternions must not be zero")
