"""The kernel that simulates. It is the same code whether or not it records."""

import math

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Variable,
    argument,
    batch,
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
from surefoot.physics.step import all_sound
from surefoot.simulation.kernels.control import Control, Recipe
from surefoot.simulation.kernels.records import Records
from surefoot.simulation.status import Status

MOST_ATTEMPTS = 1024  # at parts, in one step


def forward(recipe: Recipe) -> None:
    _Forward(recipe).run()


class _Forward:
    def __init__(self, recipe: Recipe) -> None:
        self._control = Control(recipe)
        self._step, self._world = self._control.step, self._control.world
        self._records, self._record_count = Records(self._step), Variable(index(0))
        # The state after the last whole step, which is where a flagged world stays.
        self._sound_q, self._sound_v = scratch(Real, "nq"), scratch(Real, "nv")
        self._status = Variable(batch("status")[0])
        self._steps_done, self._controls_done = Variable(real(0)), Variable(real(0))

    def run(self) -> None:
        self._step.set_up()
        self._sound_q.copy_from(batch("q"))
        self._sound_v.copy_from(batch("v"))
        self._return_to_sound_state()
        self._world.dv.clear()
        for t in loop(0, argument("controls")):
            self._mark(t)
            self._control.read(t)
            self._control.decide()
            self._flag(~self._control.are_inputs_sound(self._is_sound), Status.BAD_CONTROL)
            for output in self._control.outputs.values():
                output.values.clear()
            self._take_steps()
            self._return_to_sound_state()
            self._report(t)
        self._mark(argument("controls"))
        self._records.save(self._record_count.get(), self._is_sound)
        self._sound_q.copy_to(batch("final_q"))
        self._sound_v.copy_to(batch("final_v"))
        for k, count in enumerate((self._status, self._steps_done, self._controls_done)):
            batch("tally")[k] = count.get()
        batch("tally")[3] = self._record_count.get().to_real()

    def _take_steps(self) -> None:
        """Run each world through the control's substeps, at its own pace."""
        step, kinematics = self._step, self._world.kinematics
        steps_left, attempts = Variable(argument("substeps").to_real()), Variable(real(0))
        for _ in loop(0, argument("substeps") * MOST_ATTEMPTS):
            running = self._is_sound & (steps_left.get() > 0)
            leave_unless(running.any())
            leave_if_interrupted()
            accepted, diverged = step.attempt(running)
            attempts.add(where(running, 1, 0))
            with branch(accepted.any()):
                self._records.save(self._record_count.get(), accepted)
                self._record_count.set(self._record_count.get() + 1)
            with when(accepted):
                self._control.observe()
                ends_step = self._world.clock.ends_step()
                step.commit()
                with when(ends_step):
                    self._sound_q.copy_from(kinematics.q)
                    self._sound_v.copy_from(kinematics.v)
                    steps_left.add(real(-1))
                    self._steps_done.add(real(1))
                    attempts.set(0.0)
            self._flag(diverged, Status.DIVERGED)
            self._flag(attempts.get() >= MOST_ATTEMPTS, Status.STEP_BUDGET)

    def _return_to_sound_state(self) -> None:
        self._world.kinematics.q.copy_from(self._sound_q)
        self._world.kinematics.v.copy_from(self._sound_v)
        self._world.clock.start()
        self._world.collision.extra_margin.clear()

    def _report(self, t: Index) -> None:
        self._control.measure(t)
        outputs = self._control.outputs
        for output in outputs.values():
            finite = all_sound(output.values, self._is_sound, math.inf)
            self._flag(~finite, Status.BAD_OUTPUT)
        sound = self._is_sound
        self._controls_done.add(where(sound, 1, 0))
        for name, output in outputs.items():
            for k in output.values.each():
                value = output.values.flat[k]
                is_shown = abs(value) < math.inf if output.is_of_state else sound
                batch(name, t)[k] = where(is_shown, value, 0)
        with branch(argument("keeps_path") > 0):
            self._sound_q.copy_to(batch("path_q", t))
            self._sound_v.copy_to(batch("path_v", t))

    def _mark(self, t: Index) -> None:
        with branch(argument("capacity") > 0):
            self._records.first[t] = self._record_count.get()

    @property
    def _is_sound(self) -> Mask:
        return self._status.get() == 0

    def _flag(self, failed: Mask, flag: Status) -> None:
        self._status.set(where(failed & self._is_sound, float(flag), self._status.get()))
