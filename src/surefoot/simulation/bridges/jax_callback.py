"""Run an operation by the general path, in Python.

It uses JAX's buffers and stream if JAX computes on the simulator's GPU, and else the host's arrays.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from surefoot.compiler import Cuda, on_stream
from surefoot.simulation.bridges.jax_function import Operation
from surefoot.simulation.calls import ON_HOST

_ShapeDtype: Any = jax.ShapeDtypeStruct  # which has no annotations


def run_now(*operands: Any, operation: Operation) -> list[Any]:
    """Outside `jit`. On the host, an error keeps its own type."""
    if gpu := operation.function.gpu:
        return _on_gpu(gpu, operation, operands)
    return [*map(jnp.asarray, _on_host(operation, operands))]


def call_back(*operands: Any, operation: Operation) -> list[Any]:
    """Inside `jit`."""
    if operation.is_derivative:
        # The general path records again. One column of the tape keeps this after the forward call.
        place = len(operation.function.inputs)
        operands = (*operands[:place], operands[place][:, :1], *operands[place + 1 :])
    if gpu := operation.function.gpu:
        return _on_gpu(gpu, operation, operands)
    types = _types(operation, operands)
    return list(jax.pure_callback(lambda *values: _on_host(operation, values), types, *operands))


def _types(operation: Operation, operands: Any) -> list[Any]:
    worlds = operation.worlds(operands[0])
    return [_ShapeDtype(each.shape(worlds), each.dtype) for each in operation.outputs]


def _on_host(operation: Operation, operands: Any) -> list[Any]:
    found = operation.run([*map(np.asarray, operands)])
    return [np.asarray(x, each.dtype) for x, each in zip(found, operation.outputs, strict=True)]


def _on_gpu(gpu: Cuda, operation: Operation, operands: Any) -> list[Any]:
    from jax.experimental.buffer_callback import buffer_callback

    def take(name: str, buffer: Any) -> Any:
        return np.asarray(gpu.borrow(buffer)) if name in ON_HOST else gpu.borrow(buffer)

    def callback(context: Any, targets: list[Any], *buffers: Any) -> None:
        with on_stream(context.stream if gpu.platform == "gpu" else 0):
            names = (each.name for each in operation.operands)
            results = operation.run([*map(take, names, buffers)])
            for layout, target, result in zip(operation.outputs, targets, results, strict=True):
                gpu.memory.write(gpu.borrow(target), gpu.memory.put(result, layout.dtype))

    return list(buffer_callback(callback, _types(operation, operands))(*operands))
