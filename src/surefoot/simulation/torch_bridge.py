"""A rollout as a differentiable PyTorch operation. Imported only when a tensor is passed in."""

from typing import Any

import torch

from surefoot.errors import ArgumentError, SurefootError
from surefoot.simulation import arrays
from surefoot.simulation.adjoint import NO_SECOND_DERIVATIVE, pull_back
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.calls import WITHOUT_GRADIENT, Call
from surefoot.simulation.engine import Engine
from surefoot.simulation.failure import run_and_report
from surefoot.simulation.rollout import Rollout


def run(
    engine: Engine, call: Call, given: dict[str, AnyArray], budget: int | None
) -> dict[str, AnyArray]:
    tensors = {name: array for name, array in given.items() if isinstance(array, torch.Tensor)}
    for name, tensor in tensors.items():
        if tensor.device.type != "cpu":
            raise ArgumentError(f"{name} is on {tensor.device}, but the simulator is on the CPU")
        if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:  # type: ignore[no-untyped-call]
            raise ArgumentError(f"{name} carries a tangent, but Surefoot has reverse mode only")
    wanted = {name: tensor for name, tensor in tensors.items() if tensor.requires_grad}
    if "time" in wanted:
        raise ArgumentError("state.time has no gradient; detach it")
    recording = bool(wanted) and torch.is_grad_enabled()
    values = {name: arrays.to_numpy(name, array) for name, array in given.items()}
    rollout = Rollout(engine, call, values, recording=recording)
    results = run_and_report(rollout, values, budget)
    outputs = {"failures": results.pop("failures")}
    outputs |= {name: torch.from_numpy(array) for name, array in results.items()}
    if not recording:
        return outputs
    smooth = {name: array for name, array in results.items() if name not in WITHOUT_GRADIENT}
    attached = _Attach.apply(rollout, smooth, list(wanted), *wanted.values())  # type: ignore[no-untyped-call]
    return outputs | dict(zip(smooth, attached, strict=True))


class _Attach(torch.autograd.Function):
    """Ties the results of a finished rollout to the tensors that they came from."""

    @staticmethod
    def forward(
        ctx: Any, rollout: Rollout, results: dict[str, Any], names: list[str], *inputs: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        ctx.set_materialize_grads(False)
        ctx.names, ctx.outputs = names, list(results)
        # On a saved tensor, the recording is freed when PyTorch frees the graph's other buffers.
        holder: Any = torch.empty(0)
        holder.rollout = rollout
        ctx.save_for_backward(holder)
        # Not saved tensors: their values are never read, so they may be changed in place.
        ctx.inputs = inputs
        return tuple(map(torch.from_numpy, results.values()))

    @staticmethod
    def backward(ctx: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        given = {n: seed for n, seed in zip(ctx.outputs, seeds, strict=True) if seed is not None}
        found = pull_back(
            ctx.saved_tensors[0].rollout, {n: arrays.to_numpy(n, seed) for n, seed in given.items()}
        )
        gradients = [found[name] for name in ctx.names]
        return None, None, None, *_Final.apply(gradients, *ctx.inputs, *given.values())  # type: ignore[no-untyped-call]


class _Final(torch.autograd.Function):
    """Ties gradients to all that they depend on, so that a second derivative cannot miss them."""

    @staticmethod
    def forward(ctx: Any, gradients: list[Any], *_: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(map(torch.from_numpy, gradients))

    @staticmethod
    def backward(ctx: Any, *_: torch.Tensor) -> None:
        raise SurefootError(NO_SECOND_DERIVATIVE)
