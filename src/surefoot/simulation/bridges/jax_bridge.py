"""Calls as differentiable JAX operations. Imported only when a JAX array is passed in.

Both passes are callbacks: on JAX's own buffers and stream if it shares the simulator's GPU, and
else on the host. JAX can carry only arrays of fixed shape from one to the other, and
a recording's size depends on how its steps were split. So the backward pass is given the inputs
and records again, which gives the same bits.
"""

from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from surefoot.compiler import Cuda, on_stream
from surefoot.errors import ArgumentError, SurefootError
from surefoot.simulation.adjoint import NO_SECOND_DERIVATIVE, pull_back
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.calls import ON_HOST, WITHOUT_GRADIENT, Call, series_shapes
from surefoot.simulation.engine import Engine
from surefoot.simulation.failures.reporting import run_and_report
from surefoot.simulation.question import Question
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.state import FIELDS
from surefoot.tensors import is_traced

Arrays = dict[str, Any]
_ShapeDtype: Any = jax.ShapeDtypeStruct  # which has no annotations


def run(
    engine: Engine, call: Call, given: dict[str, AnyArray], budget: int | None
) -> dict[str, AnyArray]:
    shapes, stays = series_shapes(engine, call), bool(_shared_gpu(engine))
    shapes |= {f"final.{name}": given[name].shape for name in FIELDS}

    def simulate(values: Arrays) -> Arrays:
        return run_and_report(Rollout(engine, call, values, recording=False, stays=stays), values)

    def gradients(values: Arrays, seeds: Arrays) -> Arrays:
        rollout = Rollout(engine, call, values, recording=True, stays=stays)
        rollout.run(budget)
        return pull_back(rollout, seeds)

    return _differentiable(engine, simulate, gradients, given, shapes)


def query(engine: Engine, question: Question, given: Arrays) -> Arrays:
    def compute(values: Arrays) -> Arrays:
        return question.answer(jax.tree.map(np.asarray, values))

    def gradients(values: Arrays, seeds: Arrays) -> Any:
        return question.pull_back(*jax.tree.map(np.asarray, (values, seeds)))

    shapes = {name: (len(given["q"]), *entry) for name, entry in question.results.items()}
    return _differentiable(engine, compute, gradients, given, shapes)


def _differentiable(
    engine: Engine, compute: Any, gradients: Any, given: Arrays, shapes: dict[str, tuple[int, ...]]
) -> Arrays:
    """`compute(values)`, whose results have `shapes`, with `gradients(values, seeds)`."""

    def evaluate(inputs: Arrays) -> Any:
        return _outside_jax(engine, compute, shapes, inputs)

    def forward(primals: Arrays) -> tuple[Any, Arrays]:
        inputs = {name: primal.value for name, primal in primals.items()}
        return evaluate(inputs), inputs

    def backward(inputs: Arrays, seeds: Arrays) -> tuple[Arrays]:
        seeds = {name: seed for name, seed in seeds.items() if not isinstance(seed, SymbolicZero)}
        smooth = {name: seed for name, seed in seeds.items() if name not in WITHOUT_GRADIENT}
        wanted = {name: x.shape for name, x in inputs.items() if name not in WITHOUT_GRADIENT}
        return (dict.fromkeys(inputs) | _outside_jax(engine, gradients, wanted, inputs, smooth),)

    operation = jax.custom_vjp(evaluate)
    operation.defvjp(forward, backward, symbolic_zeros=True)
    try:
        return dict(operation(_inputs(engine, given)))
    except TypeError as error:
        if "forward-mode" not in str(error):
            raise
        raise ArgumentError(
            "Surefoot has reverse mode only; use jax.grad, jax.vjp or jax.jacrev"
        ) from None


def _inputs(engine: Engine, given: Arrays) -> Arrays:
    if jax.dtypes.canonicalize_dtype(engine.dtype) != engine.dtype:
        raise ArgumentError('dtype="float64" needs jax.config.update("jax_enable_x64", True)')
    # JAX may share a NumPy array's memory, and the backward pass reads its inputs again.
    copies = {
        n: array.copy() if isinstance(array, np.ndarray) else array for n, array in given.items()
    }
    return {name: jnp.asarray(array, _dtype(engine, name)) for name, array in copies.items()}


def _dtype(engine: Engine, name: str) -> Any:
    wanted = {"time": np.float64, "status": np.int32, "parts": np.int32}
    return jax.dtypes.canonicalize_dtype(wanted.get(name.removeprefix("final."), engine.dtype))


def _shared_gpu(engine: Engine) -> Cuda | None:
    """The simulator's device, if that is where JAX computes."""
    device = engine.device
    return device if isinstance(device, Cuda) and jax.default_backend() == device.platform else None


def _on_host(work: Any, types: Arrays, *operands: Arrays) -> Any:
    def callback(*values: Arrays) -> Arrays:
        results = work(*jax.tree.map(np.asarray, values))
        return {name: np.asarray(results[name], each.dtype) for name, each in types.items()}

    if not any(map(is_traced, jax.tree.leaves(operands))):
        return jax.tree.map(jnp.asarray, callback(*operands))  # errors keep their own type
    return jax.pure_callback(callback, types, *operands, vmap_method="sequential")


def _on_gpu(gpu: Cuda, work: Any, types: Arrays, *operands: Arrays) -> Any:
    from jax.experimental.buffer_callback import buffer_callback

    def take(name: str, buffer: Any) -> Any:
        return np.asarray(gpu.borrow(buffer)) if name in ON_HOST else gpu.borrow(buffer)

    def callback(context: Any, targets: Arrays, *values: Arrays) -> None:
        with on_stream(context.stream if gpu.platform == "gpu" else 0):
            results = work(*({n: take(n, buffer) for n, buffer in each.items()} for each in values))
            for name, buffer in targets.items():
                result = gpu.memory.put(results[name], np.dtype(types[name].dtype))
                gpu.memory.write(gpu.borrow(buffer), result)

    return buffer_callback(callback, types, vmap_method="sequential")(*operands)


def _outside_jax(
    engine: Engine, work: Any, shapes: dict[str, tuple[int, ...]], *operands: Arrays
) -> Any:
    """Call `work` with the operands' values, for the results that `shapes` names."""
    types = {name: _ShapeDtype(shape, _dtype(engine, name)) for name, shape in shapes.items()}

    @jax.custom_jvp
    def opaque(*values: Arrays) -> Any:
        gpu = _shared_gpu(engine)
        return _on_gpu(gpu, work, types, *values) if gpu else _on_host(work, types, *values)

    @opaque.defjvp
    def refuse(*_: Any) -> NoReturn:
        raise SurefootError(NO_SECOND_DERIVATIVE)

    return opaque(*operands)
