"""Refuse what would be lost when a PyTorch tensor or a JAX array is read as plain numbers.

This imports neither library: if the program has not imported one, no value can be of its types.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from surefoot.errors import ArgumentError

T = TypeVar("T")

_TRANSFORMABLE = "Simulator.step, rollout, measure and the other calls about one instant"


def _differentiable(maker: str) -> str:
    return (
        f"Only {_TRANSFORMABLE}, and the step of {maker}, pass gradients on: give them a parameter "
        "or an entry of user_params through params=."
    )


def at_trace_time(function: Callable[[], T]) -> Callable[[], T]:
    """Do what `torch.compiler.assume_constant_result` does, without importing PyTorch."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


def is_traced(value: object) -> bool:
    """Whether JAX is tracing it, so that its numbers are not known."""
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].core.Tracer)


def is_transformed(value: object) -> bool:
    """Whether JAX is tracing it, or `torch.func` has wrapped it."""
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return bool(torch._C._functorch.is_functorch_wrapped_tensor(value))
    return is_traced(value)


def require_constant(name: str, value: object) -> None:
    """Raise if a gradient or a trace runs through `value`, or through anything in a list."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if not (torch or jax):
        return
    if isinstance(value, list | tuple | deque):
        for each in value:
            if type(each) is float:  # which keeps long lists quick
                continue
            try:
                require_constant(name, each)
            except ArgumentError as error:
                remedy = "A list passes on no gradient, so stack it into one array. "
                raise ArgumentError(remedy + str(error).removeprefix(remedy)) from None
    elif is_traced(value):
        raise ArgumentError(
            f"{name} is traced by JAX, but is read as a constant here. "
            f"{_differentiable('make_jax')} For a constant, make this call outside jit, vmap and "
            "grad."
        )
    elif torch and isinstance(value, torch.Tensor):
        require_no_derivative(name, value)
        require_eager(name, value)


def require_no_derivative(name: str, tensor: Any) -> None:
    """Raise if `tensor` needs a gradient or has a tangent. It may be batched, or being compiled."""
    for each in layers(tensor):
        if each.requires_grad and sys.modules["torch"].is_grad_enabled():
            raise ArgumentError(
                f"{name} needs a gradient, but is read as a constant here. "
                f"{_differentiable('make_torch')} For a constant, detach it or use torch.no_grad()."
            )
        if has_tangent(each):
            raise ArgumentError(
                f"{name} carries a tangent, but is read as a constant here. "
                f"{_differentiable('make_torch')} For a constant, detach it."
            )


def layers(tensor: Any) -> Iterator[Any]:
    """Yield the tensor and each one that `torch.func` has wrapped in it, except batched ones."""
    functorch = sys.modules["torch"]._C._functorch  # PyTorch has no public form of these
    while functorch.is_functorch_wrapped_tensor(tensor):
        if not functorch.is_batchedtensor(tensor):
            yield tensor
        tensor = functorch.get_unwrapped(tensor)
    yield tensor


def has_tangent(tensor: Any) -> bool:
    return sys.modules["torch"].autograd.forward_ad.unpack_dual(tensor).tangent is not None


def require_untraced(name: str) -> None:
    """Refuse every tracer but `torch.compile`, whose graph alone stays in this process."""
    torch, fx = sys.modules["torch"], sys.modules.get("torch.fx.experimental.proxy_tensor")
    if torch.jit.is_tracing() or (fx and fx.get_innermost_proxy_mode()):
        raise ArgumentError(
            f"{name} is being traced by torch.jit.trace, torch.export or make_fx, whose graph "
            "cannot hold a simulator; trace only the network, or use torch.compile"
        )


def require_eager(name: str, tensor: Any) -> None:
    """Raise unless PyTorch asks no more of `tensor` than its value and a plain backward pass."""
    require_untraced(name)
    if sys.modules["torch"]._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise ArgumentError(
            f"{name} comes from torch.func or torch.vmap, but is read as plain numbers here. Only "
            f"{_TRANSFORMABLE} can be transformed, and only if they are called inside the transform"
        )
    require_not_legacy_batched(name, tensor)
    if has_tangent(tensor):
        raise ArgumentError(
            f"{name} carries a tangent, which would be lost here. Only {_TRANSFORMABLE} have "
            "forward mode"
        )


def require_not_legacy_batched(name: str, tensor: Any) -> None:
    if sys.modules["torch"]._C._functorch.is_legacy_batchedtensor(tensor):
        raise ArgumentError(
            f"{name} comes from a batched backward pass (is_grads_batched or vectorize), which "
            "Surefoot does not support; use torch.func.jacrev"
        )


def detached(name: str, value: Any) -> Any:
    """A tensor's value on the host, without its history. Anything else is left as it is."""
    torch = sys.modules.get("torch")
    if not (torch and isinstance(value, torch.Tensor)):
        return value
    require_eager(name, value)
    own = value.detach().cpu().resolve_neg()
    # NumPy has no bfloat16, and float32 holds each narrower type exactly.
    return own.float() if own.is_floating_point() and own.itemsize < 4 else own
