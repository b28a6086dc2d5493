"""Put soil into a model."""

import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError, ModelError
from surefoot.geometry.patches import patches
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.touching import Touching
from surefoot.model.builder.parts import Soil
from surefoot.model.model import Model
from surefoot.model.report import ReportEntry
from surefoot.model.schema.deformables import MAX_SOIL_CELLS
from surefoot.model.sizes import SizedTables
from surefoot.model.soil import SOILS
from surefoot.model.soil import Soil as Material


def with_soil(model: Model, soil: Soil) -> Model:
    """Add the soil's tables, and the patches of each moving shape that may touch it."""
    model = _without_ground(model)
    tables: dict[str, Any] = {"soil_names": (soil.name,)}
    for name, table in Soil.tables().items():
        if table.dtype is not str:
            tables[f"soil_{name}"] = np.array(Soil.column(name, [soil]), table.dtype)
    meets = (model.shape_group & soil.mask | model.shape_mask & soil.group) != 0
    touching = Touching(model)
    owners = np.searchsorted(model.shape_vertex_start, model.hull_triangles[:, 0], "right") - 1
    shapes, found = np.flatnonzero(meets & (touching.shape_piece > 0) & ~touching.is_surface), []
    for k in shapes:
        hull = model.hull_vertices, model.hull_triangles[owners == k]
        found.append(patches(model.shape_types[k], model.shape_size[k], *hull, soil.cell))
    tables["patch_shape"] = np.repeat(shapes, [len(centres) for centres, _ in found])
    for name, *parts in zip(("patch_centre", "patch_area"), *found, strict=True):
        tables[name] = np.concatenate([np.zeros((0, 3)), *parts])
    size = SizedTables(name="", **tables).nsoil_state
    return replace(model, **tables, keyframe_act=np.pad(model.keyframe_act, ((0, 0), (0, size))))


def _without_ground(model: Model) -> Model:
    """Disable the world's level planes at z = 0, which would hold everything above the soil."""
    ups = np.array([Pose(rotation=x).matrix[2, 2] for x in model.shape_orientation])
    is_ground = (np.array(model.shape_types, str) == "plane") & (model.shape_body == 0)
    is_ground &= (ups > 1 - 1e-9) & (np.abs(model.shape_offset[:, 2]) < 1e-9)
    if not is_ground.any():
        return model
    if is_ground[model.pair_shapes].any():
        raise ModelError(f"soil cannot replace the ground of {model.name!r}, which has named pairs")
    names = "shape_group", "shape_mask", "shape_visible"
    hidden: Any = {name: np.where(is_ground, 0, getattr(model, name)) for name in names}
    entry = ReportEntry("assumed", "soil", "it takes the place of the ground plane")
    return replace(model, **hidden, report=(*model.report, entry))


def soil_part(
    size: ArrayLike, cell: float, soil: str | Material, endless: bool, group: int, mask: int
) -> Soil:
    """See `Builder.add_soil`."""
    cell = checks.positive("soil: cell", cell)
    lengths = [checks.positive("soil: size", x) for x in checks.finite("soil: size", size, (2,))]
    if (count := math.prod(max(x / cell, 1) for x in lengths)) > MAX_SOIL_CELLS:
        raise ArgumentError(f"soil has {count:.3g} cells, and the limit is {MAX_SOIL_CELLS:,}")
    material = soil if isinstance(soil, Material) else SOILS[checks.one_of("soil", soil, SOILS)]
    return Soil.of(
        "soil",
        cell,
        grid=[max(round(x / cell), 1) for x in lengths],
        endless=checks.flag("soil: endless", endless),
        **Soil.checked("soil", {}, group=group, mask=mask),
        **asdict(material),
    )
