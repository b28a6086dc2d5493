"""Put a builder's parts in order, fill in what they leave open, and make a `Model` of them."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from surefoot.model import solids
from surefoot.model.checks import Floats, Integers
from surefoot.model.default_pose import body_poses, loads, piled_weights
from surefoot.model.depths import buried_trees
from surefoot.model.model import Model
from surefoot.model.parts import WORLD, Body, Joint, Parts, Shape
from surefoot.model.pose import UNTURNED, Pose
from surefoot.model.report import ReportEntry
from surefoot.model.types import JOINT_COORDINATES

WATER = 1000.0  # kg/m³
# How far a default spring gives under the whole load that it may have to carry.
SHAPE_GIVE = 2.5e-4  # m; a contact is two such springs in series
LIMIT_GIVE = 5e-3  # rad


def tabulate(name: str, gravity: Floats, parts: Parts) -> Model:
    bodies = _depth_first(parts.bodies.values())
    number = {body.name: k for k, body in enumerate(bodies)}
    joints = sorted(parts.joints.values(), key=lambda joint: number[joint.body])
    dofs = [joint for joint in joints for _ in range(JOINT_COORDINATES[joint.type].v)]
    first_dof = {joint.name: k for k, joint in reversed(list(enumerate(dofs)))}
    shapes = sorted(parts.shapes, key=lambda shape: number[shape.body])
    actuators = list(parts.actuators.values())

    shapes_of = defaultdict(list)
    for shape in shapes:
        shapes_of[shape.body].append(shape)
    bodies = [_with_mass(body, shapes_of[body.name]) for body in bodies]
    types = {joint.body: joint.type for joint in joints}
    placements = [_placement(body.pose, types.get(body.name)) for body in bodies]
    default_q = [_default_position(joint, parts.bodies[joint.body]) for joint in joints]
    shape_poses, forms = [shape.pose for shape in shapes], [shape.geometry for shape in shapes]
    vertex_start = np.cumsum([0, *(len(form.vertices) for form in forms)])
    triangles = [
        start + form.triangles for start, form in zip(vertex_start[:-1], forms, strict=True)
    ]
    robots: dict[str | None, int] = {None: 0}

    def pairs(names: Iterable[tuple[str, str]]) -> Integers:
        return _integers(number[name] for pair in names for name in pair).reshape(-1, 2)

    model = Model(
        name=name,
        gravity=gravity,
        default_q=np.concatenate([np.zeros(0), *default_q]),
        body_names=tuple(number),
        body_parent=_integers(number.get(body.parent, -1) for body in bodies),
        body_offset=_column(placements, "position", 3),
        body_orientation=_column(placements, "rotation", 4),
        body_mass=_column(bodies, "mass"),
        body_com=_column(bodies, "com", 3),
        body_inertia=_column(bodies, "inertia", 3, 3),
        body_robot=_integers(robots.setdefault(body.robot, len(robots)) for body in bodies),
        excluded_bodies=pairs(parts.exclusions),
        joint_names=tuple(joint.name for joint in joints),
        joint_types=tuple(joint.type for joint in joints),
        joint_body=_integers(number[joint.body] for joint in joints),
        joint_axis=_column(joints, "axis", 3),
        joint_damping=_column(dofs, "damping"),
        joint_armature=_column(dofs, "armature"),
        joint_friction=_column(dofs, "friction"),
        joint_stiffness=_column(dofs, "stiffness"),
        joint_rest=_column(dofs, "rest"),
        joint_lower=_column(dofs, "lower"),
        joint_upper=_column(dofs, "upper"),
        joint_limit_stiffness=np.ones(len(dofs)),
        actuator_names=tuple(parts.actuators),
        actuator_types=tuple(actuator.type for actuator in actuators),
        actuator_dof=_integers(first_dof[actuator.joint] + actuator.dof for actuator in actuators),
        actuator_kp=_column(actuators, "kp"),
        actuator_kd=_column(actuators, "kd"),
        actuator_effort=_column(actuators, "effort"),
        actuator_velocity_limit=_column(actuators, "velocity_limit"),
        shape_types=tuple(shape.type for shape in shapes),
        shape_body=_integers(number[shape.body] for shape in shapes),
        shape_offset=_column(shape_poses, "position", 3),
        shape_orientation=_column(shape_poses, "rotation", 4),
        shape_size=_column(forms, "size", 3),
        shape_friction=_column(shapes, "friction"),
        shape_stiffness=np.ones(len(shapes)),
        shape_dissipation=_column(shapes, "dissipation"),
        shape_restitution=_column(shapes, "restitution"),
        shape_group=_integers(shape.group for shape in shapes),
        shape_mask=_integers(shape.mask for shape in shapes),
        shape_vertex_start=vertex_start,
        hull_vertices=np.concatenate([np.zeros((0, 3)), *(form.vertices for form in forms)]),
        hull_triangles=np.concatenate([np.zeros((0, 3), np.int64), *triangles]),
        shape_grid=_integers(n for form in forms for n in form.heights.shape).reshape(-1, 2),
        field_heights=np.concatenate([np.zeros(0), *(form.heights.ravel() for form in forms)]),
        spring_bodies=pairs(spring.bodies for spring in parts.springs),
        spring_anchors=_column(parts.springs, "anchors", 2, 3),
        spring_stiffness=_column(parts.springs, "stiffness"),
        spring_damping=_column(parts.springs, "damping"),
        spring_length=np.zeros(len(parts.springs)),
    )
    shape_stiffness, limit_stiffness = _default_stiffness(model)
    return dataclasses.replace(
        model,
        shape_stiffness=_given_or(_column(shapes, "stiffness"), shape_stiffness),
        joint_limit_stiffness=_given_or(_column(dofs, "limit_stiffness"), limit_stiffness),
        spring_length=_given_or(_column(parts.springs, "length"), _spring_lengths(model)),
        report=(*parts.report, *_check_contacts(model)),
    )


def _column(parts: Sequence[Any], field: str, *shape: int) -> Floats:
    """One field of each part. None becomes NaN."""
    return np.array([getattr(part, field) for part in parts], np.float64).reshape(-1, *shape)


def _given_or(given: Floats, default: Floats) -> Floats:
    return np.where(np.isnan(given), default, given)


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


def _default_stiffness(model: Model) -> tuple[Floats, Floats]:
    """Stiffness for each shape and each joint limit, from the load that it may have to carry."""
    weight, joint_load = loads(model)
    efforts = np.where(np.isfinite(model.actuator_effort), model.actuator_effort, 0)
    np.maximum.at(joint_load, model.actuator_dof, efforts)
    slides = np.array([model.joint_types[joint] == "prismatic" for joint in model.dof_joint], bool)
    give = np.where(slides, 2 * SHAPE_GIVE, LIMIT_GIVE)
    return (weight + piled_weights(model))[model.shape_body] / SHAPE_GIVE, joint_load / give


def _spring_lengths(model: Model) -> Floats:
    poses = body_poses(model) if model.nspring else []
    ends = zip(model.spring_bodies, model.spring_anchors, strict=True)
    spans = [poses[a].apply(on_a) - poses[b].apply(on_b) for (a, b), (on_a, on_b) in ends]
    return np.asarray(np.linalg.norm(np.reshape(spans, (-1, 3)), axis=1))


def _check_contacts(model: Model) -> list[ReportEntry]:
    return [
        ReportEntry("assumed", f"body {name!r}", f"its tree starts {depth:.3g} m inside {what}")
        for name, (depth, what) in buried_trees(model).items()
    ]
