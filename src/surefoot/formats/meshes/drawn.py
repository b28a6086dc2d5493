"""The model that a picture shows: its shapes touch nothing, and its visuals are shapes too."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Floats
from surefoot.errors import FileError, SurefootWarning
from surefoot.formats.meshes.visual_files import VisualFile, VisualPart, read_visual, visual_file
from surefoot.geometry.pose import Pose
from surefoot.model.default_pose import body_trees
from surefoot.model.geometries import NAMES, Geometries, joined
from surefoot.model.model import Model
from surefoot.model.schema import SCHEMA
from surefoot.model.types import SURFACES
from surefoot.model.visuals import GROUND, Visual, default_colours

_LEAST_OPACITY = 0.3  # the least opacity of what is drawn, which is then opaque
_THINNEST = 1e-6  # m


class _Piece(NamedTuple):
    body: int
    pose: Pose
    geometry: Geometries


def visual_parts(model: Model) -> dict[VisualFile, list[VisualPart]]:
    """The parts of each visual mesh file. An unreadable one has none, and gives a warning."""
    files: dict[VisualFile, list[VisualPart]] = {}
    for key, visual in {visual_file(x): x for x in model.visuals if x.mesh}.items():
        try:
            files[key] = read_visual(visual)
        except FileError as error:
            files[key] = []
            warnings.warn(f"{error}; it is not drawn", SurefootWarning, stacklevel=3)
    return files


def with_visuals_as_shapes(model: Model) -> Model:
    """Add a shape for each visual. A body that has visuals then shows them, and not its shapes."""
    files, trees = visual_parts(model), body_trees(model)
    numbers = {name: k for k, name in enumerate(model.body_names)}
    plain = default_colours(("box",) * model.nbody, trees)
    ground = default_colours(("plane",), trees[:1])[0]
    pieces, with_visuals = list[_Piece](), set[int]()
    for visual in (each for each in model.visuals if each.type != GROUND):
        body, parts = numbers[visual.body], files.get(visual_file(visual))
        if parts != [] and visual.type != "plane":
            with_visuals.add(body)
        if visual.colour is None or visual.colour[3] >= _LEAST_OPACITY:
            usual = ground if visual.type == "plane" else plain[body]
            pieces += _pieces(visual, body, parts, usual)
    own = Geometries(*(getattr(model, name) for name in NAMES))
    tables: dict[str, Any] = vars(joined([own, *(each.geometry for each in pieces)])).copy()
    added: dict[str, Any] = {
        "shape_body": [each.body for each in pieces],
        "shape_offset": [each.pose.position for each in pieces],
        "shape_orientation": [each.pose.rotation for each in pieces],
    }
    for name, table in SCHEMA.items():
        if table.rows == "npair":
            tables[name] = ()
        elif table.rows == "nshape" and name not in tables:
            shape, values = (len(pieces), *table.entry), getattr(model, name)
            more = added.get(name, np.ones(shape) if table.default is None else table.filled(shape))
            tables[name] = (
                values + more
                if table.dtype is str
                else np.r_[values, np.reshape(more, shape).astype(table.dtype)]
            )
    is_covered = np.isin(model.shape_body, [*with_visuals]) & ~_is_always_drawn(model)
    tables["shape_visible"][: model.nshape] *= ~is_covered
    tables["shape_group"] = tables["shape_mask"] = 0 * tables["shape_group"]
    return replace(model, **tables)


def _is_always_drawn(model: Model) -> NDArray[np.bool]:
    """Which shapes no visual stands for: the ground, markers, and obstacles added in code."""
    touches = (model.shape_group | model.shape_mask) > 0
    touches[model.pair_shapes] = True
    is_added = (model.shape_condim == 0) & (model.shape_body == 0)
    is_marker = ~touches & ("rangefinder" not in model.sensor_types)
    return np.asarray(np.isin(np.array(model.shape_types, str), SURFACES) | is_added | is_marker)


def _pieces(
    visual: Visual, body: int, parts: list[VisualPart] | None, usual: Floats
) -> Iterator[_Piece]:
    pose, size = Pose(np.array(visual.position), np.array(visual.rotation)), np.array(visual.size)
    if parts is None:
        yield _Piece(body, pose, _geometry(visual.type, size, visual.colour or usual))
    for vertices, triangles, own, _ in (each for each in parts or () if len(each.triangles)):
        corners = (vertices * size)[triangles[:, ::-1] if size.prod() < 0 else triangles]
        low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
        centre, half = (low + high) / 2, np.maximum((high - low) / 2, _THINNEST)
        form = _geometry("hull", half, visual.colour or own or usual, (corners - centre) / half)
        yield _Piece(body, pose @ Pose(centre), form)


def _geometry(kind: str, size: Floats, colour: Any, corners: Floats | None = None) -> Geometries:
    """One geometry's tables. Rays meet a hull's triangles `corners`, so one vertex is enough."""
    vertices = int(corners is not None)
    triangles = np.zeros((0, 3, 3)) if corners is None else corners
    return Geometries(
        (kind,),
        size[None],
        np.array([colour[:3]], float),
        np.array([0, vertices]),
        np.zeros((vertices, 3)),
        np.zeros((0, 3), np.int64),
        np.array([0, len(triangles)]),
        triangles,
        np.zeros((1, 2), np.int64),
        np.zeros(0),
    )
