"""Make a model in code."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError, ModelError
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose
from surefoot.model.analysis.inverse_mass import with_inverse_masses
from surefoot.model.builder.actuators import Actuators
from surefoot.model.builder.cameras import Cameras
from surefoot.model.builder.deformable.methods import Deformables
from surefoot.model.builder.fluids import Fluids
from surefoot.model.builder.material import Material, checked_material
from surefoot.model.builder.mechanisms import Mechanisms
from surefoot.model.builder.merging import merge
from surefoot.model.builder.parts import WORLD, Keyframe, Parts, Variants, require_new
from surefoot.model.builder.ray_sensors import RaySensors
from surefoot.model.builder.sensors import Sensors
from surefoot.model.builder.tables import tabulate
from surefoot.model.builder.tendons import Tendons
from surefoot.model.builder.variants import as_variant, with_variants
from surefoot.model.default_pose import require_inertia
from surefoot.model.model import Model
from surefoot.model.terrain import Terrain
from surefoot.model.types import JOINT_COORDINATES, state_kinds

ByName: TypeAlias = Mapping[str, ArrayLike] | None


class SceneBuilder(
    Deformables, Tendons, Mechanisms, Actuators, Sensors, RaySensors, Cameras, Fluids
):
    """Collects the parts of a model. They refer to one another by name.

    A call that raises adds nothing.

    Args:
        name: The model's.
        gravity: (3,), in m/s², in world axes.
        self_collision: Without it, a child of the world and all on it pass through one another.
    """

    def __init__(
        self,
        name: str = "model",
        *,
        gravity: ArrayLike = (0, 0, -9.81),
        self_collision: bool = False,
    ) -> None:
        require_new("model", name, ())
        self.name, self._self_collision = name, checks.flag("self_collision", self_collision)
        self.gravity = checks.finite("gravity", gravity, (3,))
        self.parts = Parts()

    def add_particle(
        self,
        name: str,
        position: ArrayLike = ORIGIN,
        *,
        mass: float = 1.0,
        radius: float = 0.01,
        **material: Unpack[Material],
    ) -> str:
        """Add a ball that does not turn: a body, a translational joint and a sphere.

        Args:
            name: Of both the body and the joint.
            position: (3,), in m: where it starts in the world.
            mass: In kg.
            radius: In m.
            **material: `friction`, `stiffness`, `restitution`, `colour` and the other options that
                "Materials" in docs/models.md lists.

        Returns:
            The body's name.
        """
        require_new("joint", name, self.parts.joints)
        subject = f"particle {name!r}"
        checked_material(subject, material)
        checks.non_negative(f"{subject}: radius", radius)
        self.add_body(name, position=position, mass=checks.positive(f"{subject}: mass", mass))
        self.add_joint(name, "translational")
        self.add_shape(name, "sphere", radius, **material)
        return name

    def add_keyframe(
        self,
        name: str,
        q: ByName = None,
        v: ByName = None,
        ctrl: ByName = None,
        act: ByName = None,
        mocap: ByName = None,
    ) -> str:
        """Name a state and a control. What is left out has its default.

        Args:
            name: A new one among the keyframes.
            q: For the names of some joints, their entries of `q`, in m, rad and quaternions.
            v: For the names of some joints, their entries of `v`, in m/s and rad/s.
            ctrl: For the names of some actuators, one number each: the control.
            act: For the names of some actuators with a state, their entries of `act`.
            mocap: For the names of some mocap bodies, (7,) each: a position in m and a quaternion.

        Returns:
            The keyframe's name.
        """
        require_new("keyframe", name, self.parts.keyframes)
        joints = {n: JOINT_COORDINATES[joint.type] for n, joint in self.parts.joints.items()}
        states = {
            n: len(state_kinds(x.states, x.dynamics)) for n, x in self.parts.actuators.items()
        }

        def values(
            label: str, given: ByName, what: str, sizes: dict[str, int]
        ) -> dict[str, Floats]:
            if not isinstance(given, Mapping | None):
                raise ArgumentError(f"keyframe {name!r}: {label} must map each {what} to its value")
            return {
                key: checks.finite(
                    f"keyframe {name!r}: {label}[{key!r}]",
                    np.atleast_1d(checks.numbers(label, value)),
                    (sizes[checks.one_of(what, key, sizes)],),
                )
                for key, value in (given or {}).items()
            }

        mocaps = [n for n, body in self.parts.bodies.items() if body.mocap]
        poses = values("mocap", mocap, "mocap body", dict.fromkeys(mocaps, 7))
        turns = {
            n: checks.unit(f"keyframe {name!r}: the quaternion of mocap[{n!r}]", pose[3:], 4)
            for n, pose in poses.items()
        }
        self.parts.keyframes[name] = Keyframe(
            values("q", q, "joint", {n: size.q for n, size in joints.items()}),
            values("v", v, "joint", {n: size.v for n, size in joints.items()}),
            values("ctrl", ctrl, "actuator", dict.fromkeys(self.parts.actuators, 1)),
            values("act", act, "actuator with a state", {n: x for n, x in states.items() if x}),
            {n: np.r_[pose[:3], turns[n]] for n, pose in poses.items()},
        )
        return name

    def add_builder(
        self,
        other: "SceneBuilder",
        *,
        parent: str = WORLD,
        site: str | None = None,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        prefix: str = "",
    ) -> None:
        """Copy in the parts of another builder, but not its gravity.

        Its fluid fills the scene, unless that has one already.

        Args:
            other: The builder, which is left as it is.
            parent: The body that takes the place of its world.
            site: A site to attach it at, instead of a `parent`.
            position: (3,), in m: its origin in the frame of the parent or the site.
            rotation: (4,): the quaternion (w, x, y, z) of its axes in that frame.
            prefix: What is put before each of its names.
        """
        if not isinstance(other, SceneBuilder):
            raise ArgumentError(f"other must be a Builder, not {other.__class__.__name__}")
        if not isinstance(prefix, str):
            raise ArgumentError(f"prefix must be a string, not {prefix!r}")
        pose = Pose.checked(f"builder {other.name!r}", position, rotation)
        parent, pose = self.parts.attachment(parent, site, pose)
        merge(self.parts, other.parts, parent, pose, prefix)
        if (other.gravity != self.gravity).any():
            self.parts.note(
                "ignored", f"builder {other.name!r}", f"its gravity, {other.gravity.tolist()}"
            )

    def add_variants(self, body: str, variants: Sequence[Any], *, name: str | None = None) -> str:
        """Give a body a list of objects or terrains, of which each world has one.

        The model has the first, and `Model.variant_params` chooses others.

        Args:
            body: The body's name, or "world". It keeps its joints, and any shapes of its own.
            variants: Each is a `Terrain`, or a builder of one rigid object: shapes on its world, or
                one body with its shapes and mass. `sf.Builder` also takes the path of a mesh, or of
                a URDF or MJCF file with one body. A mass that a variant leaves open is the body's.
            name: A new one among the lists of variants. By default it is the body's.

        Returns:
            The list's name.
        """
        self.parts.require_body(body)
        require_new("list of variants", name := body if name is None else name, self.parts.variants)
        if body != WORLD and any(each.body == body for each in self.parts.variants.values()):
            raise ModelError(f"body {body!r} has a list of variants already")
        if isinstance(variants, str) or not isinstance(variants, Sequence) or not variants:
            raise ArgumentError(f"the variants of {name!r} must be a list that is not empty")
        options = []
        for number, given in enumerate(variants):
            subject = f"variant {number} of {name!r}"
            options.append(as_variant(subject, self._variant_builder(subject, given).parts, body))
        self.parts.variants[name] = Variants(body, tuple(options))
        return name

    def _variant_builder(self, subject: str, given: object) -> "SceneBuilder":
        if isinstance(given, Terrain):
            (builder := SceneBuilder()).add_terrain(given)
            return builder
        if not isinstance(given, SceneBuilder):
            kind = given.__class__.__name__
            raise ArgumentError(f"{subject} must be a Builder, a Terrain or a path, not {kind}")
        return given

    def build(self) -> Model:
        """Make the model as described so far. The builder can go on being used.

        Returns:
            The model, with whatever was left open filled in.
        """

        def finished(parts: Parts) -> Model:
            model = tabulate(self.name, self.gravity, parts)
            require_inertia(model)
            return with_inverse_masses(model)

        if not self.parts.variants:
            return finished(self.parts)
        return with_variants(self.parts, partial(tabulate, self.name, self.gravity), finished)


def draft(builder: SceneBuilder) -> Model:
    """`build` for a reader that has not finished, so a joint may still move no mass."""
    return tabulate(builder.name, builder.gravity, builder.parts)
