"""The kernel that takes a gradient through a stretch of recorded controls."""

from collections.abc import Iterable
from typing import Any

from surefoot.compiler import Array, Index, Mask, Stage, adjoint, branch, index, loop, when
from surefoot.compiler.ir import Buffer
from surefoot.runtime.arguments import Batch, ByName, Integer, KeptReals, Wanted, at_step
from surefoot.runtime.records import StepArguments
from surefoot.simulation.calls import Stepwise
from surefoot.simulation.kernels.control import Control, ControlArguments, Recipe
from surefoot.simulation.kernels.forward import RolloutCounters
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
    return _Backward(args, recipe, by_parameters).run()


class _Backward:
    def __init__(self, args: BackwardArguments, recipe: Recipe, by_parameters: bool) -> None:
        self._args, self._control = args, (control := Control(recipe, args.controls))
        self._pass = BackwardPass(control.step, args)
        # Every control's time moves with the first, so their adjoints add up.
        self._time = [control.time] if recipe.functions else []
        self._parameters = control.parameters if by_parameters else {}
        self._set_up = Stage(control.step.set_up)
        self._constants = self._set_up.dependents(self._parameters.values())

    def run(self) -> list[Buffer]:
        args, state = self._args, [*self._control.motion, *self._time]
        gradients = list(zip(state, [*args.grad_state[:3], args.grad_time], strict=False))
        # Carrying the sums on, instead of adding up each stretch's, makes the bits independent of
        # where the stretches end.
        with branch(args.is_last < 1):
            for total, start in self._carried():
                total.copy_from(args.carried, start)
        for array, gradient in gradients:
            adjoint(array).copy_from(gradient)

        for t in loop(0, args.controls.count, reverse=True):
            self._pull_back_control(t, t.to_real() < RolloutCounters(args.counters).controls)

        for array, gradient in gradients:
            adjoint(array).copy_to(gradient)
        args.unsolved[0] = self._pass.unsolved.get()
        with branch(args.is_first < 1):
            for total, start in self._carried():
                total.copy_to(args.carried, start)
        with branch(args.is_first > 0):
            self._set_up.pull_back(self._parameters.values())
            for name, array in self._parameters.items():
                args.grad_params.write(name, adjoint(array))
        return [array.buffer for array in self._constants]

    def _carried(self) -> Iterable[tuple[Array[Any], Index]]:
        start = index(0)
        for array in self._constants:
            yield adjoint(array), start
            start += array.size

    def _pull_back_control(self, t: Index, active: Mask) -> None:
        args, control = self._args, self._control
        given = [*control.inputs, *self._constants, *self._time]
        inputs = [*given, control.world.ctrl]

        control.read(t)
        self._pass.go_to_start_of(t)
        control.decide()
        with when(active):
            with branch(args.has_path_seeds > 0):
                for name in MOTION:
                    adjoint(control.world.state[name]).add_from(at_step(args.seeds[name], t))
            for name, output in control.outputs.items():
                adjoint(output.values).copy_from(at_step(args.seeds[name], t))
        if control.has_measures:
            self._pass.go_to_start_of(t + 1)
            self._pull_back(Stage(lambda: control.measure(t)), active, inputs)

        self._pass.undo_steps(t, active, inputs, control.observe)
        self._pull_back(Stage(control.decide), active, given)
        for array, gradient in zip(control.inputs, args.grad_inputs, strict=False):
            adjoint(array).copy_to(at_step(gradient, t))
            adjoint(array).clear()

    def _pull_back(self, stage: Stage, active: Mask, inputs: list[Array[Any]]) -> None:
        with when(active):
            stage.pull_back([*self._control.motion, *inputs])
