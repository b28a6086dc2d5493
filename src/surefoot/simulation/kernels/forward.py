"""The kernel that simulates. It is the same code whether or not it records."""

import math
from typing import Any, NamedTuple

from surefoot.compiler import Index, Real, Variable, branch, loop, real, where
from surefoot.physics.state import all_within
from surefoot.runtime.arguments import Batch, ByName, Integer, at_step
from surefoot.runtime.records import StepArguments
from surefoot.runtime.status import Status
from surefoot.simulation.kernels.control import Control, ControlArguments, Recipe
from surefoot.simulation.kernels.passes import ForwardPass
from surefoot.simulation.state import MOTION, StateArrays


class RolloutCounters(NamedTuple):
    status: Any  # the world's `Status` flags
    steps: Any  # that the world finished
    controls: Any  # likewise
    records: Any  # how many its block made, even if they did not fit


def read_counter(args: StepArguments, name: str) -> Real:
    """Inside a kernel: one of the `RolloutCounters` that the forward pass reported."""
    return args.counters[RolloutCounters._fields.index(name)]


class ForwardArguments(StepArguments):
    controls: ControlArguments
    is_set_up: Integer  # whether the last launch left these parameters in the working memory
    status: Batch  # at the start
    start: StateArrays
    final: StateArrays
    keeps_path: Integer
    series: ByName  # after each control: the outputs, and the state if the path is kept


def forward(args: ForwardArguments, recipe: Recipe) -> None:
    """`simulate` without its result, which `trace_kernel` would take for buffers to carry."""
    simulate(args, recipe)


def simulate(args: ForwardArguments, recipe: Recipe) -> Control:
    # `control` holds only arrays, so it outlives the branch, with what the last launch left there.
    with branch(args.is_set_up.equals(0)):
        control = Control(recipe, args.controls)
        control.step.set_up()
    run, controls_done = ForwardPass(control.step, args, args.status[0]), Variable(real(0))
    args.start.copy_into(control.world)
    run.start()
    for t in loop(0, args.controls.count):
        run.mark(t)
        control.read(t)
        deciding = control.decide()
        control.hold()
        run.flag(deciding.overflowed, Status.TOO_MANY_CONTACTS)
        run.flag(~control.are_inputs_usable(run.is_healthy), Status.BAD_CONTROL)
        run.flag(deciding.diverged, Status.DIVERGED)
        for output in control.outputs.values():
            output.values.clear()
        if not recipe.is_instant:
            run.take_steps(control.observe)
        _report(args, control, run, t)
        controls_done.add(where(run.is_healthy, 1, 0))
    run.finish(args.controls.count)
    for array, final in zip(StateArrays(**run.last_healthy), args.final, strict=True):
        array.copy_to(final)
    records = run.record_count.get().to_real()
    args.report(
        RolloutCounters(run.status.get(), run.steps_done.get(), controls_done.get(), records)
    )
    return control


def _report(args: ForwardArguments, control: Control, run: ForwardPass, t: Index) -> None:
    run.flag_unsolved(control.measure(t))
    for output in control.outputs.values():
        run.flag(~all_within(output.values, run.is_healthy, math.inf), Status.BAD_OUTPUT)
    is_healthy = run.is_healthy
    for name, output in control.outputs.items():
        for k in output.values.each():
            value = output.values.flat[k]
            is_shown = abs(value) < math.inf if output.is_of_state else is_healthy
            at_step(args.series[name], t)[k] = where(is_shown, value, 0)
    with branch(args.keeps_path > 0):
        for name in MOTION:
            run.last_healthy[name].copy_to(at_step(args.series[name], t))
