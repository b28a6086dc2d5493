"""Supply the inertia without which a joint could not be simulated, whatever the file's format."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefoot.model.builder.scene import SceneBuilder, draft
from surefoot.model.default_pose import joints_without_inertia
from surefoot.model.model import Model

_FILLER_SHARE = 1e-3  # of the mass that moves with the joint: little, yet within float32's reach
_NEGLIGIBLE = 1e-9  # of the robot's mass, and in kg: files write 1e-12 for a mass of 0
_FILLER_RADIUS = 0.05  # m
_LOCKED = 0.1  # rad between two axes that count as lined up


class Repair(NamedTuple):
    link: str
    fault: str
    remedy: str


def supply_inertia(builder: SceneBuilder) -> list[Repair]:
    """Put a light ball into each moving link whose joint would otherwise meet no inertia.

    Between two joints of one body there is no link to hold a ball, so armature serves there.
    """
    model, parts = draft(builder), builder.parts
    carried = model.body_mass.copy()
    for body in range(model.nbody - 1, 0, -1):
        carried[model.body_parent[body]] += carried[body]
    # A link that carries nothing counts as carrying a tenth of the robot, or else gets 1 kg.
    nothing = max(_NEGLIGIBLE * carried[0], _NEGLIGIBLE)
    carried[carried < nothing] = carried[0] / 10 if carried[0] >= nothing else 1 / _FILLER_SHARE
    has_mass = model.body_mass >= nothing
    fillers = _FILLER_SHARE * carried
    moments = 0.4 * fillers * _FILLER_RADIUS**2
    repairs = []

    def record(joint: int, remedy: str) -> None:
        fault = f"joint {model.joint_names[joint]!r} could meet no inertia"
        repairs.append(Repair(model.body_names[model.joint_body[joint]], fault, remedy))

    bare, (between_links, within_bodies) = joints_without_inertia(model), _gimbals(model)
    for body, joint in {model.joint_body[j]: j for j in sorted({*bare, *between_links})}.items():
        if has_mass[body] and _shares_body(model, joint):
            continue
        name = model.body_names[body]
        mass = model.body_mass[body] if has_mass[body] else fillers[body]
        inertia = model.body_inertia[body] + moments[body] * np.eye(3)
        parts.bodies[name] = replace(parts.bodies[name], mass=mass, inertia=inertia)
        added = f"{moments[body]:.3g} kg m² more about each axis"
        record(joint, f"the link has {mass:.3g} kg and {added}")
    if bare:
        bare = joints_without_inertia(draft(builder))
    for joint in sorted({*bare, *within_bodies}):
        name, slides = model.joint_names[joint], model.joint_types[joint] == "prismatic"
        extra = (fillers if slides else moments)[model.joint_body[joint]]
        parts.joints[name] = replace(
            parts.joints[name], armature=parts.joints[name].armature + extra
        )
        record(joint, f"it has {extra:.3g} {'kg' if slides else 'kg m²'} more armature")
    return repairs


def _gimbals(model: Model) -> tuple[list[int], list[int]]:
    """Find gimbal locks: three hinges with no mass between them, whose outer two can line up.

    Returns the joints whose links can be given a mass to prevent that, and those that need
    armature.
    """
    last_joint = np.full(model.nbody, -1)  # on the way from the world to each body
    np.maximum.at(last_joint, model.joint_body, np.arange(len(model.joint_body)))
    for body in np.flatnonzero(last_joint < 0)[1:]:
        last_joint[body] = last_joint[model.body_parent[body]]
    heavy = set(last_joint[model.body_mass > 0])
    bare = {
        joint
        for joint, kind in enumerate(model.joint_types)
        if kind == "revolute"
        and joint not in heavy
        and not model.joint_armature[model.joint_v_start[joint]]
    }
    between_links, within_bodies = [], []
    for middle in bare:
        body, is_first = model.joint_body[middle], not _shares_body(model, middle - 1)
        before = last_joint[model.body_parent[body]] if is_first else middle - 1
        if before not in bare:
            continue
        if not _shares_body(model, middle):
            between_links.append(middle)
        elif is_first:
            between_links.append(before)
        elif _can_lock(model, middle):
            within_bodies.append(middle)
    return between_links, within_bodies


def _shares_body(model: Model, joint: int) -> bool:
    """Whether the next joint moves the same body."""
    bodies = model.joint_body
    return 0 <= joint < len(bodies) - 1 and bool(bodies[joint] == bodies[joint + 1])


def _can_lock(model: Model, middle: int) -> bool:
    """Whether, within its limits, this hinge can line up its body's hinges before and after it."""
    if model.joint_types[middle + 1] != "revolute":
        return False

    from scipy.spatial.transform import Rotation  # slow to import, and few models need it

    before, axis, after = np.array(model.joint_axis[middle - 1 : middle + 2])
    limits = np.c_[model.joint_lower, model.joint_upper][model.joint_v_start[middle]]
    lower, upper = np.clip(limits - model.joint_reference[middle], -2 * np.pi, 2 * np.pi)
    turned = Rotation.from_rotvec(np.outer(np.linspace(lower, upper, 128), axis)).apply(after)
    return bool(np.linalg.norm(np.cross(before, turned), axis=1).min() < _LOCKED)
