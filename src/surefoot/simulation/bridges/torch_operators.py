"""The operators that PyTorch's graphs hold: `torch.ops.surefoot.call` and its derivatives.

Each takes the key of an `Operation`. `torch_transforms.py` ties them together for autograd.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._library.custom_ops import CustomOpDef

from surefoot.errors import SurefootError
from surefoot.simulation.adjoint import NO_SECOND_DERIVATIVE
from surefoot.simulation.bridges import torch_tickets as tickets
from surefoot.simulation.bridges.torch_calls import perform, record_again
from surefoot.simulation.bridges.torch_exchange import Exchange
from surefoot.simulation.bridges.torch_operation import Operation, Shapes
from surefoot.simulation.question import Question

# Kept alive for good, since a compiled graph holds only their keys and may run at any later time.
_compiled: set[Operation] = set()


def _operator(name: str, schema: str) -> Callable[[Callable[..., Any]], CustomOpDef]:
    """Each runs Python and may wait for its GPU, so the compiler keeps it out of CUDA graphs."""
    tag = getattr(torch.Tag, "cudagraph_unsafe", None)  # from PyTorch 2.8 on
    options: dict[str, Any] = {} if tag is None else {"tags": (tag,)}
    return torch.library.custom_op(f"surefoot::{name}", mutates_args=(), schema=schema, **options)


@_operator("call", "(str key, Tensor[] inputs) -> Tensor[]")
def call(key: str, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The results, then a ticket for the failures, and one for the recording."""
    operation = Operation.named(key)
    given = dict(zip(operation.inputs, inputs, strict=True))
    exchange, recording = Exchange.between(operation.engine, given), bool(operation.varied)
    outcome = perform(exchange, operation.work, given, operation.budget, recording=recording)
    # Deferred failures read the results later, when a graph may have reused their memory.
    copy = not isinstance(outcome.failures, tuple)
    results = [_declared(operation, n, outcome.results[n], copy=copy) for n in operation.results]
    return [*results, tickets.issue(outcome.failures), tickets.issue(outcome.derivatives)]


@call.register_fake
def _(key: str, inputs: Sequence[Tensor]) -> list[Tensor]:
    operation = Operation.named(key)
    return [*_empty(operation, operation.results, inputs[0]), tickets.blank(), tickets.blank()]


@_operator(
    "derivative",
    "(str key, bool forwards, Tensor ticket, Tensor[] inputs, Tensor?[] given) -> Tensor[]",
)
def derivative(
    key: str,
    forwards: bool,
    ticket: Tensor,
    inputs: Sequence[Tensor],
    given: Sequence[Tensor | None],
) -> list[Tensor]:
    """From the varied inputs' tangents to the results', or from the results' seeds to gradients.

    If the ticket has no recording, the call is made again.
    """
    operation = Operation.named(key)
    sources, targets = ends(operation, forwards)
    # A graph seeds unused results with zeros, which must not ask `linearize` for its derivative.
    if isinstance(operation.work, Question) and not any(x is not None and x.any() for x in given):
        return [inputs[0].new_zeros(s, dtype=operation.dtype_of(n)) for n, s in targets.items()]
    if (derivatives := tickets.redeem(ticket)) is None:
        own = dict(zip(operation.inputs, inputs, strict=True))
        exchange = Exchange.between(operation.engine, own)
        derivatives = record_again(exchange, operation.work, own, operation.budget)
    found = derivatives.apply(zip(sources, given, strict=True), targets, forwards=forwards)
    return [_declared(operation, *pair) for pair in zip(targets, found, strict=True)]


@derivative.register_fake
def _(
    key: str,
    forwards: bool,
    ticket: Tensor,
    inputs: Sequence[Tensor],
    given: Sequence[Tensor | None],
) -> list[Tensor]:
    operation = Operation.named(key)
    return _empty(operation, ends(operation, forwards)[1], inputs[0])


@_operator("second_derivative", "(Tensor[] seeds) -> Tensor")
def second_derivative(seeds: Sequence[Tensor]) -> Tensor:
    """Zero if the seeds are, and else an error.

    `torch.compile` traces the backward pass of every result, and seeds unused ones with zeros.
    """
    if any(seed.any() for seed in seeds):
        raise SurefootError(NO_SECOND_DERIVATIVE)
    return seeds[0].new_zeros(())


@second_derivative.register_fake
def _(seeds: Sequence[Tensor]) -> Tensor:
    return seeds[0].new_empty(())


def ends(operation: Operation, forwards: bool) -> tuple[Shapes, Shapes]:
    """What `derivative` is given, and what it returns."""
    varied = {name: operation.inputs[name] for name in operation.varied}
    results = {name: operation.results[name] for name in operation.differentiable}
    return (varied, results) if forwards else (results, varied)


def _declared(operation: Operation, name: str, tensor: Tensor, *, copy: bool = False) -> Tensor:
    """With the type, the layout and the alignment that `_empty` promised to the compiler."""
    copy |= tensor.data_ptr() % 16 != 0
    return tensor.to(operation.dtype_of(name), copy=copy).contiguous()


def _empty(operation: Operation, shapes: Shapes, like: Tensor) -> list[Tensor]:
    _compiled.add(operation)
    return [like.new_empty(shape, dtype=operation.dtype_of(n)) for n, shape in shapes.items()]
