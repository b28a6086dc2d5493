"""Take a block of worlds through the substeps of one control, and a gradient back through them."""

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
    when,
    where,
)
from surefoot.physics.step import Observer, Step
from surefoot.simulation.kernels.records import Records
from surefoot.simulation.status import Status


class Advance:
    def __init__(self, step: Step, status: Real) -> None:
        self._step, self._world = step, step.world
        self._records, self.record_count = Records(step), Variable(index(0))
        # The state after the last whole step, which is where a flagged world stays.
        self.sound = {n: scratch(Real, each.buffer.rows) for n, each in step.world.state.items()}
        self.status, self.steps_done = Variable(status), Variable(real(0))

    @property
    def is_sound(self) -> Mask:
        return self.status.get() == 0

    def flag(self, failed: Mask, flag: Status) -> None:
        self.status.set(where(failed & self.is_sound, float(flag), self.status.get()))

    def start(self) -> None:
        """From the state that the world holds."""
        self._keep_sound_state()
        self._step.start()
        self._step.dv.clear()

    def take_steps(self, observe: Observer) -> None:
        """Run each world through the substeps at its own pace, and `observe` each part."""
        step = self._step
        steps_left, attempts = Variable(argument("substeps").to_real()), Variable(real(0))
        for _ in loop(0, argument("substeps") * argument("most_attempts")):
            running = self.is_sound & (steps_left.get() > 0)
            leave_unless(running.any())
            leave_if_interrupted()
            outcome = step.attempt(running)
            solution, _, accepted, diverged, crowded = outcome
            attempts.add(where(running, 1, 0))
            with branch(accepted.any()):
                self._records.save(self.record_count.get(), accepted)
                self.record_count.set(self.record_count.get() + 1)
            with when(accepted):
                observe(solution)
                ends_step = solution.part.placement.timing.ends_step()
                step.commit(outcome)
                with when(ends_step):
                    self._keep_sound_state()
                    steps_left.add(real(-1))
                    self.steps_done.add(real(1))
                    attempts.set(0.0)
            self.flag(crowded, Status.TOO_MANY_CONTACTS)
            self.flag(diverged, Status.DIVERGED)
            self.flag(attempts.get() >= argument("most_attempts").to_real(), Status.STEP_BUDGET)
        self._return_to_sound_state()

    def mark(self, t: Index | int) -> None:
        """Note that the next record is the first of control `t`."""
        with branch(argument("capacity") > 0):
            self._records.first[t] = self.record_count.get()

    def finish(self, controls: Index | int) -> None:
        self.mark(controls)
        self._records.save(self.record_count.get(), self.is_sound)

    def _keep_sound_state(self) -> None:
        for name, array in self._world.state.items():
            self.sound[name].copy_from(array)

    def _return_to_sound_state(self) -> None:
        for name, array in self._world.state.items():
            array.copy_from(self.sound[name])
        self._step.start()


class Retreat:
    def __init__(self, step: Step) -> None:
        self._step, self._records = step, Records(step)
        self.unsolved = Variable(real(0))  # 1 once a solve for the gradient has not converged

    def go_to_start_of(self, t: Index | int) -> None:
        self._records.restore(self._records.first[t])

    def undo_steps(
        self, t: Index | int, active: Mask, inputs: list[Array[Any]], observe: Observer
    ) -> None:
        """Pull back through control `t`. Afterwards the state is that of its start."""
        first = self._records.first
        for number in loop(first[t], first[t + 1], reverse=True):
            leave_if_interrupted()
            accepted = self._records.restore(number) & active
            with branch(accepted.any()):
                solved = self._step.pull_back(accepted, inputs, observe)
                self.unsolved.set(where(accepted & ~solved, 1, self.unsolved.get()))
