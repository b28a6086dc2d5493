"""A `Question` as a function for JAX."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from surefoot.physics.state import LARGEST_VALUE
from surefoot.simulation.adjoint import largest_gradient
from surefoot.simulation.bridges.jax_function import Arrays, Function, NativeFunction
from surefoot.simulation.bridges.jax_planner import Planner, constant, state_of
from surefoot.simulation.calls import params_of
from surefoot.simulation.housekeeping import copy_unmarked
from surefoot.simulation.kernels import quantities
from surefoot.simulation.queries.evaluation import ANSWER, INPUTS, Evaluation
from surefoot.simulation.question import Question


@dataclass(frozen=True, repr=False)
class QueryFunction(Function):
    question: Question

    def evaluate(self, given: Arrays) -> Arrays:
        return self.question.answer(_on_host(given))

    def pull_back(self, given: Arrays, seeds: Arrays) -> Arrays:
        return self.question.pull_back(_on_host(given), _on_host(seeds))

    def push_forward(self, given: Arrays, tangents: Arrays) -> Arrays:
        return self.question.push_forward(_on_host(given), _on_host(tangents))


@dataclass(frozen=True, repr=False)
class EvaluationFunction(QueryFunction, NativeFunction):
    """For a plain `Evaluation`, whose answer is its kernel's. Its plans give up on any new flag."""

    question: Evaluation
    needs_records: ClassVar[bool] = False

    def steps(self) -> int:
        return 1

    def plan(self, planner: Planner, given: Arrays, results: Arrays, tape: Any) -> None:
        self._launch(planner, quantities.evaluate, given, results[ANSWER], {})
        planner.require_within(math.inf, results[ANSWER])

    def plan_pull_back(
        self, planner: Planner, given: Arrays, tape: Any, seeds: Arrays, gradients: Arrays
    ) -> None:
        found = {name: array for name, array in gradients.items() if name in INPUTS}
        self._launch(planner, quantities.pull_back, given, seeds[ANSWER], found)
        planner.require_within(largest_gradient(self.engine.dtype), *found.values())
        status = planner.convert(given["status"], planner.rows(1))
        for name, array in gradients.items():
            if name == "time":
                planner.convert(constant(0), array)
            else:
                source = found.get(name) or self.engine.zeros(*array.shape)
                planner.apply(copy_unmarked, source, status, array)

    def _launch(
        self, planner: Planner, kernel: Any, given: Arrays, answer: Any, gradients: Arrays
    ) -> None:
        engine, params, status = self.engine, params_of(given), planner.rows(1)
        planner.screen(given)
        planner.require_within(LARGEST_VALUE, given["vector"])
        args = quantities.QuantityArguments(
            params=params,
            state=state_of(given),
            vector=given["vector"],
            constants=engine.put(np.array(self.question.constants)),
            answer=answer,
            columns=math.prod(self.question.shape),
            status=status,
            tangents=dict.fromkeys(INPUTS),
            gradients=dict.fromkeys(INPUTS) | gradients,
        )
        overridden = frozenset(params)
        options = engine.features(overridden), self.question.quantity
        planner.launch(engine.kernel(overridden, kernel, *options), args)
        planner.require_equal(status)


def _on_host(arrays: Arrays) -> Arrays:
    return {name: np.asarray(array) for name, array in arrays.items()}
