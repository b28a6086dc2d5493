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
from surefoot.model.analysis.depths import buried_trees
from surefoot.model.builder.parts import WORLD, Body, Joint, Parts, Rays, Shape
from surefoot.model.defaults import defaults
from surefoot.model.material import DEFAULT_DISSIPATION
from surefoot.model.model import Model
from surefoot.model.report import ReportEntry
from surefoot.model.softness import HARD
from surefoot.model.types import ALL_SENSOR_TYPES, JOINT_COORDINATES

WATER = 1000.0  # kg/m³

Tables: TypeAlias = dict[str, Any]


def tabulate(name: str, gravity: Floats, parts: Parts) -> Model:
    order = _Order(parts)
    tables = order.bodies() | order.joints() | order.shapes() | order.rigging() | order.markers()
    # NaN stands for what was left open. The defaults come from a model that has 1 in its place.
    unknown = {n: np.isnan(x) for n, x in tables.items() if isinstance(x, np.ndarray)}
    stand_ins: Tables = {
        n: np.where(mask, 1.0, tables[n]) for n, mask in unknown.items() if mask.any()
    }
    model = Model(name=name, gravity=gravity, timestep=parts.timestep, **tables | stand_ins)
    found = defaults(model)
    # A rigid shape could show neither its firmness nor its dissipation.
    firmness = _column(order.sorted_shapes, "firmness")
    yields = (firmness != 1) | (model.shape_dissipation != DEFAULT_DISSIPATION)
    found["shape_stiffness"] = np.where(
        yields, firmness * found["shape_stiffness"], found["shape_default_stiffness"]
    )
    for lost in stand_ins.keys() - found.keys():  # such as the inertia of a shape 1e200 m wide
        raise ModelError(f"{lost} cannot be computed, since a number is too large")
    filled: Tables = {n: np.where(unknown[n], x, tables[n]) for n, x in found.items()}
    report = (*parts.report, *_check_contacts(model))
    return dataclasses.replace(model, **filled, report=report, visuals=tuple(parts.visuals))


class _Order:
    """Numbers the parts. Each method gives some of a model's tables."""

    def __init__(self, parts: Parts) -> None:
        self._parts, self._bodies = parts, _depth_first(parts.bodies.values())
        body = _numbered(each.name for each in self._bodies)
        self._joints = sorted(parts.joints.values(), key=lambda joint: body[joint.body])
        self._dofs = [dof for each in self._joints for dof in _dofs(each)]
        self.sorted_shapes = sorted(parts.shapes, key=lambda shape: body[shape.body])
        self._numbers = {
            "body": body,
            "joint": _numbered(joint.name for joint in self._joints),
            "dof": {joint.name: k for k, joint in reversed(list(enumerate(self._dofs)))},
            "shape": _numbered(shape.name for shape in self.sorted_shapes),
            "tendon": _numbered(parts.tendons),
            "actuator": _numbered(parts.actuators),
            "site": _numbered(parts.sites),
        }
        self._default_q = {x.name: _default_position(x, parts.bodies[x.body]) for x in self._joints}

    def _number(self, what: str, name: str | None) -> int:
        return -1 if name is None else self._numbers[what][name]

    def _of(self, what: str, names: Iterable[str | None]) -> Integers:
        return _integers(self._number(what, name) for name in names)

    def _pairs(self, what: str, pairs: Iterable[tuple[str, str]]) -> Integers:
        return self._of(what, (name for pair in pairs for name in pair)).reshape(-1, 2)

    def bodies(self) -> Tables:
        shapes_of = defaultdict(list)
        for shape in self.sorted_shapes:
            shapes_of[shape.body].append(shape)
        bodies = [_with_mass(body, shapes_of[body.name]) for body in self._bodies]
        types = {joint.body: joint.type for joint in self._joints}
        robots: dict[str | None, int] = {None: 0}
        return {
            "body_names": _texts(bodies, "name"),
            "body_parent": self._of("body", (body.parent or None for body in bodies)),
            **_poses("body", [_placement(body.pose, types.get(body.name)) for body in bodies]),
            **_columns("body", bodies, "mass gravity_compensation"),
            "body_com": _column(bodies, "com", 3),
            "body_inertia": _column(bodies, "inertia", 3, 3),
            "body_robot": _integers(robots.setdefault(body.robot, len(robots)) for body in bodies),
            "excluded_bodies": self._pairs("body", self._parts.exclusions),
        }

    def joints(self) -> Tables:
        joints, each_dof = self._joints, "damping armature friction stiffness rest lower upper"
        return {
            "default_q": np.concatenate([np.zeros(0), *self._default_q.values()]),
            "joint_names": _texts(joints, "name"),
            "joint_types": _texts(joints, "type"),
            "joint_body": self._of("body", _texts(joints, "body")),
            "joint_reference": _column(joints, "reference"),
            **_columns("joint", joints, "axis anchor", 3),
            **_columns("joint", self._dofs, f"{each_dof} limit_stiffness"),
            "joint_default_limit_stiffness": np.full(len(self._dofs), np.nan),
            **_softness("joint_limit", self._dofs),
            "joint_limit_inverse_mass": np.zeros(len(self._dofs)),
        }

    def shapes(self) -> Tables:
        shapes, pairs = self.sorted_shapes, self._parts.pairs
        forms = [shape.geometry for shape in shapes]
        starts = np.cumsum([0, *(len(form.vertices) for form in forms)])
        triangles = [start + form.triangles for start, form in zip(starts[:-1], forms, strict=True)]
        return {
            "shape_names": _texts(shapes, "name"),
            "shape_types": _texts(shapes, "type"),
            "shape_body": self._of("body", _texts(shapes, "body")),
            **_poses("shape", [shape.pose for shape in shapes]),
            "shape_size": _column(forms, "size", 3),
            **_columns("shape", shapes, "friction torsional_friction rolling_friction"),
            **_columns("shape", shapes, "stiffness dissipation restitution margin solmix impratio"),
            "shape_default_stiffness": np.full(len(shapes), np.nan),
            **_softness("shape", shapes),
            "shape_inverse_mass": np.zeros(len(shapes)),
            **{
                f"shape_{field}": _integers(getattr(shape, field) for shape in shapes)
                for field in ("group", "mask", "condim", "priority", "visible")
            },
            "shape_colour": _column(shapes, "colour", 3),
            "shape_vertex_start": starts,
            "hull_vertices": np.concatenate([np.zeros((0, 3)), *(x.vertices for x in forms)]),
            "hull_triangles": np.concatenate([np.zeros((0, 3), np.int64), *triangles]),
            "shape_triangle_start": np.cumsum([0, *(len(form.mesh) for form in forms)]),
            "mesh_triangles": np.concatenate([np.zeros((0, 3, 3)), *(x.mesh for x in forms)]),
            "shape_grid": _integers(n for form in forms for n in form.heights.shape).reshape(-1, 2),
            "field_heights": np.concatenate([np.zeros(0), *(x.heights.ravel() for x in forms)]),
            "pair_shapes": self._pairs("shape", (pair.shapes for pair in pairs)),
            "pair_friction": _column(pairs, "friction", 3),
            "pair_margin": _column(pairs, "margin"),
            **_softness("pair", pairs),
        }

    def rigging(self) -> Tables:
        parts, springs = self._parts, self._parts.springs
        tendons, actuators, constraints = (
            list(each.values()) for each in (parts.tendons, parts.actuators, parts.constraints)
        )
        members = (
            self._number(each.type if each.type in self._numbers else "body", name)
            for each in parts.constraints.values()
            for name in each.members
        )
        terms = [
            (k, *term) for k, x in enumerate(parts.tendons.values()) for term in x.joints.items()
        ]
        dofs = (self._number("dof", x.joint) + x.dof for x in parts.actuators.values())
        return {
            "spring_bodies": self._pairs("body", (spring.bodies for spring in springs)),
            "spring_anchors": _column(springs, "anchors", 2, 3),
            **_columns("spring", springs, "stiffness damping length"),
            "term_tendon": _integers(tendon for tendon, _, _ in terms),
            "term_dof": self._of("dof", (joint for _, joint, _ in terms)),
            "term_coefficient": np.array([coefficient for _, _, coefficient in terms], np.float64),
            "tendon_names": tuple(parts.tendons),
            **_columns("tendon", tendons, "damping friction stiffness rest"),
            **_columns("tendon", tendons, "lower upper limit_stiffness"),
            "tendon_default_limit_stiffness": np.full(len(tendons), np.nan),
            **_softness("tendon_limit", tendons),
            "tendon_limit_inverse_mass": np.zeros(len(tendons)),
            "actuator_names": tuple(parts.actuators),
            "actuator_types": _texts(actuators, "type"),
            "actuator_dynamics": _texts(actuators, "dynamics"),
            "actuator_dof": _integers(dofs),
            "actuator_tendon": self._of("tendon", _texts(actuators, "tendon")),
            **_columns("actuator", actuators, "kp kd effort velocity_limit gear time_constant"),
            **_columns("actuator", actuators, "gain bias", 3),
            **_columns("actuator", actuators, "ctrl_limits force_limits act_limits", 2),
            "constraint_names": tuple(parts.constraints),
            "constraint_types": _texts(constraints, "type"),
            "constraint_members": _integers(members).reshape(-1, 2),
            **_columns("constraint", constraints, "stiffness torque_scale"),
            "constraint_default_stiffness": np.full(len(constraints), np.nan),
            **_softness("constraint", constraints),
            "constraint_inverse_mass": np.zeros((len(constraints), 2)),
            "constraint_coefficients": _column(constraints, "coefficients", 5),
            **_columns("constraint", constraints, "first_anchor second_anchor", 3),
            "constraint_rotation": _column(constraints, "rotation", 4),
            "constraint_reach": np.full(len(constraints), np.nan),
        }

    def markers(self) -> Tables:
        parts = self._parts
        sites, sensors = list(parts.sites.values()), list(parts.sensors.values())
        stateful = [name for name, each in parts.actuators.items() if each.dynamics != "none"]
        usual: dict[str, dict[str, Floats]] = {
            "q": self._default_q,
            "v": {x.name: np.zeros(JOINT_COORDINATES[x.type].v) for x in self._joints},
            "ctrl": dict.fromkeys(parts.actuators, np.zeros(1)),
            "act": dict.fromkeys(stateful, np.zeros(1)),
        }

        def keyframes(field: str) -> Floats:
            rows = [usual[field] | getattr(each, field) for each in parts.keyframes.values()]
            values = [value for row in rows for name in usual[field] for value in row[name]]
            return np.array(values, np.float64).reshape(
                len(rows), sum(map(len, usual[field].values()))
            )

        return {
            "site_names": tuple(parts.sites),
            "site_types": _texts(sites, "type"),
            "site_body": self._of("body", _texts(sites, "body")),
            **_poses("site", [site.pose for site in sites]),
            "site_size": _column(sites, "size", 3),
            "sensor_names": tuple(parts.sensors),
            "sensor_types": _texts(sensors, "type"),
            "sensor_target": _integers(
                self._number(ALL_SENSOR_TYPES[each.type].target, each.target) for each in sensors
            ),
            "sensor_reference": self._of("site", _texts(sensors, "reference")),
            "sensor_cutoff": _column(sensors, "cutoff"),
            **_rays([sensor.rays for sensor in sensors]),
            "keyframe_names": tuple(parts.keyframes),
            **{f"keyframe_{field}": keyframes(field) for field in usual},
        }


def _dofs(joint: Joint) -> list[Joint]:
    """A ball joint's one limit is in its first row."""
    other = dataclasses.replace(joint, upper=np.inf, softness=HARD)
    return [joint, *[other] * (JOINT_COORDINATES[joint.type].v - 1)]


def _softness(what: str, parts: Sequence[Any]) -> Tables:
    each = [part.softness for part in parts]
    return _columns(what, each, "solref", 2) | _columns(what, each, "solimp", 5)


def _rays(bundles: list[Rays | None]) -> Tables:
    grids = [(0, 0, *(rays.origins.shape[:-1] if rays else ()))[-2:] for rays in bundles]
    tables = {"sensor_grid": _integers(count for grid in grids for count in grid).reshape(-1, 2)}
    return tables | {
        f"ray_{field}": np.concatenate(
            [np.zeros((0, 3)), *(getattr(x, field).reshape(-1, 3) for x in bundles if x)]
        )
        for field in Rays._fields
    }


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


def _column(parts: Sequence[Any], field: str, *shape: int) -> Floats:
    """One field of each part. None becomes NaN."""
    values = (getattr(part, field) for part in parts)
    rows = [np.full(shape, np.nan) if value is None else value for value in values]
    return np.array(rows, np.float64).reshape(-1, *shape)


def _columns(what: str, parts: Sequence[Any], fields: str, *shape: int) -> Tables:
    return {f"{what}_{field}": _column(parts, field, *shape) for field in fields.split()}


def _poses(what: str, poses: list[Pose]) -> Tables:
    return {
        f"{what}_offset": _column(poses, "position", 3),
        f"{what}_orientation": _column(poses, "rotation", 4),
    }


def _texts(parts: Sequence[Any], field: str) -> tuple[str, ...]:
    return tuple(getattr(part, field) for part in parts)


def _integers(values: Iterable[int]) -> Integers:
    return np.fromiter(values, np.int64)


def _depth_first(bodies: Iterable[Body]) -> list[Body]:
    children = defaultdict(list)
    for body in bodies:
        children[body.parent].append(body)
    ordered, pending = [], [Body(WORLD, "", Pose(), 0.0, np.zeros(3), np.zeros((3, 3)))]
    while pending:
        ordered.append(pending.pop())
        pending += reversed(children[ordered[-1].name])
    return ordered


def _placement(pose: Pose, joint_type: str | None) -> Pose:
    """What a loose joint's q holds is not a placement as well."""
    if joint_type == "translational":
        return Pose(rotation=pose.rotation)
    return Pose() if joint_type == "free" else pose


def _default_position(joint: Joint, body: Body) -> Floats:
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


def _check_contacts(model: Model) -> list[ReportEntry]:
    return [
        ReportEntry("assumed", f"body {name!r}", f"its tree starts {depth:.3g} m inside {what}")
        for name, (depth, what) in buried_trees(model).items()
    ]
