"""Calls as differentiable PyTorch operations. Imported only when a tensor is passed in.

A plain call runs at once, and is then tied into autograd's graph. One that is transformed or
compiled goes through the registered operators instead, which takes longer in Python.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import torch

from surefoot.context import temporarily
from surefoot.errors import SurefootError
from surefoot.physics.held import LATCH
from surefoot.simulation.adjoint import NO_SECOND_DERIVATIVE
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.bridges import torch_tickets as tickets
from surefoot.simulation.bridges.torch_calls import Work, differentiable_results, perform
from surefoot.simulation.bridges.torch_exchange import Exchange
from surefoot.simulation.bridges.torch_transforms import is_transformed, transformed
from surefoot.simulation.calls import Call
from surefoot.simulation.engine import Engine
from surefoot.simulation.entry import entry_point
from surefoot.simulation.held import HeldLayout
from surefoot.simulation.question import Question
from surefoot.tensors import require_untraced

_is_in_graph = ContextVar("is_in_graph", default=False)
_HELD = "held", "final.held"


def run(
    engine: Engine, call: Call, given: dict[str, AnyArray], budget: int | None
) -> dict[str, AnyArray]:
    results, failures = _perform(engine, call, given, budget)
    return results | {"failures": failures}


def query(engine: Engine, question: Question, given: dict[str, AnyArray]) -> dict[str, AnyArray]:
    return _perform(engine, question, given, None)[0]


def in_graph() -> AbstractContextManager[None]:
    """Within this context, calls are nodes of a graph of `torch.compile`."""
    return temporarily(_is_in_graph, True)


def _perform(
    engine: Engine, work: Work, given: dict[str, AnyArray], budget: int | None
) -> tuple[dict[str, torch.Tensor], Any]:
    if _is_in_graph.get():
        results, ticket = transformed(engine, work, given, budget)
        return results, tickets.CompiledFailures(ticket)
    tensors = {name: array for name, array in given.items() if isinstance(array, torch.Tensor)}
    if is_transformed(tensors.values()):
        require_untraced(next(iter(tensors)))
        results, ticket = transformed(engine, work, given, budget)
        failures = tickets.redeem(ticket)
        return results, () if failures is None else failures

    exchange = Exchange.between(engine, tensors)
    inputs = [name for name, tensor in tensors.items() if tensor.requires_grad]
    recording = bool(inputs) and torch.is_grad_enabled()
    results, failures, derivatives = perform(exchange, work, given, budget, recording=recording)
    if not (recording and derivatives):
        return results, failures
    names = differentiable_results({name: x.shape for name, x in results.items()}, inputs)
    if {"held", "mocap"}.isdisjoint(inputs):
        names = [n for n in names if n not in _HELD or _has_latched(engine, results[n])]

    def gradients(*seeds: torch.Tensor | None) -> list[torch.Tensor]:
        return derivatives.apply(zip(names, seeds, strict=True), inputs, forwards=False)

    attached = attach([results[n] for n in names], gradients, *map(tensors.__getitem__, inputs))
    return results | dict(zip(names, attached, strict=True)), failures


def _has_latched(engine: Engine, held: torch.Tensor) -> bool:
    """Whether any constraint has latched, which is the only way in which `held` depends on q.

    Otherwise `held` stays out of the graph, so that to detach q and v cuts the graph.
    """
    return bool((HeldLayout(engine.model.nmocap).active(held) == LATCH).any())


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
        # A ticket for the recording is, so that it is freed with the graph's other buffers.
        ctx.save_for_backward(ticket := tickets.issue(gradients))
        return *results, ticket

    @staticmethod
    @entry_point
    def backward(ctx: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        (ticket,) = ctx.saved_tensors
        if (gradients := tickets.redeem(ticket)) is None:
            raise SurefootError(
                "a hook has replaced PyTorch's saved tensors with copies, which lose the "
                "recording; call Surefoot outside saved_tensors_hooks, or use "
                "torch.utils.checkpoint"
            )
        found = gradients(*seeds[:-1])
        if torch.is_grad_enabled():
            # Tie the gradients to all that they depend on, so that a second derivative raises
            # instead of being zero. The ticket, as a result of `forward`, stands for the inputs.
            causes = [seed for seed in seeds[:-1] if seed is not None]
            found = _NoSecondDerivative.apply(found, ticket, *causes)  # type: ignore[no-untyped-call]
        return None, None, *found


class _NoSecondDerivative(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gradients: list[Any], *_: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(gradients)

    @staticmethod
    def backward(ctx: Any, *_: torch.Tensor) -> None:
        raise SurefootError(NO_SECOND_DERIVATIVE)
