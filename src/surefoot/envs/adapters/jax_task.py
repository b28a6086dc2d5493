"""A task's step and restart as functions for JAX."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.envs import kernels
from surefoot.envs.kernels import SMOOTH, TaskCounters, TaskStepArguments, Worlds
from surefoot.envs.runner import Runner, Transition
from surefoot.runtime.records import NO_RECORDING, Recording
from surefoot.runtime.status import announce
from surefoot.simulation.bridges.jax_function import Arrays, Layout, NativeFunction
from surefoot.simulation.bridges.jax_planner import Planner, TapeFormat
from surefoot.simulation.housekeeping import copy_unmarked

_COUNTERS = len(TaskCounters._fields)
_ENDINGS = "status", "terminated", "truncated"


def _rows(runner: Runner, name: str, *, has_gradient: bool) -> Layout:
    return Layout(name, (runner.traced.results[name].size,), runner.engine.dtype, has_gradient)


@dataclass(frozen=True, repr=False)
class TaskRestart(NativeFunction):
    """Begins the next episode of each world whose mark is 1. No gradient passes through it."""

    runner: Runner

    @staticmethod
    def of(runner: Runner) -> TaskRestart:
        worlds = tuple(_rows(runner, name, has_gradient=False) for name in Worlds._fields)
        marks = Layout("marks", (), runner.engine.dtype, has_gradient=False)
        return TaskRestart("JaxEnv.reset", runner.engine, (*worlds, marks), worlds, runner)

    def evaluate(self, given: Arrays) -> Arrays:
        return self.runner.restart(_worlds(given), np.asarray(given["marks"]) > 0)._asdict()

    def plan(self, planner: Planner, given: Arrays, results: Arrays, tape: Any) -> None:
        for name, target in results.items():
            planner.apply(copy_unmarked, given[name], self.engine.zeros(), target)
        args = kernels.RestartArguments(_worlds(results), given["marks"], status := planner.rows(1))
        planner.launch(self.runner.kernel(kernels.restart), args)
        planner.require_equal(status)


@dataclass(frozen=True, repr=False)
class TaskStep(NativeFunction):
    """`Runner.step`. A plan aborts on any flag, so that `evaluate` can warn with the reason."""

    runner: Runner

    @staticmethod
    def of(runner: Runner) -> TaskStep:
        engine, traced = runner.engine, runner.traced
        # The last observation is only repeated by a flagged world, which passes no gradient.
        worlds = [_rows(runner, name, has_gradient=name == "state") for name in Worlds._fields]
        action = Layout("action", (traced.action_size,), engine.dtype)
        results = [_rows(runner, name, has_gradient=name in SMOOTH) for name in traced.results]
        endings = [Layout(name, (), engine.dtype, has_gradient=False) for name in _ENDINGS]
        return TaskStep("JaxEnv.step", engine, (*worlds, action), (*results, *endings), runner)

    def evaluate(self, given: Arrays) -> Arrays:
        step = self._step(given, recording=False)
        reasons = tuple(f"world {world}: {why}" for world, why in step.failures.items())
        announce(step.status, "Their episodes are truncated.", "flag", reasons)
        return step._asdict() | step.after._asdict()

    def pull_back(self, given: Arrays, seeds: Arrays) -> Arrays:
        state, action = self.runner.pull_back(self._step(given, recording=True), seeds)
        return {"state": state, "action": action}

    def push_forward(self, given: Arrays, tangents: Arrays) -> Arrays:
        """Tasks have no tangent kernel, so each result takes one backward pass."""
        step, found = self._step(given, recording=True), {}
        for layout in (each for each in self.results if each.has_gradient):
            shape = layout.shape(len(step.status))
            rows = found[layout.name] = np.zeros(shape, layout.dtype)
            for column, unit in enumerate(np.eye(shape[1], dtype=layout.dtype)):
                seeds = {layout.name: np.broadcast_to(unit, shape)}
                slopes = zip(("state", "action"), self.runner.pull_back(step, seeds), strict=True)
                for name, slope in slopes:
                    if name in tangents:
                        rows[:, column] += np.vecdot(np.asarray(slope), np.asarray(tangents[name]))
        return found

    def _step(self, given: Arrays, *, recording: bool) -> Transition:
        worlds = Worlds(*map(self.engine.put, _worlds(given)))
        return self.runner.step(worlds, given["action"], recording=recording)

    def steps(self) -> int:
        return self.runner.physics.substeps

    def tape_width(self, worlds: int) -> int:
        return self._tape_format.width

    def plan(self, planner: Planner, given: Arrays, results: Arrays, tape: Any) -> None:
        form = self._tape_format
        kept = tape.columns(1, form.kept) if tape else planner.rows(form.kept)
        recording = planner.recording(form, form.capacity) if tape else NO_RECORDING
        args = self._arguments(given, results, kept, recording)
        planner.launch(self.runner.kernel(kernels.step), args)
        planner.require_equal(_counter(kept, "status"))
        for name in _ENDINGS:
            planner.convert(_counter(kept, name), results[name])
        if tape:
            planner.save(form, recording, tape)

    def plan_pull_back(
        self, planner: Planner, given: Arrays, tape: Any, seeds: Arrays, gradients: Arrays
    ) -> None:
        runner, form = self.runner, self._tape_format
        unused = {name: planner.rows(each.size) for name, each in runner.traced.results.items()}

        def record(recording: Recording) -> None:
            again = self._arguments(given, unused, planner.rows(form.kept), recording)
            planner.launch(runner.kernel(kernels.step), again, optional=True)

        recording, status = planner.restore(form, tape, record), planner.rows(1)
        args = kernels.TaskGradientArguments(
            self._arguments(given, unused, tape.columns(1, form.kept), recording),
            {name: seeds.get(name, self.engine.zeros()) for name in SMOOTH},
            *(gradients["state"], gradients["action"], status),
        )
        planner.launch(runner.kernel(kernels.pull_back), args)
        planner.require_equal(status)

    @property
    def _tape_format(self) -> TapeFormat:
        """Besides the records, a tape keeps the counters and then the forces that the task read."""
        runner, kept = self.runner, _COUNTERS + self.runner.forces_read
        return TapeFormat.of(self.engine, runner.randomised, kept, 1, runner.physics.substeps)

    def _arguments(
        self, given: Arrays, results: Arrays, kept: Any, recording: Recording
    ) -> TaskStepArguments:
        return TaskStepArguments(
            substeps=self.runner.physics.substeps,
            counters=kept,
            recording=recording,
            before=_worlds(given),
            action=given["action"],
            results=results,
            forces=kept.columns(_COUNTERS, self.runner.forces_read),
            shows_ctrl=False,
            ctrl=None,
        )


def _worlds(arrays: Arrays) -> Worlds:
    return Worlds(*[arrays[name] for name in Worlds._fields])


def _counter(counters: Any, name: str) -> Any:
    return counters.columns(TaskCounters._fields.index(name), 1)
