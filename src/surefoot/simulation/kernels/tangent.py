"""The kernel that takes a tangent through a stretch of recorded controls."""

from typing import Any

from surefoot.compiler import Array, Index, Mask, Stage, branch, loop, tangent, when, where
from surefoot.runtime.arguments import Batch, ByName, Integer, at_step
from surefoot.runtime.records import StepArguments
from surefoot.simulation.calls import Stepwise
from surefoot.simulation.kernels.control import Control, ControlArguments, Recipe
from surefoot.simulation.kernels.forward import read_counter
from surefoot.simulation.kernels.passes import TangentPass
from surefoot.simulation.state import MOTION


class TangentArguments(StepArguments):
    """All arrays but `controls` and `unsolved` hold tangents."""

    controls: ControlArguments
    start: ByName  # of the state before the stretch
    time: Batch  # every control's moves with the first
    inputs: Stepwise
    parameters: ByName
    final: ByName
    keeps_path: Integer
    series: ByName  # as in the forward kernel
    unsolved: Batch  # 1 where a solve for the tangent did not converge


def carry_tangents(args: TangentArguments, recipe: Recipe, by_parameters: bool) -> None:
    control = Control(recipe, args.controls)
    run = TangentPass(control.step, args)
    parameters = control.parameters if by_parameters else {}
    for name, array in parameters.items():
        tangent(array).copy_from(args.parameters[name])
    set_up = Stage(control.step.set_up)
    set_up.push_forward(parameters.values())
    given = [*control.inputs.values(), *set_up.dependents(parameters.values())]
    if recipe.functions:
        tangent(control.time).copy_from(args.time)
        given.append(control.time)
    for name in MOTION:
        tangent(control.world.state[name]).copy_from(args.start[name])

    for t in loop(0, args.controls.count):
        _carry_through_control(args, control, run, given, t)

    for name in MOTION:
        tangent(control.world.state[name]).copy_to(args.final[name])
    args.unsolved[0] = run.unsolved.get()


def _carry_through_control(
    args: TangentArguments, control: Control, run: TangentPass, given: list[Array[Any]], t: Index
) -> None:
    active = t.to_real() < read_counter(args, "controls")

    def report(name: str, values: Array[Any]) -> None:
        for k in values.each():
            at_step(args.series[name], t)[k] = where(active, tangent(values).flat[k], 0)

    for name, array in control.inputs.items():
        tangent(array).copy_from(at_step(getattr(args.inputs, name), t))
    push_through_control(control, run, given, t, active)
    for name, output in control.outputs.items():
        report(name, output.values)
    with branch(args.keeps_path > 0):
        for name in MOTION:
            report(name, control.world.state[name])


def push_through_control(
    control: Control, run: TangentPass, given: list[Array[Any]], t: Index, active: Mask
) -> None:
    """From the tangents of the state and of `given`, to those of the next state and the outputs."""
    inputs = [*given, control.world.ctrl]
    control.read(t)
    run.go_to_start_of(t)
    deciding = control.decide()
    with when(active):
        run.note_unsolved(deciding.push_forward([*control.motion, *given]))

    for output in control.outputs.values():
        tangent(output.values).clear()
    if not control.is_instant:
        held, upcoming, holding = control.world.held, control.step.upcoming, Stage(control.hold)
        with when(active):
            holding.push_forward([*control.motion, *given])
        run.redo_steps(t, active, [*inputs, held, upcoming], control.observe)
        with when(active):
            tangent(held).copy_from(tangent(upcoming))
    if control.has_measures:
        run.go_to_start_of(t + 1)
        measuring = control.measure(t)
        with when(active):
            run.note_unsolved(measuring.push_forward([*control.motion, *inputs]))
