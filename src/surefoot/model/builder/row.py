"""`Part`: one row of a model's tables, as a builder holds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import Any, Self

from surefoot import checks
from surefoot.model.schema import SCHEMA
from surefoot.model.table import Table

# Where a part keeps the values that their tables call by another name.
_PATHS = {
    "names": "name",
    "types": "type",
    "offset": "pose.position",
    "orientation": "pose.rotation",
    "size": "geometry.size",
    "solref": "softness.solref",
    "solimp": "softness.solimp",
    "limit_solref": "softness.solref",
    "limit_solimp": "softness.solimp",
}


@dataclass(frozen=True)
class Part:
    """A row of the tables that are named after its class: `Joint.damping` fills `joint_damping`.

    A value needs a field only if code reads it before `build`. Any other is in `extra`, or else is
    its table's default.
    """

    extra: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    @classmethod
    @cache
    def tables(cls) -> dict[str, Table]:
        """This part's tables in the schema, by their names without its prefix."""
        prefix = f"{cls.__name__.lower()}_"
        return {n.removeprefix(prefix): x for n, x in SCHEMA.items() if n.startswith(prefix)}

    @classmethod
    def has_field(cls, name: str) -> bool:
        return _PATHS.get(name, name).split(".")[0] in cls.__dataclass_fields__

    @classmethod
    def extra_names(cls) -> list[str]:
        return [n for n, x in cls.tables().items() if x.is_parameter and not cls.has_field(n)]

    @classmethod
    def of(cls, *fields: Any, **values: Any) -> Self:
        """Make a part. Named `values` that have no field go into `extra`."""
        extra = {name: values.pop(name) for name in values.keys() - cls.__dataclass_fields__.keys()}
        return cls(*fields, **values, extra=extra)

    @classmethod
    def checked(cls, subject: str, extra: Mapping[str, Any], **values: Any) -> dict[str, Any]:
        """A method's own `values`, and a user's `extra` ones, each checked by its table's rules."""
        options = dict.fromkeys([*values, *cls.extra_names()])
        for name in extra:
            checks.one_of(f"{cls.__name__.lower()} option", name, options)
        given = {**values, **extra}.items()
        return {name: cls.tables()[name].checked(f"{subject}: {name}", x) for name, x in given}

    @classmethod
    def column(cls, name: str, parts: Sequence[Self]) -> list[Any]:
        """Each part's value for one of its `tables`. It is None where it is left open."""
        if cls.has_field(name):
            return list(map(attrgetter(_PATHS.get(name, name)), parts))
        table = cls.tables()[name]
        default = table.default
        if default is not None and table.dtype is not str:
            default = table.filled(table.entry)
        return [part.extra.get(name, default) for part in parts]

    def references(self) -> dict[str, str]:
        """The fields that name other parts, each with the size that counts those, as "nbody"."""
        return {
            name: x.refers if isinstance(x.refers, str) else x.refers[self.type]  # type: ignore[attr-defined]
            for name, x in self.tables().items()
            if x.refers
        }
