"""A trained policy that runs in its task, and takes its commands from sliders."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surefoot import checks
from surefoot.checks import Floats
from surefoot.envs.runner import Runner, Transition, Worlds
from surefoot.envs.task import Aim
from surefoot.envs.tracing import MEMORY, TERM
from surefoot.errors import ArgumentError, SurefootWarning, needs_extra
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import CARRIED
from surefoot.view.drag import Mobility
from surefoot.view.frames import Frame, flag_text, frames_of
from surefoot.view.source import DRAWN_PARAMETERS, LiveSource, Slider

_COMMAND = "command"  # in a task's memory, and in its observation
_SPEEDS = "forward (m/s)", "sideways (m/s)", "turn (rad/s)"
_FIRST_SPEEDS = np.array([0.5, 0.0, 0.0])  # as shares of the top speeds


class _Memory(NamedTuple):
    worlds: Worlds
    remembered: Any  # by the policy
    episode: int = 1
    last_ending: str = ""  # how the episode before ended
    ending: str = ""  # how this one has, if it is over


class LivePolicy(LiveSource):
    """Runs the task as `evaluate` does. Each world has its own start and noise."""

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
        self.sliders, self.slider_values = self._sliders()

    def begin(self, world: int) -> list[Frame]:
        start = self._runner.begin(self._runner.identities(0, 1, world))
        return [self._frame(0.0, _Memory(start, self._policy.first_memory(1)))]

    def advance(self, frame: Frame) -> Frame:
        import torch

        runner, time, memory = self._runner, frame.time + self.period, frame.memory
        if memory.ending:
            self.drag = None  # the body is no longer where it was grabbed
            fresh = runner.restart(memory.worlds, np.ones(1, bool))
            blank = self._policy.first_memory(1)
            return self._frame(time, _Memory(fresh, blank, memory.episode + 1, memory.ending))
        worlds = self._steered(frame)
        seen = torch.from_numpy(np.asarray(worlds.observation))
        action, remembered = self._policy.step(seen, memory.remembered)
        ctrl = runner.engine.put(np.zeros((1, self.model.nu)))
        taken = runner.step(worlds, action.numpy(), ctrl=ctrl)
        memory = memory._replace(
            worlds=taken.after, remembered=remembered, ending=self._ending(memory.episode, taken)
        )
        return self._frame(time, memory, taken, np.asarray(ctrl))

    def _sliders(self) -> tuple[list[Slider], Floats]:
        size = self._command.stop - self._command.start
        tops = self._runner.task.constants().get("top_speeds", ())
        if size == len(_SPEEDS) == len(tops):
            sliders = [Slider.spanning(x, -top, top) for x, top in zip(_SPEEDS, tops, strict=True)]
            return sliders, np.round(_FIRST_SPEEDS * tops, 2)
        if not size:
            return [], np.zeros(0)
        # A task states no range, so take that of the commands which it draws itself.
        drawn = np.asarray(self._runner.begin(self._runner.identities(0, 256)).state)
        columns = drawn[:, self._command].T.astype(float)
        sliders = [Slider.spanning(f"command {k}", min(x), max(x)) for k, x in enumerate(columns)]
        return sliders, columns[:, 0].copy()

    def _steered(self, frame: Frame) -> Worlds:
        """The world with the sliders' command, and with the impulse of any drag."""
        worlds, traced = frame.memory.worlds, self._runner.traced
        state, observation = np.array(worlds.state), np.array(worlds.observation)
        seen = traced.observation.slices.get(_COMMAND, slice(0, 0))
        # An observation that is not the plain command gets the new one from the task, a step late.
        if np.array_equal(observation[:, seen], state[:, self._command]):
            observation[:, seen] = self.slider_values
        state[:, self._command] = self.slider_values
        if self.drag:  # a task's kernel takes no forces
            forces = self.drag.forces(frame.poses, frame.time)
            gained = self.period * Mobility(self.model, frame.q).acceleration(forces)
            state[:, traced.state.slices["v"]] += gained
        return Worlds(*map(self._runner.engine.put, (state, observation, worlds.privileged)))

    def _ending(self, episode: int, taken: Transition) -> str:
        task, steps = self._runner.task, self._parts(taken.after)["steps"][0]
        if taken.terminated[0]:
            cause = f"the task terminated it, which counts in its {task.termination_metric}"
        elif not taken.truncated[0]:
            return ""
        elif taken.status[0]:
            cause = "it was flagged"
        else:
            cause = "its time was up" if steps >= task.episode_steps else "the task cut it short"
        return f"Episode {episode} ended after {steps * self.period:.1f} s: {cause}."

    def _parts(self, worlds: Worlds) -> dict[str, Any]:
        return self._runner.traced.state.split(np.asarray(worlds.state))

    def _frame(
        self, time: float, memory: _Memory, taken: Transition | None = None, ctrl: Any = None
    ) -> Frame:
        runner, parts = self._runner, self._parts(memory.worlds)
        state = self._sim.state().replace(**{n: parts[n] for n in CARRIED if n in parts})
        age, length = parts["steps"][0] * self.period, runner.task.episode_steps * self.period
        note = f"Episode {memory.episode}, {age:.1f} of {length:g} s. {memory.last_ending}"
        report = np.asarray(taken.report)[0] if taken else np.zeros(runner.traced.report.size)
        terms = runner.traced.report.split(report, (TERM,))
        readings = {"reward": np.array([sum(terms.values())])}
        readings |= {f"reward: {n.removeprefix(TERM)}": np.ravel(x) for n, x in terms.items()}
        aim, aim_poses = self._aim(parts), None
        if aim and aim.q is not None:
            aim_poses = self._sim.body_poses(state.replace(q=aim.q))[0].astype(float)
        flag = flag_text(int(taken.status[0])) if taken else ""
        return frames_of(
            self._sim,
            np.array([time]),
            state,
            None if flag else ctrl,
            flag=flag,
            memory=memory,
            episode=memory.episode,
            note=memory.ending or note.strip(),
            readings=readings,
            aim=aim,
            aim_poses=aim_poses,
        )[0]

    def _aim(self, parts: dict[str, Any]) -> Aim | None:
        memory = {n.removeprefix(MEMORY): x[0] for n, x in parts.items() if n.startswith(MEMORY)}
        aim = self._runner.task.aim(parts["q"][0].copy(), memory, int(parts["steps"][0]))
        if aim is None:
            return None
        if not isinstance(aim, Aim):
            raise ArgumentError(f"aim must return an Aim or None, not {type(aim).__name__}")
        position, radius, rotation, q = aim
        return Aim(
            None if position is None else checks.finite("aim's position", position, (3,)),
            checks.positive("aim's radius", radius),
            None if rotation is None else checks.unit("aim's rotation", rotation, 4),
            None if q is None else checks.finite("aim's q", q, (self.model.nq,)),
        )
