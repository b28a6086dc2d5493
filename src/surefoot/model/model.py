"""`Model`: immutable, validated tables."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats, Integers
from surefoot.files import Arrays, Header, PathLike, reading_archive, save_archive
from surefoot.model import storage
from surefoot.model.parameters import PARAMETERS, parameter
from surefoot.model.report import ReportEntry
from surefoot.model.types import ALL_SENSOR_TYPES, JOINT_COORDINATES, RAY_SENSOR_TYPES
from surefoot.model.validation import validate
from surefoot.model.visuals import Visual

_NOT_TABLES = "report", "visuals"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What is simulated. A model never changes: `replace` makes another.

    Body 0 is the world, and a parent comes before its children. A body without a joint is fixed
    to its parent. `docs/models.md` gives the meaning and unit of each table.
    """

    name: str
    gravity: Floats
    timestep: float | None  # s: the file's, which a simulator takes unless it is given another
    default_q: Floats

    body_names: tuple[str, ...]
    body_parent: Integers
    body_offset: Floats
    body_orientation: Floats
    body_mass: Floats
    body_com: Floats
    body_inertia: Floats
    body_gravity_compensation: Floats
    body_robot: Integers  # bodies that share a number above 0 pass through one another
    excluded_bodies: Integers  # and so does each pair of these

    # One entry for each joint.
    joint_names: tuple[str, ...]
    joint_types: tuple[str, ...]
    joint_body: Integers
    joint_axis: Floats
    joint_anchor: Floats
    joint_reference: Floats
    # One entry for each of nv.
    joint_damping: Floats
    joint_armature: Floats
    joint_friction: Floats
    joint_stiffness: Floats
    joint_rest: Floats
    joint_lower: Floats
    joint_upper: Floats  # of a ball joint's first dof: the greatest angle of its rotation
    joint_limit_stiffness: Floats
    # A `default_stiffness` is what the builder's rule gives, even where it was given another.
    joint_default_limit_stiffness: Floats
    # A `solref` of zeros asks for the hard law, and any other for MuJoCo's soft one.
    joint_limit_solref: Floats
    joint_limit_solimp: Floats
    # An `inverse_mass` is MuJoCo's `invweight0`. All are zero in a model without a `solref`.
    joint_limit_inverse_mass: Floats

    actuator_names: tuple[str, ...]
    actuator_types: tuple[str, ...]
    actuator_dynamics: tuple[str, ...]
    actuator_dof: Integers  # −1 if it pulls a tendon
    actuator_tendon: Integers  # −1 if it does not
    actuator_kp: Floats
    actuator_kd: Floats
    actuator_effort: Floats
    actuator_velocity_limit: Floats
    actuator_gear: Floats
    actuator_gain: Floats
    actuator_bias: Floats
    actuator_time_constant: Floats
    actuator_ctrl_limits: Floats
    actuator_force_limits: Floats
    actuator_act_limits: Floats

    shape_names: tuple[str, ...]
    shape_types: tuple[str, ...]
    shape_body: Integers
    shape_offset: Floats
    shape_orientation: Floats
    shape_size: Floats
    shape_friction: Floats
    shape_torsional_friction: Floats
    shape_rolling_friction: Floats
    shape_stiffness: Floats
    shape_default_stiffness: Floats
    shape_dissipation: Floats
    shape_restitution: Floats
    shape_margin: Floats  # m: forces begin at a distance of the sum of two shapes' margins
    shape_solref: Floats
    shape_solimp: Floats
    shape_solmix: Floats
    shape_impratio: Floats  # of MuJoCo's pyramidal cone; 0 for an elliptic one
    shape_inverse_mass: Floats
    shape_group: Integers
    shape_mask: Integers
    shape_condim: Integers  # 0 if it has none
    shape_priority: Integers
    shape_colour: Floats
    shape_visible: Integers  # 0 if rays pass through it
    # The vertices of shape s, in units of its size, are rows shape_vertex_start[s:s + 2] of these.
    shape_vertex_start: Integers
    hull_vertices: Floats
    hull_triangles: Integers  # rows of hull_vertices, anticlockwise from outside
    # Likewise, the corners of the triangles that rays meet in the place of a hull, if it has any.
    shape_triangle_start: Integers
    mesh_triangles: Floats
    # Each height field's count of heights along x and y. They follow one another, y fastest.
    shape_grid: Integers
    field_heights: Floats  # in units of the size
    pair_shapes: Integers
    pair_friction: Floats
    pair_margin: Floats
    pair_solref: Floats
    pair_solimp: Floats

    spring_bodies: Integers
    spring_anchors: Floats
    spring_stiffness: Floats
    spring_damping: Floats
    spring_length: Floats

    # A tendon's length is the sum of its terms, each a coefficient times a dof's position.
    term_tendon: Integers
    term_dof: Integers
    term_coefficient: Floats
    tendon_names: tuple[str, ...]
    tendon_damping: Floats
    tendon_friction: Floats
    tendon_stiffness: Floats
    tendon_rest: Floats
    tendon_lower: Floats
    tendon_upper: Floats
    tendon_limit_stiffness: Floats
    tendon_default_limit_stiffness: Floats
    tendon_limit_solref: Floats
    tendon_limit_solimp: Floats
    tendon_limit_inverse_mass: Floats

    constraint_names: tuple[str, ...]
    constraint_types: tuple[str, ...]
    constraint_members: Integers  # two joints, tendons or bodies; −1 for none
    constraint_stiffness: Floats
    constraint_default_stiffness: Floats
    constraint_solref: Floats
    constraint_solimp: Floats
    constraint_inverse_mass: Floats  # along, and for a weld's angles in rad
    constraint_torque_scale: Floats  # m: a soft weld's error is this times half its angle
    constraint_coefficients: Floats
    constraint_first_anchor: Floats
    constraint_second_anchor: Floats
    constraint_rotation: Floats
    constraint_reach: Floats  # m: a weld turns as if its stiffness acted this far out

    site_names: tuple[str, ...]
    site_types: tuple[str, ...]
    site_body: Integers
    site_offset: Floats
    site_orientation: Floats
    site_size: Floats

    sensor_names: tuple[str, ...]
    sensor_types: tuple[str, ...]
    sensor_target: Integers
    sensor_reference: Integers  # a site, or −1
    sensor_cutoff: Floats
    sensor_grid: Integers  # its rows and columns of rays, each 0 if it has no such axis
    # In the frames of their sensors' sites. They follow one another, row by row.
    ray_origins: Floats
    ray_directions: Floats

    keyframe_names: tuple[str, ...]
    keyframe_q: Floats
    keyframe_v: Floats
    keyframe_ctrl: Floats
    keyframe_act: Floats

    report: tuple[ReportEntry, ...] = ()
    visuals: tuple[Visual, ...] = ()

    def __post_init__(self) -> None:
        for name, table in self._tables().items():
            if isinstance(table, np.ndarray):
                # An array over bytes cannot be made writable again.
                frozen = np.frombuffer(table.tobytes(), table.dtype).reshape(table.shape)
                object.__setattr__(self, name, frozen)
        validate(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (*self._tables().values(), self.report, self.visuals)

    @property
    def nq(self) -> int:
        return len(self.default_q)

    @property
    def nv(self) -> int:
        return len(self.joint_damping)

    @property
    def nu(self) -> int:
        return len(self.actuator_names)

    @property
    def nbody(self) -> int:
        return len(self.body_names)

    @property
    def nshape(self) -> int:
        return len(self.shape_types)

    @property
    def nspring(self) -> int:
        return len(self.spring_bodies)

    @property
    def npair(self) -> int:
        return len(self.pair_shapes)

    @property
    def nterm(self) -> int:
        return len(self.term_dof)

    @property
    def ntendon(self) -> int:
        return len(self.tendon_names)

    @property
    def nconstraint(self) -> int:
        return len(self.constraint_names)

    @property
    def nsite(self) -> int:
        return len(self.site_names)

    @cached_property
    def na(self) -> int:
        return len(self.act_actuator)

    @property
    def act_actuator(self) -> Integers:
        """The actuator that each entry of act belongs to."""
        return np.flatnonzero([kind != "none" for kind in self.actuator_dynamics])

    @cached_property
    def sensor_shapes(self) -> tuple[tuple[int, ...], ...]:
        """Of each sensor's reading."""

        def shape(kind: str, target: int, grid: list[int]) -> tuple[int, ...]:
            size = ALL_SENSOR_TYPES[kind].size
            if kind in RAY_SENSOR_TYPES:
                return (*filter(None, grid), *[size] * (size > 1))
            if size:
                return (size,)
            coordinates = JOINT_COORDINATES[self.joint_types[target]]
            return (coordinates.q if kind == "joint_position" else coordinates.v,)

        return tuple(map(shape, self.sensor_types, self.sensor_target, self.sensor_grid.tolist()))

    @property
    def sensor_sizes(self) -> Integers:
        return np.fromiter(map(math.prod, self.sensor_shapes), np.int64)

    @property
    def sensor_rays(self) -> Integers:
        """How many each sensor casts."""
        rows, columns = self.sensor_grid.T
        return np.asarray(np.maximum(rows, 1) * columns)

    @property
    def nreading(self) -> int:
        return int(self.sensor_sizes.sum())

    @property
    def shape_height_start(self) -> Integers:
        """Where each shape's heights begin in `field_heights`."""
        return _starts(self.shape_grid.prod(axis=1).tolist())

    @property
    def joint_q_start(self) -> Integers:
        return _starts([JOINT_COORDINATES[kind].q for kind in self.joint_types])

    @property
    def joint_v_start(self) -> Integers:
        return _starts([JOINT_COORDINATES[kind].v for kind in self.joint_types])

    @property
    def dof_joint(self) -> Integers:
        """The joint that each entry of v belongs to."""
        sizes = np.array([JOINT_COORDINATES[kind].v for kind in self.joint_types], np.int64)
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def quaternion_starts(self) -> Integers:
        """Where each quaternion begins in q."""
        joints = zip(self.joint_types, self.joint_q_start, strict=True)
        ends = [at + JOINT_COORDINATES[kind].q for kind, at in joints if kind in ("ball", "free")]
        return np.array(ends, np.int64) - 4

    @cached_property
    def digest(self) -> str:
        """A SHA-256 hash of the tables. Models with one digest give the same bits."""
        digest = hashlib.sha256()
        for name, table in self._tables().items():
            is_array = isinstance(table, np.ndarray)
            digest.update(json.dumps([name, table.shape if is_array else table]).encode())
            digest.update(table.tobytes() if is_array else b"")
        return digest.hexdigest()

    def replace(self, **changes: ArrayLike) -> Model:
        """A model with other parameters or another `default_q`. Scalars broadcast."""
        tables: dict[str, Any] = {}
        for name, value in changes.items():
            if name != "default_q":
                parameter(name)
            tables[name] = checks.shaped(name, value, getattr(self, name).shape)
        return dataclasses.replace(self, **tables)

    def with_shapes_of(self, donor: Model, bodies: ArrayLike) -> Model:
        """This model with another's shapes in the place of its own, each on one of `bodies`."""
        from surefoot.model.analysis.inverse_mass import with_inverse_masses
        from surefoot.model.defaults import defaults  # both import this module

        prefixes = "shape_", "hull_", "mesh_", "field_", "pair_"
        shapes = {name: x for name, x in donor._tables().items() if name.startswith(prefixes)}
        shapes["shape_body"] = np.asarray(bodies, np.int64)
        model = dataclasses.replace(self, **shapes)
        stiffness = defaults(model)["shape_default_stiffness"]
        return with_inverse_masses(dataclasses.replace(model, shape_default_stiffness=stiffness))

    def save(self, path: PathLike) -> None:
        """Write the exact tables and the report, for `Model.load`."""
        save_archive(path, "model", *self.pack())

    @staticmethod
    def load(path: PathLike) -> Model:
        with reading_archive(path, "model") as content:
            return Model.unpack(*content)

    def pack(self, *, meshes: bool = True) -> tuple[Header, Arrays]:
        """The model as JSON and arrays. Without `meshes`, its visuals keep only their paths."""
        return storage.pack(self._tables(), self.report, self.visuals, meshes)

    @staticmethod
    def unpack(header: Header, arrays: Arrays) -> Model:
        return Model(**storage.unpack(header, arrays))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{n}={getattr(self, n)}" for n in ("nq", "nv", "nu", "nbody", "nshape"))
        return f"Model({self.name!r}, {sizes})"

    def describe_row(self, name: str, row: int) -> str:
        """Whose value an entry of a parameter is, for messages."""
        match PARAMETERS[name].rows:
            case "nbody":
                return f"{name} of body {self.body_names[row]!r}"
            case "nv":
                return f"{name} of joint {self.joint_names[self.dof_joint[row]]!r}"
            case "nu":
                return f"{name} of actuator {self.actuator_names[row]!r}"
            case "nshape":
                return f"{name} of shape {row} on body {self.body_names[self.shape_body[row]]!r}"
            case "nspring" | "npair" as size:
                return f"{name} of {size[1:]} {row}"
            case "ntendon" | "nconstraint" | "nsite" as size:
                return f"{name} of {size[1:]} {getattr(self, f'{size[1:]}_names')[row]!r}"
        return f"{name}[{row}]"

    def _tables(self) -> dict[str, Any]:
        names = (field.name for field in dataclasses.fields(self))
        return {name: getattr(self, name) for name in names if name not in _NOT_TABLES}


def _starts(sizes: list[int]) -> Integers:
    return np.cumsum([0, *sizes], dtype=np.int64)[:-1]
