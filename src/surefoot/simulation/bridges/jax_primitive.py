"""The JAX primitive of every call, with its rules for `vmap` and for both modes of derivative.

JAX builds reverse mode by transposing forward mode. So the rule for `jvp` records, and then applies
a linear operation to the tangents, whose transpose is the backward pass.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from surefoot.compiler.cpu.plan import Placeholder
from surefoot.errors import ArgumentError, SurefootError
from surefoot.simulation.adjoint import NO_SECOND_DERIVATIVE
from surefoot.simulation.bridges import jax_callback, jax_native
from surefoot.simulation.bridges.jax_function import (
    NO_RECORDS,
    Arrays,
    Function,
    Layout,
    Mode,
    NativeFunction,
    Operation,
    by_name,
    require_precision,
)
from surefoot.simulation.bridges.jax_planner import Planner
from surefoot.simulation.engine import Engine
from surefoot.simulation.housekeeping import add, copy_unmarked, sum_over_worlds
from surefoot.tensors import is_traced

# JAX's interfaces for extensions have few annotations.
_ad: Any = ad
_batching: Any = batching
_mlir: Any = mlir
_core: Any = jax.core
_call: Any = Primitive("surefoot")
_call.multiple_results = True
_repeat: Any = Primitive("surefoot_repeat")  # a broadcast, whose transpose sums in a fixed tree


def call(function: Function, given: Arrays) -> Arrays:
    require_precision(function.engine)
    operands = []
    for layout in function.inputs:
        array = given[layout.name]
        if not any(jnp.issubdtype(array.dtype, x) for x in (jnp.floating, jnp.integer, jnp.bool)):
            raise ArgumentError(
                f"{function}: {layout.name} must hold real numbers, not JAX's {array.dtype}"
            )
        # JAX may share a NumPy array's memory, and the backward pass reads its inputs again.
        array = array.copy() if isinstance(array, np.ndarray) else array
        operands.append(jnp.asarray(array, layout.dtype))
    found = _call.bind(*_varying_alike(operands), operation=Operation(function))
    return by_name(function.results, found)


def _varying(kind: Any) -> frozenset[Any]:
    """The axes of a `shard_map` along which the values of this type differ."""
    is_recent = hasattr(kind, "manual_axis_type")
    return frozenset(kind.manual_axis_type.varying if is_recent else kind.vma)


def _varying_alike(operands: list[Any]) -> list[Any]:
    """Make all operands vary along the same axes of a `shard_map`.

    The gradient by an input that all devices share is then summed over them.
    """
    own = [_varying(jax.typeof(each)) for each in operands]
    union, lax = frozenset().union(*own), cast(Any, jax.lax)
    vary = partial(lax.pcast, to="varying") if hasattr(lax, "pcast") else lax.pvary
    pairs = zip(operands, own, strict=True)
    return [vary(x, tuple(union - axes)) if union - axes else x for x, axes in pairs]


def _type_like(operand: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    if not _varying(operand):
        return _core.ShapedArray(shape, dtype)
    whole = jax.NamedSharding(operand.sharding.mesh, cast(Any, jax.sharding).PartitionSpec())
    return operand.update(shape=shape, dtype=dtype, weak_type=False, sharding=whole)


def _output_types(*operands: Any, operation: Operation) -> list[Any]:
    worlds = operation.worlds(operands[0])
    return [_type_like(operands[0], each.shape(worlds), each.dtype) for each in operation.outputs]


def _lower_on_cpu(context: Any, *operands: Any, operation: Operation) -> Any:
    if jax_native.is_native(operation):
        return jax_native.lower(context, operation, *operands)
    return _lower_as_callback(context, *operands, operation=operation)


def _batch(operands: Any, axes: Any, *, operation: Operation) -> tuple[list[Any], list[int]]:
    """The rule for `vmap`: merge the mapped axis into the worlds. Shared inputs stay shared."""
    count = next(x.shape[axis] for x, axis in zip(operands, axes, strict=True) if axis is not None)
    first = operands[0].shape if axes[0] is None else np.delete(operands[0].shape, axes[0])
    worlds = int(first[operation.function.inputs[0].axis])

    def joined(layout: Layout, array: Any, axis: int | None) -> Any:
        if axis is None and layout.is_shared(array.shape):
            return array
        array = array[None] if axis is None else jnp.moveaxis(array, axis, 0)
        if array.ndim == 1:  # one number for every entry
            array = array.reshape(len(array), *[1] * len(layout.shape(worlds)))
        elif layout.is_shared(array.shape[1:]):
            array = jnp.expand_dims(array, 1 + layout.axis)
        array = jnp.broadcast_to(array, (count, *layout.shape(worlds)))
        return jnp.moveaxis(array, 0, layout.axis).reshape(layout.shape(count * worlds))

    outputs = operation.outputs
    shapes = [(*each.steps, count, worlds, *each.entry) for each in outputs]
    if count:
        size = sum(math.prod(s) * x.dtype.itemsize for s, x in zip(shapes, outputs, strict=True))
        what = f"{operation.function} of {count * worlds:,} worlds under jax.vmap"
        operation.function.engine.require_memory(what, size)
        found = _call.bind(*map(joined, operation.operands, operands, axes), operation=operation)
    else:
        found = [jnp.zeros(0, each.dtype) for each in outputs]
    return [*map(jnp.reshape, found, shapes)], [each.axis for each in outputs]


def _jvp(primals: Any, tangents: Any, *, operation: Operation) -> tuple[list[Any], list[Any]]:
    function, worlds = operation.function, operation.worlds(primals[0])
    if operation.mode is not Mode.EVALUATE or isinstance(function, _TreeSum):
        raise SurefootError(NO_SECOND_DERIVATIVE)
    moving = {
        layout: _for_each_world(function.engine, layout, tangent, worlds)
        for layout, tangent in zip(function.inputs, tangents, strict=True)
        if layout.has_gradient and type(tangent) is not ad.Zero
    }
    if not moving or not any(each.has_gradient for each in function.results):
        results, found = _call.bind(*primals, operation=operation), {}
    else:
        is_planned = jax_native.is_native(operation) and jax.default_backend() == "cpu"
        has_records = is_planned and any(map(is_traced, primals))
        width = function.tape_width(worlds) if has_records else NO_RECORDS
        *results, tape = _call.bind(*primals, operation=Operation(function, Mode.RECORD, width))
        linear = Operation(function, Mode.PUSH_FORWARD, width, tuple(moving))
        given = [
            _broadcast(layout, primal, worlds)
            for layout, primal in zip(function.inputs, primals, strict=True)
        ]
        pushed = _call.bind(*given, tape, *moving.values(), operation=linear)
        found = by_name(linear.outputs, pushed)
    zeros = [_ad.Zero(jax.typeof(each).to_tangent_aval()) for each in results]
    return results, [found.get(x.name, z) for x, z in zip(function.results, zeros, strict=True)]


def _transpose(cotangents: Any, *operands: Any, operation: Operation) -> list[Any]:
    known = operands[: len(operation.function.inputs) + 1]
    if operation.mode is not Mode.PUSH_FORWARD or any(map(_ad.is_undefined_primal, known)):
        raise SurefootError(NO_SECOND_DERIVATIVE)
    pairs = zip(operation.outputs, cotangents, strict=True)
    seeds = {layout: seed for layout, seed in pairs if type(seed) is not ad.Zero}
    if not seeds:
        return [None] * len(operands)
    backward = replace(operation, mode=Mode.PULL_BACK, vectors=tuple(seeds))
    found = by_name(backward.outputs, _call.bind(*known, *seeds.values(), operation=backward))
    return [None] * len(known) + [
        found[layout.name] if _ad.is_undefined_primal(tangent) else None
        for layout, tangent in zip(operation.vectors, operands[len(known) :], strict=True)
    ]


def _broadcast(layout: Layout, array: Any, worlds: int) -> Any:
    if not layout.is_shared(array.shape):
        return array
    return jnp.broadcast_to(jnp.expand_dims(array, layout.axis), layout.shape(worlds))


def _for_each_world(engine: Engine, layout: Layout, tangent: Any, worlds: int) -> Any:
    """`_broadcast`, whose transpose has the bits of `adjoint.as_given`."""
    if not layout.is_shared(tangent.shape):
        return tangent
    if tangent.shape == ():
        count = math.prod(layout.entry)
        tangent = _repeat.bind(tangent, engine=engine, count=count).reshape(layout.entry)
    return jnp.moveaxis(_repeat.bind(tangent, engine=engine, count=worlds), 0, layout.axis)


def _repeated(array: Any, *, engine: Engine, count: int) -> Any:
    return jnp.broadcast_to(array, (count, *array.shape))


def _batch_repeat(operands: Any, axes: Any, **options: Any) -> tuple[Any, int]:
    return _repeat.bind(*operands, **options), axes[0] + 1


def _summed(terms: Any, operand: Any, *, engine: Engine, count: int) -> list[Any]:
    if count < 2 or not terms.size:
        return [terms.sum(axis=0) if count != 1 else terms[0]]
    inputs = (Layout("terms", (), engine.dtype, steps=(count,)),)
    tree_sum = _TreeSum("a sum", engine, inputs, (Layout("sum", (), engine.dtype),))
    return [call(tree_sum, {"terms": terms.reshape(count, -1)})["sum"].reshape(terms.shape[1:])]


@dataclass(frozen=True, repr=False)
class _TreeSum(NativeFunction):
    """`sum_over_worlds`, along the axis of steps. XLA's own sum would flush subnormals."""

    def evaluate(self, given: Arrays) -> Arrays:
        return {"sum": sum_over_worlds(self.engine, self.engine.put(given["terms"]))[0]}

    def plan(self, planner: Planner, given: Arrays, results: Arrays, tape: Any) -> None:
        terms: Placeholder = given["terms"]
        while (count := terms.shape[0]) > 1:
            pairs = count // 2
            sums = planner.rows(1, count - pairs) if count > 2 else results["sum"].repeated(0, 1)
            planner.apply(add, terms.rows(0, pairs, 2), terms.rows(1, pairs, 2), sums)
            if count % 2:
                last, zeros = terms.rows(count - 1, 1), self.engine.zeros()
                planner.apply(copy_unmarked, last, zeros, sums.rows(pairs, 1))
            terms = sums


_lower_as_callback = _mlir.lower_fun(jax_callback.call_back, multiple_results=True)
_call.def_impl(jax_callback.run_now)
_call.def_abstract_eval(_output_types)
_mlir.register_lowering(_call, _lower_as_callback)
_mlir.register_lowering(_call, _lower_on_cpu, platform="cpu")
_batching.primitive_batchers[_call] = _batch
_ad.primitive_jvps[_call] = _jvp
_ad.primitive_transposes[_call] = _transpose

_repeat.def_impl(_repeated)
_repeat.def_abstract_eval(lambda x, engine, count: _type_like(x, (count, *x.shape), x.dtype))
_mlir.register_lowering(_repeat, _mlir.lower_fun(_repeated, multiple_results=False))
_batching.primitive_batchers[_repeat] = _batch_repeat
_ad.deflinear2(_repeat, _summed)
