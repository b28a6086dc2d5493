"""Refuse what would be lost when a PyTorch tensor or a JAX array is read as plain numbers.

Neither library is imported: one that has not been cannot have made a value.
"""

import sys
from collections import deque
from typing import Any

from surefoot.errors import ArgumentError

_DIFFERENTIABLE = (
    "Only Simulator.step, rollout and body_poses, and the step of make_torch, pass gradients on: "
    "give them a parameter or an entry of user_params through params=, and stack a list into one "
    "array."
)


def is_traced(value: object) -> bool:
    """Whether JAX is tracing it, so that its numbers are not known."""
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].core.Tracer)


def require_constant(name: str, value: object) -> None:
    """Raise if a gradient or a trace runs through `value`, or through anything in a list."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if not (torch or jax):
        return
    if isinstance(value, list | tuple | deque):
        for each in value:
            if type(each) is not float:  # which keeps long lists quick
                require_constant(name, each)
    elif is_traced(value):
        raise ArgumentError(
            f"{name} is traced by JAX, but is read as a constant here. {_DIFFERENTIABLE} "
            "For a constant, make this call outside jit, vmap and grad."
        )
    elif torch and isinstance(value, torch.Tensor):
        require_eager(name, value)
        if value.requires_grad and torch.is_grad_enabled():
            raise ArgumentError(
                f"{name} needs a gradient, but is read as a constant here. {_DIFFERENTIABLE} "
                "For a constant, detach it or use torch.no_grad()."
            )


def require_eager(name: str, tensor: Any) -> None:
    """Raise unless PyTorch asks no more of `tensor` than its value and a plain backward pass."""
    torch, fx = sys.modules["torch"], sys.modules.get("torch.fx.experimental.proxy_tensor")
    if torch.jit.is_tracing() or (fx and fx.get_innermost_proxy_mode()):
        raise ArgumentError(
            f"{name} is being traced by torch.jit.trace, torch.export or make_fx, which would "
            "record Surefoot's result as a constant; trace only the network, or use torch.compile"
        )
    functorch = torch._C._functorch  # PyTorch has no public test for these
    if functorch.is_functorch_wrapped_tensor(tensor) or functorch.is_legacy_batchedtensor(tensor):
        raise ArgumentError(
            f"{name} comes from torch.func, vmap or a batched backward pass, which Surefoot does "
            "not support; use backward or torch.autograd.grad, with the batch on the worlds axis"
        )
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise ArgumentError(
            f"{name} carries a tangent, but Surefoot has reverse mode only; use backward, or "
            "Simulator.linearize"
        )


def detached(name: str, value: Any) -> Any:
    """A tensor's value on the host, without its history. Anything else is left as it is."""
    torch = sys.modules.get("torch")
    if not (torch and isinstance(value, torch.Tensor)):
        return value
    require_eager(name, value)
    return value.detach().cpu().resolve_neg()
