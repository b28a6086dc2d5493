"""The kernel that takes a gradient through a stretch of recorded controls."""

from collections.abc import Iterable
from typing import Any

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Stage,
    adjoint,
    argument,
    batch,
    branch,
    index,
    kept,
    loop,
    when,
)
from surefoot.compiler.ir import Buffer
from surefoot.simulation.kernels.advance import Retreat
from surefoot.simulation.kernels.control import Control, Recipe
from surefoot.simulation.state import MOTION


def backward(recipe: Recipe, by_parameters: bool) -> list[Buffer]:
    """Trace the kernel. Returns the buffers whose adjoints it carries from stretch to stretch."""
    return _Backward(recipe, by_parameters).run()


class _Backward:
    def __init__(self, recipe: Recipe, by_parameters: bool) -> None:
        self._control = control = Control(recipe)
        self._retreat = Retreat(control.step)
        self._state = {name: control.world.state[name] for name in MOTION}
        # Every control's time moves with the first, so their adjoints add up.
        self._time = {"time": control.time} if recipe.functions else {}
        self._parameters = control.parameters if by_parameters else {}
        self._set_up = Stage(control.step.set_up)
        self._constants = self._set_up.dependents(self._parameters.values())

    def run(self) -> list[Buffer]:
        # Carrying the sums on, instead of adding up each stretch's, makes the bits independent of
        # where the stretches end.
        with branch(argument("is_last") < 1):
            for total, start in self._carried():
                total.copy_from(kept("carried", Real), start)
        for name, array in (self._state | self._time).items():
            adjoint(array).copy_from(batch(f"grad.{name}"))

        for t in loop(0, argument("controls"), reverse=True):
            self._pull_back_control(t, active=t.to_real() < batch("tally")[2])

        for name, array in (self._state | self._time).items():
            adjoint(array).copy_to(batch(f"grad.{name}"))
        batch("unsolved")[0] = self._retreat.unsolved.get()
        with branch(argument("is_first") < 1):
            for total, start in self._carried():
                total.copy_to(kept("carried", Real), start)
        with branch(argument("is_first") > 0):
            self._set_up.pull_back(self._parameters.values())
            for name, array in self._parameters.items():
                with branch(argument(f"wants.{name}") > 0):
                    adjoint(array).copy_to(batch(f"grad.params.{name}"))
        return [array.buffer for array in self._constants]

    def _carried(self) -> Iterable[tuple[Array[Any], Index]]:
        start = index(0)
        for array in self._constants:
            yield adjoint(array), start
            start += array.size

    def _pull_back_control(self, t: Index, active: Mask) -> None:
        control, retreat = self._control, self._retreat
        given = [*control.inputs.values(), *self._constants, *self._time.values()]
        inputs = [*given, control.world.ctrl]

        control.read(t)
        retreat.go_to_start_of(t)
        control.decide()
        with when(active):
            with branch(argument("has_path_seeds") > 0):
                for name, array in self._state.items():
                    adjoint(array).add_from(batch(f"seed.{name}", t))
            for name, output in control.outputs.items():
                adjoint(output.values).copy_from(batch(f"seed.{name}", t))
        if control.has_measures:
            retreat.go_to_start_of(t + 1)
            self._pull_back(Stage(lambda: control.measure(t)), active, inputs)

        retreat.undo_steps(t, active, inputs, control.observe)
        self._pull_back(Stage(control.decide), active, given)
        for name, array in control.inputs.items():
            adjoint(array).copy_to(batch(f"grad.{name}", t))
            adjoint(array).clear()

    def _pull_back(self, stage: Stage, active: Mask, inputs: list[Array[Any]]) -> None:
        with when(active):
            stage.pull_back([*self._state.values(), *inputs])
