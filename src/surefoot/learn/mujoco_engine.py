"""Step a task with MuJoCo's physics, to see whether a policy depends on Surefoot's."""

import itertools
from typing import Any

import mujoco
import numpy as np
from mujoco import rollout

from surefoot.envs.runner import Runner, Transition, Worlds
from surefoot.envs.tracing import FORCES, TERM
from surefoot.errors import ArgumentError
from surefoot.formats.mjcf.export import to_mujoco
from surefoot.memory import require_memory
from surefoot.runtime.status import Status

LONGEST_STEP = 0.002  # s, which is MuJoCo's default


class MujocoEngine:
    """MuJoCo takes the steps. The task's own kernel then observes and scores MuJoCo's state."""

    def __init__(self, runner: Runner, worlds: Worlds) -> None:
        """For the present episodes of `worlds`, each with its own values of random parameters."""
        traced, model = runner.traced, runner.physics.model
        reads_forces = traced.after_step.depend_on(lambda key: key.source in FORCES)
        for name, part in itertools.compress(traced.result_names, reads_forces):
            if name not in ("privileged", "reward") and not part.startswith(TERM):
                raise ArgumentError(f"MuJoCo's forces are not passed on, and {part!r} needs them")
        if model.nplastic or model.nsample or model.actuator_history.any():
            raise ArgumentError(
                "MuJoCo is not handed past controls or readings, nor how far springs have yielded"
            )
        self._runner, self._substeps = runner, int(np.ceil(runner.period / LONGEST_STEP - 1e-9))
        dt, drawn = runner.period / self._substeps, runner.parameters(worlds)
        self._model = to_mujoco(model, dt, warn=True)
        self._models = [self._model] * len(worlds.state)
        if drawn:
            require_memory(
                f"a MuJoCo model for each of {len(self._models):,} episodes",
                len(self._models) * self._model.nbuffer,
            )
            self._models = [
                to_mujoco(model.replace(**dict(zip(drawn, values, strict=True))), dt)
                for values in zip(*drawn.values(), strict=True)
            ]
        self._data = [mujoco.MjData(self._model) for _ in range(runner.engine.threads)]

    def step(self, worlds: Worlds, action: Any) -> Transition:
        runner, state = self._runner, np.array(worlds.state)
        size = self._model.nq + self._model.nv + self._model.na
        held = runner.controls(worlds, action)[:, None].repeat(self._substeps, axis=1)
        start = np.c_[np.zeros(len(state)), state[:, :size]]
        end = rollout.rollout(self._models, self._data, start, held)[0][:, -1]
        state[:, :size] = end[:, 1:]
        taken = runner.step(worlds._replace(state=runner.engine.put(state)), action, substeps=0)
        # When MuJoCo diverges it starts again, with its clock at zero.
        diverged = ~np.isclose(end[:, 0], runner.period)
        status = taken.status | np.where(diverged, Status.DIVERGED, 0)
        return taken._replace(status=status, truncated=taken.truncated | diverged)
