"""Dataclasses of traced values, taken apart into their leaves and put together again."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeVar, get_type_hints

from surefoot.compiler.ir import Node, Op
from surefoot.compiler.values import Index, Mask, Real, Value, detach, index, real, where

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


def choose(condition: Mask, if_true: T, if_false: T) -> T:
    """`where`, for whole records."""
    record_type = type(if_true)
    pairs = zip(leaves(record_type, if_true), leaves(record_type, if_false), strict=True)
    return assemble(record_type, (where(condition, Real(a), Real(b)).node for a, b in pairs))


def detached(record: T) -> T:
    """`detach`, for whole records."""
    record_type = type(record)
    own = leaves(record_type, record)  # constants stay constants, so that zeros still fold away
    return assemble(record_type, (x if x.op is Op.CONSTANT else detach(Real(x)).node for x in own))
