"""Calls as differentiable JAX operations. Imported only when a JAX array is passed in."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from surefoot.simulation.bridges import jax_primitive
from surefoot.simulation.bridges.jax_function import Arrays, Function, Layout
from surefoot.simulation.bridges.jax_rollout import RolloutFunction
from surefoot.simulation.calls import STEPWISE, WITHOUT_GRADIENT, Call, entry_of, series_shapes
from surefoot.simulation.engine import Engine
from surefoot.simulation.question import Question
from surefoot.simulation.state import FIELDS

_DTYPES: dict[str, Any] = {"time": np.float64, "status": np.int32, "parts": np.int32}


def run(engine: Engine, call: Call, given: Arrays, budget: int | None) -> Arrays:
    inputs = tuple(
        _layout(engine, name, entry_of(engine, name), (call.controls,) * (name in STEPWISE))
        for name in given
    )
    series = [_layout(engine, n, s[2:], s[:1]) for n, s in series_shapes(engine, call).items()]
    final = [_layout(engine, f"final.{name}", entry_of(engine, name)) for name in FIELDS]
    name = "Simulator.step" if call.controls == 1 and not call.keeps_path else "Simulator.rollout"
    function = RolloutFunction(
        name, engine, inputs, (*series, *final), replace(call, worlds=0), budget
    )
    return jax_primitive.call(function, given)


def query(engine: Engine, question: Question, given: Arrays) -> Arrays:
    def entry(name: str) -> tuple[int, ...]:
        return entry_of(engine, name) if name.startswith("params.") else given[name].shape[1:]

    inputs = tuple(_layout(engine, name, entry(name)) for name in given)
    results = tuple(_layout(engine, name, shape) for name, shape in question.results.items())
    function = _Query(type(question).__name__, engine, inputs, results, question)
    return jax_primitive.call(function, given)


def _layout(
    engine: Engine, name: str, entry: tuple[int, ...], steps: tuple[int, ...] = ()
) -> Layout:
    dtype = jax.dtypes.canonicalize_dtype(_DTYPES.get(name.removeprefix("final."), engine.dtype))
    return Layout(name, tuple(entry), np.dtype(dtype), name not in WITHOUT_GRADIENT, steps)


@dataclass(frozen=True, repr=False)
class _Query(Function):
    question: Question

    def evaluate(self, given: Arrays) -> Arrays:
        return self.question.answer(_on_host(given))

    def pull_back(self, given: Arrays, seeds: Arrays) -> Arrays:
        return self.question.pull_back(_on_host(given), _on_host(seeds))

    def push_forward(self, given: Arrays, tangents: Arrays) -> Arrays:
        return self.question.push_forward(_on_host(given), _on_host(tangents))


def _on_host(arrays: Arrays) -> Arrays:
    return {name: np.asarray(array) for name, array in arrays.items()}
