"""The operators' rules for autograd, forward mode and `torch.vmap`.

`torch.func` takes them only from an autograd function, and not from `torch.library`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from surefoot import tensors
from surefoot.errors import ArgumentError, SurefootError
from surefoot.simulation.adjoint import NO_SECOND_DERIVATIVE
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.bridges import torch_operators as operators
from surefoot.simulation.bridges import torch_tickets as tickets
from surefoot.simulation.bridges.torch_calls import Work
from surefoot.simulation.bridges.torch_exchange import common_device
from surefoot.simulation.bridges.torch_operation import Operation
from surefoot.simulation.calls import WITHOUT_GRADIENT
from surefoot.simulation.engine import Engine
from surefoot.simulation.entry import entry_point

_functorch = torch._C._functorch  # PyTorch has no public form of what is read from it
_Dims = Sequence[int | None]


def is_transformed(given: Iterable[Tensor]) -> bool:
    """Whether PyTorch asks more of a call than its results and a plain backward pass."""
    return torch._C._are_functorch_transforms_active() or any(
        _functorch.is_functorch_wrapped_tensor(each) or tensors.has_tangent(each) for each in given
    )


def transformed(
    engine: Engine, work: Work, given: Mapping[str, AnyArray], budget: int | None
) -> tuple[dict[str, Tensor], Tensor]:
    """A call's results, and the ticket for its failures."""
    own = {name: x for name, x in given.items() if isinstance(x, Tensor)}
    place = common_device(own)
    for level in _functorch.get_interpreter_stack() or ():
        if level.key() == _functorch.TransformType.Functionalize:
            raise ArgumentError("torch.func.functionalize cannot take Surefoot's calls")
    inputs = [
        own[name] if name in own else torch.tensor(np.array(x, np.float64), device=place)
        for name, x in given.items()
    ]
    varied = [name for name, tensor in own.items() if _may_vary(name, tensor)]
    shapes = {name: tuple(x.shape) for name, x in given.items()}
    operation = Operation.of(engine, work, shapes, varied, budget)
    *results, failures, _ = _Call.apply(operation, *inputs)  # type: ignore[no-untyped-call]
    return dict(zip(operation.results, results, strict=True)), failures


def _may_vary(name: str, tensor: Tensor) -> bool:
    """Whether a derivative by it may be asked for.

    An outer transform does not say whether it will ask, so any tensor that one has wrapped counts.
    """
    if name in WITHOUT_GRADIENT or not tensor.is_floating_point():
        return False
    *wrappers, plain = tensors.layers(tensor)
    needs_gradient = plain.requires_grad and torch.is_grad_enabled()
    return bool(wrappers or needs_gradient or tensors.has_tangent(plain))


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(operation: Operation, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(operators.call(operation.key, list(inputs)))

    @staticmethod
    def setup_context(ctx: Any, arguments: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.operation, *inputs = arguments
        pairs = zip(_outputs(ctx.operation), output, strict=True)
        constant = [x for name, x in pairs if name not in ctx.operation.differentiable]
        ctx.mark_non_differentiable(*constant)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(output[-1], *inputs)
        ctx.save_for_forward(output[-1], *inputs)

    @staticmethod
    @entry_point
    def backward(ctx: Any, *seeds: Tensor | None) -> tuple[Tensor | None, ...]:
        names = _outputs(ctx.operation), ctx.operation.inputs
        return None, *_differentiate(ctx, seeds, *names, forwards=False)

    @staticmethod
    @entry_point
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        names = ctx.operation.inputs, _outputs(ctx.operation)
        return _differentiate(ctx, tangents, *names, forwards=True)

    @staticmethod
    def vmap(info: Any, dims: _Dims, operation: Operation, *inputs: Tensor) -> tuple[Any, Any]:
        count = info.batch_size
        folded, own = _fold_inputs(operation, count, inputs, dims[1:])
        *results, _, ticket = _Call.apply(folded, *own)  # type: ignore[no-untyped-call]
        axes = map(operation.result_axis, operation.results)
        batches = [_unfold(x, axis, count) for x, axis in zip(results, axes, strict=True)]
        # Failures number the worlds of the whole batch, which no one call's state has.
        found = *batches, tickets.blank(), ticket.expand(count, 1)
        return found, (*[0] * len(batches), None, 0)


def _outputs(operation: Operation) -> list[str]:
    return [*operation.results, "failures", "recording"]


def _differentiate(
    ctx: Any,
    given: Sequence[Tensor | None],
    sources: Iterable[str],
    targets: Iterable[str],
    *,
    forwards: bool,
) -> tuple[Tensor | None, ...]:
    """`given` has an entry for each of `sources`, and the result one for each of `targets`."""
    by_name = dict(zip(sources, given, strict=True))
    for name, each in by_name.items():
        if each is not None:
            tensors.require_not_legacy_batched(name, each)
    taken, returned = operators.ends(ctx.operation, forwards)
    arguments = ctx.operation, forwards, *ctx.saved_tensors, *(by_name[name] for name in taken)
    found = _Derivative.apply(*arguments)  # type: ignore[no-untyped-call]
    return tuple(map(dict(zip(returned, found, strict=True)).get, targets))


class _Derivative(torch.autograd.Function):
    """It takes the call's inputs too, so that a second derivative reaches it, and is refused."""

    @staticmethod
    def forward(
        operation: Operation, forwards: bool, ticket: Tensor, *rest: Any
    ) -> tuple[Tensor, ...]:
        inputs, given = _split(operation, rest)
        return tuple(operators.derivative(operation.key, forwards, ticket, inputs, given))

    @staticmethod
    def setup_context(ctx: Any, arguments: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.shapes = [getattr(each, "shape", None) for each in arguments]

    @staticmethod
    def backward(ctx: Any, *seeds: Tensor) -> tuple[Tensor | None, ...]:
        if torch._C._are_functorch_transforms_active() or torch.is_grad_enabled():
            raise SurefootError(NO_SECOND_DERIVATIVE)
        zero = operators.second_derivative(seeds)
        pairs = zip(ctx.shapes, ctx.needs_input_grad, strict=True)
        return tuple(zero.expand(shape) if is_needed else None for shape, is_needed in pairs)

    @staticmethod
    def jvp(ctx: Any, *_: Tensor | None) -> NoReturn:
        raise SurefootError(NO_SECOND_DERIVATIVE)

    @staticmethod
    def vmap(
        info: Any, dims: _Dims, operation: Operation, forwards: bool, ticket: Tensor, *rest: Any
    ) -> tuple[Any, Any]:
        count, (inputs, given) = info.batch_size, _split(operation, rest)
        input_dims, given_dims = _split(operation, dims[3:])
        folded, own = _fold_inputs(operation, count, inputs, input_dims)
        # For a Jacobian only `given` is batched. Its rows then fill the lanes, in a new recording.
        ticket = tickets.blank() if dims[2] is None else ticket.select(dims[2], 0)
        sources, targets = operators.ends(operation, forwards)

        def fold(name: str, tensor: Tensor, dim: int | None) -> Tensor:
            batch = _batch_first(tensor, dim, count)
            if forwards:
                return _fold(operation.spread(name, batch), operation.input_axis(name))
            return _fold(batch, operation.result_axis(name))

        def unfold(name: str, tensor: Tensor) -> Tensor:
            if forwards:
                return _unfold(tensor, operation.result_axis(name), count)
            return operation.gather(name, _unfold(tensor, operation.input_axis(name), count))

        triples = zip(sources, given, given_dims, strict=True)
        others = [None if x is None else fold(name, x, dim) for name, x, dim in triples]
        found = _Derivative.apply(folded, forwards, ticket, *own, *others)  # type: ignore[no-untyped-call]
        return tuple(map(unfold, targets, found)), (0,) * len(found)


def _split(operation: Operation, rest: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    return list(rest[: len(operation.inputs)]), list(rest[len(operation.inputs) :])


def _fold_inputs(
    operation: Operation, count: int, inputs: Sequence[Tensor], dims: _Dims
) -> tuple[Operation, list[Tensor]]:
    triples = list(zip(operation.inputs, inputs, dims, strict=True))
    batched = {name for name, _, dim in triples if dim is not None}
    folded, own = operation.folded(count, batched), []
    for name, tensor, dim in triples:
        if dim is not None or folded.inputs[name] != operation.inputs[name]:
            batch = operation.spread(name, _batch_first(tensor, dim, count))
            tensor = _fold(batch, operation.input_axis(name))
        own.append(tensor)
    return folded, own


def _batch_first(tensor: Tensor, dim: int | None, count: int) -> Tensor:
    return tensor.expand(count, *tensor.shape) if dim is None else tensor.movedim(dim, 0)


def _fold(batch: Tensor, axis: int) -> Tensor:
    """Merge the first axis into that of the worlds, which is `axis` in each entry."""
    return batch.movedim(0, axis).flatten(axis, axis + 1)


def _unfold(tensor: Tensor, axis: int, count: int) -> Tensor:
    return torch.unflatten(tensor, axis, (count, tensor.shape[axis] // count)).movedim(axis, 0)
