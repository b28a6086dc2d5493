"""The sensors on the limits of joints and tendons. Each reads zero within its limits."""

from collections.abc import Iterator

import numpy as np

from surefoot.compiler import Array, Index, Real, branch, maximum, minimum, scratch, table, where
from surefoot.physics.forces.limits import Limits
from surefoot.physics.jacobians.tendons import Tendons
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.part import Solution
from surefoot.physics.sensors.mounts import Mount, Readings, mounts
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World

OF_MOTION = {f"{x}_limit_{y}" for x in ("joint", "tendon") for y in ("position", "velocity")}
OF_FORCE = {"joint_limit_force", "tendon_limit_force"}
_FAR = 1e12  # rad or m: no limit at all


def tables(layout: Layout) -> Tables:
    return {"joint_is_ball": (np.array(layout.model.joint_types, str) == "ball").astype(np.int64)}


def motions(world: World) -> Readings:
    types = world.features.sensor_types & OF_MOTION
    if any(kind.startswith("joint") for kind in types):
        world.kinematics.measure_errors(None, positions := scratch(Real, "nv"))
        for number, quantity in enumerate(("position", "velocity")):
            for mount in mounts(f"joint_limit_{quantity}"):
                for values in _of_joint(world, positions, mount):
                    yield mount.start, values[number]
    if any(kind.startswith("tendon") for kind in types):
        tendons = Tendons(world, world.kinematics)
        lengths, rates = tendons.lengths, tendons.rates()
        for number, quantity in enumerate(("position", "velocity")):
            for mount in mounts(f"tendon_limit_{quantity}"):
                own = mount.target
                yield mount.start, _past(world, "tendon", own, lengths[own], rates[own])[number]


def _of_joint(world: World, positions: Array[Real], mount: Mount) -> Iterator[tuple[Real, Real]]:
    dof, v = table("joint_first_dof", Index)[mount.target], world.kinematics.v
    is_ball = table("joint_is_ball", Index)[mount.target] > 0
    with branch(~is_ball):
        yield _past(world, "joint", dof, positions[dof], v[dof])
    if "ball" in world.features.joint_types:
        with branch(is_ball):
            turn = Vec3.at(positions, dof)
            room = minimum(world.parameters["joint_upper"][dof], _FAR) - turn.length
            yield minimum(room, 0), where(room < 0, -turn.normalised().dot(Vec3.at(v, dof)), 0)


def _past(world: World, owner: str, row: Index, position: Real, rate: Real) -> tuple[Real, Real]:
    """The distance to a limit, which is negative beyond it and 0 within, and its rate."""
    above = position - maximum(world.parameters[f"{owner}_lower"][row], -_FAR)
    below = minimum(world.parameters[f"{owner}_upper"][row], _FAR) - position
    return minimum(minimum(above, below), 0), where(above < 0, rate, where(below < 0, -rate, 0))


def impulses(world: World, solution: Solution) -> Readings:
    types = world.features.sensor_types
    found = {"joint": scratch(Real, "nv"), "tendon": scratch(Real, "ntendon")}
    for array in found.values():
        array.clear()
    for stops in solution.part.forces.constraining:
        if isinstance(stops, Limits) and f"{stops.owner}_limit_force" in types:
            for entry, impulse in stops.own_impulses(solution.dv):
                found[stops.owner].add(entry, abs(impulse))
    for mount in mounts("joint_limit_force"):
        yield mount.start, found["joint"][table("joint_first_dof", Index)[mount.target]]
    for mount in mounts("tendon_limit_force"):
        yield mount.start, found["tendon"][mount.target]
