"""Run a rollout or a question on the numbers in tensors, and keep what its derivatives need."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from torch import Tensor

from surefoot.simulation.adjoint import pull_back
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.bridges.torch_exchange import Exchange
from surefoot.simulation.bridges.torch_step import queue_step
from surefoot.simulation.calls import WITHOUT_GRADIENT, Call
from surefoot.simulation.failures.reporting import run_and_report
from surefoot.simulation.forward_mode import push_forward
from surefoot.simulation.question import Question
from surefoot.simulation.rollout import Rollout

Work: TypeAlias = Call | Question
_Linear: TypeAlias = Callable[[dict[str, Any]], dict[str, Any]]


class Derivatives(NamedTuple):
    """The reverse and forward modes of one recorded call. It holds none of the caller's tensors."""

    exchange: Exchange
    pull_back: _Linear
    push_forward: _Linear

    def apply(
        self, given: Iterable[tuple[str, Tensor | None]], wanted: Iterable[str], *, forwards: bool
    ) -> list[Tensor]:
        """The `wanted` results' tangents from the inputs', or else inputs' gradients from seeds."""
        exchange = self.exchange
        with exchange.on_stream():
            own = {name: exchange.take(name, x) for name, x in given if x is not None}
            found = self.push_forward(own) if forwards else self.pull_back(own)
            return [exchange.give(found[name]) for name in wanted]


class Outcome(NamedTuple):
    results: dict[str, Tensor]
    failures: Any
    derivatives: Derivatives | None  # if it was recorded


def perform(
    exchange: Exchange,
    work: Work,
    given: Mapping[str, AnyArray],
    budget: int | None,
    *,
    recording: bool,
) -> Outcome:
    if isinstance(work, Question):
        host, values = _on_host(exchange, given)
        results = {name: host.give(array) for name, array in work.answer(values).items()}
        return Outcome(results, (), _of_question(host, work, values))
    is_step = exchange.gpu and work.controls == 1 and not recording
    if is_step and (queued := queue_step(exchange, work, given)):
        return Outcome(queued, queued.pop("failures"), None)
    with exchange.on_stream():
        rollout, values = _rollout(exchange, work, given, recording=recording)
        found = run_and_report(rollout, values, budget)
        failures = found.pop("failures")
        results = {name: exchange.give(array) for name, array in found.items()}
    return Outcome(results, failures, _of_rollout(exchange, rollout) if recording else None)


def record_again(
    exchange: Exchange, work: Work, given: Mapping[str, AnyArray], budget: int | None
) -> Derivatives:
    """Repeat a call whose recording is gone, without announcing its failures a second time."""
    if isinstance(work, Question):
        host, values = _on_host(exchange, given)
        return _of_question(host, work, values)
    with exchange.on_stream():
        rollout, _ = _rollout(exchange, work, given, recording=True)
        rollout.run(budget)
    return _of_rollout(exchange, rollout)


def differentiable_results(
    shapes: Mapping[str, tuple[int, ...]], varied: Container[str]
) -> list[str]:
    """The results that have a derivative by the `varied` inputs.

    An empty `act`, or a constant time, would tie the next step to this one, even after q and v have
    been detached.
    """
    constant = WITHOUT_GRADIENT if "time" in varied else WITHOUT_GRADIENT | {"final.time"}
    return [name for name, shape in shapes.items() if name not in constant and all(shape)]


def _rollout(
    exchange: Exchange, call: Call, given: Mapping[str, AnyArray], *, recording: bool
) -> tuple[Rollout, dict[str, Any]]:
    values = {name: exchange.take(name, array) for name, array in given.items()}
    on_device = bool(exchange.gpu)
    return Rollout(exchange.engine, call, values, recording=recording, on_device=on_device), values


def _on_host(exchange: Exchange, given: Mapping[str, AnyArray]) -> tuple[Exchange, dict[str, Any]]:
    host = replace(exchange, gpu=None)
    return host, {name: np.array(host.take(name, array)) for name, array in given.items()}


def _of_rollout(exchange: Exchange, rollout: Rollout) -> Derivatives:
    return Derivatives(exchange, partial(pull_back, rollout), partial(push_forward, rollout))


def _of_question(host: Exchange, question: Question, values: dict[str, Any]) -> Derivatives:
    backwards, forwards = question.pull_back, question.push_forward
    return Derivatives(host, partial(backwards, values), partial(forwards, values))
