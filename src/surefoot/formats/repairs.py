"""Changes that make a file's robot fit to simulate, whatever its format. Each is reported."""

from dataclasses import replace

import numpy as np

from surefoot.model.builder import SceneBuilder
from surefoot.model.default_pose import joints_without_inertia
from surefoot.model.depths import depths_in
from surefoot.model.model import Model
from surefoot.model.pose import Pose
from surefoot.model.tables import tabulate
from surefoot.model.types import SURFACES

_FILLER_SHARE = 1e-3  # of the mass that moves with the joint: little, yet within float32's reach
_FILLER_RADIUS = 0.05  # m


def give_every_joint_inertia(builder: SceneBuilder) -> None:
    """Put a light ball into each moving link whose joint would otherwise meet no inertia."""
    model = tabulate(builder.name, builder.gravity, builder.parts)
    carried = model.body_mass.copy()
    for body in range(model.nbody - 1, 0, -1):
        carried[model.body_parent[body]] += carried[body]
    # A link that carries nothing counts as carrying a tenth of the robot, or else gets 1 kg.
    carried[carried == 0] = carried[0] / 10 or 1 / _FILLER_SHARE
    for joint in sorted({*joints_without_inertia(model), *_gimbals(model)}):
        number = model.joint_body[joint]
        name, filler = model.body_names[number], _FILLER_SHARE * carried[number]
        moment = 0.4 * filler * _FILLER_RADIUS**2
        mass = model.body_mass[number] or filler
        inertia = model.body_inertia[number] + moment * np.eye(3)
        builder.parts.bodies[name] = replace(builder.parts.bodies[name], mass=mass, inertia=inertia)
        message = (
            f"joint {model.joint_names[joint]!r} could meet no inertia, so the link now has "
            f"{mass:.3g} kg and {moment:.3g} kg m² more about each axis"
        )
        builder.parts.note("repaired", f"link {name!r}", message)


def _gimbals(model: Model) -> list[int]:
    """The middle ones of three hinges with no mass between them, whose outer two can line up."""
    joint_above = np.full(model.nbody, -1)
    joint_above[model.joint_body] = np.arange(len(model.joint_body))
    for body in np.flatnonzero(joint_above < 0)[1:]:
        joint_above[body] = joint_above[model.body_parent[body]]
    heavy = set(joint_above[model.body_mass > 0])
    bare = {
        joint
        for joint, kind in enumerate(model.joint_types)
        if kind == "revolute"
        and joint not in heavy
        and not model.joint_armature[model.joint_v_start[joint]]
    }
    return [j for j in bare if joint_above[model.body_parent[model.joint_body[j]]] in bare]


def lift_out_of_ground(builder: SceneBuilder) -> None:
    """Raise each floating tree that starts inside the ground until it just touches."""
    model = tabulate(builder.name, builder.gravity, builder.parts)
    floating = {joint.body for joint in builder.parts.joints.values() if joint.type == "free"}
    (ground,) = (shape for shape, kind in enumerate(model.shape_types) if kind in SURFACES)
    for tree, depth in depths_in(model, ground).items():
        body = builder.parts.bodies[model.body_names[tree]]
        if body.name in floating:
            lifted = Pose(np.array([0, 0, depth])) @ body.pose
            builder.parts.bodies[body.name] = replace(body, pose=lifted)
            message = f"its default pose is raised by {depth:.4g} m, to stand on the ground"
            builder.parts.note("assumed", f"link {body.name!r}", message)
