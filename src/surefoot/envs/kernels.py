"""The three kernels of a task: restart some worlds, take a step, and pull a gradient back."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from surefoot.compiler import (
    Array,
    Fragment,
    Mask,
    Real,
    Stage,
    Variable,
    adjoint,
    all_of,
    argument,
    batch,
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
from surefoot.model.parameters import LARGEST_PARAMETER, LIMIT_PAIRS, NUDGE, PARAMETERS
from surefoot.physics.outputs import OUTPUTS
from surefoot.physics.part import Solution
from surefoot.physics.state import LARGEST_VALUE, all_sound
from surefoot.physics.step import Step
from surefoot.physics.world import World
from surefoot.simulation.kernels.advance import Advance, Retreat
from surefoot.simulation.kernels.pasting import paste, reads_bodies
from surefoot.simulation.status import Status

SMOOTH = ("state", "observation", "privileged", "reward")  # the results that have a gradient
# The columns of "outcome". The host reads it after each launch.
STATUS, TERMINATED, TRUNCATED, RECORDS, CULPRIT = OUTCOME = range(5)
_FLAG_IF_UNSOUND = {
    "privileged": Status.BAD_OUTPUT,
    "observation": Status.BAD_OUTPUT,
    "state": Status.BAD_STATE,
}


def forces_read(fragment: Fragment) -> list[tuple[str, int]]:
    """Those entries of `FORCES`, which a step keeps for its gradient in the array "forces"."""
    keys: list[Any] = fragment.input_keys
    return sorted({(key.source, key.entry) for key in keys if key.source in FORCES})


class _Episode:
    def __init__(self, task: TracedTask) -> None:
        self._task = task
        self.world = World(task.features)
        self.step = Step(self.world)
        self.state, self.action = scratch(Real, task.state.size), scratch(Real, task.action_size)
        self.results = {name: scratch(Real, each.size) for name, each in task.results.items()}
        used = {name for name, _ in forces_read(task.conclude) + forces_read(task.look)}
        self.forces = {name: OUTPUTS[FORCES[name]](self.world) for name in FORCES if name in used}

    def set_up(self) -> None:
        """Parameters are drawn again at every step, which costs less than carrying them."""
        values = np.array(self.call(self._task.randomise), object)
        for name, part in self._task.randomised.slices.items():
            for k, value in enumerate(values[part]):
                self.world.parameters[name].flat[k] = value
        self.step.set_up()
        for output in self.forces.values():
            output.values.clear()

    def motion_columns(self) -> Iterator[tuple[Array[Real], int]]:
        """The arrays of the world's state, each with its first column in a state."""
        slices = self._task.state.slices
        return ((array, slices[n].start) for n, array in self.world.state.items() if n in slices)

    def place_world(self) -> None:
        for array, start in self.motion_columns():
            array.copy_from(self.state, start)

    def call(self, fragment: Fragment) -> list[Real]:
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
        return paste(fragment, self.world.kinematics, self.world.parameters, sources)

    def fill(self, fragment: Fragment, *names: str) -> None:
        values = iter(self.call(fragment))
        for name in names:
            for k in range(self._task.results[name].size):
                self.results[name][k] = next(values)

    def act(self) -> None:
        for k, value in enumerate(self.call(self._task.act)):
            self.world.ctrl[k] = value

    def observe(self, solution: Solution) -> None:
        for output in self.forces.values():
            output.observe(solution)

    def conclude(self) -> None:
        self.fill(self._task.conclude, *self.results)

    def last_unsound_result(self) -> Real:
        """Its place among all of `conclude`'s values, or −1."""
        found, start = Variable(real(-1)), index(0)
        for values in self.results.values():
            for k in values.each():
                is_sound = abs(values[k]) < LARGEST_VALUE
                found.set(where(is_sound, found.get(), (start + k).to_real()))
            start += values.size
        return found.get()

    def are_parameters_sound(self, among: Mask) -> Mask:
        """By the rules of `Parameter.faults`, and with no limits crossed."""
        sound, parameters = Variable(among), self.world.parameters
        drawn = self._task.randomised.slices.keys()
        for name in drawn:
            rule, values = PARAMETERS[name], parameters[name].flat
            lowest = rule.lowest(current_precision().dtype).ravel().tolist()
            for row in loop(0, argument(rule.rows) if rule.rows else 1):
                entry = [values[row * len(lowest) + k] for k in range(len(lowest))]
                for value, least in zip(entry, lowest, strict=True):
                    is_sane = (value >= least) & (value <= LARGEST_PARAMETER)
                    sound.set(sound.get() & (is_sane | (value == (rule.unlimited or math.nan))))
                if rule.entry == (4,):
                    sound.set(sound.get() & ~all_of(abs(x) < 1 / LARGEST_PARAMETER for x in entry))
        for lower, upper in LIMIT_PAIRS.items():
            if drawn & {lower, upper}:
                for k in parameters[lower].each():
                    sound.set(sound.get() & (parameters[lower][k] <= parameters[upper][k] + NUDGE))
        return sound.get()


def restart(task: TracedTask) -> None:
    """Begin the next episode of each world that has "marks", in place. Others are not touched."""
    marked = batch("marks")[0] > 0
    batch("outcome")[STATUS] = 0.0
    with when(marked):
        episode = _Episode(task)
        episode.state.copy_from(batch("state"))
        counter = task.state.slices["identity"].stop - 1
        episode.state[counter] = (episode.state[counter] + 1) % MAX_COUNTED
        episode.set_up()
        episode.fill(task.begin, "state")
        episode.state.copy_from(episode.results["state"])
        episode.place_world()
        episode.world.ctrl.clear()
        episode.fill(task.look, "observation", "privileged")
        status = real(0)
        for name, flag in _FLAG_IF_UNSOUND.items():
            episode.results[name].copy_to(batch(name))
            status = where(all_sound(episode.results[name], marked), status, float(flag))
        status = where(episode.are_parameters_sound(marked), status, float(Status.BAD_PARAMETER))
        batch("outcome")[STATUS] = status


def step(task: TracedTask) -> None:
    """A flagged world keeps the results of the step "before", with no reward, and is truncated."""
    episode = _Episode(task)
    advance = Advance(episode.step, real(0))
    episode.state.copy_from(batch("before.state"))
    episode.action.copy_from(batch("action"))
    episode.set_up()
    episode.place_world()
    advance.start()
    advance.flag(~all_sound(episode.state, advance.is_sound), Status.BAD_STATE)
    advance.mark(0)
    episode.act()
    is_usable = all_sound(episode.world.ctrl, all_sound(episode.action, advance.is_sound))
    advance.flag(~is_usable, Status.BAD_CONTROL)
    advance.take_steps(episode.observe)
    advance.finish(1)
    episode.conclude()
    culprit = episode.last_unsound_result()
    advance.flag(culprit >= 0, Status.BAD_OUTPUT)

    sound = advance.is_sound
    for name, values in episode.results.items():
        with when(~sound):
            if name in _FLAG_IF_UNSOUND:
                values.copy_from(batch(f"before.{name}"))
            else:
                values.clear()
        values.copy_to(batch(name))
    for k, (name, entry) in enumerate(forces_read(task.conclude)):
        batch("forces")[k] = episode.forces[name].values.flat[entry]
    with when(sound & (argument("shows_ctrl").to_real() > 0)):
        episode.world.ctrl.copy_to(batch("ctrl"))
    report, outcome = episode.results["report"], batch("outcome")
    terminated, timed_out = (
        report[task.report.slices[n].start] for n in ("terminated", "timed_out")
    )
    outcome[STATUS], outcome[TERMINATED] = advance.status.get(), terminated
    outcome[TRUNCATED], outcome[CULPRIT] = where(sound, timed_out, 1), culprit
    outcome[RECORDS] = advance.record_count.get().to_real()


def pull_back(task: TracedTask) -> None:
    """The gradient by a step's state and action. A flagged world passes none."""
    episode = _Episode(task)
    retreat, motion = Retreat(episode.step), episode.world.state.values()
    episode.state.copy_from(batch("before.state"))
    episode.action.copy_from(batch("action"))
    episode.set_up()
    active = batch("outcome")[STATUS] == 0
    given: list[Array[Any]] = [episode.state, episode.action]
    forces = [output.values for output in episode.forces.values()]

    retreat.go_to_start_of(0)
    episode.act()
    retreat.go_to_start_of(1)
    for k, (name, entry) in enumerate(forces_read(task.conclude)):
        episode.forces[name].values.flat[entry] = batch("forces")[k]
    ending = Stage(episode.conclude)
    with when(active):
        for name in SMOOTH:
            adjoint(episode.results[name]).copy_from(batch(f"seed.{name}"))
        ending.pull_back([*motion, episode.world.ctrl, *given, *forces])
    retreat.undo_steps(0, active, [episode.world.ctrl], episode.observe)
    acting = Stage(episode.act)
    with when(active):
        acting.pull_back([*motion, *given])
    # The task reads these from the world, and never from their columns of the state.
    for array, start in episode.motion_columns():
        adjoint(array).copy_to(adjoint(episode.state), start)

    bound = math.sqrt(np.finfo(current_precision().dtype).max) / 2**10  # a norm can be taken
    fits = all_sound(
        adjoint(episode.action), all_sound(adjoint(episode.state), active, bound), bound
    )
    status = where(retreat.unsolved.get() > 0, float(Status.GRADIENT_UNSOLVED), 0)
    status = batch("status")[0] = where(active & ~fits, float(Status.GRADIENT_OVERFLOW), status)
    for name, values in (("state", episode.state), ("action", episode.action)):
        with when(status > 0):
            adjoint(values).clear()
        adjoint(values).copy_to(batch(f"grad.{name}"))
