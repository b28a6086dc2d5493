"""A rollout as a differentiable JAX operation. Imported only when a JAX array is passed in.

Both passes are host callbacks. JAX can carry only arrays of fixed shape from one to the other, and
a recording's size depends on how its steps were split. So the backward pass is given the inputs
and records again, which gives the same bits.
"""

from functools import partial
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from surefoot.errors import ArgumentError, SurefootError
from surefoot.simulation.adjoint import NO_SECOND_DERIVATIVE, pull_back
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.calls import WITHOUT_GRADIENT, Call, series_shapes
from surefoot.simulation.engine import Engine
from surefoot.simulation.failure import run_and_report
from surefoot.simulation.rollout import Rollout

Arrays = dict[str, Any]
_ShapeDtype: Any = jax.ShapeDtypeStruct  # which has no annotations


def run(
    engine: Engine, call: Call, given: dict[str, AnyArray], budget: int | None
) -> dict[str, AnyArray]:
    if jax.dtypes.canonicalize_dtype(engine.dtype) != engine.dtype:
        raise ArgumentError('dtype="float64" needs jax.config.update("jax_enable_x64", True)')
    # JAX may share a NumPy array's memory, and the backward pass reads its inputs again.
    copies = {
        n: array.copy() if isinstance(array, np.ndarray) else array for n, array in given.items()
    }
    inputs = {name: jnp.asarray(array, _dtype(engine, name)) for name, array in copies.items()}
    results: Arrays = _rollout((engine, call, budget), inputs)
    return results


def _dtype(engine: Engine, name: str) -> Any:
    wanted = {"time": np.float64, "status": np.int32, "parts": np.int32}
    return jax.dtypes.canonicalize_dtype(wanted.get(name.removeprefix("final."), engine.dtype))


def _on_host(
    engine: Engine, work: Any, shapes: dict[str, tuple[int, ...]], *operands: Arrays
) -> Any:
    """Call `work` with NumPy arrays, for the results that `shapes` names."""
    types = {name: _ShapeDtype(shape, _dtype(engine, name)) for name, shape in shapes.items()}

    def callback(*values: Arrays) -> Arrays:
        results = work(*jax.tree.map(np.asarray, values))
        return {name: np.asarray(results[name], each.dtype) for name, each in types.items()}

    @jax.custom_jvp
    def opaque(*values: Arrays) -> Any:
        if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values)):
            return jax.tree.map(jnp.asarray, callback(*values))  # errors keep their own type
        return jax.pure_callback(callback, types, *values, vmap_method="sequential")

    @opaque.defjvp
    def refuse(*_: Any) -> NoReturn:
        raise SurefootError(NO_SECOND_DERIVATIVE)

    return opaque(*operands)


Job = tuple[Engine, Call, int | None]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _rollout(job: Job, inputs: Arrays) -> Any:
    engine, call, _ = job
    shapes = series_shapes(engine, call)
    shapes |= {f"final.{name}": inputs[name].shape for name in ("q", "v", "time", "status")}
    return _on_host(
        engine,
        lambda given: run_and_report(Rollout(engine, call, given, recording=False), given),
        shapes,
        inputs,
    )


def _forward(job: Job, primals: Arrays) -> tuple[Any, Arrays]:
    inputs = {name: primal.value for name, primal in primals.items()}
    return _rollout.fun(job, inputs), inputs


def _backward(job: Job, inputs: Arrays, seeds: Arrays) -> tuple[Arrays]:
    engine, call, budget = job

    def gradients(given: Arrays, seeds: Arrays) -> Arrays:
        rollout = Rollout(engine, call, given, recording=True)
        rollout.run(budget)
        return pull_back(rollout, seeds)

    shapes = {name: array.shape for name, array in inputs.items() if name not in WITHOUT_GRADIENT}
    seeds = {name: seed for name, seed in seeds.items() if not isinstance(seed, SymbolicZero)}
    smooth = {name: seed for name, seed in seeds.items() if name not in WITHOUT_GRADIENT}
    return (dict.fromkeys(inputs) | _on_host(engine, gradients, shapes, inputs, smooth),)


_rollout.defvjp(_forward, _backward, symbolic_zeros=True)
