"""A trained policy that runs in its task, and takes its commands from sliders."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.checks import Floats
from surefoot.envs.runner import Runner, Worlds
from surefoot.envs.tracing import MEMORY
from surefoot.errors import SurefootWarning, needs_extra
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import CARRIED
from surefoot.view.frames import Frame, flag_text, frames_of, step_with_forces
from surefoot.view.source import DRAWN_PARAMETERS, LiveSource, Slider

_COMMAND = "command"  # in a task's memory, and in its observation
_SPEEDS = "forward (m/s)", "sideways (m/s)", "turn (rad/s)"
_FIRST_SPEEDS = np.array([0.5, 0.0, 0.0])  # as shares of the top speeds


class LivePolicy(LiveSource):
    """Runs the task as `evaluate` does. Each world has its own start and noise."""

    sliders_title = "Command"
    worlds = 64

    def __init__(self, folder: Path, moved_task: str | None) -> None:
        with needs_extra("Viewing a policy", "train"):
            from surefoot.learn.run import Run
        run = Run.finished(folder)
        self._runner = runner = Runner(run.task(moved_task).for_evaluation())
        run.require_fit(runner)
        if varied := [n for n in runner.traced.randomised.slices if n in DRAWN_PARAMETERS]:
            warnings.warn(
                f"the task randomises {' and '.join(varied)}, but the model's own is drawn, so "
                "shapes and contacts are not shown where the policy meets them",
                SurefootWarning,
                stacklevel=2,
            )
        self._policy = run.policy()
        self._sim = Simulator(runner.physics.model, runner.physics.dt, **runner.engine.smoothing)
        self.model, self.period = runner.physics.model, runner.period
        self._command = runner.traced.state.slices.get(MEMORY + _COMMAND, slice(0, 0))
        self.sliders = self._sliders()

    def begin(self, world: int, slider_values: Floats) -> list[Frame]:
        start = self._runner.begin(self._runner.identities(0, 1, world))
        return [self._frame(0.0, start)]

    def advance(self, frame: Frame, slider_values: Floats) -> Frame:
        import torch

        runner, time = self._runner, frame.time + self.period
        worlds, is_over, memory = frame.memory
        if is_over:
            return self._frame(time, runner.restart(worlds, np.ones(1, bool)))
        worlds = self._commanded(worlds, slider_values)
        chosen, memory = self._policy.step(torch.from_numpy(np.asarray(worlds.observation)), memory)
        taken = runner.step(worlds, action := chosen.numpy())
        # A task's kernel keeps only the forces that the task reads, so the step is taken again.
        parts = runner.traced.state.split(np.asarray(worlds.state))
        state = self._sim.state().replace(**{n: parts[n] for n in CARRIED if n in parts})
        ctrl = runner.controls(worlds, action)
        _, forces = step_with_forces(self._sim, state, ctrl, runner.physics.substeps)
        is_over = taken.terminated[0] or taken.truncated[0]
        flag = flag_text(int(taken.status[0]))
        return self._frame(time, taken.after, forces, is_over, flag, memory)

    def _sliders(self) -> list[Slider]:
        size = self._command.stop - self._command.start
        tops = self._runner.task.constants().get("top_speeds", ())
        if size == len(_SPEEDS) == len(tops):
            speeds = zip(_SPEEDS, map(float, tops), _FIRST_SPEEDS.tolist(), strict=True)
            return [Slider(label, -top, top, share * top) for label, top, share in speeds]
        if not size:
            return []
        # A task states no range, so take that of the commands which it draws itself.
        drawn = np.asarray(self._runner.begin(self._runner.identities(0, 256)).state)
        columns = drawn[:, self._command].T.tolist()
        return [Slider(f"command {k}", min(x), max(x), x[0]) for k, x in enumerate(columns)]

    def _commanded(self, worlds: Worlds, slider_values: Floats) -> Worlds:
        state, observation = np.array(worlds.state), np.array(worlds.observation)
        seen = self._runner.traced.observation.slices.get(_COMMAND, slice(0, 0))
        # An observation that is not the plain command gets the new one from the task, a step late.
        if np.array_equal(observation[:, seen], state[:, self._command]):
            observation[:, seen] = slider_values
        state[:, self._command] = slider_values
        return Worlds(*map(self._runner.engine.put, (state, observation, worlds.privileged)))

    def _frame(
        self,
        time: float,
        worlds: Worlds,
        forces: Any = None,
        is_over: bool = False,
        flag: str = "",
        remembered: Any = None,
    ) -> Frame:
        parts = self._runner.traced.state.split(np.asarray(worlds.state))
        memory = worlds, is_over, self._policy.first_memory(1) if remembered is None else remembered
        return frames_of(
            self._sim,
            np.array([time]),
            parts["q"],
            forces,
            act=parts.get("act"),
            flag=flag,
            memory=memory,
        )[0]
