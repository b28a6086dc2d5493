"""Make a model in code."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace
from math import inf
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from surefoot.errors import ArgumentError, ModelError
from surefoot.model import checks, solids
from surefoot.model.checks import Floats
from surefoot.model.default_pose import require_inertia
from surefoot.model.geometry import geometry
from surefoot.model.material import Material, filled_in
from surefoot.model.model import Model
from surefoot.model.parts import WORLD, Actuator, Body, Joint, Parts, Shape, Spring
from surefoot.model.pose import ORIGIN, UNTURNED, Pose
from surefoot.model.tables import tabulate
from surefoot.model.terrain import Terrain
from surefoot.model.types import ACTUATOR_TYPES, JOINT_COORDINATES, LOOSE_JOINTS


class SceneBuilder:
    """Collects bodies, joints, shapes, springs and actuators. They refer to one another by name.

    A call that raises adds nothing.
    """

    def __init__(
        self,
        name: str = "model",
        *,
        gravity: ArrayLike = (0, 0, -9.81),
        self_collision: bool = False,
    ) -> None:
        """Without `self_collision`, a child of the world and all on it pass through one another."""
        _require_new("model", name, ())
        if not isinstance(self_collision, bool | np.bool):
            raise ArgumentError(f"self_collision must be True or False, not {self_collision!r}")
        self.name, self._self_collision = name, self_collision
        self.gravity = checks.finite("gravity", gravity, (3,))
        self.parts = Parts()

    def add_body(
        self,
        name: str,
        parent: str = WORLD,
        *,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        mass: float | None = None,
        com: ArrayLike | None = None,
        inertia: ArrayLike | None = None,
    ) -> str:
        """Add a body at a pose in its parent's frame, fixed there until it gets a joint.

        `inertia` is about the centre of mass in body axes: 3×3, or its diagonal. Left out, it and
        `com` are those of the body's shapes filled evenly, with water if `mass` is left out too.
        """
        subject = f"body {name!r}"
        _require_new("body", name, {WORLD} if name == WORLD else self.parts.bodies)
        self._require_body(parent)
        if inertia is not None and mass is None:
            raise ArgumentError(f"{subject}: an inertia needs a mass")
        robot = name if parent == WORLD else self.parts.bodies[parent].robot
        self.parts.bodies[name] = Body(
            name,
            parent,
            Pose.checked(subject, position, rotation),
            None if mass is None else checks.non_negative(f"{subject}: mass", mass),
            None if com is None else checks.finite(f"{subject}: com", com, (3,)),
            None if inertia is None else _inertia(f"{subject}: inertia", inertia),
            None if self._self_collision else robot,
        )
        return name

    def add_joint(
        self,
        body: str,
        type: str,
        *,
        name: str | None = None,
        axis: ArrayLike = (0, 0, 1),
        limits: ArrayLike | None = None,
        default: float | None = None,
        damping: float = 0.0,
        armature: float = 0.0,
        friction: float = 0.0,
        stiffness: float = 0.0,
        rest: float = 0.0,
        limit_stiffness: float | None = None,
    ) -> str:
        """Let `body` move in its parent, about its own origin. The name defaults to the body's.

        `type` is "fixed", "revolute", "continuous", "prismatic", "ball", "free", or
        "translational", which is free but cannot turn. `axis` is in the body's frame. `default` is
        the start position: by default the nearest to 0 in `limits`.
        """
        name = body if name is None else name
        subject = f"joint {name!r}"
        checks.one_of("joint type", type, ["fixed", "continuous", *JOINT_COORDINATES])
        checks.one_of("body", body, self.parts.bodies)
        if any(joint.body == body for joint in self.parts.joints.values()):
            raise ModelError(f"{subject}: body {body!r} has a joint; chain massless bodies instead")
        _require_new("joint", name, self.parts.joints)
        if type in LOOSE_JOINTS and self.parts.bodies[body].parent != WORLD:
            raise ModelError(f"{subject}: only a child of the world can have a {type} joint")
        if limits is not None and type not in ("revolute", "prismatic"):
            raise ArgumentError(f"{subject}: a {type} joint has no limits")
        if (default is not None or rest) and type in ("fixed", "ball", *LOOSE_JOINTS):
            raise ArgumentError(
                f"{subject}: a {type} joint takes no default or rest; pose its body"
            )
        lower, upper = (-inf, inf) if limits is None else _limits(f"{subject}: limits", limits)
        start = min(max(0.0, lower), upper) if default is None else default
        if limit_stiffness is not None:
            limit_stiffness = checks.positive(f"{subject}: limit_stiffness", limit_stiffness)
        joint = Joint(
            name,
            body,
            "revolute" if type == "continuous" else type,
            checks.unit(f"{subject}: axis", axis, 3),
            lower,
            upper,
            float(checks.finite(f"{subject}: default", start, ())),
            checks.non_negative(f"{subject}: damping", damping),
            checks.non_negative(f"{subject}: armature", armature),
            checks.non_negative(f"{subject}: friction", friction),
            checks.non_negative(f"{subject}: stiffness", stiffness),
            float(checks.finite(f"{subject}: rest", rest, ())),
            limit_stiffness,
        )
        if not lower <= joint.default <= upper:
            raise ArgumentError(f"{subject}: default {default} is outside its limits")
        if type != "fixed":
            self.parts.joints[name] = joint
        elif damping or armature or friction or stiffness or limit_stiffness:
            raise ArgumentError(f"{subject}: a fixed joint takes no damping, friction or the like")
        return name

    def add_shape(
        self,
        body: str,
        type: str,
        size: ArrayLike = (),
        *,
        vertices: ArrayLike | None = None,
        heights: ArrayLike | None = None,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        **material: Unpack[Material],
    ) -> None:
        """Give a body a collision shape, at a pose in its frame.

        `size` is a "sphere"'s radius, a "capsule"'s or "cylinder"'s radius and half-length along
        z, an "ellipsoid"'s semi-axes, or a "box"'s half-extents. A "hull" takes `vertices`. A
        "plane" faces +z. A "heightfield" spreads `heights[x, y]` over two half-extents.
        """
        checks.one_of("shape type", type, solids.SIZE_MEANINGS)
        self._require_body(body)
        subject = f"{type} on body {body!r}"
        pose = Pose.checked(subject, position, rotation)
        form = geometry(subject, type, size, vertices, heights)
        placed = pose @ Pose(form.centre) if type == "hull" else pose
        self.parts.shapes.append(Shape(body, type, placed, form, **filled_in(subject, material)))

    def add_ground(self, **material: Unpack[Material]) -> None:
        """Add the plane z = 0."""
        self.add_shape(WORLD, "plane", **material)

    def add_terrain(
        self, terrain: Terrain, *, position: ArrayLike = ORIGIN, **material: Unpack[Material]
    ) -> None:
        """Add a height field to the world, with the terrain's origin at `position`."""
        if not isinstance(terrain, Terrain):
            raise ArgumentError(f"terrain must be a Terrain, not {terrain.__class__.__name__}")
        size, heights = terrain.size / 2, terrain.heights
        self.add_shape(WORLD, "heightfield", size, heights=heights, position=position, **material)

    def add_particle(
        self,
        name: str,
        position: ArrayLike = ORIGIN,
        *,
        mass: float = 1.0,
        radius: float = 0.01,
        **material: Unpack[Material],
    ) -> str:
        """Add a ball that does not turn: a body, a translational joint and a sphere."""
        _require_new("joint", name, self.parts.joints)
        subject = f"particle {name!r}"
        filled_in(subject, material)
        checks.non_negative(f"{subject}: radius", radius)
        self.add_body(name, position=position, mass=checks.positive(f"{subject}: mass", mass))
        self.add_joint(name, "translational")
        self.add_shape(name, "sphere", radius, **material)
        return name

    def add_spring(
        self,
        first: str,
        second: str,
        stiffness: float,
        *,
        damping: float = 0.0,
        length: float | None = None,
        anchors: ArrayLike = (ORIGIN, ORIGIN),
    ) -> int:
        """Join a point of each body by a spring and a damper, and return the spring's number.

        The rest `length` is by default that of the default pose.
        """
        subject = f"spring from {first!r} to {second!r}"
        self._require_two_bodies(subject, first, second)
        spring = Spring(
            (first, second),
            checks.finite(f"{subject}: anchors", anchors, (2, 3)),
            checks.non_negative(f"{subject}: stiffness", stiffness),
            checks.non_negative(f"{subject}: damping", damping),
            None if length is None else checks.non_negative(f"{subject}: length", length),
        )
        self.parts.springs.append(spring)
        return len(self.parts.springs) - 1

    def exclude(self, first: str, second: str) -> None:
        """Let the shapes of two bodies pass through each other."""
        self._require_two_bodies("exclude", first, second)
        self.parts.exclusions.append((first, second))

    def add_actuator(
        self,
        joint: str,
        type: str = "torque",
        *,
        name: str | None = None,
        dof: int | None = None,
        kp: float | None = None,
        kd: float | None = None,
        effort: float = inf,
        velocity_limit: float = inf,
    ) -> str:
        """Drive a joint, or entry `dof` of a ball or free joint. The name defaults to the joint's.

        "torque" applies ctrl, "position" kp (ctrl − q) − kd v, and "velocity" kd (ctrl − v).
        """
        checks.one_of("actuator type", type, ACTUATOR_TYPES)
        checks.one_of("joint", joint, self.parts.joints)
        name = (joint if dof is None else f"{joint}_{dof}") if name is None else name
        subject = f"actuator {name!r}"
        _require_new("actuator", name, self.parts.actuators)
        dofs = JOINT_COORDINATES[self.parts.joints[joint].type].v
        if (kp is not None) != (type == "position"):
            raise ArgumentError(f"{subject}: a position actuator needs kp, and no other takes it")
        if (kd is None and type == "velocity") or (kd is not None and type == "torque"):
            raise ArgumentError(f"{subject}: a velocity actuator needs kd; a torque one takes none")
        self.parts.actuators[name] = Actuator(
            name,
            joint,
            0 if dof is None and dofs == 1 else checks.whole(f"{subject}: dof", dof, 0, dofs - 1),
            type,
            0.0 if kp is None else checks.non_negative(f"{subject}: kp", kp),
            0.0 if kd is None else checks.non_negative(f"{subject}: kd", kd),
            _limit(f"{subject}: effort", effort),
            _limit(f"{subject}: velocity_limit", velocity_limit),
        )
        return name

    def add_builder(
        self,
        other: SceneBuilder,
        *,
        parent: str = WORLD,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        prefix: str = "",
    ) -> None:
        """Copy in the parts of `other`, with its world at a pose in `parent` and names prefixed."""
        if not isinstance(other, SceneBuilder):
            raise ArgumentError(f"other must be a Builder, not {other.__class__.__name__}")
        if not isinstance(prefix, str):
            raise ArgumentError(f"prefix must be a string, not {prefix!r}")
        self._require_body(parent)
        pose = Pose.checked(f"builder {other.name!r}", position, rotation)
        ours, theirs = self.parts, other.parts
        for joint in theirs.joints.values():
            subject = f"{joint.type} joint {joint.name!r}"
            if joint.type in LOOSE_JOINTS and parent != WORLD:
                raise ModelError(f"{subject} cannot hang from body {parent!r}")
        for what in ("bodies", "joints", "actuators"):
            for name in getattr(theirs, what):
                if prefix + name in getattr(ours, what):
                    raise ModelError(
                        f"{prefix + name!r} is among the {what} already; give a prefix"
                    )

        def attach(body: str, local: Pose) -> tuple[str, Pose]:
            return (parent, pose @ local) if body == WORLD else (prefix + body, local)

        for body in list(theirs.bodies.values()):
            above, placed = attach(body.parent, body.pose)
            name, robot = prefix + body.name, body.robot and prefix + body.robot
            ours.bodies[name] = replace(body, name=name, parent=above, pose=placed, robot=robot)
        for joint in list(theirs.joints.values()):
            name = prefix + joint.name
            ours.joints[name] = replace(joint, name=name, body=prefix + joint.body)
        for actuator in list(theirs.actuators.values()):
            name = prefix + actuator.name
            ours.actuators[name] = replace(actuator, name=name, joint=prefix + actuator.joint)
        for shape in list(theirs.shapes):
            above, placed = attach(shape.body, shape.pose)
            ours.shapes.append(replace(shape, body=above, pose=placed))
        for spring in list(theirs.springs):
            (one, here), (other_end, there) = map(attach, spring.bodies, map(Pose, spring.anchors))
            anchors = np.array([here.position, there.position])
            ours.springs.append(replace(spring, bodies=(one, other_end), anchors=anchors))
        ours.exclusions += [(attach(a, pose)[0], attach(b, pose)[0]) for a, b in theirs.exclusions]
        ours.report.extend(list(theirs.report))
        if (other.gravity != self.gravity).any():
            ours.note(
                "ignored", f"builder {other.name!r}", f"its gravity, {other.gravity.tolist()}"
            )

    def build(self) -> Model:
        """The model as described so far. The builder can go on being used."""
        model = tabulate(self.name, self.gravity, self.parts)
        require_inertia(model)
        return model

    def _require_body(self, name: str) -> None:
        if not isinstance(name, str) or name not in self.parts.bodies:
            checks.one_of("body", name, [WORLD, *self.parts.bodies])

    def _require_two_bodies(self, subject: str, first: str, second: str) -> None:
        self._require_body(first)
        self._require_body(second)
        if first == second:
            raise ArgumentError(f"{subject}: the two bodies must differ, but both are {first!r}")


def _require_new(what: str, name: str, taken: Container[str]) -> None:
    if not isinstance(name, str) or not name:
        raise ArgumentError(f"a {what}'s name must be a string that is not empty, not {name!r}")
    if name in taken:
        raise ModelError(f"there is already a {what} named {name!r}")


def _inertia(name: str, value: ArrayLike) -> Floats:
    array = checks.numbers(name, value)
    inertia = checks.finite(name, np.diag(array) if array.shape == (3,) else array, (3, 3))
    if solids.nearest_physical_inertia(inertia) is not None:
        moments = np.linalg.eigvalsh(inertia).tolist()
        raise ModelError(
            f"{name} has principal moments {moments}, but those of a real body are not negative "
            "and none exceeds the sum of the other two"
        )
    return inertia


def _limits(name: str, value: ArrayLike) -> tuple[float, float]:
    array = checks.numbers(name, value)
    if array.shape != (2,) or not array[0] <= array[1]:
        raise ArgumentError(f"{name} must be (lower, upper), in order, not {array.tolist()}")
    return float(array[0]), float(array[1])


def _limit(name: str, value: float) -> float:
    return inf if np.array_equal(value, inf) else checks.positive(name, value)
