"""Write the shapes as geoms."""

from typing import Any

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.formats.mjcf.export.assets import add_field, add_mesh
from surefoot.formats.mjcf.export.document import LEAST_SIZE, Document, placed, softness, unless
from surefoot.geometry.meshes import Mesh
from surefoot.geometry.pose import Pose
from surefoot.geometry.solids import SIZE_MEANINGS, hull_corners
from surefoot.model.analysis.shapes import unit_heights, unit_triangles, unit_vertices
from surefoot.model.analysis.touching import Touching
from surefoot.model.model import Model


def frictions(model: Model) -> Floats:
    """(nshape, 3): sliding, torsional and rolling."""
    names = "friction", "torsional_friction", "rolling_friction"
    return np.stack([getattr(model, f"shape_{name}") for name in names], axis=1)


def least_condim(friction: Floats) -> Integers:
    return np.select([friction[..., 2] > 0, friction[..., 1] > 0], [6, 4], 3)


def geom_condims(model: Model) -> Integers:
    """Each shape's own `condim`, or else the least that has all of its frictions."""
    return np.where(model.shape_condim, model.shape_condim, least_condim(frictions(model)))


def add_geoms(document: Document) -> None:
    model, touching = document.model, Touching(document.model)
    names = np.array(model.body_names, object)[model.shape_body]
    for k in np.flatnonzero(touching.is_surface & touching.has_dofs).tolist():
        kind = model.shape_types[k]
        raise document.refusal(f"the {kind} on body {names[k]!r}, because it moves")
    for name in names[touching.is_mesh & touching.has_partner(np.ones(model.nshape, bool))]:
        raise document.refusal(
            f"the concave mesh on body {name!r}, since it would collide as its hull; load it with "
            "decompose=True, or with convex=True"
        )
    friction, condims = frictions(model), geom_condims(model)
    for k, body in enumerate(model.shape_body):
        geom = document.add(
            document.bodies[body],
            "geom",
            name=model.shape_names[k] or None,
            **_geometry(document, k),
            friction=friction[k],
            condim=unless(condims[k], 3),
            priority=unless(model.shape_priority[k]),
            margin=unless(model.shape_margin[k]),
            gap=unless(model.shape_gap[k]),
            adhesion=unless(model.shape_adhesion[k]),
            surfacevel=unless(_surface_motion(model, k)),
            **softness(model, "shape", k),
            rgba=[*model.shape_colour[k], model.shape_visible[k]],
        )
        document.geoms.append(geom)


def _surface_motion(model: Model, k: int) -> Floats:
    """`surfacevel`, about the geom's origin, which for a height field is at its lowest height."""
    spin, heights = model.shape_surface_spin[k], model.shape_size[k, 2] * unit_heights(model, k)
    origin = [0, 0, heights.min() if heights.size else 0]
    return np.append(model.shape_surface_velocity[k] + np.cross(spin, origin), spin)


def _geometry(document: Document, k: int) -> dict[str, Any]:
    model = document.model
    kind, size, turn = model.shape_types[k], model.shape_size[k], model.shape_orientation[k]
    place = placed(model.shape_offset[k], turn)
    if kind == "plane":
        return {"type": kind, "size": [*size[:2], 1], **place}
    if kind == "heightfield":
        heights = size[2] * unit_heights(model, k)
        pose = Pose(model.shape_offset[k], turn / np.linalg.norm(turn))
        place = placed(pose.apply(np.array([0, 0, heights.min()])), turn)
        return {"type": "hfield", "hfield": add_field(document, size, heights), **place}
    if kind in ("hull", "mesh"):
        return {"type": "mesh", "mesh": _add_shape_mesh(document, k), **place}
    return {"type": kind, "size": solid_size(kind, size), **place}


def solid_size(kind: str, size: Any) -> Floats:
    return np.asarray(np.maximum(size, LEAST_SIZE)[: len(SIZE_MEANINGS[kind])])


def _add_shape_mesh(document: Document, k: int) -> str:
    model = document.model
    size, body = model.shape_size[k], model.body_names[model.shape_body[k]]
    corners, seen = size * unit_vertices(model, k), size * unit_triangles(model, k)
    if model.shape_types[k] == "mesh":  # it touches nothing
        return add_mesh(document, body, Mesh.of_corners(seen), inertia="shell")
    if np.linalg.matrix_rank(corners - corners[0]) < 3:
        raise document.refusal(f"the flat hull on body {body!r}")
    if len(seen):  # the triangles that rays meet
        mesh = Mesh.of_corners(seen)
        mesh = Mesh(np.r_[mesh.vertices, corners], mesh.triangles)
        is_cut = len(hull_corners(mesh.vertices)) > len(corners)
        most = len(corners) if is_cut else None
        return add_mesh(document, body, mesh, inertia="shell", maxhullvert=most)
    first, end = model.shape_vertex_start[k : k + 2]
    is_own = (first <= model.hull_triangles[:, 0]) & (model.hull_triangles[:, 0] < end)
    return add_mesh(document, body, Mesh(corners, model.hull_triangles[is_own] - first))
