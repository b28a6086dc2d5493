"""`check_gradients`: settle a doubt about a gradient in one line."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.errors import ArgumentError
from surefoot.model import checks
from surefoot.model.checks import Floats
from surefoot.simulation import arrays, inputs
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.simulator import Params, Simulator
from surefoot.simulation.state import State
from surefoot.simulation.tape import check_seeds, pull_back

_NUDGES = 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9  # relative to an input's typical size
_MOST_TIMES = 8  # how many stretches of the controls, and moments of the growth, get a row
_CHAOS = 1e4  # a gradient that grows more than this backward in time is of little use

Values = dict[str, NDArray[Any]]


class Comparison(NamedTuple):
    """The derivative along one random direction of one input, in the world where it is worst."""

    input: str
    world: int
    gradient: float
    difference: float
    error: float  # relative, beyond the rounding of the difference
    nudge: float  # the one whose difference came nearest
    split_at: int | None  # the first control whose steps are split differently after any nudge
    verdict: str  # "ok", "jump", "kink", "chaos", "flagged" or "WRONG"


@dataclass(frozen=True)
class GradientReport:
    rows: tuple[Comparison, ...]
    growth: dict[int, float]  # the largest norm of a last-state gradient by the state at control t
    precision_error: float | None  # of a float32 simulator's own gradient, relative to float64

    @property
    def ok(self) -> bool:
        return all(row.verdict == "ok" for row in self.rows)

    def __str__(self) -> str:
        width = max(len(row.input) for row in self.rows)
        lines = [f"{'input':{width}}  world     gradient   difference    error    nudge  verdict"]
        for row in self.rows:
            split = (
                ""
                if row.split_at is None
                else f"; a nudge changes the split at control {row.split_at}"
            )
            lines.append(
                f"{row.input:{width}}  {row.world:5}  {row.gradient:11.4e}  {row.difference:11.4e}"
                f"  {row.error:7.1e}  {row.nudge:7.0e}  {row.verdict}{split}"
            )
        lines.append("\nGradient of the last state by the state before control t:")
        lines += [f"  t = {t:<8}{norm:10.3e}" for t, norm in self.growth.items()]
        if self.precision_error is not None:
            lines.append(f"\nThe float32 gradient is {self.precision_error:.1e} from float64's.")
        verdicts = {row.verdict for row in self.rows}
        lines += [f"\n{name}: {text}" for name, text in _ADVICE.items() if name in verdicts]
        return "\n".join(lines)


_ADVICE = {
    "jump": "a nudge changed how a step is split, which a gradient cannot see. Try a smaller dt.",
    "kink": "the slopes on either side differ, as at a touchdown or a limit. Either is right.",
    "chaos": "nudges grow too fast for differences to follow. Try a shorter horizon.",
    "flagged": "the world failed, so it has no gradient to compare. See its status.",
    "WRONG": "the differences are steady, and the gradient is not theirs. Please report this.",
}


def check_gradients(
    sim: Simulator,
    state: State,
    ctrls: AnyArray,
    substeps: int = 1,
    *,
    params: Params = None,
    forces: AnyArray = None,
    outputs: tuple[str, ...] | list[str] = (),
    seeds: Mapping[str, AnyArray] | None = None,
    tolerance: float = 1e-4,
    verbose: bool = True,
) -> GradientReport:
    """Compare the gradients of a rollout with central differences in float64, and print a table.

    The loss is a fixed random sum of the path and `outputs`, or has the derivatives `seeds`, which
    are named like the arguments of `Tape.backward`. `tolerance` is the relative error allowed.
    """
    if not isinstance(sim, Simulator):
        raise ArgumentError(f"sim must be a Simulator, not {type(sim).__name__}")
    names = [outputs] if isinstance(outputs, str) else list(outputs)
    call, given = inputs.check_call(
        sim.engine, state, ctrls, substeps, params, forces, [*names, "parts"], "all"
    )
    values = {name: arrays.to_numpy(name, array) for name, array in given.items()}
    report = _Check(sim, call, values, seeds, checks.positive("tolerance", tolerance)).report()
    if verbose:
        print(report)
    return report


class _Check:
    def __init__(
        self,
        sim: Simulator,
        call: inputs.Call,
        given: Values,
        seeds: Mapping[str, Any] | None,
        tolerance: float,
    ) -> None:
        self._own, self._engine, self._call = sim.engine, sim.engine.in_float64(), call
        self._tolerance, self._rng = tolerance, np.random.default_rng(0)
        # Every world gets its own copy of every input, so that each can be judged alone.
        self._given = dict(given)
        for name, entry in self._entries(given).items():
            first = (call.controls,) if name in ("ctrl", "forces") else ()
            array = (
                given[name][:, None]
                if first and given[name].ndim == 1 + len(entry)
                else given[name]
            )
            self._given[name] = np.broadcast_to(array, (*first, call.worlds, *entry)).astype(float)

        self._rollout = Rollout(self._engine, call, self._given, recording=True)
        self._results = self._rollout.run()
        if seeds is None:
            self._seeds = {
                name: self._rng.normal(size=array.shape) / (np.abs(array).max(initial=0) or 1)
                for name, array in self._results.items()
                if name not in inputs.WITHOUT_GRADIENT and not name.startswith("final.")
            }
        else:
            self._seeds = check_seeds(self._rollout, **seeds)
        self._gradients = pull_back(self._rollout, self._seeds)

    def _entries(self, given: Values) -> dict[str, tuple[int, ...]]:
        model = self._engine.model
        entries = {
            "q": (model.nq,),
            "v": (model.nv,),
            "ctrl": (model.nu,),
            "forces": (model.nbody, 6),
        }
        return {
            name: entries[name] if name in entries else self._engine.default(name[7:]).shape
            for name in given
            if name not in inputs.WITHOUT_GRADIENT
        }

    def report(self) -> GradientReport:
        growth = self._growth()
        is_chaotic = max(growth.values()) > _CHAOS
        rows = tuple(self._compare(*each, is_chaotic) for each in self._directions())
        return GradientReport(rows, growth, self._precision_error())

    def _spans(self) -> list[range]:
        length = math.ceil(self._call.controls / _MOST_TIMES)
        every = range(self._call.controls)
        return [every[t : t + length] for t in every[::length]]

    def _directions(self) -> Iterator[tuple[str, str, Floats]]:
        for name in self._entries(self._given):
            value = self._given[name]
            if not value.size:
                continue
            size = np.abs(np.where(np.isfinite(value), value, 0))
            # A parameter is nudged in proportion, so that a gram and a tonne are both tested.
            scale = (
                np.where(size > 0, size, size.max() * 1e-3 or 1e-2)
                if "." in name
                else np.maximum(size, 1)
            )
            direction = (
                scale
                * self._rng.uniform(0.5, 1, value.shape)
                * self._rng.choice([-1, 1], value.shape)
            )
            if name != "ctrl":
                yield name.removeprefix("params."), name, direction
                continue
            for span in self._spans():
                within = np.isin(np.arange(len(value)), span)[:, None, None]
                yield f"ctrl[{span.start}:{span.stop}]", name, direction * within

    def _by_world(self, name: str, terms: Floats) -> Floats:
        is_stepwise = name in ("ctrl", "forces")
        return np.asarray(
            (terms.sum(axis=0) if is_stepwise else terms).reshape(self._call.worlds, -1).sum(axis=1)
        )

    def _rise(self, results: Values) -> tuple[Floats, Floats]:
        """How much higher each world's loss is than without a nudge, and the rounding in that."""
        rise, rounding = np.zeros((2, self._call.worlds))
        for name, seed in self._seeds.items():
            kind = "q" if name.startswith("final.") else "ctrl"
            rise += self._by_world(kind, seed * (results[name] - self._results[name]))
            rounding += self._by_world(kind, np.abs(seed * results[name]))
        return rise, rounding * np.finfo(float).eps

    def _compare(self, label: str, name: str, direction: Floats, is_chaotic: bool) -> Comparison:
        exact = self._by_world(name, self._gradients[name] * direction)
        differences, kinks, errors, splits = [], [], [], []
        for nudge in _NUDGES:
            nudged = [
                Rollout(
                    self._engine,
                    self._call,
                    self._given | {name: self._given[name] + step * direction},
                    recording=False,
                ).run(quietly=True)
                for step in (nudge, -nudge)
            ]
            (ahead, rounding), (behind, _) = map(self._rise, nudged)
            difference = (ahead - behind) / (2 * nudge)
            size = np.maximum(np.maximum(np.abs(exact), np.abs(difference)), 1e-300)
            # The allowance for rounding is that of the largest nudge, or it would excuse anything.
            errors.append(
                np.maximum(np.abs(difference - exact) - 10 * rounding / _NUDGES[0], 0) / size
            )
            differences.append(difference)
            kinks.append(np.abs(ahead + behind) / nudge / size)
            splits.append(
                np.any([each["parts"] != self._results["parts"] for each in nudged], axis=0)
            )
            if (np.min(errors, axis=0) < self._tolerance / 100).all():
                break

        flagged = self._gradients["status"] != 0
        world = int(np.where(flagged, np.inf, np.min(errors, axis=0)).argmax())
        best = int(np.argmin(errors, axis=0)[world])
        error, changed = (
            float(errors[best][world]),
            np.flatnonzero(np.any(splits, axis=0)[:, world]),
        )
        steady = (
            np.abs(np.diff(np.array(differences)[:, world])).min(initial=np.inf)
            < error * abs(differences[best][world]) / 10
        )
        verdicts = {
            "flagged": flagged[world],
            "ok": error <= self._tolerance,
            "jump": splits[-1][:, world].any(),
            "kink": steady and np.min(kinks, axis=0)[world] > error,
            "chaos": is_chaotic or not steady,
            "WRONG": True,
        }
        return Comparison(
            label,
            world,
            float(exact[world]),
            float(differences[best][world]),
            error,
            _NUDGES[best],
            int(changed[0]) if len(changed) else None,
            next(verdict for verdict, applies in verdicts.items() if applies),
        )

    def _growth(self) -> dict[int, float]:
        """Pull a unit seed on the last state back through one stretch of controls at a time."""
        seeds = {
            f"final.{name}": self._rng.normal(size=self._given[name].shape) for name in ("q", "v")
        }

        def norms(seeds: Values) -> Floats:
            return np.asarray(np.linalg.norm(np.hstack(list(seeds.values())), axis=1))

        unit = np.maximum(norms(seeds), 1e-300)[:, None]
        seeds = {name: seed / unit for name, seed in seeds.items()}
        growth = {self._call.controls: 1.0}
        for span in reversed(self._spans()):
            given = dict(self._given)
            given |= {n: given[n][span.start : span.stop] for n in ("ctrl", "forces") if n in given}
            if span.start:
                given |= {name: self._results[name][span.start - 1] for name in ("q", "v")}
                given["time"] = given["time"] + span.start * self._call.substeps * self._engine.dt
            rollout = Rollout(
                self._engine, replace(self._call, controls=len(span)), given, recording=True
            )
            rollout.run(quietly=True)
            found = pull_back(rollout, seeds)
            seeds = {f"final.{name}": found[name] for name in ("q", "v")}
            growth[span.start] = float(norms(seeds).max())
        return growth

    def _precision_error(self) -> float | None:
        if self._own.precision is self._engine.precision:
            return None
        rollout = Rollout(self._own, self._call, self._given, recording=True)
        rollout.run(quietly=True)
        own, names = pull_back(rollout, self._seeds), self._entries(self._given)
        apart = sum(float(np.sum((own[name] - self._gradients[name]) ** 2)) for name in names)
        whole = sum(float(np.sum(self._gradients[name] ** 2)) for name in names)
        return math.sqrt(apart / whole) if whole else math.sqrt(apart)
