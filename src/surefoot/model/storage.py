"""A model's fields as JSON and arrays, for every kind of file that holds a model."""

import dataclasses
from typing import Any

import numpy as np

from surefoot.errors import FileError
from surefoot.files import VERSIONS, Arrays, Header
from surefoot.model import migration
from surefoot.model.assets import Asset
from surefoot.model.report import ReportEntry
from surefoot.model.schema import SCHEMA, Tables
from surefoot.model.visuals import Visual

_ASSET = "asset_"  # and a number: the name of the array that holds a file, compressed by zlib
# What every file of version 4 holds, in the order of the digest. Never add to this: a later table
# is stored only where it differs from its default, so that files and digests stay as they were.
_ALWAYS_STORED = """
    name gravity timestep default_q body_names body_parent body_offset body_orientation body_mass
    body_com body_inertia body_gravity_compensation body_robot excluded_bodies joint_names
    joint_types joint_body joint_axis joint_anchor joint_reference joint_damping joint_armature
    joint_friction joint_stiffness joint_rest joint_lower joint_upper joint_limit_stiffness
    joint_default_limit_stiffness joint_limit_solref joint_limit_solimp joint_limit_inverse_mass
    actuator_names actuator_types actuator_dynamics actuator_dof actuator_tendon actuator_kp
    actuator_kd actuator_effort actuator_velocity_limit actuator_gear actuator_gain actuator_bias
    actuator_time_constant actuator_ctrl_limits actuator_force_limits actuator_act_limits
    shape_names shape_types shape_body shape_offset shape_orientation shape_size shape_friction
    shape_torsional_friction shape_rolling_friction shape_stiffness shape_default_stiffness
    shape_dissipation shape_restitution shape_margin shape_solref shape_solimp shape_solmix
    shape_impratio shape_inverse_mass shape_group shape_mask shape_condim shape_priority
    shape_colour shape_visible shape_vertex_start hull_vertices hull_triangles shape_triangle_start
    mesh_triangles shape_grid field_heights pair_shapes pair_friction pair_margin pair_solref
    pair_solimp spring_bodies spring_anchors spring_stiffness spring_damping spring_length
    term_tendon term_dof term_coefficient tendon_names tendon_damping tendon_friction
    tendon_stiffness tendon_rest tendon_lower tendon_upper tendon_limit_stiffness
    tendon_default_limit_stiffness tendon_limit_solref tendon_limit_solimp tendon_limit_inverse_mass
    constraint_names constraint_types constraint_members constraint_stiffness
    constraint_default_stiffness constraint_solref constraint_solimp constraint_inverse_mass
    constraint_torque_scale constraint_coefficients constraint_first_anchor constraint_second_anchor
    constraint_rotation constraint_reach site_names site_types site_body site_offset
    site_orientation site_size sensor_names sensor_types sensor_target sensor_reference
    sensor_cutoff sensor_grid ray_origins ray_directions keyframe_names keyframe_q keyframe_v
    keyframe_ctrl keyframe_act
"""


def stored_tables(model: Tables) -> dict[str, Any]:
    """What a model's file holds and its digest covers."""
    tables = {name: getattr(model, name) for name in _ALWAYS_STORED.split()}
    for name in sorted(SCHEMA.keys() - tables.keys()):
        table, value = SCHEMA[name], getattr(model, name)
        if table.default is None or not np.array_equal(value, table.filled(np.shape(value))):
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
    if version >= 4 and (missing := {*_ALWAYS_STORED.split()} - tables.keys()):
        raise ValueError(f"{min(missing)} is missing")
    return migration.up_to_date(tables, version) | {
        "report": tuple(ReportEntry(*entry) for entry in header["report"]),
        "visuals": tuple(_visual(entry, assets) for entry in header.get("visuals", ())),
    }


def _visual(entry: list[Any], assets: dict[str, Asset]) -> Visual:
    """Before version 4 an entry ends with its mesh's path, from which the mesh is then read."""
    *fields, numbers = entry if isinstance(entry[-1], dict) else [*entry, {}]
    own = tuple((name, assets[f"{_ASSET}{number}"]) for name, number in numbers.items())
    names = (each.name for each in dataclasses.fields(Visual))
    return Visual(**dict(zip(names, map(_frozen, fields), strict=False)), assets=own)


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
