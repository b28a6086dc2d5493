"""The sensors on actuators. One on an orientation servo reads all three of its axes."""

import numpy as np

from surefoot.compiler import Index, Real, argument, branch, loop, scratch, table
from surefoot.physics.jacobians.rows import describe_rows
from surefoot.physics.jacobians.scalars import Dofs, Scalars
from surefoot.physics.jacobians.transmissions import transmission_rows
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.part import Solution
from surefoot.physics.sensors.mounts import Readings, mounts
from surefoot.physics.world import World

OF_MOTION = {"actuator_length", "actuator_velocity"}
OF_FORCE = {"actuator_force", "joint_actuator_force", "tendon_actuator_force"}


def tables(layout: Layout) -> Tables:
    model, rows = layout.model, transmission_rows(layout)
    return {
        "sensed_joint": np.where(rows < 0, model.actuator_dof, -1),
        "sensed_tendon": rows,
        "pulled_tendon": model.actuator_tendon,
    }


def motions(world: World) -> Readings:
    (mobility := scratch(Real, "nv")).clear()
    every: list[Scalars] = [dofs := Dofs(world.kinematics, mobility)]
    if world.features.has_rows:
        (bias := scratch(Motion, "nrigid")).clear()
        every.append(describe_rows(world, world.kinematics, bias, dofs, world.held))
    for scalars in every:
        for kind, values in (("length", scalars.position), ("velocity", scalars.velocity)):
            for mount in mounts(f"actuator_{kind}"):
                for k in loop(0, mount.size):
                    scalar = table(f"sensed_{scalars.owner}", Index)[mount.target + k]
                    with branch(scalar > -1):
                        gear = world.parameters["actuator_gear"][mount.target + k]
                        yield mount.start + k, gear * values[scalar]


def impulses(world: World, solution: Solution) -> Readings:
    types, actuation = world.features.sensor_types, solution.part.forces.actuation
    own = actuation.impulses(solution.dv)
    for mount in mounts("actuator_force"):
        for k in loop(0, mount.size):
            yield mount.start + k, own[mount.target + k]
    if "joint_actuator_force" in types:
        on_dofs = actuation.on_dofs(solution.dv)
        for mount in mounts("joint_actuator_force"):
            yield mount.start, on_dofs[table("joint_first_dof", Index)[mount.target]]
    if "tendon_actuator_force" in types:
        (totals := scratch(Real, "ntendon")).clear()
        for actuator in loop(0, argument("nu")):
            with branch((tendon := table("pulled_tendon", Index)[actuator]) > -1):
                totals.add(tendon, own[actuator])
        for mount in mounts("tendon_actuator_force"):
            yield mount.start, totals[mount.target]
