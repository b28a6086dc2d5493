"""Add bodies and joints."""

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError, ModelError
from surefoot.geometry import solids
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose
from surefoot.model.builder.parts import WORLD, Body, Joint, Parts, checked_stiffness, require_new
from surefoot.model.softness import HARD, checked_softness
from surefoot.model.types import JOINT_COORDINATES, LOOSE_JOINTS, SINGLE_AXIS_JOINTS


class Bodies:
    """The methods of `SceneBuilder` that add bodies and joints."""

    parts: Parts
    _self_collision: bool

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
        gravity_compensation: float = 0.0,
        mocap: bool = False,
        **parameters: ArrayLike,
    ) -> str:
        """Add a body, which is fixed to its parent until it gets a joint.

        Args:
            name: A new one among the bodies.
            parent: The name of an earlier body, or "world".
            position: (3,), in m: its origin in the parent's frame.
            rotation: (4,): the quaternion (w, x, y, z) of its axes in the parent's frame.
            mass: In kg. By default it is that of its shapes, filled with water.
            com: (3,), in m: its centre of mass in its own frame. By default it is that of its
                shapes, or its origin if `inertia` is given.
            inertia: (3, 3), or its diagonal (3,), in kg m², about the centre of mass in body axes.
                It needs a `mass`. By default it is that of its shapes, filled evenly.
            gravity_compensation: The share of its own weight that is taken off it.
            mocap: Whether a program sets its pose, for each world and step. No force moves it. It
                must be a child of the world, and can have no joint.
            **parameters: Any further parameter of a body that the schema declares, named without
                its prefix `body_`.

        Returns:
            The body's name.
        """
        subject = f"body {name!r}"
        require_new("body", name, {WORLD} if name == WORLD else self.parts.bodies)
        self.parts.require_body(parent)
        if inertia is not None and mass is None:
            raise ArgumentError(f"{subject}: an inertia needs a mass")
        if checks.flag(f"{subject}: mocap", mocap) and parent != WORLD:
            raise ModelError(f"{subject}: only a child of the world can be a mocap body")
        robot = name if parent == WORLD else self.parts.bodies[parent].robot
        self.parts.bodies[name] = Body.of(
            name,
            parent,
            Pose.checked(subject, position, rotation),
            inertia=None if inertia is None else _inertia(f"{subject}: inertia", inertia),
            robot=None if self._self_collision else robot,
            mocap=bool(mocap),
            **Body.checked(
                subject, parameters, mass=mass, com=com, gravity_compensation=gravity_compensation
            ),
        )
        return name

    def add_joint(
        self,
        body: str,
        type: str,
        *,
        name: str | None = None,
        axis: ArrayLike = (0, 0, 1),
        anchor: ArrayLike = ORIGIN,
        reference: float = 0.0,
        limits: ArrayLike | None = None,
        default: float | None = None,
        damping: float = 0.0,
        armature: float = 0.0,
        friction: float = 0.0,
        stiffness: float = 0.0,
        rest: ArrayLike = 0.0,
        spring_yield: float | None = None,
        limit_stiffness: float | None = None,
        limit_solref: ArrayLike | None = None,
        limit_solimp: ArrayLike | None = None,
        **parameters: ArrayLike,
    ) -> str:
        """Let a body move in its parent, after any joints that it has.

        Units are those of a joint that turns. One that slides has m for rad, and N for N m.

        Args:
            body: The body's name.
            type: "fixed", "revolute", "continuous", "prismatic", "ball", "free", or
                "translational", which is free but cannot turn.
            name: By default the body's.
            axis: (3,), in the body's frame: what a revolute joint turns about, or a prismatic one
                slides along.
            anchor: (3,), in m: the joint's place in the body's frame.
            reference: In rad: the position at which the body is where it was added.
            limits: (lower, upper), in rad. A ball joint's are 0 and the greatest angle of its
                rotation.
            default: In rad: the start position. By default it is the nearest to `reference` within
                `limits`.
            damping: Viscous, in N m s/rad.
            armature: Rotor inertia, in kg m², or in kg if the joint slides.
            friction: The largest dry friction, in N m.
            stiffness: Of a spring, in N m/rad.
            rest: In rad: where that spring is at rest. A joint with several dofs takes a number for
                each: a point of the world in m, a rotation vector in rad, or for a free one both.
            spring_yield: In rad: the stretch beyond which that rest is dragged along for good. A
                free or translational joint takes none.
            limit_stiffness: In N m/rad. By default it suits the load that the joint may have to
                carry.
            limit_solref: (2,), as in MJCF. This or `limit_solimp` asks for MuJoCo's soft law at the
                limits, in the place of a stiffness.
            limit_solimp: Up to 5 numbers, as in MJCF.
            **parameters: Any further parameter of a joint that the schema declares, named without
                its prefix `joint_`.

        Returns:
            The joint's name.
        """
        name = body if name is None else name
        subject = f"joint {name!r}"
        checks.one_of("joint type", type, ["fixed", "continuous", *JOINT_COORDINATES])
        checks.one_of("body", body, self.parts.bodies)
        earlier = {joint.type for joint in self.parts.joints.values() if joint.body == body}
        if earlier and not {type, *earlier}.isdisjoint({"fixed", *LOOSE_JOINTS}):
            raise ModelError(
                f"{subject}: body {body!r} has a joint, and a fixed, free or translational one "
                "must be the only one"
            )
        require_new("joint", name, self.parts.joints)
        if type != "fixed" and self.parts.bodies[body].mocap:
            raise ModelError(f"{subject}: the mocap body {body!r} can have no joint")
        if type in LOOSE_JOINTS and self.parts.bodies[body].parent != WORLD:
            raise ModelError(f"{subject}: only a child of the world can have a {type} joint")
        if limits is not None and type not in ("ball", *SINGLE_AXIS_JOINTS):
            raise ArgumentError(f"{subject}: a {type} joint has no limits")
        dynamics = {
            "damping": damping,
            "armature": armature,
            "friction": friction,
            "stiffness": stiffness,
        }
        count, rests = JOINT_COORDINATES[type].v if type in JOINT_COORDINATES else 1, None
        if count > 1 and checks.numbers(f"{subject}: rest", rest).ndim:
            rest, rests = 0.0, checks.finite(f"{subject}: rest", rest, (count,))
        values = Joint.checked(
            subject, parameters, anchor=anchor, reference=reference, rest=rest, **dynamics
        )
        reference, rest = values["reference"], values["rest"]
        values["rest"] = rest if rests is None else rests
        if (default is not None or rest or reference) and type in ("fixed", "ball", *LOOSE_JOINTS):
            raise ArgumentError(
                f"{subject}: a {type} joint takes no default, rest or reference; pose its body"
            )
        if spring_yield is not None:
            if type in ("fixed", *LOOSE_JOINTS):
                raise ArgumentError(f"{subject}: a {type} joint takes no spring_yield")
            values |= Joint.checked(subject, {}, spring_yield=spring_yield, plastic=1)
        if values["anchor"].any() and type in ("fixed", *LOOSE_JOINTS):
            raise ArgumentError(f"{subject}: a {type} joint takes no anchor")
        lower, upper = checks.limits(f"{subject}: limits", limits)
        if type == "ball" and limits is not None:
            if lower != 0 or upper == 0:
                raise ArgumentError(
                    f"{subject}: a ball joint's limits must be 0 and a positive angle, "
                    f"not {lower:g} and {upper:g}"
                )
            lower = -np.inf
        start = min(max(reference, lower), upper) if default is None else default
        joint = Joint.of(
            name,
            body,
            "revolute" if type == "continuous" else type,
            lower,
            upper,
            checks.number(f"{subject}: default", start),
            axis=checks.unit(f"{subject}: axis", axis, 3),
            limit_stiffness=checked_stiffness(f"{subject}: limit_stiffness", limit_stiffness),
            softness=checked_softness(f"{subject}: limit_", limit_solref, limit_solimp),
            **values,
        )
        if not lower <= joint.default <= upper:
            raise ArgumentError(f"{subject}: default {default} is outside its limits")
        if type != "fixed":
            self.parts.joints[name] = joint
        elif any(dynamics.values()) or limit_stiffness or parameters or joint.softness != HARD:
            raise ArgumentError(f"{subject}: a fixed joint takes no damping, friction or the like")
        return name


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
