"""The sensors that read what happened in a part. Each gives an impulse, or a change in velocity."""

from surefoot.compiler import Array, Index, Real, argument, lookup, loop, scratch, table
from surefoot.physics.dynamics import Dynamics
from surefoot.physics.outputs.forces import actuator_impulses
from surefoot.physics.outputs.mounts import Frame, Readings, if_there_are, mounts
from surefoot.physics.outputs.touch_sensors import touches
from surefoot.physics.spatial import Force
from surefoot.physics.step import Step
from surefoot.physics.vectors import Vec3


def _actuators(step: Step) -> Readings:
    with if_there_are("actuator_force"):
        impulses = scratch(Real, "nu")
        for actuator, impulse in actuator_impulses(step):
            impulses[actuator] = impulse
        for mount in mounts("actuator_force"):
            yield mount.start, impulses[mount.target]


def _inertial(step: Step) -> Readings:
    with if_there_are("accelerometer", "force", "torque"):
        world, h = step.world, step.world.clock.h
        dynamics = Dynamics(world.kinematics, world.parameters)
        dynamics.begin(world.dv, h)
        for mount in mounts("accelerometer"):
            frame, segment = Frame.of(world, mount.target), _segment(step, mount.target)
            spin, gain = dynamics.spin[segment], dynamics.gain[segment].at(frame.arm).linear
            felt = spin.cross(spin.cross(frame.arm)) - world.parameters["gravity"][0]
            yield from mount.reads(frame.own(gain + h * felt))
        with if_there_are("force", "torque"):
            carried = _carried(step, dynamics)
            for kind, part in (("force", "linear"), ("torque", "angular")):
                for mount in mounts(kind):
                    frame, body = (
                        Frame.of(world, mount.target),
                        table("site_body", Index)[mount.target],
                    )
                    yield from mount.reads(
                        frame.own(getattr(carried[body].acting_at(-frame.arm), part))
                    )


def _carried(step: Step, dynamics: Dynamics) -> Array[Force]:
    """What each body gets from its parent, about its segment's origin."""
    world, kinematics, segment_of = step.world, step.world.kinematics, step.world.segments.of_body
    origins, outside = lookup(Vec3, "nbody"), lookup(Force, "nbody")
    outside.clear()
    for body in loop(0, argument("nbody")):
        origins[body] = kinematics.position[segment_of[body]]
    for cost in step.costs:
        for load in cost.loads(dynamics.change):
            outside.add(load.body, load.impulse.acting_at(load.point - origins[load.body]))
    carried = scratch(Force, "nbody")
    carried.clear()
    for body in loop(1, argument("nbody"), reverse=True):
        segment, parent = segment_of[body], table("body_parent", Index)[body]
        inertia = world.segments.body_inertia[body].rotated(kinematics.orientation[segment])
        needed = dynamics.needed(
            inertia, dynamics.gain[segment], dynamics.spin[segment], world.clock.h
        )
        carried.add(body, needed + -1.0 * outside[body])
        carried.add(parent, carried[body].acting_at(origins[body] - origins[parent]))
    return carried


def _segment(step: Step, site: Index) -> Index:
    return step.world.segments.of_body[table("site_body", Index)[site]]


READERS = _actuators, touches, _inertial
TYPES = "actuator_force", "touch", "accelerometer", "force", "torque"
