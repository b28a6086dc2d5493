"""The sensors that read what happened in a part. Each gives an impulse, or a change in velocity."""

from surefoot.compiler import Array, Index, argument, lookup, loop, scratch, table
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.spatial import Force, Motion, point_bias
from surefoot.physics.part import Solution
from surefoot.physics.sensors import actuators, contacts, limits, tactile
from surefoot.physics.sensors.cameras import Sites
from surefoot.physics.sensors.mounts import Frame, Readings, mounts
from surefoot.physics.sensors.touch import touches
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World


def _inertial(world: World, solution: Solution) -> Readings:
    kinematics, h, dynamics = solution.kinematics, solution.h, solution.part.placement.dynamics
    balance, body_of = dynamics.balance(solution.dv, h), table("site_body", Index)
    sites, types = Sites(world, kinematics), world.features.sensor_types

    def gain(site: Index, frame: Frame) -> Motion:
        """What the part adds to a site's velocity, less what gravity would."""
        rigid = world.rigid_bodies.of_body[body_of[site]]
        before = point_bias(kinematics.velocity[rigid].angular, dynamics.bias[rigid], frame.arm)
        after = point_bias(balance.spin[rigid], balance.bias[rigid], frame.arm)
        felt = 0.5 * (before + after) - world.parameters["gravity"][0]
        change = balance.change[rigid]
        change = change + dynamics.jump[rigid] if dynamics.jump else change
        turning = (0.5 * h) * (dynamics.bias[rigid].angular + balance.bias[rigid].angular)
        return Motion(change.angular + turning, change.at(frame.arm).linear + h * felt)

    for mount in mounts("accelerometer"):
        frame = Frame.of(world, mount.target, kinematics)
        yield from mount.reads(frame.own(gain(mount.target, frame).linear))
    for part in ("linear", "angular"):
        for mount in mounts(f"{part}_acceleration") if f"{part}_acceleration" in types else ():
            yield from mount.reads(getattr(gain(mount.target, sites.frame(mount.target)), part))
    if types & {"force", "torque"}:
        carried = _joint_impulses(world, solution, balance)
        for kind, part in (("force", "linear"), ("torque", "angular")):
            for mount in mounts(kind):
                frame = Frame.of(world, mount.target, kinematics)
                at_site = carried[body_of[mount.target]].acting_at(-frame.arm)
                yield from mount.reads(frame.own(getattr(at_site, part)))


def _joint_impulses(world: World, solution: Solution, balance: Balance) -> Array[Force]:
    """The impulse that each body gets from its parent, about its rigid body's origin."""
    kinematics, rigid_of = solution.kinematics, world.rigid_bodies.of_body
    origins, outside = lookup(Vec3, "nbody"), lookup(Force, "nbody")
    outside.clear()
    for body in loop(0, argument("nbody")):
        origins[body] = kinematics.position[rigid_of[body]]
    for load in solution.loads():
        outside.add(load.body, load.impulse.acting_at(load.point - origins[load.body]))
    carried = scratch(Force, "nbody")
    carried.clear()
    for body in loop(1, argument("nbody"), reverse=True):
        rigid, parent = rigid_of[body], table("body_parent", Index)[body]
        inertia = world.rigid_bodies.body_inertia[body].rotated(kinematics.orientation[rigid])
        needed = solution.part.placement.dynamics.needed(inertia, rigid, balance, solution.h)
        carried.add(body, needed + -1.0 * outside[body])
        carried.add(parent, carried[body].acting_at(origins[body] - origins[parent]))
    return carried


# Each reader, with the types that it reads.
READERS = {
    actuators.impulses: actuators.OF_FORCE,
    touches: {"touch"},
    limits.impulses: limits.OF_FORCE,
    _inertial: {"accelerometer", "linear_acceleration", "angular_acceleration", "force", "torque"},
}
# These give values and not impulses. Each part overwrites the last, so the final part's remain.
LATEST_READERS = {contacts.readings: {"contact"}, tactile.readings: {"tactile"}}
TYPES = set().union(*READERS.values(), *LATEST_READERS.values())
