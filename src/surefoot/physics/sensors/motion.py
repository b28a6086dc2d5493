"""The sensors that read one state."""

from collections.abc import Callable, Iterable

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    loop,
    scratch,
    table,
    where,
    zero,
)
from surefoot.model.types import CONVEX_SENSORS
from surefoot.physics.energy import add_energy
from surefoot.physics.jacobians.tendons import Tendons
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.sensors import actuators, distances, limits, zones
from surefoot.physics.sensors.cameras import Sites
from surefoot.physics.sensors.mounts import Frame, Readings, mounts
from surefoot.physics.sensors.subtrees import subtree_matter, subtree_momenta
from surefoot.physics.vectors import HOME, ZERO, Quat, Vec3
from surefoot.physics.world import World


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
    def all_frames(frame_of: Callable[[Index], Frame]) -> Array[Frame]:
        frames = scratch(Frame, "sites_and_world")
        for site in loop(0, argument("nsite")):
            frames[site] = frame_of(site)
        frames[argument("nsite")] = Frame(HOME, ZERO, zero(Motion))
        return frames

    sensed = fixed = all_frames(Sites(world).frame)
    if world.features.has_tracking_cameras:  # MuJoCo's quaternion of a camera ignores its mode
        fixed = all_frames(lambda site: Frame.of(world, site))
    for kind, read in _OF_FRAMES.items():
        frames = fixed if kind == "rotation" else sensed
        for mount in mounts(kind) if kind in world.features.sensor_types else ():
            yield from mount.reads(read(frames[mount.target], frames[mount.reference]))


def _subtrees(world: World) -> Readings:
    totals = subtree_matter(world)
    for field in ("position", "velocity"):
        for mount in mounts(f"subtree_{field}"):
            yield from mount.reads(getattr(totals[mount.target], field))
    if "subtree_angular_momentum" in world.features.sensor_types:
        momenta = subtree_momenta(world)
        for mount in mounts("subtree_angular_momentum"):
            origin = world.kinematics.position[world.rigid_bodies.of_body[mount.target]]
            arm = origin - totals[mount.target].position
            yield from mount.reads(momenta[mount.target].acting_at(arm).angular)
    if "subtree_inside" in world.features.sensor_types:
        for mount in mounts("subtree_inside"):
            yield mount.start, _inside(world, mount.reference, totals[mount.target].position)


def _energies(world: World) -> Readings:
    for kind, shares in (("kinetic_energy", (1, 0)), ("potential_energy", (0, 1))):
        if kind not in world.features.sensor_types:
            continue
        (total := scratch(Real)).clear()
        add_energy(world, total, *shares)
        # MuJoCo counts the weight of what is static, and not the motion of a mocap body.
        inertia, velocity = world.kinematics.inertia, world.kinematics.velocity
        total.add(0, -shares[1] * inertia[0].moment.dot(world.parameters["gravity"][0]))
        for rigid in loop(1, argument("nmocap") + 1):
            total.add(0, -shares[0] * inertia[rigid].along(velocity[rigid]) / 2)
        for mount in mounts(kind):
            yield mount.start, total[0]


def _inside(world: World, site: Index, point: Vec3) -> Real:
    return where(zones.holds(site, Frame.of(world, site), point), 1, 0)


def _others_on_sites(world: World) -> Readings:
    sites, types = Sites(world), world.features.sensor_types
    for mount in mounts("magnetometer") if "magnetometer" in types else ():
        field = world.parameters["sensor_magnetic"][mount.sensor]
        yield from mount.reads(sites.frame(mount.target).own(field))
    for mount in mounts("inside") if "inside" in types else ():
        yield mount.start, _inside(world, mount.reference, sites.frame(mount.target).pose.position)
    for mount in mounts("projection") if "projection" in types else ():
        yield from mount.reads(sites.project(mount.target, mount.reference))


# Each reader, with the types that it reads.
READERS = {
    _joints: {"joint_position", "joint_velocity"},
    _tendons: {"tendon_length", "tendon_velocity"},
    _frames: set(_OF_FRAMES),
    _subtrees: {f"subtree_{x}" for x in ("position", "velocity", "angular_momentum", "inside")},
    _others_on_sites: {"magnetometer", "inside", "projection"},
    actuators.motions: actuators.OF_MOTION,
    limits.motions: limits.OF_MOTION,
    _energies: {"potential_energy", "kinetic_energy"},
    distances.readings: set(CONVEX_SENSORS),
}
