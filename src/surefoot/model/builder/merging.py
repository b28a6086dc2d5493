"""Copy one builder's parts into another's, or one model's shapes into another."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from surefoot.checks import Floats
from surefoot.errors import ModelError
from surefoot.geometry.pose import UNTURNED, Pose, multiply, rotation_vector, turn_about
from surefoot.model.analysis.inverse_mass import with_inverse_masses
from surefoot.model.builder.parts import (
    WORLD,
    Body,
    Camera,
    Constraint,
    Deformable,
    Ellipsoid,
    Fluid,
    Joint,
    Keyframe,
    Light,
    Parts,
    Shape,
    Site,
    Span,
    Spring,
    Tendon,
    Variants,
    Wrap,
    unused,
)
from surefoot.model.builder.row import Part
from surefoot.model.defaults import defaults
from surefoot.model.model import Model
from surefoot.model.schema import SCHEMA
from surefoot.model.subjects import renumbered_subjects
from surefoot.model.types import LOOSE_JOINTS
from surefoot.model.visuals import Visual

P = TypeVar("P", bound=Part)

_NAMED_PARTS = (
    "bodies",
    "joints",
    "tendons",
    "actuators",
    "constraints",
    "sites",
    "sensors",
    "wraps",
    "cameras",
    "lights",
    "deformables",
)
_LISTED_PARTS = "shapes", "pairs", "ellipsoids", "springs", "subjects"
# All the dicts and lists of `Parts`: those above, whose entries are `Part`s, and the others.
_NAMED = (*_NAMED_PARTS, "keyframes", "variants")
_LISTED = (*_LISTED_PARTS, "exclusions", "visuals", "report")


def merge(ours: Parts, theirs: Parts, parent: str, pose: Pose, prefix: str) -> None:
    """Add `theirs` to `ours`, with their world at `pose` in our body `parent`.

    If this raises, it has added nothing.
    """
    if parent != WORLD:
        _require_attachable(theirs, parent)
    is_moved = parent != WORLD or pose.position.any() or pose.rotation[1:].any()
    if theirs.soil and (ours.soil or is_moved):
        raise ModelError("a model has one soil at most, and its surface is the world's z = 0")
    moved = _Mount(theirs, parent, pose, prefix).parts()
    moved.cameras, moved.lights = _cameras_and_lights(ours, moved)
    clashes = {what: getattr(ours, what).keys() & getattr(moved, what) for what in _NAMED}
    for what, names in (clashes | {"shapes": ours.shape_names & moved.shape_names}).items():
        if names:
            raise ModelError(f"{min(names)!r} is among the {what} already; give a prefix")
    for what in _NAMED:
        getattr(ours, what).update(getattr(moved, what))
    for what in _LISTED:
        getattr(ours, what).extend(getattr(moved, what))
    if ours.fluid == Fluid() or (theirs.fluid.acts and not ours.fluid.acts):
        ours.fluid = theirs.fluid
    elif theirs.fluid not in (Fluid(), ours.fluid):
        found = f"density {theirs.fluid.density:g}, viscosity {theirs.fluid.viscosity:g}"
        ours.note("ignored", "a second fluid", f"{found} and wind {list(theirs.fluid.wind)}")
    ours.soil = ours.soil or theirs.soil
    ours.timestep = min(filter(None, (ours.timestep, theirs.timestep)), default=None)


def _require_attachable(parts: Parts, parent: str) -> None:
    """Refuse the parts that only the world can carry."""
    fault = f"cannot hang from body {parent!r}"
    for each in parts.deformables.values():
        raise ModelError(f"{each.type} {each.name!r} {fault}; add it to the world, and then pin it")
    for joint in parts.joints.values():
        if joint.type in LOOSE_JOINTS:
            raise ModelError(f"{joint.type} joint {joint.name!r} {fault}")
    for body in parts.bodies.values():
        if body.mocap:
            raise ModelError(f"mocap body {body.name!r} {fault}")


def _cameras_and_lights(ours: Parts, moved: Parts) -> tuple[dict[str, Camera], dict[str, Light]]:
    """The cameras and lights to add. A taken name gets a number, and a second headlight goes."""
    cameras: dict[str, Camera] = {}
    for old, camera in moved.cameras.items():
        taken = {*ours.cameras, *moved.cameras, *cameras}
        name = unused(old, taken) if old in ours.cameras else old
        cameras[name] = replace(camera, name=name)
        for site in (each for each in moved.sites.values() if each.camera == old):
            moved.sites[site.name] = replace(site, camera=name)
    lights: dict[str, Light] = {}
    has_headlight = any(each.type == "headlight" for each in ours.lights.values())
    for old, light in moved.lights.items():
        if not (has_headlight and light.type == "headlight"):
            name = unused(old, {*ours.lights, *lights})
            lights[name] = replace(light, name=name)
    return cameras, lights


def with_shapes_of(model: Model, donor: Model, bodies: ArrayLike) -> Model:
    """Replace the shapes of `model` with the donor's, which go on these `bodies`."""
    if model.variant_names:
        raise ModelError(f"the shapes of model {model.name!r} cannot be replaced: it has variants")
    if model.nsoil or model.nsegment:
        raise ModelError(
            f"the shapes of model {model.name!r} cannot be replaced: it has soil or a cable"
        )
    prefixes = "shape_", "hull_", "mesh_", "field_", "pair_"
    shapes = {name: getattr(donor, name) for name in SCHEMA if name.startswith(prefixes)}
    shapes["shape_body"] = np.asarray(bodies, np.int64)
    names = {name: k for k, name in enumerate(donor.shape_names)}
    twins = [names.get(name, -1) if name else -1 for name in model.shape_names]
    model = replace(model, **shapes, **renumbered_subjects(model, twins))
    stiffness = defaults(model)["shape_default_stiffness"]
    return with_inverse_masses(replace(model, shape_default_stiffness=stiffness))


@dataclass
class _Mount:
    """Rename a builder's parts with `prefix`, and move those on its world to `pose` in `parent`."""

    theirs: Parts
    parent: str
    pose: Pose
    prefix: str

    def parts(self) -> Parts:
        theirs = self.theirs
        moved = Parts(
            exclusions=[self._renamed("nbody", pair) for pair in theirs.exclusions],
            keyframes=self._keyed({n: self._keyframe(x) for n, x in theirs.keyframes.items()}),
            variants=self._keyed({n: self._variants(x) for n, x in theirs.variants.items()}),
            visuals=list(map(self._visual, theirs.visuals)),
            report=list(theirs.report),
        )
        for what in _NAMED_PARTS:
            parts = getattr(theirs, what).items()
            setattr(moved, what, self._keyed({name: self._part(x) for name, x in parts}))
        for what in _LISTED_PARTS:
            setattr(moved, what, list(map(self._part, getattr(theirs, what))))
        return moved

    def _variants(self, given: Variants) -> Variants:
        options = (x._replace(shapes=tuple(map(self._part, x.shapes))) for x in given.options)
        return Variants(self._renamed("nbody", given.body), tuple(options))

    def _part(self, part: P) -> P:
        changes = {n: self._renamed(x, getattr(part, n)) for n, x in part.references().items()}
        if hasattr(part, "name"):
            changes["name"] = self._name(part.name)
        match part:
            case Body():
                changes["pose"] = self._place(part.parent, part.pose)
                changes["robot"] = self._name(part.robot)
            case Shape() | Site() | Wrap() | Ellipsoid() | Camera() | Light():
                changes["pose"] = self._place(part.body, part.pose)
            case Spring():
                changes["anchors"] = np.array([*map(self._point, part.bodies, part.anchors)])
            case Deformable():
                changes["offsets"] = np.array([*map(self._point, part.bodies, part.offsets)])
            case Tendon():
                changes["joints"] = self._keyed(part.joints)
                changes["spans"] = tuple(map(self._part, part.spans))
            case Span():
                changes["chain"] = tuple(map(self._part, part.chain))
            case Joint() if part.type in LOOSE_JOINTS and np.ndim(part.rest):
                changes["rest"] = self._rest(part.rest)
            case Constraint(type="connect" | "weld", members=(first, str(second))):
                changes |= self._frames(part, first, second)
        return replace(part, **changes)

    def _renamed(self, size: str, name: Any) -> Any:
        """Rename a reference, or a tuple of them, to the parts that `size` counts."""
        if isinstance(name, tuple):
            return tuple(self._renamed(size, each) for each in name)
        return self.parent if (size, name) == ("nbody", WORLD) else self._name(name)

    def _name(self, name: Any) -> Any:
        """Add the prefix, except to None and the empty name."""
        return name and self.prefix + name

    def _keyed(self, values: dict[str, Any]) -> dict[str, Any]:
        return {self.prefix + name: value for name, value in values.items()}

    def _place(self, body: str, local: Pose) -> Pose:
        return self.pose @ local if body == WORLD else local

    def _point(self, body: str, local: Floats) -> Floats:
        return self.pose.apply(local) if body == WORLD else local

    def _rest(self, rest: Floats) -> Floats:
        """Move the rest of a loose joint's spring: a world point, and perhaps a rotation vector."""
        angle = float(np.linalg.norm(rest[3:]))
        own = turn_about(rest[3:] / angle, angle) if angle else np.array(UNTURNED)
        turn = rotation_vector(multiply(self.pose.rotation, own))
        return np.asarray(np.r_[self.pose.apply(rest[:3]), turn][: len(rest)])

    def _visual(self, visual: Visual) -> Visual:
        pose = self._place(visual.body, Pose(np.array(visual.position), np.array(visual.rotation)))
        position, rotation = tuple(pose.position.tolist()), tuple(pose.rotation.tolist())
        body = self._renamed("nbody", visual.body)
        return replace(visual, body=body, position=position, rotation=rotation)

    def _frames(self, constraint: Constraint, first: str, second: str) -> dict[str, Any]:
        rotation, there = constraint.rotation, constraint.second_anchor
        if rotation is not None and constraint.type == "weld":
            inward = self._place(second, Pose()).inverse.rotation
            rotation = multiply(self._place(first, Pose(rotation=rotation)).rotation, inward)
        return {
            "first_anchor": self._point(first, constraint.first_anchor),
            "second_anchor": None if there is None else self._point(second, there),
            "rotation": rotation,
        }

    def _keyframe(self, keyframe: Keyframe) -> Keyframe:
        """A loose joint's coordinates and a mocap pose are in the world, and so move with it."""
        q, v = dict(keyframe.q), dict(keyframe.v)
        for name, joint in self.theirs.joints.items():
            if joint.type in LOOSE_JOINTS and name in q:
                turned = multiply(self.pose.rotation, q[name][3:]) if joint.type == "free" else ()
                q[name] = np.r_[self.pose.apply(q[name][:3]), turned]
            if joint.type in LOOSE_JOINTS and name in v:
                v[name] = np.r_[self.pose.matrix @ v[name][:3], v[name][3:]]
        mocap = {
            name: np.r_[self.pose.apply(pose[:3]), multiply(self.pose.rotation, pose[3:])]
            for name, pose in keyframe.mocap.items()
        }
        return Keyframe(*map(self._keyed, (q, v, keyframe.ctrl, keyframe.act, mocap)))
