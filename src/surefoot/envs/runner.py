"""`Runner`: launches a task's kernels. It holds no world, so every adapter can share its logic."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from surefoot import checks
from surefoot.compiler import Device, Resident, in_default_mode
from surefoot.envs import kernels
from surefoot.envs.kernels import SMOOTH, TaskCounters, TaskStepArguments
from surefoot.envs.kernels import Worlds as Worlds
from surefoot.envs.randomness import MAX_COUNTED, NoiseArguments, exploration_noise, seed_halves
from surefoot.envs.tables import PROGRESS, TableStore
from surefoot.envs.task import Physics, Task
from surefoot.envs.tracing import TracedTask
from surefoot.errors import ArgumentError, WorldError
from surefoot.physics.state import LARGEST_VALUE
from surefoot.runtime.arguments import Arguments
from surefoot.runtime.launcher import BoundKernel
from surefoot.runtime.records import NO_RECORDING
from surefoot.runtime.status import Status, announce, causes
from surefoot.simulation.calls import max_gpu_substeps
from surefoot.simulation.engine import SMOOTHING
from surefoot.simulation.queries import pictures
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import at_rest

A = TypeVar("A", bound=Arguments)


class Transition(NamedTuple):
    after: Worlds  # before any reset
    reward: Resident  # (worlds, 1)
    report: Resident
    status: NDArray[np.int32]
    terminated: NDArray[np.bool]
    truncated: NDArray[np.bool]
    failures: dict[int, str]  # why each flagged world was truncated
    args: TaskStepArguments  # of the launch, which its gradient needs too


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
        smoothing = {name: getattr(physics, name) for name in SMOOTHING}
        sim = Simulator(physics.model, physics.dt, dtype, device, threads, **smoothing)
        max_steps = MAX_COUNTED if max_episode_steps is None else max_episode_steps
        max_steps = checks.whole("max_episode_steps", max_steps, 1)
        with (store := TableStore()).in_use():
            self.traced = TracedTask.of(task, physics, sim.engine.precision, max_steps)
        self.engine = dataclasses.replace(sim.engine, user_tables=store.by_name())
        self._sizes = {name: layout.size for name, layout in self.traced.results.items()}
        self.forces_read = len(kernels.forces_read(self.traced.after_step))
        self._kernels: dict[object, BoundKernel[Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kernels": {}}

    @property
    def period(self) -> float:
        """The time that one action lasts, in s."""
        return self.physics.dt * self.physics.substeps

    def set_progress(self, progress: float) -> None:
        """Set what `training_progress` gives from now on."""
        tables = self.engine.user_tables
        if PROGRESS in tables and tables[PROGRESS][0] != progress:
            tables = tables | {PROGRESS: np.array([progress])}
            self.engine, self._kernels = dataclasses.replace(self.engine, user_tables=tables), {}

    def identities(self, seed: int | list[int], count: int, first: int = 0) -> NDArray[Any]:
        """For each world, the seed's two halves and its number, which key its random numbers.

        One seed numbers `count` worlds from `first`. A list gives world 0 of each of its seeds.
        """
        if isinstance(seed, list):
            return np.array([[*seed_halves(each), 0] for each in seed], float)
        return np.column_stack([np.tile(seed_halves(seed), (count, 1)), first + np.arange(count)])

    def begin(self, identities: NDArray[Any]) -> Worlds:
        """Start the first episode of each of these `identities`."""
        count = len(identities)
        blank = [np.zeros((count, self._sizes[name])) for name in Worlds._fields]
        # Each world is in episode −1, so that its restart begins episode 0.
        blank[0][:, self.traced.state.slices["identity"]] = np.c_[identities, np.full(count, -1)]
        return self.restart(Worlds(*blank), np.ones(count, bool))

    def restart(self, worlds: Worlds, mask: NDArray[np.bool]) -> Worlds:
        """A copy in which the worlds of `mask` have begun their next episodes."""
        engine, count = self.engine, len(mask)
        fresh = Worlds(*(engine.put(each, copy=True) for each in worlds))
        args = kernels.RestartArguments(fresh, engine.put(mask[:, None]), engine.empty(count, 1))
        self.kernel(kernels.restart).launch(count, args)
        if (status := np.asarray(args.status)[:, 0]).any():
            world = int(np.flatnonzero(status)[0])
            raise WorldError(
                f"{type(self.task).__name__} cannot start an episode in world {world}: "
                + self._explain_start(fresh, world, Status(int(status[world])))
            )
        return fresh

    def step(
        self,
        worlds: Worlds,
        action: Resident,
        *,
        recording: bool = False,
        substeps: int | None = None,
        ctrl: Resident = None,
    ) -> Transition:
        """`substeps` replaces the task's own, and `ctrl` receives the actuators' controls."""
        engine, count = self.engine, len(worlds.state)
        substeps = self.physics.substeps if substeps is None else substeps
        results = {name: engine.empty(count, size) for name, size in self._sizes.items()}
        args = TaskStepArguments(
            substeps=substeps,
            counters=engine.empty(count, len(TaskCounters._fields)),
            recording=NO_RECORDING,
            before=worlds,
            action=engine.put(action, copy=recording),
            results=results,
            forces=engine.empty(count, self.forces_read),
            shows_ctrl=ctrl is not None,
            ctrl=ctrl,
        )
        schedule, records = engine.busy_threads(count, substeps), recording * (substeps + 3)
        kernel = self.kernel(kernels.step)
        counters = kernel.simulate(count, args, TaskCounters, schedule, records=records)
        *after, reward, report = results.values()
        status = counters.status.astype(np.int32)
        failures = {k: self._explain_step(counters, k) for k in status.nonzero()[0].tolist()}
        ended = counters.terminated > 0, counters.truncated > 0
        return Transition(Worlds(*after), reward, report, status, *ended, failures, args)

    def parameters(self, worlds: Worlds) -> dict[str, NDArray[Any]]:
        """Each episode's values of the randomised parameters, with a worlds axis."""
        layout, count = self.traced.randomised, len(worlds.state)
        if not layout.size:
            return {}
        args = kernels.ParameterArguments(worlds.state, self.engine.empty(count, layout.size))
        self.kernel(kernels.draw_parameters).launch(count, args)
        return layout.split(np.asarray(args.values))

    def render(self, worlds: Worlds, world: int, camera: str | None = None) -> NDArray[np.uint8]:
        q = self.traced.state.split(np.asarray(worlds.state[world : world + 1]))["q"]
        state = at_rest(self.engine.model, q)
        params = {name: values[world] for name, values in self.parameters(worlds).items()}
        return pictures.render(self.engine, state, 0, camera or self.task.camera, params or None)

    def controls(self, worlds: Worlds, action: Resident) -> NDArray[Any]:
        """What a step would send to the actuators."""
        ctrl = self.engine.put(np.zeros((len(worlds.state), self.physics.model.nu)))
        self.step(worlds, action, substeps=0, ctrl=ctrl)
        return np.asarray(ctrl)

    def pull_back(
        self, recorded: Transition, seeds: Mapping[str, Resident]
    ) -> tuple[Resident, Resident]:
        """The gradients by the state and the action, given those by the `SMOOTH` results."""
        engine, count = self.engine, len(recorded.status)
        widths = self.traced.state.size, self.traced.action_size, 1
        state, action, status = (engine.empty(count, width) for width in widths)
        given = {n: engine.put(seeds[n]) if n in seeds else engine.zeros() for n in SMOOTH}
        args = kernels.TaskGradientArguments(recorded.args, given, state, action, status)
        schedule = engine.busy_threads(count, self.physics.substeps)
        self.kernel(kernels.pull_back).launch(count, args, schedule)
        flags = np.asarray(status)[:, 0].astype(np.int32)
        announce(flags, "Their gradients are set to zero.", "flag")
        return state, action

    def noise(self, identities: NDArray[Any], number: int, steps: int) -> Resident:
        """Standard normal, (steps, worlds, at least `action_size`), for round `number`."""
        checks.whole("number", number, 0, MAX_COUNTED)
        checks.whole("steps", steps, 1, MAX_COUNTED)
        engine, count, pairs = self.engine, len(identities), (self.traced.action_size + 1) // 2
        size = steps * count * 2 * pairs * engine.dtype.itemsize
        engine.require_memory(f"noise for {steps:,} steps of {count:,} worlds", size)
        noise = engine.empty(steps, count, 2 * pairs)
        args = NoiseArguments(engine.put(identities), int(number), int(steps), pairs, noise)
        engine.launch(exploration_noise, count, args)
        return noise

    @property
    def randomised(self) -> frozenset[str]:
        """The parameters that each episode overrides."""
        return frozenset(self.traced.randomised.slices)

    def kernel(self, kernel: Callable[[A, TracedTask], None]) -> BoundKernel[A]:
        if kernel not in self._kernels:  # the launcher's own cache would hash the task, slowly
            self._kernels[kernel] = self.engine.kernel(self.randomised, kernel, self.traced)
        return self._kernels[kernel]

    def _explain_step(self, counters: TaskCounters, world: int) -> str:
        if counters.status[world] != Status.BAD_OUTPUT:
            return causes(int(counters.status[world]))
        array, part = self.traced.result_names[int(counters.bad_result[world])]
        return f"{part!r} in its {array} was not finite, or beyond 1e9"

    def _explain_start(self, worlds: Worlds, world: int, status: Status) -> str:
        if status is Status.BAD_PARAMETER:
            names = ", ".join(self.traced.randomised.slices)
            return f"randomise gave a value that is impossible, NaN or absurd for one of {names}"
        for name, rows in worlds._asdict().items():
            for column in np.flatnonzero(~(np.abs(np.asarray(rows)[world]) < LARGEST_VALUE)):
                return f"{getattr(self.traced, name).names[column]!r} in its {name} is not finite"
        return status.name or ""


def _checked(physics: object, like: Physics | None = None) -> Physics:
    """Validate what a task returned. Soft physics must also agree with the full one, `like`."""
    physics = checks.instance("a task's physics", physics, Physics)
    dt = checks.positive("dt", physics.dt)
    physics = physics._replace(dt=dt)
    period = dt * checks.whole("substeps", physics.substeps, 1, max_gpu_substeps(physics.model))
    if like is None:
        return physics
    if not math.isclose(period, like.dt * like.substeps):
        raise ArgumentError(f"soft_physics holds an action for {period:g} s, unlike physics")
    for names in ("joint_names", "actuator_names"):
        if getattr(physics.model, names) != getattr(like.model, names):
            raise ArgumentError(f"soft_physics and physics must have the same {names}")
    return physics
