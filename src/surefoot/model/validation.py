"""What every `Model` must satisfy. The kernels trust its indices without checking them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot.errors import ModelError
from surefoot.geometry.shapes import MAX_HEIGHTS
from surefoot.geometry.solids import SIZE_MEANINGS
from surefoot.model.material import MAX_PRIORITY
from surefoot.model.parameters import LARGEST_PARAMETER, PARAMETERS
from surefoot.model.softness import LEAST_SOLIMP, MAX_SOLIMP, SOFT_PARTS, has_one_form
from surefoot.model.types import (
    ACTUATOR_DYNAMICS,
    ACTUATOR_TYPES,
    ALL_SENSOR_TYPES,
    CONSTRAINT_TYPES,
    JOINT_COORDINATES,
    LOOSE_JOINTS,
    RAY_SENSOR_TYPES,
    SITE_TYPES,
)

if TYPE_CHECKING:
    from surefoot.model.model import Model

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def validate(model: Model) -> None:
    _require("timestep", model.timestep is None or 0 < model.timestep < np.inf)
    _check_types(model)
    _check_reals(model)
    _check_indices(model)
    _check_geometry(model)
    _check_values(model)
    _check_softness(model)


def _require(name: str, holds: object) -> None:
    if not holds:
        raise ModelError(f"{name} does not fit the rest of the model")


def _check_types(model: Model) -> None:
    for name, known, names in [
        ("joint_types", JOINT_COORDINATES, model.joint_names),
        ("actuator_types", ACTUATOR_TYPES, model.actuator_names),
        ("actuator_dynamics", ACTUATOR_DYNAMICS, model.actuator_names),
        ("shape_types", SIZE_MEANINGS, model.shape_names),
        ("constraint_types", CONSTRAINT_TYPES, model.constraint_names),
        ("site_types", SITE_TYPES, model.site_names),
        ("sensor_types", ALL_SENSOR_TYPES, model.sensor_names),
    ]:
        types = getattr(model, name)
        _require(name, {*types} <= {*known} and len(types) == len(names))


def _check_reals(model: Model) -> None:
    sizes = [JOINT_COORDINATES[kind] for kind in model.joint_types]
    _require("joint_damping", model.nv == sum(size.v for size in sizes))
    shapes = {
        name: (getattr(model, spec.rows), *spec.entry) if spec.rows else spec.entry
        for name, spec in PARAMETERS.items()
    }
    shapes |= {f"actuator_{what}_limits": (model.nu, 2) for what in ("ctrl", "force", "act")}
    shapes["sensor_cutoff"] = (len(model.sensor_names),)
    shapes["default_q"] = (sum(size.q for size in sizes),)
    keyframes = len(model.keyframe_names)
    finite = {
        "joint_axis": (len(sizes), 3),
        "joint_anchor": (len(sizes), 3),
        "joint_reference": (len(sizes),),
        "hull_vertices": (len(model.hull_vertices), 3),
        "mesh_triangles": (len(model.mesh_triangles), 3, 3),
        "field_heights": (len(model.field_heights),),
        "spring_anchors": (model.nspring, 2, 3),
        "constraint_coefficients": (model.nconstraint, 5),
        "constraint_rotation": (model.nconstraint, 4),
        "constraint_reach": (model.nconstraint,),
        "shape_margin": (model.nshape,),
        "pair_margin": (model.npair,),
        "shape_colour": (model.nshape, 3),
        "ray_origins": (len(model.ray_directions), 3),
        "ray_directions": (len(model.ray_origins), 3),
        "site_size": (model.nsite, 3),
        "keyframe_q": (keyframes, model.nq),
        "keyframe_v": (keyframes, model.nv),
        "keyframe_ctrl": (keyframes, model.nu),
        "keyframe_act": (keyframes, model.na),
    }
    for name, shape in (shapes | finite).items():
        _require(name, getattr(model, name).shape == shape and getattr(model, name).dtype == float)
    for name in finite:
        _require(name, np.all(np.abs(getattr(model, name)) <= LARGEST_PARAMETER))
    for name in (f"actuator_{what}_limits" for what in ("ctrl", "force", "act")):
        _require(name, np.all(np.less_equal(*getattr(model, name).T)))
    _require("sensor_cutoff", np.all(model.sensor_cutoff > 0))


def _check_softness(model: Model) -> None:
    def table(name: str, shape: tuple[int, ...], least: ArrayLike, most: ArrayLike) -> None:
        values = getattr(model, name)
        _require(name, values.shape == shape and values.dtype == float)
        _require(name, np.all((values >= least) & (values <= most)))

    for part, size in SOFT_PARTS.items():
        rows = getattr(model, size)
        table(f"{part}_solref", (rows, 2), -LARGEST_PARAMETER, LARGEST_PARAMETER)
        table(f"{part}_solimp", (rows, 5), LEAST_SOLIMP, np.minimum(MAX_SOLIMP, LARGEST_PARAMETER))
        _require(f"{part}_solref", has_one_form(getattr(model, f"{part}_solref")).all())
    for name, shape in [
        ("shape_solmix", (model.nshape,)),
        ("shape_impratio", (model.nshape,)),
        ("shape_default_stiffness", (model.nshape,)),
        ("joint_default_limit_stiffness", (model.nv,)),
        ("tendon_default_limit_stiffness", (model.ntendon,)),
        ("constraint_default_stiffness", (model.nconstraint,)),
        ("constraint_torque_scale", (model.nconstraint,)),
        ("shape_inverse_mass", (model.nshape,)),
        ("joint_limit_inverse_mass", (model.nv,)),
        ("tendon_limit_inverse_mass", (model.ntendon,)),
        ("constraint_inverse_mass", (model.nconstraint, 2)),
    ]:
        table(name, shape, 0, _LARGEST_FLOAT32)


def _check_indices(model: Model) -> None:
    nbody, nshape, vertices = model.nbody, model.nshape, len(model.hull_vertices)
    joints, sensors = len(model.joint_names), len(model.sensor_names)
    counts = {"joint": joints, "tendon": model.ntendon, "actuator": model.nu, "site": model.nsite}
    members = np.array([counts.get(kind, nbody) for kind in model.constraint_types])[:, None]
    has_bodies = np.array([kind not in counts for kind in model.constraint_types], bool)
    targets = [counts.get(ALL_SENSOR_TYPES[kind].target, nbody) for kind in model.sensor_types]
    for name, shape, least, limit in [
        ("body_parent", (nbody,), np.r_[-1, np.zeros(nbody - 1)], np.arange(nbody)),
        ("body_robot", (nbody,), 0, nbody),
        ("excluded_bodies", (len(model.excluded_bodies), 2), 0, nbody),
        ("joint_body", (joints,), 1, nbody),
        ("actuator_dof", (model.nu,), -1, model.nv),
        ("actuator_tendon", (model.nu,), -1, model.ntendon),
        ("shape_body", (nshape,), 0, nbody),
        ("shape_group", (nshape,), 0, 2**32),
        ("shape_mask", (nshape,), 0, 2**32),
        ("shape_condim", (nshape,), 0, 7),
        ("shape_priority", (nshape,), -MAX_PRIORITY, MAX_PRIORITY + 1),
        ("shape_vertex_start", (nshape + 1,), 0, vertices + 1),
        ("hull_triangles", (len(model.hull_triangles), 3), 0, vertices),
        ("shape_triangle_start", (nshape + 1,), 0, len(model.mesh_triangles) + 1),
        ("shape_visible", (nshape,), 0, 2),
        ("shape_grid", (nshape, 2), 0, MAX_HEIGHTS),
        ("pair_shapes", (model.npair, 2), 0, nshape),
        ("spring_bodies", (model.nspring, 2), 0, nbody),
        ("term_tendon", (model.nterm,), 0, model.ntendon),
        ("term_dof", (model.nterm,), 0, model.nv),
        ("constraint_members", (model.nconstraint, 2), np.outer(~has_bodies, [0, -1]), members),
        ("site_body", (model.nsite,), 0, nbody),
        ("sensor_target", (sensors,), 0, np.array(targets)),
        ("sensor_grid", (sensors, 2), 0, 2**24),
        ("sensor_reference", (sensors,), -1, model.nsite),
    ]:
        table = getattr(model, name)
        _require(name, table.shape == shape and table.dtype == np.int64)
        _require(name, np.all((table >= least) & (table < limit)))
    _require("actuator_tendon", np.all((model.actuator_dof < 0) != (model.actuator_tendon < 0)))
    casts = [kind in RAY_SENSOR_TYPES for kind in model.sensor_types]
    _require("sensor_grid", np.all((model.sensor_rays > 0) == casts))
    _require("ray_origins", model.sensor_rays.sum() == len(model.ray_origins))
    _require("visuals", {visual.body for visual in model.visuals} <= {*model.body_names})
    _require("term_tendon", np.all(np.diff(model.term_tendon) >= 0))
    is_loose = np.isin(np.array(model.joint_types, str), LOOSE_JOINTS)
    _require("joint_body", np.all(np.diff(model.joint_body) >= (is_loose[1:] | is_loose[:-1])))


def _check_geometry(model: Model) -> None:
    types = np.array(model.shape_types, str)
    corners = np.diff(model.shape_vertex_start)
    _require("shape_vertex_start", np.all(np.where(types == "hull", corners > 0, corners == 0)))
    triangles = np.diff(model.shape_triangle_start)
    _require("shape_triangle_start", np.all((triangles == 0) | ((triangles > 0) & (corners > 0))))
    owners = np.searchsorted(model.shape_vertex_start, model.hull_triangles, "right")
    _require("hull_triangles", np.all(owners == owners[:, :1]))
    _require("shape_grid", np.all(model.shape_grid[types == "heightfield"] > 1))
    heights = model.shape_grid.prod(axis=1).sum()
    _require("field_heights", heights == len(model.field_heights) <= MAX_HEIGHTS)
    for name in ("hull_vertices", "field_heights"):
        _require(name, np.all(np.abs(getattr(model, name)) < 1 + 1e-6))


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
    refuse("tendon_lower", model.tendon_lower > model.tendon_upper, "must not exceed tendon_upper")

    inertia = model.body_inertia
    rounding = 1e-9 * np.abs(inertia).max(axis=(1, 2), keepdims=True)
    refuse("body_inertia", np.abs(inertia - inertia.mT) > rounding, "must be symmetric")
    negative = np.linalg.eigvalsh(inertia) < -rounding[:, 0]
    refuse("body_inertia", negative, "must have no negative principal moment")

    quaternions = model.default_q[model.quaternion_starts[:, None] + np.arange(4)]
    if not np.isfinite(model.default_q).all() or (np.abs(quaternions).max(axis=1) < 1e-6).any():
        raise ModelError("default_q must be finite, and its quaternions must not be zero")
