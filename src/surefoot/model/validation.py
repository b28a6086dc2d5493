"""What every `Model` must satisfy. The kernels trust its indices without checking them."""

import numpy as np
from numpy.typing import NDArray

from surefoot.errors import ModelError
from surefoot.geometry.elements import measures
from surefoot.geometry.shapes import MAX_HEIGHTS, MAX_TRIANGLES
from surefoot.model.geometries import Geometries
from surefoot.model.parameters import LIMIT_PAIRS, PARAMETERS
from surefoot.model.schema import SCHEMA
from surefoot.model.schema.deformables import MAX_SOIL_CELLS
from surefoot.model.sizes import SizedTables, declared_shape
from surefoot.model.softness import SOFT_PARTS, has_one_form
from surefoot.model.subjects import sensed_shapes, unmeasured
from surefoot.model.table import LARGEST_PARAMETER, is_crossed
from surefoot.model.types import (
    ACTUATOR_STATES,
    CONVEX_SENSORS,
    DISTANCE_SENSORS,
    LOOSE_JOINTS,
    RAY_SENSOR_TYPES,
    SENSOR_FIELDS,
)


def validate(model: SizedTables) -> None:
    _require("timestep", model.timestep is None or 0 < model.timestep < np.inf)
    _check_shapes(model)
    _check_values(model)
    _check_ranges(model)
    _check_structure(model)
    _check_actuators(model)
    _check_sensors(model)
    _check_geometry(Geometries.of(model))
    _check_variants(model)
    _check_deformables(model)


def _require(name: str, holds: object) -> None:
    if not (holds.all() if isinstance(holds, np.ndarray) else holds):
        raise ModelError(f"{name} does not fit the rest of the model")


def _check_shapes(model: SizedTables) -> None:
    """Strings come first, because the types of the joints give `nq` and `nv`."""
    for name, table in sorted(SCHEMA.items(), key=lambda item: item[1].dtype is not str):
        value, shape = getattr(model, name), declared_shape(model, name)
        if table.dtype is str:
            _require(name, (len(value),) == shape and {*value} <= {*(table.choices or value)})
        else:
            is_array = isinstance(value, np.ndarray)
            _require(name, is_array and value.shape == shape and value.dtype == table.dtype)


def _check_values(model: SizedTables) -> None:
    """Check what a user can replace, with messages that say whose value is wrong, and why."""

    def refuse(name: str, wrong: NDArray[np.bool], rule: str) -> None:
        if wrong.any():
            row = int(np.argwhere(np.atleast_1d(wrong))[0, 0])
            value = np.atleast_1d(getattr(model, name))[row].tolist()
            raise ModelError(f"{model.describe_row(name, row)} {rule}, but is {value}")

    for name, table in PARAMETERS.items():
        if not (values := getattr(model, name)).size:
            continue
        for rule, wrong in table.faults(values, slack=0).items():
            refuse(name, wrong, rule)
        if table.most < LARGEST_PARAMETER:
            refuse(name, values > table.most, f"must not exceed {table.most:g}")
    for lower, upper in LIMIT_PAIRS.items():
        wrong = is_crossed(getattr(model, lower), getattr(model, upper), slack=0)
        refuse(lower, wrong, f"must not exceed {upper}")

    inertia = model.body_inertia
    rounding = 1e-9 * np.abs(inertia).max(axis=(1, 2), keepdims=True)
    refuse("body_inertia", np.abs(inertia - inertia.mT) > rounding, "must be symmetric")
    negative = np.linalg.eigvalsh(inertia) < -rounding[:, 0]
    refuse("body_inertia", negative, "must have no negative principal moment")

    quaternions = model.default_q[model.quaternion_starts[:, None] + np.arange(4)]
    if not np.isfinite(model.default_q).all() or (np.abs(quaternions).max(axis=1) < 1e-6).any():
        raise ModelError("default_q must be finite, and its quaternions must not be zero")


def _check_ranges(model: SizedTables) -> None:
    for name, table in SCHEMA.items():
        if table.dtype is str or table.is_parameter or not (values := getattr(model, name)).size:
            continue
        _require(name, (values >= table.least) & (values <= table.most))
        if table.positive:
            _require(name, values > 0)
        if isinstance(table.refers, str):
            _require(name, values < getattr(model, table.refers))
        elif table.refers:
            types = getattr(model, f"{name.split('_')[0]}_types")
            _require(name, [getattr(model, table.refers[kind]) for kind in types] > values.T)


def _check_structure(model: SizedTables) -> None:
    """How the tables must agree with one another."""
    parents, (first, second) = model.body_parent, model.constraint_members.T
    _require("body_parent", model.nbody and np.all(parents[1:] >= 0))
    _require("body_parent", parents < np.arange(model.nbody))
    _require("body_robot", model.body_robot < model.nbody)
    mocaps = model.mocap_bodies
    _require("body_mocap", (parents[mocaps] == 0) & ~np.isin(mocaps, model.joint_body))
    for name in ("body_principal_axes", "ellipsoid_orientation"):
        _require(name, np.abs(np.linalg.norm(getattr(model, name), axis=1) - 1) < 1e-6)
    _require("keyframe_mocap", np.abs(model.keyframe_mocap[..., 3:]).max(axis=-1) >= 1e-6)
    is_loose = np.isin(np.array(model.joint_types, str), LOOSE_JOINTS)
    _require("joint_body", np.diff(model.joint_body) >= (is_loose[1:] | is_loose[:-1]))
    starts, is_plastic = model.joint_v_start[model.dof_joint], model.joint_plastic > 0
    _require(
        "joint_plastic",
        (is_plastic == is_plastic[starts]) & ~(is_plastic & is_loose[model.dof_joint]),
    )
    _require("term_tendon", np.diff(model.term_tendon) >= 0)
    _require("span_tendon", np.diff(model.span_tendon) >= 0)
    _require("span_tendon", ~np.isin(model.span_tendon, model.term_tendon))
    _require("span_side", (model.span_side < 0) | (model.span_wrap >= 0))
    _require("span_idlers", (model.span_idlers == 0) | (model.span_wrap >= 0))
    _require("span_idlers", model.span_idlers.sum() == model.nidler)
    _require("span_spool", (model.span_spool < 0) | (model.span_wrap >= 0))
    is_coupling = np.isin(np.array(model.constraint_types, str), ["joint", "tendon"])
    _require("constraint_members", (first >= 0) & ((second >= 0) | is_coupling))
    for name in (f"{part}_solref" for part in SOFT_PARTS):
        _require(name, has_one_form(getattr(model, name)))
    _require("visuals", {visual.body for visual in model.visuals} <= {*model.body_names})


def _check_deformables(model: SizedTables) -> None:
    owners, types = model.vertex_deformable, np.array(model.deformable_types, str)
    _require("vertex_deformable", np.diff(owners) >= 0)
    for kind, name in (("cloth", "triangle_vertices"), ("solid", "tetrahedron_vertices")):
        elements = getattr(model, name)
        _require(
            name, (owners[elements] == owners[elements[:, :1]]) & (types[owners[elements]] == kind)
        )
        _require(name, measures(model.vertex_rest, elements) > 0)
        _require(name, np.isin(np.flatnonzero(types[owners] == kind), elements))
    _require("junction_frames", np.abs(np.linalg.norm(model.junction_frames, axis=2) - 1) < 1e-6)
    _require("soil_grid", model.nsoil <= 1 and model.soil_grid.prod() <= 2 * MAX_SOIL_CELLS)
    _require("patch_shape", np.diff(model.patch_shape) >= 0)
    _require("patch_shape", model.nsoil or not model.npatch)
    _require("shape_geometry", not (model.nlist and (model.nsoil or (types != "cable").any())))


def _check_sensors(model: SizedTables) -> None:
    types = np.array(model.sensor_types, str)
    casts, rows = np.isin(types, [*RAY_SENSOR_TYPES]), model.sensor_grid[:, 0]
    _require("sensor_grid", (model.sensor_rays > 0) == casts)
    for name in ("ray_origins", "ray_directions"):
        _require(name, model.sensor_rays.sum() == len(getattr(model, name)))
    _require("sensor_cutoff", (model.sensor_cutoff > 0) | np.isin(types, DISTANCE_SENSORS))
    _require(
        "sensor_fields", model.sensor_fields < [2 ** len(SENSOR_FIELDS.get(x, "1")) for x in types]
    )
    _require("sensor_grid", (types != "rangefinder") | (rows > 0) | (model.sensor_rays == 1))
    _require(
        "sensor_count", (model.sensor_count == 1) | np.isin(types, ["contact", "tactile", "user"])
    )
    _require(
        "taxel_frames", model.sensor_count[types == "tactile"].sum() == len(model.taxel_frames)
    )
    period, phase = model.sensor_interval.T
    _require("sensor_interval", (phase == 0) | ((-period < phase) & (phase < 0)))
    _require("sensor_interval", (period == 0) | ((period > 0) & (model.sensor_history > 0)))
    _require(
        "sensor_history", model.nsample < 2**24 and not model.sensor_history[types == "clock"].any()
    )
    references = model.sensor_reference
    _require("sensor_reference", references[np.isin(types, ["inside", "subtree_inside"])] >= 0)
    _require(
        "sensor_reference", np.r_[model.site_camera, -1][references[types == "projection"]] >= 0
    )
    for part in ("camera", "light"):
        aims = [mode.startswith("target") for mode in getattr(model, f"{part}_mode")]
        _require(f"{part}_target", (getattr(model, f"{part}_target") >= 0) >= aims)
    _require("camera_view", model.camera_view[:, 1] > 0)
    for sensor in np.flatnonzero(np.isin(types, CONVEX_SENSORS)).tolist():
        found = {
            model.shape_types[k] for side in (0, 1) for k in sensed_shapes(model, sensor, side)
        }
        for kind in sorted(found & unmeasured(types[sensor])):
            name = model.sensor_names[sensor]
            raise ModelError(f"the {types[sensor]} sensor {name!r} cannot measure a {kind}")


def _check_actuators(model: SizedTables) -> None:
    kinds, ways = (np.array(x, str) for x in (model.actuator_types, model.actuator_transmission))
    on_dof, on_tendon = model.actuator_dof >= 0, model.actuator_tendon >= 0
    on_site, has_reference = model.actuator_sites.T >= 0
    is_direct, on_joint = (ways == "direct") & (kinds != "input"), np.char.startswith(ways, "joint")
    _require("actuator_tendon", np.where(is_direct, on_dof != on_tendon, ~on_tendon))
    _require("actuator_dof", is_direct | (on_dof == on_joint))
    joints = np.array(model.joint_types, str)[model.dof_joint[model.actuator_dof[on_joint]]]
    _require("actuator_dof", np.isin(joints, ["ball", "free"]))
    _require("actuator_sites", on_site == np.isin(ways, ["site", "slider_crank"]))
    _require("actuator_sites", has_reference | (ways != "slider_crank"))
    _require("actuator_body", (model.actuator_body >= 0) == (ways == "body"))
    axes = np.flatnonzero(kinds == "orientation")
    _require("actuator_types", len(axes) % 3 == 0 and np.all(np.diff(axes.reshape(-1, 3)) == 1))
    _require("actuator_states", {*" ".join(model.actuator_states).split()} <= {*ACTUATOR_STATES})
    if (lacking := (model.actuator_delay > 0) & (model.actuator_history == 0)).any():
        row = model.describe_row("actuator_delay", int(lacking.argmax()))
        raise ModelError(f"{row} must be 0, since that actuator was made with no delay or history")
    limits = [f"actuator_{what}_limits" for what in ("ctrl", "force", "act")]
    for name in (*limits, "joint_actuator_limits", "tendon_actuator_limits"):
        _require(name, np.less_equal(*getattr(model, name).T))


def _check_geometry(forms: Geometries) -> None:
    types, vertices = np.array(forms.shape_types, str), len(forms.hull_vertices)
    corners = np.diff(forms.shape_vertex_start)
    _require("shape_vertex_start", np.where(types == "hull", corners > 0, corners == 0))
    _require("shape_vertex_start", forms.shape_vertex_start <= vertices)
    triangles, is_mesh = np.diff(forms.shape_triangle_start), types == "mesh"
    _require("shape_triangle_start", triangles >= is_mesh)
    _require("shape_triangle_start", (triangles == 0) | is_mesh | (corners > 0))
    _require("shape_triangle_start", forms.shape_triangle_start <= len(forms.mesh_triangles))
    if triangles[is_mesh].sum() > MAX_TRIANGLES:
        raise ModelError(f"the static meshes have more than {MAX_TRIANGLES:,} triangles together")
    owners = np.searchsorted(forms.shape_vertex_start, forms.hull_triangles, "right")
    _require("hull_triangles", (owners == owners[:, :1]) & (forms.hull_triangles < vertices))
    _require("shape_grid", forms.shape_grid[types == "heightfield"] > 1)
    _require("field_heights", forms.shape_grid.prod(axis=1).sum() == len(forms.field_heights))
    if len(forms.field_heights) > MAX_HEIGHTS:
        raise ModelError(f"field_heights has more than {MAX_HEIGHTS:,} heights of all the fields")


def _check_variants(model: SizedTables) -> None:
    _require("change_parameter", {*model.change_parameter} <= PARAMETERS.keys())
    sizes = [getattr(model, name).size for name in model.change_parameter]
    _require("change_entry", model.change_entry < sizes)
    _require(
        "change_values", model.variant_counts[model.change_list].sum() == len(model.change_values)
    )
