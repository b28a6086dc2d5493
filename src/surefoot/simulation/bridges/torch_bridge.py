"""Calls as differentiable PyTorch operations. Imported only when a tensor is passed in."""

import itertools
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch

from surefoot.errors import SurefootError
from surefoot.simulation import arrays
from surefoot.simulation.adjoint import NO_SECOND_DERIVATIVE, pull_back
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.bridges.torch_exchange import Exchange
from surefoot.simulation.bridges.torch_step import queue_step
from surefoot.simulation.calls import WITHOUT_GRADIENT, Call
from surefoot.simulation.engine import Engine
from surefoot.simulation.entry import entry_point
from surefoot.simulation.failures.reporting import run_and_report
from surefoot.simulation.question import Question
from surefoot.simulation.rollout import Rollout


def run(
    engine: Engine, call: Call, given: dict[str, AnyArray], budget: int | None
) -> dict[str, AnyArray]:
    tensors = {name: array for name, array in given.items() if isinstance(array, torch.Tensor)}
    exchange = Exchange.between(engine, tensors)
    wanted = {name: tensor for name, tensor in tensors.items() if tensor.requires_grad}
    recording = bool(wanted) and torch.is_grad_enabled()
    is_step = exchange.gpu and call.controls == 1 and not recording
    if is_step and (queued := queue_step(exchange, call, given)):
        return queued
    with exchange.on_stream():
        values = {name: exchange.take(name, array) for name, array in given.items()}
        rollout = Rollout(engine, call, values, recording=recording, stays=bool(exchange.gpu))
        results = run_and_report(rollout, values, budget)
        failures = {"failures": results.pop("failures")}
        outputs = {name: exchange.give(array) for name, array in results.items()}
    if not recording:
        return outputs | failures
    # An empty `act`, or a constant time, would tie the next step to this one, even after q and v
    # have been detached.
    constant = WITHOUT_GRADIENT if engine.model.na else WITHOUT_GRADIENT | {"act", "final.act"}
    constant |= set() if "time" in wanted else {"final.time"}
    smooth = {name: array for name, array in outputs.items() if name not in constant}
    names, inputs = list(smooth), list(wanted)  # and not the tensors, which the graph must not hold

    def gradients(*seeds: torch.Tensor | None) -> list[torch.Tensor]:
        with exchange.on_stream():
            pairs = zip(names, seeds, strict=True)
            found = pull_back(rollout, {n: exchange.take(n, x) for n, x in pairs if x is not None})
            return [exchange.give(found[name]) for name in inputs]

    attached = attach(list(smooth.values()), gradients, *wanted.values())
    return outputs | failures | dict(zip(names, attached, strict=True))


def query(engine: Engine, question: Question, given: dict[str, AnyArray]) -> dict[str, AnyArray]:
    tensors = {name: array for name, array in given.items() if isinstance(array, torch.Tensor)}
    exchange = Exchange.between(engine, tensors)
    values = {name: np.array(arrays.to_numpy(name, array)) for name, array in given.items()}
    inputs = [name for name, tensor in tensors.items() if tensor.requires_grad]
    results = {name: exchange.give(array) for name, array in question.answer(values).items()}
    names = [name for name in results if name not in WITHOUT_GRADIENT]

    def gradients(*seeds: torch.Tensor | None) -> list[torch.Tensor]:
        pairs = zip(names, seeds, strict=True)
        own = {name: arrays.to_numpy(name, seed) for name, seed in pairs if seed is not None}
        found = question.pull_back(values, own)
        return [exchange.give(found[name]) for name in inputs]

    attached = attach([results[n] for n in names], gradients, *map(tensors.__getitem__, inputs))
    return results | dict(zip(names, attached, strict=True))


def attach(
    results: list[torch.Tensor], gradients: Callable[..., list[torch.Tensor]], *inputs: torch.Tensor
) -> list[torch.Tensor]:
    """Tie finished `results` to the `inputs` that they came from.

    `gradients` takes a seed or None for each result, and returns a gradient for each input.
    """
    return list(_Attach.apply(results, gradients, *inputs)[:-1])  # type: ignore[no-untyped-call]


class _Attach(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, results: list[Any], gradients: Any, *inputs: Any) -> tuple[Any, ...]:
        ctx.set_materialize_grads(False)
        # The inputs are not saved: their values are never read, so they may be changed in place.
        # A ticket is, whose memory holds the recording, so that it is freed with the graph's other
        # buffers. An attribute of the tensor would not do: PyTorch may hand back another view.
        memory = _TicketMemory(1)
        memory[0], memory.gradients = next(_numbers), gradients
        _in_use[memory.item()] = memory
        ctx.save_for_backward(ticket := torch.from_numpy(memory))
        return *results, ticket

    @staticmethod
    @entry_point
    def backward(ctx: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        (ticket,) = ctx.saved_tensors
        if (memory := _in_use.get(ticket.item())) is None:
            raise SurefootError(
                "a hook has replaced PyTorch's saved tensors with copies, which lose the "
                "recording; call Surefoot outside saved_tensors_hooks, or use "
                "torch.utils.checkpoint"
            )
        found = memory.gradients(*seeds[:-1])
        if torch.is_grad_enabled():
            # Tie them to all that they depend on, so that a second derivative cannot miss them. As
            # a result of `forward`, the ticket depends on every input.
            causes = [seed for seed in seeds[:-1] if seed is not None]
            found = _Final.apply(found, ticket, *causes)  # type: ignore[no-untyped-call]
        return None, None, *found


class _TicketMemory(np.ndarray[Any, Any]):
    gradients: Callable[..., list[torch.Tensor]]  # which holds the recording


_numbers = itertools.count()
_in_use: WeakValueDictionary[float, _TicketMemory] = WeakValueDictionary()


class _Final(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gradients: list[Any], *_: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(gradients)

    @staticmethod
    def backward(ctx: Any, *_: torch.Tensor) -> None:
        raise SurefootError(NO_SECOND_DERIVATIVE)
