"""Take a block of worlds through the substeps of one control, and derivatives through them."""

from collections.abc import Iterator
from typing import Any

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
    index,
    leave_if_interrupted,
    leave_unless,
    loop,
    real,
    scratch,
    tangent,
    when,
    where,
)
from surefoot.physics.instant import InstantStage
from surefoot.physics.step import Observer, Step
from surefoot.runtime.records import Records, StepArguments
from surefoot.runtime.status import Status


class ForwardPass:
    def __init__(self, step: Step, args: StepArguments, status: Real) -> None:
        self._step, self._world, self._args = step, step.world, args
        self._records, self.record_count = Records(step, args.recording), Variable(index(0))
        # The state after the last whole step, which is where a flagged world stays.
        self.last_healthy = {
            n: scratch(Real, each.buffer.rows) for n, each in step.world.state.items()
        }
        self.status, self.steps_done = Variable(status), Variable(real(0))

    @property
    def is_healthy(self) -> Mask:
        return self.status.get() == 0

    def flag(self, failed: Mask, flag: Status) -> None:
        self.status.set(where(failed & self.is_healthy, float(flag), self.status.get()))

    def flag_unsolved(self, instant: InstantStage) -> None:
        self.flag(instant.overflowed, Status.TOO_MANY_CONTACTS)
        self.flag(instant.diverged, Status.DIVERGED)

    def start(self) -> None:
        """Begin from the state that the world holds."""
        self._keep_healthy_state()
        self._step.start()
        self._step.dv.clear()

    def take_steps(self, observe: Observer) -> None:
        """Run each world through the substeps at its own pace, and `observe` each part."""
        step = self._step
        steps_left, attempts = Variable(self._args.substeps.to_real()), Variable(real(0))
        for _ in loop(0, self._args.substeps * argument("max_attempts")):
            running = self.is_healthy & (steps_left.get() > 0)
            leave_unless(running.any())
            leave_if_interrupted()
            outcome = step.attempt(running)
            solution, _, accepted, diverged, overflowed = outcome
            attempts.add(where(running, 1, 0))
            with branch(accepted.any()):
                self._records.save(self.record_count.get(), accepted)
                self.record_count.set(self.record_count.get() + 1)
            with when(accepted):
                observe(solution)
                ends_step = solution.part.placement.timing.ends_step()
                step.commit(outcome)
                with when(ends_step):
                    self._keep_healthy_state()
                    steps_left.add(real(-1))
                    self.steps_done.add(real(1))
                    attempts.set(0.0)
            self.flag(overflowed, Status.TOO_MANY_CONTACTS)
            self.flag(diverged, Status.DIVERGED)
            self.flag(attempts.get() >= argument("max_attempts").to_real(), Status.STEP_BUDGET)
        if step.upcoming is not self._world.held:
            with when(self.is_healthy):
                self.last_healthy["held"].copy_from(step.upcoming)
        self._return_to_healthy_state()

    def mark(self, t: Index | int) -> None:
        """Note that the next record is the first of control `t`."""
        with branch(self._args.recording.capacity > 0):
            self._records.first[t] = self.record_count.get()

    def finish(self, controls: Index | int) -> None:
        self.mark(controls)
        self._records.save(self.record_count.get(), self.is_healthy)

    def _keep_healthy_state(self) -> None:
        for name, array in self._world.state.items():
            self.last_healthy[name].copy_from(array)

    def _return_to_healthy_state(self) -> None:
        for name, array in self._world.state.items():
            array.copy_from(self.last_healthy[name])
        self._step.start()


class _RecordedPass:
    def __init__(self, step: Step, args: StepArguments) -> None:
        self._step, self._records = step, Records(step, args.recording)
        self.unsolved = Variable(real(0))  # 1 once a solve for the derivative has not converged

    def go_to_start_of(self, t: Index | int) -> None:
        self._records.restore(self._records.first[t])

    def _parts(self, t: Index | int, active: Mask, *, reverse: bool) -> Iterator[Mask]:
        """Restore each part of control `t`, and yield the `active` worlds that accepted it."""
        first = self._records.first
        for number in loop(first[t], first[t + 1], reverse=reverse):
            leave_if_interrupted()
            accepted = self._records.restore(number) & active
            with branch(accepted.any()):
                yield accepted

    def note_unsolved(self, failed: Mask) -> None:
        self.unsolved.set(where(failed, 1, self.unsolved.get()))


class BackwardPass(_RecordedPass):
    def undo_steps(
        self, t: Index | int, active: Mask, inputs: list[Array[Any]], observe: Observer
    ) -> None:
        """Pull back through control `t`. Afterwards the state is that of its start."""
        for accepted in self._parts(t, active, reverse=True):
            self.note_unsolved(accepted & ~self._step.pull_back(accepted, inputs, observe))


class TangentPass(_RecordedPass):
    def redo_steps(
        self, t: Index | int, active: Mask, inputs: list[Array[Any]], observe: Observer
    ) -> None:
        """Push forward through control `t`. Afterwards the state is that of its last part."""
        for array in self._step.state:
            if array not in self._step.world.state.values():  # each control starts it afresh
                tangent(array).clear()
        for accepted in self._parts(t, active, reverse=False):
            self.note_unsolved(accepted & ~self._step.push_forward(accepted, inputs, observe))
