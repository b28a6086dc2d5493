"""How a control's `mocap` and `active` change what the state holds."""

from dataclasses import replace

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Variable,
    argument,
    detach,
    function,
    loop,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.physics.held import (
    LATCH,
    MOCAP_SIZE,
    MocapBody,
    Switch,
    mocap_bodies,
    read_switch,
    write_switch,
)
from surefoot.physics.jacobians.rows import equalities
from surefoot.physics.state import LARGEST_VALUE
from surefoot.physics.vectors import ZERO, Pose
from surefoot.physics.world import World


@function
def move_mocap(world: World, targets: Array[Pose] | None, upcoming: Array[Real]) -> None:
    """Write to `upcoming` each mocap body's target, and the velocity that reaches it in a control.

    Without `targets` they stay where they are.
    """
    duration = argument("substeps").to_real() * table("dt", Real)[0]
    for body in loop(0, argument("nmocap")):
        start = mocap_bodies(world.held)[body].pose
        own = MocapBody(start, ZERO, ZERO)
        if targets:
            end = targets[body]
            turn = (end.rotation.normalised() * start.rotation.normalised().inverse).log()
            own = MocapBody(
                end, (1 / duration) * (end.position - start.position), (1 / duration) * turn
            )
        mocap_bodies(upcoming)[body] = own


@function
def switch(world: World, active: Array[Real] | None, upcoming: Array[Real]) -> None:
    """Write to `upcoming` the constraints' switches: `active`, or else the state's own.

    A connect or weld that is newly asked to latch records its bodies' present relative pose.
    """
    found = scratch(Switch, "nconstraint")
    for constraint in loop(0, argument("nconstraint")):
        own = read_switch(world.held, constraint)
        own.active = detach(active[constraint] if active else own.active)
        found[constraint] = where(
            own.active == LATCH, own, replace(zero(Switch), active=own.active)
        )
        write_switch(upcoming, constraint, found[constraint])
    if not world.features.joins_bodies:
        return
    waiting = scratch(Real)
    waiting.clear()
    for _, equality in equalities("body"):
        waiting.add(0, where(_needs_latch(found[equality.constraint]), 1, 0))
    with when(waiting[0] > 0):
        kinematics = world.at(world.coordinates).kinematics
        kinematics.update()
        first_anchors = world.parameters["constraint_first_anchor"]
        for _, equality in equalities("body"):
            with when(_needs_latch(own := found[equality.constraint])):
                first, second = map(kinematics.body_pose, (equality.first, equality.second))
                point = first.apply(first_anchors[equality.constraint])
                anchor = second.rotation.matrix.transposed @ (point - second.position)
                latched = Switch(own.active, anchor, first.rotation.inverse * second.rotation)
                write_switch(upcoming, equality.constraint, latched)


def is_usable(held: Array[Real], among: Mask) -> Mask:
    """The worlds of `among` whose numbers are finite, with no zero quaternion or unknown switch."""
    usable = Variable(among)
    for k in loop(0, argument("nheld")):
        usable.set(usable.get() & (abs(held[k]) < LARGEST_VALUE))
    for body in loop(0, argument("nmocap")):
        w, x, y, z = (abs(held[body * MOCAP_SIZE + k]) > 1e-15 for k in range(3, 7))
        usable.set(usable.get() & (w | x | y | z))
    for constraint in loop(0, argument("nconstraint")):
        active = read_switch(held, constraint).active
        usable.set(usable.get() & ((active == 0) | (active == 1) | (active == LATCH)))
    return usable.get()


def _needs_latch(own: Switch) -> Mask:
    return (own.active == LATCH) & ~own.has_latched
