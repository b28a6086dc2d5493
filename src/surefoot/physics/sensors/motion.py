"""The sensors that read one state."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    loop,
    maximum,
    scratch,
    table,
    zero,
)
from surefoot.physics.jacobians.tendons import Tendons
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.sensors.mounts import Frame, Readings, mounts
from surefoot.physics.vectors import HOME, ZERO, Quat, Vec3
from surefoot.physics.world import World

DUST = 1e-15  # kg: what a massless body counts as, so that it has a centre


def _joints(world: World) -> Readings:
    for kind, values, starts in (
        ("joint_position", world.kinematics.q, "joint_first_q"),
        ("joint_velocity", world.kinematics.v, "joint_first_dof"),
    ):
        for mount in mounts(kind):
            for k in loop(0, mount.size):
                yield mount.start + k, values[table(starts, Index)[mount.target] + k]


def _tendons(world: World) -> Readings:
    tendons = Tendons(world, world.kinematics)
    lengths, rates = tendons.lengths, tendons.rates()
    for kind, values in (("tendon_length", lengths), ("tendon_velocity", rates)):
        for mount in mounts(kind):
            yield mount.start, values[mount.target]


def _rotation(frame: Frame, seen_from: Frame) -> Quat:
    return seen_from.pose.rotation.inverse * frame.pose.rotation


def _linear_velocity(frame: Frame, seen_from: Frame) -> Vec3:
    carried = seen_from.motion.at(frame.pose.position - seen_from.pose.position)
    return seen_from.own(frame.motion.linear - carried.linear)


_OF_FRAMES: dict[str, Callable[[Frame, Frame], Iterable[Real]]] = {
    "position": lambda frame, other: other.own(frame.pose.position - other.pose.position),
    "rotation": _rotation,
    "x_axis": lambda frame, other: _rotation(frame, other).matrix.x,
    "y_axis": lambda frame, other: _rotation(frame, other).matrix.y,
    "z_axis": lambda frame, other: _rotation(frame, other).matrix.z,
    "linear_velocity": _linear_velocity,
    "angular_velocity": lambda frame, other: other.own(frame.motion.angular - other.motion.angular),
    "velocimeter": lambda frame, _: frame.own(frame.motion.linear),
    "gyro": lambda frame, _: frame.own(frame.motion.angular),
}


def _frames(world: World) -> Readings:
    frames = scratch(Frame, "sites_and_world")
    for site in loop(0, argument("nsite")):
        frames[site] = Frame.of(world, site)
    frames[argument("nsite")] = Frame(HOME, ZERO, zero(Motion))
    for kind, read in _OF_FRAMES.items():
        for mount in mounts(kind) if kind in world.features.sensor_types else ():
            yield from mount.reads(read(frames[mount.target], frames[mount.reference]))


@dataclass(slots=True)
class Matter:
    mass: Real
    moment: Vec3
    momentum: Vec3

    @property
    def position(self) -> Vec3:
        return (1 / maximum(self.mass, DUST)) * self.moment

    @property
    def velocity(self) -> Vec3:
        return (1 / maximum(self.mass, DUST)) * self.momentum


def subtree_matter(world: World) -> Array[Matter]:
    """Of each body and all that hangs on it."""
    kinematics, totals = world.kinematics, scratch(Matter, "nbody")
    totals.clear()
    for body in loop(1, argument("nbody"), reverse=True):
        rigid, mass = world.rigid_bodies.of_body[body], world.parameters["body_mass"][body]
        mass += DUST
        arm = kinematics.arm(body, world.parameters["body_com"][body])
        velocity = kinematics.velocity[rigid].at(arm).linear
        totals.add(body, Matter(mass, mass * (kinematics.position[rigid] + arm), mass * velocity))
        totals.add(table("body_parent", Index)[body], totals[body])
    return totals


def _subtrees(world: World) -> Readings:
    totals = subtree_matter(world)
    for field in ("position", "velocity"):
        for mount in mounts(f"subtree_{field}"):
            yield from mount.reads(getattr(totals[mount.target], field))


# Each reader, with the types that it reads.
READERS = {
    _joints: {"joint_position", "joint_velocity"},
    _tendons: {"tendon_length", "tendon_velocity"},
    _frames: set(_OF_FRAMES),
    _subtrees: {"subtree_position", "subtree_velocity"},
}
