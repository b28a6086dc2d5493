"""A model's fields as JSON and arrays, for every kind of file that holds a model."""

import dataclasses
from typing import Any

import numpy as np

from surefoot.errors import FileError
from surefoot.files import VERSIONS, Arrays, Header
from surefoot.model import migration
from surefoot.model.report import ReportEntry
from surefoot.model.schema import SCHEMA, Tables
from surefoot.model.visuals import Asset, Visual

_ASSET = "asset_"  # and a number: the name of the array that holds a file, compressed by zlib
# The tables that a file must hold, in the order of the digest, each with the version that added it.
# Never add to this: a later table is stored only where it differs from its default, so that files
# and digests stay as they were.
_FIRST_VERSIONS = """
    name:1 gravity:1 timestep:4 default_q:1 body_names:1 body_parent:1 body_offset:1
    body_orientation:1 body_mass:1 body_com:1 body_inertia:1 body_gravity_compensation:3
    body_robot:2 excluded_bodies:2 joint_names:1 joint_types:1 joint_body:1 joint_axis:1
    joint_anchor:3 joint_reference:3 joint_damping:1 joint_armature:1 joint_friction:1
    joint_stiffness:1 joint_rest:1 joint_lower:1 joint_upper:1 joint_limit_stiffness:1
    joint_default_limit_stiffness:4 joint_limit_solref:4 joint_limit_solimp:4
    joint_limit_inverse_mass:4 actuator_names:1 actuator_types:1 actuator_dynamics:3 actuator_dof:1
    actuator_tendon:3 actuator_kp:1 actuator_kd:1 actuator_effort:1 actuator_velocity_limit:1
    actuator_gear:3 actuator_gain:3 actuator_bias:3 actuator_time_constant:3 actuator_ctrl_limits:3
    actuator_force_limits:3 actuator_act_limits:3 shape_names:3 shape_types:1 shape_body:1
    shape_offset:1 shape_orientation:1 shape_size:1 shape_friction:1 shape_torsional_friction:3
    shape_rolling_friction:3 shape_stiffness:1 shape_default_stiffness:4 shape_dissipation:1
    shape_restitution:2 shape_margin:4 shape_solref:4 shape_solimp:4 shape_solmix:4 shape_impratio:4
    shape_inverse_mass:4 shape_group:2 shape_mask:2 shape_condim:3 shape_priority:3 shape_colour:3
    shape_visible:4 shape_vertex_start:1 hull_vertices:1 hull_triangles:2 shape_triangle_start:4
    mesh_triangles:4 shape_grid:2 field_heights:2 pair_shapes:3 pair_friction:3 pair_margin:4
    pair_solref:4 pair_solimp:4 spring_bodies:2 spring_anchors:2 spring_stiffness:2 spring_damping:2
    spring_length:2 term_tendon:3 term_dof:3 term_coefficient:3 tendon_names:3 tendon_damping:3
    tendon_friction:3 tendon_stiffness:3 tendon_rest:3 tendon_lower:3 tendon_upper:3
    tendon_limit_stiffness:3 tendon_default_limit_stiffness:4 tendon_limit_solref:4
    tendon_limit_solimp:4 tendon_limit_inverse_mass:4 constraint_names:3 constraint_types:3
    constraint_members:3 constraint_stiffness:3 constraint_default_stiffness:4 constraint_solref:4
    constraint_solimp:4 constraint_inverse_mass:4 constraint_torque_scale:4
    constraint_coefficients:3 constraint_first_anchor:3 constraint_second_anchor:3
    constraint_rotation:3 constraint_reach:3 site_names:3 site_types:3 site_body:3 site_offset:3
    site_orientation:3 site_size:3 sensor_names:3 sensor_types:3 sensor_target:3 sensor_reference:3
    sensor_cutoff:3 sensor_grid:3 ray_origins:3 ray_directions:3 keyframe_names:3 keyframe_q:3
    keyframe_v:3 keyframe_ctrl:3 keyframe_act:3
"""
_ALWAYS_STORED = dict(entry.split(":") for entry in _FIRST_VERSIONS.split())


def stored_tables(model: Tables) -> dict[str, Any]:
    """What a model's file holds and its digest covers."""
    tables = {name: getattr(model, name) for name in _ALWAYS_STORED}
    for name in sorted(SCHEMA.keys() - tables.keys()):
        table, value = SCHEMA[name], getattr(model, name)
        is_default = table.default is not None and np.array_equal(
            value, table.filled(np.shape(value))
        )
        if np.size(value) and not is_default:
            tables[name] = value
    return tables


def pack(model: Tables, meshes: bool) -> tuple[Header, Arrays]:
    tables = stored_tables(model)
    arrays = {name: table for name, table in tables.items() if isinstance(table, np.ndarray)}
    numbers: dict[bytes, int] = {}  # so that equal files are stored once
    looks = [
        [
            *(getattr(visual, each.name) for each in dataclasses.fields(visual) if each.compare),
            {
                name: numbers.setdefault(x.compressed, len(numbers))
                for name, x in visual.assets
                if meshes
            },
        ]
        for visual in model.visuals
    ]
    header = {
        "version": VERSIONS["model"],
        "names": {name: table for name, table in tables.items() if name not in arrays},
        "report": list(map(dataclasses.astuple, model.report)),
        "visuals": looks,
    }
    assets = {f"{_ASSET}{k}": np.frombuffer(data, np.uint8) for data, k in numbers.items()}
    return header, arrays | assets


def unpack(header: Header, arrays: Arrays) -> dict[str, Any]:
    """The arguments of `Model`, whichever version stored them."""
    if (version := header.get("version", 1)) > VERSIONS["model"]:  # inside another file
        raise FileError(f"its model is of version {version}, and needs a newer Surefoot")
    names = {name: _frozen(value) for name, value in header["names"].items()}
    assets = {n: Asset(x.tobytes(), True) for n, x in arrays.items() if n.startswith(_ASSET)}
    tables = names | {name: table for name, table in arrays.items() if name not in assets}
    for name, first_version in _ALWAYS_STORED.items():
        if version >= int(first_version) and name not in tables:
            raise ValueError(f"{name} is missing")
    return migration.up_to_date(tables, version) | {
        "report": tuple(ReportEntry(*entry) for entry in header["report"]),
        "visuals": tuple(_visual(entry, assets) for entry in header.get("visuals", ())),
    }


def _visual(entry: list[Any], assets: dict[str, Asset]) -> Visual:
    """Read a stored visual. Before version 4 it has no assets, so they are read from its path."""
    *fields, numbers = entry if isinstance(entry[-1], dict) else [*entry, {}]
    own = tuple((name, assets[f"{_ASSET}{number}"]) for name, number in numbers.items())
    names = (each.name for each in dataclasses.fields(Visual))
    return Visual(**dict(zip(names, map(_frozen, fields), strict=False)), assets=own)


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
