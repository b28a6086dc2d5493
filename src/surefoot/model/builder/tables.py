"""Put a builder's parts in order, fill in what they leave open, and make a `Model` of them."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.errors import ModelError
from surefoot.geometry import solids
from surefoot.geometry.pose import UNTURNED, Pose
from surefoot.geometry.shapes import Geometry
from surefoot.model.analysis.shapes import buried_trees
from surefoot.model.builder.deformable.soil import with_soil
from surefoot.model.builder.deformable.tables import (
    deformable_rows,
    element_tables,
    omissions,
)
from surefoot.model.builder.material import DEFAULT_DISSIPATION
from surefoot.model.builder.parts import WORLD, Body, Joint, Parts, Rays, Shape, Term
from surefoot.model.builder.row import Part
from surefoot.model.defaults import defaults
from surefoot.model.model import Model
from surefoot.model.report import ReportEntry
from surefoot.model.schema import SCHEMA
from surefoot.model.sizes import SizedTables
from surefoot.model.softness import HARD
from surefoot.model.types import JOINT_COORDINATES, history_size, state_kinds

WATER = 1000.0  # kg/m³
_NAMED_ROWS = "nbody njoint nv nshape ntendon nwrap nu nsite nsensor ncamera ndeformable".split()  # noqa: SIM905

Columns: TypeAlias = dict[str, Any]  # tables by their names


def tabulate(name: str, gravity: Floats, parts: Parts) -> Model:
    packer = _Packer(parts)
    tables = packer.tables()
    # NaN stands for what was left open. The defaults come from a model that has 1 in its place.
    unknown = {n: np.isnan(x) for n, x in tables.items() if SCHEMA[n].dtype is float}
    stand_ins: Columns = {n: np.where(x, 1.0, tables[n]) for n, x in unknown.items() if x.any()}
    model = Model(name=name, gravity=gravity, timestep=parts.timestep, **tables | stand_ins)
    found = defaults(model)
    # A static shape is rigid by default. One with a firmness or a dissipation of its own must
    # yield instead, or that would have no effect.
    firmness = np.array([shape.firmness for shape in packer.shapes])
    yields = (firmness != 1) | (model.shape_dissipation != DEFAULT_DISSIPATION)
    found["shape_stiffness"] = np.where(
        yields, firmness * found["shape_stiffness"], found["shape_default_stiffness"]
    )
    for lost in stand_ins.keys() - found.keys():  # such as the inertia of a shape 1e200 m wide
        raise ModelError(f"{lost} cannot be computed, since a number is too large")
    filled: Columns = {n: np.where(unknown[n], found[n], tables[n]) for n in stand_ins}
    report = (*parts.report, *_report_buried_trees(model), *omissions(parts))
    model = dataclasses.replace(model, **filled, report=report, visuals=tuple(parts.visuals))
    return with_soil(model, parts.soil) if parts.soil else model


class _Packer:
    """Puts the parts in order, numbers them, and packs them into the schema's tables."""

    def __init__(self, parts: Parts) -> None:
        self._parts, bodies = parts, _depth_first(parts.bodies.values())
        order = {body.name: k for k, body in enumerate(bodies)}
        self._joints = sorted(parts.joints.values(), key=lambda joint: order[joint.body])
        self.shapes = sorted(parts.shapes, key=lambda shape: order[shape.body])
        shapes_of, types = defaultdict(list), {joint.body: joint.type for joint in self._joints}
        for shape in self.shapes:
            shapes_of[shape.body].append(shape)
        static = static_bodies(parts)
        self.shapes = [as_used(shape, shape.body in static) for shape in self.shapes]
        # The parts that fill the tables, by the size that counts their rows.
        self._rows: dict[str | None, Sequence[Any]] = {
            "nbody": [_placed(_with_mass(x, shapes_of[x.name]), types.get(x.name)) for x in bodies],
            "njoint": self._joints,
            "nv": [dof for joint in self._joints for dof in _dofs(joint)],
            "nshape": self.shapes,
            "npair": parts.pairs,
            "nellipsoid": parts.ellipsoids,
            "nspring": parts.springs,
            "nterm": [
                Term(n, *term) for n, x in parts.tendons.items() for term in x.joints.items()
            ],
            "ntendon": [*parts.tendons.values()],
            "nspan": [span for tendon in parts.tendons.values() for span in tendon.spans],
            "nidler": [x for each in parts.tendons.values() for s in each.spans for x in s.chain],
            "nwrap": [*parts.wraps.values()],
            "nu": [*parts.actuators.values()],
            "nmuscle": [x.law for x in parts.actuators.values() if x.type == "muscle"],
            "ndcmotor": [x.law for x in parts.actuators.values() if x.type == "dcmotor"],
            "nconstraint": [*parts.constraints.values()],
            "nsite": [*parts.sites.values()],
            "nsensor": [*parts.sensors.values()],
            "nsubject": parts.subjects,
            "ncamera": [*parts.cameras.values()],
            "nlight": [*parts.lights.values()],
            **deformable_rows(parts),
        }
        self._numbers = {  # going backwards, so that a joint's name gives its first dof
            size: {part.name: k for k, part in reversed([*enumerate(self._rows[size])])}
            for size in _NAMED_ROWS
        }

    def tables(self) -> Columns:
        """The model's tables by name, except those without rows."""
        parts, fluid, robots = self._parts, self._parts.fluid, dict[str | None, int]({None: 0})
        tables = {
            "body_robot": _integers(
                robots.setdefault(body.robot, len(robots)) for body in self._rows["nbody"]
            ),
            "excluded_bodies": _integers(self._number("nbody", tuple(parts.exclusions)), 2),
            "actuator_dof": _integers(
                self._number("nv", each.joint) + each.dof for each in parts.actuators.values()
            ),
            "span_idlers": _integers(len(span.chain) for span in self._rows["nspan"]),
            **_geometry([shape.geometry for shape in self.shapes]),
            **_rays([sensor.rays for sensor in parts.sensors.values()]),
            "taxel_frames": np.concatenate(
                [np.zeros((0, 3, 3))]
                + [x.taxels for x in parts.sensors.values() if x.taxels is not None]
            ),
            **self._states(),
            **element_tables(parts),
            **{f"fluid_{name}": np.array(getattr(fluid, name), float) for name in fluid.tables()},
        }
        if not fluid.acts:  # only a fluid needs the axes, so keep them out of the digest
            tables["body_principal_axes"] = np.tile(UNTURNED, (len(self._rows["nbody"]), 1))
        for name, table in SCHEMA.items():
            if name not in tables and (rows := self._rows.get(table.rows)):
                tables[name] = self._column(name, rows)
        if parts.keyframes and np.any(tables.get("sensor_history", 0)):
            samples = SizedTables(name="", **tables).nsample
            tables["keyframe_act"] = np.pad(tables["keyframe_act"], ((0, 0), (0, samples)))
        return tables

    def _column(self, name: str, rows: Sequence[Part]) -> Any:
        table, field = SCHEMA[name], name.split("_", 1)[1]
        values = type(rows[0]).column(field, rows)
        if table.dtype is str:
            return tuple(values)
        if table.refers:
            sizes = (part.references()[field] for part in rows)
            values = list(map(self._number, sizes, values))
        left_open = np.full(table.entry, np.nan)
        return np.array([left_open if x is None else x for x in values], table.dtype)

    def _number(self, size: str, name: Any) -> Any:
        """The row of a named part, or of each in a tuple of names. No name gives −1."""
        if isinstance(name, tuple):
            return [self._number(size, each) for each in name]
        return self._numbers[size][name] if name else -1

    def _states(self) -> Columns:
        """The default position and the keyframes."""
        parts = self._parts
        actuators = parts.actuators.values()
        yielding = sum(
            count * part.extra.get("plastic", 0)
            for count, size in ((1, "nv"), (2, "ntendon"))
            for part in self._rows[size]
        )
        usual: dict[str, dict[str, Floats]] = {
            "q": {x.name: default_position(x, parts.bodies[x.body]) for x in self._joints},
            "v": {x.name: np.zeros(JOINT_COORDINATES[x.type].v) for x in self._joints},
            "ctrl": dict.fromkeys(parts.actuators, np.zeros(1)),
            "act": {x.name: np.zeros(len(state_kinds(x.states, x.dynamics))) for x in actuators}
            | {"": np.zeros(yielding + sum(history_size(x.history) for x in actuators))},
            "mocap": {
                x.name: np.r_[x.pose.position, x.pose.rotation]
                for x in self._rows["nbody"]
                if x.mocap
            },
        }

        def row(field: str, given: dict[str, Floats]) -> Floats:
            return np.concatenate([[], *(given.get(n, x) for n, x in usual[field].items())])

        tables: Columns = {"default_q": row("q", {}), "keyframe_names": tuple(parts.keyframes)}
        for field in usual if parts.keyframes else ():
            rows = [row(field, getattr(each, field)) for each in parts.keyframes.values()]
            tables[f"keyframe_{field}"] = np.array(rows)
        if parts.keyframes:
            shape = len(parts.keyframes), len(usual["mocap"]), 7
            tables["keyframe_mocap"] = tables["keyframe_mocap"].reshape(shape)
        return tables


def static_bodies(parts: Parts) -> set[str]:
    static, jointed = {WORLD}, {joint.body for joint in parts.joints.values()}
    for name, body in parts.bodies.items():
        if body.parent in static and not (body.mocap or name in jointed):
            static.add(name)
    return static


def as_used(shape: Shape, is_static: bool) -> Shape:
    """A mesh keeps its triangles if it is static, and else its hull."""
    if shape.type != "mesh":
        return shape
    form = shape.geometry
    if is_static:
        return dataclasses.replace(shape, geometry=Geometry(form.size, form.centre, mesh=form.mesh))
    hull = dataclasses.replace(form, mesh=form.mesh[:0])
    return dataclasses.replace(shape, type="hull", geometry=hull)


def _dofs(joint: Joint) -> list[Joint]:
    """A copy of the joint for each of its dofs. A ball joint's one limit stays in the first."""
    other = dataclasses.replace(joint, upper=np.inf, softness=HARD)
    dofs = [joint, *[other] * (JOINT_COORDINATES[joint.type].v - 1)]
    if np.ndim(joint.rest):
        return [dataclasses.replace(x, rest=rest) for x, rest in zip(dofs, joint.rest, strict=True)]
    return dofs


def _geometry(forms: list[Geometry]) -> Columns:
    starts = np.cumsum([0, *(len(form.vertices) for form in forms)])
    triangles = [start + form.triangles for start, form in zip(starts[:-1], forms, strict=True)]
    return {
        "shape_geometry": np.zeros(len(forms)),
        "shape_vertex_start": starts,
        "hull_vertices": np.concatenate([np.zeros((0, 3)), *(x.vertices for x in forms)]),
        "hull_triangles": np.concatenate([np.zeros((0, 3), np.int64), *triangles]),
        "shape_triangle_start": np.cumsum([0, *(len(form.mesh) for form in forms)]),
        "mesh_triangles": np.concatenate([np.zeros((0, 3, 3)), *(x.mesh for x in forms)]),
        "shape_grid": _integers((form.heights.shape for form in forms), 2),
        "field_heights": np.concatenate([np.zeros(0), *(x.heights.ravel() for x in forms)]),
    }


def _rays(bundles: list[Rays | None]) -> Columns:
    grids = [(0, 0, *(rays.origins.shape[:-1] if rays else ()))[-2:] for rays in bundles]
    return {"sensor_grid": _integers(grids, 2)} | {
        f"ray_{field}": np.concatenate(
            [np.zeros((0, 3)), *(getattr(x, field).reshape(-1, 3) for x in bundles if x)]
        )
        for field in Rays._fields
    }


def _integers(rows: Iterable[Any], *entry: int) -> Integers:
    return np.array([*rows], np.int64).reshape(-1, *entry)


def _depth_first(bodies: Iterable[Body]) -> list[Body]:
    children = defaultdict(list)
    for body in bodies:
        children[body.parent].append(body)
    ordered, pending = [], [Body(WORLD, "", Pose(), 0.0, np.zeros(3), np.zeros((3, 3)))]
    while pending:
        ordered.append(pending.pop())
        pending += reversed(children[ordered[-1].name])
    return ordered


def _placed(body: Body, joint_type: str | None) -> Body:
    """Take out of a body's pose whatever its free or translational joint holds in `q`."""
    if joint_type == "translational":
        return dataclasses.replace(body, pose=Pose(rotation=body.pose.rotation))
    return dataclasses.replace(body, pose=Pose()) if joint_type == "free" else body


def default_position(joint: Joint, body: Body) -> Floats:
    if joint.type == "free":
        return np.append(body.pose.position, body.pose.rotation)
    if joint.type == "translational":
        return body.pose.position
    return np.array(UNTURNED if joint.type == "ball" else [joint.default])


def _with_mass(body: Body, shapes: list[Shape]) -> Body:
    """Fill in a body's mass, centre of mass and inertia from its shapes."""
    volume, moment, inertia = 0.0, np.zeros(3), np.zeros((3, 3))
    for shape in shapes if body.inertia is None else ():
        piece = solids.solid(shape.type, shape.geometry.size, shape.geometry.vertices)
        centre, turn = shape.pose.apply(piece.centre), shape.pose.matrix
        volume += piece.volume
        moment += piece.volume * centre
        inertia += turn @ piece.inertia @ turn.T + piece.volume * solids.point_inertia(centre)
    mass = WATER * volume if body.mass is None else body.mass
    if volume > 0:
        moment /= volume
        inertia = mass * (inertia / volume - solids.point_inertia(moment))
    return dataclasses.replace(
        body,
        mass=mass,
        com=moment if body.com is None else body.com,
        inertia=inertia if body.inertia is None else body.inertia,
    )


def _report_buried_trees(model: Model) -> list[ReportEntry]:
    return [
        ReportEntry("assumed", f"body {name!r}", f"its tree starts {depth:.3g} m inside {what}")
        for name, (depth, what) in buried_trees(model).items()
    ]
