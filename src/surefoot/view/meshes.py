"""The triangles that stand for a model's shapes and visuals, each in its body's frame."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import trimesh

from surefoot.checks import Floats, Integers
from surefoot.formats.meshes.drawn import visual_parts
from surefoot.formats.meshes.visual_files import Texture, VisualPart, visual_file
from surefoot.geometry.meshes import Mesh
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.shapes import unit_triangles
from surefoot.model.default_pose import body_trees
from surefoot.model.model import Model
from surefoot.model.types import SURFACES
from surefoot.model.visuals import GROUND, Visual, default_colours
from surefoot.view import terrain
from surefoot.view.texture_images import paint_of
from surefoot.view.texture_mapping import textured_primitive

Colour = tuple[float, ...]  # red, green, blue and opacity

_MIN_RADIUS = 0.002  # m, so that a point can be seen
_WHITE = (1.0, 1.0, 1.0, 1.0)
_SMOOTH = ("sphere", "ellipsoid", "capsule")


class Piece(NamedTuple):
    body: int
    vertices: Floats
    triangles: Integers
    colour: Colour
    is_smooth: bool = False
    texture: Texture | None = None
    tint: Colour = _WHITE  # which multiplies the texture

    def tinted(self, colour: Colour) -> "Piece":
        return self._replace(colour=colour, texture=None)


def terrain_pieces(model: Model) -> list[Piece]:
    return [_shape(model, k) for k, kind in enumerate(model.shape_types) if kind == "heightfield"]


def collision_pieces(model: Model) -> list[Piece]:
    """The collision shapes, except planes and height fields, which are always drawn."""
    return [_shape(model, k) for k, kind in enumerate(model.shape_types) if kind not in SURFACES]


def visual_pieces(model: Model) -> list[Piece]:
    """A body that has no visual which can be drawn shows its collision shapes instead."""
    files, paints = visual_parts(model), cache(paint_of)
    plain = default_colours(("box",) * model.nbody, body_trees(model))
    pieces = []
    for visual in (x for x in model.visuals if x.type not in ("plane", GROUND)):  # see `Ground`
        body, size = model.body_names.index(visual.body), np.array(visual.size)
        if visual.mesh:
            parts = [_scaled(part, size) for part in files[visual_file(visual)]]
        elif paint := paints(visual.assets):
            parts = [textured_primitive(visual.type, size, paint)]
        else:
            parts = [VisualPart(*primitive(visual.type, size), None)]
        for part in parts:
            placed = part._replace(vertices=transformed(part.vertices, pose_of(visual)))
            pieces.append(visual_piece(body, visual, placed, (*plain[body].tolist(), 1.0)))
    with_visuals = {piece.body for piece in pieces}
    return pieces + [piece for piece in collision_pieces(model) if piece.body not in with_visuals]


SHAPES = {"visual": visual_pieces, "collision": collision_pieces}


def transformed(vertices: Floats, pose: Pose) -> Floats:
    return vertices @ pose.matrix.T + pose.position


def pose_of(visual: Visual) -> Pose:
    return Pose(np.array(visual.position), np.array(visual.rotation))


def visual_piece(body: int, visual: Visual, part: VisualPart, plain: Colour = _WHITE) -> Piece:
    """A visual's colour tints a texture from the robot's file, and replaces a mesh's own."""
    vertices, triangles, own, texture = part
    piece = Piece(body, vertices, triangles, visual.colour or own or plain, visual.type in _SMOOTH)
    if texture and (texture.is_robots or visual.colour is None):
        return piece._replace(texture=texture, tint=visual.colour or _WHITE)
    return piece


def _scaled(part: VisualPart, scale: Floats) -> VisualPart:
    vertices, triangles, colour, texture = part
    order = -1 if scale.prod() < 0 else 1  # of the corners, which a mirror reverses
    texture = texture and texture._replace(corners=texture.corners[:, ::order])
    return VisualPart(vertices * scale, triangles[:, ::order], colour, texture)


def _shape(model: Model, shape: int) -> Piece:
    kind, size = model.shape_types[shape], model.shape_size[shape]
    if kind == "hull":
        first, end = model.shape_vertex_start[shape : shape + 2]
        corners = model.hull_triangles[:, 0]
        vertices = model.hull_vertices[first:end] * size
        triangles = model.hull_triangles[(first <= corners) & (corners < end)] - first
    elif kind == "mesh":
        vertices, triangles = Mesh.of_corners(unit_triangles(model, shape) * size)
    elif kind == "heightfield":
        vertices, triangles = terrain.surface(model, shape)
    else:
        vertices, triangles = primitive(kind, size)
    pose = Pose(model.shape_offset[shape], model.shape_orientation[shape])
    body, colour = int(model.shape_body[shape]), (*model.shape_colour[shape].tolist(), 1.0)
    return Piece(body, transformed(vertices, pose), triangles, colour, kind in _SMOOTH)


def primitive(kind: str, size: Floats) -> tuple[Floats, Integers]:
    radius, length = max(size[0], _MIN_RADIUS), 2 * size[1]
    scale: Any = 1.0
    if kind == "capsule":
        mesh = trimesh.creation.capsule(length, radius, count=[12, 12])
    elif kind == "cylinder":
        mesh, scale = trimesh.creation.cylinder(1.0, 1.0), [radius, radius, length]
    elif kind == "box":
        mesh, scale = trimesh.creation.box(), 2 * size
    else:
        mesh, scale = trimesh.creation.icosphere(2), radius if kind == "sphere" else size
    return np.asarray(mesh.vertices) * scale, np.asarray(mesh.faces)
