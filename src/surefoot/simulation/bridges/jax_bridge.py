"""Calls as differentiable JAX operations. Imported only when a JAX array is passed in."""

import sys
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from surefoot.simulation.bridges import jax_primitive
from surefoot.simulation.bridges.jax_function import Arrays, Layout
from surefoot.simulation.bridges.jax_query import EvaluationFunction, QueryFunction
from surefoot.simulation.bridges.jax_rollout import RolloutFunction
from surefoot.simulation.calls import (
    STEPWISE,
    WITHOUT_GRADIENT,
    Call,
    dtype_of,
    entry_of,
    series_shapes,
)
from surefoot.simulation.engine import Engine
from surefoot.simulation.queries.evaluation import Evaluation
from surefoot.simulation.question import Question
from surefoot.simulation.state import FIELDS


def run(engine: Engine, call: Call, given: Arrays, budget: int | None) -> Arrays:
    inputs = tuple(
        _layout(engine, name, entry_of(engine, name), (call.controls,) * (name in STEPWISE))
        for name in given
    )
    series = [_layout(engine, n, s[2:], s[:1]) for n, s in series_shapes(engine, call).items()]
    final = [_layout(engine, f"final.{name}", entry_of(engine, name)) for name in FIELDS]
    results, unsized = (*series, *final), replace(call, worlds=0)
    function = RolloutFunction(_public_call(), engine, inputs, results, unsized, budget)
    return jax_primitive.call(function, given)


def query(engine: Engine, question: Question, given: Arrays) -> Arrays:
    def entry(name: str) -> tuple[int, ...]:
        return entry_of(engine, name) if name.startswith("params.") else given[name].shape[1:]

    inputs = tuple(_layout(engine, name, entry(name)) for name in given)
    results = tuple(_layout(engine, name, shape) for name, shape in question.results.items())
    kind: Any = EvaluationFunction if type(question) is Evaluation else QueryFunction
    return jax_primitive.call(kind(_public_call(), engine, inputs, results, question), given)


def _layout(
    engine: Engine, name: str, entry: tuple[int, ...], steps: tuple[int, ...] = ()
) -> Layout:
    dtype = jax.dtypes.canonicalize_dtype(dtype_of(engine, name))
    return Layout(name, tuple(entry), np.dtype(dtype), name not in WITHOUT_GRADIENT, steps)


def _public_call() -> str:
    """The method that the user called, for errors that come after it has returned."""
    frame: Any = sys._getframe()
    while frame:
        owner, _, method = frame.f_code.co_qualname.rpartition(".")
        if owner in ("Simulator", "InstantQueries") and not method.startswith("_"):
            return f"Simulator.{method}"
        frame = frame.f_back
    return "Simulator"
