"""Dataclasses of traced values, taken apart into their leaves and put together again."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeVar, get_type_hints, overload

from surefoot.compiler import values
from surefoot.compiler.ir import Node, Op
from surefoot.compiler.values import Index, Mask, Real, Scalar, Value, index, real

T = TypeVar("T")


@cache
def _fields(record_type: Any) -> tuple[tuple[str, Any], ...]:
    hints = get_type_hints(record_type)
    return tuple((field.name, hints[field.name]) for field in dataclasses.fields(record_type))


def leaf_types(record_type: Any) -> tuple[type[Value], ...]:
    if issubclass(record_type, Value):
        return (record_type,)
    return tuple(leaf for _, member in _fields(record_type) for leaf in leaf_types(member))


def leaves(record_type: Any, record: Any) -> list[Node]:
    if record_type is Real:
        return [real(record).node]
    if record_type is Index:
        return [index(record).node]
    if record_type is Mask:
        return [record.node]
    return [
        leaf
        for name, member in _fields(record_type)
        for leaf in leaves(member, getattr(record, name))
    ]


def assemble(record_type: type[T], nodes: Iterator[Node]) -> T:
    build: Callable[..., T] = record_type
    if issubclass(record_type, Value):
        return build(next(nodes))
    return build(*[assemble(member, nodes) for _, member in _fields(build)])


def zero(record_type: type[T]) -> T:
    """A record of constant zeros, which cost nothing in arithmetic."""
    return assemble(record_type, (real(0).node for _ in leaf_types(record_type)))


def _kind(value: Any) -> type[Any]:
    return type(value) if dataclasses.is_dataclass(value) else Real


@overload
def where(condition: Mask, if_true: Scalar, if_false: Scalar) -> Real: ...
@overload
def where(condition: Mask, if_true: T, if_false: T) -> T: ...
def where(condition: Mask, if_true: Any, if_false: Any) -> Any:
    """Choose a number or a record for each world. The other one may be anything, even NaN."""
    kind = _kind(if_true)
    pairs = zip(leaves(kind, if_true), leaves(kind, if_false), strict=True)
    return assemble(kind, (values.where(condition, Real(a), Real(b)).node for a, b in pairs))


def detach(record: T) -> T:
    """The same number or record, with no derivative."""
    kind: type[T] = _kind(record)
    own = leaves(kind, record)  # constants stay constants, so that zeros still fold away
    return assemble(kind, (x if x.op is Op.CONSTANT else values.detach(Real(x)).node for x in own))
