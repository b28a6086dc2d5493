"""A rollout as a differentiable PyTorch operation. Imported only when a tensor is passed in."""

import itertools
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch

from surefoot.errors import ArgumentError, SurefootError
from surefoot.simulation import arrays
from surefoot.simulation.adjoint import NO_SECOND_DERIVATIVE, pull_back
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.calls import ON_HOST, WITHOUT_GRADIENT, Call
from surefoot.simulation.engine import Engine
from surefoot.simulation.reporting import run_and_report
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.torch_exchange import Exchange


def run(
    engine: Engine, call: Call, given: dict[str, AnyArray], budget: int | None
) -> dict[str, AnyArray]:
    tensors = {name: array for name, array in given.items() if isinstance(array, torch.Tensor)}
    exchange = Exchange.between(engine, tensors)
    for name, tensor in tensors.items():
        if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:  # type: ignore[no-untyped-call]
            raise ArgumentError(f"{name} carries a tangent, but Surefoot has reverse mode only")
    wanted = {name: tensor for name, tensor in tensors.items() if tensor.requires_grad}
    if "time" in wanted:
        raise ArgumentError("state.time has no gradient; detach it")
    recording = bool(wanted) and torch.is_grad_enabled()
    with exchange.on_stream():
        values = {
            name: exchange.take(name, array)
            if name not in ON_HOST
            else arrays.to_numpy(name, array)
            for name, array in given.items()
        }
        rollout = Rollout(engine, call, values, recording=recording, stays=exchange.is_on_gpu)
        results = run_and_report(rollout, values, budget)
        failures = {"failures": results.pop("failures")}
        outputs = {name: exchange.give(array) for name, array in results.items()}
    if not recording:
        return outputs | failures
    # An empty `act` would tie the next step to this one, even after q and v have been detached.
    constant = WITHOUT_GRADIENT if engine.model.na else WITHOUT_GRADIENT | {"act", "final.act"}
    smooth = {name: array for name, array in outputs.items() if name not in constant}
    *attached, _ = _Attach.apply(rollout, exchange, smooth, list(wanted), *wanted.values())  # type: ignore[no-untyped-call]
    return outputs | failures | dict(zip(smooth, attached, strict=True))


class _Attach(torch.autograd.Function):
    """Ties the results of a finished rollout to the tensors that they came from."""

    @staticmethod
    def forward(
        ctx: Any,
        rollout: Rollout,
        exchange: Exchange,
        results: dict[str, torch.Tensor],
        names: list[str],
        *inputs: torch.Tensor,
    ) -> tuple[torch.Tensor, ...]:
        ctx.set_materialize_grads(False)
        ctx.exchange, ctx.names, ctx.outputs = exchange, names, list(results)
        # The inputs are not saved: their values are never read, so they may be changed in place.
        return *results.values(), keep_until_freed(ctx, rollout)

    @staticmethod
    def backward(ctx: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        pairs = zip(ctx.outputs, seeds[:-1], strict=True)
        given = {name: seed for name, seed in pairs if seed is not None}
        rollout, ticket = kept(ctx)
        exchange: Exchange = ctx.exchange
        with exchange.on_stream():
            found = pull_back(rollout, {n: exchange.take(n, seed) for n, seed in given.items()})
            gradients = [exchange.give(found[name]) for name in ctx.names]
        return None, None, None, None, *first_order(gradients, ticket, *given.values())


class _TicketMemory(np.ndarray[Any, Any]):
    recording: object


_numbers = itertools.count()
_in_use: WeakValueDictionary[float, _TicketMemory] = WeakValueDictionary()


def keep_until_freed(ctx: Any, recording: object) -> torch.Tensor:
    """Save a ticket for `recording`, which `forward` must return as its last result.

    The ticket's memory holds the recording, which is thus freed with the graph's other buffers.
    An attribute of the tensor would not do, since PyTorch may hand back another view of it.
    """
    memory = _TicketMemory(1)
    memory[0], memory.recording = next(_numbers), recording
    _in_use[memory.item()] = memory
    ticket = torch.from_numpy(memory)
    ctx.save_for_backward(ticket)
    return ticket


def kept(ctx: Any) -> tuple[Any, torch.Tensor]:
    """The recording, and its ticket. As a result of `forward`, that depends on every input."""
    (ticket,) = ctx.saved_tensors
    if (memory := _in_use.get(ticket.item())) is None:
        raise SurefootError(
            "a hook has replaced PyTorch's saved tensors with copies, which lose the recording; "
            "call Surefoot outside saved_tensors_hooks, or use torch.utils.checkpoint"
        )
    return memory.recording, ticket


def first_order(gradients: list[torch.Tensor], *causes: torch.Tensor) -> list[torch.Tensor]:
    """Tie gradients to all that they depend on, so that a second derivative cannot miss them."""
    return list(_Final.apply(gradients, *causes)) if torch.is_grad_enabled() else gradients  # type: ignore[no-untyped-call]


class _Final(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gradients: list[Any], *_: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(gradients)

    @staticmethod
    def backward(ctx: Any, *_: torch.Tensor) -> None:
        raise SurefootError(NO_SECOND_DERIVATIVE)
