"""The kernel that takes a gradient through a stretch of recorded controls."""

from collections.abc import Iterable
from typing import Any

from surefoot.compiler import Array, Index, Stage, adjoint, branch, index, loop, when
from surefoot.compiler.ir import Buffer
from surefoot.runtime.arguments import Batch, ByName, Integer, KeptReals, Wanted, at_step
from surefoot.runtime.records import StepArguments
from surefoot.simulation.calls import Stepwise
from surefoot.simulation.kernels.control import Control, ControlArguments, Recipe
from surefoot.simulation.kernels.forward import read_counter
from surefoot.simulation.kernels.passes import BackwardPass
from surefoot.simulation.state import MOTION, StateArrays


class BackwardArguments(StepArguments):
    controls: ControlArguments
    is_first: Integer  # of the rollout's stretches
    is_last: Integer
    has_path_seeds: Integer
    seeds: ByName  # the loss's derivatives by the forward kernel's `series`
    grad_state: StateArrays  # by the stretch's last state before the launch, and its first after
    grad_time: Batch  # likewise
    grad_inputs: Stepwise
    grad_params: Wanted
    carried: KeptReals  # the unfinished sums for `grad_params`
    unsolved: Batch  # 1 where a solve for the gradient did not converge


def backward(args: BackwardArguments, recipe: Recipe, by_parameters: bool) -> list[Buffer]:
    """Trace the kernel. Returns the buffers whose adjoints it carries from stretch to stretch."""
    control = Control(recipe, args.controls)
    run = BackwardPass(control.step, args)
    # Every control's time moves with the first, so their adjoints add up.
    time = [control.time] if recipe.functions else []
    parameters = control.parameters if by_parameters else {}
    set_up = Stage(control.step.set_up)
    constants = set_up.dependents(parameters.values())
    state = [*control.motion, *time]
    gradients = list(zip(state, [*args.grad_state[: len(MOTION)], args.grad_time], strict=False))
    # Carrying the sums on, instead of adding up each stretch's, makes the bits independent of
    # where the stretches end.
    with branch(args.is_last < 1):
        for total, start in _end_to_end(constants):
            total.copy_from(args.carried, start)
    for array, gradient in gradients:
        adjoint(array).copy_from(gradient)

    given = [*control.inputs.values(), *constants, *time]
    for t in loop(0, args.controls.count, reverse=True):
        _pull_back_control(args, control, run, given, t)

    for array, gradient in gradients:
        adjoint(array).copy_to(gradient)
    args.unsolved[0] = run.unsolved.get()
    with branch(args.is_first < 1):
        for total, start in _end_to_end(constants):
            total.copy_to(args.carried, start)
    with branch(args.is_first > 0):
        set_up.pull_back(parameters.values())
        for name, array in parameters.items():
            args.grad_params.write(name, adjoint(array))
    return [array.buffer for array in constants]


def _end_to_end(arrays: Iterable[Array[Any]]) -> Iterable[tuple[Array[Any], Index]]:
    """The adjoint of each array, and where it starts in `carried`."""
    start = index(0)
    for array in arrays:
        yield adjoint(array), start
        start += array.size


def _pull_back_control(
    args: BackwardArguments, control: Control, run: BackwardPass, given: list[Array[Any]], t: Index
) -> None:
    active = t.to_real() < read_counter(args, "controls")
    inputs = [*given, control.world.ctrl]
    control.read(t)
    run.go_to_start_of(t)
    control.decide()
    control.hold()
    with when(active):
        with branch(args.has_path_seeds > 0):
            for name in MOTION:
                adjoint(control.world.state[name]).add_from(at_step(args.seeds[name], t))
        for name, output in control.outputs.items():
            adjoint(output.values).copy_from(at_step(args.seeds[name], t))
    if control.has_measures:
        run.go_to_start_of(t + 1)
        measuring = control.measure(t)
        with when(active):
            run.note_unsolved(measuring.pull_back([*control.motion, *inputs]))

    if not control.is_instant:
        held, upcoming = control.world.held, control.step.upcoming
        with when(active):
            adjoint(upcoming).copy_from(adjoint(held))
            adjoint(held).clear()
        run.undo_steps(t, active, [*inputs, held, upcoming], control.observe)
        holding = Stage(control.hold)
        with when(active):
            holding.pull_back([*control.motion, *given])
    deciding = control.decide()
    with when(active):
        run.note_unsolved(deciding.pull_back([*control.motion, *given]))
    for name, array in control.inputs.items():
        adjoint(array).copy_to(at_step(getattr(args.grad_inputs, name), t))
        adjoint(array).clear()
