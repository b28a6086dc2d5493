"""`check_gradients`: compare a rollout's gradients with finite differences."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from surefoot import checks
from surefoot.checks import Floats
from surefoot.diagnosis.gradient_report import Comparison, GradientReport, explain_mismatch
from surefoot.errors import ArgumentError
from surefoot.files import Arrays
from surefoot.memory import require_memory
from surefoot.simulation import arrays
from surefoot.simulation.adjoint import check_seeds, pull_back
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.calls import (
    STEPWISE,
    Call,
    Params,
    Stepwise,
    check_call,
    entry_of,
    series_shapes,
)
from surefoot.simulation.entry import entry_point
from surefoot.simulation.failures.reporting import run_and_report
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import MOTION, State

_NOT_NUDGED = "q_remainder", "time", "status", "held", "active"  # switches are whole numbers
_NUDGES = 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9  # relative to an input's typical size
_MAX_SPANS = 8  # how many stretches of the controls, and moments of the growth, get a row


@entry_point
def check_gradients(
    sim: Simulator,
    state: State,
    ctrls: AnyArray,
    substeps: int = 1,
    *,
    params: Params = None,
    forces: AnyArray = None,
    mocap: AnyArray = None,
    active: AnyArray = None,
    outputs: Iterable[str] = (),
    seeds: Mapping[str, AnyArray] | None = None,
    tolerance: float = 1e-4,
    verbose: bool = True,
) -> GradientReport:
    """Compare the gradients of a rollout with central differences in float64, and print a table.

    Each input is nudged along one random direction, and the controls along one for each of up to
    eight stretches of time.

    Args:
        sim: The simulator to check, of either precision.
        state: The worlds' first state.
        ctrls: (T, worlds, nu), or (T, nu) for all worlds, in the actuators' units.
        substeps: The number of steps for which each control is held.
        params: Overrides of parameters by name, as in `Simulator.rollout`. Each is checked too.
        forces: (T, worlds, nbody, 6), or (T, nbody, 6) for all worlds: external forces in N and
            torques in N m, as in `Simulator.rollout`.
        mocap: The mocap bodies' poses, as in `Simulator.rollout`. They are checked too.
        active: The constraints' switches, as in `Simulator.rollout`.
        outputs: The names of outputs to compute, which the loss then includes.
        seeds: The derivatives of the loss, named and shaped like the arguments of `Tape.backward`.
            By default the loss is a fixed random sum of the path's states and outputs.
        tolerance: The largest relative error that passes.
        verbose: Whether to print the report.

    Returns:
        The report, whose `ok` says whether every comparison passed.
    """
    checks.instance("sim", sim, Simulator)
    if not isinstance(seeds, Mapping | None):
        raise ArgumentError('seeds must be a mapping, such as {"q": dloss_dq}')
    inputs = Stepwise(ctrls, forces, mocap, active)
    call, given = check_call(sim.engine, state, inputs, substeps, params, outputs, "all")
    call = replace(call, outputs=tuple(sorted({*call.outputs, "parts"})))
    _require_memory(sim, call, params or (), has_forces=forces is not None)
    values = {name: arrays.to_numpy(name, array) for name, array in given.items()}
    report = _Check(sim, call, values, seeds).report(checks.positive("tolerance", tolerance))
    if verbose:
        print(report)
    return report


def _require_memory(sim: Simulator, call: Call, params: Iterable[str], *, has_forces: bool) -> None:
    """A check holds about six float64 copies of each world's inputs and results."""
    inputs = call.controls * (sim.model.nu + has_forces * 6 * sim.model.nbody)
    inputs += sum(sim.engine.default(name).size for name in params)
    numbers = call.worlds * inputs + sum(map(math.prod, series_shapes(sim.engine, call).values()))
    require_memory(f"a check of {call.controls:,} controls of {call.worlds:,} worlds", 48 * numbers)


def _sum_by_world(terms: Floats, has_time_axis: bool) -> Floats:
    """Sum over every axis but that of the worlds."""
    terms = terms.sum(axis=0) if has_time_axis else terms
    return np.asarray(terms.sum(axis=tuple(range(1, terms.ndim))))


class _Check:
    def __init__(
        self, sim: Simulator, call: Call, given: Arrays, seeds: Mapping[str, Any] | None
    ) -> None:
        self._original, self._engine, self._call = sim.engine, sim.engine.in_float64(), call
        self._rng = np.random.default_rng(0)
        self._inputs = [name for name in given if name not in _NOT_NUDGED]
        self._given = given | {
            name: self._for_each_world(name, given[name]) for name in self._inputs
        }

        rollout = Rollout(self._engine, call, self._given, recording=True)
        self._results = run_and_report(rollout, self._given)
        if seeds is None:
            self._seeds = {
                name: self._rng.normal(size=array.shape) / np.abs(array).max(initial=1)
                for name in (*MOTION, *call.outputs)
                if (array := self._results[name]).dtype == float
            }
        else:
            self._seeds = check_seeds(rollout, **seeds)
        self._gradients = pull_back(rollout, self._seeds)

    def _for_each_world(self, name: str, array: Floats) -> Floats:
        """Give every world its own copy of an input, so that each can be judged alone."""
        call = self._call
        if name in STEPWISE:
            entry = entry_of(self._engine, name)
            array = array[:, None] if array.ndim == 1 + len(entry) else array
            return np.broadcast_to(array, (call.controls, call.worlds, *entry)).astype(float)
        if name.startswith("params."):
            shape = self._engine.default(name.removeprefix("params.")).shape
            array = np.broadcast_to(array, (call.worlds, *shape))
        return array.astype(float)

    def report(self, tolerance: float) -> GradientReport:
        growth, flagged = self._growth(), np.flatnonzero(self._gradients["status"])
        directions = self._directions() if len(flagged) < self._call.worlds else ()
        rows = tuple(self._compare(*each, tolerance, max(growth.values())) for each in directions)
        return GradientReport(rows, tuple(flagged.tolist()), growth, self._precision_error())

    def _spans(self) -> list[range]:
        every, length = range(self._call.controls), math.ceil(self._call.controls / _MAX_SPANS)
        return [every[t : t + length] for t in every[::length]]

    def _directions(self) -> Iterator[tuple[str, str, Floats]]:
        """A label, an input's name, and a random direction for it."""
        for name in self._inputs:
            if not (value := self._given[name]).size:
                continue
            size = np.abs(np.where(np.isfinite(value), value, 0))
            scale = np.maximum(size, 1)
            if name.startswith("params."):  # in proportion, so that a gram and a tonne both count
                scale = np.where(size > 0, size, min(1e-2, 1e-3 * size.max() or 1))
            direction = scale * self._rng.uniform(0.5, 1, value.shape)
            direction *= self._rng.choice([-1, 1], value.shape)
            if name == "act" and (soil := self._engine.model.nsoil_state):
                direction[:, -soil:] = 0  # a cell's number or an empty rut has no neighbourhood
            if name != "ctrl":
                yield name.removeprefix("params."), name, direction
                continue
            for span in self._spans():
                within = np.isin(np.arange(len(value)), span)[:, None, None]
                yield f"ctrl[{span.start}:{span.stop}]", name, direction * within

    def _nudged(self, name: str, change: Floats) -> tuple[Floats, Floats, Floats]:
        """Each world's change in loss, its rounding error, and the change in its steps' parts."""
        given = self._given | {name: self._given[name] + change}
        results = Rollout(self._engine, self._call, given, recording=False).run()
        rise, size = np.zeros((2, self._call.worlds))
        for output, seed in self._seeds.items():
            has_time_axis = not output.startswith("final.")
            rise += _sum_by_world(seed * (results[output] - self._results[output]), has_time_axis)
            size += _sum_by_world(np.abs(seed * results[output]), has_time_axis)
        return rise, size * np.finfo(float).eps, np.abs(results["parts"] - self._results["parts"])

    def _compare(
        self, label: str, name: str, direction: Floats, tolerance: float, growth: float
    ) -> Comparison:
        exact = _sum_by_world(self._gradients[name] * direction, name in STEPWISE)
        differences, kinks, errors = [], [], []
        resplit = np.zeros(self._results["parts"].shape)
        for nudge in _NUDGES:
            ahead, rounding, parts_ahead = self._nudged(name, nudge * direction)
            behind, _, parts_behind = self._nudged(name, -nudge * direction)
            difference = (ahead - behind) / (2 * nudge)
            # Allow for the largest nudge's rounding only: a tiny one's would hide any error.
            miss = np.maximum(np.abs(difference - exact) - 10 * rounding / _NUDGES[0], 0)
            error = miss / np.maximum(np.maximum(np.abs(exact), np.abs(difference)), 1e-300)
            errors.append(np.where(self._gradients["status"] == 0, error, -1))
            differences.append(difference)
            kinks.append(np.abs(ahead + behind) / nudge)
            resplit += parts_ahead + parts_behind
            if (np.min(errors, axis=0) < tolerance / 100).all():
                break

        world = int(np.min(errors, axis=0).argmax())
        best = int(np.argmin(errors, axis=0)[world])
        gradient, found = float(exact[world]), np.array(differences)[:, world]
        least, verdict = float(errors[best][world]), "ok"
        if least > tolerance:
            verdict = explain_mismatch(gradient, found, np.min(kinks, axis=0)[world], growth)
        split_at = next(map(int, np.flatnonzero(resplit[:, world])), None)
        return Comparison(
            label, world, gradient, float(found[best]), least, _NUDGES[best], split_at, verdict
        )

    def _growth(self) -> dict[int, float]:
        """The norm of a unit gradient of the last state, pulled back to each span's start."""

        def norms(seeds: Arrays) -> Floats:
            return np.asarray(np.linalg.norm(np.hstack(list(seeds.values())), axis=1))

        seeds = {f"final.{n}": self._rng.normal(size=self._given[n].shape) for n in MOTION}
        unit = np.maximum(norms(seeds), 1e-300)[:, None]
        seeds = {name: seed / unit for name, seed in seeds.items()}
        growth = {self._call.controls: 1.0}
        for span in reversed(self._spans()):
            given = dict(self._given)
            given |= {
                name: given[name][span.start : span.stop] for name in STEPWISE if name in given
            }
            if span.start:
                given |= {name: self._results[name][span.start - 1] for name in MOTION}
                given["q_remainder"] = np.zeros_like(given["q"])  # which a path does not hold
                given["time"] = given["time"] + span.start * self._call.substeps * self._engine.dt
            rollout = Rollout(
                self._engine, replace(self._call, controls=len(span)), given, recording=True
            )
            rollout.run()
            found = pull_back(rollout, seeds)
            seeds = {f"final.{name}": found[name] for name in MOTION}
            growth[span.start] = float(norms(seeds).max())
        return growth

    def _precision_error(self) -> float | None:
        if self._original.precision is self._engine.precision:
            return None
        rollout = Rollout(self._original, self._call, self._given, recording=True)
        rollout.run()
        own, exact = pull_back(rollout, self._seeds), self._gradients
        apart = sum(float(np.sum((own[name] - exact[name]) ** 2)) for name in self._inputs)
        whole = sum(float(np.sum(exact[name] ** 2)) for name in self._inputs)
        return math.sqrt(apart / (whole or 1))
