"""Make a model in code."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from surefoot.errors import ArgumentError, ModelError
from surefoot.model import checks, solids
from surefoot.model.checks import Floats
from surefoot.model.default_pose import require_inertia
from surefoot.model.model import Model
from surefoot.model.parts import WORLD, Actuator, Body, Joint, Parts, Shape
from surefoot.model.pose import ORIGIN, UNTURNED, Pose
from surefoot.model.tables import tabulate
from surefoot.model.types import ACTUATOR_TYPES, JOINT_COORDINATES

DEFAULT_FRICTION = 1.0
DEFAULT_DISSIPATION = 10.0  # s/m: nothing leaves a contact faster than its inverse


class SceneBuilder:
    """Collects bodies, joints, shapes and actuators. They refer to one another by name.

    A call that raises adds nothing.
    """

    def __init__(self, name: str = "model", *, gravity: ArrayLike = (0, 0, -9.81)) -> None:
        _require_new("model", name, ())
        self.name = name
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
        self.parts.bodies[name] = Body(
            name,
            parent,
            Pose.checked(subject, position, rotation),
            None if mass is None else checks.non_negative(f"{subject}: mass", mass),
            None if com is None else checks.finite(f"{subject}: com", com, (3,)),
            None if inertia is None else _inertia(f"{subject}: inertia", inertia),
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

        `type` is "fixed", "revolute", "continuous", "prismatic", "ball" or "free". `axis` is in
        the body's frame. `default` is the start position: by default the nearest to 0 in `limits`.
        """
        name = body if name is None else name
        subject = f"joint {name!r}"
        checks.one_of("joint type", type, ["fixed", "continuous", *JOINT_COORDINATES])
        checks.one_of("body", body, self.parts.bodies)
        if any(joint.body == body for joint in self.parts.joints.values()):
            raise ModelError(f"{subject}: body {body!r} has a joint; chain massless bodies instead")
        _require_new("joint", name, self.parts.joints)
        if type == "free" and self.parts.bodies[body].parent != WORLD:
            raise ModelError(f"{subject}: only a child of the world can have a free joint")
        if limits is not None and type not in ("revolute", "prismatic"):
            raise ArgumentError(f"{subject}: a {type} joint has no limits")
        if (default is not None or rest) and type in ("fixed", "ball", "free"):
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
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        friction: float = DEFAULT_FRICTION,
        stiffness: float | None = None,
        dissipation: float = DEFAULT_DISSIPATION,
    ) -> None:
        """Give a body a collision shape, at a pose in its frame.

        `size` is a "sphere"'s radius, a "capsule"'s or "cylinder"'s radius and half-length along
        z, or a "box"'s half-extents. A "hull" takes `vertices`. A "plane" faces +z and is static.
        """
        checks.one_of("shape type", type, solids.SIZE_MEANINGS)
        self._require_body(body)
        subject = f"{type} on body {body!r}"
        pose = Pose.checked(subject, position, rotation)
        if (vertices is not None) != (type == "hull") or (
            type == "hull" and checks.numbers("size", size).size
        ):
            raise ArgumentError(f"{subject}: a hull takes vertices, and other shapes a size")
        if vertices is None:
            extents, corners = _size(subject, type, size), np.zeros((0, 3))
        else:
            centre, extents, corners = _hull(f"{subject}: vertices", vertices)
            pose = pose @ Pose(centre)
        shape = Shape(
            body,
            type,
            pose,
            extents,
            corners,
            checks.non_negative(f"{subject}: friction", friction),
            None if stiffness is None else checks.positive(f"{subject}: stiffness", stiffness),
            checks.non_negative(f"{subject}: dissipation", dissipation),
        )
        self.parts.shapes.append(shape)

    def add_ground(
        self,
        *,
        friction: float = DEFAULT_FRICTION,
        stiffness: float | None = None,
        dissipation: float = DEFAULT_DISSIPATION,
    ) -> None:
        """Add the plane z = 0."""
        self.add_shape(
            WORLD, "plane", friction=friction, stiffness=stiffness, dissipation=dissipation
        )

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
            if joint.type == "free" and parent != WORLD:
                raise ModelError(f"free joint {joint.name!r} cannot hang from body {parent!r}")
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
            name = prefix + body.name
            ours.bodies[name] = replace(body, name=name, parent=above, pose=placed)
        for joint in list(theirs.joints.values()):
            name = prefix + joint.name
            ours.joints[name] = replace(joint, name=name, body=prefix + joint.body)
        for actuator in list(theirs.actuators.values()):
            name = prefix + actuator.name
            ours.actuators[name] = replace(actuator, name=name, joint=prefix + actuator.joint)
        for shape in list(theirs.shapes):
            above, placed = attach(shape.body, shape.pose)
            ours.shapes.append(replace(shape, body=above, pose=placed))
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


def _size(subject: str, kind: str, value: ArrayLike) -> Floats:
    meanings = solids.SIZE_MEANINGS[kind]
    size = np.atleast_1d(checks.numbers(f"{subject}: size", value))
    if size.shape != (len(meanings),) or not (np.isfinite(size) & (size >= 0)).all():
        wanted = f"({', '.join(meanings)}), none negative" if meanings else "left out"
        raise ArgumentError(f"{subject}: size must be {wanted}, not {size.tolist()}")
    return np.append(size, np.zeros(3 - len(size)))


def _hull(name: str, value: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The centre and half-extents of the points' bounding box, and the corners in those units."""
    points = checks.numbers(name, value).astype(np.float64)
    if points.ndim != 2 or points.shape[1] != 3 or not points.size:
        raise ArgumentError(f"{name} must have shape (count, 3), not {points.shape}")
    if not np.isfinite(points).all():
        raise ArgumentError(f"{name} must be finite")
    corners = solids.hull_corners(points)
    low, high = corners.min(axis=0), corners.max(axis=0)
    centre, extents = (low + high) / 2, (high - low) / 2
    return centre, extents, (corners - centre) / np.where(extents > 0, extents, 1)
