"""Make one model that can stand for any of its variants, by its parameters alone.

The variants of a list share their shapes. The model has as many of each kind as the largest variant
needs, and `shape_geometry` gives each the geometry that it has in a world, or leaves it out. Each
variant is first built as a plain model, so its parameters are exactly that model's.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.errors import ModelError
from surefoot.model.builder.parts import Parts, Shape, Variant
from surefoot.model.builder.tables import as_used, static_bodies
from surefoot.model.geometries import ABSENT, NAMES, Geometries, joined, spare_name
from surefoot.model.model import Model
from surefoot.model.parameters import PARAMETERS
from surefoot.model.report import ReportEntry
from surefoot.model.schema import SCHEMA
from surefoot.model.types import LOOSE_JOINTS

_OF_SHAPES = [name for name, table in SCHEMA.items() if table.rows == "nshape"]
# What the builder works out from the masses and the sizes, but no parameter can change.
_DERIVED = [
    name
    for name in SCHEMA.keys() - PARAMETERS.keys()
    if name.endswith(("_stiffness", "_inverse_mass", "_reach"))
]

_FIXED_MATERIAL = "gap", "solmix", "in_series", "impratio", "visible"


class _Plain(NamedTuple):
    """A model with one variant of each list."""

    model: Model
    rows: Integers  # the row of each of its shapes in the whole model
    is_varied: Integers  # the indices of the shapes that the chosen variant brings


def as_variant(subject: str, given: Parts, body: str) -> Variant:
    """The one rigid object that these parts make. Its place and its free joint do not count."""
    has_joints = any(joint.type not in LOOSE_JOINTS for joint in given.joints.values())
    owners = {*given.bodies, *(shape.body for shape in given.shapes)}
    if has_joints or len(owners) > 1 or given.variants:
        raise ModelError(f"{subject} must be one rigid body with its shapes, and no ground")
    shapes = tuple(replace(shape, name="", body=body) for shape in given.shapes)
    return Variant(shapes, next(iter(given.bodies.values()), None))


def with_variants(
    parts: Parts, draft: Callable[[Parts], Model], build: Callable[[Parts], Model]
) -> Model:
    """Build the model of `parts` with all its variants.

    `draft` and `build` both make a plain model, ignoring variants. Only `build` checks it.
    """
    static, shapes = static_bodies(parts), list(parts.shapes)
    places: dict[str, list[list[int]]] = {}  # of each variant's shapes, among `shapes`
    for name, each in parts.variants.items():
        used = [[as_used(x, each.body in static) for x in one.shapes] for one in each.options]
        places[name] = _share(used, shapes)
    whole = draft(replace(parts, shapes=shapes))
    bodies = [whole.body_names.index(shape.body) for shape in shapes]
    row_of = np.argsort(np.argsort(bodies, kind="stable"))

    def plain(name: str, number: int) -> _Plain:
        choice = dict.fromkeys(parts.variants, 0) | {name: number}
        own = [place for n, k in choice.items() for place in places[n][k]]
        rows = np.sort(row_of[[*range(len(parts.shapes)), *own]])
        try:
            model = build(_chosen(parts, choice))
        except ModelError as error:
            raise ModelError(f"variant {number} of {name!r}: {error}") from None
        return _Plain(model, rows, np.flatnonzero(np.isin(rows, row_of[places[name][number]])))

    base = plain(next(iter(places)), 0)
    tables = _Tables(whole, base)
    for name, options in places.items():
        tables.add_list(name, (plain(name, number) for number in range(1, len(options))))
    return tables.model()


def _share(variants: list[list[Shape]], shapes: list[Shape]) -> list[list[int]]:
    """Extend `shapes` to serve every variant, and give each variant's indices into them."""
    start, places = len(shapes), []
    for own in variants:
        found = [start - 1]
        for shape in own:
            later = range(found[-1] + 1, len(shapes))
            found.append(next((k for k in later if _kind(shapes[k]) == _kind(shape)), len(shapes)))
            shapes += [shape] * (found[-1] == len(shapes))
        places.append(found[1:])
    return places


def _kind(shape: Shape) -> Hashable:
    """The properties that no world can override. Only shapes that agree in them share a row."""
    rest = (shape.extra[name] for name in _FIXED_MATERIAL)
    rules = shape.margin, shape.group, shape.mask, shape.condim, shape.priority, shape.fricmix
    return shape.type, shape.softness, len(shape.geometry.mesh) > 0, *rules, *rest


def _chosen(parts: Parts, choice: dict[str, int]) -> Parts:
    bodies, shapes = dict(parts.bodies), list(parts.shapes)
    for name, number in choice.items():
        each = parts.variants[name]
        variant = each.options[number]
        shapes += variant.shapes
        if variant.body is not None and each.body in bodies:
            own = variant.body
            if own.mass is not None:
                bodies[each.body] = replace(bodies[each.body], mass=own.mass, inertia=own.inertia)
            if own.com is not None or own.inertia is not None:
                bodies[each.body] = replace(bodies[each.body], com=own.com)
    return replace(parts, bodies=bodies, shapes=shapes)


class _Tables:
    """The whole model's tables. They start with the values of each list's first variant."""

    def __init__(self, whole: Model, base: _Plain) -> None:
        self._whole, self._base = whole, base
        self._is_known = np.isin(np.arange(whole.nshape), base.rows)
        self._own = {n: np.array(getattr(whole, n)) for n in (*PARAMETERS, *_DERIVED)}
        self._own = {name: self._spread(name, base) for name in self._own}
        self._colour = np.array(whole.shape_colour)
        self._colour[base.rows] = base.model.shape_colour
        self._own["shape_geometry"] = np.where(self._is_known, 0.0, ABSENT)
        self._spares: list[Geometries] = []
        self._counts: dict[str, int] = {}
        self._changes: dict[tuple[str, int], tuple[int, Floats]] = {}
        self._report = list(base.model.report)

    def add_list(self, name: str, others: Iterator[_Plain]) -> None:
        found: dict[tuple[str, int], dict[int, float]] = {}
        count = 1
        for count, plain in enumerate(others, 2):
            self._absorb(name, plain)
            for parameter in PARAMETERS:
                values = self._spread(parameter, plain).ravel()
                if parameter == "shape_geometry":
                    values = self._geometry(plain)
                for entry in np.flatnonzero(values != self._own[parameter].ravel()).tolist():
                    found.setdefault((parameter, entry), {})[count - 1] = values[entry]
        for (parameter, entry), given in found.items():
            if (parameter, entry) in self._changes:
                other = list(self._counts)[self._changes[parameter, entry][0]]
                raise ModelError(
                    f"the variants {other!r} and {name!r} both change {parameter}, as two on one "
                    "tree of bodies do; give each tree one list"
                )
            column = np.full(count, self._own[parameter].ravel()[entry])
            column[list(given)] = list(given.values())
            self._changes[parameter, entry] = len(self._counts), column
        self._counts[name] = count

    def model(self) -> Model:
        tables: dict[str, Any] = {**self._own, "shape_colour": self._colour}
        if self._spares:
            spares = joined(self._spares)
            tables |= {spare_name(name): getattr(spares, name) for name in NAMES}
        keys, changes = list(self._changes), list(self._changes.values())
        return replace(
            self._whole,
            **tables,
            variant_names=tuple(self._counts),
            variant_counts=np.array(list(self._counts.values()), np.int64),
            change_parameter=tuple(parameter for parameter, _ in keys),
            change_entry=np.array([entry for _, entry in keys], np.int64),
            change_list=np.array([number for number, _ in changes], np.int64),
            change_values=np.concatenate([[], *(values for _, values in changes)]),
            report=tuple(dict.fromkeys(self._report)),
        )

    def _spread(self, name: str, plain: _Plain) -> Floats:
        """A plain model's table, with the whole model's rows for the shapes that it lacks."""
        if name not in _OF_SHAPES:
            return np.array(getattr(plain.model, name))
        table = self._own[name].copy()
        table[plain.rows] = getattr(plain.model, name)
        return table

    def _geometry(self, plain: _Plain) -> Floats:
        choice, geometries = np.full(self._whole.nshape, float(ABSENT)), Geometries.of(plain.model)
        choice[plain.rows] = 0
        for shape in plain.is_varied:
            self._spares.append(geometries.one(shape))
            choice[plain.rows[shape]] = len(self._spares)
        return choice

    def _absorb(self, name: str, plain: _Plain) -> None:
        """Take the rows of shapes that no earlier variant had, and settle what cannot differ."""
        new, model = plain.rows[~self._is_known[plain.rows]], plain.model
        self._is_known[new] = True
        for table in {*self._own} & {*_OF_SHAPES} - {"shape_geometry"}:
            self._own[table][new] = self._spread(table, plain)[new]
        self._report += model.report
        for table in sorted(_DERIVED):
            ours, theirs = self._own[table], self._spread(table, plain)
            differs = ~np.isclose(ours, theirs, rtol=1e-9, atol=0)
            if table.endswith("_reach"):
                self._own[table] = np.maximum(ours, theirs)
                if differs[np.array(model.constraint_types, str) == "weld"].any():
                    message = "a weld resists turning as firmly as that of the largest variant"
                    self._report.append(ReportEntry("assumed", f"variants {name!r}", message))
                continue
            # Only what is softer than its default stiffness depends on that.
            self._own[table] = np.minimum(ours, theirs)
            if (differs.T & (self._is_soft(table, plain) | self._is_soft(table, self._base))).any():
                part = table.split("_")[0] + " limit" * ("limit" in table)
                raise ModelError(
                    f"the variants {name!r} differ in weight, which changes a soft {part}, and no "
                    "world can have its own; give them one mass and inertia, or do without that "
                    "solref or lowered stiffness"
                )

    def _is_soft(self, table: str, plain: _Plain) -> Any:
        """For each row of a derived table, whether the physics reads it."""
        owner = table.removesuffix("_inverse_mass").removesuffix("_stiffness")
        owner, whole = owner.replace("_default", ""), self._whole
        if table.endswith("_stiffness"):
            given, default = self._spread(f"{owner}_stiffness", plain), self._spread(table, plain)
            return given < (1 - 1e-9) * default
        return getattr(whole, f"{owner}_solref").any(axis=1)
