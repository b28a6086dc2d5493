"""The kernels of a task: restart some worlds, take a step, and pull a gradient back."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from surefoot.compiler import (
    Array,
    Fragment,
    Mask,
    Real,
    Resident,
    Variable,
    adjoint,
    argument,
    index,
    loop,
    real,
    scratch,
    when,
    where,
)
from surefoot.compiler.trace import current_precision
from surefoot.envs.randomness import MAX_COUNTED
from surefoot.envs.tracing import FORCES, TracedTask
from surefoot.model.parameters import LIMIT_PAIRS, PARAMETERS
from surefoot.model.table import is_crossed
from surefoot.physics.instant import InstantStage
from surefoot.physics.outputs import OUTPUTS, Output
from surefoot.physics.part import Solution
from surefoot.physics.state import LARGEST_VALUE, all_within
from surefoot.physics.step import Step
from surefoot.physics.world import World
from surefoot.runtime.arguments import Arguments, Batch, ByName, Integer
from surefoot.runtime.records import StepArguments
from surefoot.runtime.status import Status
from surefoot.simulation.kernels.passes import BackwardPass, ForwardPass
from surefoot.simulation.kernels.pasting import outputs_read, paste, reads_bodies
from surefoot.simulation.output_names import Request

SMOOTH = ("state", "observation", "privileged", "reward")  # the results that have a gradient
_FLAG_IF_NOT_FINITE = {
    "privileged": Status.BAD_OUTPUT,
    "observation": Status.BAD_OUTPUT,
    "state": Status.BAD_STATE,
}


class Worlds(NamedTuple):
    """All that there is to know about a batch. Each array has one row for each world."""

    state: Resident
    observation: Resident
    privileged: Resident


class RestartArguments(Arguments):
    worlds: Worlds  # which are changed in place
    marks: Batch  # 1 for each world to restart
    status: Batch


class ParameterArguments(Arguments):
    state: Batch
    values: Batch  # in the columns of `TracedTask.randomised`


class TaskCounters(NamedTuple):
    status: Any
    terminated: Any
    truncated: Any
    records: Any
    bad_result: Any  # the place in `result_names` of the last result that is not finite, or −1


class TaskStepArguments(StepArguments):
    before: Worlds
    action: Batch
    results: ByName  # those of `TracedTask.results`
    forces: Batch  # the entries of `forces_read`, kept for the gradient
    shows_ctrl: Integer
    ctrl: Batch  # what the actuators were sent, if it is shown


class TaskGradientArguments(Arguments):
    step: TaskStepArguments
    seeds: ByName  # the loss's derivatives by the `SMOOTH` results
    grad_state: Batch
    grad_action: Batch
    status: Batch


def forces_read(fragment: Fragment) -> list[tuple[str, int]]:
    """The numbers of `FORCES` that a fragment reads, each as a name and a flat index."""
    keys: list[Any] = fragment.input_keys
    return sorted({(key.source, key.entry) for key in keys if key.source in FORCES})


class _Episode:
    """One world of a task in a kernel's working memory, and the calls of its fragments."""

    def __init__(self, task: TracedTask) -> None:
        self._task = task
        self.world = World(task.features)
        self.step = Step(self.world)
        self.state, self.action = scratch(Real, task.state.size), scratch(Real, task.action_size)
        self.results = {name: scratch(Real, each.size) for name, each in task.results.items()}
        entries = forces_read(task.after_step) + forces_read(task.first_observation)
        used = {name for name, _ in entries}
        self.forces = {name: OUTPUTS[FORCES[name]](self.world) for name in FORCES if name in used}

    def set_up(self) -> None:
        """Parameters are drawn again at every step, which costs less than carrying them."""
        values = np.array(self.call(self._task.randomise, {}), object)
        for name, part in self._task.randomised.slices.items():
            for k, value in enumerate(values[part]):
                self.world.given_parameters[name].flat[k] = value
        self.step.set_up()
        self.world.hold_defaults()
        for output in self.forces.values():
            output.values.clear()

    def read(self, args: TaskStepArguments) -> None:
        self.state.copy_from(args.before.state)
        self.action.copy_from(args.action)
        self.set_up()

    def motion_columns(self) -> Iterator[tuple[Array[Real], int]]:
        """The arrays of the world's state, each with its first column in a state."""
        slices = self._task.state.slices
        return ((array, slices[n].start) for n, array in self.world.state.items() if n in slices)

    def place_world(self) -> None:
        for array, start in self.motion_columns():
            array.copy_from(self.state, start)

    def call(self, fragment: Fragment, outputs: Mapping[Request, Output]) -> list[Real]:
        """Inline a fragment, after updating the kinematics and the sensors that it reads."""
        keys: list[Any] = fragment.input_keys
        reads_sensors = any(key.source == "sensors" for key in keys)
        if reads_bodies(fragment) or reads_sensors:
            self.world.kinematics.update()
        sources = {"state": self.state, "action": self.action, "ctrl": self.world.ctrl}
        sources |= self.world.state
        sources |= {name: output.values.flat for name, output in self.forces.items()}
        if reads_sensors:
            sensors = OUTPUTS["sensors"](self.world)
            sensors.measure()
            sources["sensors"] = sensors.values.flat
        return paste(fragment, self.world.kinematics, self.world.parameters, sources, outputs)

    def fill(self, fragment: Fragment, *names: str) -> InstantStage:
        """Store a fragment's values in these `results`. The soil's entries come from the world."""
        places: list[tuple[Array[Real], int] | None] = [
            None if name == "state" and k in self._task.soil_columns else (self.results[name], k)
            for name in names
            for k in range(self._task.results[name].size)
        ]
        return self._store(fragment, places)

    def act(self) -> InstantStage:
        controls = range(len(self._task.act.results))
        return self._store(self._task.act, [(self.world.ctrl, k) for k in controls])

    def _store(
        self, fragment: Fragment, places: Sequence[tuple[Array[Real], int] | None]
    ) -> InstantStage:
        outputs = outputs_read(fragment, self.world)

        def store() -> None:
            for place, value in zip(places, self.call(fragment, outputs), strict=True):
                if place:
                    place[0][place[1]] = value
            if None in places:
                soil, first = self._task.soil_columns, self._task.state.slices["act"].start
                for k in loop(soil.start, soil.stop):
                    self.results["state"][k] = self.world.act[k - first]

        return InstantStage(self.step, [*outputs.values()], store)

    def accumulate_forces(self, solution: Solution) -> None:
        for output in self.forces.values():
            output.observe(solution)

    def after_step(self) -> InstantStage:
        return self.fill(self._task.after_step, *self.results)

    def last_bad_result(self) -> Real:
        """The place among `after_step`'s values of the last one that is not finite, or −1."""
        found, start = Variable(real(-1)), index(0)
        for values in self.results.values():
            for k in values.each():
                is_finite = abs(values[k]) < LARGEST_VALUE
                found.set(where(is_finite, found.get(), (start + k).to_real()))
            start += values.size
        return found.get()

    def are_parameters_valid(self, among: Mask) -> Mask:
        """Whether the randomised parameters obey their rules, and no limits are crossed."""
        valid, parameters = Variable(among), self.world.given_parameters
        drawn = self._task.randomised.slices.keys()
        for name in drawn:
            rules, values = PARAMETERS[name], parameters[name].flat
            rows = argument(rules.rows) if rules.rows else 1
            for group in loop(0, rows * (math.prod(rules.entry) // rules.width)):
                numbers = [values[group * rules.width + k] for k in range(rules.width)]
                valid.set(valid.get() & ~rules.is_faulty(numbers))
        for lower, upper in LIMIT_PAIRS.items():
            if drawn & {lower, upper}:
                for k in parameters[lower].each():
                    valid.set(valid.get() & ~is_crossed(parameters[lower][k], parameters[upper][k]))
        return valid.get()


def restart(args: RestartArguments, task: TracedTask) -> None:
    """Begin the next episode of each world that is marked. Others are not touched."""
    marked = args.marks[0] > 0
    args.status[0] = 0.0
    with when(marked):
        episode = _Episode(task)
        episode.state.copy_from(args.worlds.state)
        counter = task.state.slices["identity"].stop - 1
        episode.state[counter] = (episode.state[counter] + 1) % MAX_COUNTED
        episode.set_up()
        if task.soil_columns:
            episode.world.act.clear()
        episode.fill(task.reset, "state")
        episode.state.copy_from(episode.results["state"])
        episode.place_world()
        episode.world.ctrl.clear()
        observing = episode.fill(task.first_observation, "observation", "privileged")
        status = where(observing.diverged, float(Status.DIVERGED), 0)
        status = where(observing.overflowed, float(Status.TOO_MANY_CONTACTS), status)
        for name, flag in _FLAG_IF_NOT_FINITE.items():
            episode.results[name].copy_to(getattr(args.worlds, name))
            status = where(all_within(episode.results[name], marked), status, float(flag))
        status = where(episode.are_parameters_valid(marked), status, float(Status.BAD_PARAMETER))
        args.status[0] = status


def draw_parameters(args: ParameterArguments, task: TracedTask) -> None:
    """What `randomise` gives in each world's present episode."""
    episode = _Episode(task)
    episode.state.copy_from(args.state)
    for k, value in enumerate(episode.call(task.randomise, {})):
        args.values[k] = value


def step(args: TaskStepArguments, task: TracedTask) -> None:
    """A flagged world keeps the results of the step before, with no reward, and is truncated."""
    episode = _Episode(task)
    run = ForwardPass(episode.step, args, real(0))
    episode.read(args)
    episode.place_world()
    run.start()
    run.flag(~all_within(episode.state, run.is_healthy), Status.BAD_STATE)
    run.mark(0)
    episode.act()
    is_usable = all_within(episode.world.ctrl, all_within(episode.action, run.is_healthy))
    run.flag(~is_usable, Status.BAD_CONTROL)
    run.take_steps(episode.accumulate_forces)
    run.finish(1)
    run.flag_unsolved(episode.after_step())
    bad_result = episode.last_bad_result()
    run.flag(bad_result >= 0, Status.BAD_OUTPUT)

    is_healthy = run.is_healthy
    for name, values in episode.results.items():
        with when(~is_healthy):
            if name in _FLAG_IF_NOT_FINITE:
                values.copy_from(getattr(args.before, name))
            else:
                values.clear()
        values.copy_to(args.results[name])
    for k, (name, entry) in enumerate(forces_read(task.after_step)):
        args.forces[k] = episode.forces[name].values.flat[entry]
    with when(is_healthy & (args.shows_ctrl.to_real() > 0)):
        episode.world.ctrl.copy_to(args.ctrl)
    report, records = episode.results["report"], run.record_count.get().to_real()
    terminated = report[task.report.slices["terminated"].start]
    truncated = where(is_healthy, report[task.report.slices["timed_out"].start], 1)
    args.report(TaskCounters(run.status.get(), terminated, truncated, records, bad_result))


def pull_back(args: TaskGradientArguments, task: TracedTask) -> None:
    """The gradient by a step's state and action. A flagged world passes none."""
    episode = _Episode(task)
    run, motion = BackwardPass(episode.step, args.step), episode.world.state.values()
    episode.read(args.step)
    active = args.step.counters[TaskCounters._fields.index("status")] == 0
    given: list[Array[Any]] = [episode.state, episode.action]
    forces = [output.values for output in episode.forces.values()]

    run.go_to_start_of(0)
    episode.act()
    run.go_to_start_of(1)
    for k, (name, entry) in enumerate(forces_read(task.after_step)):
        episode.forces[name].values.flat[entry] = args.step.forces[k]
    ending = episode.after_step()
    with when(active):
        for name in SMOOTH:
            adjoint(episode.results[name]).copy_from(args.seeds[name])
        run.note_unsolved(ending.pull_back([*motion, episode.world.ctrl, *given, *forces]))
    run.undo_steps(0, active, [episode.world.ctrl], episode.accumulate_forces)
    acting = episode.act()
    with when(active):
        acting.pull_back([*motion, *given])
    # The task reads these from the world, and never from their columns of the state.
    for array, start in episode.motion_columns():
        adjoint(array).copy_to(adjoint(episode.state), start)

    # Within this bound a trainer can take the gradient's norm without overflow.
    bound = math.sqrt(np.finfo(current_precision().dtype).max) / 2**10
    fits = all_within(
        adjoint(episode.action), all_within(adjoint(episode.state), active, bound), bound
    )
    status = where(run.unsolved.get() > 0, float(Status.GRADIENT_UNSOLVED), 0)
    status = args.status[0] = where(active & ~fits, float(Status.GRADIENT_OVERFLOW), status)
    for values, gradient in ((episode.state, args.grad_state), (episode.action, args.grad_action)):
        with when(status > 0):
            adjoint(values).clear()
        adjoint(values).copy_to(gradient)
