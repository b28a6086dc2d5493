"""Declare a kernel's arguments once, for both the kernel and its caller.

    class AddArguments(Arguments):
        columns: Integer
        source: Batch

    def add(args: AddArguments) -> None: ...    # args.source is a traced array
    launcher.launch(add, worlds, AddArguments(columns=3, source=array))

A field's type is one of the `Field`s below, another `Arguments`, or a `NamedTuple` of arrays.
"""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar, dataclass_transform, get_type_hints

from surefoot.compiler import Array, Index, Real, Resident, argument, batch, branch, kept

Given = TypeVar("Given")
Traced = TypeVar("Traced")

# Physics reads these by name. Other fields are qualified, so that none can hide a model's table.
_UNQUALIFIED = {"params", "substeps"}


@dataclass_transform()
class Arguments:
    """A subclass is a dataclass. `vars` of an instance are the compiler's bindings."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, eq=False, repr=False)
        if len(nested := _nested(cls)) > len(set(nested)):  # their fields would share bindings
            raise TypeError(f"{cls.__name__} holds one kind of Arguments twice")
        for name, kind in inspect.get_annotations(cls, eval_str=True).items():
            group = _Tuple if issubclass(kind, tuple) else _Nested
            field = kind if issubclass(kind, Field) else group
            binding = name if name in _UNQUALIFIED else f"{cls.__name__}.{name}"
            setattr(cls, name, field(binding, kind))

    @classmethod
    def traced(cls) -> Self:
        """What the kernel gets: an instance with no values, whose fields read as traced ones."""
        return cls.__new__(cls)


def _nested(kind: type) -> list[type]:
    own = [x for x in get_type_hints(kind).values() if issubclass(x, Arguments)]
    return own + [inner for each in own for inner in _nested(each)]


@dataclass
class Field(Generic[Given, Traced]):
    """Takes a `Given` value at a launch, and reads as a `Traced` one inside the kernel."""

    name: str
    kind: Any

    def __set__(self, args: Arguments, value: Given) -> None:
        args.__dict__[self.name] = value

    def __get__(self, args: Arguments, owner: object = None) -> Traced:
        value: Traced = vars(args)[self.name] if vars(args) else self.trace()
        return value

    def trace(self) -> Any:
        return self


class Integer(Field[int, Index]):
    """The same for all worlds. A bool counts as 0 or 1."""

    def trace(self) -> Index:
        return argument(self.name)


class Batch(Field[Resident, Array[Real]]):
    """An array of shape (steps, worlds, columns), (worlds, columns) or (columns,).

    The kernel sees its world's row. None will do for an array that a launch does not touch.
    """

    def trace(self) -> Array[Real]:
        return batch(self.name)


class KeptReals(Field[Resident, Any]):
    """Memory from `Device.allocate`, which outlives a launch."""

    def trace(self) -> Array[Real]:
        return kept(self.name, Real)


class KeptIndices(Field[Resident, Any]):
    def trace(self) -> Array[Index]:
        return kept(self.name, Index)


class ByName(Field[Mapping[str, Resident], "ByName"]):
    """`Batch` arrays whose names are data, such as those of parameters and outputs."""

    def __set__(self, args: Arguments, value: Mapping[str, Resident]) -> None:
        for key, array in value.items():
            args.__dict__[f"{self.name}.{key}"] = array

    def __getitem__(self, key: str) -> Array[Real]:
        return batch(f"{self.name}.{key}")


class Wanted(Field[Mapping[str, Resident], "Wanted"]):
    """Results by name. Each is None unless the caller wants it."""

    def __set__(self, args: Arguments, value: Mapping[str, Resident]) -> None:
        for key, array in value.items():
            args.__dict__[f"{self.name}.{key}"] = array
            args.__dict__[f"{self.name}.{key}.wanted"] = array is not None

    def write(self, key: str, values: Array[Any], start: Index | int = 0) -> None:
        with branch(argument(f"{self.name}.{key}.wanted") > 0):
            values.copy_to(batch(f"{self.name}.{key}"), start)


class _Nested(Field[Arguments, Arguments]):
    def __set__(self, args: Arguments, value: Arguments) -> None:
        args.__dict__.update(value.__dict__)
        args.__dict__[self.name] = value

    def trace(self) -> Any:
        return self.kind.traced()


class _Tuple(Field[tuple[Resident, ...], Any]):
    def __init__(self, name: str, kind: Any) -> None:
        super().__init__(name, kind)
        self._members = [f"{name}.{member}" for member in kind._fields]

    def __set__(self, args: Arguments, value: tuple[Resident, ...]) -> None:
        args.__dict__.update(zip(self._members, value, strict=True))

    def trace(self) -> Any:
        return self.kind(*map(batch, self._members))


def at_step(array: Array[Real], step: Index) -> Array[Real]:
    """A `Batch` array's row at another step than the first."""
    return batch(array.buffer.name, step)
