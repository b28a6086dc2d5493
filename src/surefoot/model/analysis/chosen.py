"""The plain model that a model's `shape_geometry` stands for."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.model.geometries import NAMES, Geometries, chosen_rows, joined
from surefoot.model.model import Model
from surefoot.model.schema import SCHEMA
from surefoot.model.subjects import renumbered_subjects


def as_chosen(model: Model) -> Model:
    """The model with each shape's chosen geometry as its own, and no absent shapes or variants."""
    if not model.shape_geometry.any():
        return model
    rows, geometries = chosen_rows(model), Geometries.of(model)
    is_kept = rows >= 0
    keeps = {"nshape": is_kept, "npair": is_kept[model.pair_shapes].all(axis=1)}
    tables: dict[str, Any] = {}
    for name, table in SCHEMA.items():
        if name.startswith(("spare_", "variant_", "change_")) or name in NAMES:
            tables[name] = ()
        if table.rows in keeps:
            kept: Any = np.array(getattr(model, name), table.dtype)[keeps[table.rows]]
            tables[name] = tuple(kept.tolist()) if table.dtype is str else kept
    if is_kept.any():
        chosen = joined([geometries.one(row) for row in rows[is_kept]])
        tables |= {name: getattr(chosen, name) for name in NAMES if name != "shape_size"}
    tables["pair_shapes"] = (np.cumsum(is_kept) - 1)[tables["pair_shapes"]]
    tables |= renumbered_subjects(model, np.where(is_kept, np.cumsum(is_kept) - 1, -1))
    tables["shape_geometry"] = ()
    return replace(model, **tables)
