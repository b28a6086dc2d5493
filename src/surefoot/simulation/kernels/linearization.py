"""The kernel that takes one control, and then pushes some columns of its Jacobian through it."""

from collections.abc import Iterator
from typing import Any

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    branch,
    index,
    loop,
    most,
    real,
    tangent,
    where,
)
from surefoot.physics.multibody.joints import Ball, Joint
from surefoot.physics.vectors import Quat, Vec3
from surefoot.runtime.arguments import Batch, Integer, at_step
from surefoot.runtime.status import Status
from surefoot.simulation.kernels.control import Control, Recipe
from surefoot.simulation.kernels.forward import ForwardArguments, read_counter, simulate
from surefoot.simulation.kernels.passes import TangentPass
from surefoot.simulation.kernels.tangent import push_through_control


class LinearizationArguments(ForwardArguments):
    """A world may be one of several copies, which share its columns."""

    first_column: Batch  # of (δq, δv, δact, δctrl)
    columns: Integer
    answer: Batch  # for each column: δq, δv and δact after the control, and then the outputs
    flags: Batch  # of the derivative


def linearization(args: LinearizationArguments, recipe: Recipe) -> None:
    control = simulate(args, recipe)
    run = TangentPass(control.step, args)
    active, records = read_counter(args, "controls"), read_counter(args, "records")
    # The host launches it again if the records did not fit.
    with branch(most(records) < args.recording.capacity):
        for number in loop(0, args.columns):
            run.go_to_start_of(0)
            _seed(control, args.first_column[0] + number.to_real())
            push_through_control(control, run, [control.inputs["ctrl"]], index(0), active > 0)
            run.go_to_start_of(1)
            _write(control, at_step(args.answer, number))
    args.flags[0] = run.unsolved.get() * float(Status.GRADIENT_UNSOLVED)


def _seed(control: Control, column: Real) -> None:
    """Set the inputs' tangents to the unit vector of a column of (δq, δv, δact, δctrl).

    A turn by δ adds q δ / 2 to a quaternion q.
    """

    def unit(entry: Index) -> Real:
        return where(entry.to_real() == column, 1, 0)

    q: Array[Real] = control.motion[0]
    start = argument("nv")
    tangent(control.world.held).clear()
    for joint, plain in _joints(control):
        changes = [*map(unit, joint.dofs)]
        if isinstance(joint, Ball):
            half_turn = Quat(real(0), 0.5 * Vec3(*changes[plain:]))
            changes[plain:] = _quaternion(q, joint.first_q + plain) * half_turn
        for k, change in enumerate(changes):
            tangent(q)[joint.first_q + k] = change
    for array in (*control.motion[1:3], control.inputs["ctrl"]):
        for entry in array.each():
            tangent(array)[entry] = unit(start + entry)
        start += array.size


def _write(control: Control, answer: Array[Real]) -> None:
    """Write the results' tangents as one column, with δq in the coordinates of v."""
    q: Array[Real] = control.motion[0]
    start = argument("nv")
    for joint, plain in _joints(control):
        changes = [tangent(q)[joint.first_q + k] for k in range(plain)]
        if isinstance(joint, Ball):
            own, change = (_quaternion(x, joint.first_q + plain) for x in (q, tangent(q)))
            changes.extend((2 / (own * own.inverse).w) * (own.inverse * change).vector)
        joint.write(answer, changes)
    rest: list[Array[Any]] = [*control.motion[1:3], *(x.values for x in control.outputs.values())]
    for array in rest:
        tangent(array).copy_to(answer, start)
        start += array.size


def _quaternion(q: Array[Real], first: Index) -> Quat:
    return Quat(q[first], Vec3.at(q, first + 1))


def _joints(control: Control) -> Iterator[tuple[Joint, int]]:
    """Visit each joint, with the number of its dofs that come before any quaternion."""
    for joint in control.world.kinematics.outward():
        yield joint, joint.dof_count - 3 * isinstance(joint, Ball)
