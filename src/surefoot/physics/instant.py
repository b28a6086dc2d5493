"""The forces and the acceleration of one instant, and the outputs that are read there."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Stage,
    Variable,
    adjoint,
    function,
    leave_unless,
    loop,
    nowhere,
    scratch,
    tangent,
    when,
)
from surefoot.physics.forces.external import Source
from surefoot.physics.holding import switch
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.outputs import Output
from surefoot.physics.part import Part, Placement, Solution
from surefoot.physics.state import all_within
from surefoot.physics.step import Observer, Step
from surefoot.physics.timestep import Horizon

_MAX_ATTEMPTS = 24  # each halves the horizon at least


class InstantSolve(Step):
    """A part that is solved at the state's own pose, and moves nothing.

    Δv over its horizon is the acceleration. Where nothing touches, that is exact.
    """

    _timing = Horizon

    def __init__(
        self, step: Step, ctrl: Array[Real] | None = None, sources: Sequence[Source] | None = None
    ) -> None:
        """It shares what `step` has set up, and by default its controls and external forces."""
        (world := copy.copy(step.world)).ctrl = ctrl or step.world.ctrl
        super().__init__(world, sources or step.sources, scratch(Real, "nheld"), set_up_by=step)
        self.state = []  # since nothing is handed on
        self.start()

    def place(self, active: Mask) -> Placement:
        """As for a step, but mocap bodies keep their velocities."""
        self.upcoming.copy_from(self.world.held)
        if self.world.features.constraint_types:
            switch(self.world, None, self.upcoming)
        return super().place(active)

    def solve(self, observe: Observer) -> tuple[Mask, Mask]:
        """Say where it is solved, and where the lists of contacts need more capacity."""
        running, solved, overflowed = Variable(~nowhere()), Variable(nowhere()), Variable(nowhere())
        for _ in loop(0, _MAX_ATTEMPTS):
            outcome = self.attempt(running.get())
            with when(outcome.accepted):
                observe(outcome.solution)
            solved.set(solved.get() | outcome.accepted)
            overflowed.set(overflowed.get() | outcome.overflowed)
            running.set(running.get() & ~(outcome.accepted | outcome.diverged | outcome.overflowed))
            leave_unless(running.get().any())
        return solved.get(), overflowed.get()

    @function
    def _finish(self, part: Part) -> tuple[Solution, list[Array[Any]]]:
        start = part.placement.coordinates
        change, v = scratch(Motion, "nrigid"), scratch(Real, "nv")
        part.placement.kinematics.propagate(self.dv, change)
        for dof in v.each():
            v[dof] = start.v[dof] + self.dv[dof]
        return Solution(part, self.dv, change, start._replace(v=v), self.world.act), []

    def _judge(self, solution: Solution, active: Mask, converged: Mask) -> Mask:
        healthy = all_within(self.dv, active & converged)
        with when(active & ~healthy):
            solution.part.placement.timing.shorten()
        return healthy


class InstantStage:
    """Computes `outputs` at the present state, and `then` whatever reads them.

    It is differentiated like a `Stage`, which cannot itself hold a solve.
    """

    def __init__(
        self,
        step: Step,
        outputs: Sequence[Output],
        then: Callable[[], object],
        new_solve: Callable[[Step], InstantSolve] = InstantSolve,
    ) -> None:
        """`then` must call the outputs' `measure`."""
        self._observers = [
            each for each in outputs if each.observes(step.world.features.sensor_types)
        ]
        self._solve = new_solve(step) if self._observers else None
        self._solved, self.overflowed = ~nowhere(), nowhere()
        for output in outputs:
            output.values.clear()
        if self._solve:
            self._solved, self.overflowed = self._solve.solve(self._observe)
        self.diverged = ~self._solved & ~self.overflowed
        self._stage = Stage(then)

    def pull_back(self, inputs: Iterable[Array[Any]]) -> Mask:
        """Returns where the solve for the gradient did not converge."""
        inputs, values = list(inputs), [each.values for each in self._observers]
        self._stage.pull_back([*inputs, *values])
        if not self._solve:
            return nowhere()
        converged = self._solve.pull_back(self._solved, inputs, self._observe)
        for array in values:
            adjoint(array).clear()
        return self._solved & ~converged

    def push_forward(self, inputs: Iterable[Array[Any]]) -> Mask:
        """Returns where the solve for the tangent did not converge."""
        inputs, values = list(inputs), [each.values for each in self._observers]
        unsolved = nowhere()
        if self._solve:
            for array in values:
                tangent(array).clear()
            unsolved = self._solved & ~self._solve.push_forward(self._solved, inputs, self._observe)
        self._stage.push_forward([*inputs, *values])
        return unsolved

    def _observe(self, solution: Solution) -> None:
        for output in self._observers:
            output.observe(solution)
