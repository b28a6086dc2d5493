"""Copy one builder's parts into another's, at a pose and under a prefix."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import ModelError
from surefoot.geometry.pose import Pose, multiply
from surefoot.model.builder.parts import WORLD, Constraint, Keyframe, Parts, Spring
from surefoot.model.types import ALL_SENSOR_TYPES, LOOSE_JOINTS
from surefoot.model.visuals import Visual

_NAMED = "bodies", "joints", "tendons", "actuators", "constraints", "sites", "sensors", "keyframes"
_LISTED = "shapes", "pairs", "exclusions", "springs", "visuals", "report"


def merge(ours: Parts, theirs: Parts, parent: str, pose: Pose, prefix: str) -> None:
    """Their world goes at `pose` in our body `parent`. If this raises, it has added nothing."""
    for joint in theirs.joints.values():
        if joint.type in LOOSE_JOINTS and parent != WORLD:
            raise ModelError(f"{joint.type} joint {joint.name!r} cannot hang from body {parent!r}")
    moved = _Mount(theirs, parent, pose, prefix).parts()
    clashes = {what: getattr(ours, what).keys() & getattr(moved, what) for what in _NAMED}
    for what, names in (clashes | {"shapes": ours.shape_names & moved.shape_names}).items():
        if names:
            raise ModelError(f"{min(names)!r} is among the {what} already; give a prefix")
    for what in _NAMED:
        getattr(ours, what).update(getattr(moved, what))
    for what in _LISTED:
        getattr(ours, what).extend(getattr(moved, what))
    ours.timestep = min(filter(None, (ours.timestep, theirs.timestep)), default=None)


@dataclass
class _Mount:
    theirs: Parts
    parent: str
    pose: Pose
    prefix: str

    def parts(self) -> Parts:
        theirs, name, body, place = self.theirs, self._name, self._body, self._place

        def renamed(parts: dict[str, Any], changes: Any) -> dict[str, Any]:
            return {name(n): replace(x, name=name(n), **changes(x)) for n, x in parts.items()}

        return Parts(
            bodies=renamed(
                theirs.bodies,
                lambda x: {
                    "parent": body(x.parent),
                    "pose": place(x.parent, x.pose),
                    "robot": name(x.robot),
                },
            ),
            joints=renamed(theirs.joints, lambda x: {"body": body(x.body)}),
            shapes=[
                replace(x, name=name(x.name), body=body(x.body), pose=place(x.body, x.pose))
                for x in theirs.shapes
            ],
            pairs=[replace(x, shapes=tuple(map(name, x.shapes))) for x in theirs.pairs],
            exclusions=[(body(first), body(second)) for first, second in theirs.exclusions],
            springs=list(map(self._spring, theirs.springs)),
            tendons=renamed(theirs.tendons, lambda x: {"joints": self._keyed(x.joints)}),
            actuators=renamed(
                theirs.actuators, lambda x: {"joint": name(x.joint), "tendon": name(x.tendon)}
            ),
            constraints=renamed(theirs.constraints, self._constraint),
            sites=renamed(
                theirs.sites, lambda x: {"body": body(x.body), "pose": place(x.body, x.pose)}
            ),
            sensors=renamed(
                theirs.sensors,
                lambda x: {
                    "target": (body if ALL_SENSOR_TYPES[x.type].target == "body" else name)(
                        x.target
                    ),
                    "reference": name(x.reference),
                },
            ),
            keyframes={name(n): self._keyframe(x) for n, x in theirs.keyframes.items()},
            visuals=list(map(self._visual, theirs.visuals)),
            report=list(theirs.report),
        )

    def _name(self, name: Any) -> Any:
        """None and the empty name stay."""
        return name and self.prefix + name

    def _keyed(self, values: dict[str, Any]) -> dict[str, Any]:
        return {self.prefix + name: value for name, value in values.items()}

    def _body(self, name: str) -> str:
        return self.parent if name == WORLD else self.prefix + name

    def _place(self, body: str, local: Pose) -> Pose:
        return self.pose @ local if body == WORLD else local

    def _point(self, body: str, local: Floats) -> Floats:
        return self.pose.apply(local) if body == WORLD else local

    def _spring(self, spring: Spring) -> Spring:
        first, second = map(self._body, spring.bodies)
        anchors = np.array([*map(self._point, spring.bodies, spring.anchors)])
        return replace(spring, bodies=(first, second), anchors=anchors)

    def _visual(self, visual: Visual) -> Visual:
        pose = self._place(visual.body, Pose(np.array(visual.position), np.array(visual.rotation)))
        position, rotation = tuple(pose.position.tolist()), tuple(pose.rotation.tolist())
        return replace(visual, body=self._body(visual.body), position=position, rotation=rotation)

    def _constraint(self, constraint: Constraint) -> dict[str, Any]:
        first, second = constraint.members
        if constraint.type in ("joint", "tendon") or second is None:
            return {"members": (self._name(first), self._name(second))}
        rotation, there = constraint.rotation, constraint.second_anchor
        if rotation is not None and constraint.type == "weld":
            inward = self._place(second, Pose()).inverse.rotation
            rotation = multiply(self._place(first, Pose(rotation=rotation)).rotation, inward)
        return {
            "members": (self._body(first), self._body(second)),
            "first_anchor": self._point(first, constraint.first_anchor),
            "second_anchor": None if there is None else self._point(second, there),
            "rotation": rotation,
        }

    def _keyframe(self, keyframe: Keyframe) -> Keyframe:
        """A loose joint's coordinates are in the world, and so move with it."""
        q, v = dict(keyframe.q), dict(keyframe.v)
        for name, joint in self.theirs.joints.items():
            if joint.type in LOOSE_JOINTS and name in q:
                turned = multiply(self.pose.rotation, q[name][3:]) if joint.type == "free" else ()
                q[name] = np.r_[self.pose.apply(q[name][:3]), turned]
            if joint.type in LOOSE_JOINTS and name in v:
                v[name] = np.r_[self.pose.matrix @ v[name][:3], v[name][3:]]
        return Keyframe(*map(self._keyed, (q, v, keyframe.ctrl, keyframe.act)))
