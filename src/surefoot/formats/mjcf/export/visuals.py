"""Write the visuals as geoms that touch nothing, with their meshes beside the file."""

from typing import Any

import numpy as np

from surefoot.errors import FileError
from surefoot.formats.meshes.visual_files import VisualFile, read_visual, visual_file
from surefoot.formats.mjcf.export.assets import add_asset, obj_file
from surefoot.formats.mjcf.export.document import Document, placed, unless
from surefoot.formats.mjcf.export.geoms import solid_size
from surefoot.geometry.meshes import Mesh
from surefoot.model.types import SURFACES
from surefoot.model.visuals import GROUND, Visual

_HIDDEN_GROUP = 3  # the first that MuJoCo's viewer does not draw at its start


def add_visuals(document: Document) -> None:
    """A body's shapes are hidden behind its visuals, as in our viewer."""
    model, drawn = document.model, set()
    subjects = zip(model.subject_types, model.subject_sensor, strict=True)
    of_bodies = {model.sensor_types[k] for kind, k in subjects if kind in ("body", "subtree")}
    if "rangefinder" in model.sensor_types or of_bodies - {"contact"}:  # they would be sensed
        return
    meshes: dict[tuple[VisualFile, tuple[float, ...]], list[dict[str, Any]]] = {}
    for visual in (each for each in model.visuals if each.type != GROUND):
        body = model.body_names.index(visual.body)
        if visual.type == "plane":
            looks: list[dict[str, Any]] = [{"type": "plane", "size": (*visual.size[:2], 1)}]
        elif not visual.mesh:
            looks = [{"type": visual.type, "size": solid_size(visual.type, visual.size)}]
        elif (looks := meshes.get(key := (visual_file(visual), visual.size), [])) == []:
            looks = meshes[key] = _add_meshes(document, visual)
        for look in looks:
            geom = document.add(document.bodies[body], "geom", **look, contype=0, conaffinity=0)
            document.set(geom, **placed(visual.position, visual.rotation), rgba=visual.colour)
            drawn.update([body] * (visual.type != "plane"))
    for geom, kind, owner in zip(document.geoms, model.shape_types, model.shape_body, strict=True):
        if owner in drawn and kind not in SURFACES:
            document.set(geom, group=_HIDDEN_GROUP)


def _add_meshes(document: Document, visual: Visual) -> list[dict[str, Any]]:
    """Add an asset for each material of the visual's file, and return its geom's attributes."""
    try:
        parts = read_visual(visual)
    except FileError:
        document.lose("the visual meshes that cannot be read", visual.mesh)
        return []
    looks = []
    for vertices, triangles, colour, _ in parts:
        scaled = vertices * visual.size
        if len(triangles) and np.linalg.matrix_rank(scaled - scaled[0]) > 1:
            # MuJoCo wants four vertices, and float32 needs nine digits.
            padded = np.r_[vertices, vertices[: max(4 - len(vertices), 0)]]
            file = obj_file(document, Mesh(padded, triangles), "%.9g")
            options = {"file": file, "scale": unless(visual.size, 1), "inertia": "shell"}
            name = add_asset(document, "mesh", visual.body, **options)
            looks.append({"type": "mesh", "mesh": name, "rgba": colour})
    return looks
