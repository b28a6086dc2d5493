"""The triangles that stand for a model's shapes and visuals, each in its body's frame."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import trimesh

from surefoot.checks import Floats, Integers
from surefoot.errors import FileError, SurefootWarning
from surefoot.formats.meshes.reading import read_parts
from surefoot.geometry.meshes import Mesh
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.shapes import unit_triangles
from surefoot.model.default_pose import body_trees
from surefoot.model.model import Model
from surefoot.model.types import SURFACES
from surefoot.model.visuals import Assets, Visual, default_colours, is_inside
from surefoot.view import terrain

Colour = tuple[float, ...]  # red, green, blue and opacity
_File = tuple[str, Assets, bool]

_MIN_RADIUS = 0.002  # m, so that a point can be seen
_SMOOTH = ("sphere", "ellipsoid", "capsule")


class Piece(NamedTuple):
    body: int
    vertices: Floats
    triangles: Integers
    colour: Colour
    is_smooth: bool = False


class _Part(NamedTuple):
    """The triangles of a visual that share one material, in the visual's own frame."""

    vertices: Floats
    triangles: Integers
    colour: Colour | None


def terrain_pieces(model: Model) -> list[Piece]:
    return [_shape(model, k) for k, kind in enumerate(model.shape_types) if kind == "heightfield"]


def collision_pieces(model: Model) -> list[Piece]:
    """The collision shapes, except planes and height fields, which are always drawn."""
    return [_shape(model, k) for k, kind in enumerate(model.shape_types) if kind not in SURFACES]


def visual_pieces(model: Model) -> list[Piece]:
    """A body that has no visual which can be drawn shows its collision shapes instead."""
    files: dict[_File, list[_Part]] = {}
    for key, visual in {_file(x): x for x in model.visuals if x.mesh}.items():
        try:
            files[key] = _read_parts(visual)
        except FileError as error:
            files[key] = []
            warnings.warn(f"{error}; it is not drawn", SurefootWarning, stacklevel=2)
    plain = default_colours(("box",) * model.nbody, body_trees(model))
    pieces = []
    for visual in model.visuals:
        body = model.body_names.index(visual.body)
        pose = Pose(np.array(visual.position), np.array(visual.rotation))
        for vertices, triangles, own in _visual_parts(visual, files):
            colour = visual.colour or own or (*plain[body].tolist(), 1.0)
            pieces.append(
                Piece(body, transformed(vertices, pose), triangles, colour, visual.type in _SMOOTH)
            )
    with_visuals = {piece.body for piece in pieces}
    return pieces + [piece for piece in collision_pieces(model) if piece.body not in with_visuals]


def transformed(vertices: Floats, pose: Pose) -> Floats:
    return vertices @ pose.matrix.T + pose.position


def _file(visual: Visual) -> _File:
    return visual.mesh, visual.assets, visual.first_object


def _visual_parts(visual: Visual, files: dict[_File, list[_Part]]) -> Iterator[_Part]:
    size = np.array(visual.size)
    if not visual.mesh:
        yield _Part(*_primitive(visual.type, size), None)
        return
    for vertices, triangles, colour in files[_file(visual)]:
        yield _Part(vertices * size, triangles[:, ::-1] if size.prod() < 0 else triangles, colour)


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
        vertices, triangles = _primitive(kind, size)
    pose = Pose(model.shape_offset[shape], model.shape_orientation[shape])
    body, colour = int(model.shape_body[shape]), (*model.shape_colour[shape].tolist(), 1.0)
    return Piece(body, transformed(vertices, pose), triangles, colour, kind in _SMOOTH)


def _primitive(kind: str, size: Floats) -> tuple[Floats, Integers]:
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


def _read_parts(visual: Visual) -> list[_Part]:
    """Read a part for each material, from the files that the model holds or else from disk."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            for name, asset in visual.assets:
                if not is_inside(Path(name)):
                    raise ValueError(f"its file {name!r} lies outside its folder")
                (copy := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(asset.content())
            path = Path(folder, visual.assets[0][0]) if visual.assets else Path(visual.mesh)
            if not path.is_file():
                raise ValueError("there is no such file")
            found = read_parts(path, first_object=visual.first_object, materials=True)
            parts = [_part(each) for each in found if isinstance(each, trimesh.Trimesh)]
            if not any(len(part.triangles) for part in parts):
                raise ValueError("it has no triangles")
        except Exception as error:  # a damaged texture can raise anything
            cause = error.__cause__ or error  # the cause does not name the temporary copy
            raise FileError(f"cannot read the visual mesh {visual.mesh}: {cause}") from error
    return parts


def _part(mesh: Any) -> _Part:
    """Convert a mesh of trimesh's. A texture becomes its mean colour."""
    look, colour = mesh.visual, None
    if look.kind == "texture":
        material = look.material
        image = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
        # trimesh puts in a grey image of 2 × 2 where a file has coordinates but no texture.
        if image is not None and image.size != (2, 2):
            colour = np.array(image.convert("RGB").resize((1, 1)).getpixel((0, 0)))
        elif image is None:
            colour = material.main_color
    elif look.kind:
        colour = look.main_color
    own = None if colour is None else (*(colour[:3] / 255).tolist(), 1.0)
    # STL repeats each vertex, which would make a page several times as large.
    welded = trimesh.Trimesh(mesh.vertices, mesh.faces, process=True)
    return _Part(np.asarray(welded.vertices), np.asarray(welded.faces), own)
