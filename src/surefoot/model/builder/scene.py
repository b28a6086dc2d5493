"""Make a model in code."""

from __future__ import annotations

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError, ModelError
from surefoot.geometry import solids
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose
from surefoot.geometry.shapes import geometry
from surefoot.model.analysis.default_pose import require_inertia
from surefoot.model.analysis.inverse_mass import with_inverse_masses
from surefoot.model.builder.markers import Markers
from surefoot.model.builder.mechanisms import Rigging
from surefoot.model.builder.merging import merge
from surefoot.model.builder.parts import WORLD, Body, Joint, Pair, Parts, Shape, require_new
from surefoot.model.builder.ray_sensors import RaySensors
from surefoot.model.builder.tables import tabulate
from surefoot.model.material import DEFAULT_FRICTION, Material, checked_material
from surefoot.model.model import Model
from surefoot.model.softness import HARD, checked_softness
from surefoot.model.terrain import Terrain
from surefoot.model.types import JOINT_COORDINATES, LOOSE_JOINTS, SINGLE_AXIS_JOINTS


class SceneBuilder(Rigging, Markers, RaySensors):
    """Collects the parts of a model. They refer to one another by name.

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
        require_new("model", name, ())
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
        gravity_compensation: float = 0.0,
    ) -> str:
        """Add a body at a pose in its parent's frame, fixed there until it gets a joint.

        `inertia` is about the centre of mass in body axes: 3×3, or its diagonal. Left out, it and
        `com` are those of the body's shapes filled evenly, with water if `mass` is left out too.
        `gravity_compensation` is the share of its own weight that is taken off it.
        """
        subject = f"body {name!r}"
        require_new("body", name, {WORLD} if name == WORLD else self.parts.bodies)
        self.parts.require_body(parent)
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
            checks.number(f"{subject}: gravity_compensation", gravity_compensation),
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
        rest: float = 0.0,
        limit_stiffness: float | None = None,
        limit_solref: ArrayLike | None = None,
        limit_solimp: ArrayLike | None = None,
    ) -> str:
        """Let `body` move in its parent, after any joints it has. The name defaults to the body's.

        `type` is "fixed", "revolute", "continuous", "prismatic", "ball", "free", or
        "translational", which is free but cannot turn. `axis` and `anchor` are in the body's frame.
        At the position `reference` the body is where it was added. `default` is the start
        position: by default the nearest to that in `limits`. A ball joint's `limits` are 0 and the
        greatest angle of its rotation.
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
        if type in LOOSE_JOINTS and self.parts.bodies[body].parent != WORLD:
            raise ModelError(f"{subject}: only a child of the world can have a {type} joint")
        if limits is not None and type not in ("ball", *SINGLE_AXIS_JOINTS):
            raise ArgumentError(f"{subject}: a {type} joint has no limits")
        reference = checks.number(f"{subject}: reference", reference)
        rest = checks.number(f"{subject}: rest", rest)
        if (default is not None or rest or reference) and type in ("fixed", "ball", *LOOSE_JOINTS):
            raise ArgumentError(
                f"{subject}: a {type} joint takes no default, rest or reference; pose its body"
            )
        anchor = checks.finite(f"{subject}: anchor", anchor, (3,))
        if anchor.any() and type in ("fixed", *LOOSE_JOINTS):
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
        if limit_stiffness is not None:
            limit_stiffness = checks.positive(f"{subject}: limit_stiffness", limit_stiffness)
        joint = Joint(
            name,
            body,
            "revolute" if type == "continuous" else type,
            checks.unit(f"{subject}: axis", axis, 3),
            lower,
            upper,
            checks.number(f"{subject}: default", start),
            checks.non_negative(f"{subject}: damping", damping),
            checks.non_negative(f"{subject}: armature", armature),
            checks.non_negative(f"{subject}: friction", friction),
            checks.non_negative(f"{subject}: stiffness", stiffness),
            rest,
            limit_stiffness,
            anchor,
            reference,
            checked_softness(f"{subject}: limit_", limit_solref, limit_solimp),
        )
        if not lower <= joint.default <= upper:
            raise ArgumentError(f"{subject}: default {default} is outside its limits")
        if type != "fixed":
            self.parts.joints[name] = joint
        elif (
            damping
            or armature
            or friction
            or stiffness
            or limit_stiffness
            or joint.softness != HARD
        ):
            raise ArgumentError(f"{subject}: a fixed joint takes no damping, friction or the like")
        return name

    def add_shape(
        self,
        body: str,
        type: str,
        size: ArrayLike = (),
        *,
        name: str = "",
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
        self.parts.require_body(body)
        if name != "":
            require_new("shape", name, self.parts.shape_names)
        subject = f"{type} on body {body!r}"
        pose = Pose.checked(subject, position, rotation)
        form = geometry(subject, type, size, vertices, heights)
        placed = pose @ Pose(form.centre) if type == "hull" else pose
        self.parts.shapes.append(
            Shape(name, body, type, placed, form, **checked_material(subject, material))
        )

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
        require_new("joint", name, self.parts.joints)
        subject = f"particle {name!r}"
        checked_material(subject, material)
        checks.non_negative(f"{subject}: radius", radius)
        self.add_body(name, position=position, mass=checks.positive(f"{subject}: mass", mass))
        self.add_joint(name, "translational")
        self.add_shape(name, "sphere", radius, **material)
        return name

    def exclude(self, first: str, second: str) -> None:
        """Let the shapes of two bodies pass through each other."""
        self.parts.require_two_bodies("exclude", first, second)
        self.parts.exclusions.append((first, second))

    def add_pair(
        self,
        first: str,
        second: str,
        friction: ArrayLike = DEFAULT_FRICTION,
        *,
        margin: float = 0.0,
        solref: ArrayLike | None = None,
        solimp: ArrayLike | None = None,
    ) -> None:
        """Let two named shapes touch whatever else forbids it, with a friction of their own.

        `friction` is the sliding one, or that and the torsional and the rolling one. The
        shapes' own `margin`, `solref` and `solimp` do not count between them.
        """
        subject = f"pair of {first!r} and {second!r}"
        for name in (first, second):
            checks.one_of("shape", name, self.parts.shape_names)
        if first == second or any({*each.shapes} == {first, second} for each in self.parts.pairs):
            raise ModelError(f"{subject}: the shapes must differ, and be no pair yet")
        frictions = checks.padded(f"{subject}: friction", friction, 3)
        checks.non_negative(f"{subject}: friction", frictions.min())
        margin = checks.number(f"{subject}: margin", margin)
        softness = checked_softness(f"{subject}: ", solref, solimp)
        self.parts.pairs.append(Pair((first, second), frictions, margin, softness))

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
        self.parts.require_body(parent)
        pose = Pose.checked(f"builder {other.name!r}", position, rotation)
        merge(self.parts, other.parts, parent, pose, prefix)
        if (other.gravity != self.gravity).any():
            self.parts.note(
                "ignored", f"builder {other.name!r}", f"its gravity, {other.gravity.tolist()}"
            )

    def build(self) -> Model:
        """The model as described so far. The builder can go on being used."""
        model = draft(self)
        require_inertia(model)
        return with_inverse_masses(model)


def draft(builder: SceneBuilder) -> Model:
    """`build` for a reader that has not finished, so a joint may still move no mass."""
    return tabulate(builder.name, builder.gravity, builder.parts)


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
