"""`Runner`: launches a task's kernels. It holds no world, so every face can share its logic."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from surefoot import checks
from surefoot.compiler import Device, Launcher, Resident, in_default_mode
from surefoot.envs import kernels
from surefoot.envs.kernels import CULPRIT, OUTCOME, RECORDS, STATUS, TERMINATED, TRUNCATED
from surefoot.envs.randomness import MAX_COUNTED, exploration_noise, seed_halves
from surefoot.envs.task import Physics, Task
from surefoot.envs.tracing import TracedTask
from surefoot.errors import ArgumentError, WorldError
from surefoot.physics.state import LARGEST_VALUE
from surefoot.simulation import settings
from surefoot.simulation.calls import most_gpu_substeps
from surefoot.simulation.queries import sight
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import at_rest
from surefoot.simulation.status import Status, announce, causes

_WORTH_A_THREAD = 3000  # worlds × steps × (nv + 6): less takes no longer than waking a thread


class Worlds(NamedTuple):
    """All that there is to know about a batch. Each array has one row for each world."""

    state: Resident
    observation: Resident
    privileged: Resident


class Transition(NamedTuple):
    after: Worlds  # before any reset
    reward: Resident  # (worlds, 1)
    report: Resident
    status: NDArray[np.int32]
    terminated: NDArray[np.bool]
    truncated: NDArray[np.bool]
    failures: dict[int, str]  # why each flagged world was truncated
    bindings: dict[str, Any]  # of the launch, which its gradient needs too


class Runner:
    @in_default_mode
    def __init__(
        self,
        task: Task,
        *,
        soft: bool = False,
        dtype: DTypeLike = "float32",
        device: str | Device = "cpu",
        threads: int | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        physics = _checked(task.physics())
        self.task, self.physics = task, physics
        if soft:
            self.physics = physics = _checked(task.soft_physics(), like=physics)
        smoothing = settings.smoothing(physics.creep_speed, physics.softness)
        engine = Simulator(physics.model, physics.dt, dtype, device, threads, **smoothing).engine
        self.engine = engine
        most_steps = MAX_COUNTED if max_episode_steps is None else max_episode_steps
        most_steps = checks.whole("max_episode_steps", most_steps, 1)
        self.traced = TracedTask.of(task, physics, engine.precision, most_steps)
        self._randomised = frozenset(self.traced.randomised.slices)
        self._sizes = {name: layout.size for name, layout in self.traced.results.items()}
        self._sizes |= {
            "forces": len(kernels.forces_read(self.traced.conclude)),
            "outcome": len(OUTCOME),
        }
        self._launchers: dict[object, Launcher] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_launchers": {}}

    @property
    def period(self) -> float:
        """The time that one action lasts, in s."""
        return self.physics.dt * self.physics.substeps

    @property
    def observation_shapes(self) -> dict[str, tuple[int, ...]]:
        """Of its parts, in a dict. One number is a vector there."""
        return {name: shape or (1,) for name, shape in self.traced.observation.shapes}

    def identities(self, seed: int | Sequence[int], count: int, first: int = 0) -> NDArray[Any]:
        """Of worlds `first` and on of one seed, or of world 0 of each seed in a list."""
        if isinstance(seed, Sequence | np.ndarray):
            if len(seed) != count:
                raise ArgumentError(f"a list of seeds must have {count} entries, not {len(seed)}")
            return np.array([[*seed_halves(each), 0] for each in seed], float)
        return np.column_stack([np.tile(seed_halves(seed), (count, 1)), first + np.arange(count)])

    def begin(self, identities: NDArray[Any]) -> Worlds:
        """Each world in its first episode."""
        count = len(identities)
        blank = [np.zeros((count, self._sizes[name])) for name in Worlds._fields]
        blank[0][:, self.traced.state.slices["identity"]] = np.c_[identities, np.full(count, -1)]
        return self.restart(Worlds(*blank), np.ones(count, bool))

    def restart(self, worlds: Worlds, mask: NDArray[np.bool]) -> Worlds:
        """A copy in which the worlds of `mask` have begun their next episodes."""
        engine, fresh = self.engine, Worlds(*(self.engine.put(each, copy=True) for each in worlds))
        outcome = engine.empty(len(mask), 1)
        bindings = {**fresh._asdict(), "marks": engine.put(mask[:, None]), "outcome": outcome}
        self._launch(kernels.restart, len(mask), bindings, steps=0)
        if (status := np.asarray(outcome)[:, STATUS]).any():
            world = int(np.flatnonzero(status)[0])
            raise WorldError(
                f"{type(self.task).__name__} cannot start an episode in world {world}: "
                + self._explain_start(fresh, world, Status(int(status[world])))
            )
        return fresh

    def step(
        self, worlds: Worlds, action: Resident, *, recording: bool = False, **extra: Any
    ) -> Transition:
        """`extra` bindings replace the usual ones."""
        engine, count = self.engine, len(worlds.state)
        bindings = {name: engine.empty(count, size) for name, size in self._sizes.items()}
        bindings |= {f"before.{name}": array for name, array in worlds._asdict().items()}
        bindings |= {"action": engine.put(action, copy=recording), "ctrl": None, "shows_ctrl": 0}
        bindings |= {"substeps": self.physics.substeps, **extra}
        bindings |= {"capacity": 0, "records": None, "first_record": None}
        capacity = self.physics.substeps + 3
        while True:
            if recording:
                bindings |= {
                    "capacity": capacity,
                    **engine.empty_records(count, 1, capacity, self._randomised),
                }
            room = engine.room_factor
            self._launch(kernels.step, count, bindings)
            outcome = np.asarray(bindings["outcome"])
            if (outcome[:, STATUS] == Status.TOO_MANY_CONTACTS).any() and engine.make_room(room):
                continue
            if not recording or (needed := int(outcome[:, RECORDS].max()) + 1) <= capacity:
                break
            capacity = needed
        after = Worlds(*(bindings[name] for name in Worlds._fields))
        return Transition(
            after,
            bindings["reward"],
            bindings["report"],
            outcome[:, STATUS].astype(np.int32),
            outcome[:, TERMINATED] > 0,
            outcome[:, TRUNCATED] > 0,
            {int(k): self._explain_step(outcome[k]) for k in np.flatnonzero(outcome[:, STATUS])},
            bindings,
        )

    def render(self, worlds: Worlds, world: int) -> NDArray[np.uint8]:
        """With the model's own parameters, and not an episode's random ones."""
        q = self.traced.state.split(np.asarray(worlds.state[world : world + 1]))["q"]
        state = at_rest(self.engine.model, q)
        return sight.render(self.engine, state, 0, self.task.camera, None)

    def controls(self, worlds: Worlds, action: Resident) -> NDArray[Any]:
        """What a step would send to the actuators."""
        ctrl = self.engine.put(np.zeros((len(worlds.state), self.physics.model.nu)))
        self.step(worlds, action, substeps=0, ctrl=ctrl, shows_ctrl=1)
        return np.asarray(ctrl)

    def pull_back(
        self, recorded: Transition, seeds: Mapping[str, Resident | None]
    ) -> tuple[Resident, Resident]:
        """The gradients by the state and the action, given those by the `SMOOTH` results."""
        engine, count = self.engine, len(recorded.status)
        state, action = (engine.empty(*recorded.bindings[n].shape) for n in ("state", "action"))
        status = engine.empty(count, 1)
        bindings = recorded.bindings | {"grad.state": state, "grad.action": action}
        for name in kernels.SMOOTH:
            seed = seeds.get(name)
            bindings[f"seed.{name}"] = engine.zero_row if seed is None else engine.put(seed)
        self._launch(kernels.pull_back, count, bindings | {"status": status})
        flags = np.asarray(status)[:, 0].astype(np.int32)
        announce(flags, "Their gradients are set to zero.", "flag")
        return state, action

    def noise(self, identities: NDArray[Any], number: int, steps: int) -> Resident:
        """Standard normal, (steps, worlds, at least `action_size`), for round `number`."""
        checks.whole("number", number, 0, MAX_COUNTED)
        checks.whole("steps", steps, 1, MAX_COUNTED)
        pairs = (self.traced.action_size + 1) // 2
        size = steps * len(identities) * 2 * pairs * self.engine.dtype.itemsize
        self.engine.require_memory(f"noise for {steps:,} steps of {len(identities):,} worlds", size)
        noise = self.engine.empty(steps, len(identities), 2 * pairs)
        bindings = {"identity": self.engine.put(identities), "noise": noise, "round": number}
        launch = self.engine.routine(frozenset(), exploration_noise).launch
        launch(len(identities), bindings | {"steps": steps, "pairs": pairs})
        return noise

    def _launch(self, program: Any, count: int, bindings: dict[str, Any], steps: int = 1) -> None:
        engine = self.engine
        if (key := (program, engine.room_factor)) not in self._launchers:  # a task is slow to hash
            self._launchers[key] = engine.routine(self._randomised, program, self.traced).launch
        work = count * steps * self.physics.substeps * (self.physics.model.nv + 6)
        threads = min(engine.threads, 1 + work // _WORTH_A_THREAD)
        self._launchers[key](count, bindings, threads=threads)

    def _explain_step(self, outcome: NDArray[Any]) -> str:
        if outcome[STATUS] != Status.BAD_OUTPUT:
            return causes(int(outcome[STATUS]))
        array, part = self.traced.result_at(int(outcome[CULPRIT]))
        return f"{part!r} in its {array} was not finite, or beyond 1e9"

    def _explain_start(self, worlds: Worlds, world: int, status: Status) -> str:
        if status is Status.BAD_PARAMETER:
            names = ", ".join(self.traced.randomised.slices)
            return f"randomise gave a value that is impossible, NaN or absurd for one of {names}"
        for name, rows in worlds._asdict().items():
            for column in np.flatnonzero(~(np.abs(np.asarray(rows)[world]) < LARGEST_VALUE)):
                return f"{getattr(self.traced, name).name_of(column)!r} in its {name} is not finite"
        return status.name or ""


def _checked(physics: object, like: Physics | None = None) -> Physics:
    if not isinstance(physics, Physics):
        raise ArgumentError(f"a task's physics must be a Physics, not {type(physics).__name__}")
    dt = checks.positive("dt", physics.dt)
    physics = physics._replace(dt=dt)
    period = dt * checks.whole("substeps", physics.substeps, 1, most_gpu_substeps(physics.model))
    if like is None:
        return physics
    if not math.isclose(period, like.dt * like.substeps):
        raise ArgumentError(f"soft_physics holds an action for {period:g} s, unlike physics")
    for names in ("joint_names", "actuator_names"):
        if getattr(physics.model, names) != getattr(like.model, names):
            raise ArgumentError(f"soft_physics and physics must have the same {names}")
    return physics
