"""The sizes of a model, and the index tables that follow from its declared ones."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.geometry.elements import boundary
from surefoot.model.schema import SCHEMA, Tables
from surefoot.model.types import (
    ALL_SENSOR_TYPES,
    JOINT_COORDINATES,
    RAY_SENSOR_TYPES,
    SENSOR_FIELDS,
    field_columns,
    history_size,
    state_kinds,
)


def _length_of(table: str, meaning: str) -> cached_property[int]:
    size = cached_property(lambda model: len(getattr(model, table)))
    size.__doc__ = meaning
    return size


@dataclass(frozen=True, eq=False, repr=False)
class SizedTables(Tables):
    """A model that has not been validated. A table that was left out has its default."""

    nu = _length_of("actuator_names", "The number of actuators: the length of a control.")
    nbody = _length_of("body_names", "The number of bodies, with the world.")
    nmocap = _length_of("mocap_bodies", "The number of mocap bodies.")
    njoint = _length_of("joint_names", "The number of joints, without fixed ones.")
    nshape = _length_of("shape_types", "The number of collision shapes.")
    nspare = _length_of("spare_types", "The number of spare geometries, which variants use.")
    nlist = _length_of("variant_names", "The number of lists of variants.")
    nchange = _length_of("change_parameter", "The number of entries in which variants differ.")
    nspring = _length_of("spring_bodies", "The number of springs.")
    nellipsoid = _length_of("ellipsoid_body", "The number of ellipsoids that meet a fluid.")
    npair = _length_of("pair_shapes", "The number of named pairs of shapes.")
    nterm = _length_of("term_dof", "The number of terms in all tendons.")
    ntendon = _length_of("tendon_names", "The number of tendons.")
    nspan = _length_of("span_tendon", "The number of spans in all spatial tendons.")
    nidler = _length_of("idler_wrap", "The number of wraps that follow another in a span.")
    nwrap = _length_of("wrap_names", "The number of spheres and cylinders for tendons to go round.")
    nconstraint = _length_of("constraint_names", "The number of equality constraints.")
    nsite = _length_of("site_names", "The number of sites.")
    nsensor = _length_of("sensor_names", "The number of sensors.")
    nsubject = _length_of("subject_types", "The number of parts that sensors have for subjects.")
    ncamera = _length_of("camera_names", "The number of cameras.")
    nlight = _length_of("light_names", "The number of lights.")
    ndeformable = _length_of("deformable_names", "The number of cables, cloths and solids.")
    nvertex = _length_of("vertex_body", "The number of vertices in all of those.")
    ntriangle = _length_of("triangle_vertices", "The number of triangles in all cloths.")
    ntetrahedron = _length_of("tetrahedron_vertices", "The number of tetrahedra in all solids.")
    nsegment = _length_of("segment_body", "The number of segments in all cables.")
    njunction = _length_of("junction_length", "The number of junctions that hold those segments.")
    nsoil = _length_of("soil_names", "1 if it has soil, and else 0.")
    npatch = _length_of("patch_shape", "The number of patches with which shapes meet the soil.")
    nkeyframe = _length_of("keyframe_names", "The number of keyframes.")

    def __post_init__(self) -> None:
        for name, table in SCHEMA.items():
            value = getattr(self, name)
            if isinstance(value, tuple) and not value:
                shape = declared_shape(self, name)
                if table.default is not None or 0 in shape:
                    value = table.filled(shape)
                elif name == "keyframe_mocap":
                    value = np.broadcast_to(self.default_mocap, shape)
            if isinstance(value, np.ndarray):
                # An array over bytes cannot be made writable again.
                value = np.frombuffer(value.tobytes(), value.dtype).reshape(value.shape)
            object.__setattr__(self, name, value)

    @cached_property
    def nq(self) -> int:
        """The number of positions: the length of `q`."""
        return sum(JOINT_COORDINATES[kind].q for kind in self.joint_types)

    @cached_property
    def nv(self) -> int:
        """The number of degrees of freedom (dofs): the length of `v`."""
        return sum(JOINT_COORDINATES[kind].v for kind in self.joint_types)

    @cached_property
    def na(self) -> int:
        """The length of `act`: the states of actuators, sensors, springs that yield, and soil."""
        return len(self.act_actuator) + self.nsample + self.nplastic + self.nsoil_state

    @property
    def nsoil_x(self) -> int:
        """How many cells the soil has along x."""
        return int(self.soil_grid[:, 0].sum())

    @property
    def nsoil_y(self) -> int:
        """How many cells the soil has along y."""
        return int(self.soil_grid[:, 1].sum())

    @cached_property
    def nsoil_state(self) -> int:
        """How many entries at the end of `act` hold the soil's state."""
        if not self.nsoil:
            return 0
        return int(self.soil_grid.prod() * (1 + np.sum(self.soil_endless))) + 3 * self.npatch

    @cached_property
    def nsample(self) -> int:
        """How many entries of `act`, after those of the actuators, hold sensors' past readings."""
        return int(self.sensor_history_sizes.sum()) if np.any(self.sensor_history) else 0

    @property
    def sensor_history_sizes(self) -> Integers:
        """(nsensor,): each sensor's entries of `act`: (samples + 1) × (a timer and a reading)."""
        kept = self.sensor_history
        return np.asarray(np.where(kept > 0, (kept + 1) * (self.sensor_sizes + 1), 0))

    @cached_property
    def nplastic(self) -> int:
        """How many entries of `act`, before the soil's, say how far springs have yielded."""
        return int(np.sum(self.joint_plastic) + 2 * np.sum(self.tendon_plastic))

    @cached_property
    def nmuscle(self) -> int:
        """The number of muscles, whose tables are in the order of the actuators."""
        return self.actuator_types.count("muscle")

    @cached_property
    def ndcmotor(self) -> int:
        """The number of DC motors, whose tables are in the order of the actuators."""
        return self.actuator_types.count("dcmotor")

    @property
    def act_actuator(self) -> Integers:
        """The actuator that each of the first entries of `act` belongs to."""
        return np.array([actuator for actuator, _ in self._act_entries], np.int64)

    @property
    def act_kinds(self) -> tuple[str, ...]:
        """The kind of each actuator's entry of `act`. Past controls, "history", come last."""
        return tuple(kind for _, kind in self._act_entries)

    @cached_property
    def _act_entries(self) -> list[tuple[int, str]]:
        own = enumerate(map(state_kinds, self.actuator_states, self.actuator_dynamics))
        lengths = enumerate(map(history_size, self.actuator_history.tolist()))
        past = [(k, "history") for k, length in lengths for _ in range(length)]
        return [(k, kind) for k, kinds in own for kind in kinds] + past

    @property
    def contact_bodies(self) -> Integers:
        """The body of each thing that a contact can name: the shapes, the vertices and the soil."""
        return np.asarray(np.r_[self.shape_body, self.vertex_body, 0])

    @property
    def surface_triangles(self) -> Integers:
        """(count, 3): the vertices of the triangles of cloths, and of solids' surfaces."""
        return np.asarray(np.r_[self.triangle_vertices, boundary(self.tetrahedron_vertices)])

    @property
    def mocap_bodies(self) -> Integers:
        """(nmocap,): the number of each mocap body, in the order of the rows of `mocap`."""
        return np.flatnonzero(self.body_mocap)

    @property
    def default_mocap(self) -> Floats:
        """(nmocap, 7): each mocap body's own position, in m, and quaternion."""
        return np.asarray(np.c_[self.body_offset, self.body_orientation][self.mocap_bodies])

    @cached_property
    def sensor_shapes(self) -> tuple[tuple[int, ...], ...]:
        """The shape of each sensor's reading."""

        def shape(sensor: int, kind: str) -> tuple[int, ...]:
            size, count = ALL_SENSOR_TYPES[kind].size, int(self.sensor_count[sensor])
            if kind in SENSOR_FIELDS:
                size = len(field_columns(kind, self.sensor_fields[sensor]))
            if kind in RAY_SENSOR_TYPES:
                rows, columns = self.sensor_grid[sensor].tolist()
                axes = (rows, columns) if rows or size == 1 else ()
                return (*filter(None, axes), *[size] * (size > 1))
            if kind.startswith("actuator"):
                return (self._outputs(int(self.sensor_target[sensor])),)
            if size:
                return (count, size) if count > 1 else (size,)
            if kind in ("user", "tactile"):
                return (count,) if kind == "user" else (3, count)
            coordinates = JOINT_COORDINATES[self.joint_types[self.sensor_target[sensor]]]
            return (coordinates.q if kind == "joint_position" else coordinates.v,)

        return tuple(map(shape, range(self.nsensor), self.sensor_types))

    def _outputs(self, actuator: int) -> int:
        """How many numbers a sensor on it reads: 3 for an orientation servo's first, and else 1."""
        is_first = self.actuator_types[:actuator].count("orientation") % 3 == 0
        is_servo = self.actuator_types[actuator : actuator + 3] == ("orientation",) * 3
        return 3 if is_first and is_servo else 1

    @property
    def sensor_sizes(self) -> Integers:
        """(nsensor,): how many numbers each sensor reads."""
        return np.fromiter(map(math.prod, self.sensor_shapes), np.int64)

    @property
    def sensor_rays(self) -> Integers:
        """(nsensor,): how many rays each sensor casts."""
        rows, columns = self.sensor_grid.T
        return np.asarray(np.maximum(rows, 1) * columns)

    @property
    def nreading(self) -> int:
        """How many numbers all the sensors read together."""
        return int(self.sensor_sizes.sum())

    @property
    def shape_height_start(self) -> Integers:
        """(nshape,): where each shape's heights begin in `field_heights`."""
        return _starts(self.shape_grid.prod(axis=1).tolist())

    @property
    def joint_q_start(self) -> Integers:
        """(njoint,): each joint's first entry of `q`."""
        return _starts([JOINT_COORDINATES[kind].q for kind in self.joint_types])

    @property
    def joint_v_start(self) -> Integers:
        """(njoint,): each joint's first entry of `v`."""
        return _starts([JOINT_COORDINATES[kind].v for kind in self.joint_types])

    @property
    def dof_joint(self) -> Integers:
        """(nv,): the joint that each entry of `v` belongs to."""
        sizes = np.array([JOINT_COORDINATES[kind].v for kind in self.joint_types], np.int64)
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def quaternion_starts(self) -> Integers:
        """Where each quaternion begins in `q`: one entry for each ball or free joint."""
        joints = zip(self.joint_types, self.joint_q_start, strict=True)
        ends = [at + JOINT_COORDINATES[kind].q for kind, at in joints if kind in ("ball", "free")]
        return np.array(ends, np.int64) - 4

    def describe_row(self, name: str, row: int) -> str:
        """Say whose value an entry of a parameter is, for messages.

        Args:
            name: The parameter's.
            row: The entry's index along the first axis.

        Returns:
            A phrase such as "body_mass of body 'trunk'".
        """
        part = name.split("_")[0]
        if not SCHEMA[name].shape:
            return name
        if not SCHEMA[name].rows or part == "term":
            return f"{name}[{row}]"
        if part in ("muscle", "dcmotor"):
            own = np.compress(np.equal(self.actuator_types, part), self.actuator_names)
            return f"{name} of actuator {str(own[row])!r}"
        if part == "shape":
            return f"{name} of shape {row} on body {self.body_names[self.shape_body[row]]!r}"
        if names := getattr(self, f"{part}_names", None):
            row = self.dof_joint[row] if SCHEMA[name].rows == "nv" else row
            return f"{name} of {part} {names[row]!r}"
        return f"{name} of {part} {row}"


def declared_shape(model: Tables, name: str) -> tuple[int, ...]:
    """The shape that a table must have in this model."""

    def size(axis: str) -> int:
        if axis == "any":
            return len(getattr(model, name))
        return int(getattr(model, axis.removesuffix(" + 1"))) + axis.endswith(" + 1")

    table = SCHEMA[name]
    return (*map(size, table.variable_axes), *table.entry)


def _starts(sizes: list[int]) -> Integers:
    return np.cumsum([0, *sizes], dtype=np.int64)[:-1]
